"""The `.npz` file of a posterior, as arrays."""

import io
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _native
from .._arguments import file_path
from .._errors import InputError

FORMAT = "subspan network posterior"
NEWEST_VERSION = 2


def _opens(path: str) -> bool:
    try:
        return os.path.isfile(path) and bool(read(path))
    except InputError:
        return False


def write(file: object, version: int, arrays: Mapping[str, Any]) -> None:
    contents = io.BytesIO()
    # These come last, so that a damaged directory cannot lose other arrays alone.
    np.savez(contents, **arrays, format_version=version, format=FORMAT)
    _native.save_posterior(path := file_path(file, "file"), contents.getvalue(), _opens(path))


def read(file: object) -> Mapping[str, Any]:
    try:
        stream = open(file_path(file, "file"), "rb")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            # NumPy stops at the length that an array's header gives, and so may never reach the entry's checksum.
            entries = ((entry.filename, io.BytesIO(archive.read(entry))) for entry in archive.infolist())
            arrays = {name.removesuffix(".npy"): np.load(own, allow_pickle=False) for name, own in entries}
        version = int(arrays["format_version"]) if str(arrays.get("format")) == FORMAT else None
    # Each of the layers that a flipped bit can reach has exceptions of its own.
    except Exception as error:
        raise InputError(f"{file} is damaged, or is not a network's posterior") from error
    if version is None:
        raise InputError(f"{file} is not a network's posterior; subspan.load_model opens a table's model")
    if version > NEWEST_VERSION:
        raise InputError(f"{file} has format {version}, and this subspan reads up to {NEWEST_VERSION}; upgrade it")
    return arrays
