"""The fast rules: a weight's block from the arguments of the function that took it, and the gradients at its output.

A rule belongs to one of PyTorch's functions, whichever layer calls it, and takes a `Call` and then that function's own
arguments. It gives nothing where it does not hold. What it gives is checked against autograd.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .blocks import Block, Explicit, Lookup, Outer, Transposed

Found = Iterator[tuple[Tensor, Block]]
"""Each chosen weight among the arguments, with its block."""
Sizes = int | Sequence[int]


@dataclass
class Call:
    """One call of a function. Its output's first axis holds the n examples in turn, each for some number of runs."""

    gradients: Tensor
    """The rows' gradients at its output: n × r × the runs × the output's other axes."""
    by_example: Callable[[Tensor], Tensor]
    """Takes a tensor with that same first axis to n × the runs × its other axes, where the gradients are."""
    is_chosen: Callable[[object], bool]
    biases: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """The rule adds each matrix and its bias, which then share their Kronecker axes."""

    @property
    def output_axes(self) -> int:
        return self.gradients.ndim - 2


def _affine(call: Call, gradients: Tensor, inputs: Callable[[], Tensor], weight: Tensor, bias: Tensor | None) -> Found:
    """Of `weight` times an input, plus `bias`, at T positions. `gradients` is n × r × T × the outputs."""
    if call.is_chosen(weight):
        yield weight, Outer(gradients, inputs())
    if bias is not None and call.is_chosen(bias) and bias.shape == gradients.shape[3:]:
        call.biases.append((weight, bias))
        yield bias, Explicit(gradients.sum(2))


