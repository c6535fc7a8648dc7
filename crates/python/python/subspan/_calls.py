"""How a call to the engine runs: its threads, and its progress on a terminal or in a notebook."""

import ctypes
import html
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._arguments import whole_number

# The seconds before progress is first shown, and between its updates.
DELAY = 1.0
INTERVAL = 0.25
MOST_THREADS = 1024


class Progress:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.due = self.started + DELAY
        self.width = 0
        self.display: Any = None

    def __call__(self, done: int, total: int, step: str | None) -> None:
        now = time.monotonic()
        if now < self.due:
            return
        self.due = now + INTERVAL
        share = f"{100 * done // total}%, " if total > 1 else ""
        text = f"subspan: {share}{now - self.started:.0f} s so far" + (f": {step}" if step else "")
        if _is_notebook():
            bar = f'<progress value="{done}" max="{total}">' if total > 1 else "<progress>"
            self.show(f"{bar}</progress> {html.escape(text)}")
        elif sys.stderr is not None and sys.stderr.isatty():
            text = text[: shutil.get_terminal_size().columns - 1]
            print("\r" + text.ljust(self.width), end="", file=sys.stderr, flush=True)
            self.width = len(text)

    def show(self, markup: str) -> None:
        from IPython.display import HTML, display

        if self.display is None:
            self.display = display(HTML(markup), display_id=True)
        else:
            self.display.update(HTML(markup))

    def close(self) -> None:
        if self.display is not None:
            self.show("")
        if self.width:
            print("\r" + " " * self.width + "\r", end="", file=sys.stderr, flush=True)


def _is_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def interrupt(thread: int) -> None:
    """Raises KeyboardInterrupt in another thread."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(KeyboardInterrupt))


@contextmanager
def call(threads: int | None = None) -> Iterator[_native.Call]:
    """Sets up one call to the engine, with its progress display.

    By default it runs on all cores, or on as many as OMP_NUM_THREADS says, which joblib sets for its workers.
    """
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if threads is not None:
        threads = whole_number(threads, "threads", 1, MOST_THREADS)
    elif limit.isdecimal() and int(limit) > 0:
        threads = min(int(limit), MOST_THREADS)
    progress = Progress()
    try:
        yield _native.Call(threads, progress)
    finally:
        progress.close()
