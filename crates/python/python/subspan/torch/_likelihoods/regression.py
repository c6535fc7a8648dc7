"""Labels that are the outputs plus Gaussian noise."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError, warn
from .._data.ranks import Ranks
from .._model.check import ModelCheck
from .._prediction import Calibration, Outputs, Prediction
from .._settings import SdRule, wanted_noise
from .base import Labelled, Likelihood

LOG_TAU = float(np.log(2 * np.pi))


def _noise_sds(outputs: Outputs, noise: Array) -> Array:
    """Of each label, n×C."""
    variances = 1.0 if outputs.noise_variances is None else outputs.noise_variances.numpy()
    return np.broadcast_to(noise * np.sqrt(variances), outputs.values.shape)


class _NoisyPrediction(Prediction):
    @cached_property
    def sd(self) -> Array:
        scales = self._readout.calibration.sd_scales
        unscaled = np.hypot(np.sqrt(self._moments.variances), _noise_sds(self._moments.outputs, self._readout.noise))
        return np.asarray(unscaled if scales is None else unscaled * scales)


class _Gaussian(Likelihood):
    """The loss and its Hessian are those at a noise of 1."""

    _prediction_type = _NoisyPrediction

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return ((labels - outputs).square() + LOG_TAU).sum(1) / 2

    def hessian_root(self, outputs: Tensor) -> Tensor:
        return torch.eye(outputs.shape[1], dtype=outputs.dtype, device=outputs.device).expand(len(outputs), -1, -1)

    def _mixed_rows(self, outputs: Outputs, signs: Tensor) -> Tensor:
        return signs if outputs.noise_variances is None else signs * outputs.noise_variances.rsqrt()[:, None]

    def _held_out(self, outputs: Outputs, labels: Tensor, noise_ratios: Array, seed: int) -> dict[str, Any]:
        sds = _noise_sds(outputs, noise_ratios).ravel()
        residuals = (labels - outputs.values).numpy().ravel() / sds
        return {"residuals": residuals, "noise_sds": [] if (sds == 1).all() else sds.tolist()}

    def _tuned(self, validation: Labelled, noise: Array, ranks: Ranks) -> Calibration:
        """Each output's sd is scaled to give its errors their lowest NLL."""
        squares, count = [], 0
        with ranks.together():
            for gaussians, labels in validation:
                variances = gaussians.covariance.diagonal(0, 1, 2).clip(0) + _noise_sds(gaussians.outputs, noise) ** 2
                squares.append(((labels - gaussians.outputs.values).square().numpy() / variances).sum(0))
                count += len(labels)
        totals, counts = zip(*ranks.gathered((sum(squares), count)), strict=True)
        scales = np.sqrt(sum(totals) / sum(counts))
        if not scales.any():
            raise InputError("the network fits validation exactly, so there are no errors to scale its sds to")
        return Calibration(sd_scales=np.where(scales > 0, scales, 1.0))


class GaussianNoise(_Gaussian):
    """`"regression"`: each label is its output plus Gaussian noise. Each output has its own `noise_sd`."""

    _has_noise_for_each_output = True

    def _check_model(self, check: ModelCheck) -> None:
        if check.has_second_like_first:
            warn(['the model returns a second tensor like its first. If that is a variance, use "heteroscedastic"'])

    def _training_rows(self, outputs: Outputs) -> Tensor:
        return self.hessian_root(outputs.values)

    def _wanted_noise(self, noise_sd: object) -> Array | SdRule:
        return wanted_noise(noise_sd)

    def _reported_noise(self, noise: Array) -> float | Array | None:
        return float(noise[0]) if len(noise) == 1 else noise.copy()

    def _share_of_wide_sds(self, determined_share: float) -> float:
        """No temperature makes up for wide sds here. The narrow ones fall short as a network nears interpolation."""
        return 0.15 + 0.3 * determined_share

    def _misfit(self, outputs: Outputs, labels: Tensor) -> Tensor:
        """Each output's squared error."""
        return (labels - outputs.values).square()

    def _total_loss(self, misfit: Tensor, count: int, outputs: int, noise: Array) -> Tensor:
        # Older files have one misfit for all the outputs, whose noises are then equal.
        variances = torch.from_numpy(noise[: len(misfit)] ** 2)
        constant = count * outputs * (LOG_TAU + 2 * float(np.log(noise).mean()))
        return ((misfit / variances).sum() + constant) / 2


class Heteroscedastic(_Gaussian):
    """`"heteroscedastic"`: the model returns `(mean, variance)`, and that variance of the noise is held fixed."""

    def _read(self, values: Tensor, second: Tensor | None) -> Outputs:
        if second is None or second.shape[1] not in (1, values.shape[1]):
            raise InputError("a heteroscedastic model must return (mean, variance), with a variance for each output")
        variances = second.cpu().double()
        if not (variances.isfinite() & (variances > 0)).all():
            raise InputError("the model's variances must be positive and finite; it must not return their logarithms")
        return Outputs(values, variances.expand(values.shape))

    def _training_rows(self, outputs: Outputs) -> Tensor:
        assert outputs.noise_variances is not None
        return outputs.noise_variances.rsqrt().diag_embed()

    def _misfit(self, outputs: Outputs, labels: Tensor) -> Tensor:
        assert outputs.noise_variances is not None
        sds = outputs.noise_variances.sqrt()
        return (self.loss(outputs.values / sds, labels / sds) + sds.log().sum(1))[:, None]
