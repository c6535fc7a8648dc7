"""`fit`: a posterior from a stream of examples."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from .. import _native
from .._arguments import Array, as_json, whole_number
from .._calls import call
from .._errors import InputError, warn
from .._plugins import Kinds
from ._calibration import default_calibration
from ._curvature.axes import entries_of_axes
from ._curvature.covariance import Covariance
from ._curvature.evidence import Fit
from ._curvature.kronecker import warn_of_weights_without_rule
from ._curvature.passes import Passes, Samples, misfit_over
from ._curvature.principal import COPIES, SPARE, principal_axes
from ._curvature.row_choice import choose_rows
from ._curvature.sds import mean_squared_errors, noise_ratios, sds_of_sums
from ._curvature.subspaces import Dense, Subspace
from ._curvature.sums import Sums, has_room_apart, kronecker_sums
from ._data.batches import Batch, distinct
from ._data.loaders import each_once
from ._data.ranks import Ranks
from ._data.reading import CHECKED_EXAMPLES, Expected, peeked, read, with_weights
from ._exact.projections import Projection, Trajectory, checked_basis
from ._jacobian.linearised import Linearised
from ._likelihoods import Likelihood, LikelihoodName, likelihood_of
from ._model.check import ModelCheck
from ._model.choice import Parameters, listed, plain_name
from ._model.errors import blaming
from ._model.identity import Identity, digest
from ._model.isolation import isolated
from ._model.model import Model
from ._model.probe import Probe
from ._posterior import Posterior
from ._prediction import Calibration
from ._settings import (
    USUAL_MEMORY_GB,
    NoiseSd,
    PriorSd,
    WantedSds,
    checked_batch_size,
    flag,
    positive,
    sd_rule,
    usable_bytes,
    wanted_prior,
    wanted_rows,
)
from ._subject import Subject

USUAL_K = 2000


@dataclass(frozen=True)
class Recipe:
    """Which posterior is wanted."""

    projection: str
    basis: Array | None
    """None for the two that are found in passes over the data, "kronecker" and "pca"."""
    k: int
    has_remainder: bool
    sds: WantedSds
    is_prior_given: bool
    """By the user. A `Network` hands on a number even where a rule chose it."""
    calibrates: bool


@isolated
def fit(
    model: nn.Module,
    train: Any,
    likelihood: LikelihoodName | Likelihood,
    *,
    projection: Projection = "kronecker",
    k: int | None = None,
    rows: int | Literal["auto", "all"] = "auto",
    remainder: bool | None = None,
    noise_sd: NoiseSd = "auto",
    prior_sd: PriorSd = "auto",
    parameters: Parameters = None,
    sample_weight: Any = None,
    calibrate: bool = True,
    validation: Any = None,
    seed: int = 0,
    memory_gb: float = USUAL_MEMORY_GB,
    batch_size: int | None = None,
    distributed: bool = True,
) -> Posterior:
    """The posterior of a linearised network, from any number of examples. The model is never touched.

    Args:
        model: Any module that autograd can differentiate. It returns a tensor, or something with `.logits`.
        train: A `DataLoader`, or a pair of inputs and labels. It is read twice, and more often for "pca".
        likelihood: "regression", "classification", "multilabel", "next-token", "heteroscedastic" for a model that
            returns (mean, variance), or a `Likelihood`.
        projection: "kronecker", "pca", a random family such as "gaussian", a `trajectory(...)` or a d×k array.
        k: The size of the subspace. A k above the number of weights, or of a given basis's columns, means all of them.
            By default it is 2,000, or less where outputs with positions have too few rows for that.
        rows: How many rows stand for an example. "all" is exact. A number takes so many random ones, which are right
            on average. "auto" takes all where that is cheap. The posterior's `rows` says what was chosen.
        remainder: Whether each axis outside the subspace keeps a variance of its own. Only "kronecker" can, and does.
        noise_sd: σ, for a regression: one number, or one for each output. "auto" chooses one for each output, so that
            the intervals are about right. "evidence" chooses one for all, of greatest evidence.
        prior_sd: λ, the sd of the prior on each weight: a number, "auto" or "evidence".
        parameters: The weights: names of parameters or submodules. By default all that require a gradient.
        sample_weight: What multiplies each example's loss, beside a pair. A loader's dicts hold it under that key.
        calibrate: Whether a classifier gets a `temperature`, from some of its training examples.
        validation: Held-out, labelled examples to calibrate on instead, as `Posterior.tuned` does.
        seed: The seed of a random basis, of the sample that gives the Kronecker axes, and of the draws of `link="mc"`.
            Among ranks, the first one's counts.
        memory_gb: The most memory that the work may need. It limits k, and the batches of the fit and of predictions.
        batch_size: The most examples that the model gets at once. By default `memory_gb` decides. It halves when a
            device is full.
        distributed: Whether, under `torch.distributed`, every rank makes this call with its own share of `train`.
    """
    kind, ranks = likelihood_of(likelihood), Ranks(distributed, model)
    wanted, memory_gb = (
        WantedSds(kind._wanted_noise(noise_sd), wanted_prior(prior_sd)),
        positive(memory_gb, "memory_gb"),
    )
    is_k_given, rows = k is not None, wanted_rows(rows)
    k, seed, calibrate = (
        whole_number(USUAL_K if k is None else k, "k", 1),
        whole_number(seed, "seed", 0),
        flag(calibrate, "calibrate"),
    )
    if remainder and not _is(projection, "kronecker"):
        raise InputError('only the projection "kronecker" has a remainder; leave remainder out')
    if validation is not None and not calibrate:
        raise InputError("validation serves only to calibrate; leave it out, or leave out calibrate=False")
    seed = ranks.gathered(seed)[0]
    has_remainder = _is(projection, "kronecker") if remainder is None else bool(remainder)
    with ranks.together():
        private = Model(model, parameters, checked_batch_size(batch_size))
        name, basis, k = _resolved(projection, private, min(k, private.size), seed, memory_gb)
    recipe = Recipe(name, basis, k, has_remainder, wanted, not sd_rule(prior_sd), calibrate and validation is None)
    _agree(ranks, private, recipe, repr(kind), rows, is_k_given, validation is None)
    with ranks.together():
        train = with_weights(each_once(train, "train"), sample_weight, "train")
        few, batches = peeked(read(train, "train", Expected(is_labelled=True)))
        linearised = Linearised(private, kind, few, "train", memory_gb)
        linearised.check_assumptions()
        if validation is not None:
            validation = list(linearised.read(each_once(validation, "validation"), "validation", is_labelled=True))
    passes = Passes(linearised, train, batches, ranks, seed)
    samples = passes.sample()
    wanted.check_count(linearised.separate_outputs)
    with ranks.together():
        for batch in validation or ():
            linearised.required_targets(batch, "validation")
    subject = Subject.of(identity_of(linearised, samples.inputs.batches, ranks), linearised)
    if validation is None:
        warn_if_others_could_overfit(linearised, wanted, samples.count, samples.positions)
    k = choose_rows(passes, samples, rows, k, is_k_given or basis is not None)
    posterior = fitted(subject, passes, samples, replace(recipe, k=k))
    return posterior if validation is None else posterior._tuned(validation, ranks)


def _is(projection: object, name: str) -> bool:
    return isinstance(projection, str) and projection == name


def check_room(model: Model, name: str, k: int, memory_gb: float) -> None:
    """Refuses a k that cannot fit."""
    of_axes = entries_of_axes(model) if name == "kronecker" else 0

    def needed(size: int) -> float:
        vectors = {"kronecker": 0, "pca": COPIES * min(size + SPARE, model.size)}.get(name, 3 * size)
        return 8.0 * (6 * size**2 + (6 + vectors) * model.size) + 12.0 * of_axes

    if needed(k) > (usable := usable_bytes(memory_gb)):
        most = next((size for size in range(min(k, int(usable**0.5)), 0, -1) if needed(size) <= usable), 0)
        advice = f"k may be at most {most:,}" if most else "choose fewer weights with parameters="
        raise InputError(
            f"{name} at k = {k:,} on {model.size:,} weights needs about {needed(k) / 1e9:.3g} GB, but "
            f"memory_gb={memory_gb:g} and this machine allow {usable / 1e9:.3g}; {advice}"
        )


def _resolved(projection: Any, model: Model, k: int, seed: int, memory_gb: float) -> tuple[str, Array | None, int]:
    """Its name, its basis unless that needs the examples, and its k."""
    if isinstance(projection, np.ndarray | Tensor):
        basis = checked_basis(projection, model)[:, :k]
        check_room(model, "custom", basis.shape[1], memory_gb)
        return "custom", basis.copy("F"), basis.shape[1]
    kinds = Kinds()
    if isinstance(projection, Trajectory):
        plugin = projection.plugin(model, "trajectory")
        projection, k = kinds.add(plugin), min(k, plugin.largest_k or k)
    keys = kinds.table(projection)
    name = str(keys.get("label", keys.get("kind")))
    check_room(model, name, k, memory_gb)
    if _is(projection, "kronecker") or _is(projection, "pca"):
        return name, None, k
    if keys.get("kind") in ("last-layer", "subnetwork"):
        raise InputError(f'{name} needs a Network; here, choose weights with parameters=, or use "kronecker"')
    known, spec = kinds.native(), as_json(keys)
    if known.reads(spec):
        raise InputError(
            f'{name} needs the examples all at once, as a Network has them; here, use "kronecker" or "pca"'
        )
    # It reads nothing, so one row of zeros gives it all that it needs, which is d.
    rows = _native.Rows.held(np.zeros((1, model.size)))
    with call() as how:
        return name, rows.at(rows, None, (1, 1)).basis(how, known, spec, k, seed), k


def _agree(ranks: Ranks, model: Model, recipe: Recipe, *settings: object) -> None:
    """The ranks must want one posterior. As under `DistributedDataParallel`, the first rank's buffers count."""
    if ranks.count == 1:
        return
    basis = None if recipe.basis is None else digest(torch.from_numpy(recipe.basis))
    wanted = (
        recipe.projection,
        basis,
        recipe.k,
        recipe.has_remainder,
        recipe.calibrates,
        list(map(plain_name, model.weights)),
    )
    if not ranks.agree((*wanted, np.asarray(recipe.sds.noise).tolist(), recipe.sds.prior, *settings)):
        raise InputError("the ranks gave fit different arguments, such as k or a basis; only train may differ")
    buffers = {plain_name(name): (name, buffer) for name, buffer in model.original.named_buffers()}
    digests = ranks.gathered({key: digest(buffer) for key, (_, buffer) in buffers.items()})
    differing = [key for key in digests[0] if any(each.get(key) != digests[0][key] for each in digests)]
    values = ranks.gathered({key: buffers[key][1].cpu() for key in differing if ranks.index == 0})[0]
    model.buffers = {
        buffers[key][0]: value.to(buffers[key][1].device) for key, value in values.items() if key in buffers
    }
    model.follow_original()


