"""Labels that are classes, whose probabilities are the softmax of the outputs."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ... import _native
from ..._arguments import Array
from ..._calls import call
from ..._errors import InputError
from .._data.ranks import Ranks
from .._model.check import ModelCheck
from .._prediction import Calibration, Gaussians, Outputs, Prediction
from .base import Labelled, Likelihood
from .probit import as_classes, best_temperature, gap_variances, left_out, shrunk_gaps, smoothed, softmax

# Left out, the examples of a network that has learnt them by heart look like guesses, at no finite temperature.
MOST_CAUTION = 9.0
# Both temperatures come out too low for a network that fits every label, so this power draws their mean towards 1.
TRUST = 0.9


def _entropy(probabilities: Array) -> Array:
    return np.asarray(-(probabilities * np.log(probabilities.clip(1e-300))).sum(-1))


def _averaged(seed: int, is_entropy: bool, logits: Array, covariance: Array) -> Array:
    with call() as how:
        stacked = covariance.reshape(-1, logits.shape[1])
        return np.ascontiguousarray(_native.average_softmax(how, logits, stacked, seed, is_entropy))


class _ClassPrediction(Prediction):
    @staticmethod
    def _variances_of(mean: Array, covariance: Array) -> Array:
        return gap_variances(mean, covariance)

    @cached_property
    def _mean_softmax(self) -> Array:
        if (draws := self._moments.draws) is not None:
            return np.asarray(softmax(as_classes(draws)).mean(0))
        return self._moments.mapped(partial(_averaged, self._readout.seed, False))

    @cached_property
    def _mean_entropy(self) -> Array:
        if (draws := self._moments.draws) is not None:
            return np.asarray(_entropy(softmax(as_classes(draws))).mean(0))
        return self._moments.mapped(partial(_averaged, self._readout.seed, True))[:, 0]

    @cached_property
    def probabilities(self) -> Array:
        temperature = self._readout.calibration.temperature
        if (self._readout.link or ("mc" if temperature is None else "probit")) == "mc":
            return self._mean_softmax
        return softmax(shrunk_gaps(self.mean, self._moments.variances) / (temperature or 1.0))

    @cached_property
    def entropy(self) -> Array:
        return _entropy(self.probabilities)

    @cached_property
    def mutual_information(self) -> Array:
        return np.asarray((_entropy(self._mean_softmax) - self._mean_entropy).clip(0))


def _with_zero_logit(outputs: Tensor) -> Tensor:
    return outputs if outputs.shape[1] > 1 else functional.pad(outputs, (1, 0))


def _gaps(logits: Array, covariance: Array) -> Array:
    return shrunk_gaps(logits, gap_variances(logits, covariance))


def _of_all_ranks(examples: Labelled, ranks: Ranks, describe: Callable[[Gaussians, Array], list[Array]]) -> list[Array]:
    """The arrays that `describe` gives for each batch, joined over the batches of all the ranks."""
    with ranks.together():
        parts = [describe(gaussians, labels[:, 0].numpy()) for gaussians, labels in examples]
    every_part = [part for of_rank in ranks.gathered(parts) for part in of_rank]
    return [np.concatenate(arrays) for arrays in zip(*every_part, strict=True)]


class Classification(Likelihood):
    """`"classification"`: the outputs are logits, and a label is a class from 0. One logit stands for two classes."""

    _prediction_type = _ClassPrediction

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(_with_zero_logit(outputs), labels[:, 0].long(), reduction="none")

    def hessian_root(self, outputs: Tensor) -> Tensor:
        shares = _with_zero_logit(outputs).softmax(1)
        roots = shares.sqrt()
        # diag(√p)·(I − 1pᵀ) is a root with a row for each class. Reflecting √p to the last axis empties the last.
        full = roots.diag_embed() - roots[:, :, None] * shares[:, None]
        reflected = full[:, :-1] - (roots[:, :-1] / (1 + roots[:, -1:]))[:, :, None] * full[:, -1:]
        return reflected[:, :, -outputs.shape[1] :]

    def label_shape(self, output_shape: tuple[int, ...]) -> tuple[int, ...]:
        return ()

    def _check_model(self, check: ModelCheck) -> None:
        outputs = check.outputs
        if outputs.shape[1] not in (1, *check.output_shape):
            shape = check.output_shape
            raise InputError(f"the model returns {shape} for an example; a classifier must return one vector of logits")
        sums_to_one = outputs.shape[1] > 1 and (outputs.sum(1) - 1).abs().max() <= check.model.precision
        is_squashed = any(step.startswith(("Sigmoid", "Hardsigmoid", "Reciprocal")) for step in check.last_steps)
        if outputs.min() >= 0 and outputs.max() <= 1 and (sums_to_one or is_squashed):
            raise InputError("the model returns probabilities; give it without its last softmax or sigmoid, for logits")

    def _wanted_labels(self, output_shape: tuple[int, ...]) -> str:
        return "one class, from 0,"

    def _invalid_label(self, labels: Tensor, outputs: int) -> tuple[int, str] | None:
        classes = max(outputs, 2)
        is_class = np.isin(labels[:, 0].numpy(), range(classes))
        return None if is_class.all() else (int(is_class.argmin()), f"a class from 0 to {classes - 1}")

    def _mixed_rows(self, outputs: Outputs, signs: Tensor) -> Tensor:
        shares = outputs.values.softmax(1)[:, None]
        scaled = signs * shares.sqrt()
        return scaled - scaled.sum(2, keepdim=True) * shares

    def _test_rows(self, outputs: Outputs) -> Tensor:
        """Only differences between logits matter."""
        count, width = outputs.values.shape
        return torch.from_numpy(_native.logit_contrasts(width)).expand(count, -1, -1)

    def _held_out(self, outputs: Outputs, labels: Tensor, noise_ratios: Array, seed: int) -> dict[str, Any]:
        return {"classes": (outputs.values.numpy(), labels[:, 0].long().tolist(), seed)}

    def _calibrated(self, training: Labelled, ranks: Ranks) -> Calibration:
        """Between the temperature that keeps the network's own probabilities, and that of examples left out."""

        def describe(gaussians: Gaussians, classes: Array) -> list[Array]:
            logits, covariance = gaussians.outputs.values.numpy(), gaussians.covariance
            without = _gaps(*left_out(logits, covariance, classes))
            return [as_classes(logits), _gaps(logits, covariance), without, classes, gaussians.weights]

        logits, gaps, left_out_gaps, classes, weights = _of_all_ranks(training, ranks, describe)
        faithful = best_temperature(gaps, softmax(logits), weights)
        # Without the smoothing, a network that makes no errors would drive the temperature to 0.
        labels = smoothed(classes, logits - logits.max(1, keepdims=True), 1 / len(classes))
        cautious = min(best_temperature(left_out_gaps, labels, weights), MOST_CAUTION * faithful)
        return Calibration(float(np.sqrt(faithful * cautious) ** TRUST))

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        def describe(gaussians: Gaussians, classes: Array) -> list[Array]:
            logits = gaussians.outputs.values.numpy()
            return [as_classes(logits), _gaps(logits, gaussians.covariance), classes]

        logits, gaps, classes = _of_all_ranks(validation, ranks, describe)
        # With no error to go by, the lowest NLL would be at a temperature of 0.
        has_errors = (gaps.argmax(1) != classes).any()
        labels = smoothed(classes, logits - logits.max(1, keepdims=True), 0 if has_errors else 1 / (len(classes) + 1))
        return Calibration(best_temperature(gaps, labels, np.ones(len(classes))))
