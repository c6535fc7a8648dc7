"""The two rules that choose σ and λ from the sums of a pass: the default one, and the greatest evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..._arguments import Array
from ..._errors import InputError
from .._eigen import array_eigenpairs
from .._model.model import Model
from .._settings import Sds, WantedSds
from .evidence import Fit, orthonormal_gram, outside_squares
from .passes import Tally
from .subspaces import Kronecker, Subspace
from .sums import Sums

# The search for ln(λ²/σ²) stays within this of 0.
REACH = 200.0
# The remainder's axes are grouped by the logarithms of their squares, in steps of this.
GROUP_WIDTH = 0.004
# An output whose errors are within so many roundings of 0 gets a noise of this share of its size.
EXACT_FIT = 16
LEAST_NOISE = 1e-4
# The second solution's λ² is at least this share of the weights' mean square. It would be 0 for an untrained adapter.
LEAST_PRIOR = 1e-4


@dataclass(frozen=True)
class Directions:
    """Groups of directions among the weights, with G's value along each, and the weights' squares summed over them."""

    values: Array
    squared_weights: Array
    counts: Array

    @staticmethod
    def each(values: Array, squared_weights: Array) -> "Directions":
        return Directions(values, squared_weights, np.ones(len(values)))

    @staticmethod
    def of_gram(gram: Array, weights: Array) -> "Directions":
        """Its eigenvectors, from the largest eigenvalue down."""
        values, vectors = array_eigenpairs(gram)
        return Directions.each(values.clip(0), (weights @ vectors) ** 2)

    def grouped(self) -> "Directions":
        """Those of nearly one value are merged, since a search takes hundreds of sums over what may be millions."""
        is_seen = self.values > 0
        if is_seen.sum() <= 4096:
            return Directions.each(self.values[is_seen], self.squared_weights[is_seen])
        logs = np.log(self.values[is_seen])
        groups = ((logs.max() - logs) / GROUP_WIDTH).astype(int)
        counts = np.bincount(groups)
        totals, squared = (
            np.bincount(groups, part[is_seen])[counts > 0] for part in (self.values, self.squared_weights)
        )
        return Directions(totals / counts[counts > 0], squared.astype(float), counts[counts > 0].astype(float))

    def shares(self, ratio: float) -> Array:
        """How far the data determine each, from 0 to 1, where λ²/σ² is `ratio`."""
        return ratio * self.values / (1 + ratio * self.values)


NO_DIRECTIONS = Directions.each(np.zeros(0), np.zeros(0))


def signal_weights(model: Model, outputs: int) -> Tensor:
    """The weights as the default rule counts them: the outputs' bias is at most as large as the others.

    It holds the labels' offset, such as 1,000 for a pressure in hectopascals, which says nothing of the other weights.
    """
    weights, (name, last) = model.flat_weights(), list(model.weights.items())[-1]
    if last.ndim <= 1 and last.numel() == outputs < model.size:
        largest = float(weights[: model.columns[name].start].abs().max())
        weights[model.columns[name]].clamp_(-largest, largest)
    return weights


@dataclass(frozen=True)
class Spectrum:
    """G along orthonormal directions: its eigenvalues within a subspace, and its diagonal outside."""

    within: Directions
    outside: Directions = NO_DIRECTIONS
    has_remainder: bool = True
    """Whether the posterior keeps a variance along the directions outside."""

    @staticmethod
    def of(subspace: Subspace, sums: Sums, has_remainder: bool, outputs: int) -> "Spectrum":
        weights = signal_weights(subspace.axes.model, outputs)[None]
        gram, along = orthonormal_gram(subspace, sums), subspace.axes.coordinates(weights)[0].cpu().numpy()
        if isinstance(subspace, Kronecker):
            chosen = subspace.chosen.cpu().numpy()
            coordinates = along[chosen]
            outside = Directions.each(outside_squares(subspace, sums), np.delete(along, chosen) ** 2)
        else:
            coordinates = subspace.coordinates(weights)[0].cpu().numpy() @ subspace.orthonormalising
            # The weights' own axes stand in for the directions outside a dense basis, with what it leaves of G.
            diagonal = np.broadcast_to(sums.gram.diagonal / (len(along) // len(sums.gram.diagonal)), len(along))
            left = 0 if len(gram) == len(along) else max(1 - gram.trace() / max(diagonal.sum(), 1e-300), 0)
            outside = Directions.each(left * diagonal, along**2)
        return Spectrum(Directions.of_gram(gram, coordinates), outside, has_remainder)


def mean_squared_errors(misfit: Array, tally: Tally, eps: float) -> Array:
    """Each output's, but none is 0: one that fits exactly gets a small share of its size."""
    totals, counts = misfit
    sizes = tally.mean_sizes if len(totals) > 1 else tally.mean_sizes.mean(keepdims=True)
    errors = np.divide(totals, counts, out=np.zeros(len(totals)), where=counts > 0)
    resolved = np.where(errors <= (EXACT_FIT * eps * sizes) ** 2, (LEAST_NOISE * sizes) ** 2, errors) * (counts > 0)
    return np.where(resolved > 0, resolved, resolved.max() or LEAST_NOISE**2)


