"""What a Python library owes the process that it runs in."""

import inspect
import os
import pty
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

from support import python

import subspan

ENDLESS = "{'k': 5, 'trials': 10**9, 'data': {'kind': 'shifted', 'redraw': True}, 'projection': ['pca']}"


def test_importing_it_changes_nothing_and_needs_only_numpy():
    script = """
    import signal, sys, threading, warnings, numpy
    def caught():
        return [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "Threads"))]
    def state():
        return caught(), signal.getsignal(2), sys.excepthook, threading.excepthook, list(warnings.filters)
    before = state()
    import subspan
    print(state() == before, {"pandas", "polars", "scipy", "sklearn", "torch"} & set(sys.modules))
    """
    assert python(script).stdout == "True set()\n"


def test_a_long_call_lets_other_threads_run_and_stops_on_ctrl_c():
    script = f"""
    import os, signal, threading, subspan
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        subspan.run({ENDLESS})
    except KeyboardInterrupt:
        print(subspan.run({ENDLESS} | {{"trials": 2}}).ks)
    """
    assert python(script, timeout=120).stdout == "[5]\n"


def test_a_terminal_shows_progress():
    terminal, its_end = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", f"import subspan; subspan.run({ENDLESS})"], stderr=its_end) as child:
        os.close(its_end)
        shown = os.read(terminal, 200)
        child.send_signal(signal.SIGINT)
    os.close(terminal)
    assert shown.startswith(b"\rsubspan: 0%")


def test_a_notebook_shows_progress():
    script = f"""
    import IPython, IPython.display, types, subspan
    IPython.get_ipython = lambda: types.SimpleNamespace(kernel=1)
    def display(shown, display_id):
        raise SystemExit(print(shown.data))
    IPython.display.display = display
    subspan.run({ENDLESS})
    """
    assert python(script, timeout=120).stdout.startswith("<progress value=")


def test_it_works_after_a_fork():
    script = """
    import multiprocessing, numpy as np, subspan
    X = np.random.default_rng(0).standard_normal((3000, 300))
    def work(_):
        return subspan.compare(X, X[:, 0] + X[:, 1] ** 2, k=3, projections=["pca", "gaussian"]).value("pca", "kl")
    first = work(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(work, range(2)) == [first, first])
    """
    assert python(textwrap.dedent(script), timeout=120).stdout == "True\n"


def test_public_names_are_documented_and_typed():
    assert (Path(subspan.__file__).parent / "py.typed").exists()
    for name in subspan.__all__:
        item = getattr(subspan, name)
        members = [own for key, own in vars(item).items() if not key.startswith("_")] if inspect.isclass(item) else []
        methods = [own for own in members if callable(own) or isinstance(own, property)]
        assert all(own.__doc__ for own in (item, *methods)), name
