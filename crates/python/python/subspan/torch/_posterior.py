"""A posterior to deploy, and to build on."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._arguments import Array, FilePath, whole_number
from .._errors import InputError, warn
from .._experiments import Sd
from . import _file
from ._analysis.audit import Audit, Search, room_for
from ._curvature.covariance import Covariance
from ._curvature.passes import Curvature, Passes
from ._curvature.subspaces import Dense, Kronecker, Subspace
from ._curvature.sums import Evidence, Sds, Sums, kronecker_sums
from ._data.batches import Batch, read
from ._data.ranks import Ranks
from ._jacobian.blocks import ALL
from ._jacobian.gradients import Rows
from ._jacobian.linearised import Linearised, peeked
from ._model.identity import Identity, Probe, has_first_checksum
from ._model.model import Module
from ._prediction import Link, Prediction, checked_link
from ._settings import LIKELIHOODS, USUAL_MEMORY_GB, changed_sds, check_memory, chosen_sds, positive, usable_bytes
from ._tuning import Tuner

# The size of the Kronecker subspace that steers the audit of a dense basis.
STEERING_K = 2000


class Posterior:
    """A network's posterior in a subspace of its weights. It holds the model, and none of the training data."""

    projection: str
    """The name of the projection that gave its subspace."""

    def __init__(self, identity: Identity, likelihood: str, projection: str, covariance: Covariance, seed: int) -> None:
        self._identity, self._module, self._likelihood = identity, identity.module, likelihood
        self.projection, self._covariance, self._seed = projection, covariance, seed
        self._linearised: Linearised | None = None

    @property
    def noise_sd(self) -> float | None:
        """σ, the sd of the labels' noise. None unless the likelihood is "regression"."""
        return self._covariance.sds[0] if self._likelihood == "regression" else None

    @property
    def prior_sd(self) -> float:
        """λ, the sd of the prior on each weight."""
        return self._covariance.sds[1]

    @property
    def k(self) -> int:
        """The size of its subspace."""
        return self._covariance.subspace.k

    @property
    def basis(self) -> Array:
        """d×k. Its rows are the chosen weights, flattened in the model's order. Kronecker's is formed only for this."""
        check_memory(self.k * self._module.size, "the basis")
        return self._covariance.subspace.basis()

    @property
    def remainder(self) -> bool:
        """Whether each axis outside the subspace has a variance of its own."""
        return self._covariance.has_remainder

    def _evidence(self) -> Evidence:
        self._identity.check()
        return Evidence(self._covariance.sums, self._covariance.subspace, self._likelihood)

    @property
    def log_evidence(self) -> float:
        """The Laplace approximation of the log marginal likelihood, with this posterior's curvature."""
        return self._evidence().own(self.remainder).at(self._covariance.sds)

    @property
    def log_evidence_bounds(self) -> tuple[float, float]:
        """The exact posterior's log evidence lies between these."""
        lower, upper = self._evidence().bounds()
        return lower.at(self._covariance.sds), upper.at(self._covariance.sds)

    def _read(self, x: Any, name: str) -> tuple[Linearised, Iterable[Batch]]:
        self._identity.check()
        self._covariance.follow_model()
        if self._linearised is not None:
            return self._linearised, read(x, None, name, self._linearised.arity)
        probe = self._identity.probe
        first, batches = peeked(x, name, probe.inputs.arity if probe else self._module.required_inputs)
        self._linearised = Linearised(self._module, self._likelihood, first, name, USUAL_MEMORY_GB)
        self._linearised.arity = probe.inputs.arity if probe else first.arity
        self._identity.probe = probe or Probe.like(self._module, first)
        return self._linearised, batches

    def _rows(self, x: Any) -> Iterator[Rows]:
        linearised, batches = self._read(x, "x")
        return linearised.stream_as("outputs", batches, "x")

    def _noise_sds(self, variances: Iterable[Tensor | None]) -> float | Array | None:
        own = [part for part in variances if part is not None]
        return torch.cat(own).sqrt().numpy() if own else self.noise_sd

    def predict(self, x: Any, *, joint: bool = False, link: Link = "mc") -> Prediction:
        """At any number of examples: a tensor, a dict of tensors or a loader.

        Args:
            joint: Whether to give `joint_covariance` too.
            link: How a classifier's probabilities are found: "mc" by draws, or "probit" by a formula.
        """
        link, kept, parts = checked_link(link), [], []
        for rows in self._rows(x):
            parts.append((rows.outputs, self._covariance.of_examples(rows).cpu().double(), rows.noises))
            if joint:
                kept.append(rows)
                check_memory(
                    4 * (len(rows.outputs[0]) * sum(len(own.batch) for own in kept)) ** 2, "the joint covariance"
                )
        means, covariances, noises = zip(*parts, strict=True)
        whole = self._covariance.joint(kept).cpu().numpy() if joint else None
        mean, covariance = torch.cat(means).numpy(), torch.cat(covariances).numpy()
        return Prediction(mean, covariance, self._noise_sds(noises), self._seed, link, whole)

    def module(self) -> nn.Module:
        """A module that takes the model's inputs, and gives the tensors `(mean, covariance)` of `predict`.

        They are on the model's device, and differentiable in the inputs. No gradient reaches the model's weights.
        """
        return _Predictor(self)

    def sample_weights(self, n: int, seed: int = 0) -> Array:
        """n×d draws of the chosen weights, flattened in the model's order, around the trained ones."""
        n, seed = whole_number(n, "n", 1), whole_number(seed, "seed", 0)
        check_memory(2 * n * self._module.size, f"{n:,} draws of the weights")
        self._identity.check()
        self._covariance.follow_model()
        trained = self._module.flat_weights()
        return torch.cat([(trained + own).cpu() for own in self._covariance.draws(n, seed)]).numpy()

    def sample(self, x: Any, n: int, seed: int = 0) -> Array:
        """n×m×C outputs of the linearised network, without noise, at the weights of `sample_weights(n, seed)`."""
        n, seed = whole_number(n, "n", 1), whole_number(seed, "seed", 0)
        linearised, batches = self._read(x, "x")
        examples = list(batches)
        check_memory(2 * n * sum(map(len, examples)) * linearised.outputs, f"{n:,} draws of the outputs")

        def outputs(changes: Tensor, rows: Rows) -> Tensor:
            moved = rows.times(changes, self._module.columns).T.cpu()
            return rows.outputs + moved.reshape(-1, *rows.outputs.shape)

        draws = self._covariance.draws(n, seed)
        parts = ([outputs(own, rows) for rows in linearised.stream_as("outputs", examples, "x")] for own in draws)
        return torch.cat([torch.cat(own, 1) for own in parts]).numpy()

    def _with(self, sums: Sums, sds: Sds) -> "Posterior":
        covariance = Covariance(self._covariance.subspace, sums, sds, self.remainder)
        covariance.warn_of_rounding()
        other = Posterior(self._identity, self._likelihood, self.projection, covariance, self._seed)
        other._linearised = self._linearised
        return other

    def with_sds(self, *, prior_sd: Sd | None = None, noise_sd: Sd | None = None) -> "Posterior":
        """Another posterior, with no pass over the data. An sd left out stays, and "auto" is by the evidence."""
        noise, prior = changed_sds(self._likelihood, self._covariance.sds, noise_sd, prior_sd)
        try:
            sds = chosen_sds(noise, prior, lambda: self._evidence().own(self.remainder))
        except AttributeError as error:
            raise InputError(f"{error}; give numbers, or use tuned") from None
        return self._with(self._covariance.sums, sds)

    def tuned(self, validation: Any) -> "Posterior":
        """Another posterior, with the sds that give these labelled examples their lowest NLL."""
        return self._tuned(validation, None if self._likelihood == "regression" else 1.0, None, Ranks(False))

    def _tuned(self, validation: Any, noise: float | None, prior: float | None, ranks: Ranks) -> "Posterior":
        with ranks.together():
            linearised, batches = self._read(validation, "validation")
            examples = list(batches)
            linearised.required_labels(examples, "validation")
        tuner = Tuner(self._covariance, linearised, examples, ranks, self._seed)
        return self._with(self._covariance.sums, tuner.best(noise, prior))

    def conditioned(self, x: Any) -> "Posterior":
        """Another posterior that has also seen these inputs, in the same subspace. The mean stays the network's own.

        It keeps its evidence if their labels come with them.
        """
        linearised, batches = self._read(x, "x")
        passes = Passes(linearised, x, iter(batches), Ranks(False), self._seed, "x")
        own = self._covariance
        return self._with(own.sums + Sums.over(passes, own.subspace, passes.count or 0), own.sds)

    def audit(
        self,
        train: Any,
        x: Any,
        tolerance: float = 0.01,
        *,
        max_passes: int = 50,
        memory_gb: float = USUAL_MEMORY_GB,
        distributed: bool = True,
    ) -> Audit:
        """Bounds the exact posterior's covariance at a few examples, and says how close this posterior is to that.

        Args:
            train: The training examples. Every pass must give the same ones, in any order.
            x: The examples to audit. Each of their outputs takes 16 vectors of d numbers at least.
            tolerance: It stops once each example's upper variances are within this share of its lower ones.
            max_passes: Or else after this many passes, with a warning. The bounds hold wherever it stops.
            memory_gb: The most memory that it may use. With less, it may take more passes.
            distributed: Whether, under `torch.distributed`, every rank makes this call with its own share of `train`.
        """
        tolerance, most = positive(tolerance, "tolerance"), whole_number(max_passes, "max_passes", 1)
        ranks, usable = Ranks(distributed), usable_bytes(positive(memory_gb, "memory_gb"))
        with ranks.together():
            linearised, batches = self._read(x, "x")
            examples = list(batches)
            room = room_for(sum(map(len, examples)) * linearised.outputs, self._module.size, usable)
            own, audited = self.predict(examples), list(self._rows(examples))
        if any(mean.shape != own.mean.shape or not np.allclose(mean, own.mean) for mean in ranks.gathered(own.mean)):
            raise InputError("the ranks audit different examples; give every rank the same x")
        passes = Passes(linearised, train, read(train, None, "train", linearised.arity), ranks, self._seed)
        sds, steering, curvature = self._covariance.sds, self._steering(passes), Curvature(passes, "the audit")
        weights = torch.cat([linearised.weights(rows.outputs, rows.noises, "test") for rows in audited]).numpy()
        search = Search(curvature, torch.cat(list(map(self._dense, audited))), sds, weights)
        bounds, tally = search.run(steering.times, tolerance, most, room), self._covariance.sums.tally
        if tally and curvature.tally and not curvature.tally.matches(tally, self._module.precision):
            warn(["train's examples are not those of the fit, so the bounds are on the exact posterior of other data"])
        return Audit(bounds, passes.done, (own.mean, own.covariance), sds[0], weights)

    def _dense(self, rows: Rows) -> Tensor:
        """n × C × d."""
        out = torch.zeros(len(rows.batch) * rows.r, self._module.size, dtype=torch.float64, device=self._module.store)
        for name, block in rows.blocks.items():
            out[:, self._module.columns[name]] = block.dense(ALL, ALL)
        return out.view(len(rows.batch), rows.r, -1)

    def _steering(self, passes: Passes) -> Covariance:
        """A Kronecker posterior to precondition the audit: this one, or else a new one."""
        if isinstance(self._covariance.subspace, Kronecker):
            return self._covariance
        subspace, sums = kronecker_sums(passes, *passes.sample(), min(STEERING_K, self._module.size))
        passes.held = None
        return Covariance(subspace, sums, self._covariance.sds, has_remainder=True)

    def save(self, file: FilePath) -> None:
        """Writes an `.npz` file without pickles, whole or not at all. It replaces no file but an earlier posterior."""
        probe, own = self._identity.probe, self._covariance
        is_first = not own.is_from_sums and self._likelihood != "heteroscedastic"
        arrays = {
            **(probe.arrays() if probe else {}),
            "likelihood": self._likelihood,
            "noise_sd": own.sds[0],
            "prior_sd": own.sds[1],
            "projection": self.projection,
            "seed": self._seed,
            "parameters": list(self._module.weights),
            "checksum": self._identity.checksum,
            **own.subspace.arrays(),
            **({"covariance_root": own.root} if is_first else own.sums.arrays() | {"remainder": own.has_remainder}),
        }
        _file.write(file, 1 if is_first else 2, arrays)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_linearised": None}

    def __repr__(self) -> str:
        remainder = ", with its remainder" if self.remainder else ""
        return f"<subspan.torch.Posterior: {self.projection} at k = {self.k}{remainder}>"


