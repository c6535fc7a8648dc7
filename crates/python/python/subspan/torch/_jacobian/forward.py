"""The change in all of a batch's outputs along a direction of the weights, at the cost of about one forward pass."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial

import torch
from torch import Tensor

from ..._errors import InputError
from .._data.batches import Batch
from .._model.check import normals
from .._model.errors import unless_refused
from .._model.model import Model

Direction = Mapping[str, Tensor]
"""A change in each chosen weight, on its device and in its dtype."""

Tangent = Callable[[Direction], Tensor]
"""Gives the change in a batch's outputs, n×C."""

# Differences cross some kinks, so their gap to autograd may be this share.
TOLERANCE = 0.05


def as_direction(model: Model, flat: Tensor) -> Direction:
    parts = zip(model.weights.items(), model.columns.values(), strict=True)
    return {
        name: flat[columns].view(weight.shape).to(weight.dtype).to(weight.device) for (name, weight), columns in parts
    }


@contextmanager
def _by_forward_mode(model: Model, batch: Batch) -> Iterator[Tangent]:
    """A backward pass is linear in the gradient that it starts from, and its transpose is forward mode.

    Unlike PyTorch's dual numbers, this runs the model only once for all the directions.
    """
    with model.private_copy(needs_second_derivatives=True) as copy:
        outputs, found = model.run(copy, batch, is_repeat=True).outputs, {}
        start = torch.zeros_like(outputs, requires_grad=True)
        if outputs.requires_grad:
            gradients = torch.autograd.grad(
                outputs, list(copy.weights.values()), start, create_graph=True, allow_unused=True
            )
            pairs = zip(copy.weights, gradients, strict=True)
            found = {name: each.to_dense() for name, each in pairs if each is not None and each.requires_grad}

        def tangent(direction: Direction) -> Tensor:
            along = [direction[name] for name in found]
            return torch.autograd.grad(list(found.values()), start, along, True)[0] if found else start.detach()

        yield tangent


@contextmanager
def _by_differences(model: Model, batch: Batch) -> Iterator[Tangent]:
    """For a model whose backward pass autograd cannot follow, as in a compiled extension."""

    def tangent(direction: Direction) -> Tensor:
        length = sum(float(part.float().square().sum()) for part in direction.values()) ** 0.5
        step, ends = model.eps ** (1 / 2.5) * (model.squared_weights() ** 0.5 or 1) / (length or 1), []
        for sign in (1, -1):
            with copy.standing_in({name: each + sign * step * direction[name] for name, each in copy.weights.items()}):
                ends.append(model.run(copy, batch, is_repeat=True).outputs)
        return torch.div(ends[0] - ends[1], 2 * step)

    with model.private_copy() as copy, torch.no_grad():
        yield tangent


def checked_way(model: Model, few: Batch) -> Callable[[Batch], AbstractContextManager[Tangent]]:
    """The first way to a batch's `Tangent` that agrees with autograd's gradient on these examples."""
    direction = as_direction(model, normals(5, model.size))
    with model.private_copy() as copy:
        outputs = model.run(copy, few, is_repeat=True).outputs
        mix = normals(6, *outputs.shape)
        gradients = torch.autograd.grad(
            outputs, list(copy.weights.values()), mix.to(outputs.dtype).to(outputs.device), materialize_grads=True
        )
    pairs = zip(gradients, direction.values(), strict=True)
    expected = sum(float(model.widened(gradient.to_dense() * part).sum()) for gradient, part in pairs)
    for way in (_by_forward_mode, _by_differences):
        with unless_refused(), way(model, few) as tangent:
            found = tangent(direction).cpu().double()
            if abs(float((found * mix).sum()) - expected) <= max(TOLERANCE, model.precision) * float(found.norm()):
                return partial(way, model)
    raise InputError(
        "the model's outputs have positions, which are predicted by forward mode, but neither that nor differences "
        "agree with its gradients; write the backward pass of its custom functions in PyTorch's own operations"
    )
