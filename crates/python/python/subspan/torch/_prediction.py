"""What a posterior says of new examples."""

from functools import cached_property

import numpy as np

from .. import _native
from .._arguments import Array
from .._calls import call


class Prediction:
    """The Gaussian over each of m examples' C outputs."""

    mean: Array
    """The network's own outputs, m×C."""
    covariance: Array
    """Each example's covariance, m×C×C, without the noise."""

    def __init__(self, mean: Array, covariance: Array, noise_sd: float | None, seed: int) -> None:
        self.mean, self.covariance, self._noise_sd, self._seed = mean, covariance, noise_sd, seed

    @property
    def sd(self) -> Array:
        """For a regression: the sd of each label, m×C, with the noise."""
        if self._noise_sd is None:
            raise AttributeError("a classification has no sd; use probabilities, or the logits' covariance")
        variances: Array = self.covariance.diagonal(axis1=1, axis2=2).clip(0)
        return np.sqrt(variances + self._noise_sd**2)

    @cached_property
    def probabilities(self) -> Array:
        """For a classification: the mean of the softmax over 1,024 seeded draws. One logit gives two columns."""
        if self._noise_sd is not None:
            raise AttributeError("a regression has no probabilities; use mean and sd")
        outputs = self.mean.shape[1]
        with call() as how:
            blocks = self.covariance.reshape(-1, outputs)
            return np.ascontiguousarray(
                _native.Likelihood(True, outputs).probabilities(how, self.mean, blocks, self._seed)
            )

    def __repr__(self) -> str:
        return "<subspan.torch.Prediction: {} examples, {} outputs>".format(*self.mean.shape)
