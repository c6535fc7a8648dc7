"""What the command line needs to know of the package that it runs in."""

import importlib.metadata
import json
import sys
import traceback
import types
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np

from . import _native
from ._errors import InputError
from ._plugins import REGISTERED, Plugin


def load(files: Sequence[Path]) -> tuple[list[Plugin], bytes, str]:
    """Runs plugin files. Returns their functions, all the Python that decides the numbers, and the native module."""
    plugins: list[Plugin] = []
    # NumPy's version counts, since its random streams may change.
    code = [np.__version__.encode() if files else b""]
    for index, file in enumerate({Path(file).resolve(): Path(file) for file in files}.values()):
        REGISTERED.clear()
        known = set(sys.modules)
        sources = [(str(file), _run(file, f"subspan_plugin_{index}")), *_neighbours(file, set(sys.modules) - known)]
        code += [source for _, source in sources]
        if not REGISTERED:
            raise InputError(f"--plugin {file} has no function under @subspan.projection or @subspan.generator")
        plugins += [replace(plugin, owner=file.name, file=str(file), sources=sources) for plugin in REGISTERED.values()]
    return plugins, b"\0".join(code), str(_native.__file__)


def _run(file: Path, name: str) -> bytes:
    """Runs a plugin file as the module `name`, and returns the source that was run."""
    try:
        source = file.read_bytes()
    except OSError as error:
        raise InputError(f"--plugin {file}: {error.strerror}") from None
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(file.resolve())
    # Like a script, a plugin file may import the files beside it.
    sys.path.insert(0, str(file.resolve().parent))
    try:
        exec(compile(source, module.__file__, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        traceback.print_exception(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        raise InputError(f"--plugin {file} raised {type(error).__name__}: {error}") from None
    return source


def _neighbours(file: Path, imported: set[str]) -> list[tuple[str, bytes]]:
    """The paths and the sources of the `imported` modules that lie in the folder of `file`."""
    folder = file.resolve().parent
    paths = {name: getattr(sys.modules[name], "__file__", None) for name in sorted(imported)}
    return [
        (str(file.parent / Path(path).relative_to(folder)), Path(path).read_bytes())
        for name, path in paths.items()
        if path and any(Path(path).is_relative_to(folder / (name.split(".")[0] + end)) for end in ("", ".py"))
    ]


def command() -> list[str]:
    """The words that start this command in this environment, from any folder."""
    return [sys.executable, "-m", "subspan"]


def origin() -> tuple[str, str | None] | None:
    """The git URL and commit, or the folder, that the package was installed from."""
    record = json.loads(importlib.metadata.distribution("subspan").read_text("direct_url.json") or "{}")
    if record.get("vcs_info", {}).get("vcs") == "git":
        return record["url"], record["vcs_info"]["commit_id"]
    if "dir_info" in record:
        return url2pathname(urlparse(record["url"]).path), None
    return None
