"""Class probabilities from Gaussian logits by a formula, and the temperature that calibrates them."""

import numpy as np

from ..._arguments import Array
from .._eigen import array_eigenpairs

# Leaving an example out multiplies a variance by 1/(1 − h). The remainder overstates the leverage h, even past 1.
LARGEST_LEVERAGE = 0.5
# The loss's curvature is taken from so many of an example's likeliest classes.
LEADING_CLASSES = 32
# The search for a temperature stays within this many powers of e of the typical gap between logits.
REACH = 12.0


def as_classes(logits: Array) -> Array:
    """One logit f stands for the two logits (0, f)."""
    return logits if logits.shape[-1] > 1 else np.concatenate([0 * logits, logits], -1)


def _of_classes(covariance: Array) -> Array:
    return covariance if covariance.shape[-1] > 1 else np.pad(covariance, ((0, 0), (1, 0), (1, 0)))


def softmax(logits: Array) -> Array:
    """Along the last axis."""
    shares = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(shares / shares.sum(-1, keepdims=True))


def gap_variances(logits: Array, covariance: Array) -> Array:
    """The variance of the gap between each class's logit and the largest."""
    covariance, examples, best = _of_classes(covariance), np.arange(len(logits)), as_classes(logits).argmax(1)
    variances = covariance.diagonal(0, 1, 2)
    return np.asarray((variances + variances[examples, best, None] - 2 * covariance[examples, best]).clip(0))


def shrunk_gaps(logits: Array, variances: Array) -> Array:
    """Each class's gap to the largest logit, shrunk by that gap's variance. Their softmax is the prediction."""
    logits = as_classes(logits)
    return np.asarray((logits - logits.max(1, keepdims=True)) / np.sqrt(1 + np.pi / 8 * variances))


def left_out(logits: Array, covariance: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """The logits and their covariance that training examples would have, had each been left out of the training.

    The `labels` are probabilities, and the `weights` multiply each one's loss.
    """
    logits, covariance = as_classes(logits), _of_classes(covariance)
    shares, identity = softmax(logits), np.eye(logits.shape[1])
    leading = np.argsort(-shares, 1)[:, :LEADING_CLASSES]
    lengths = np.sqrt(weights[:, None] * np.take_along_axis(shares, leading, 1))
    root = lengths[..., None] * (identity[leading] - shares[:, None])
    spread = root @ covariance
    leverages, axes = array_eigenpairs(spread @ root.transpose(0, 2, 1))
    along = axes.transpose(0, 2, 1) @ spread
    gains = 1 / (1 - leverages.clip(0, LARGEST_LEVERAGE))
    widened = covariance + along.transpose(0, 2, 1) @ (gains[..., None] * along)
    return logits - (widened @ (weights[:, None] * (labels - shares))[..., None])[..., 0], widened


def best_temperature(gaps: Array, log_counts: Array, wanted: Array, weights: Array) -> float:
    """The T for which softmax(`gaps`/T) has the lowest cross-entropy against targets whose mean gaps are `wanted`.

    Each gap stands for as many classes as `log_counts` says.
    """
    runner_up = -np.sort(gaps, 1)[:, -2]
    if not runner_up.any():
        return 1.0
    centre = np.log(np.median(runner_up[runner_up > 0]))
    low, high = centre - REACH, centre + REACH
    # The cross-entropy is convex in 1/T, and level where the mean gap is that of the targets.
    for _ in range(40):
        middle = (low + high) / 2
        is_too_sharp = weights @ ((softmax(gaps / np.exp(middle) + log_counts) * gaps).sum(1) - wanted) > 0
        low, high = (middle, high) if is_too_sharp else (low, middle)
    return float(np.exp(high))
