"""The change in all of a batch's outputs along one direction of the weights, at the cost of a few forward passes."""

import threading
import warnings
from collections.abc import Callable, Mapping

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..._errors import InputError
from ..._native import check_interrupted
from .._data.batches import Batch
from .._model.check import normals
from .._model.errors import unless_refused
from .._model.model import Model

Direction = Mapping[str, Tensor]
"""A change in each chosen weight, on its device and in its dtype."""

# Differences cross some kinks, so their gap to autograd may be this share.
TOLERANCE = 0.05
# PyTorch has one level of forward mode for the whole process.
_FORWARD_MODE = threading.RLock()


def as_direction(model: Model, flat: Tensor) -> Direction:
    parts = zip(model.weights.items(), model.columns.values(), strict=True)
    return {
        name: flat[columns].view(weight.shape).to(weight.dtype).to(weight.device) for (name, weight), columns in parts
    }


def _by_forward_mode(model: Model, batch: Batch, direction: Direction) -> Tensor:
    with (
        model.private_copy(needs_second_derivatives=True) as copy,
        _FORWARD_MODE,
        torch.no_grad(),
        forward_ad.dual_level(),
    ):
        duals = {name: forward_ad.make_dual(weight.detach(), direction[name]) for name, weight in copy.weights.items()}
        with copy.standing_in(duals):
            outputs, change = forward_ad.unpack_dual(model.run(copy, batch, is_repeat=True).outputs)
        return torch.zeros_like(outputs) if change is None else change


def _by_differences(model: Model, batch: Batch, direction: Direction) -> Tensor:
    """For a model with a function that has no forward mode, such as a user's own `autograd.Function`."""
    length = sum(float(part.float().square().sum()) for part in direction.values()) ** 0.5
    step, ends = model.eps ** (1 / 2.5) * (model.squared_weights() ** 0.5 or 1) / (length or 1), []
    with model.private_copy() as copy, torch.no_grad():
        for sign in (1, -1):
            with copy.standing_in(
                {name: weight + sign * step * direction[name] for name, weight in copy.weights.items()}
            ):
                ends.append(model.run(copy, batch, is_repeat=True).outputs)
    return (ends[0] - ends[1]) / (2 * step)


def checked_way(model: Model, few: Batch) -> Callable[[Batch, Direction], Tensor]:
    """The first way whose change agrees with autograd's gradient on these examples. It gives n×C on the CPU."""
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

        def change(batch: Batch, direction: Direction, way: Callable[..., Tensor] = way) -> Tensor:
            check_interrupted()
            return way(model, batch, direction).cpu().to(model.working_dtype)

        with unless_refused(), warnings.catch_warnings():
            # PyTorch sets forward mode up with a function of its own that it has deprecated.
            warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
            found = change(few, direction).double()
            if abs(float((found * mix).sum()) - expected) <= max(TOLERANCE, model.precision) * float(found.norm()):
                return change
    raise InputError(
        "the model's outputs have positions, which are predicted by forward mode, but neither that nor differences "
        "agree with its gradients; give its custom functions a jvp"
    )
