"""A model's answers to a few inputs that are no training examples. They show whether it is still the same function."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._arguments import Array
from .._data.batches import Batch, joined
from .errors import unless_refused
from .model import Model

# Another device may take the other side of a kink, which changes a gradient by more than rounding does.
SLOPE_TOLERANCE = 1e-2
MOST_BLENDED = 256
# The middle of fewer examples than this would give too much of one away.
FEWEST_RANKED = 5
# For each of the probe's inputs, the quantile that an entry gets if it is always whole.
QUANTILES = (0.5, 0.25, 0.5, 0.25)
# A mean lies near the middle of the data, and would miss a change in their tails, such as a clamp. So it is moved this
# share of the way to where an entry would leave its range.
STRETCH = 0.9


def _blended(values: Tensor, shares: Tensor, stretch: float) -> Tensor | None:
    """Inputs that lie amid some examples' `values`, so that a model which takes those takes these too.

    An entry that is always whole may be an index or a length, so it gets a value that it has had. Any other entry gets
    a weighted mean.
    """
    count, columns = len(values), values.cpu().reshape(len(values), -1)
    if columns.is_complex():
        return (shares.to(columns.dtype) @ columns).view(len(QUANTILES), *values.shape[1:])
    numbers = columns.double() if columns.is_floating_point() else columns.long()
    is_discrete = (numbers == numbers.round()).all(0) | ~numbers.isfinite().all(0)
    if count < (FEWEST_RANKED if is_discrete.any() else 2):
        return None
    ranked = numbers.sort(0).values
    inputs = ranked[[int(quantile * (count - 1)) for quantile in QUANTILES]]
    if not is_discrete.all():
        middle, steps = numbers.mean(0), shares @ numbers - numbers.mean(0)
        room = (torch.where(steps > 0, ranked[-1], ranked[0]) - middle) / steps
        room = room.where(~is_discrete & (ranked[-1] > ranked[0]) & (steps != 0), torch.inf).amin(1, keepdim=True)
        factors = (stretch * room.nan_to_num(posinf=1)).clamp(min=1) if count >= FEWEST_RANKED else 1
        inputs = inputs.where(is_discrete, (middle + factors * steps).clamp(ranked[0], ranked[-1]))
    return inputs.to(values.dtype).view(len(QUANTILES), *values.shape[1:])


@dataclass(frozen=True)
class Probe:
    """Some inputs, and what the model gave for them."""

    inputs: Batch
    outputs: Array
    slopes: Array
    """The length of a fixed combination's gradient in each chosen parameter. It shows an adapter that starts at 0."""
    precision: float

    @staticmethod
    def at(model: Model, inputs: Batch) -> "Probe":
        outputs, done, sums = [], 0, dict[str, Tensor]()
        with model.private_copy() as copy:
            for first in range(0, len(inputs), step := model.batch_size or len(inputs)):
                part = model.run(copy, inputs[first : first + step]).outputs
                mix = torch.from_numpy(np.sin(done + np.arange(1.0, part.numel() + 1))).view(part.shape)
                outputs.append(part.detach().cpu().double())
                done += part.numel()
                if part.requires_grad:
                    mix = mix.to(part.dtype).to(part.device)
                    gradients = torch.autograd.grad(part, list(copy.weights.values()), mix, allow_unused=True)
                    for name, gradient in zip(copy.weights, gradients, strict=True):
                        if gradient is not None:
                            sums[name] = gradient.to_dense() + sums.get(name, 0)
        slopes = [float(model.widened(sums[name]).norm()) if name in sums else 0.0 for name in model.weights]
        finite = (np.nan_to_num(values, posinf=0, neginf=0) for values in (torch.cat(outputs).numpy(), slopes))
        return Probe(inputs, next(finite), next(finite), model.precision)

    @staticmethod
    def amid(model: Model, examples: list[Batch]) -> "Probe | None":
        """At blends of the examples. None if they are too few to hide in a blend, or if the model refuses it."""
        by_form: dict[str, list[Batch]] = {}
        for batch in examples:
            alike = by_form.setdefault(str(batch.form), [])
            if (room := MOST_BLENDED - sum(map(len, alike))) > 0:
                alike.append(batch[:room])
        blended = joined(max(by_form.values(), key=lambda alike: sum(map(len, alike)), default=examples))
        shares = torch.from_numpy(np.random.default_rng(0).dirichlet(np.ones(len(blended)), len(QUANTILES)))
        for stretch in (STRETCH, 0):
            blends = {key: _blended(values, shares, stretch) for key, values in blended.inputs.items()}
            inputs = {key: blend for key, blend in blends.items() if blend is not None}
            with unless_refused():
                return Probe.at(model, Batch(inputs)) if len(inputs) == len(blends) else None
        return None

    def fits(self, model: Model) -> bool:
        with unless_refused():
            now = Probe.at(model, self.inputs)
            precision = max(self.precision, now.precision)
            pairs = (self.outputs, now.outputs, precision), (self.slopes, now.slopes, max(precision, SLOPE_TOLERANCE))
            return all(
                old.shape == new.shape and np.linalg.norm(new - old) <= tolerance * np.linalg.norm(old)
                for old, new, tolerance in pairs
            )
        return False

    def arrays(self) -> dict[str, Any]:
        inputs = self.inputs.inputs
        values = (value if value.dtype != torch.bfloat16 else value.float() for value in inputs.values())
        return {
            **{f"probe_input_{index}": value.numpy() for index, value in enumerate(values)},
            "probe_names": [key if isinstance(key, str) else "" for key in inputs],
            "probe_dtypes": [str(value.dtype).removeprefix("torch.") for value in inputs.values()],
            "probe_outputs": self.outputs,
            "probe_slopes": self.slopes,
            "probe_precision": self.precision,
        }

    @staticmethod
    def stored(arrays: Mapping[str, Any]) -> "Probe | None":
        if not any(name.startswith("probe_") for name in arrays):
            return None
        inputs = {
            str(name) or index: torch.from_numpy(arrays[f"probe_input_{index}"]).to(getattr(torch, str(dtype)))
            for index, (name, dtype) in enumerate(zip(arrays["probe_names"], arrays["probe_dtypes"], strict=True))
        }
        return Probe(Batch(inputs), arrays["probe_outputs"], arrays["probe_slopes"], float(arrays["probe_precision"]))
