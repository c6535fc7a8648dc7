"""Differentiates a batch, by the fast rules where they prove right and else one example at a time."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..._errors import InputError
from ..._native import check_interrupted
from .._data.batches import Batch
from .._model.check import Trial
from .._model.model import MODEL_ERRORS
from .blocks import ALL, Block, Explicit, Outer
from .rules import Rule, is_batched, rule_for, summed

Blocks = dict[str, Block]
"""By the weights' names. One on which the outputs do not depend is left out."""

Weigh = Callable[[Tensor, Tensor | None], Tensor]
"""Takes the outputs and any noises to the n × r × C weights of the rows."""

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
    result: Tensor
    """The copy of its output that the model went on with."""
    is_first: bool
    """Whether nothing that is differentiated comes before it."""


@dataclass
class Rows:
    """A batch that has been differentiated, with `r` rows for each example."""

    batch: Batch
    mean: Tensor
    """The outputs on the model's device. They carry the inputs' gradients, if those have any, as the blocks then do."""
    outputs: Tensor
    noises: Tensor | None
    """The variance that a heteroscedastic model gives for each output."""
    r: int
    blocks: Blocks

    def times(self, vectors: Tensor, columns: dict[str, slice]) -> Tensor:
        """From c × d to nr × c."""
        out = vectors.new_zeros(len(self.batch) * self.r, len(vectors))
        for name, block in self.blocks.items():
            out += block.times(vectors[:, columns[name]].view(-1, block.height, block.width))
        return out


def _gradients(
    outputs: Tensor, of: Iterable[Tensor], weights: Tensor, is_traced: bool = False
) -> tuple[Tensor | None, ...]:
    if not outputs.requires_grad:
        return tuple(None for _ in of)
    how = {"retain_graph": True, "create_graph": is_traced, "allow_unused": True}
    return torch.autograd.grad(outputs, list(of), weights.to(outputs), **how)


def normals(seed: int, *shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64, device="cpu")


def _dense(blocks: Blocks) -> dict[str, Tensor]:
    return {name: block.dense(ALL, ALL) for name, block in blocks.items()}