def identity_of(linearised: Linearised, sample: list[Batch], ranks: Ranks) -> Identity:
    """Also tries the model on the sample, in case its first examples were too alike to show a fault."""
    model = linearised.model
    with ranks.together():
        if sample and len(linearised.check.few) < min(CHECKED_EXAMPLES, model.batch_size or CHECKED_EXAMPLES):
            with blaming(few := distinct(sample, CHECKED_EXAMPLES), "train"):
                ModelCheck(model, few, "train")
        probe = Probe.amid(model, sample) if sample else None
    identity = Identity.of(model, next(filter(None, ranks.gathered(probe)), None))
    digests, used = zip(*ranks.gathered((identity.digests, identity.used)), strict=True)
    if differing := [name for name in sorted(set().union(*used)) if len({each.get(name) for each in digests}) > 1]:
        raise InputError(f"the ranks' models have different weights, at {listed(differing)}; load the same into each")
    return identity


def warn_if_others_could_overfit(linearised: Linearised, wanted: WantedSds, count: int, labels: int) -> None:
    """The default noise allows for what the chosen weights have fitted. Only the user knows if others were trained."""
    others = linearised.model.other_trainable_weights
    if isinstance(wanted.noise, str) and wanted.noise == "auto" and others > labels:
        warn(
            [
                f"{others:,} trainable weights are not among the parameters. If they were trained on these {count:,} "
                "examples, noise_sd and the intervals may be far too small; leave out parameters=, or "
                "tune on held-out examples"
            ]
        )


