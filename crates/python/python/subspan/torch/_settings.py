"""The arguments that `Network` and `fit` share."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from torch import Tensor

from .. import _native
from .._errors import InputError, warn

Likelihood = Literal["regression", "classification", "heteroscedastic"]
LIKELIHOODS = get_args(Likelihood)
USUAL_MEMORY_GB = 16.0


def positive(value: object, name: str) -> float:
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 1e-150 <= float(value) <= 1e150:
        raise InputError(f"{name} is {value!r}; give a positive number")
    return float(value)


def _given_sd(value: object, name: str) -> float | None:
    return None if value is None or (isinstance(value, str) and value == "auto") else positive(value, name)


def usable_bytes(memory_gb: float) -> float:
    """Within this machine's memory too."""
    return _native.usable_bytes(memory_gb)


def check_memory(entries: float, what: str) -> None:
    """Refuses more 64-bit numbers than this machine can hold. Few are not worth asking about."""
    if entries > 1e7 and 8 * entries > (usable := usable_bytes(float("inf"))):
        raise InputError(f"{what} would take {8 * entries / 1e9:.3g} GB, and this machine has {usable / 1e9:.3g}")


def _given_noise(likelihood: str, noise_sd: object) -> float | None:
    noise = _given_sd(noise_sd, "noise_sd")
    if likelihood != "regression" and noise is not None:
        raise InputError(f'the likelihood "{likelihood}" has no noise_sd; leave it out')
    return noise if likelihood == "regression" else 1.0


def changed_sds(
    likelihood: str, sds: tuple[float, float], noise_sd: object, prior_sd: object
) -> tuple[float | None, float | None]:
    """An argument that is None keeps its sd, and "auto" gives None."""
    noise = sds[0] if noise_sd is None else _given_noise(likelihood, noise_sd)
    return noise, sds[1] if prior_sd is None else _given_sd(prior_sd, "prior_sd")


def chosen_sds(
    noise: float | None, prior: float | None, evidence: Callable[[], _native.Evidence]
) -> tuple[float, float]:
    """The evidence chooses those that are None."""
    if noise and prior:
        return noise, prior
    own = evidence()
    sds = own.maximise(noise, prior)
    warn(own.warnings(sds))
    return sds


@dataclass(frozen=True)
class Settings:
    """An sd that is None is still to be chosen. The noise's is 1 unless the likelihood is a regression's."""

    likelihood: str
    noise: float | None
    prior: float | None
    memory_gb: float

    @staticmethod
    def of(likelihood: object, noise_sd: object, prior_sd: object, memory_gb: object) -> "Settings":
        if not isinstance(likelihood, str) or likelihood not in LIKELIHOODS:
            raise InputError(f'likelihood is {likelihood!r}; give "regression", "classification" or "heteroscedastic"')
        noise, prior = _given_noise(likelihood, noise_sd), _given_sd(prior_sd, "prior_sd")
        return Settings(likelihood, noise, prior, positive(memory_gb, "memory_gb"))