class _Predictor(nn.Module):
    """The model is no submodule of it, so that `to`, `train` and an optimiser leave that alone."""

    def __init__(self, posterior: Posterior) -> None:
        super().__init__()
        self.posterior = posterior

    def forward(self, *inputs: Any, **named: Tensor) -> tuple[Tensor, Tensor]:
        given = dict(inputs[0]) if len(inputs) == 1 and isinstance(inputs[0], Mapping) else dict(enumerate(inputs))
        if (inputs and named) or not all(isinstance(own, Tensor) for own in (given | named).values()):
            raise InputError("give the model's inputs as tensors, either all by position or all by name")
        # Reading checks them, but cuts them off from their gradients.
        linearised, batches = self.posterior._read((named or (given if 0 not in given else inputs),), "x")
        examples = list(batches)
        if torch.is_grad_enabled() and any(own.requires_grad for own in (given | named).values()):
            examples = [Batch({key: (given | named)[key] for key in examples[0].inputs})]
        covariance = self.posterior._covariance
        parts = [(rows.mean, covariance.of_examples(rows)) for rows in linearised.stream_as("outputs", examples, "x")]
        mean, covariances = map(torch.cat, zip(*parts, strict=True))
        dtype = covariance.module.working_dtype
        return mean.to(dtype), covariances.to(mean.device, dtype)


