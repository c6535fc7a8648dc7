"""A posterior to deploy, and to build on."""

import copy
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from .._arguments import Array, FilePath, whole_number
from .._errors import InputError
from . import _file
from ._analysis.audit import Audit, audited
from ._calibration import gaussians_of, labelled_predictions
from ._curvature.covariance import Covariance
from ._curvature.evidence import Fit, log_evidence, log_evidence_bounds
from ._curvature.passes import Passes
from ._curvature.sds import sds_of_sums
from ._curvature.sums import Sums
from ._data.batches import Batch
from ._data.loaders import each_once
from ._data.ranks import Ranks
from ._data.reading import with_weights
from ._drawn import USUAL_DRAWS, DrawnPrediction, Padding, drawn_gaussians, padded
from ._jacobian.rows import Rows
from ._likelihoods import name_of
from ._model.isolation import isolated
from ._outputs import Gaussians
from ._prediction import Calibration, Link, Prediction, Readout, Source, checked_link
from ._settings import USUAL_MEMORY_GB, NoiseSd, PriorSd, Sds, WantedSds, check_memory, flag, positive, wanted_prior
from ._subject import Subject


class Posterior:
    """A network's posterior in a subspace of its weights. It holds the model, and none of the training data."""

    projection: str
    """The name of the projection that gave its subspace."""

    def __init__(
        self, subject: Subject, projection: str, covariance: Covariance, calibration: Calibration, seed: int
    ) -> None:
        self._subject, self._model, self._likelihood = subject, subject.model, subject.likelihood
        self.projection, self._covariance, self._calibration = projection, covariance, calibration
        self._seed, self._generation = seed, subject.identity.generation

    @property
    def noise_sd(self) -> float | Array | None:
        """σ, the sd of a regression's noise: an array with one for each output, or a number that stands for all."""
        return self._likelihood._reported_noise(self._covariance.sds.noise)

    @property
    def prior_sd(self) -> float:
        """λ, the sd of the prior on each weight."""
        return self._covariance.sds.prior

    @property
    def temperature(self) -> float | None:
        """What calibrates a classifier's probabilities. None after `calibrate=False`, or from an older file."""
        return self._calibration.temperature

    @property
    def sd_scales(self) -> Array | None:
        """What each output's predicted `sd` is multiplied by, once a regression is `tuned`."""
        return None if self._calibration.sd_scales is None else self._calibration.sd_scales.copy()

    @property
    def k(self) -> int:
        """The size of its subspace."""
        return self._covariance.subspace.k

    @property
    def _random_rows(self) -> int | None:
        made = self._covariance.sums.random_rows
        return made.each if made else None

    @property
    def rows(self) -> int | Literal["all"]:
        """How many random rows stood for each training example, or "all" if it had all its own."""
        return self._random_rows or "all"

    @property
    @isolated
    def basis(self) -> Array:
        """d×k. Its rows are the chosen weights, flattened in the model's order. Kronecker's is formed only for this."""
        check_memory(self.k * self._model.size, "the basis")
        return self._current().subspace.basis()

    @property
    def remainder(self) -> bool:
        """Whether each axis outside the subspace has a variance of its own."""
        return self._covariance.has_remainder

    def _current(self) -> Covariance:
        """On the model's device, which may have changed."""
        if self._generation != (generation := self._subject.identity.generation):
            self._covariance.follow_model()
            self._generation = generation
        return self._covariance

    def _checked(self) -> Covariance:
        """For a call that reads the model's weights, but no examples."""
        self._subject.identity.check()
        return self._current()

    def _fit(self) -> Fit:
        return Fit.of(self._checked().sums, self._model, self._likelihood)

    @property
    @isolated
    def log_evidence(self) -> float:
        """The Laplace approximation of the log marginal likelihood, with this posterior's curvature."""
        return log_evidence(self._covariance, self._fit())

    @property
    @isolated
    def log_evidence_bounds(self) -> tuple[float, float]:
        """The exact posterior's log evidence lies between these."""
        return log_evidence_bounds(self._covariance, self._fit())

    def _each_batch(self, x: Any, kept: list[Rows] | None, visit: Callable[[Gaussians], None]) -> None:
        with self._subject.reading(x, "x") as (linearised, batches):
            covariance = self._current()
            for rows in linearised.jacobians(batches, "x", self.k):
                visit(gaussians_of(rows, covariance))
                if kept is not None:
                    kept.append(rows)
                    size = sum(len(each.batch) * each.r for each in kept)
                    check_memory(4 * size**2, "the joint covariance", self._subject.memory_gb)
                del rows

    @isolated
    def _each_batch_again(self, x: Any, visit: Callable[[Gaussians], None]) -> None:
        """For a prediction that is asked for what it did not keep."""
        self._each_batch(x, None, visit)

    @isolated
    def predict(
        self, x: Any, *, joint: bool = False, link: Link | None = None, top: int | None = None, draws: int | None = None
    ) -> Prediction:
        """At any number of examples: a tensor, a dict of tensors or a loader.

        Args:
            joint: Whether to give `joint_covariance` too.
            link: How a classifier's probabilities are found. "probit" is a formula that takes the `temperature`, and
                is the default where there is one. "mc" is the plain mean of the softmax over draws.
            top: Keeps only so many of the likeliest `classes` of each example or position.
            draws: How many draws of the weights stand for the posterior. Outputs with positions take 32 by default,
                and others are exact unless this is given.
        """
        top, draws = (
            None if size is None else whole_number(size, name, 1) for size, name in ((top, "top"), (draws, "draws"))
        )
        if top and not self._likelihood._has_classes:
            raise InputError(
                f"top is for a likelihood with classes, not for {type(self._likelihood).__name__}; leave it out"
            )
        readout = Readout(self._covariance.sds.noise, self._calibration, checked_link(link), self._seed, top)
        kept, again = list[Rows]() if joint else None, partial(self._each_batch_again, x)
        if self._subject.has_positions or draws:
            prediction = self._by_draws(x, kept, readout, draws or USUAL_DRAWS, again)
        else:
            kind, source = self._likelihood._prediction_type, partial(self._each_batch, x, kept)
            prediction = kind(
                kind._moments_of(source, self._subject.memory_gb, None if isinstance(x, Iterator) else again), readout
            )
        if kept is not None:
            prediction._joint = self._covariance.joint(kept).cpu().numpy()
        return prediction

    def _by_draws(self, x: Any, kept: list[Rows] | None, readout: Readout, count: int, exact: Source) -> Prediction:
        with self._subject.reading(x, "x") as (linearised, batches):
            examples = batches if kept is None else list(batches)
            if kept is not None:
                self._each_batch(examples, kept, lambda _: None)
            gaussians = drawn_gaussians(linearised, self._current(), examples, "x", count, self._seed)
            return DrawnPrediction(linearised, gaussians, readout, exact)

    def module(self, *, joint: bool = False) -> nn.Module:
        """A module that takes the model's inputs, and gives the tensors `(mean, covariance)` of `predict`.

        They are on the model's device, and differentiable in the inputs. No gradient reaches the model's weights.

        Args:
            joint: Whether the covariance is that of all the examples' outputs together, mC×mC.
        """
        return _Predictor(self, flag(joint, "joint"))

    @isolated
    def sample_weights(self, n: int, seed: int = 0) -> Array:
        """n×d draws of the chosen weights, flattened in the model's order, around the trained ones."""
        n, seed = whole_number(n, "n", 1), whole_number(seed, "seed", 0)
        check_memory(2 * n * self._model.size, f"{n:,} draws of the weights")
        covariance, trained = self._checked(), self._model.flat_weights()
        return torch.cat([(trained + changes).cpu() for changes in covariance.draws(n, seed)]).numpy()

    @isolated
    def sample(self, x: Any, n: int, seed: int = 0) -> Array:
        """n×m×C outputs of the linearised network, without noise, at the weights of `sample_weights(n, seed)`."""
        n, seed = whole_number(n, "n", 1), whole_number(seed, "seed", 0)

        def outputs(changes: Tensor, rows: Rows) -> Tensor:
            moved = rows.times(changes, self._model.columns).T.cpu()
            return rows.outputs.values + moved.reshape(-1, *rows.outputs.values.shape)

        with self._subject.reading(x, "x") as (linearised, batches):
            examples = list(batches)
            check_memory(2 * n * sum(map(len, examples)) * linearised.outputs, f"{n:,} draws of the outputs")
            if linearised.has_positions:
                drawn = drawn_gaussians(linearised, self._current(), examples, "x", n, seed)
                return padded(
                    [_drawn_outputs(gaussians) for _, gaussians in drawn], Padding(examples).is_on_left, axis=1
                )
            parts = (
                torch.cat([outputs(changes, rows) for rows in linearised.jacobians(examples, "x", len(changes))], 1)
                for changes in self._current().draws(n, seed)
            )
            return torch.cat(list(parts)).numpy()

    def _with(self, sums: Sums, sds: Sds) -> "Posterior":
        other, subspace = copy.copy(self), self._current().subspace
        other._covariance = Covariance(subspace, sums, sds, self.remainder)
        other._covariance.warn_of_rounding()
        return other

    @isolated
    def with_sds(self, *, prior_sd: PriorSd = None, noise_sd: NoiseSd = None) -> "Posterior":
        """Another posterior, with no pass over the data. An sd that is left out stays, and so does the calibration.

        Each may be a number, "auto" or "evidence", as in `fit`.
        """
        covariance = self._covariance
        wanted = WantedSds(
            covariance.sds.noise if noise_sd is None else self._likelihood._wanted_noise(noise_sd),
            covariance.sds.prior if prior_sd is None else wanted_prior(prior_sd),
        )
        if tally := covariance.sums.tally:
            wanted.check_count(tally.outputs)
        try:
            sds = sds_of_sums(wanted, covariance.subspace, covariance.sums, self.remainder, self._fit)
        except AttributeError as error:
            raise InputError(f"{error}; give numbers, or use tuned") from None
        return self._with(covariance.sums, sds)

    @isolated
    def tuned(self, validation: Any, *, sample_weight: Any = None) -> "Posterior":
        """Another posterior, calibrated on these held-out, labelled examples. Its sds and its covariance stay.

        A classifier gets the `temperature` that gives them their lowest NLL, and a regression such `sd_scales`.
        """
        return self._tuned(with_weights(each_once(validation, "validation"), sample_weight, "validation"), Ranks())

    def _tuned(self, validation: Any, ranks: Ranks) -> "Posterior":
        other = copy.copy(self)
        with self._subject.reading(validation, "validation", is_labelled=True) as (linearised, batches):
            predictions = labelled_predictions(
                linearised, self._current(), batches, "validation", USUAL_DRAWS, self._seed
            )
            other._calibration = self._likelihood._tuned(predictions, self._covariance.sds.noise, ranks)
        return other

    @isolated
    def conditioned(self, x: Any, *, sample_weight: Any = None) -> "Posterior":
        """Another posterior that has also seen these inputs, in the same subspace. The mean stays the network's own.

        It keeps its calibration, and its evidence if their labels come with them.
        """
        x = with_weights(each_once(x, "x"), sample_weight, "x")
        with self._subject.reading(x, "x") as (linearised, batches):
            covariance, passes = self._current(), Passes(linearised, x, batches, Ranks(), self._seed, "x")
            passes.noise_ratios, passes.random_rows = covariance.sums.noise_ratios, self._random_rows
            more = Sums.over(passes, covariance.subspace, passes.count or 0, covariance.sums.by_output is not None)
        return self._with(covariance.sums + more, covariance.sds)

    @isolated
    def audit(
        self,
        train: Any,
        x: Any,
        tolerance: float = 0.01,
        *,
        sample_weight: Any = None,
        max_passes: int = 50,
        memory_gb: float = USUAL_MEMORY_GB,
        distributed: bool = True,
    ) -> Audit:
        """Bounds the exact posterior's covariance at a few examples, and says how close this posterior is to that.

        Args:
            train: The training examples. Every pass must give the same ones, in any order.
            x: The examples to audit. Each of their outputs takes 16 vectors of d numbers at least.
            tolerance: It stops once each example's upper variances are within this share of its lower ones.
            sample_weight: That of the fit.
            max_passes: Or else after this many passes, with a warning. The bounds hold wherever it stops.
            memory_gb: The most memory that it may use. With less, it may take more passes.
            distributed: Whether, under `torch.distributed`, every rank makes this call with its own share of `train`.
        """
        limits = positive(tolerance, "tolerance"), whole_number(max_passes, "max_passes", 1)
        ranks, memory_gb = Ranks(distributed, self._model.original), positive(memory_gb, "memory_gb")
        with self._subject.reading(x, "x") as (linearised, batches):
            linearised.refuse_positions("the audit")
            train = with_weights(train, sample_weight, "train")
            linearised = linearised.within(min(memory_gb, linearised.memory_gb))
            return audited(self._current(), linearised, batches, train, ranks, self._seed, *limits, memory_gb)

    def save(self, file: FilePath) -> None:
        """Writes an `.npz` file without pickles, whole or not at all. It replaces no file but an earlier posterior."""
        covariance, calibration = self._covariance, self._calibration
        arrays = {
            **self._subject.identity.arrays(),
            "likelihood": name_of(self._likelihood),
            "input_count": self._subject.arity,
            "likelihood_settings": json.dumps(self._likelihood._settings()),
            "has_positions": self._subject.has_positions,
            "noise_sd": covariance.sds.noise,
            "prior_sd": covariance.sds.prior,
            "temperature": [] if calibration.temperature is None else [calibration.temperature],
            "sd_scales": [] if calibration.sd_scales is None else calibration.sd_scales,
            "projection": self.projection,
            "seed": self._seed,
            "remainder": covariance.has_remainder,
            **covariance.subspace.arrays(),
            **covariance.sums.arrays(),
        }
        _file.write(file, arrays)

    def __repr__(self) -> str:
        remainder = ", with its remainder" if self.remainder else ""
        rows = f", from {self._random_rows} random rows an example" if self._random_rows else ""
        return f"<subspan.torch.Posterior: {self.projection} at k = {self.k}{remainder}{rows}>"


