"""A classifier's temperature, from its training examples or from held-out ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from ..._arguments import Array
from ..._errors import InputError
from .._data.ranks import Ranks
from .._stack import Stack
from .probit import as_classes, best_temperature, gap_variances, left_out, shrunk_gaps, softmax

# Left out, the examples of a network that has learnt them by heart look like guesses, at no finite temperature.
MOST_CAUTION = 9.0
# Both temperatures come out too low for a network that fits every label, so this power draws their mean towards 1.
TRUST = 0.9
# With no left-out examples to go by, a temperature below this is the sign of labels that were learnt by heart. It is
# raised by this power of its shortfall, which is about what leaving out does for such a network.
MEMORISED = 0.5
MEMORISED_CAUTION = 0.4
# Of a large vocabulary, so many of the likeliest classes are kept, and as many others stand for the rest.
KEPT_CLASSES = 256


@dataclass(frozen=True)
class Positions:
    """m labelled positions, or examples that have no positions."""

    logits: Array
    variances: Array
    """Of each class's gap to the largest logit."""
    covariance: Array | None
    """Of the logits, if it is known."""
    labels: Array
    """A class in one column, or a probability for each."""
    label_weights: Array
    copies: Array

    def probabilities_of_labels(self) -> Array:
        return self.labels if self.labels.shape[1] > 1 else np.eye(self.logits.shape[1])[self.labels[:, 0].astype(int)]


@dataclass(frozen=True)
class _Gaps:
    """All that a search for a temperature needs of some positions, in a size that does not grow with the classes."""

    gaps: Array
    log_counts: Array
    under_network: Array
    """The mean gap under the network's own probabilities."""
    under_labels: Array
    under_any_class: Array
    """The same under equal probabilities for the classes that are not masked out."""
    weights: Array
    counts: Array
    """How many labels each stands for."""

    @staticmethod
    def of(positions: Positions, logits: Array, variances: Array) -> "_Gaps":
        gaps, labels = shrunk_gaps(logits, variances), positions.labels
        is_hard = labels.shape[1] == 1
        under_labels = np.take_along_axis(gaps, labels.astype(int), 1)[:, 0] if is_hard else (labels * gaps).sum(1)
        network, log_counts = as_classes(positions.logits), np.zeros(gaps.shape)
        if gaps.shape[1] > 2 * KEPT_CLASSES:
            columns, log_counts = _representative_classes(network)
            network, gaps = (np.take_along_axis(each, columns.astype(int), 1) for each in (network, gaps))
        shares = softmax(network + log_counts)
        possible = np.exp(log_counts) * (shares > 0)
        under_any_class = (possible * gaps).sum(1) / possible.sum(1)
        weights = positions.label_weights * positions.copies
        return _Gaps(
            gaps, log_counts, (shares * gaps).sum(1), under_labels, under_any_class, weights, positions.copies.clip(1)
        )

    @staticmethod
    def of_all_ranks(stack: Stack, ranks: Ranks, name: str) -> "_Gaps":
        if not (parts := [arrays for arrays in ranks.gathered(stack.arrays()) if arrays]):
            raise InputError(f"the labels of {name} are all left out")
        return _Gaps(*map(np.concatenate, zip(*parts, strict=True)))

    def add_to(self, stack: Stack) -> None:
        stack.add(*vars(self).values())

    def of_network(self) -> float:
        """The temperature whose probabilities are nearest to the network's own."""
        return best_temperature(self.gaps, self.log_counts, self.under_network, self.weights)

    def of_labels(self, smoothing: float) -> float:
        wanted = (1 - smoothing) * self.under_labels + smoothing * self.under_any_class
        return best_temperature(self.gaps, self.log_counts, wanted, self.weights)


def _representative_classes(logits: Array) -> tuple[Array, Array]:
    """Each position's likeliest classes and evenly spaced others, with the logarithm of how many each stands for."""
    count, classes = logits.shape
    leading = torch.from_numpy(logits).topk(KEPT_CLASSES)
    step = -(-classes // KEPT_CLASSES)
    # Each position starts at another class, since the same ones are likely everywhere.
    others = np.random.default_rng(0).integers(step, size=(count, 1)) + step * np.arange(KEPT_CLASSES)
    is_counted = (others < classes) & (np.take_along_axis(logits, others % classes, 1) < leading.values.numpy()[:, -1:])
    log_counts = np.c_[np.zeros((count, KEPT_CLASSES)), np.where(is_counted, np.log(step), -np.inf)]
    return np.c_[leading.indices.numpy(), others % classes], log_counts


def from_training(batches: Iterable[Positions], ranks: Ranks, is_complete: bool) -> float:
    """Between the temperature that keeps the network's own probabilities, and that of examples left out.

    Leaving out needs each position's covariance. Without that, the first temperature is raised if it is low.
    """
    kept, without = Stack(), Stack()
    with ranks.together():
        for batch in (batch for batch in batches if len(batch.logits)):
            _Gaps.of(batch, batch.logits, batch.variances).add_to(kept)
            if batch.covariance is not None:
                logits, widened = left_out(
                    batch.logits, batch.covariance, batch.probabilities_of_labels(), batch.label_weights
                )
                _Gaps.of(batch, logits, gap_variances(logits, widened)).add_to(without)
    faithful = _Gaps.of_all_ranks(kept, ranks, "train's sample").of_network()
    if not any(ranks.gathered(bool(without))):
        return float(faithful * max(MEMORISED / faithful, 1) ** MEMORISED_CAUTION)
    left = _Gaps.of_all_ranks(without, ranks, "train's sample")
    # Without the smoothing, a network that makes no errors would drive the temperature to 0.
    cautious = min(left.of_labels(1 / left.counts.sum()), MOST_CAUTION * faithful)
    if not is_complete:
        # Examples are then only partly left out, and still look easier than new ones are.
        cautious = max(cautious, faithful)
    return float(np.sqrt(faithful * cautious) ** TRUST)


def from_validation(batches: Iterable[Positions], ranks: Ranks) -> float:
    """That of the lowest NLL."""
    kept = Stack()
    with ranks.together():
        for batch in (batch for batch in batches if len(batch.logits)):
            _Gaps.of(batch, batch.logits, batch.variances).add_to(kept)
    gaps = _Gaps.of_all_ranks(kept, ranks, "validation")
    # With no error to go by, the lowest NLL would be at a temperature of 0.
    return gaps.of_labels(0 if gaps.under_labels.any() else 1 / (gaps.counts.sum() + 1))