def noise_ratios(wanted: WantedSds, errors: Callable[[], Array]) -> Array:
    """Each output's noise over the largest. The default rule takes them from their mean squared `errors`."""
    noise = wanted.noise if not isinstance(wanted.noise, str) else np.sqrt(errors()) if wanted.noise == "auto" else None
    return np.ones(1) if noise is None else noise / noise.max()


def _solved(sds_at: Callable[[float], tuple[float, float]]) -> float | None:
    """The t² at which the sds that it leads to, σ² and λ², have the ratio t². None if it is out of reach."""
    low, high = -REACH, REACH
    for _ in range(60):
        middle = (low + high) / 2
        noise, prior = sds_at(float(np.exp(middle)))
        low, high = (middle, high) if prior > np.exp(middle) * noise else (low, middle)
    return float(np.exp(high)) if -REACH < low and high < REACH else None


def _unexplained(directions: Directions, ratio: float, rows: float) -> float:
    """N − γ. Each share's rest is summed by itself, since it may be lost beside 1."""
    return rows - float(directions.counts.sum()) + float(directions.counts @ (1 / (1 + ratio * directions.values)))


class _Solution(NamedTuple):
    noise_variance: float
    prior_variance: float
    determined_share: float
    """γ/N."""
    outside_gain: float
    """How many times the directions outside the subspace multiply the variance of a left-out example."""


@dataclass(frozen=True)
class _Problem:
    """What both rules start from. A variance that is None is to be chosen."""

    fit: Fit
    spectrum: Spectrum
    squared_error: float
    noise_variance: float | None
    prior_variance: float | None

    def greatest_evidence(self) -> tuple[float, float]:
        """MacKay's update, λ² = ‖θ̂‖²/γ and σ² = misfit/(N − γ), whose ratio falls as t grows."""
        squared_weights, values = self.fit.model.squared_weights(), [self.spectrum.within, self.spectrum.outside]
        every_axis = Directions.each(np.concatenate([part.values for part in values]), np.zeros(0))

        def at(ratio: float) -> tuple[float, float]:
            determined, unexplained = (
                float(every_axis.shares(ratio).sum()),
                _unexplained(every_axis, ratio, self.fit.rows),
            )
            noise = self.noise_variance or (self.squared_error / unexplained if unexplained > 0 else np.inf)
            return noise, self.prior_variance or (squared_weights / determined if determined else np.inf)

        if (ratio := _solved(at)) is None or not (self.noise_variance or self.squared_error):
            if self.noise_variance is None and (not self.squared_error or self.prior_variance):
                cause, name = "fits its labels exactly", "noise_sd"
            else:
                cause, name = (
                    "hardly depends on its weights" if squared_weights else "has only weights of 0",
                    "prior_sd",
                )
            raise InputError(f'the evidence has no maximum, since the network {cause}; give {name}, or leave it "auto"')
        # A diagonal can count more than the rows, so σ is steep at the maximum. It follows from t and λ.
        prior = at(ratio)[1]
        return self.noise_variance or prior / ratio, prior

    def default(self) -> tuple[float, float]:
        """Between two solutions: a wide one with all of ‖θ̂‖² as signal, and a narrow one with what the data see."""
        outside, rows = self.spectrum.outside.grouped(), self.fit.rows
        # Any eigenvalue past the N-th is rounding error.
        rank = self.fit.most_rank
        within = Directions.each(self.spectrum.within.values[:rank], self.spectrum.within.squared_weights[:rank])
        weights = signal_weights(self.fit.model, self.fit.tally.outputs)
        squared_weights = float(weights @ weights) or float(self.fit.model.size)
        mean_square = squared_weights / self.fit.model.size

        def at(ratio: float, counts_all: bool) -> _Solution:
            left = max(_unexplained(within, ratio, rows), 1e-300)
            overlap = _overlap(outside, ratio, left, rows)
            shares, others = within.shares(ratio), outside.shares(overlap * ratio)
            determined = float(shares.sum() + others @ outside.counts)
            seen = float(shares @ within.squared_weights + others @ outside.squared_weights)
            signal = squared_weights if counts_all else max(seen, LEAST_PRIOR * mean_square * determined)
            prior = self.prior_variance or (signal / determined if determined else mean_square)
            noise = self.noise_variance or self.squared_error / (overlap * rows)
            return _Solution(noise, prior, determined / rows, left / (overlap * rows))

        def solution(counts_all: bool) -> _Solution:
            if (ratio := _solved(lambda ratio: at(ratio, counts_all)[:2])) is not None:
                return at(ratio, counts_all)
            return _Solution(self.noise_variance or self.squared_error / rows, self.prior_variance or mean_square, 0, 1)

        wide, narrow = solution(True), solution(False)
        share = self.fit.likelihood._share_of_wide_sds(narrow.determined_share)
        noise, prior = (
            first**share * second ** (1 - share) for first, second in zip(wide[:2], narrow[:2], strict=True)
        )
        if self.noise_variance is None and not self.spectrum.has_remainder:
            # The posterior will have no variance outside its subspace, so what lies there must count as noise.
            noise *= max(narrow.outside_gain, 1)
        return noise, prior


