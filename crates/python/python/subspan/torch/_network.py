"""A trained network, linearised around its weights."""

import itertools
import numbers
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal

import numpy as np
from torch import Tensor, nn

from .. import _native
from .._against import Gaussian, labelled
from .._arguments import Array, as_json, whole_number
from .._calls import call
from .._errors import InputError, warn
from .._experiments import Sd, conclude
from .._plugins import Kinds
from .._results import Results
from ._comparison import NetworkComparison
from ._examples import Batch, count_of, read
from ._identity import Identity, Probe
from ._jacobian import Jacobian, Part
from ._linearised import Linearised, peeked
from ._module import Module, Parameters
from ._posterior import USUAL_MEMORY_GB, Posterior
from ._prediction import Prediction, warn_if_blurred
from ._projections import Projection, Trajectory, given_basis, last_layer, subnetwork

USUAL = ("pca", "gaussian", "sparse", "countsketch", "last-layer", "subnetwork", "optimal")
# The exact model predicts about this many rows at once.
QUERY_ROWS = 2048
CHECKED_EXAMPLES = 100


def _positive(value: object, name: str) -> float:
    if isinstance(value, Tensor) and value.numel() == 1:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 1e-150 <= float(value) <= 1e150:
        raise InputError(f"{name} is {value!r}; give a positive number")
    return float(value)


def _given_sd(value: object, name: str) -> float | None:
    return None if value is None or (isinstance(value, str) and value == "auto") else _positive(value, name)


class _NetworkKinds(Kinds):
    """With the projections that only a network has."""

    def __init__(self, network: "Network") -> None:
        super().__init__()
        self.module = network._module
        for plugin in network._own_plugins:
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
        return super().tables([given] if isinstance(given, np.ndarray | Tensor) else given)


