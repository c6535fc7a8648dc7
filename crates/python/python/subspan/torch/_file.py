"""The `.npz` file of a posterior, as the arrays of the newest format."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from .. import _native
from .._arguments import Array, file_path
from .._errors import InputError
from ._eigen import without_negative_part
from ._model.choice import plain_name
from ._model.identity import hashed_bytes

FORMAT = "subspan network posterior"
VERSION = 3

Arrays = dict[str, Any]


def _opens(path: str) -> bool:
    try:
        return os.path.isfile(path) and bool(read(path))
    except InputError:
        return False


def write(file: object, arrays: Mapping[str, Any]) -> None:
    contents = io.BytesIO()
    # These come last, so that a damaged directory cannot lose other arrays alone.
    np.savez(contents, **arrays, format_version=VERSION, format=FORMAT)
    _native.save_posterior(path := file_path(file, "file"), contents.getvalue(), _opens(path))


def read(file: object) -> Arrays:
    """As they are stored, in any format up to the newest."""
    try:
        stream = open(file_path(file, "file"), "rb")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            # NumPy stops at the length that an array's header gives, and so may never reach the entry's checksum.
            entries = ((entry.filename, io.BytesIO(archive.read(entry))) for entry in archive.infolist())
            arrays = {name.removesuffix(".npy"): np.load(data, allow_pickle=False) for name, data in entries}
        version = int(arrays["format_version"]) if str(arrays.get("format")) == FORMAT else None
    # Each of the layers that a flipped bit can reach has exceptions of its own.
    except Exception as error:
        raise InputError(f"{file} is damaged, or is not a network's posterior") from error
    if version is None:
        raise InputError(f"{file} is not a network's posterior; subspan.load_model opens a table's model")
    if version > VERSION:
        raise InputError(f"{file} has format {version}, and this subspan reads up to {VERSION}; upgrade it")
    return arrays


def upgraded(arrays: Arrays) -> Arrays:
    """In the newest format, but for the `checksum`, which only the model can turn into each tensor's digest."""
    if arrays["format_version"] == 1:
        arrays = arrays | _sums_of_root(arrays)
    if arrays["format_version"] <= 2:
        gram = arrays["gram"]
        arrays = arrays | {
            "gram_triangle": gram[np.tri(len(gram), dtype=bool)],
            "noise_sd": arrays["noise_sd"].reshape(1),
            "transposed": np.zeros(len(arrays.get("layers", [])), bool),
            "temperature": np.zeros(0),
            "sd_scales": np.zeros(0),
            "input_count": np.array(0),
            "has_positions": np.array(False),
            "random_rows": np.zeros(0),
            "likelihood_settings": np.array("{}"),
            "misfit": _with_row_count(arrays),
        }
    return arrays


def _with_row_count(arrays: Arrays) -> Array:
    """The misfit above the number of its rows, which in format 2 follows from the tally."""
    tally, misfit = arrays["tally"], arrays["misfit"]
    if not len(misfit):
        return np.zeros(0)
    outputs = len(tally) // 2 - 1
    return np.array(
        [misfit, [tally[0] * (max(outputs - 1, 1) if str(arrays["likelihood"]) == "classification" else outputs)]]
    )


def _sums_of_root(arrays: Arrays) -> Arrays:
    """Format 1 has a root of the covariance, which gives back the Gram matrix but none of the other sums."""
    root = arrays["covariance_root"].astype(np.float64, copy=False)
    if root.shape != (arrays["basis"].shape[1],) * 2 or np.tril(root, -1).any():
        raise ValueError("covariance_root is no triangle of the basis's size")
    factor = np.linalg.inv(root)
    precision = factor.T @ factor - np.eye(len(root)) / float(arrays["prior_sd"]) ** 2
    gram = float(arrays["noise_sd"]) ** 2 * without_negative_part(precision[None])[0]
    nothing = np.zeros(0)
    sums = {"gram": gram, "gram_eps": np.array(0.0), "squares": np.zeros(1), "tally": nothing, "misfit": nothing}
    return sums | {"covariance_root": root, "remainder": np.array(False)}


def has_checksum(model: nn.Module, arrays: Arrays) -> bool:
    """Formats 1 and 2 know a model by one hash of all its `state_dict()`."""
    if _checksum(model, plain_name, with_complex=True) == str(arrays["checksum"]):
        return True
    # Files without a probe hashed no complex weights, and kept the prefix that `torch.compile` gives the names.
    renames: list[Callable[[str], str]] = [str, plain_name, lambda name: "_orig_mod." + plain_name(name)]
    checksums = (_checksum(model, rename, with_complex=False) for rename in renames)
    return "probe_outputs" not in arrays and str(arrays["checksum"]) in checksums


def _checksum(model: nn.Module, rename: Callable[[str], str], with_complex: bool) -> str:
    digest, state = hashlib.sha256(), model.state_dict()
    for name in sorted(state, key=rename):
        value = state[name]
        is_hashed = isinstance(value, Tensor) and not name.endswith("num_batches_tracked")
        if is_hashed and (with_complex or not value.is_complex()):
            digest.update(f"{rename(name)} {list(value.shape)}\n".encode())
            for piece in hashed_bytes(value):
                digest.update(piece)
    return digest.hexdigest()
