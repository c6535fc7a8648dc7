"""Differentiates a batch: by the fast rules, or else by `vmap`, or else one example at a time.

One check serves every way. A random combination of all the rows must be autograd's gradient of the whole batch.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..._errors import InputError
from ..._native import check_interrupted
from .._data.batches import Batch
from .._model.check import DEPENDS_ON_BATCH, is_finite, normals
from .._model.errors import unless_refused
from .._model.isolation import isolated, silence_slow_vmap
from .._model.model import Model, Returned
from .._model.private import PrivateCopy
from .._outputs import Outputs
from .blocks import CHUNK, Block, Explicit, summed
from .combinations import Combinations
from .recording import Recorder, Use
from .rows import Blocks, Rows
from .rules import Call

Weigh = Callable[[Returned], tuple[Outputs, Combinations]]
"""Reads what the model returned, and gives the combinations of its outputs whose gradients are the rows."""


def _like(values: Tensor, other: Tensor) -> Tensor:
    """The dtype changes first, since Apple's GPUs take no 64-bit float."""
    return values.to(other.dtype).to(other.device)


def _gradients(outputs: Tensor, of: Sequence[Any], mix: Tensor, is_traced: bool = False) -> Sequence[Tensor | None]:
    if not (outputs.requires_grad and of):
        return [None] * len(of)
    return torch.autograd.grad(outputs, of, _like(mix, outputs), True, is_traced, allow_unused=True)


class _Reference:
    """Autograd's gradient of a random combination of a batch's rows, which every way to those rows must reproduce."""

    def __init__(self, model: Model, copy: PrivateCopy, outputs: Tensor, combinations: Combinations) -> None:
        self._model, self._mix = model, normals(1, combinations.n, combinations.r)
        gradients = _gradients(outputs, list(copy.weights.values()), combinations.mixed(self._mix))
        self.gradients = {
            name: gradient.to_dense().to(model.accumulation_device).to(model.working_dtype).flatten()
            for name, gradient in zip(copy.weights, gradients, strict=True)
            if gradient is not None
        }
        self._norms = {name: float(gradient.norm()) for name, gradient in self.gradients.items()}
        # A gradient that is 0 in theory is rounding error either way.
        self._floor = 0.03 * sum(self._norms.values()) / max(len(self._norms), 1)

    def confirmed(self, blocks: Blocks, tolerance: float) -> Blocks:
        return {name: block for name, block in blocks.items() if self._confirms(name, block, tolerance)}

    @torch.no_grad()
    def _confirms(self, name: str, block: Block, tolerance: float) -> bool:
        expected = self.gradients.get(name)
        if expected is None or (block.n, block.r, block.height * block.width) != (*self._mix.shape, len(expected)):
            return False
        found = expected.new_zeros(1, block.height, block.width)
        block.add_transposed(found, _like(self._mix.view(-1, 1), expected))
        return float((found.flatten() - expected).norm()) <= tolerance * (self._norms[name] + self._floor)


