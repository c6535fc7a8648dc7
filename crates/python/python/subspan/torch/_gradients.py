"""Differentiates a batch, by the fast rules where they prove right and else one example at a time."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .._errors import InputError
from .._native import check_interrupted
from ._blocks import Block, Explicit
from ._examples import Batch
from ._rules import Rule, is_batched, rule_for, summed
from ._trial import Trial

Blocks = dict[str, Block]
"""By the weights' names. One on which the outputs do not depend is left out."""

# About the most numbers that differentiating one batch holds.
BATCH_ENTRIES = 1 << 27
MOST_EXAMPLES = 256
# Smaller batches waste less of a Gram matrix, of which only a triangle is needed.
MOST_ROWS = 768


@dataclass
class _Use:
    """One call of a layer that has a rule."""

    layer: nn.Module
    rule: Rule
    inputs: Tensor
    output: Tensor


def _gradients(outputs: Tensor, of: Iterable[Tensor], weights: Tensor) -> tuple[Tensor | None, ...]:
    if not outputs.requires_grad:
        return tuple(None for _ in of)
    return torch.autograd.grad(outputs, list(of), weights.to(outputs), retain_graph=True, allow_unused=True)


def _stacked(parts: Iterable[Tensor | None], like: Tensor) -> Tensor:
    return torch.stack([torch.zeros_like(like) if part is None else part.to_dense() for part in parts])


def _normals(seed: int, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64, device="cpu")


class Differentiator:
    """The `weights` that its methods take are n × r × C: each row is the gradient of a combination of outputs."""

    def __init__(self, trial: Trial) -> None:
        """Tries the fast rules on the `trial`'s examples."""
        module, few = trial.module, trial.few
        self.module, self.names = module, {id(weight): name for name, weight in module.weights.items()}
        self.outputs = trial.outputs.shape[1]
        self.general: set[str] = set()
        """The weights for which a fast rule failed at the start."""
        weights = _normals(0, len(few), 1, self.outputs)
        with module.borrowed():
            fast, slow = self.blocks(few, weights), self._one_by_one(few, weights, list(module.weights))
        everything = slice(None)
        expected = {name: block.dense(everything, everything) for name, block in slow.items()}
        got = {name: block.dense(everything, everything) for name, block in fast.items()}
        self.general = set(self._wrong(got, expected))
        kept = sum((slow if name in self.general else fast)[name].nbytes for name in {*fast, *self.general}) / 4
        self._entries = (trial.activations + kept + 1) / (len(few) * few.example_size)

    def batch_size(self, like: Batch, block: int) -> int:
        fitting = int(BATCH_ENTRIES / (self._entries * like.example_size * block))
        return max(1, min(fitting, MOST_EXAMPLES, MOST_ROWS // block))

    def forward(self, batch: Batch) -> Tensor:
        with self.module.borrowed():
            outputs = self.module.outputs(batch).detach().cpu().double()
        if outputs.shape[1] != self.outputs:
            raise InputError(f"the model gave {self.outputs} outputs an example, and now {outputs.shape[1]}")
        return outputs

    def blocks(self, batch: Batch, weights: Tensor) -> Blocks:
        with self.module.borrowed():
            blocks, wrong = self._by_rules(batch, weights)
            blocks |= self._one_by_one(batch, weights, wrong)
        for name, block in blocks.items():
            if not all(part.sum().isfinite() or part.isfinite().all() for part in block.parts):
                raise InputError(f"the gradient of the model's {name} holds NaN or an infinite value")
        return blocks

    def _record(self, batch: Batch) -> tuple[Tensor, list[_Use]]:
        uses: list[_Use] = []

        def record(layer: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> Tensor | None:
            if not (arguments and output.requires_grad and is_batched(layer, arguments[0], max(len(batch), 2))):
                return None
            uses.append(_Use(layer, rules[layer], arguments[0].detach(), output))
            # The next layer may work in place.
            return output.clone()

        rules = {layer: rule for layer in self.module.model.modules() if self._own(layer) and (rule := rule_for(layer))}
        with ExitStack() as hooks:
            for layer in rules:
                hooks.enter_context(layer.register_forward_hook(record, prepend=True))
            return self.module.outputs(batch), uses

    def _own(self, layer: nn.Module) -> dict[str, str]:
        """A layer's weights that may go by its rule: its own name for each, and the model's."""
        names = {own: self.names.get(id(weight)) for own, weight in layer.named_parameters(recurse=False)}
        return {own: name for own, name in names.items() if name and name not in self.general}

    def _by_rules(self, batch: Batch, weights: Tensor) -> tuple[Blocks, list[str]]:
        """Also names the weights that the rules miss, by autograd's gradient of a random combination of the rows."""
        (outputs, uses), (n, r, _), store = self._record(batch), weights.shape, self.module.store
        mix = _normals(1, n, r)
        whole = _gradients(outputs, self.module.weights.values(), (mix[..., None] * weights).sum(1))
        pairs = zip(self.module.weights, whole, strict=True)
        expected = {name: own.to_dense().to(store) for name, own in pairs if own is not None}
        by_row = [_gradients(outputs, (use.output for use in uses), weights[:, row]) for row in range(r) if uses]
        found: dict[str, list[Block]] = {}
        for use, parts in zip(uses, zip(*by_row, strict=True), strict=True):
            gradients = torch.unflatten(_stacked(parts, use.output), 1, (max(n, 2), -1)).transpose(0, 1)[:n]
            inputs = torch.unflatten(use.inputs, 0, (max(n, 2), -1))[:n]
            for own, block in use.rule(use.layer, inputs.to(store), gradients.to(store)).items():
                if name := self._own(use.layer).get(own):
                    found.setdefault(name, []).append(block)
        blocks = {name: joined for name in list(found) if (joined := summed(found.pop(name)))}
        got = {}
        for name, block in blocks.items():
            got[name] = torch.zeros(1, block.height, block.width, dtype=torch.float64, device=store)
            block.add_transposed(got[name], mix.view(-1, 1).to(store))
        wrong = self._wrong(got, expected)
        return {name: block for name, block in blocks.items() if name in expected and name not in wrong}, wrong

    def _wrong(self, got: dict[str, Tensor], expected: dict[str, Tensor]) -> list[str]:
        norms = {name: float(own.double().norm()) for name, own in expected.items()}
        # A gradient that is 0 in theory is rounding error either way.
        floor = 0.03 * sum(norms.values()) / max(len(norms), 1)

        def is_right(name: str) -> bool:
            gap = float((got[name].flatten() - expected[name].flatten()).norm())
            return gap <= self.module.precision * (norms[name] + floor)

        return [name for name in expected if name not in got or not is_right(name)]

    def _one_by_one(self, batch: Batch, weights: Tensor, names: list[str]) -> Blocks:
        """The general way."""
        if not names:
            return {}
        tensors, store = [self.module.weights[name] for name in names], self.module.store
        values = [own.new_zeros(*weights.shape[:2], *own.shape, device=store) for own in tensors]
        used = set()
        for example in range(len(batch)):
            check_interrupted()
            outputs = self.module.outputs(batch[[example]])
            for row, own in enumerate(weights[example]):
                for name, out, gradient in zip(names, values, _gradients(outputs, tensors, own[None]), strict=True):
                    if gradient is not None:
                        out[example, row] = gradient.to_dense().to(store)
                        used.add(name)
        return {name: Explicit(own) for name, own in zip(names, values, strict=True) if name in used}