def _drawn_outputs(gaussians: Gaussians) -> Tensor:
    """The draws × the examples × the outputs' own axes."""
    outputs, changes = gaussians.outputs, list[Tensor]()
    gaussians.each_change(changes.append)
    return (outputs.values + torch.stack(changes)).cpu().view(len(changes), -1, *outputs.layout.shape)


class _Predictor(nn.Module):
    """The model is no submodule of it, so that `to`, `train` and an optimiser leave that alone."""

    def __init__(self, posterior: Posterior, is_joint: bool) -> None:
        super().__init__()
        self.posterior, self.is_joint = posterior, is_joint

    @isolated
    def forward(self, *inputs: Any, **named: Tensor) -> tuple[Tensor, Tensor]:
        given = dict(inputs[0]) if len(inputs) == 1 and isinstance(inputs[0], Mapping) else dict(enumerate(inputs))
        tensors, posterior = given | named, self.posterior
        if (inputs and named) or not all(isinstance(value, Tensor) for value in tensors.values()):
            raise InputError("give the model's inputs as tensors, either all by position or all by name")
        with posterior._subject.reading((inputs if 0 in given else tensors,), "x") as (linearised, batches):
            # Reading checks them, but cuts them off from their gradients.
            examples, covariance = list(batches), posterior._current()
            if torch.is_grad_enabled() and any(value.requires_grad for value in tensors.values()):
                examples = [Batch({key: tensors[key] for key in examples[0].inputs})]
            stream = linearised.jacobians(examples, "x", posterior.k)
            if self.is_joint:
                kept = list(stream)
                mean, covariances = torch.cat([rows.mean for rows in kept]), covariance.joint(kept)
            else:
                mean, covariances = map(
                    torch.cat, zip(*((rows.mean, covariance.of_examples(rows)) for rows in stream), strict=True)
                )
        dtype = covariance.model.working_dtype
        # In two steps, or the gradient would go from Apple's GPU to a 64-bit tensor in one copy, which gives zeros.
        return mean.to(dtype), covariances.to(dtype).to(mean.device)
