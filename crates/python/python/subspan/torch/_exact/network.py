"""A trained network, linearised around its weights."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ... import _native
from ..._against import Gaussian, labelled, pair
from ..._arguments import as_json, whole_number
from ..._calls import call
from ..._errors import InputError, warn
from ..._experiments import Sd, conclude
from ..._plugins import REGISTERED, Kinds
from ..._results import Results
from .._curvature.covariance import Covariance
from .._curvature.passes import Passes
from .._curvature.subspaces import Dense
from .._data.batches import Batch, count_of, evenly, read
from .._data.ranks import Ranks
from .._fit import check_room, fitted
from .._jacobian.linearised import Linearised, peeked
from .._model.identity import Identity, Probe
from .._model.model import Module, Parameters
from .._posterior import Posterior
from .._prediction import CHECKED_EXAMPLES, Link, Prediction, checked_link, warn_if_blurred
from .._settings import USUAL_MEMORY_GB, Likelihood, Settings, changed_sds, chosen_sds
from .comparison import NetworkComparison
from .jacobian import Jacobian, Part
from .projections import Projection, Trajectory, given_basis, kronecker, last_layer, subnetwork

USUAL = ("pca", "gaussian", "sparse", "countsketch", "last-layer", "subnetwork", "optimal")
# The exact model predicts about this many rows at once.
QUERY_ROWS = 2048


class _NetworkKinds(Kinds):
    """With the projections that only a network has."""

    def __init__(self, network: "Network", seed: int = 0, test: Iterable[Batch] = ()) -> None:
        super().__init__()
        self.module = network._module
        for plugin in (*network._own_plugins, kronecker(lambda: network._passes(seed), list(test))):
            self.plugins.setdefault((False, plugin.name), plugin)
        self.trajectories = 0

    def table(self, given: Any) -> dict[str, Any]:
        keys = dict(given) if isinstance(given, Mapping) else {"kind": given}
        if isinstance(keys.get("kind"), Trajectory):
            self.trajectories += 1
            name = "trajectory" if self.trajectories == 1 else f"trajectory-{self.trajectories}"
            keys["kind"] = self.add(keys["kind"].plugin(self.module, name))
        elif isinstance(keys.get("kind"), np.ndarray | Tensor):
            keys["kind"] = self.add(given_basis(keys["kind"], self.module))
        elif keys.get("kind") == "trajectory" and (False, "trajectory") not in self.plugins:
            raise InputError("the trajectory needs its iterates; give subspan.torch.trajectory(checkpoints)")
        return super().table(keys)

    def tables(self, given: Any) -> list[dict[str, Any]]:
        listed: Any = [given] if isinstance(given, np.ndarray | Tensor) else given
        return super().tables(listed)


class Network:
    """The exact posterior of a linearised network, and any subspace of its weights against that.

    The mean is always the network's own output. The model is left as it was, and must not be trained further.

    Args:
        model: Any module that autograd can differentiate. It returns a tensor, or something with `.logits`.
        train: A `DataLoader`, or a pair of inputs and labels. Inputs may be a dict of tensors. It is read once.
        likelihood: "regression", "classification", or "heteroscedastic" for a model that returns (mean, variance).
        noise_sd: σ, for a regression. "auto" chooses it by the evidence.
        prior_sd: λ, the sd of the prior on each weight, likewise.
        parameters: The weights: names of parameters or submodules. By default all that require a gradient.
        memory_gb: The most memory that the work may need, which limits the smaller of the rows and the weights.
    """

    def __init__(
        self,
        model: nn.Module,
        train: Any,
        likelihood: Likelihood,
        *,
        noise_sd: Sd | None = "auto",
        prior_sd: Sd | None = "auto",
        parameters: Parameters = None,
        memory_gb: float = USUAL_MEMORY_GB,
    ) -> None:
        settings = Settings.of(likelihood, noise_sd, prior_sd, memory_gb)
        self._module, self._memory_gb = Module(model, parameters), settings.memory_gb
        first, batches = peeked(train, "train")
        self._linearised = Linearised(self._module, settings.likelihood, first, "train", self._memory_gb)
        self._linearised.check_assumptions()
        self._identity = Identity(self._module, Probe.like(self._module, first))
        examples = self._linearised.collect(batches, "train", count_of(train))
        self._labels = self._linearised.required_labels(examples, "train")
        self._train = self._linearised.jacobian(examples, "train", "train")
        self._check_used()
        self._rows = _native.Rows(self._train, self._memory_gb)
        self._sds = chosen_sds(settings.noise, settings.prior, lambda: self._evidence)
        if self._linearised.is_classification and settings.prior is None:
            # With few examples, the evidence may choose a prior so wide that it blurs the classes.
            some = evenly(examples, CHECKED_EXAMPLES)
            warn_if_blurred(self._predict(some, 0), some, self.prior_sd)

    def _changed_sds(self, noise_sd: Sd | None, prior_sd: Sd | None) -> tuple[float, float]:
        noise, prior = changed_sds(self._linearised.likelihood_name, self._sds, noise_sd, prior_sd)
        return chosen_sds(noise, prior, lambda: self._evidence)

    @property
    def noise_sd(self) -> float | None:
        """σ. None unless the likelihood is "regression". A new value holds for the calls that follow."""
        return self._sds[0] if self._linearised.likelihood_name == "regression" else None

    @noise_sd.setter
    def noise_sd(self, value: float) -> None:
        self._sds = self._changed_sds(value, None)

    @property
    def prior_sd(self) -> float:
        """λ. A new value holds for the calls that follow."""
        return self._sds[1]

    @prior_sd.setter
    def prior_sd(self, value: float) -> None:
        self._sds = self._changed_sds(None, value)

    def with_sds(self, *, prior_sd: Sd | None = None, noise_sd: Sd | None = None) -> "Network":
        """Another network on the same gradients. An sd that is left out stays, and "auto" is by the evidence."""
        sds, other = self._changed_sds(noise_sd, prior_sd), copy.copy(self)
        other._sds = sds
        return other

    def _passes(self, seed: int) -> Passes:
        examples = [part.batch for part in self._train.parts]
        return Passes(self._linearised, examples, iter(examples), Ranks(False), seed)

    def _check_used(self) -> None:
        kept = [part.kept for part in self._train.parts if part.kept is not None]
        self._linearised.check_used({name for blocks in kept or [self._train.parts[0].blocks()] for name in blocks})

    @property
    def parameter_names(self) -> list[str]:
        """The chosen parameters. A basis has a row for each of their entries, flattened in this order."""
        return list(self._module.weights)

    @property
    def weight_count(self) -> int:
        """d, the number of those entries."""
        return self._module.size

    @cached_property
    def _evidence(self) -> _native.Evidence:
        self._identity.check()
        misfit = float(self._linearised.misfit(torch.from_numpy(self._train.outputs), self._train.noises, self._labels))
        with call() as how:
            return self._rows.evidence(how, self._linearised.likelihood, misfit, self._module.squared_weights())

    @property
    def log_evidence(self) -> float:
        """The Laplace approximation of the log marginal likelihood, with the weights held where they are."""
        warn(self._evidence.warnings(self._sds))
        return self._evidence.at(self._sds)

    @cached_property
    def _own_plugins(self) -> list[Any]:
        return [last_layer(self._module, self._train, self._memory_gb), subnetwork(self._train)]

    def _test_rows(self, inputs: Any, given: Any, name: str, seed: int | None) -> tuple[_native.Rows, Jacobian]:
        """Without a `seed`, any labels are ignored."""
        examples = self._linearised.examples(inputs, given, name)
        labels = None if seed is None else self._linearised.labels(examples, name)
        rows = self._linearised.jacobian(examples, "test", name)
        sds, residuals, classes = None if rows.noises is None else rows.noises.sqrt().numpy().ravel(), None, None
        if labels is not None and seed is not None and self._linearised.is_classification:
            classes = rows.outputs, labels[:, 0].astype(int).tolist(), seed
        elif labels is not None:
            residuals = (labels - rows.outputs).ravel() / (1 if sds is None else sds)
        return _native.Rows(rows, self._memory_gb, residuals, classes, [] if sds is None else sds.tolist()), rows

    def _problem(self, test: _native.Rows, reference: Any) -> _native.Comparison:
        rows = None if reference is None else self._test_rows(reference, None, "reference", None)[0]
        return self._rows.at(test, rows, self._linearised.likelihood, self._sds)

    def _comparison(self, test: _native.Rows, rows: Jacobian, reference: Any) -> NetworkComparison:
        native, outputs = self._problem(test, reference), rows.outputs
        weights = self._linearised.weights(torch.from_numpy(outputs), rows.noises, "test").numpy()
        return NetworkComparison(native, self._identity.check, lambda: _NetworkKinds(self), outputs, weights)

    def at(self, x_test: Any, y_test: Any = None, *, reference: Any = None, seed: int = 0) -> NetworkComparison:
        """Prepares to score bases, or other methods, at some test examples. Labels add the held-out scores."""
        self._identity.check()
        return self._comparison(*self._test_rows(x_test, y_test, "x_test", whole_number(seed, "seed", 0)), reference)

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
        self._identity.check()
        # A loader is read only once, since it may shuffle.
        seed, examples = whole_number(seed, "seed", 0), self._linearised.examples(x_test, y_test, "x_test")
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

    def predict(self, x: Any, *, seed: int = 0, link: Link = "mc") -> Prediction:
        """The exact posterior's prediction of any number of examples. The rest is for class probabilities."""
        self._identity.check()
        return self._predict(
            read(x, None, "x", self._linearised.arity), whole_number(seed, "seed", 0), checked_link(link)
        )

    def _predict(self, batches: Iterable[Batch], seed: int, link: Link = "mc") -> Prediction:
        outputs = self._linearised.outputs
        # With more rows than weights, the engine would factorise the larger of the two Gram matrices.
        most = max(1, min(QUERY_ROWS, max(self._module.size, QUERY_ROWS // 8)) // outputs)
        means, blocks, warnings, noises = [], [], [], []

        def predict_all(parts: list[Part]) -> None:
            rows = Jacobian(parts, outputs)
            with call() as how:
                own, warning = self._rows.blocks(how, _native.Rows(rows, self._memory_gb), self._sds)
            means.append(rows.outputs)
            noises.extend([] if rows.noises is None else [rows.noises.sqrt().numpy()])
            blocks.append(own.reshape(-1, outputs, outputs))
            warnings.extend([warning] if warning else [])

        waiting: list[Part] = []
        for part in self._linearised.parts(batches, "outputs", "x", most):
            if waiting and (len(waiting) == 4 or sum(len(own.batch) for own in [*waiting, part]) > most):
                predict_all(waiting)
                waiting = []
            part.kept = part.blocks()
            waiting.append(part)
        predict_all(waiting)
        warn(warnings[:1])
        noise_sd = np.concatenate(noises) if noises else self.noise_sd
        return Prediction(np.concatenate(means), np.concatenate(blocks), noise_sd, seed, link)

    def fit(self, projection: Projection, k: int, *, reference: Any = None, seed: int = 0, **options: Any) -> Posterior:
        """The posterior in one subspace, to deploy. `options` are the projection's, and `seed` that of its draw."""
        self._identity.check()
        kinds, sizes = _NetworkKinds(self), (whole_number(k, "k", 1), whole_number(seed, "seed", 0))
        keys, known = kinds.table(projection) | options, kinds.native()
        reads, likelihood = known.reads(as_json(keys)), self._linearised.likelihood_name
        if reference is not None and "reference_inputs" not in reads:
            warn([f'{keys["kind"]} does not read reference, so that is not used; "optimal-reference" does'])
        if keys == {"kind": "kronecker"} and (False, "kronecker") not in REGISTERED:
            size, settings = min(sizes[0], self._module.size), Settings(likelihood, *self._sds, self._memory_gb)
            check_room(self._module, "kronecker", size, self._memory_gb)
            return fitted(self._passes(sizes[1]), self._identity, "kronecker", size, False, settings)[0]
        if "test_inputs" in reads:
            raise InputError(
                f"{keys['kind']} is built on test inputs, so it cannot be deployed; "
                'use "optimal-reference", with inputs like those to come as reference='
            )
        problem = self._problem(self._rows, reference)
        with call() as how:
            basis = problem.basis(how, known, as_json(keys), *sizes)
            del problem
            root, warning = self._rows.covariance_root(how, basis, self._sds)
        warn([warning] if warning else [])
        name = str(keys.get("label", keys["kind"]))
        return Posterior(
            self._identity, likelihood, name, Covariance(Dense(self._module, basis), root, self._sds), seed
        )

    def __repr__(self) -> str:
        return f"<subspan.torch.Network: {len(self._labels):,} training examples, {self.weight_count:,} weights>"
