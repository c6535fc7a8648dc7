"""The projections that only a network has."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ... import _native
from ..._arguments import Array, columns, finite
from ..._calls import call
from ..._errors import InputError
from ..._options import Options
from ..._plugins import Plugin
from ..._view import View
from .._curvature.axes import Axes
from .._curvature.kronecker import axis_squares, largest, layer_axes
from .._curvature.passes import Passes
from .._curvature.subspaces import Kronecker
from .._data.batches import Batch
from .._jacobian.rows import Rows
from .._model.choice import plain_name
from .._model.isolation import isolated
from .._model.model import Model
from .jacobian import Jacobian

Checkpoint = Mapping[str, Tensor] | nn.Module | Tensor | Array | str | os.PathLike[str]


def _plugin(name: str, basis: Callable[[int], Array], largest_k: int | None, is_elsewhere: bool = False) -> Plugin:
    def function(view: View, k: int, rng: np.random.Generator) -> Array:
        return basis(k)

    reads = [] if is_elsewhere else ["train_inputs"]
    declared = {"reads": reads, "nested": True, "made_elsewhere": is_elsewhere, "largest_k": largest_k}
    return Plugin(function, name, False, Options({}, []), False, **declared)  # type: ignore[arg-type]


@isolated
def last_layer(model: Model, train: Jacobian, memory_gb: float) -> Plugin:
    """PCA within the last layer. With all of that layer's weights it is the usual last-layer posterior."""
    head = Jacobian(train.parts, train.block, model.last_layer(train.parts[0].batch, set(train.parts[0].blocks())))
    rows = _native.Rows(head, memory_gb)

    def basis(k: int) -> Array:
        with call() as how:
            axes, out = rows.principal_axes(how, k), np.zeros((model.size, k), order="F")
        for name, place in head.columns.items():
            out[model.columns[name]] = axes[place]
        return out

    return _plugin("last-layer", basis, head.shape[1])


def subnetwork(train: Jacobian) -> Plugin:
    """Under a diagonal Laplace, the weights of largest variance are those that the training rows constrain least."""
    order = cache(lambda: np.argsort(train.squares(), kind="stable"))

    def basis(k: int) -> Array:
        out = np.zeros((train.shape[1], k), order="F")
        out[order()[:k], range(k)] = 1
        return out

    return _plugin("subnetwork", basis, None)


def kronecker(new_passes: Callable[[], Passes], test: list[Batch]) -> Plugin:
    """The Kronecker subspace alone, with its axes in order. It is scored by its images, at the `test` examples."""

    @cache
    def ranked() -> tuple[Passes, Axes, Tensor]:
        passes = new_passes()
        sample = passes.sample().inputs.batches
        axes = layer_axes(passes, sample)
        return passes, axes, axis_squares(passes, sample, axes)

    def first(k: int) -> tuple[Kronecker, Tensor]:
        """Also gives each axis's place in it."""
        chosen, order = largest(ranked()[2], k).sort()
        return Kronecker(ranked()[1], chosen), order.argsort()

    @isolated
    def basis(k: int) -> Array:
        subspace, places = first(k)
        return subspace.basis()[:, places.cpu().numpy()]

    @isolated
    def images(k: int) -> tuple[Array, Array]:
        (subspace, places), passes = first(k), ranked()[0]
        linearised, train = passes.linearised, list[Tensor]()

        def of(rows: Rows) -> Tensor:
            unordered = subspace.images(subspace.axes.rotated(rows.blocks), rows.r, len(rows.batch), torch.float64)
            return unordered[places].transpose(0, 2).flatten(0, 1)

        def add(rows: Rows) -> None:
            train.append(of(rows))
            # The triangle of a QR has the same Gram matrix, for its first columns too.
            if sum(map(len, train)) > 3 * k:
                train[:] = [torch.linalg.qr(torch.cat(train), "r")[1]]

        passes.over_all("the Kronecker subspace", add, k)
        test_rows = linearised.stream(test, "x_test", passes.r, linearised.test_combine(passes.noise_ratios), k)
        return torch.cat(train).cpu().numpy(), torch.cat(list(map(of, test_rows))).cpu().numpy()

    return replace(_plugin("kronecker", basis, None), images=images if test else None)