def _overlap(outside: Directions, ratio: float, left: float, rows: float) -> float:
    """The κ in (0, 1] for which κ = 1 − γ/N, once the remainder's squares are multiplied by it.

    Those axes are not independent, and could otherwise make γ exceed N. `left` is N less the subspace's own γ.
    """
    overlap = 0.0
    # The gap between the two sides is concave in κ, so Newton's steps rise to its root and never pass it.
    for _ in range(100):
        rests = 1 / (1 + overlap * ratio * outside.values)
        slopes = outside.counts * ratio * outside.values * rests
        step = (left - overlap * (rows + float(slopes.sum()))) / (rows + float(slopes @ rests))
        overlap += step
        if step <= 1e-10 * overlap:
            break
    return max(overlap, 1e-300)


def chosen_sds(wanted: WantedSds, ratios: Array, fit: Callable[[], Fit], spectrum: Callable[[bool], Spectrum]) -> Sds:
    """The `spectrum` is that of rows divided by these `ratios`. It is told whether the default rule is to read it."""
    noise, prior = wanted.noise, wanted.prior
    if not isinstance(noise, str) and not isinstance(prior, str):
        return Sds(noise, prior)
    known = fit()
    variances = [None if isinstance(sd, str) else float(np.max(sd)) ** 2 for sd in (noise, prior)]
    rules = [sd if isinstance(sd, str) else None for sd in (noise, prior)]

    def squared_error(misfit: Array) -> float:
        return float((misfit / ratios**2).sum()) if isinstance(noise, str) else 0.0

    if "evidence" in rules:
        best = _Problem(known, spectrum(False), squared_error(known.misfit[0]), *variances).greatest_evidence()
        variances = [None if rule == "auto" else value for rule, value in zip(rules, best, strict=True)]
    if "auto" in rules:
        misfit = known.misfit[1] * mean_squared_errors(known.misfit, known.tally, known.model.eps)
        variances = list(_Problem(known, spectrum(True), squared_error(misfit), *variances).default())
    noise_scale, prior_sd = np.sqrt(np.array(variances, float))
    return Sds(
        noise_scale * ratios if isinstance(noise, str) else noise, float(prior_sd) if isinstance(prior, str) else prior
    )


def sds_of_sums(wanted: WantedSds, subspace: Subspace, sums: Sums, has_remainder: bool, fit: Callable[[], Fit]) -> Sds:
    """With no pass over the data. Where the outputs' sums were not kept apart, "auto" keeps the ratios of the pass."""

    def errors() -> Array:
        known = fit()
        return (
            mean_squared_errors(known.misfit, known.tally, known.model.eps) if sums.by_output else sums.noise_ratios**2
        )

    ratios = noise_ratios(wanted, errors)
    weighed = sums.with_noise_ratios(ratios)

    def spectrum(is_for_default: bool) -> Spectrum:
        if is_for_default or has_remainder:
            return Spectrum.of(subspace, weighed, has_remainder, fit().tally.outputs)
        # The evidence is that of the posterior's own curvature, in the basis as it was given.
        return Spectrum(Directions.of_gram(weighed.gram.within, np.zeros(subspace.k)))

    return chosen_sds(wanted, ratios, fit, spectrum)
