"""Records, as a model runs, each call that hands a chosen weight to a function with a fast rule."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.nn import functional

from .._model.modes import Interceptor
from .blocks import ALL, Block, Lookup
from .rules import RULES, Found

# A weight is still itself after these, and so is a matrix after the second kind, but for its orientation.
CASTS = {Tensor.to, Tensor.float, Tensor.double, Tensor.type_as, Tensor.contiguous}
TRANSPOSES = {Tensor.t, torch.t, Tensor.transpose, torch.transpose, Tensor.T.__get__, Tensor.mT.__get__}  # type: ignore[attr-defined]


@dataclass(frozen=True)
class WeightView:
    """A chosen weight as a function gets it."""

    name: str
    tensor: Tensor
    is_transposed: bool = False
    indices: Tensor | None = None
    """If it is only these rows of an embedding, which all the examples share, as a transformer's positions are."""

    def of_weight(self, block: Block, weight: Tensor) -> Block:
        """From the block of this view to that of the whole weight."""
        if self.indices is None:
            return block.transposed() if self.is_transposed else block
        gradients = block.dense(ALL, ALL, block.parts[0].dtype).view(block.n, block.r, self.indices.numel(), -1)
        return Lookup(gradients, self.indices.flatten().to(gradients.device).long().expand(block.n, -1), len(weight))


@dataclass(frozen=True)
class Use:
    """One such call."""

    rule: Callable[..., Found]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    output: Tensor
    """The model may have changed it in place since."""
    edge: GradientEdge
    """Where its gradient arrives."""


class Recorder(Interceptor):
    def __init__(self, weights: Mapping[str, Tensor], example_count: int) -> None:
        super().__init__()
        self.uses: list[Use] = []
        self.views = {id(weight): WeightView(name, weight) for name, weight in weights.items()}
        self._example_count = example_count

    def is_chosen(self, value: object) -> bool:
        return id(value) in self.views

    def is_whole(self, value: object) -> bool:
        """Whether it is all of a chosen weight."""
        return self.is_chosen(value) and self.views[id(value)].indices is None

    def intercept(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        output = func(*args, **kwargs)
        if not (isinstance(output, Tensor) and output.requires_grad):
            return output
        if func in RULES:
            has_examples = output.ndim > 0 and output.numel() > 0 and len(output) % self._example_count == 0
            if has_examples and any(map(self.is_chosen, (*args, *kwargs.values()))):
                # A change in place to a view would take the view's own step out of the graph.
                output = output.clone() if output._is_view() else output
                self.uses.append(Use(RULES[func], args, kwargs, output, get_gradient_edge(output)))
            elif func is functional.embedding and (view := self.views.get(id(args[1]))) and not view.is_transposed:
                self.views[id(output)] = WeightView(view.name, output, indices=args[0])
        elif args and (view := self.views.get(id(args[0]))):
            is_transpose = func in TRANSPOSES and output.ndim == 2 and view.indices is None
            if is_transpose or func in CASTS:
                turned = replace(view, tensor=output, is_transposed=view.is_transposed != is_transpose)
                self.views.setdefault(id(output), turned)
        return output
