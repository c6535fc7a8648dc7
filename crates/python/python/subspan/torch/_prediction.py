"""What a posterior says of new examples."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import torch

from .._arguments import Array
from .._errors import InputError
from ._outputs import Gaussians, Outputs
from ._settings import check_memory
from ._stack import Stack

Link = Literal["mc", "probit"]

# A prediction holds the covariances of this many bytes, and at most this share of `memory_gb`.
MOST_HELD_BYTES = 1 << 27
HELD_SHARE = 1 / 8


def checked_link(link: object) -> Link | None:
    if link is not None and (not isinstance(link, str) or link not in ("mc", "probit")):
        raise InputError(f'link is {link!r}; give "mc" or "probit"')
    return None if link is None else "mc" if link == "mc" else "probit"


Source = Callable[[Callable[[Gaussians], None]], None]
"""Predicts some examples, and hands each batch to a function."""


@dataclass(frozen=True)
class Calibration:
    """What turns a posterior's variances into well-calibrated predictions."""

    temperature: float | None = None
    sd_scales: Array | None = None


@dataclass(frozen=True)
class Readout:
    """How the Gaussians over the outputs become predictions of the labels."""

    noise: Array
    calibration: Calibration = field(default_factory=Calibration)
    link: Link | None = None
    seed: int = 0
    top: int | None = None

    @property
    def is_by_mean_softmax(self) -> bool:
        return self.link == "mc" or (self.link is None and self.calibration.temperature is None)


@dataclass(frozen=True)
class Moments:
    """The Gaussians of m examples. Their covariances are held if they are few, and else worked out again."""

    outputs: Outputs
    variances: Array
    """Those that the likelihood's own predictions need, m×C."""
    covariances: Array | Source
    memory_gb: float = float("inf")
    draws: Array | None = None
    """n×m×C outputs, if these are their moments."""

    def mapped(self, function: Callable[[Array, Array], Array]) -> Array:
        """Joins what the `function` gives for some examples' means and covariances."""
        mean = self.outputs.values.numpy()
        if not callable(self.covariances):
            return function(mean, self.covariances)
        out, done = np.empty(0), 0

        def add(gaussians: Gaussians) -> None:
            nonlocal out, done
            part = gaussians.outputs.values.numpy()
            earlier = mean[done : done + len(part)]
            if earlier.shape != part.shape or np.abs(earlier - part).max() > 1e-2 * np.abs(earlier).max():
                raise InputError(CHANGED)
            assert gaussians.covariance is not None
            result = function(earlier, gaussians.covariance)
            out = out if done else np.empty((len(mean), *result.shape[1:]))
            out[done : done + len(part)] = result
            done += len(part)

        self.covariances(add)
        if done < len(mean):
            raise InputError(CHANGED)
        return out


CHANGED = (
    "this prediction's covariances were too many to keep, and x no longer gives the same examples in the same "
    "order; turn off its shuffling, or predict fewer examples at once"
)


class Prediction:
    """The Gaussian over each of m examples' C outputs, and what the likelihood makes of that."""

    mean: Array
    """The network's own outputs, m×C. With positions it has their own axes, as the arrays below then do."""

    _joint: Array | None = None

    def __init__(self, moments: Moments, readout: Readout) -> None:
        self.mean, self._moments, self._readout = moments.outputs.values.numpy(), moments, readout

    @staticmethod
    def _variances_of(mean: Array, covariance: Array) -> Array:
        return np.asarray(covariance.diagonal(0, 1, 2).clip(0))

    @classmethod
    def _moments_of(cls, source: Source, memory_gb: float, again: Source | None) -> Moments:
        """`again` predicts the same examples once more, if they can be read twice."""
        stack, held, size, layout = Stack(), [], 0, None
        room = min(MOST_HELD_BYTES, HELD_SHARE * memory_gb * 1e9)

        def add(gaussians: Gaussians) -> None:
            nonlocal size, layout
            assert gaussians.covariance is not None
            outputs, layout = gaussians.outputs, gaussians.outputs.layout
            mean, noise = outputs.values.numpy(), outputs.noise_variances
            stack.add(cls._variances_of(mean, gaussians.covariance), mean, *([] if noise is None else [noise.numpy()]))
            held.append(gaussians.covariance)
            size += gaussians.covariance.nbytes
            if again is None:
                check_memory(size / 4, "the covariances of x, which can be read only once,", memory_gb)
            elif size > room:
                held.clear()

        source(add)
        covariances = again if again and size > room else np.concatenate(held)
        assert layout is not None
        variances, mean, *noise = stack.arrays()
        outputs = Outputs(torch.from_numpy(mean), layout, *map(torch.from_numpy, noise))
        return Moments(outputs, variances, covariances, memory_gb)

    @cached_property
    def covariance(self) -> Array:
        """Each example's covariance of its outputs, m×C×C, without the noise.

        Past 128 MB, or with positions, it is worked out only when it is asked for, and `x` is then read again. It
        is refused for more than 4,096 outputs.
        """
        check_memory(self.mean.size * self.mean.shape[1], "the covariances", self._moments.memory_gb)
        return self._moments.mapped(lambda _, covariance: covariance)

    @property
    def joint_covariance(self) -> Array:
        """That of all the outputs, mC×mC, example by example and without the noise."""
        if self._joint is None:
            raise AttributeError("the joint covariance needs predict(x, joint=True)")
        return self._joint

    @cached_property
    def sd(self) -> Array:
        """For a regression: the sd of each label, m×C, with the noise and any `sd_scales` of the posterior."""
        raise AttributeError("only a regression has an sd; use probabilities, or the outputs' covariance")

    @cached_property
    def probabilities(self) -> Array:
        """For a classification: each class's probability, m×C, by `predict`'s `link`. One logit gives two columns."""
        raise AttributeError("only a classification has probabilities; use mean, and sd or covariance")

    @cached_property
    def classes(self) -> Array:
        """After `predict(x, top=...)`: the likeliest classes, in order, to which `probabilities` then belong."""
        raise AttributeError("only a classification that was predicted with top= has classes")

    @cached_property
    def entropy(self) -> Array:
        """For a classification: that of each example's or position's `probabilities`, in nats."""
        raise AttributeError("only a classification has an entropy; use mean, and sd or covariance")

    @cached_property
    def mutual_information(self) -> Array:
        """For a classification: how much an example's label would say about the weights, in nats.

        It always takes the draws of `link="mc"`, so no temperature changes it.
        """
        raise AttributeError("only a classification has a mutual_information; use mean, and sd or covariance")

    def __repr__(self) -> str:
        return "<subspan.torch.Prediction: {} examples, {} outputs>".format(*self.mean.shape)
