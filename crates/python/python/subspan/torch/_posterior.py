"""A small posterior to deploy, and its file."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import nn

from .. import _native
from .._arguments import Array, FilePath
from .._errors import InputError
from ._examples import read
from ._jacobian import Jacobian
from ._linearised import Linearised, peeked
from ._module import Module
from ._prediction import Prediction

FORMAT = "subspan network posterior"
FORMAT_VERSION = 1
USUAL_MEMORY_GB = 16.0


class Posterior:
    """A network's posterior in a subspace of its weights. It holds the model, and none of the training data."""

    projection: str
    """The name of the projection that gave its basis."""
    basis: Array
    """d×k. Its rows are the chosen weights, flattened in the model's order."""
    noise_sd: float | None
    """σ. None for a classification."""
    prior_sd: float
    """λ."""

    def __init__(
        self, module: Module, projection: str, basis: Array, root: Array, sds: tuple[float | None, float], seed: int
    ) -> None:
        self._module, self._root, self._seed = module, root, seed
        self.projection, self.basis, (self.noise_sd, self.prior_sd) = projection, np.asfortranarray(basis), sds
        self._linearised: Linearised | None = None

    @property
    def k(self) -> int:
        """The size of its subspace."""
        return len(self._root)

    def predict(self, x: Any) -> Prediction:
        """At any number of examples: a tensor, a dict of tensors or a loader."""
        self._module.check_unchanged()
        if self._linearised is None:
            first, batches = peeked(x, "x")
            self._linearised = Linearised(self._module, self.noise_sd is None, first, "x", USUAL_MEMORY_GB)
        else:
            batches = read(x, None, "x")
        outputs, means, covariances = self._linearised.outputs, [], []
        for part in self._linearised.parts(batches, "outputs", "x"):
            rows = Jacobian([part], outputs)
            root = (rows.times(0, rows.shape[0], self.basis) @ self._root).reshape(-1, outputs, self.k)
            means.append(rows.outputs)
            covariances.append(root @ root.transpose(0, 2, 1))
        return Prediction(np.concatenate(means), np.concatenate(covariances), self.noise_sd, self._seed)

    def save(self, file: FilePath) -> None:
        """Writes an `.npz` file without pickles, whole or not at all. It does not hold the model."""
        arrays: dict[str, Any] = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "likelihood": "classification" if self.noise_sd is None else "regression",
            "noise_sd": self.noise_sd or 1.0,
            "prior_sd": self.prior_sd,
            "projection": self.projection,
            "seed": self._seed,
            "parameters": list(self._module.weights),
            "checksum": self._module.checksum,
            "basis": self.basis,
            "covariance_root": self._root,
        }
        contents = io.BytesIO()
        np.savez(contents, **arrays)
        _native.write_whole(os.fspath(file), contents.getvalue())

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_linearised": None}

    def __repr__(self) -> str:
        return f"<subspan.torch.Posterior: {self.projection} at k = {self.k}>"


def _arrays(file: FilePath) -> Mapping[str, Any]:
    try:
        with open(file, "rb") as stream:
            stored = np.load(stream, allow_pickle=False)
            arrays = {name: stored[name] for name in getattr(stored, "files", ())}
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{file} is damaged, or is not a network's posterior") from None
    if str(arrays.get("format")) != FORMAT:
        raise InputError(f"{file} is not a network's posterior; subspan.load_model opens a table's model")
    return arrays


def load(file: FilePath, model: nn.Module) -> Posterior:
    """Opens a saved posterior. `model` must have the very weights that it was fitted for, on any device."""
    arrays = _arrays(file)
    try:
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            basis, root = (arrays[name].astype(np.float64, copy=False) for name in ("basis", "covariance_root"))
            noise_sd, prior_sd = float(arrays["noise_sd"]), float(arrays["prior_sd"])
            is_regression = {"regression": True, "classification": False}[str(arrays["likelihood"])]
            names, checksum = [str(name) for name in arrays["parameters"]], str(arrays["checksum"])
            projection, seed = str(arrays["projection"]), int(arrays["seed"])
            is_finite = all(np.isfinite(own).all() for own in (basis, root, noise_sd, prior_sd))
            if not (is_finite and min(noise_sd, prior_sd) > 0 <= seed and root.shape == 2 * basis.shape[1:] != ()):
                raise ValueError("its numbers do not fit together")
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{file} has format {version}, and this subspan reads up to {FORMAT_VERSION}; upgrade it")
    try:
        module = Module(model, names)
    except InputError as error:
        raise InputError(f"{file} was fitted for another model: {error}") from None
    if module.checksum != checksum or module.size != len(basis):
        raise InputError(f"{file} was fitted for a model with other weights; load those into it first")
    return Posterior(module, projection, basis, root, (noise_sd if is_regression else None, prior_sd), seed)
