"""Samples the real network's posterior within a subspace, by elliptical slice sampling."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array, whole_number
from ..._calls import Progress
from ..._errors import InputError, warn
from .._curvature.covariance import covariance_root
from .._data.batches import Batch
from .._data.loaders import each_once
from .._data.reading import with_weights
from .._jacobian.linearised import Linearised
from .._model.isolation import isolated
from .._model.model import MovedModel
from .._outputs import Outputs
from .._posterior import Posterior
from .._prediction import Moments, Prediction, Readout
from .._settings import Sds, positive

NEWTON_STEPS = 30
FREEDOM = 4
LEAST_BURN_IN = 20
FEWEST_EFFECTIVE = 10


class SubspaceSamples:
    """Draws from the posterior of the network itself, with its weights held to a subspace."""

    effective_size: float
    """About how many independent draws they are worth, in the direction that mixes worst."""

    def __init__(self, posterior: Posterior, coordinates: Array, effective_size: float) -> None:
        self._posterior, self._coordinates, self.effective_size = posterior, coordinates, effective_size

    def _weights(self, coordinates: Array) -> Tensor:
        trained = self._posterior._model.flat_weights()
        return trained + self._posterior._current().subspace.weights(torch.from_numpy(coordinates).to(trained))

    @cached_property
    @isolated
    def weights(self) -> Array:
        """n×d: the chosen weights of each draw, flattened in the model's order."""
        self._posterior._checked()
        return self._weights(self._coordinates).cpu().numpy()

    @isolated
    def predict(self, x: Any) -> Prediction:
        """Runs each sampled network. The `mean`, the `covariance` and any probabilities are over their outputs."""
        posterior, drawn = self._posterior, []
        with posterior._subject.reading(x, "x") as (linearised, batches):
            examples, outputs = zip(*linearised.forwards(batches, "x"), strict=True)
            moved = MovedModel(posterior._model)
            for coordinates in self._coordinates:
                with moved.at(self._weights(coordinates[None])[0]):
                    drawn.append(torch.cat([moved.outputs(batch).detach() for batch in examples]).numpy())
        draws, kind = np.array(drawn), posterior._likelihood._prediction_type
        mean = draws.mean(0)
        covariance = np.einsum("nia,nib->iab", draws - mean, draws - mean) / len(draws)
        at_mean = replace(Outputs.joined(outputs), values=torch.from_numpy(mean))
        moments = Moments(at_mean, kind._variances_of(mean, covariance), covariance, draws=draws)
        return kind(moments, Readout(posterior._covariance.sds.noise))

    def __repr__(self) -> str:
        return f"<subspan.torch.SubspaceSamples: {len(self._coordinates)} draws, worth {self.effective_size:.0f}>"


class _Target:
    """The log posterior of the coordinates z, at the weights θ̂ + Pz."""

    def __init__(
        self, posterior: Posterior, linearised: Linearised, batches: Iterator[Batch], temperature: float
    ) -> None:
        self._linearised, self._moved, self._temperature = linearised, MovedModel(linearised.model), temperature
        self._examples = [
            (batch, outputs, linearised.required_targets(batch, "train", outputs))
            for batch, outputs in linearised.forwards(batches, "train")
        ]
        covariance, self._trained = posterior._current(), linearised.model.flat_weights()
        self._subspace, self._sds = covariance.subspace, covariance.sds
        # The prior on z is centred where the weights are nearest to 0.
        self._centre = -self._subspace.nearest(self._trained[None])[0].cpu().numpy()

    def __call__(self, coordinates: Array, with_gradient: bool = False) -> tuple[float, Array]:
        linearised, moved, precision = self._linearised, self._moved, self._sds.prior**-2
        change = self._subspace.weights(torch.from_numpy(coordinates).to(self._trained)[None])[0]
        value, slope = -precision * float(coordinates @ (coordinates / 2 - self._centre)), torch.zeros_like(change)
        with moved.at(self._trained + change):
            for batch, outputs, targets in self._examples:
                misfit = linearised.misfit(replace(outputs, values=moved.outputs(batch)), targets)
                loss = linearised.likelihood._total_loss(misfit, self._sds.noise)
                value -= float(loss.detach()) / self._temperature
                if with_gradient and loss.requires_grad:
                    gradients = torch.autograd.grad(loss / self._temperature, moved.weights, materialize_grads=True)
                    slope -= torch.cat([linearised.model.widened(part.to_dense()).flatten() for part in gradients])
        along = self._subspace.coordinates(slope[None])[0].cpu().numpy() if with_gradient else 0
        return value if np.isfinite(value) else -np.inf, along - precision * (coordinates - self._centre)