def fitted(subject: Subject, passes: Passes, samples: Samples, recipe: Recipe) -> Posterior:
    """The one way to a posterior: its subspace, the sums of a pass, the sds, and the calibration."""
    linearised, model, likelihood = passes.linearised, passes.model, subject.likelihood

    def errors_of_sample() -> Array:
        misfit, tally = misfit_over(linearised, samples.labelled.batches, passes.ranks)
        return mean_squared_errors(misfit, tally, model.eps)

    # The noises' ratios weigh the rows, and so must be known before the pass.
    passes.noise_ratios = noise_ratios(recipe.sds, errors_of_sample) if linearised.separate_outputs > 1 else np.ones(1)
    keeps_apart = likelihood._has_noise_for_each_output and has_room_apart(passes, recipe.k)
    subspace: Subspace
    if recipe.basis is None and recipe.projection == "kronecker":
        subspace, sums = kronecker_sums(passes, samples.inputs.batches, samples.count, recipe.k, keeps_apart)
        if recipe.k < model.size:
            warn_of_weights_without_rule(passes)
    else:
        subspace = Dense(model, principal_axes(passes, recipe.k) if recipe.basis is None else recipe.basis)
        sums = Sums.over(passes, subspace, samples.count, keeps_apart)
    linearised.check_reached(set().union(*passes.ranks.gathered(passes.reached)))
    sds = sds_of_sums(recipe.sds, subspace, sums, recipe.has_remainder, lambda: Fit.of(sums, model, likelihood))
    covariance = Covariance(subspace, sums, passes.ranks.gathered(sds)[0], recipe.has_remainder)
    covariance.warn_of_rounding()
    calibration = (
        default_calibration(passes, samples, covariance, recipe.is_prior_given) if recipe.calibrates else Calibration()
    )
    return Posterior(subject, recipe.projection, covariance, passes.ranks.gathered(calibration)[0], passes.seed)
