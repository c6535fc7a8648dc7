"""A small posterior to deploy, and its file."""

import io
import os
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from torch import nn

from .. import _native
from .._arguments import Array, FilePath
from .._errors import InputError
from ._examples import read
from ._identity import Identity, Probe, has_first_checksum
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

    def __init__(
        self, identity: Identity, projection: str, basis: Array, root: Array, sds: tuple[float | None, float], seed: int
    ) -> None:
        self._identity, self._module, self._root, self._sds, self._seed = identity, identity.module, root, sds, seed
        self.projection, self.basis = projection, np.asfortranarray(basis)
        self._linearised: Linearised | None = None

    @property
    def noise_sd(self) -> float | None:
        """σ. None for a classification."""
        return self._sds[0]

    @property
    def prior_sd(self) -> float:
        """λ."""
        return self._sds[1]

    @property
    def k(self) -> int:
        """The size of its subspace."""
        return len(self._root)

    def _roots(self, x: Any) -> Iterator[tuple[Array, Array]]:
        """For each batch the outputs, and a root of their covariance, m×C×k."""
        self._identity.check()
        probe = self._identity.probe
        if self._linearised is None:
            first, batches = peeked(x, "x", probe.inputs.arity if probe else self._module.required_inputs)
            self._linearised = Linearised(self._module, self.noise_sd is None, first, "x", USUAL_MEMORY_GB)
            self._linearised.arity = probe.inputs.arity if probe else first.arity
            self._identity.probe = probe or Probe.like(self._module, first)
        else:
            batches = read(x, None, "x", self._linearised.arity)
        outputs = self._linearised.outputs
        for part in self._linearised.parts(batches, "outputs", "x"):
            rows = Jacobian([part], outputs)
            yield rows.outputs, (rows.times(0, rows.shape[0], self.basis) @ self._root).reshape(-1, outputs, self.k)

    def predict(self, x: Any) -> Prediction:
        """At any number of examples: a tensor, a dict of tensors or a loader."""
        parts = [(mean, root @ root.transpose(0, 2, 1)) for mean, root in self._roots(x)]
        means, covariances = map(np.concatenate, zip(*parts, strict=True))
        return Prediction(means, covariances, self.noise_sd, self._seed)

    def _gaussian(self, x: Any) -> tuple[Array, Array]:
        """The mean, m×C, and the joint covariance, mC×mC."""
        means, roots = map(np.concatenate, zip(*self._roots(x), strict=True))
        return means, roots.reshape(-1, self.k) @ roots.reshape(-1, self.k).T

    def save(self, file: FilePath) -> None:
        """Writes an `.npz` file without pickles, whole or not at all. It replaces no file but an earlier posterior."""
        probe = self._identity.probe
        arrays: dict[str, Any] = {
            # These come first, so that a damaged directory cannot lose them alone.
            **(probe.arrays() if probe else {}),
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "likelihood": "classification" if self.noise_sd is None else "regression",
            "noise_sd": self.noise_sd or 1.0,
            "prior_sd": self.prior_sd,
            "projection": self.projection,
            "seed": self._seed,
            "parameters": list(self._module.weights),
            "checksum": self._identity.checksum,
            "basis": self.basis,
            "covariance_root": self._root,
        }
        contents = io.BytesIO()
        np.savez(contents, **arrays)
        _native.save_posterior(_path(file), contents.getvalue(), _opens(_path(file)))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_linearised": None}

    def __repr__(self) -> str:
        return f"<subspan.torch.Posterior: {self.projection} at k = {self.k}>"


def _path(file: object) -> str:
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"file is {file!r:.60}; give a path")
    return os.fsdecode(file)


def _opens(file: str) -> bool:
    try:
        return os.path.isfile(file) and int(_arrays(file)["format_version"]) <= FORMAT_VERSION
    except (KeyError, TypeError, ValueError):
        return False


def _arrays(file: str) -> Mapping[str, Any]:
    try:
        stream = open(file, "rb")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}") from None
    try:
        with stream, zipfile.ZipFile(stream) as archive:
            # NumPy stops at the length that an array's header gives, and so may never reach the entry's checksum.
            entries = ((entry.filename, io.BytesIO(archive.read(entry))) for entry in archive.infolist())
            arrays = {name.removesuffix(".npy"): np.load(own, allow_pickle=False) for name, own in entries}
    # Each of the layers that a flipped bit can reach has exceptions of its own.
    except Exception as error:
        raise InputError(f"{file} is damaged, or is not a network's posterior") from error
    if str(arrays.get("format")) != FORMAT:
        raise InputError(f"{file} is not a network's posterior; subspan.load_model opens a table's model")
    return arrays


def load(file: FilePath, model: nn.Module) -> Posterior:
    """Opens a saved posterior. `model` must be the very function that it was fitted for, on any device."""
    arrays = _arrays(_path(file))
    try:
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            basis, root = (arrays[name].astype(np.float64, copy=False) for name in ("basis", "covariance_root"))
            noise_sd, prior_sd = float(arrays["noise_sd"]), float(arrays["prior_sd"])
            is_regression = {"regression": True, "classification": False}[str(arrays["likelihood"])]
            names, checksum = [str(name) for name in arrays["parameters"]], str(arrays["checksum"])
            projection, seed, probe = str(arrays["projection"]), int(arrays["seed"]), Probe.stored(arrays)
            is_finite = all(np.isfinite(own).all() for own in (basis, root, noise_sd, prior_sd))
            if not (is_finite and min(noise_sd, prior_sd) > 0 <= seed and root.shape == 2 * basis.shape[1:] != ()):
                raise ValueError("its numbers do not fit together")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{file} has format {version}, and this subspan reads up to {FORMAT_VERSION}; upgrade it")
    try:
        module = Module(model, names)
    except InputError as error:
        raise InputError(f"{file} was fitted for another model: {error}") from None
    identity = Identity(module, probe)
    has_its_weights = identity.checksum == checksum or (probe is None and has_first_checksum(model, checksum))
    if not has_its_weights or module.size != len(basis):
        raise InputError(f"{file} was fitted for a model with other weights; load those into it first")
    if probe and not probe.fits(module, with_slopes=True):
        raise InputError(
            f"{file} was fitted for a model with these weights that computed another function; "
            "give this one the same adapter, scale and other settings"
        )
    return Posterior(identity, projection, basis, root, (noise_sd if is_regression else None, prior_sd), seed)
