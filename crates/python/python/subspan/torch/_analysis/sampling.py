"""Samples the real network's posterior within a subspace, by elliptical slice sampling."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array, whole_number
from ..._calls import Progress
from ..._errors import InputError, warn
from .._curvature.covariance import Covariance
from .._data.batches import Batch
from .._posterior import Posterior
from .._prediction import Prediction, entropy, softmax
from .._settings import positive

NEWTON_STEPS = 30
FREEDOM = 4
LEAST_BURN_IN = 20
FEWEST_EFFECTIVE = 10


def _outputs(posterior: Posterior, weights: Tensor, batches: list[Batch]) -> Iterator[Tensor]:
    module = posterior._module
    for batch in batches:
        parts = {name: weights[module.columns[name]].view(own.shape).to(own) for name, own in module.weights.items()}
        with module.borrowed(), module.standing_in(parts):
            outputs = module.outputs(batch)
        yield outputs.cpu().double()


class SampledPrediction(Prediction):
    """Its `mean` and `covariance` are those of the sampled networks' outputs."""

    def __init__(self, outputs: Array, noise_sd: float | Array | None) -> None:
        centred, self._outputs = outputs - outputs.mean(0), outputs
        super().__init__(outputs.mean(0), np.einsum("nia,nib->iab", centred, centred) / len(outputs), noise_sd, 0)

    def _average(self, is_entropy: bool) -> Array:
        shares = softmax(self._outputs)
        return np.asarray((entropy(shares)[..., None] if is_entropy else shares).mean(0))


class SubspaceSamples:
    """Draws from the posterior of the network itself, with its weights held to a subspace."""

    effective_size: float
    """About how many independent draws they are worth, in the direction that mixes worst."""

    def __init__(self, posterior: Posterior, coordinates: Array, effective_size: float) -> None:
        self._posterior, self._coordinates, self.effective_size = posterior, coordinates, effective_size

    def _weights(self, coordinates: Array) -> Tensor:
        trained = self._posterior._module.flat_weights()
        return trained + self._posterior._covariance.subspace.weights(torch.from_numpy(coordinates).to(trained))

    @cached_property
    def weights(self) -> Array:
        """n×d: the chosen weights of each draw, flattened in the model's order."""
        self._posterior._identity.check()
        return self._weights(self._coordinates).cpu().numpy()

    def predict(self, x: Any) -> Prediction:
        """Runs each sampled network. A classifier's probabilities are the mean of theirs."""
        linearised, batches = self._posterior._read(x, "x")
        parts = list(linearised.parts(batches, "outputs", "x"))
        examples, draws = [part.batch for part in parts], (self._weights(own[None])[0] for own in self._coordinates)
        outputs = torch.stack([torch.cat(list(_outputs(self._posterior, own, examples))).detach() for own in draws])
        return SampledPrediction(outputs.numpy(), self._posterior._noise_sds([part.noises for part in parts]))

    def __repr__(self) -> str:
        return f"<subspan.torch.SubspaceSamples: {len(self._coordinates)} draws, worth {self.effective_size:.0f}>"


class _Target:
    """The log posterior of the coordinates z, at the weights θ̂ + Pz."""

    def __init__(self, posterior: Posterior, train: Any, temperature: float) -> None:
        self.posterior, (self.linearised, batches) = posterior, posterior._read(train, "train")
        parts = list(self.linearised.parts(batches, "outputs", "train"))
        self.batches, self.noises = [part.batch for part in parts], [part.noises for part in parts]
        self.labels = [self.linearised.required_labels([batch], "train") for batch in self.batches]
        self.trained, self.subspace = posterior._module.flat_weights(), posterior._covariance.subspace
        self.scale = 1 / temperature / (2 * posterior.noise_sd**2 if posterior.noise_sd else 1)

    def __call__(self, coordinates: Array, with_gradient: bool = False) -> tuple[float, Array]:
        change = self.subspace.weights(torch.from_numpy(coordinates).to(self.trained)[None])[0]
        weights, precision = (self.trained + change).requires_grad_(with_gradient), self.posterior.prior_sd**-2
        # For an orthonormal basis this is the prior on the weights, but for a constant.
        value = -precision * (float(coordinates @ coordinates) / 2 + float(self.trained @ change))
        slope = -precision * self.trained
        each = zip(_outputs(self.posterior, weights, self.batches), self.noises, self.labels, strict=True)
        for outputs, noises, labels in each:
            misfit = self.scale * self.linearised.misfit(outputs, noises, labels)
            value -= float(misfit.detach())
            if misfit.requires_grad:
                slope -= torch.autograd.grad(misfit, weights)[0]
        along = self.subspace.coordinates(slope[None])[0].cpu().numpy() if with_gradient else 0
        return value if np.isfinite(value) else -np.inf, along - precision * coordinates


def _mode(target: _Target, root: Array) -> Array:
    """By Gauss-Newton steps. The trained weights may lie many sds from it."""
    place = np.zeros(len(root))
    with torch.inference_mode(False), torch.enable_grad():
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
            if (own := excess(proposal)) > level:
                place, value = proposal, own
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


def sample_subspace(
    posterior: Posterior, train: Any, n: int, temperature: float = 1.0, seed: int = 0
) -> SubspaceSamples:
    """Samples the network itself, not its linearisation, within a posterior's subspace. It suits a small k.

    Args:
        posterior: It gives the subspace and the sds, and shapes the proposals. Its remainder plays no part.
        train: The labelled examples. They are held in memory, and each draw takes a few passes over them.
        n: The number of draws, which follow a burn-in of a fifth as many.
        temperature: The likelihood is raised to the power 1/temperature.
        seed: The seed of the draws.
    """
    if not isinstance(posterior, Posterior):
        raise InputError(f"posterior is {posterior!r:.60}; give one from fit or load")
    n, seed, temperature = whole_number(n, "n", 1), whole_number(seed, "seed", 0), positive(temperature, "temperature")
    target, own = _Target(posterior, train, temperature), posterior._covariance
    root = Covariance(own.subspace, own.sums, (own.sds[0] * temperature**0.5, own.sds[1])).root
    mode, burn_in, chain = _mode(target, root), max(LEAST_BURN_IN, n // 5), []
    steps = _slices(lambda place: target(mode + root @ place)[0], posterior.k, np.random.default_rng(seed))
    with closing(Progress()) as progress:
        for step in range(burn_in + n):
            chain.append(next(steps))
            progress(step, burn_in + n, "sampling the subspace")
    kept = np.array(chain[burn_in:])
    effective_size = _effective_size(kept)
    if effective_size < min(FEWEST_EFFECTIVE, n / 10):
        warn([f"the {n} draws are worth about {effective_size:.0f} independent ones; take more, or a smaller k"])
    return SubspaceSamples(posterior, mode + kept @ root.T, effective_size)