def checked_basis(given: Array | Tensor, model: Model) -> Array:
    basis = columns(given.detach().cpu().double() if isinstance(given, Tensor) else given, "the basis")
    if len(basis) != model.size:
        raise InputError(f"the basis has {len(basis)} rows, but the network has {model.size} weights")
    return basis


def given_basis(given: Array | Tensor, model: Model) -> Plugin:
    """Its first k columns, as they are."""
    basis = checked_basis(given, model)
    return _plugin("custom", lambda k: basis[:, :k], basis.shape[1], is_elsewhere=True)


@dataclass(frozen=True)
class Trajectory:
    iterates: list[Mapping[str, Tensor] | Array]

    def plugin(self, model: Model, name: str) -> Plugin:
        iterates = np.empty((len(self.iterates), model.size))
        for index, (out, iterate) in enumerate(zip(iterates, self.iterates, strict=True)):
            out[:] = _flat(iterate, model, f"checkpoints[{index}]")
        # From the first, so that weights that never moved give exactly 0.
        iterates -= iterates[0].copy()
        iterates -= iterates.mean(0)
        if not iterates.any():
            raise InputError("the checkpoints are all the same; a state_dict() must be copied as it is saved")
        rows = _native.Rows.held(iterates)
        with call() as how:
            rank = min(len(rows.singular_values(how)), len(iterates) - 1)

        def basis(k: int) -> Array:
            with call() as how:
                return rows.principal_axes(how, k)

        return _plugin(name, basis, rank, is_elsewhere=True)


def _flat(iterate: Mapping[str, Tensor] | Array, model: Model, name: str) -> Array:
    if isinstance(iterate, Mapping):
        iterate = {plain_name(key): value for key, value in iterate.items()}
        for key, weight in model.weights.items():
            if getattr(iterate.get(plain_name(key)), "shape", None) != weight.shape:
                raise InputError(f"{name} has no {key} of the shape {tuple(weight.shape)}")
        iterate = np.concatenate([iterate[plain_name(key)].double().numpy().ravel() for key in model.weights])
    if iterate.shape != (model.size,):
        raise InputError(f"{name} has the shape {iterate.shape}, but the network has {model.size} weights")
    return finite(iterate, name, 1)


def _iterate(checkpoint: Any, name: str) -> Mapping[str, Tensor] | Array:
    if isinstance(checkpoint, str | os.PathLike):
        try:
            checkpoint = torch.load(checkpoint, map_location="cpu", weights_only=True)
        except Exception as error:
            raise InputError(f"{name}: {checkpoint} is not a saved state_dict(): {error}") from None
    if isinstance(checkpoint, nn.Module):
        checkpoint = checkpoint.state_dict()
    if isinstance(checkpoint, Mapping):
        return {key: value.detach().to("cpu", copy=True) for key, value in checkpoint.items() if torch.is_tensor(value)}
    return finite(checkpoint.detach().cpu().double() if isinstance(checkpoint, Tensor) else checkpoint, name, 1).copy()


def trajectory(checkpoints: Iterable[Checkpoint]) -> Trajectory:
    """The projection onto the principal axes of saved iterates, about their mean. n iterates give k up to n − 1.

    Each is a `state_dict()`, the path of a saved one, a model, or the chosen weights as one flat vector.
    """
    if isinstance(checkpoints, str | Mapping) or not isinstance(checkpoints, Iterable):
        raise InputError("checkpoints must be a list, with an item for each iterate")
    iterates = [_iterate(each, f"checkpoints[{index}]") for index, each in enumerate(checkpoints)]
    if len(iterates) < 2:
        raise InputError(f"checkpoints has {len(iterates)} iterates; give at least 2")
    return Trajectory(iterates)


Projection = str | Callable[..., Any] | Mapping[str, Any] | Trajectory | Array | Tensor
