"""A trained network, linearised around its weights."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from torch import Tensor, nn

from ... import _native
from ..._against import Gaussian, labelled, pair
from ..._arguments import Array, as_json, whole_number
from ..._calls import call
from ..._errors import InputError, warn
from ..._experiments import conclude
from ..._plugins import REGISTERED, Kinds, Plugin
from ..._results import Results
from .._calibration import calibration_from, example_count
from .._curvature.evidence import Fit, log_determinant_of_spectrum
from .._curvature.passes import Passes, misfit_over
from .._curvature.sds import Directions, Spectrum, chosen_sds, mean_squared_errors, noise_ratios, signal_weights
from .._curvature.training_rows import TrainingRows
from .._data.batches import Batch
from .._data.loaders import each_once, warn_if_miscounted
from .._data.ranks import Ranks
from .._data.reading import Expected, count_of, peeked, read, with_weights
from .._fit import Recipe, check_room, fitted, identity_of, warn_if_others_could_overfit
from .._jacobian.linearised import Linearised, each_output
from .._likelihoods import Likelihood, LikelihoodName, likelihood_of
from .._likelihoods.base import Targets
from .._model.choice import Parameters
from .._model.isolation import isolated
from .._model.model import Model
from .._model.probe import Probe
from .._outputs import Gaussians
from .._posterior import Posterior
from .._prediction import Calibration, Link, Prediction, Readout, checked_link
from .._settings import (
    USUAL_MEMORY_GB,
    NoiseSd,
    PriorSd,
    WantedSds,
    checked_batch_size,
    flag,
    positive,
    sd_rule,
    wanted_prior,
)
from .._subject import Subject
from .comparison import NetworkComparison
from .jacobian import Jacobian, Part, parts_of
from .limits import collected
from .projections import Projection, Trajectory, given_basis, kronecker, last_layer, subnetwork

USUAL = ("pca", "gaussian", "sparse", "countsketch", "last-layer", "subnetwork", "optimal")
# The exact model predicts about this many rows at once, from at most so many batches.
QUERY_ROWS = 2048
QUERY_BATCHES = 4


class _Training:
    """The training rows, with each output's divided by its noise's ratio, and what is worked out from them once."""

    def __init__(self, linearised: Linearised, examples: list[Batch], ratios: Array) -> None:
        self._linearised, self.noise_ratios = linearised, ratios
        self.jacobian = Jacobian.of(linearised, examples, TrainingRows(linearised, None, ratios, 0, 0).combine, "train")
        self.rows = _native.Rows(self.jacobian, linearised.memory_gb)

    @cached_property
    def spectrum(self) -> _native.Spectrum:
        with call() as how:
            return self.rows.spectrum(
                how, signal_weights(self._linearised.model, self._linearised.outputs).cpu().numpy()
            )

    @cached_property
    def plugins(self) -> list[Plugin]:
        return [
            last_layer(self._linearised.model, self.jacobian, self._linearised.memory_gb),
            subnetwork(self.jacobian),
        ]

    def reached(self) -> set[str]:
        """The weights that a gradient reaches."""
        kept = [part.kept for part in self.jacobian.parts if part.kept is not None]
        return {name for blocks in kept or [self.jacobian.parts[0].blocks()] for name in blocks}


class _NetworkKinds(Kinds):
    """With the projections that only a network has."""

    def __init__(self, network: "Network", seed: int = 0, test: Iterable[Batch] = ()) -> None:
        super().__init__()
        self.model = network._model
        for plugin in (*network._training.plugins, kronecker(lambda: network._passes(seed), list(test))):
            self.plugins.setdefault((False, plugin.name), plugin)
        self.trajectories = 0

    def table(self, given: Any) -> dict[str, Any]:
        keys = dict(given) if isinstance(given, Mapping) else {"kind": given}
        if isinstance(keys.get("kind"), Trajectory):
            self.trajectories += 1
            name = "trajectory" if self.trajectories == 1 else f"trajectory-{self.trajectories}"
            keys["kind"] = self.add(keys["kind"].plugin(self.model, name))
        elif isinstance(keys.get("kind"), np.ndarray | Tensor):
            keys["kind"] = self.add(given_basis(keys["kind"], self.model))
        elif keys.get("kind") == "trajectory" and (False, "trajectory") not in self.plugins:
            raise InputError("the trajectory needs its iterates; give subspan.torch.trajectory(checkpoints)")
        return super().table(keys)

    def tables(self, given: Any) -> list[dict[str, Any]]:
        listed: Any = [given] if isinstance(given, np.ndarray | Tensor) else given
        return super().tables(listed)


class Network:
    """The exact posterior of a linearised network, and any subspace of its weights against that.

    The mean is always the network's own output. The model is never touched, and must not be trained further.

    Args:
        model: Any module that autograd can differentiate. It returns a tensor, or something with `.logits`.
        train: A `DataLoader`, or a pair of inputs and labels. Inputs may be a dict of tensors. It is read once.
        likelihood: "regression", "classification", "heteroscedastic" or a `Likelihood`, as for `fit`.
        noise_sd: σ, for a regression: one number, one for each output, "auto" or "evidence", as for `fit`.
        prior_sd: λ, the sd of the prior on each weight: a number, "auto" or "evidence".
        parameters: The weights: names of parameters or submodules. By default all that require a gradient.
        sample_weight: What multiplies each example's loss, as for `fit`.
        calibrate: Whether the probabilities of `predict` get a `temperature`. Those of `compare` never do.
        memory_gb: The most memory that the work may need, which limits the smaller of the rows and the weights.
        batch_size: The most examples that the model gets at once. By default `memory_gb` decides.
    """

    @isolated
    def __init__(
        self,
        model: nn.Module,
        train: Any,
        likelihood: LikelihoodName | Likelihood,
        *,
        noise_sd: NoiseSd = "auto",
        prior_sd: PriorSd = "auto",
        parameters: Parameters = None,
        sample_weight: Any = None,
        calibrate: bool = True,
        memory_gb: float = USUAL_MEMORY_GB,
        batch_size: int | None = None,
    ) -> None:
        self._is_prior_given = not sd_rule(prior_sd)
        self._likelihood, self._calibrates = likelihood_of(likelihood), flag(calibrate, "calibrate")
        wanted = WantedSds(self._likelihood._wanted_noise(noise_sd), wanted_prior(prior_sd))
        self._memory_gb = positive(memory_gb, "memory_gb")
        self._model, train = Model(model, parameters, checked_batch_size(batch_size)), each_once(train, "train")
        train = with_weights(train, sample_weight, "train")
        few, batches = peeked(read(train, "train", Expected(is_labelled=True)))
        self._linearised = Linearised(self._model, self._likelihood, few, "train", self._memory_gb)
        self._linearised.check_assumptions()
        self._linearised.refuse_positions("Network")
        self._train = collected(self._linearised, batches, "train", count_of(train))
        self._count = sum(map(len, self._train))
        warn_if_miscounted(train, "train", self._count, self._count)
        for batch in self._train:
            self._linearised.required_targets(batch, "train")
        self._subject = Subject.of(identity_of(self._linearised, self._train, Ranks()), self._linearised)
        warn_if_others_could_overfit(self._linearised, wanted, self._count, self._count * self._linearised.row_count)
        self._probe = self._subject.identity.probe or Probe.at(self._model, self._linearised.check.few)
        self._choose_sds(wanted, None)

    def _choose_sds(self, wanted: WantedSds, training: _Training | None) -> None:
        """The `training` rows serve again unless the noises' ratios change."""
        wanted.check_count(self._linearised.outputs)
        ratios = noise_ratios(wanted, lambda: mean_squared_errors(self._fit.misfit, self._fit.tally, self._model.eps))
        if training is None or not np.allclose(ratios, training.noise_ratios, rtol=1e-9, atol=0):
            is_first, training = training is None, _Training(self._linearised, self._train, ratios)
            if is_first:
                self._linearised.check_reached(training.reached())

        def spectrum(_: bool) -> Spectrum:
            return Spectrum(Directions.each(training.spectrum.eigenvalues, training.spectrum.squared_weights))

        self._sds, self._training = chosen_sds(wanted, ratios, lambda: self._fit, spectrum), training
        vars(self).pop("_calibration", None)
        if isinstance(wanted.noise, str) or isinstance(wanted.prior, str):
            self._warn_of_rounding()

    def _warn_of_rounding(self) -> None:
        warn(self._training.spectrum.warnings((self._sds.noise_scale / self._sds.prior) ** 2))

    @isolated
    def _check(self) -> None:
        """The engine runs the model at times of its own, so the probe is always due."""
        self._subject.identity.check()
        self._subject.identity.check_runs(self._probe)

    @isolated
    def _change_sds(self, noise_sd: NoiseSd, prior_sd: PriorSd) -> None:
        self._check()
        noise = self._sds.noise if noise_sd is None else self._likelihood._wanted_noise(noise_sd)
        self._choose_sds(
            WantedSds(noise, self._sds.prior if prior_sd is None else wanted_prior(prior_sd)), self._training
        )
        if prior_sd is not None:
            self._is_prior_given = not sd_rule(prior_sd)

    @property
    def noise_sd(self) -> float | Array | None:
        """σ, for a regression, as `Posterior.noise_sd` has it. A new value holds for the calls that follow."""
        return self._likelihood._reported_noise(self._sds.noise)

    @noise_sd.setter
    def noise_sd(self, value: NoiseSd) -> None:
        self._change_sds(value, None)

    @property
    def prior_sd(self) -> float:
        """λ. A new value holds for the calls that follow."""
        return self._sds.prior

    @prior_sd.setter
    def prior_sd(self, value: PriorSd) -> None:
        self._change_sds(None, value)

    def with_sds(self, *, prior_sd: PriorSd = None, noise_sd: NoiseSd = None) -> "Network":
        """Another network on the same examples. An sd that is left out stays."""
        other = copy.copy(self)
        other._change_sds(noise_sd, prior_sd)
        return other

    def _passes(self, seed: int) -> Passes:
        passes = Passes(self._linearised, self._train, iter(self._train), Ranks(), seed)
        passes.noise_ratios = self._sds.noise_ratios
        return passes

    @property
    def parameter_names(self) -> list[str]:
        """The chosen parameters. A basis has a row for each of their entries, flattened in this order."""
        return list(self._model.weights)

    @property
    def weight_count(self) -> int:
        """d, the number of those entries."""
        return self._model.size

    @cached_property
    def _fit(self) -> Fit:
        misfit, tally = misfit_over(self._linearised, self._train, Ranks())
        return Fit(self._model, self._likelihood, tally, misfit)

    @property
    @isolated
    def log_evidence(self) -> float:
        """The Laplace approximation of the log marginal likelihood, with the weights held where they are."""
        self._check()
        self._warn_of_rounding()
        log_determinant = log_determinant_of_spectrum(self._training.spectrum.eigenvalues, self._sds)
        return self._fit.log_evidence(self._sds, log_determinant)

    @cached_property
    def _calibration(self) -> Calibration:
        def predictions() -> Iterator[tuple[Gaussians, Targets]]:
            sample, rows = self._passes(0).sample().labelled, self._training.jacobian.shape[0]
            sample.thin(example_count(self._linearised, rows, min(rows, self._model.size)), Ranks())
            for gaussians, batches in self._gaussians(sample.batches):
                yield (
                    gaussians,
                    Targets.joined([self._linearised.required_targets(batch, "train") for batch in batches]),
                )

        if not self._calibrates:
            return Calibration()
        return calibration_from(self._linearised, predictions(), Ranks(), True, self._is_prior_given)

    @property
    @isolated
    def temperature(self) -> float | None:
        """What calibrates the probabilities of `predict`. It is found for the present sds when it is first needed."""
        self._check()
        return self._calibration.temperature

    def _examples(self, inputs: Any, name: str, labels: Any = None) -> list[Batch]:
        return collected(self._linearised, self._linearised.read(inputs, name, labels), name, count_of(inputs))

    def _test_rows(self, examples: list[Batch], name: str, seed: int | None) -> tuple[_native.Rows, Jacobian]:
        """Without a `seed`, any labels are ignored."""
        linearised, ratios = self._linearised, self._sds.noise_ratios
        is_labelled = seed is not None and all(batch.labels is not None for batch in examples)
        labels = [linearised.required_targets(batch, name) for batch in examples if is_labelled]
        jacobian = Jacobian.of(linearised, examples, linearised.test_combine(ratios), name)
        held_out = (
            self._likelihood._held_out(jacobian.outputs, Targets.joined(labels), ratios, seed or 0) if labels else {}
        )
        return _native.Rows(jacobian, self._memory_gb, **held_out), jacobian

    def _problem(self, test: _native.Rows, reference: Any) -> _native.Comparison:
        rows = (
            None if reference is None else self._test_rows(self._examples(reference, "reference"), "reference", None)[0]
        )
        return self._training.rows.at(test, rows, self._sds.pair)

    @isolated
    def at(self, x_test: Any, y_test: Any = None, *, reference: Any = None, seed: int = 0) -> NetworkComparison:
        """Prepares to score bases, or other methods, at some test examples. Labels add the held-out scores."""
        self._check()
        test, jacobian = self._test_rows(
            self._examples(x_test, "x_test", y_test), "x_test", whole_number(seed, "seed", 0)
        )
        outputs, frozen = jacobian.outputs, copy.copy(self)
        test_rows = self._linearised.test_rows(outputs, self._sds.noise_ratios).numpy()
        problem = self._problem(test, reference)
        return NetworkComparison(problem, self._check, lambda: _NetworkKinds(frozen), outputs.values.numpy(), test_rows)

    @isolated
    def compare(
        self,
        x_test: Any,
        y_test: Any = None,
        *,
        reference: Any = None,
        k: int | Iterable[int] | None = None,
        projections: Projection | Iterable[Projection] | None = None,
        against: Mapping[str, tuple[Any, Any] | Posterior] | None = None,
        trials: int | None = None,
        seed: int = 0,
        tolerance: float | None = None,
        metrics: Iterable[str] | None = None,
    ) -> Results:
        """Ranks subspaces of the weights beside the floor. Most arguments are those of `subspan.compare`.

        Args:
            x_test: The test inputs, or a loader, which may give their labels too.
            y_test: Their labels, for the held-out scores.
            reference: Unlabelled inputs like those to come, for `optimal-reference`.
            k: The subspace sizes. By default 1, 2, 5, 10, 20 and 50.
            projections: Any that need no labels, "kronecker", "last-layer", "subnetwork", or a `trajectory(...)`.
            against: Other methods to rank, by name. Each is a `Posterior`, or a pair as `score_gaussian` takes it.
        """
        usual = [*USUAL, *([] if reference is None else ["optimal-reference"])]
        # A loader is read only once, since it may shuffle.
        seed, examples = whole_number(seed, "seed", 0), self._examples(x_test, "x_test", y_test)
        kinds = _NetworkKinds(self, seed, examples)
        named: Any = usual if projections is None else projections
        keys = {
            "title": "Subspaces of the weights",
            "k": k,
            "trials": trials,
            "seed": seed,
            "tolerance": tolerance,
            "metrics": [metrics] if isinstance(metrics, str) else metrics,
            "memory_gb": self._memory_gb,
            "projection": kinds.tables(named),
            "data": {},
        }
        settings, comparison = as_json(keys), self.at(examples, reference=reference, seed=seed)

        def gaussian(other: Any) -> Gaussian:
            if not isinstance(other, Posterior):
                return comparison._of_rows(*pair(other))
            if comparison._outputs.size > _native.largest_square(self._memory_gb):
                raise InputError(
                    "its joint covariance would not fit in memory_gb; give its predict's mean and covariance"
                )
            prediction = other.predict(examples, joint=True)
            return comparison._of_rows(prediction.mean, prediction.joint_covariance)

        others = labelled(against, gaussian)
        with call() as how:
            outcome = _native.compare(how, kinds.native(), settings, {}, comparison._native, others)
        return conclude(*outcome)

    @isolated
    def predict(self, x: Any, *, seed: int = 0, link: Link | None = None) -> Prediction:
        """The exact posterior's prediction of any number of examples. `link` is that of `Posterior.predict`."""
        link, seed, kind = checked_link(link), whole_number(seed, "seed", 0), self._likelihood._prediction_type
        source = partial(copy.copy(self)._each_batch, x)
        moments = kind._moments_of(source, self._memory_gb, None if isinstance(x, Iterator) else source)
        return kind(moments, Readout(self._sds.noise, Calibration() if link == "mc" else self._calibration, link, seed))

    @isolated
    def _each_batch(self, x: Any, visit: Callable[[Gaussians], None]) -> None:
        self._check()
        for gaussians, _ in self._gaussians(self._linearised.read(x, "x")):
            visit(gaussians)
        self._subject.identity.check_runs()

    def _gaussians(self, batches: Iterable[Batch]) -> Iterator[tuple[Gaussians, list[Batch]]]:
        outputs, warnings = self._linearised.outputs, list[str]()
        # With more rows than weights, the engine would factorise the larger of the two Gram matrices.
        most_rows = min(QUERY_ROWS, max(self._model.size, QUERY_ROWS // 8))

        def predicted(parts: list[Part]) -> tuple[Gaussians, list[Batch]]:
            jacobian = Jacobian(parts, outputs)
            with call() as how:
                blocks, warning = self._training.rows.blocks(
                    how, _native.Rows(jacobian, self._memory_gb), self._sds.pair
                )
            warnings.extend([warning] if warning else [])
            return Gaussians(jacobian.outputs, blocks.reshape(-1, outputs, outputs)), [part.batch for part in parts]

        waiting: list[Part] = []
        for part in parts_of(self._linearised, batches, outputs, each_output, "x", np.inf, most_rows):
            rows = outputs * sum(len(each.batch) for each in [*waiting, part])
            if waiting and (len(waiting) == QUERY_BATCHES or rows > most_rows):
                yield predicted(waiting)
                waiting = []
            waiting.append(part)
        yield predicted(waiting)
        warn(warnings[:1])

    @isolated
    def fit(
        self,
        projection: Projection,
        k: int,
        *,
        reference: Any = None,
        calibrate: bool | None = None,
        seed: int = 0,
        **options: Any,
    ) -> Posterior:
        """The posterior in one subspace, to deploy, with this network's sds.

        `calibrate` is as in `subspan.torch.fit`, and by default this network's.
        `options` are the projection's, and `seed` that of its draw.
        """
        self._check()
        k, seed = whole_number(k, "k", 1), whole_number(seed, "seed", 0)
        calibrate = self._calibrates if calibrate is None else flag(calibrate, "calibrate")
        kinds = _NetworkKinds(self)
        keys, known = kinds.table(projection) | options, kinds.native()
        reads, basis = known.reads(as_json(keys)), None
        if reference is not None and "reference_inputs" not in reads:
            warn([f'{keys["kind"]} does not read reference, so that is not used; "optimal-reference" does'])
        if "test_inputs" in reads:
            raise InputError(
                f"{keys['kind']} is built on test inputs, so it cannot be deployed; "
                'use "optimal-reference", with inputs like those to come as reference='
            )
        if keys == {"kind": "kronecker"} and (False, "kronecker") not in REGISTERED:
            check_room(self._model, "kronecker", k := min(k, self._model.size), self._memory_gb)
        else:
            with call() as how:
                basis = self._problem(self._training.rows, reference).basis(how, known, as_json(keys), k, seed)
        sds, passes = WantedSds(self._sds.noise, self._sds.prior), self._passes(seed)
        recipe = Recipe(str(keys.get("label", keys["kind"])), basis, k, False, sds, self._is_prior_given, calibrate)
        return fitted(self._subject, passes, passes.sample(), recipe)

    def __repr__(self) -> str:
        return f"<subspan.torch.Network: {self._count:,} training examples, {self.weight_count:,} weights>"
