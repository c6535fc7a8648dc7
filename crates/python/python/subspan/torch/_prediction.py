"""What a posterior says of new examples."""

from functools import cached_property

import numpy as np

from .. import _native
from .._arguments import Array
from .._calls import call
from .._errors import warn

# A posterior is clearly worse than its network if it loses this much accuracy, or this many nats an example.
LOST_ACCURACY = 0.03
LOST_NATS = 0.3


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


def warn_if_blurred(prediction: Prediction, labels: Array, prior_sd: float) -> None:
    """If a classifier's probabilities of these examples are clearly worse than the network's own."""
    bare = Prediction(prediction.mean, 0 * prediction.covariance, None, 0)
    places = np.arange(len(labels)), labels.astype(int)
    (accuracy, nll), (own_accuracy, own_nll) = (
        ((shares.argmax(1) == labels).mean(), -np.log(shares[places].clip(1e-300)).mean())
        for shares in (prediction.probabilities, bare.probabilities)
    )
    if own_accuracy - accuracy > max(LOST_ACCURACY, 2.5 / len(labels)) or nll - own_nll > LOST_NATS:
        warn(
            [
                f"prior_sd = {prior_sd:.3g} blurs the class probabilities: on {len(labels)} training examples the "
                f"accuracy is {accuracy:.2f} and the NLL {nll:.2f}, where the network's own are {own_accuracy:.2f} and "
                f"{own_nll:.2f}; use more examples, or a smaller prior_sd"
            ]
        )
