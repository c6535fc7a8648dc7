"""Labels that are the outputs plus Gaussian noise."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError, warn
from .._data.batches import Batch
from .._data.ranks import Ranks
from .._model.check import ModelCheck
from .._outputs import Gaussians, Layout, Outputs
from .._prediction import Calibration, Prediction, Readout
from .._settings import SdRule, wanted_noise
from .base import Elementwise, Labelled, Targets, refuse_labels
from .pooling import pooled

LOG_TAU = float(np.log(2 * np.pi))


def _noise_sds(outputs: Outputs, noise: Array) -> Array:
    """Of each label."""
    variances = 1.0 if outputs.noise_variances is None else outputs.noise_variances.cpu().numpy()
    return np.broadcast_to(noise * np.sqrt(variances), outputs.values.shape)


def _label_sds(outputs: Outputs, variances: Array, readout: Readout) -> Array:
    scales, unscaled = readout.calibration.sd_scales, np.hypot(np.sqrt(variances), _noise_sds(outputs, readout.noise))
    return np.asarray(unscaled if scales is None else unscaled * scales)


def _variances(gaussians: Gaussians) -> Array:
    if gaussians.covariance is not None:
        return np.asarray(gaussians.covariance.diagonal(0, 1, 2).clip(0))
    total, count = torch.zeros_like(gaussians.outputs.values), 0

    def add(change: Tensor) -> None:
        nonlocal count
        total.addcmul_(change, change)
        count += 1

    gaussians.each_change(add)
    return np.asarray(total.cpu().double().numpy() / count)


def _by_output(terms: Tensor, layout: Layout) -> Tensor:
    """Sums over the examples. Positions share one noise, so they are summed over too."""
    return terms.sum()[None] if layout.has_positions else terms.sum(0)


class _NoisyPrediction(Prediction):
    @cached_property
    def sd(self) -> Array:
        return _label_sds(self._moments.outputs, self._moments.variances, self._readout)


class _Gaussian(Elementwise):
    """The loss and its Hessian are those at a noise of 1."""

    _prediction_type = _NoisyPrediction

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return ((labels - outputs).square() + LOG_TAU).nansum(1) / 2

    def hessian_root(self, outputs: Tensor) -> Tensor:
        return torch.eye(outputs.shape[1], dtype=outputs.dtype, device=outputs.device).expand(len(outputs), -1, -1)

    def _targets(self, batch: Batch, labels: Tensor, layout: Layout, name: str) -> Targets:
        refuse_labels(batch, name, labels, ~labels.isinf(), "a number, or NaN to leave it out")
        flat = labels.reshape(len(labels), -1)
        return Targets.of(batch, flat.nan_to_num()[..., None], (~flat.isnan()).double())

    def _training_rows(self, outputs: Outputs) -> Tensor:
        variances = outputs.noise_variances
        return self.hessian_root(outputs.values) if variances is None else variances.rsqrt().diag_embed()

    def _root_product(self, outputs: Outputs) -> Callable[[Tensor], Tensor]:
        variances = outputs.noise_variances
        return lambda signs: signs if variances is None else signs * variances.rsqrt().to(signs.dtype)[..., None]

    def _held_out(self, outputs: Outputs, targets: Targets, noise_ratios: Array, seed: int) -> dict[str, Any]:
        if not (targets.curvatures == 1).all():
            raise InputError("a comparison scores no test labels that are weighted or left out; give none")
        sds = _noise_sds(outputs, noise_ratios).ravel()
        residuals = (targets.labels[..., 0] - outputs.values).numpy().ravel() / sds
        return {"residuals": residuals, "noise_sds": [] if (sds == 1).all() else sds.tolist()}

    def _drawn_fields(self, gaussians: Gaussians, readout: Readout) -> dict[str, Tensor]:
        outputs = gaussians.outputs
        sds = torch.from_numpy(_label_sds(outputs, _variances(gaussians), readout))
        return {"mean": self._in_layout(outputs.values, outputs.layout), "sd": self._in_layout(sds, outputs.layout)}

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        """Each output's sd is scaled to give its errors their lowest NLL."""
        sums = np.zeros((2, 1))
        with ranks.together():
            for gaussians, targets in validation:
                outputs, weights = gaussians.outputs, targets.curvatures
                sds = torch.from_numpy(_label_sds(outputs, _variances(gaussians), Readout(noise))).to(weights.device)
                squares = weights * ((targets.labels[..., 0] - outputs.values) / sds).square()
                sums = sums + [_by_output(terms, outputs.layout).cpu().numpy() for terms in (squares, weights)]
        totals, counts = ranks.total(sums)
        if not totals.any():
            cause = "the network fits validation exactly" if counts.any() else "validation's labels are all left out"
            raise InputError(f"{cause}, so there are no errors to scale the sds to")
        variances = pooled(np.divide(totals, counts, out=np.zeros(len(totals)), where=totals > 0), counts)
        return Calibration(sd_scales=np.sqrt(np.where(variances > 0, variances, 1)))


class GaussianNoise(_Gaussian):
    """`"regression"`: each label is its output plus Gaussian noise. A label of NaN is left out.

    Each output has its own `noise_sd`, unless they are over 4,096 or differ in number from one example to the next.
    """

    _has_noise_for_each_output = True

    def _check_model(self, check: ModelCheck, layout: Layout) -> None:
        if check.has_second_like_first:
            warn(['the model returns a second tensor like its first. If that is a variance, use "heteroscedastic"'])

    def _wanted_noise(self, noise_sd: object) -> Array | SdRule:
        return wanted_noise(noise_sd)

    def _reported_noise(self, noise: Array) -> float | Array | None:
        return float(noise[0]) if len(noise) == 1 else noise.copy()

    def _share_of_wide_sds(self, determined_share: float) -> float:
        """No temperature makes up for wide sds here. The narrow ones fall short as a network nears interpolation."""
        return 0.15 + 0.3 * determined_share

    def _misfit(self, outputs: Outputs, targets: Targets, r: int) -> Tensor:
        """Each output's squared error."""
        squares, weights = (targets.labels[..., 0] - outputs.values).square(), targets.curvatures
        return torch.stack([_by_output(terms, outputs.layout) for terms in (weights * squares, weights)])

    def _total_loss(self, misfit: Tensor, noise: Array) -> Tensor:
        # Older files have one misfit for all the outputs, whose noises are then equal.
        variances = torch.from_numpy(noise[: misfit.shape[1]] ** 2)
        return (misfit[0] / variances + misfit[1] * (LOG_TAU + variances.log())).sum() / 2


class Heteroscedastic(_Gaussian):
    """`"heteroscedastic"`: the model returns `(mean, variance)`, and that variance of the noise is held fixed."""

    def _read(self, values: Tensor, second: Tensor | None, layout: Layout) -> Outputs:
        if second is None or second.shape[1] not in (1, values.shape[1]):
            raise InputError("a heteroscedastic model must return (mean, variance), with a variance for each output")
        variances = second.to(values.device).double()
        if not (variances.isfinite() & (variances > 0)).all():
            raise InputError("the model's variances must be positive and finite; it must not return their logarithms")
        return Outputs(values, layout, variances.expand(values.shape))

    def _misfit(self, outputs: Outputs, targets: Targets, r: int) -> Tensor:
        variances, weights = outputs.noise_variances, targets.curvatures
        assert variances is not None
        losses = ((targets.labels[..., 0] - outputs.values).square() / variances + variances.log() + LOG_TAU) / 2
        return torch.stack([(weights * losses).sum(), weights.sum()])[:, None]