class Differentiator:
    """The `weights` that its methods take are n × r × C: each row is the gradient of a combination of outputs."""

    def __init__(self, trial: Trial, has_noises: bool) -> None:
        """Tries the fast rules on the `trial`'s examples."""
        module, few = trial.module, trial.few
        self.module, self.has_noises = module, has_noises
        self.outputs = trial.outputs.shape[1]
        self.general: set[str] = set()
        """The weights for which a fast rule failed at the start."""
        self._may_map = False
        weights = normals(0, len(few), 1, self.outputs)
        with module.borrowed():
            fast, slow = self.blocks(few, weights), self._by_loop(few, weights, list(module.weights))
            expected = _dense(slow)
            self.general = set(self._wrong(_dense(fast), expected))
            mapped = self._by_vmap(few, weights, [name for name in slow if name in self.general])
        self._may_map = mapped is not None and not self._wrong(
            _dense(mapped), {name: expected[name] for name in mapped}
        )
        kept = sum((slow if name in self.general else fast)[name].nbytes for name in {*fast, *self.general}) / 4
        self._entries = (trial.activations + kept + 1) / (len(few) * few.example_size)

    def batch_size(self, like: Batch, block: int, most_rows: int = MOST_ROWS) -> int:
        fitting = int(BATCH_ENTRIES / (self._entries * like.example_size * block))
        return max(1, min(fitting, MOST_EXAMPLES, most_rows // block))

    def _read(self, returned: Sequence[Any], count: int) -> tuple[Tensor, Tensor | None]:
        """The outputs and the noises, n×C each."""
        outputs = returned[0].detach().reshape(len(returned[0]), -1)
        if outputs.shape[1] != self.outputs:
            raise InputError(f"the model gave {self.outputs} outputs an example, and now {outputs.shape[1]}")
        if not self.has_noises:
            return outputs[:count].cpu().double(), None
        noises = returned[1] if len(returned) == 2 and isinstance(returned[1], Tensor) else outputs[:0]
        if noises.ndim and len(noises) == len(outputs) and noises.numel() in (len(outputs), outputs.numel()):
            noises = noises.reshape(len(outputs), -1)
        elif noises.numel() not in (1, self.outputs):
            raise InputError("a heteroscedastic model must return (mean, variance), with a variance for each output")
        noises = noises.detach().cpu().double().reshape(-1, noises.shape[-1] if noises.ndim else 1)
        if not (noises.isfinite() & (noises > 0)).all():
            raise InputError("the model's variances must be positive and finite; it must not return their logarithms")
        return outputs[:count].cpu().double(), noises.expand(outputs.shape)[:count]

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        with self.module.borrowed():
            return self._read(self.module.returned(batch), len(batch))

    def blocks(self, batch: Batch, weights: Tensor) -> Blocks:
        return self.rows(batch, lambda *_: weights).blocks

    def rows(self, batch: Batch, weigh: Weigh, keeps_factors: bool = False) -> Rows:
        """With `keeps_factors`, no `Outer` block is multiplied out."""
        with self.module.borrowed(), ExitStack() as stack:
            if batch.is_traced:
                # Gradients that flow back to the inputs must not pile up in the model's own weights.
                copies = {name: own.detach().requires_grad_() for name, own in self.module.weights.items()}
                stack.enter_context(self.module.standing_in(copies))
                # The fused kernels have no second derivative.
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            returned, uses = self._record(batch)
            outputs, noises = self._read(returned, len(batch))
            weights, mean = weigh(outputs, noises), returned[0].reshape(-1, self.outputs)[: len(batch)]
            blocks, wrong = self._by_rules(returned[0], uses, weights, batch.is_traced, keeps_factors)
            mean = mean if batch.is_traced else mean.detach()
            del returned, uses
            blocks |= self._one_by_one(batch, weights, wrong)
        for name, block in blocks.items():
            if not all(part.sum().isfinite() or part.isfinite().all() for part in block.parts):
                raise InputError(f"the gradient of the model's {name} holds NaN or an infinite value")
        return Rows(batch, mean, outputs, noises, weights.shape[1], blocks)

    def _record(self, batch: Batch) -> tuple[Sequence[Any], list[_Use]]:
        uses: list[_Use] = []
        count = max(len(batch), self.module.fewest)

        def record(layer: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> Tensor | None:
            if not (arguments and output.requires_grad and is_batched(layer, arguments[0], count)):
                return None
            inputs = arguments[0] if batch.is_traced else arguments[0].detach()
            # The next layer may work in place.
            uses.append(_Use(layer, rules[layer], inputs, output, output.clone(), not arguments[0].requires_grad))
            return uses[-1].result

        rules = {layer: rule for layer in self.module.holders if self._own(layer) and (rule := rule_for(layer))}
        with ExitStack() as hooks:
            for layer in rules:
                hooks.enter_context(layer.register_forward_hook(record, prepend=True))
            return self.module.returned(batch), uses

    def _own(self, layer: nn.Module) -> dict[str, str]:
        """A layer's weights that may go by its rule: its own name for each, and the model's."""
        return {own: name for own, name in self.module.holders[layer].items() if name not in self.general}

    def _at_uses(self, outputs: Tensor, uses: list[_Use], weights: Tensor, is_traced: bool) -> Iterator[Tensor]:
        """For each use, the rows' gradients at its output: n × r × the runs of an example × the rest."""
        n, r, _ = weights.shape
        by_row = [
            _gradients(outputs, (use.output for use in uses), weights[:, row], is_traced) for row in range(r) if uses
        ]
        for use, parts in zip(uses, zip(*by_row, strict=True), strict=True):
            own = (torch.zeros_like(use.output) if part is None else part.to_dense() for part in parts)
            yield torch.stack([torch.unflatten(part, 0, (max(n, self.module.fewest), -1))[:n] for part in own], 1)

    def _by_rules(
        self, returned: Tensor, uses: list[_Use], weights: Tensor, is_traced: bool, keeps_factors: bool
    ) -> tuple[Blocks, list[str]]:
        """Also names the weights that the rules miss."""
        (n, r, _), store, outputs = (
            weights.shape,
            self.module.store,
            returned.reshape(len(returned), -1)[: len(weights)],
        )
        # A head alone needs no backward pass, however many outputs it has.
        is_head = len(uses) == 1 and uses[0].result is returned and not returned._version
        at_head = [weights.to(returned).reshape(n, r, 1, *returned.shape[1:])] if is_head else None
        found: dict[str, list[Block]] = {}
        for use, gradients in zip(uses, at_head or self._at_uses(outputs, uses, weights, is_traced), strict=True):
            inputs = torch.unflatten(use.inputs, 0, (max(n, self.module.fewest), -1))[:n]
            for own, block in use.rule(use.layer, inputs.to(store), gradients.to(store)).items():
                if name := self._own(use.layer).get(own):
                    found.setdefault(name, []).append(block)
        blocks = {}
        for name in list(found):
            if joined := summed(found.pop(name)):
                blocks[name] = joined.smallest() if isinstance(joined, Outer) and not keeps_factors else joined
        if is_head and uses[0].is_first and len(blocks) == len(self.module.weights):
            return blocks, []
        return self._checked(blocks, outputs, weights)

    def _checked(self, blocks: Blocks, outputs: Tensor, weights: Tensor) -> tuple[Blocks, list[str]]:
        """Those that give autograd's gradient of a random combination of the rows, and the names of the rest."""
        store, dtype, mix = self.module.store, self.module.working_dtype, normals(1, *weights.shape[:2])
        whole = _gradients(outputs, self.module.weights.values(), (mix[:, None] @ weights)[:, 0])
        pairs = zip(self.module.weights, whole, strict=True)
        expected = {name: own.to_dense().to(store) for name, own in pairs if own is not None}
        got = {name: torch.zeros(1, own.height, own.width, dtype=dtype, device=store) for name, own in blocks.items()}
        with torch.no_grad():
            for name, block in blocks.items():
                block.add_transposed(got[name], mix.view(-1, 1).to(store, dtype))
        wrong = self._wrong(got, expected)
        return {name: block for name, block in blocks.items() if name in expected and name not in wrong}, wrong

    def _wrong(self, got: dict[str, Tensor], expected: dict[str, Tensor]) -> list[str]:
        norms = {name: float(own.to(self.module.working_dtype).norm()) for name, own in expected.items()}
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
        mapped = self._by_vmap(batch, weights, names) if self._may_map else None
        self._may_map = mapped is not None
        return self._by_loop(batch, weights, names) if mapped is None else mapped

    def _by_vmap(self, batch: Batch, weights: Tensor, names: list[str]) -> Blocks | None:
        """None if the model does not allow it, as when it branches on its inputs' values."""

        def of_example(inputs: dict[Any, Tensor], combinations: Tensor) -> Any:
            def run(others: dict[str, Tensor]) -> Tensor:
                with self.module.standing_in(others):
                    return self.module.outputs(Batch({key: value[None] for key, value in inputs.items()}))[0]

            outputs, back = torch.func.vjp(run, {name: self.module.weights[name].detach() for name in names})[:2]
            return torch.vmap(back)(combinations.to(outputs))[0]

        if not names:
            return {}
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "There is a performance drop")
                gradients = torch.vmap(of_example)(batch.inputs, weights)
        except MODEL_ERRORS:
            return None
        kept = {name: own if batch.is_traced else own.detach() for name, own in gradients.items()}
        return {name: Explicit(own.to(self.module.store)) for name, own in kept.items()}

    def _by_loop(self, batch: Batch, weights: Tensor, names: list[str]) -> Blocks:
        tensors, store = [self.module.weights[name] for name in names], self.module.store
        values = [own.new_zeros(*weights.shape[:2], *own.shape, device=store) for own in tensors]
        used = set()
        for example in range(len(batch)):
            check_interrupted()
            outputs = self.module.outputs(batch[[example]])
            for row, own in enumerate(weights[example]):
                for name, out, gradient in zip(
                    names, values, _gradients(outputs, tensors, own[None], batch.is_traced), strict=True
                ):
                    if gradient is not None:
                        out[example, row] = gradient.to_dense().to(store)
                        used.add(name)
        return {name: Explicit(own) for name, own in zip(names, values, strict=True) if name in used}
