"""Scores of Gaussians over a network's outputs, one example at a time, whichever method gave them."""

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

Array = NDArray[np.float64]

DRAWS, BINS = 1024, 15


def _centred(covariances: Array) -> Array:
    """As subspan takes a classifier's logits: only their differences count."""
    centring = np.eye(covariances.shape[1]) - 1 / covariances.shape[1]
    return np.pi / 4 * centring @ covariances @ centring


def kl_pointwise(approximate: Array, exact: Array) -> Array:
    """Of each of a classifier's examples, by the dense formula."""
    identity = np.eye(approximate.shape[1])
    ratio = np.linalg.solve(identity + _centred(exact), identity + _centred(approximate))
    return (np.einsum("iaa->i", ratio) - len(identity) - np.linalg.slogdet(ratio)[1]) / 2


def variance_kept(approximate: Array, exact: Array) -> float:
    return float(np.einsum("iaa->", _centred(approximate)) / np.einsum("iaa->", _centred(exact)))


def class_probabilities(mean: Array, covariances: Array) -> tuple[Array, Array]:
    """The mean of the softmax, and the mutual information. Every method gets the same draws, in opposite pairs."""
    values, axes = torch.linalg.eigh(torch.from_numpy(covariances))
    roots = axes * values.clamp(min=0).sqrt()[:, None] @ axes.mT
    draws = torch.from_numpy(np.random.default_rng(0).standard_normal((mean.shape[1], DRAWS // 2)))
    shares = (torch.from_numpy(mean)[..., None] + roots @ torch.cat([draws, -draws], 1)).softmax(1)
    entropy, expected = torch.special.entr(shares.mean(2)).sum(1), torch.special.entr(shares).sum(1).mean(1)
    return shares.mean(2).numpy(), (entropy - expected).numpy()


def class_nlls(probabilities: Array, labels: NDArray[np.int64]) -> Array:
    return -np.log(probabilities[range(len(labels)), labels])


def calibration_error(probabilities: Array, labels: NDArray[np.int64]) -> float:
    confidences, hits = probabilities.max(1), probabilities.argmax(1) == labels
    gaps = np.histogram(confidences, BINS, (0, 1), weights=confidences - hits)[0]
    return float(np.abs(gaps).sum() / len(labels))


def auroc(familiar: Array, unfamiliar: Array) -> float:
    """The chance that an unfamiliar example has the higher value."""
    is_unfamiliar = np.r_[np.zeros(len(familiar)), np.ones(len(unfamiliar))]
    return float(roc_auc_score(is_unfamiliar, np.r_[familiar, unfamiliar]))


def normal_nlls(errors: Array, variances: Array) -> Array:
    return (np.log(2 * np.pi * variances) + errors**2 / variances) / 2


def coverage(errors: Array, variances: Array) -> float:
    return float(np.mean(np.abs(errors) <= 1.959964 * np.sqrt(variances)))
