"""The arguments that `fit`, `Network` and a posterior's methods share."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from .. import _native
from .._arguments import Array, whole_number
from .._errors import InputError

USUAL_MEMORY_GB = 16.0

SdRule = Literal["auto", "evidence"]
PriorSd = float | SdRule | None
NoiseSd = float | Sequence[float] | Array | Tensor | SdRule | None


@dataclass(frozen=True)
class Sds:
    """σ and λ."""

    noise: Array
    """One for each output, or one for all. It is 1 for a likelihood that has no noise to choose."""
    prior: float

    @property
    def noise_scale(self) -> float:
        """The σ of the formulas. Each output's rows are divided by its ratio to that."""
        return float(self.noise.max())

    @property
    def noise_ratios(self) -> Array:
        return self.noise / self.noise_scale

    @property
    def pair(self) -> tuple[float, float]:
        """As the engine takes them."""
        return self.noise_scale, self.prior


@dataclass(frozen=True)
class WantedSds:
    """Each is given, or names the rule that is to choose it."""

    noise: Array | SdRule
    prior: float | SdRule

    def check_count(self, outputs: int) -> None:
        if not isinstance(self.noise, str) and len(self.noise) not in (1, outputs):
            raise InputError(
                f"noise_sd has {len(self.noise)} numbers; give one, or one for each of the {outputs} outputs"
            )


def positive(value: object, name: str, others: str = "") -> float:
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 1e-150 <= float(value) <= 1e150:
        raise InputError(f"{name} is {value!r}; give a positive number{others}")
    return float(value)


def sd_rule(value: object) -> SdRule | None:
    """The rule that an argument names, if it does."""
    if value is None or (isinstance(value, str) and value == "auto"):
        return "auto"
    return "evidence" if isinstance(value, str) and value == "evidence" else None


def wanted_prior(prior_sd: object) -> float | SdRule:
    return sd_rule(prior_sd) or positive(prior_sd, "prior_sd", ', "auto" or "evidence"')


def wanted_noise(noise_sd: object) -> Array | SdRule:
    if rule := sd_rule(noise_sd):
        return rule
    values = np.array(noise_sd.tolist() if isinstance(noise_sd, Tensor) else noise_sd, object).ravel()
    return np.array([positive(value, "noise_sd", ', a list of them, "auto" or "evidence"') for value in values])


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {value!r:.60}; give True or False")
    return bool(value)


def integer(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} is {value!r:.60}; give a whole number")
    return int(value)


def loss_weights(given: object, name: str) -> Tensor:
    """In 64 bits on the CPU."""
    try:
        weights = (given.detach() if isinstance(given, Tensor) else torch.from_numpy(np.array(given))).cpu().double()
    except (TypeError, ValueError):
        raise InputError(f"{name} is {given!r:.60}; give numbers") from None
    if not (weights.isfinite() & (weights >= 0)).all():
        raise InputError(f"{name} holds a number that is negative, infinite or NaN")
    return weights.clone()


def wanted_rows(rows: object) -> int | Literal["auto", "all"]:
    if isinstance(rows, str) and rows not in ("auto", "all"):
        raise InputError(f'rows is {rows!r}; give "auto", "all" or a number')
    return "auto" if rows == "auto" else "all" if rows == "all" else whole_number(rows, "rows", 1)


def checked_batch_size(batch_size: object) -> int | None:
    return None if batch_size is None else whole_number(batch_size, "batch_size", 1)


def usable_bytes(memory_gb: float) -> float:
    """Within this machine's memory too."""
    return _native.usable_bytes(memory_gb)


def check_memory(entries: float, what: str, memory_gb: float = float("inf")) -> None:
    """Refuses more 64-bit numbers than there is room for. Few are not worth asking about."""
    if entries > 1e7 and 8 * entries > (usable := usable_bytes(memory_gb)):
        limit = "this machine has" if memory_gb == float("inf") else f"memory_gb={memory_gb:g} and this machine allow"
        raise InputError(f"{what} would take {8 * entries / 1e9:.3g} GB, and {limit} {usable / 1e9:.3g}")
