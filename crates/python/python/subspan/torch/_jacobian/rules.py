"""The fast rules: a layer's blocks from its input and the gradients at its output.

Each takes the layer, its input for n examples, and gradients of n × r × the rest of its output's shape. Both of those
have an axis after n, or r, for the runs of the layer's first axis that belong to one example.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .blocks import Block, Explicit, Lookup, Outer

Rule = Callable[[Any, Tensor, Tensor], dict[str, Block]]


def _dense_layer(gradients: Tensor, inputs: Tensor) -> dict[str, Block]:
    return {"weight": Outer(gradients, inputs), "bias": Explicit(gradients.sum(2))}


def _linear(_: nn.Linear, inputs: Tensor, gradients: Tensor) -> dict[str, Block]:
    return _dense_layer(gradients.flatten(2, -2), inputs.flatten(1, -2))


def _convolution(layer: nn.Conv2d, inputs: Tensor, gradients: Tensor) -> dict[str, Block]:
    # One dimension is two, of which the first has the length 1.
    lacking, images = 2 - len(layer.kernel_size), inputs.flatten(0, 1)
    settings: list[Any] = [(1, layer.kernel_size), (1, layer.dilation), (0, layer.padding), (1, layer.stride)]
    patches = functional.unfold(
        images[:, :, None] if lacking else images, *((neutral,) * lacking + own for neutral, own in settings)
    )
    patches = patches.transpose(1, 2).reshape(len(inputs), -1, patches.shape[1])
    return _dense_layer(gradients.flatten(4).transpose(3, 4).flatten(2, 3), patches)


def _embedding(layer: nn.Embedding, inputs: Tensor, gradients: Tensor) -> dict[str, Block]:
    indices, gradients = inputs.flatten(1).long(), gradients.flatten(2, -2)
    if layer.padding_idx is not None:
        gradients = gradients * (indices != layer.padding_idx)[:, None, :, None]
    return {"weight": Lookup(gradients.contiguous(), indices, layer.num_embeddings)}


def _layer_norm(layer: nn.LayerNorm, inputs: Tensor, gradients: Tensor) -> dict[str, Block]:
    normalised = functional.layer_norm(inputs, layer.normalized_shape, eps=layer.eps)[:, None]
    terms = {"weight": gradients * normalised, "bias": gradients}
    return {name: Explicit(own.flatten(2, -1 - len(layer.normalized_shape)).sum(2)) for name, own in terms.items()}


def _channel_norm(layer: nn.GroupNorm | nn.BatchNorm2d, inputs: Tensor, gradients: Tensor) -> dict[str, Block]:
    if isinstance(layer, nn.GroupNorm):
        normalised = functional.group_norm(inputs.flatten(0, 1), layer.num_groups, eps=layer.eps)
    else:
        mean, variance = (own.to(inputs.device) for own in (layer.running_mean, layer.running_var) if own is not None)
        normalised = functional.batch_norm(inputs.flatten(0, 1), mean, variance, eps=layer.eps)
    terms = {"weight": gradients * normalised.reshape(inputs.shape)[:, None], "bias": gradients}
    return {name: Explicit(own[..., None].flatten(4).sum((2, 4))) for name, own in terms.items()}


RULES: dict[type[nn.Module], Rule] = {
    nn.Linear: _linear,
    nn.Conv1d: _convolution,
    nn.Conv2d: _convolution,
    nn.Embedding: _embedding,
    nn.LayerNorm: _layer_norm,
    nn.GroupNorm: _channel_norm,
    nn.BatchNorm1d: _channel_norm,
    nn.BatchNorm2d: _channel_norm,
    nn.BatchNorm3d: _channel_norm,
}


def rule_for(layer: nn.Module) -> Rule | None:
    """Only where it is known to hold: for PyTorch's own `forward`, with plain settings."""
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        if layer.groups != 1 or layer.padding_mode != "zeros" or isinstance(layer.padding, str):
            return None
    if getattr(layer, "scale_grad_by_freq", False) or not getattr(layer, "track_running_stats", True):
        return None
    own = getattr(layer.forward, "__func__", None)
    return next((rule for kind, rule in RULES.items() if isinstance(layer, kind) and own is kind.forward), None)


def is_batched(layer: nn.Module, inputs: Tensor, count: int) -> bool:
    """Whether the input's first axis may hold `count` examples in turn."""
    own_axes = len(getattr(layer, "normalized_shape", ())) or int(isinstance(layer, nn.Linear))
    if isinstance(layer, nn.Conv1d | nn.Conv2d):
        own_axes = 1 + len(layer.kernel_size)
    return inputs.ndim > own_axes and inputs.numel() > 0 and len(inputs) % count == 0


def summed(uses: list[Block]) -> Block | None:
    """The block of a weight that is used several times, unless the uses are of different forms."""
    first = uses[0]
    if any(type(use) is not type(first) for use in uses):
        return None
    if isinstance(first, Explicit):
        return Explicit(torch.stack([use.parts[0] for use in uses]).sum(0)) if uses[1:] else first
    gradients, inputs = first.parts
    if uses[1:]:
        gradients, inputs = (torch.cat([use.parts[part] for use in uses], 2 - part) for part in (0, 1))
    return Lookup(gradients, inputs, first.height) if isinstance(first, Lookup) else Outer(gradients, inputs)