class Differentiator:
    """It remembers which ways have failed for which weights, and does not try those again."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.without_rule: set[str] = set()
        """The weights for which no fast rule has held."""
        self._may_map = self._may_batch_rows = True
        self._confirmed_forms: set[object] = set()

    def rows(self, batch: Batch, weigh: Weigh) -> Rows:
        model = self.model
        with model.private_copy(needs_second_derivatives=batch.is_traced) as copy:
            ruled = {name: weight for name, weight in copy.weights.items() if name not in self.without_rule}
            recorder = Recorder(ruled, max(len(batch), model.smallest_batch))
            returned = model.run(copy, batch, observer=recorder)
            outputs, combinations = weigh(returned)
            mean = returned.outputs if batch.is_traced else returned.outputs.detach()
            rows = Rows(batch, mean, outputs, combinations.r, {})
            self._add_by_rules(rows, returned, recorder, combinations)
            # PyTorch's plain layers do the same to every batch of one shape.
            form = *batch.form, len(batch), rows.r
            is_known = (copy.is_stock and form in self._confirmed_forms) or _is_head_alone(recorder, returned)
            if not ((is_known or combinations.is_rough) and len(rows.blocks) == len(copy.weights)):
                reference = _Reference(model, copy, returned.outputs, combinations)
                blocks = reference.confirmed(rows.blocks, model.precision)
                if len(blocks) < len(rows.blocks) and self._takes_one_backward_pass(batch, combinations, recorder.uses):
                    # `vmap` may be to blame, and not the rules.
                    self._may_batch_rows = False
                    self._add_by_rules(rows, returned, recorder, combinations)
                    blocks = reference.confirmed(rows.blocks, model.precision)
                del returned, recorder
                rows.blocks = blocks
                if missing := [name for name in reference.gradients if name not in rows.blocks]:
                    self.without_rule.update(missing)
                    rows.blocks |= self._without_rules(copy, rows, combinations, missing, reference)
                elif copy.is_stock:
                    self._confirmed_forms.add(form)
        for name, block in rows.blocks.items():
            if not all(map(is_finite, block.parts)):
                raise InputError(f"the gradient of the model's {name} holds NaN or an infinite value")
        return rows

    def _by_example(self, tensor: Tensor, batch: Batch) -> Tensor:
        tensor = (tensor if batch.is_traced else tensor.detach()).to(self.model.accumulation_device)
        tensor = tensor.to(self.model.working_dtype) if tensor.is_floating_point() else tensor
        return torch.unflatten(tensor, 0, (max(len(batch), self.model.smallest_batch), -1))[: len(batch)]

    def _at_outputs(
        self, uses: list[Use], returned: Returned, batch: Batch, combinations: Combinations
    ) -> list[Tensor]:
        """For each use, the rows' gradients at its output, as `Call` holds them."""
        n, r = combinations.n, combinations.r
        where: dict[str, Any] = {"dtype": self.model.working_dtype, "device": self.model.accumulation_device}
        if len(uses) == 1 and uses[0].output is returned.tensor and not returned.tensor._version:
            # A head needs no backward pass, however many outputs it has.
            return [combinations.stacked().to(**where).reshape(n, r, 1, *returned.tensor.shape[1:])]
        run_count, outputs = max(n, self.model.smallest_batch), returned.outputs
        edges, shapes = [use.edge for use in uses], [use.output.shape for use in uses]
        if self._takes_one_backward_pass(batch, combinations, uses):

            def of_row(mix: Tensor) -> list[Tensor]:
                return [
                    mix.new_zeros(shape) if each is None else each
                    for each, shape in zip(_gradients(outputs, edges, mix), shapes, strict=True)
                ]

            silence_slow_vmap()
            with unless_refused():
                stacks = torch.vmap(of_row, 1, 1)(_like(combinations.stacked(), outputs))
                return [self._by_example(stack, batch).transpose(1, 2) for stack in stacks]
            self._may_batch_rows = False
        stacks = [torch.empty(n, r, shape[0] // run_count, *shape[1:], **where) for shape in shapes]
        for row in range(r):
            gradients = _gradients(outputs, edges, combinations.row(row), batch.is_traced)
            for stack, gradient in zip(stacks, gradients, strict=True):
                stack[:, row] = 0 if gradient is None else self._by_example(gradient.to_dense(), batch)
        return list(stacks)

    def _takes_one_backward_pass(self, batch: Batch, combinations: Combinations, uses: list[Use]) -> bool:
        """For all the rows at once. On a CPU that pays only while their gradients stay in its cache."""
        if (
            not (self._may_batch_rows and uses and combinations.r > 2 and combinations.held is not None)
            or batch.is_traced
        ):
            return False
        return self.model.device.type != "cpu" or combinations.r * sum(use.output.numel() for use in uses) <= CHUNK

    def _add_by_rules(self, rows: Rows, returned: Returned, recorder: Recorder, combinations: Combinations) -> None:
        found: dict[str, list[Block]] = {}
        stacks = self._at_outputs(recorder.uses, returned, rows.batch, combinations)
        for use in recorder.uses:
            call = Call(stacks.pop(0), lambda tensor: self._by_example(tensor, rows.batch), recorder.is_chosen)
            with torch.set_grad_enabled(rows.batch.is_traced):
                for tensor, block in use.rule(call, *use.args, **use.kwargs):
                    view = recorder.views[id(tensor)]
                    found.setdefault(view.name, []).append(view.of_weight(block, self.model.weights[view.name]))
            for matrix, bias in call.biases:
                if all(recorder.is_whole(tensor) for tensor in (matrix, bias)):
                    rows.biases[recorder.views[id(matrix)].name] = recorder.views[id(bias)].name
        for name in list(found):
            rows.blocks[name] = summed(found.pop(name))

    def _without_rules(
        self, copy: PrivateCopy, rows: Rows, combinations: Combinations, names: list[str], reference: _Reference
    ) -> Blocks:
        # These ways run the model again, and may then take the other side of a kink.
        tolerance = self.model.precision**0.5
        mapped = self._by_vmap(copy, rows.batch, combinations, names) if self._may_map else {}
        blocks = reference.confirmed(mapped, tolerance)
        if rest := [name for name in names if name not in blocks]:
            looped = self._by_loop(copy, rows, combinations, rest)
            # If the loop agrees with the whole batch, no kink was to blame.
            if not mapped or len(reference.confirmed(looped, tolerance)) == len(looped):
                self._may_map = False
            blocks |= looped
        return blocks

    def _by_vmap(self, copy: PrivateCopy, batch: Batch, combinations: Combinations, names: list[str]) -> Blocks:
        """Nothing if the model does not allow it, as when it branches on its inputs' values."""
        model, weights = self.model, {name: copy.weights[name].detach() for name in names}

        # After Ctrl-C, the inner transforms must be unwound before the outer `vmap` ends.
        @isolated
        def of_example(inputs: dict[Any, Tensor], mixes: Tensor) -> Any:
            def run(others: dict[str, Tensor]) -> Tensor:
                with copy.standing_in(others):
                    example = Batch({key: value[None] for key, value in inputs.items()})
                    return model.run(copy, example, is_repeat=True).outputs[0]

            outputs, back = torch.func.vjp(run, weights)[:2]
            return torch.vmap(back)(_like(mixes, outputs))[0]

        silence_slow_vmap()
        with unless_refused(), torch.set_grad_enabled(batch.is_traced):
            gradients = torch.vmap(of_example)(batch.inputs, combinations.stacked())
            device, dtype = model.accumulation_device, model.working_dtype
            return {name: Explicit(gradient.to(device).to(dtype)) for name, gradient in gradients.items()}
        return {}

    def _by_loop(self, copy: PrivateCopy, rows: Rows, combinations: Combinations, names: list[str]) -> Blocks:
        model, batch, weights = self.model, rows.batch, [copy.weights[name] for name in names]
        where: dict[str, Any] = {"dtype": model.working_dtype, "device": model.accumulation_device}
        stacks = {name: torch.zeros(len(batch), rows.r, *model.weights[name].shape, **where) for name in names}
        alone, mixes = [], combinations.stacked()
        for example in range(len(batch)):
            check_interrupted()
            outputs = model.run(copy, batch[[example]], is_repeat=True).outputs
            alone.append(outputs.detach().cpu().double())
            for row, mix in enumerate(mixes[example]):
                for name, gradient in zip(names, _gradients(outputs, weights, mix[None], batch.is_traced), strict=True):
                    if gradient is not None:
                        stacks[name][example, row] = gradient.to_dense().to(model.accumulation_device)
        together = rows.outputs.values.cpu()
        gaps, size = (torch.cat(alone) - together).norm(dim=1), together.norm(dim=1).max()
        if gaps.median() > model.precision**0.5 * size:
            raise InputError(DEPENDS_ON_BATCH)
        return {name: Explicit(stack) for name, stack in stacks.items()}


def _is_head_alone(recorder: Recorder, returned: Returned) -> bool:
    """Whether one call gave the outputs, and took no gradient but through its weights. No rule can be wrong there."""
    if len(recorder.uses) != 1 or (use := recorder.uses[0]).output is not returned.tensor or returned.tensor._version:
        return False
    arguments = [value for value in (*use.args, *use.kwargs.values()) if isinstance(value, Tensor)]
    return all(value.is_leaf if recorder.is_chosen(value) else not value.requires_grad for value in arguments)