class Network:
    """The exact posterior of a linearised network, and any subspace of its weights against that.

    The mean is always the network's own output. The model is left as it was, and must not be trained further.

    Args:
        model: Any module that autograd can differentiate. It returns a tensor, or something with `.logits`.
        train: A `DataLoader`, or a pair of inputs and labels. Inputs may be a dict of tensors. It is read once.
        likelihood: "regression" or "classification". One logit stands for two classes.
        noise_sd: σ, for a regression. "auto" chooses it by the evidence.
        prior_sd: λ, the sd of the prior on each weight, likewise.
        parameters: The weights: names of parameters or submodules. By default all that require a gradient.
        memory_gb: The most memory that the work may need, which limits the smaller of the rows and the weights.
    """

    def __init__(
        self,
        model: nn.Module,
        train: Any,
        likelihood: Literal["regression", "classification"],
        *,
        noise_sd: Sd | None = "auto",
        prior_sd: Sd | None = "auto",
        parameters: Parameters = None,
        memory_gb: float = USUAL_MEMORY_GB,
    ) -> None:
        if likelihood not in ("regression", "classification"):
            raise InputError(f'likelihood is {likelihood!r}; give "regression" or "classification"')
        noise, prior = _given_sd(noise_sd, "noise_sd"), _given_sd(prior_sd, "prior_sd")
        is_classification = likelihood == "classification"
        if is_classification and noise is not None:
            raise InputError("a classification has no noise_sd; leave it out")
        self._module, self._memory_gb = Module(model, parameters), _positive(memory_gb, "memory_gb")
        first, batches = peeked(train, "train")
        self._linearised = Linearised(self._module, is_classification, first, "train", self._memory_gb)
        self._linearised.check_assumptions()
        self._identity = Identity(self._module, Probe.like(self._module, first))
        examples = self._linearised.collect(batches, "train", count_of(train))
        labels = self._linearised.labels(examples, "train")
        if labels is None:
            raise InputError("train has no labels; give a pair of inputs and labels, or a loader of such pairs")
        self._labels, self._train = labels, self._linearised.jacobian(examples, "train", "train")
        self._check_used()
        self._rows = _native.Rows(self._train, self._memory_gb, None, None)
        noise = 1.0 if is_classification else noise
        self._sds = (noise, prior) if noise and prior else self._evidence.maximise(noise, prior)
        if not (noise and prior):
            warn(self._evidence.warnings(self._sds))
        if is_classification and prior is None:
            self._check_probabilities(examples)

    @property
    def noise_sd(self) -> float | None:
        """σ. None for a classification. A new value holds for the calls that follow."""
        return None if self._linearised.is_classification else self._sds[0]

    @noise_sd.setter
    def noise_sd(self, value: float) -> None:
        if self._linearised.is_classification:
            raise InputError("a classification has no noise_sd")
        self._sds = _positive(value, "noise_sd"), self._sds[1]

    @property
    def prior_sd(self) -> float:
        """λ. A new value holds for the calls that follow."""
        return self._sds[1]

    @prior_sd.setter
    def prior_sd(self, value: float) -> None:
        self._sds = self._sds[0], _positive(value, "prior_sd")

    def _check_probabilities(self, examples: list[Batch]) -> None:
        """With few examples, the evidence may choose a prior so wide that it blurs the classes."""
        step = -(-len(self._labels) // CHECKED_EXAMPLES)
        starts = itertools.accumulate(map(len, examples), initial=0)
        some = [batch[-start % step :: step] for batch, start in zip(examples, starts, strict=False)]
        warn_if_blurred(self._predict(filter(len, some), 0), self._labels[::step, 0], self.prior_sd)

    def _check_used(self) -> None:
        kept = [part.kept for part in self._train.parts if part.kept is not None]
        used = {name for blocks in kept or [self._train.parts[0].blocks()] for name in blocks}
        unused = [name for name in self._module.weights if name not in used]
        if not used:
            raise InputError("the model's outputs do not depend on the chosen weights")
        if unused:
            named = ", ".join(unused[:3]) + (f" and {len(unused) - 3} more" if unused[3:] else "")
            warn([f"no gradient reaches {named}, as when a layer is unused or runs under a reentrant checkpoint"])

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
        squares = sum(float(own.detach().cpu().double().square().sum()) for own in self._module.weights.values())
        with call() as how:
            return self._rows.evidence(how, self._linearised.likelihood, self._train.outputs, self._labels, squares)

    @property
    def log_evidence(self) -> float:
        """The Laplace approximation of the log marginal likelihood, with the weights held where they are."""
        warn(self._evidence.warnings(self._sds))
        return self._evidence.at(self._sds)

    @cached_property
    def _own_plugins(self) -> list[Any]:
        return [last_layer(self._module, self._train, self._memory_gb), subnetwork(self._train)]

    def _test_rows(self, inputs: Any, given: Any, name: str, seed: int | None) -> tuple[_native.Rows, Array]:
        """Also gives the outputs. Without a `seed`, any labels are ignored."""
        examples = self._linearised.examples(inputs, given, name)
        labels = None if seed is None else self._linearised.labels(examples, name)
        rows = self._linearised.jacobian(examples, "test", name)
        outputs, residuals, classes = rows.outputs, None, None
        if labels is not None and seed is not None and self.noise_sd is None:
            classes = outputs, labels[:, 0].astype(int).tolist(), seed
        elif labels is not None:
            residuals = (labels - outputs).ravel()
        return _native.Rows(rows, self._memory_gb, residuals, classes), outputs

    def _problem(self, test: _native.Rows, reference: Any) -> _native.Comparison:
        rows = None if reference is None else self._test_rows(reference, None, "reference", None)[0]
        return self._rows.at(test, rows, self._linearised.likelihood, self._sds)

    def _comparison(self, test: _native.Rows, outputs: Array, reference: Any) -> NetworkComparison:
        native = self._problem(test, reference)
        weights = self._linearised.likelihood.test_weights()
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
            projections: Any that need no labels, "last-layer", "subnetwork", or a `trajectory(...)`.
            against: Other methods to rank, by name. Each is a `Posterior`, or a pair as `score_gaussian` takes it.
        """
        usual = [*USUAL, *([] if reference is None else ["optimal-reference"])]
        self._identity.check()
        kinds = _NetworkKinds(self)
        named: Any = usual if projections is None else projections
        keys = {
            "title": "Subspaces of the weights",
            "k": k,
            "trials": trials,
            "seed": whole_number(seed, "seed", 0),
            "tolerance": tolerance,
            "metrics": [metrics] if isinstance(metrics, str) else metrics,
            "memory_gb": self._memory_gb,
            "projection": kinds.tables(named),
            "data": {},
        }
        # A loader is read only once, since it may shuffle.
        settings, examples = as_json(keys), self._linearised.examples(x_test, y_test, "x_test")
        comparison = self.at(examples, reference=reference, seed=seed)

        def gaussian(other: Any) -> Gaussian:
            if not isinstance(other, Posterior):
                return comparison._of_rows(other)
            if comparison._outputs.size > _native.largest_square(self._memory_gb):
                raise InputError(
                    "its joint covariance would not fit in memory_gb; give its predict's mean and covariance"
                )
            return comparison._of_rows(other._gaussian(examples))

        others = labelled(against, gaussian)
        with call() as how:
            outcome = _native.compare(how, kinds.native(), settings, {}, comparison._native, others)
        return conclude(*outcome)

    def predict(self, x: Any, *, seed: int = 0) -> Prediction:
        """The exact posterior's prediction of any number of examples. `seed` is for the class probabilities."""
        self._identity.check()
        return self._predict(read(x, None, "x", self._linearised.arity), whole_number(seed, "seed", 0))

    def _predict(self, batches: Iterable[Batch], seed: int) -> Prediction:
        outputs = self._linearised.outputs
        # With more rows than weights, the engine would factorise the larger of the two Gram matrices.
        most = max(1, min(QUERY_ROWS, max(self._module.size, QUERY_ROWS // 8)) // outputs)
        means, blocks, warnings = [], [], []

        def predict_all(parts: list[Part]) -> None:
            rows = Jacobian(parts, outputs)
            with call() as how:
                own, warning = self._rows.blocks(how, _native.Rows(rows, self._memory_gb, None, None), self._sds)
            means.append(rows.outputs)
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
        return Prediction(np.concatenate(means), np.concatenate(blocks), self.noise_sd, seed)

    def fit(self, projection: Projection, k: int, *, reference: Any = None, seed: int = 0, **options: Any) -> Posterior:
        """The posterior in one subspace, to deploy. `options` are the projection's, and `seed` that of its draw."""
        self._identity.check()
        kinds, sizes = _NetworkKinds(self), (whole_number(k, "k", 1), whole_number(seed, "seed", 0))
        keys, known = kinds.table(projection) | options, kinds.native()
        if known.is_yardstick(as_json(keys)):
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
        return Posterior(self._identity, name, basis, root, (self.noise_sd, self.prior_sd), seed)

    def __repr__(self) -> str:
        return f"<subspan.torch.Network: {len(self._labels):,} training examples, {self.weight_count:,} weights>"
