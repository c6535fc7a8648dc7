"""On which device, and in which dtype, a model wants its inputs."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor, nn

from .errors import is_refusal, unless_refused
from .private import Inputs

T = TypeVar("T")


@dataclass(frozen=True)
class _Place:
    device: torch.device
    cast: frozenset[str | int] = frozenset()
    """The inputs that get the weights' dtype."""
    keeps_lengths_on_cpu: bool = False
    """`pack_padded_sequence` takes them nowhere else."""


def _may_be_lengths(value: Tensor) -> bool:
    return value.ndim == 1 and not value.is_floating_point()


class Placement:
    """Inputs go to the device of the model's first parameter, and keep their dtype, unless the model refuses that.

    What it takes instead is settled once for each set of dtypes.
    """

    def __init__(self, model: nn.Module) -> None:
        self._devices = list(dict.fromkeys(weight.device for weight in model.parameters()))
        self._dtype = next(weight.dtype for weight in model.parameters() if weight.is_floating_point())
        self._settled: dict[object, _Place] = {}

    def call(self, function: Callable[[Inputs], T], inputs: Inputs) -> T:
        kinds = tuple((key, value.dtype) for key, value in inputs.items())
        if kinds in self._settled:
            return function(self._moved(inputs, self._settled[kinds]))
        refusals = []
        for place in self._candidates(inputs):
            try:
                result = function(self._moved(inputs, place))
            except Exception as error:
                if not is_refusal(error):
                    raise
                refusals.append(error)
                continue
            # An input that may keep its dtype does, such as a time in seconds that needs its 64 bits.
            for key in sorted(place.cast, key=str) if len(place.cast) > 1 else ():
                with unless_refused():
                    fewer = replace(place, cast=place.cast - {key})
                    function(self._moved(inputs, fewer))
                    place = fewer
            self._settled[kinds] = place
            return result if not refusals else function(self._moved(inputs, place))
        # Among the errors on the first device, the one after a cast is not merely about a dtype.
        raise refusals[bool(self._other_floats(inputs))]

    def _other_floats(self, inputs: Inputs) -> frozenset[str | int]:
        return frozenset(
            key for key, value in inputs.items() if value.is_floating_point() and value.dtype != self._dtype
        )

    def _candidates(self, inputs: Inputs) -> Iterator[_Place]:
        casts = dict.fromkeys([frozenset(), self._other_floats(inputs)])
        for device in self._devices:
            has_lengths = device.type != "cpu" and any(map(_may_be_lengths, inputs.values()))
            for on_cpu, cast in itertools.product((False, True)[: 1 + has_lengths], casts):
                yield _Place(device, cast, on_cpu)

    def _moved(self, inputs: Inputs, place: _Place) -> Inputs:
        # The dtype changes first, since Apple's GPUs take no 64-bit float.
        cast = {key: value.to(self._dtype) if key in place.cast else value for key, value in inputs.items()}
        return {
            key: value.to("cpu" if place.keeps_lengths_on_cpu and _may_be_lengths(value) else place.device)
            for key, value in cast.items()
        }
