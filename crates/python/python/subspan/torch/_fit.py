"""`fit`: a posterior from a stream of examples."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from .. import _native
from .._arguments import Array, as_json, whole_number
from .._calls import call
from .._errors import InputError, warn
from .._experiments import Sd
from .._plugins import Kinds
from ._curvature.axes import layers_of
from ._curvature.covariance import Covariance
from ._curvature.passes import Passes
from ._curvature.principal import COPIES, SPARE, principal_axes
from ._curvature.subspaces import Dense, Subspace
from ._curvature.sums import Evidence, Sums, kronecker_sums
from ._data.batches import Batch, evenly, read
from ._data.ranks import Ranks
from ._exact.projections import Projection, Trajectory, checked_basis
from ._jacobian.linearised import Linearised, peeked
from ._model.identity import Identity, Probe
from ._model.model import Module, Parameters
from ._posterior import Posterior
from ._prediction import CHECKED_EXAMPLES, warn_if_blurred
from ._settings import USUAL_MEMORY_GB, Likelihood, Settings, chosen_sds, usable_bytes

# With more rows an example, and more multiplications in a pass than this, random combinations stand in for the rows.
MOST_EXACT_ROWS = 16
MOST_WORK = 2e12
FEWEST_COMBINATIONS = 8


def fit(
    model: nn.Module,
    train: Any,
    likelihood: Likelihood,
    *,
    projection: Projection = "kronecker",
    k: int = 2000,
    remainder: bool | None = None,
    noise_sd: Sd | None = "auto",
    prior_sd: Sd | None = "auto",
    parameters: Parameters = None,
    validation: Any = None,
    seed: int = 0,
    memory_gb: float = USUAL_MEMORY_GB,
    distributed: bool = True,
) -> Posterior:
    """The posterior of a linearised network, from any number of examples. The model is left as it was.

    Args:
        model: Any module that autograd can differentiate. It returns a tensor, or something with `.logits`.
        train: A `DataLoader`, or a pair of inputs and labels. It is read twice, and more often for "pca".
        likelihood: "regression", "classification", or "heteroscedastic" for a model that returns (mean, variance).
        projection: "kronecker", "pca", a random family such as "gaussian", a `trajectory(...)` or a d×k array.
        k: The size of the subspace. A k above the number of weights, or of a given basis's columns, means all of them.
        remainder: Whether each axis outside the subspace keeps a variance of its own. Only "kronecker" can, and does.
        noise_sd: σ, for a regression. "auto" chooses it by the evidence.
        prior_sd: λ, the sd of the prior on each weight, likewise.
        parameters: The weights: names of parameters or submodules. By default all that require a gradient.
        validation: Labelled examples. The "auto" sds are then those that give them their lowest NLL.
        seed: The seed of a random basis, of the sample that gives the Kronecker axes, and of class probabilities.
        memory_gb: The most memory that the work may need, which limits k.
        distributed: Whether, under `torch.distributed`, every rank makes this call with its own share of `train`.
    """
    settings, ranks = Settings.of(likelihood, noise_sd, prior_sd, memory_gb), Ranks(distributed)
    k, seed = whole_number(k, "k", 1), whole_number(seed, "seed", 0)
    if remainder and not _is(projection, "kronecker"):
        raise InputError('only the projection "kronecker" has a remainder; leave remainder out')
    if validation is not None and settings.noise and settings.prior:
        raise InputError('validation has no sd to choose; leave prior_sd as "auto"')
    with ranks.together():
        module = Module(model, parameters)
        name, chosen = _resolved(projection, module, min(k, module.size), seed, settings.memory_gb)
        first, batches = peeked(train, "train")
        linearised = Linearised(module, settings.likelihood, first, "train", settings.memory_gb)
        linearised.check_assumptions()
        if validation is not None:
            validation = list(read(validation, None, "validation", linearised.arity))
            linearised.required_labels(validation, "validation")
    identity = Identity(module, ranks.gathered(Probe.like(module, first))[0])
    if len(set(ranks.gathered(identity.checksum))) > 1:
        raise InputError("the ranks' models have different weights or buffers; load the same state into each")
    has_remainder = _is(projection, "kronecker") if remainder is None else bool(remainder)
    passes = Passes(linearised, train, batches, ranks, seed)
    posterior, sample = fitted(passes, identity, name, chosen, has_remainder, settings)
    if validation is not None:
        return posterior._tuned(validation, settings.noise, settings.prior, ranks)
    if linearised.is_classification and sample:
        some = evenly(sample, max(1, min(CHECKED_EXAMPLES, 2000 // linearised.outputs)))
        warn_if_blurred(posterior.predict(some), some, posterior.prior_sd)
    return posterior


def _is(projection: object, name: str) -> bool:
    return isinstance(projection, str) and projection == name


def check_room(module: Module, name: str, k: int, memory_gb: float) -> None:
    """Refuses a k that cannot fit."""
    layers, rotates = layers_of(module, name == "kronecker")
    sides = sum(own.height**2 * left + own.width**2 * right for own, (left, right) in zip(layers, rotates, strict=True))

    def needed(size: int) -> float:
        vectors = {"kronecker": 0, "pca": COPIES * min(size + SPARE, module.size)}.get(name, 3 * size)
        return 8.0 * (6 * size**2 + (6 + vectors) * module.size) + 12.0 * sides

    if needed(k) > (usable := usable_bytes(memory_gb)):
        most = next((size for size in range(min(k, int(usable**0.5)), 0, -1) if needed(size) <= usable), 0)
        advice = f"k may be at most {most:,}" if most else "choose fewer weights with parameters="
        raise InputError(
            f"{name} at k = {k:,} on {module.size:,} weights needs about {needed(k) / 1e9:.3g} GB, but "
            f"memory_gb={memory_gb:g} and this machine allow {usable / 1e9:.3g}; {advice}"
        )


def _resolved(projection: Any, module: Module, k: int, seed: int, memory_gb: float) -> tuple[str, Array | int]:
    """Its name, and its basis or else, if that needs the examples, its k."""
    if isinstance(projection, np.ndarray | Tensor):
        basis = checked_basis(projection, module)[:, :k]
        check_room(module, "custom", basis.shape[1], memory_gb)
        return "custom", basis.copy("F")
    kinds = Kinds()
    if isinstance(projection, Trajectory):
        plugin = projection.plugin(module, "trajectory")
        projection, k = kinds.add(plugin), min(k, plugin.largest_k or k)
    keys = kinds.table(projection)
    name = str(keys.get("label", keys.get("kind")))
    check_room(module, name, k, memory_gb)
    if _is(projection, "kronecker") or _is(projection, "pca"):
        return name, k
    if keys.get("kind") in ("last-layer", "subnetwork"):
        raise InputError(f'{name} needs a Network; here, choose weights with parameters=, or use "kronecker"')
    known, spec = kinds.native(), as_json(keys)
    if known.reads(spec):
        raise InputError(
            f'{name} needs the examples all at once, as a Network has them; here, use "kronecker" or "pca"'
        )
    # It reads nothing, so one row of zeros gives it all that it needs, which is d.
    rows = _native.Rows.held(np.zeros((1, module.size)))
    with call() as how:
        return name, rows.at(rows, None, _native.Likelihood("regression", 1), (1, 1)).basis(how, known, spec, k, seed)


def _use_fewer_rows(passes: Passes, count: int, k: int) -> None:
    rows = int(MOST_WORK / (count * (4 * passes.module.size + k * k / 2)))
    if passes.r > max(rows, MOST_EXACT_ROWS):
        whole, passes.r = passes.r, max(rows, FEWEST_COMBINATIONS)
        warn(
            [
                f"{passes.r} random combinations stand in for each example's {whole} rows. That is unbiased, but the "
                "evidence's bounds are then estimates"
            ]
        )


def fitted(
    passes: Passes, identity: Identity, name: str, chosen: Array | int, has_remainder: bool, settings: Settings
) -> tuple[Posterior, list[Batch]]:
    """`chosen` is a basis, or else the k of the projection with this `name`. It also gives a sample of the examples."""
    sample, count = passes.sample()
    _use_fewer_rows(passes, count, chosen if isinstance(chosen, int) else chosen.shape[1])
    subspace: Subspace
    if isinstance(chosen, int) and name == "kronecker":
        subspace, sums = kronecker_sums(passes, sample, count, chosen)
    else:
        subspace = Dense(passes.module, principal_axes(passes, chosen) if isinstance(chosen, int) else chosen)
        sums = Sums.over(passes, subspace, count)
    passes.linearised.check_used({own for names in passes.ranks.gathered(passes.used) for own in names})
    sds = chosen_sds(
        settings.noise, settings.prior, lambda: Evidence(sums, subspace, settings.likelihood).own(has_remainder)
    )
    covariance = Covariance(subspace, sums, sds, has_remainder)
    covariance.warn_of_rounding()
    posterior = Posterior(identity, settings.likelihood, name, covariance, passes.seed)
    posterior._linearised = passes.linearised
    return posterior, sample
