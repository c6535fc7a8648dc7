"""What the likelihoods share whose outputs are logits: their predictions, and their temperature."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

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
from .._outputs import MOST_OUTPUTS, Gaussians, Layout, Outputs
from .._prediction import Calibration, Prediction, Readout
from .base import Labelled, Likelihood, Targets
from .probit import as_classes, gap_variances, shrunk_gaps, softmax
from .temperature import Positions, from_training, from_validation

# With about this many draws, a class's own variance counts as much as its position's mean one.
POOLING_DRAWS = 100


def with_zero_logit(logits: Tensor) -> Tensor:
    """One logit f stands for the two logits (0, f)."""
    return logits if logits.shape[-1] > 1 else functional.pad(logits, (1, 0))


def entropy_of(probabilities: Array) -> Array:
    return np.asarray(-(probabilities * np.log(probabilities.clip(1e-300))).sum(-1))


def averaged(seed: int, is_entropy: bool, logits: Array, covariance: Array) -> Array:
    """The mean over the engine's draws of the softmax, or of its entropy."""
    with call() as how:
        stacked = covariance.reshape(-1, logits.shape[1])
        return np.ascontiguousarray(_native.average_softmax(how, logits, stacked, seed, is_entropy))


class ClassPrediction(Prediction):
    """Of examples without positions."""

    @staticmethod
    def _variances_of(mean: Array, covariance: Array) -> Array:
        return gap_variances(mean, covariance)

    @cached_property
    def _mean_softmax(self) -> Array:
        if (draws := self._moments.draws) is not None:
            return np.asarray(softmax(as_classes(draws)).mean(0))
        return self._moments.mapped(partial(averaged, self._readout.seed, False))

    @cached_property
    def _mean_entropy(self) -> Array:
        if (draws := self._moments.draws) is not None:
            return np.asarray(entropy_of(softmax(as_classes(draws))).mean(0))
        return self._moments.mapped(partial(averaged, self._readout.seed, True))[:, 0]

    @cached_property
    def _all_probabilities(self) -> Array:
        if self._readout.is_by_mean_softmax:
            return self._mean_softmax
        return softmax(shrunk_gaps(self.mean, self._moments.variances) / (self._readout.calibration.temperature or 1.0))

    @cached_property
    def classes(self) -> Array:
        if not self._readout.top:
            raise AttributeError("the likeliest classes need predict(x, top=...)")
        return np.asarray(np.argsort(-self._all_probabilities, 1, "stable")[:, : self._readout.top])

    @cached_property
    def probabilities(self) -> Array:
        every_class = self._all_probabilities
        return np.take_along_axis(every_class, self.classes.astype(int), 1) if self._readout.top else every_class

    @cached_property
    def entropy(self) -> Array:
        return entropy_of(self._all_probabilities)

    @cached_property
    def mutual_information(self) -> Array:
        return np.asarray((entropy_of(self._mean_softmax) - self._mean_entropy).clip(0))


class _Draws:
    """Sums over the draws of a batch's logits, n × T × the classes."""

    def __init__(self, logits: Tensor, takes_softmax: bool) -> None:
        self.logits, self.count, self._takes_softmax = logits, 0, takes_softmax
        self._best, self._squares = logits.argmax(2, keepdim=True), torch.zeros_like(logits)
        self._softmaxes, self._entropies = torch.zeros_like(logits), logits.new_zeros(logits.shape[:2])

    def add(self, change: Tensor) -> None:
        gaps = change - change.gather(2, self._best)
        self._squares.addcmul_(gaps, gaps)
        self.count += 1
        # A draw's opposite is as likely, and costs no other pass.
        for sign in (1, -1) if self._takes_softmax else ():
            logs = self.logits.add(gaps, alpha=sign).log_softmax(2)
            self._softmaxes += (probabilities := logs.exp())
            self._entropies -= torch.linalg.vecdot(logs, probabilities)

    @property
    def mean_softmax(self) -> Tensor:
        return self._softmaxes / (2 * self.count)

    @property
    def mutual_information(self) -> Tensor:
        return torch.clamp(torch.special.entr(self.mean_softmax).sum(2) - self._entropies / (2 * self.count), min=0)

    @property
    def gap_variances(self) -> Tensor:
        """Each is drawn towards the mean of its position's, since the noise of a few draws would scramble the gaps."""
        variances, rivals = self._squares / self.count, self.logits.scatter(2, self._best, -torch.inf).softmax(2)
        trust = self.count**2 / (self.count**2 + POOLING_DRAWS**2)
        pooled = torch.lerp(torch.linalg.vecdot(rivals, variances)[..., None], variances, trust)
        if self.logits.shape[2] <= MOST_OUTPUTS:
            return pooled
        # The probit formula is made for two rivals. Among many likely words, the logits' errors mostly average out.
        return pooled * (2 * self.logits.softmax(2).square().sum(2, keepdim=True)).clamp(max=1)


