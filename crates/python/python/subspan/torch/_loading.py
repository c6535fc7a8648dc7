"""`load`: a posterior from its file, and the model that it was fitted for."""

import json

import numpy as np
from torch import nn

from .._arguments import FilePath
from .._errors import InputError
from . import _file
from ._curvature.covariance import Covariance
from ._curvature.subspaces import Dense, Kronecker, Subspace
from ._curvature.sums import Sums
from ._likelihoods import BUILT_IN, Likelihood, likelihood_of, name_of
from ._model.identity import Identity
from ._model.isolation import isolated
from ._model.model import Model
from ._model.probe import Probe
from ._posterior import Posterior
from ._prediction import Calibration
from ._settings import USUAL_MEMORY_GB, Sds, checked_batch_size, positive
from ._subject import Subject


@isolated
def load(
    file: FilePath,
    model: nn.Module,
    *,
    likelihood: Likelihood | None = None,
    memory_gb: float = USUAL_MEMORY_GB,
    batch_size: int | None = None,
) -> Posterior:
    """Opens a saved posterior.

    Args:
        model: The very function that it was fitted for, on any device.
        likelihood: Your own `Likelihood`, if it was fitted with one. A file holds no code.
        memory_gb: The most memory that a prediction may need.
        batch_size: The most examples that the model gets at once. By default `memory_gb` decides.
    """
    memory_gb, batch_size = positive(memory_gb, "memory_gb"), checked_batch_size(batch_size)
    arrays = _file.read(file)
    try:
        _check_numbers(arrays)
        arrays = _file.upgraded(arrays)
        identity, kind = _identity(model, batch_size, arrays, file), _likelihood(likelihood, arrays, file)
        arity = identity.probe.inputs.arity if identity.probe else int(arrays["input_count"])
        return _posterior(Subject(identity, kind, arity, bool(arrays["has_positions"]), memory_gb), arrays)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from None


def _check_numbers(arrays: _file.Arrays) -> None:
    floats = (values for name, values in arrays.items() if values.dtype.kind == "f" and "probe" not in name)
    positives = (arrays[name] for name in ("noise_sd", "prior_sd", "temperature", "sd_scales") if name in arrays)
    is_sound = all(np.isfinite(values).all() for values in floats) and all((values > 0).all() for values in positives)
    if not is_sound or int(arrays["seed"]) < 0:
        raise ValueError("a number is out of range")


def _likelihood(given: Likelihood | None, arrays: _file.Arrays, file: FilePath) -> Likelihood:
    name = str(arrays["likelihood"])
    if given is None and name not in BUILT_IN:
        raise InputError(f"{file} was fitted with the likelihood {name}; give it again, as likelihood={name}(...)")
    likelihood = (
        BUILT_IN[name](**json.loads(str(arrays["likelihood_settings"]))) if given is None else likelihood_of(given)
    )
    if name_of(likelihood) != name:
        raise InputError(f"{file} was fitted with the likelihood {name}, not {name_of(likelihood)}")
    return likelihood


def _identity(original: nn.Module, batch_size: int | None, arrays: _file.Arrays, file: FilePath) -> Identity:
    try:
        model = Model(original, list(map(str, arrays["parameters"])), batch_size)
    except InputError as error:
        raise InputError(f"{file} was fitted for another model: {error}") from None
    if "checksum" in arrays and not _file.has_checksum(original, arrays):
        raise InputError(f"{file} was fitted for a model with other weights; load those into it first")
    identity = Identity.of(model, Probe.stored(arrays)) if "checksum" in arrays else Identity.stored(model, arrays)
    # The probe's run may show more tensors to be in use.
    is_same_function = bool(identity.differing_tensors()) or identity.probe is None or identity.probe.fits(model)
    if differing := identity.differing_tensors():
        raise InputError(f"{file} was fitted for a model with other weights, at {differing}; load those into it first")
    if not is_same_function:
        raise InputError(
            f"{file} was fitted for a model with these weights that computed another function; "
            "give this one the same adapter, scale and other settings"
        )
    return identity


def _posterior(subject: Subject, arrays: _file.Arrays) -> Posterior:
    model, sds = subject.model, Sds(arrays["noise_sd"].astype(float), float(arrays["prior_sd"]))
    subspace: Subspace
    if "basis" in arrays:
        subspace = Dense(model, arrays["basis"].reshape(model.size, -1).astype(np.float64, copy=False))
    else:
        subspace = Kronecker.stored(model, arrays)
    sums, has_remainder = Sums.stored(arrays, subspace, sds.noise_ratios), bool(arrays["remainder"])
    has_remainder = has_remainder and isinstance(subspace, Kronecker)
    covariance = Covariance(subspace, sums, sds, has_remainder, arrays.get("covariance_root"))
    temperature, scales = arrays["temperature"], arrays["sd_scales"].astype(float)
    calibration = Calibration(float(temperature[0]) if len(temperature) else None, scales if len(scales) else None)
    return Posterior(subject, str(arrays["projection"]), covariance, calibration, int(arrays["seed"]))
