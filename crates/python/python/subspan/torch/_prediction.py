"""What a posterior says of new examples."""

from functools import cached_property
from typing import Literal

import numpy as np

from .. import _native
from .._arguments import Array
from .._calls import call
from .._errors import InputError, warn
from ._data.batches import Batch

Link = Literal["mc", "probit"]

CHECKED_EXAMPLES = 100
# A posterior is clearly worse than its network if it loses this much accuracy, or this many nats an example.
LOST_ACCURACY = 0.05
LOST_NATS = 0.3


def checked_link(link: object) -> Link:
    if not isinstance(link, str) or link not in ("mc", "probit"):
        raise InputError(f'link is {link!r}; give "mc" or "probit"')
    return "mc" if link == "mc" else "probit"


def softmax(outputs: Array) -> Array:
    """Along the last axis. One logit f stands for (0, f)."""
    logits = outputs if outputs.shape[-1] > 1 else np.concatenate([0 * outputs, outputs], -1)
    shares = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(shares / shares.sum(-1, keepdims=True))


def entropy(probabilities: Array) -> Array:
    return np.asarray(-(probabilities * np.log(probabilities.clip(1e-300))).sum(-1))


class Prediction:
    """The Gaussian over each of m examples' C outputs."""

    mean: Array
    """The network's own outputs, m×C."""
    covariance: Array
    """Each example's covariance, m×C×C, without the noise."""

    def __init__(
        self,
        mean: Array,
        covariance: Array,
        noise_sd: float | Array | None,
        seed: int,
        link: Link = "mc",
        joint: Array | None = None,
    ) -> None:
        self.mean, self.covariance, self._noise_sd = mean, covariance, noise_sd
        self._seed, self._link, self._joint = seed, link, joint

    @property
    def joint_covariance(self) -> Array:
        """That of all the outputs, mC×mC, example by example and without the noise."""
        if self._joint is None:
            raise AttributeError("the joint covariance needs predict(x, joint=True)")
        return self._joint

    @property
    def _variances(self) -> Array:
        return np.asarray(self.covariance.diagonal(axis1=1, axis2=2).clip(0))

    @property
    def sd(self) -> Array:
        """For a regression: the sd of each label, m×C, with the noise."""
        if self._noise_sd is None:
            raise AttributeError("a classification has no sd; use probabilities, or the logits' covariance")
        return np.asarray(np.sqrt(self._variances + self._noise_sd**2))

    def _check_classes(self, name: str) -> None:
        if self._noise_sd is not None:
            raise AttributeError(f"a regression has no {name}; use mean and sd")

    def _average(self, is_entropy: bool) -> Array:
        outputs = self.mean.shape[1]
        gaussians, likelihood = (
            (self.mean, self.covariance.reshape(-1, outputs)),
            _native.Likelihood("classification", outputs),
        )
        with call() as how:
            return np.ascontiguousarray(likelihood.average(how, gaussians, self._seed, is_entropy))

    @cached_property
    def _mean_softmax(self) -> Array:
        return self._average(is_entropy=False)

    @cached_property
    def probabilities(self) -> Array:
        """For a classification: the mean of the softmax over 1,024 seeded draws. One logit gives two columns.

        With the probit link it is the softmax of each logit over √(1 + πv/8), for its variance v.
        """
        self._check_classes("probabilities")
        return (
            self._mean_softmax if self._link == "mc" else softmax(self.mean / np.sqrt(1 + np.pi / 8 * self._variances))
        )

    @property
    def entropy(self) -> Array:
        """For a classification: that of each example's `probabilities`, in nats."""
        self._check_classes("entropy")
        return entropy(self.probabilities)

    @cached_property
    def mutual_information(self) -> Array:
        """For a classification: the part of the entropy that is doubt about the weights. It always takes the draws."""
        self._check_classes("mutual_information")
        return np.asarray((entropy(self._mean_softmax) - self._average(is_entropy=True)[:, 0]).clip(0))

    def __repr__(self) -> str:
        return "<subspan.torch.Prediction: {} examples, {} outputs>".format(*self.mean.shape)


def warn_if_blurred(prediction: Prediction, examples: list[Batch], prior_sd: float) -> None:
    """If a classifier's probabilities of these examples are clearly worse than the network's own."""
    labels = np.array([int(own) for batch in examples if batch.labels is not None for own in batch.labels])
    (hits, nll), (own_hits, own_nll) = (
        (shares.argmax(1) == labels, -np.log(shares[np.arange(len(labels)), labels].clip(1e-300)).mean())
        for shares in (prediction.probabilities, softmax(prediction.mean))
    )
    lost, changed = own_hits.sum() - hits.sum(), (own_hits != hits).sum()
    if lost > max(LOST_ACCURACY * len(labels), 2 * changed**0.5) or nll - own_nll > LOST_NATS:
        warn(
            [
                f"prior_sd = {prior_sd:.3g} blurs the class probabilities: on {len(labels)} training examples the "
                f"accuracy is {hits.mean():.2f} and the NLL {nll:.2f}, where the network's own are "
                f"{own_hits.mean():.2f} and {own_nll:.2f}. Use a smaller prior_sd, or let subspan.torch.fit choose "
                "it with validation="
            ]
        )