def _identity_for(model: nn.Module, arrays: Mapping[str, Any], file: FilePath) -> Identity:
    names, checksum, probe = list(map(str, arrays["parameters"])), str(arrays["checksum"]), Probe.stored(arrays)
    try:
        module = Module(model, names)
    except InputError as error:
        raise InputError(f"{file} was fitted for another model: {error}") from None
    identity = Identity(module, probe)
    if identity.checksum != checksum and not (probe is None and has_first_checksum(model, checksum)):
        raise InputError(f"{file} was fitted for a model with other weights; load those into it first")
    if probe and not probe.fits(module, with_slopes=True):
        raise InputError(
            f"{file} was fitted for a model with these weights that computed another function; "
            "give this one the same adapter, scale and other settings"
        )
    return identity


def _stored(arrays: Mapping[str, Any], identity: Identity) -> Posterior:
    module, (noise_sd, prior_sd) = identity.module, (float(arrays[name]) for name in ("noise_sd", "prior_sd"))
    is_finite = all(
        np.isfinite(own).all() for name, own in arrays.items() if own.dtype.kind == "f" and "probe" not in name
    )
    if not (is_finite and min(noise_sd, prior_sd) > 0 <= int(arrays["seed"])):
        raise ValueError("a number is out of range")
    subspace: Subspace
    if "basis" in arrays:
        subspace = Dense(module, arrays["basis"].reshape(module.size, -1).astype(np.float64, copy=False))
    else:
        subspace = Kronecker.stored(module, arrays)
    likelihood, sds = LIKELIHOODS[LIKELIHOODS.index(str(arrays["likelihood"]))], (noise_sd, prior_sd)
    if arrays["format_version"] == 1:
        root = arrays["covariance_root"].reshape(subspace.k, subspace.k).astype(np.float64, copy=False)
        if np.tril(root, -1).any():
            raise ValueError("covariance_root is not triangular")
        covariance = Covariance(subspace, root, sds)
    else:
        has_remainder = bool(arrays["remainder"]) and isinstance(subspace, Kronecker)
        covariance = Covariance(subspace, Sums.stored(arrays, subspace), sds, has_remainder)
    return Posterior(identity, likelihood, str(arrays["projection"]), covariance, int(arrays["seed"]))


def load(file: FilePath, model: nn.Module) -> Posterior:
    """Opens a saved posterior. `model` must be the very function that it was fitted for, on any device."""
    arrays = _file.read(file)
    try:
        return _stored(arrays, _identity_for(model, arrays, file))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise InputError(f"{file} is damaged: {error!r}") from None