class Logits(Likelihood):
    """Each position's outputs are the logits of its classes."""

    _prediction_type: type[Prediction] = ClassPrediction

    def _position_covariances(self, covariance: Array) -> Array:
        """From each example's covariance to each position's, n × T × C × C."""
        return covariance[:, None]

    def _label_probabilities(self, targets: Targets, layout: Layout) -> Tensor:
        """n × T × a class, or × each class's probability. The targets' weights times its cross-entropy is the loss."""
        raise NotImplementedError

    def _check_model(self, check: ModelCheck, layout: Layout) -> None:
        outputs = self._by_position(check.outputs, layout)
        sums_to_one = outputs.shape[2] > 1 and (outputs.sum(2) - 1).abs().max() <= check.model.precision
        is_squashed = any(step.startswith(("Sigmoid", "Hardsigmoid", "Reciprocal")) for step in check.last_steps)
        if outputs.min() >= 0 and outputs.max() <= 1 and (sums_to_one or is_squashed):
            raise InputError("the model returns probabilities; give it without its last softmax or sigmoid, for logits")

    def _root_product(self, outputs: Outputs) -> Callable[[Tensor], Tensor]:
        logits = self._by_position(outputs.values, outputs.layout)
        if logits.shape[2] == 1:
            sds = (logits.sigmoid() * (-logits).sigmoid()).sqrt()
            return lambda signs: signs * sds
        shares = logits.softmax(2)
        roots = shares.sqrt()

        def product(signs: Tensor) -> Tensor:
            scaled = signs * roots
            return scaled.addcmul_(scaled.sum(2, keepdim=True), shares, value=-1)

        return product

    def _draws(self, gaussians: Gaussians, takes_softmax: bool) -> _Draws:
        def by_class(flat: Tensor) -> Tensor:
            return with_zero_logit(self._by_position(flat, gaussians.outputs.layout))

        draws = _Draws(by_class(gaussians.outputs.values), takes_softmax)
        gaussians.each_change(lambda change: draws.add(by_class(change)))
        return draws

    def _fields_by_position(self, gaussians: Gaussians, readout: Readout) -> dict[str, Tensor]:
        draws = self._draws(gaussians, takes_softmax=True)
        if readout.is_by_mean_softmax:
            probabilities = draws.mean_softmax
        else:
            gaps = (draws.logits - draws.logits.amax(2, keepdim=True)) / (1 + torch.pi / 8 * draws.gap_variances).sqrt()
            probabilities = (gaps / (readout.calibration.temperature or 1.0)).softmax(2)
        return {
            "mean": self._by_position(gaussians.outputs.values, gaussians.outputs.layout),
            # In 32 bits an unlikely class would get 0, and its label an infinite loss.
            "probabilities": probabilities.clamp_(min=torch.finfo(probabilities.dtype).tiny),
            "entropy": torch.special.entr(probabilities).sum(2),
            "mutual_information": draws.mutual_information,
        }

    def _positions(self, examples: Labelled) -> Iterator[Positions]:
        for gaussians, targets in examples:
            layout, is_counted = gaussians.outputs.layout, targets.curvatures > 0
            logits = self._by_position(gaussians.outputs.values, layout)[is_counted].cpu().double().numpy()
            if gaussians.covariance is None:
                covariance, variances = None, self._draws(gaussians, False).gap_variances[is_counted].cpu().numpy()
            else:
                covariance = self._position_covariances(gaussians.covariance)[is_counted.numpy()]
                variances = gap_variances(logits, covariance)
            weights = (
                each.expand_as(is_counted)[is_counted].cpu().numpy() for each in (targets.weights, targets.copies)
            )
            yield Positions(
                logits,
                variances,
                covariance,
                self._label_probabilities(targets, layout)[is_counted].cpu().numpy(),
                *weights,
            )

    def _calibrated(self, training: Labelled, ranks: Ranks, is_complete: bool) -> Calibration:
        return Calibration(from_training(self._positions(training), ranks, is_complete))

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        return Calibration(from_validation(self._positions(validation), ranks))