def _linear(call: Call, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Found:
    if input.ndim > 1 and weight.ndim == 2:
        inputs = partial(call.by_example, input)
        yield from _affine(call, call.gradients.flatten(2, -2), lambda: inputs().flatten(1, -2), weight, bias)


def _matmul(call: Call, input: Tensor, other: Tensor, bias: Tensor | None = None) -> Found:
    for weight, block in _linear(call, input, other, bias):
        yield weight, block.transposed() if weight is other else block


def _addmm(call: Call, input: Tensor, mat1: Tensor, mat2: Tensor, **scales: float) -> Found:
    if not scales:
        yield from _matmul(call, mat1, mat2, input)


def _each_axis(sizes: Sizes, axes: int) -> list[int]:
    listed = [sizes] if isinstance(sizes, int) else list(sizes)
    return listed * axes if len(listed) == 1 else listed


def _patches(images: Tensor, kernel: Sequence[int], stride: Sizes, padding: Sizes | str, dilation: Sizes) -> Tensor:
    """From m × channels × an image's axes, to m × channels × the kernel's axes × the output's axes."""
    axes = len(kernel)
    strides, dilations = _each_axis(stride, axes), _each_axis(dilation, axes)
    spans = [step * (size - 1) + 1 for size, step in zip(kernel, dilations, strict=True)]
    if isinstance(padding, str):
        margins = [((span - 1) // 2, span // 2) if padding == "same" else (0, 0) for span in spans]
    else:
        margins = [(size, size) for size in _each_axis(padding, axes)]
    if any(map(any, margins)):
        images = functional.pad(images, [margin for pair in reversed(margins) for margin in pair])
    for axis, (span, step, gap) in enumerate(zip(spans, strides, dilations, strict=True)):
        images = images.unfold(2 + axis, span, step)[..., ::gap]
    return images.permute(0, 1, *range(2 + axes, 2 + 2 * axes), *range(2, 2 + axes))


def _by_position(patches: Tensor, *leading: int) -> Tensor:
    """As the `leading` axes × the positions × a patch. An image's rows stay in one piece, which is quick to copy."""
    width = patches.shape[1 : 1 + patches.ndim // 2].numel()
    runs = torch.unflatten(patches, 0, (*leading, -1)).movedim(len(leading), len(leading) + patches.ndim // 2)
    return runs.reshape(*leading, width, -1).mT


def _grouped(rows: Tensor, shared: Tensor, groups: int) -> Tensor:
    """Σₜ rowₜ ⊗ sharedₜ within each group of channels, as n × r × groups × a group's share of each."""
    return torch.einsum("nrtgh,ntgw->nrghw", rows.unflatten(3, (groups, -1)), shared.unflatten(2, (groups, -1)))


def _convolution(
    call: Call,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Found:
    def patches() -> Tensor:
        images = call.by_example(input)
        unfolded = _patches(images.flatten(0, 1), weight.shape[2:], stride, padding, dilation)
        return _by_position(unfolded, len(images))

    if input.ndim == weight.ndim:
        gradients = call.gradients.flatten(4).transpose(3, 4).flatten(2, 3)
        for tensor, block in _affine(call, gradients, patches, weight, bias):
            is_grouped = tensor is weight and groups > 1
            yield (
                tensor,
                Explicit(_grouped(block.parts[0], block.parts[1], groups).flatten(2, 3)) if is_grouped else block,
            )


def _transposed_convolution(
    call: Call,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Found:
    """Each position of the input writes a patch of the output, so here the patches are of the gradients."""
    if input.ndim != weight.ndim:
        return
    if call.is_chosen(weight):
        unfolded = _patches(call.gradients.flatten(0, 2), weight.shape[2:], stride, padding, dilation)
        for axis, size in enumerate(input.shape[2:], input.ndim):
            unfolded = unfolded.narrow(axis, 0, size)
        gradients = _by_position(unfolded, *call.gradients.shape[:2])
        inputs = call.by_example(input).flatten(3).transpose(2, 3).flatten(1, 2)
        if groups == 1:
            yield weight, Transposed(Outer(gradients, inputs))
        else:
            yield weight, Explicit(_grouped(gradients, inputs, groups).mT.flatten(2, 3))
    if bias is not None and call.is_chosen(bias):
        yield bias, Explicit(call.gradients.flatten(4).sum((2, 4)))


def _embedding(
    call: Call,
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Found:
    if input.ndim and not scale_grad_by_freq:
        indices, gradients = call.by_example(input).flatten(1).long(), call.gradients.flatten(2, -2)
        if padding_idx is not None and padding_idx != -1:
            gradients = gradients * (indices != padding_idx % len(weight))[:, None, :, None]
        yield weight, Lookup(gradients.contiguous(), indices, len(weight))


def _broadcast(call: Call, terms: Tensor, weight: Tensor, shape: Sequence[int] | None = None) -> Block:
    """Sums `terms`, which have the gradients' shape, over the axes along which a weight of this `shape` is repeated."""
    shape = weight.shape if shape is None else shape
    leading = terms.shape[:2]
    total = terms.sum_to_size(*leading, *[1] * (call.output_axes - len(shape)), *shape)
    return Explicit(total.reshape(*leading, *weight.shape))


def _scaled_and_shifted(
    call: Call, normalised: Callable[[], Tensor], weight: Tensor | None, bias: Tensor | None, shape: Sequence[int]
) -> Found:
    if weight is not None and call.is_chosen(weight):
        yield weight, _broadcast(call, call.gradients * call.by_example(normalised())[:, None], weight, shape)
    if bias is not None and call.is_chosen(bias):
        yield bias, _broadcast(call, call.gradients, bias, shape)


def _layer_norm(
    call: Call,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Found:
    if input.ndim > len(normalized_shape):
        normalised = partial(functional.layer_norm, input, normalized_shape, eps=eps)
        yield from _scaled_and_shifted(call, normalised, weight, bias, normalized_shape)


def _rms_norm(
    call: Call, input: Tensor, normalized_shape: list[int], weight: Tensor | None = None, eps: float | None = None
) -> Found:
    if input.ndim > len(normalized_shape):
        normalised = partial(functional.rms_norm, input, normalized_shape, eps=eps)
        yield from _scaled_and_shifted(call, normalised, weight, None, normalized_shape)


def _by_channel(input: Tensor) -> list[int]:
    """The shape in which a weight for each channel meets the input."""
    return [input.shape[1], *[1] * (input.ndim - 2)]


def _group_norm(
    call: Call,
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Found:
    normalised = partial(functional.group_norm, input, num_groups, eps=eps)
    yield from _scaled_and_shifted(call, normalised, weight, bias, _by_channel(input))


def _channel_norm(
    function: Callable[..., Tensor],
    call: Call,
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *settings: Any,
    **named_settings: Any,
) -> Found:
    """Batch normalisation and instance normalisation."""
    normalised = partial(function, input, running_mean, running_var, None, None, *settings, **named_settings)
    yield from _scaled_and_shifted(call, normalised, weight, bias, _by_channel(input))


def _is_shared_by_examples(call: Call, weight: Tensor) -> bool:
    return call.is_chosen(weight) and (weight.ndim < call.output_axes or len(weight) == 1)


def _multiply(call: Call, input: Tensor, other: Tensor) -> Found:
    """As in a layer's scale, or in an RMS normalisation that is written out."""
    for weight, factor in ((input, other), (other, input)):
        if _is_shared_by_examples(call, weight) and torch.is_tensor(factor) and factor.ndim == call.output_axes:
            yield weight, _broadcast(call, call.gradients * call.by_example(factor)[:, None], weight)


def _add(call: Call, input: Tensor, other: Tensor, **scales: float) -> Found:
    """As of a bias, or of an embedding of the positions."""
    for weight in () if scales else (input, other):
        if _is_shared_by_examples(call, weight):
            yield weight, _broadcast(call, call.gradients, weight)


RULES: dict[Any, Callable[..., Found]] = {
    functional.linear: _linear,
    **dict.fromkeys([torch.matmul, Tensor.matmul, Tensor.__matmul__, torch.mm, Tensor.mm], _matmul),
    torch.addmm: _addmm,
    **dict.fromkeys([torch.conv1d, torch.conv2d, torch.conv3d], _convolution),
    **dict.fromkeys([torch.conv_transpose1d, torch.conv_transpose2d, torch.conv_transpose3d], _transposed_convolution),
    functional.embedding: _embedding,
    functional.layer_norm: _layer_norm,
    functional.rms_norm: _rms_norm,
    functional.group_norm: _group_norm,
    functional.batch_norm: partial(_channel_norm, functional.batch_norm),
    functional.instance_norm: partial(_channel_norm, functional.instance_norm),
    **dict.fromkeys([torch.mul, Tensor.mul], _multiply),
    **dict.fromkeys([torch.add, Tensor.add, Tensor.add_], _add),
}