def _mode(target: _Target, root: Array) -> Array:
    """By Gauss-Newton steps. The trained weights may lie many sds from it."""
    place = np.zeros(len(root))
    value, slope = target(place, with_gradient=True)
    for _ in range(NEWTON_STEPS):
        whitened = root.T @ slope
        while np.linalg.norm(whitened) > 0.05 and not target(place + root @ whitened)[0] > value:
            whitened /= 2
        if not np.linalg.norm(whitened) > 0.05:
            break
        place += root @ whitened
        value, slope = target(place, with_gradient=True)
    return place


def _slices(log_density: Callable[[Array], float], size: int, rng: np.random.Generator) -> Iterator[Array]:
    """Elliptical slices through a standard Student's t. With a normal, the chain would stick in any heavier tail."""

    def excess(place: Array) -> float:
        return log_density(place) + (FREEDOM + size) / 2 * float(np.log1p(place @ place / FREEDOM))

    place = np.zeros(size)
    value = excess(place)
    while True:
        scale = np.sqrt((FREEDOM + place @ place) / rng.chisquare(FREEDOM + size))
        other, level = scale * rng.standard_normal(size), value - rng.exponential()
        angle = rng.uniform(0, 2 * np.pi)
        low, high = angle - 2 * np.pi, angle
        while high - low > 1e-12:
            proposal = place * np.cos(angle) + other * np.sin(angle)
            if (proposed := excess(proposal)) > level:
                place, value = proposal, proposed
                break
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)
        yield place


def _effective_size(chain: Array) -> float:
    """Of the worst column or its square, by Geyer's sum of autocorrelations while their pairs are positive."""
    count, series = len(chain), np.c_[chain, (chain - chain.mean(0)) ** 2]
    products = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(0), 2 * count, axis=0)) ** 2, axis=0)
    if count < 4 or not (products[0] > 0).all():
        return 1.0
    pairs = (products[: count // 2 * 2] / products[0]).reshape(count // 2, 2, -1).sum(1)
    times = 2 * (pairs * np.minimum.accumulate(pairs > 0)).sum(0) - 1
    return float(count / max(times.max(), 1))


@isolated
def sample_subspace(
    posterior: Posterior, train: Any, n: int, temperature: float = 1.0, seed: int = 0, *, sample_weight: Any = None
) -> SubspaceSamples:
    """Samples the network itself, not its linearisation, within a posterior's subspace. It suits a small k.

    Args:
        posterior: It gives the subspace and the sds, and shapes the proposals. Its remainder plays no part.
        train: The labelled examples. They are held in memory, and each draw takes a few passes over them.
        n: The number of draws, which follow a burn-in of a fifth as many.
        temperature: The likelihood is raised to the power 1/temperature.
        seed: The seed of the draws.
        sample_weight: That of the fit.
    """
    if not isinstance(posterior, Posterior):
        raise InputError(f"posterior is {posterior!r:.60}; give one from fit or load")
    n, seed, temperature = whole_number(n, "n", 1), whole_number(seed, "seed", 0), positive(temperature, "temperature")
    burn_in, chain, train = (
        max(LEAST_BURN_IN, n // 5),
        [],
        with_weights(each_once(train, "train"), sample_weight, "train"),
    )
    with (
        posterior._subject.reading(train, "train", is_labelled=True) as (linearised, batches),
        closing(Progress()) as progress,
    ):
        linearised.refuse_positions("sample_subspace")
        target, covariance = _Target(posterior, linearised, batches, temperature), posterior._current()
        tempered = Sds(covariance.sds.noise * temperature**0.5, covariance.sds.prior)
        mode = _mode(target, root := covariance_root(covariance.sums.gram.within, tempered))
        steps = _slices(lambda place: target(mode + root @ place)[0], posterior.k, np.random.default_rng(seed))
        for step in range(burn_in + n):
            chain.append(next(steps))
            progress(step, burn_in + n, "sampling the subspace")
    kept = np.array(chain[burn_in:])
    effective_size = _effective_size(kept)
    if effective_size < min(FEWEST_EFFECTIVE, n / 10):
        warn([f"the {n} draws are worth about {effective_size:.0f} independent ones; take more, or a smaller k"])
    return SubspaceSamples(posterior, mode + kept @ root.T, effective_size)
