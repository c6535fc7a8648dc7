"""Whether a model is still the function that was linearised: by its weights, and by its answers to made-up inputs."""

import hashlib
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._arguments import Array
from ..._calls import TURN
from ..._errors import InputError
from .._data.batches import Batch
from .borrowing import is_stock
from .model import MODEL_ERRORS, Module, plain_name

# A model of up to this many numbers is compared in full at every call, and probed if it has code of its own.
SMALL_MODEL = 1 << 21
# Of each tensor of a larger one, about this many are compared. They show a change through `.data`.
SAMPLED = 1024
HASHED_AT_ONCE = 1 << 20
SETTINGS_DEPTH = 3
MOST_SETTINGS = 256
# Another device may take the other side of a kink, which changes a gradient by more than rounding does.
SLOPE_TOLERANCE = 1e-2
PLAIN = (type(None), bool, int, float, str)
MACHINERY = vars(nn.Module()).keys() - {"_modules", "_forward_hooks", "_forward_pre_hooks"}


def checksum(model: nn.Module, rename: Callable[[str], str] = plain_name, with_complex: bool = True) -> str:
    """Of the values in its `state_dict()`, whatever their dtype and device."""
    digest, state = hashlib.sha256(), model.state_dict()
    for name in sorted(state, key=rename):
        value = state[name]
        if not isinstance(value, Tensor) or name.endswith("num_batches_tracked"):
            continue
        if with_complex or not value.is_complex():
            digest.update(f"{rename(name)} {list(value.shape)}\n".encode())
            for piece in (piece for part in _numbers(value) for piece in part.split(HASHED_AT_ONCE)):
                digest.update(np.ascontiguousarray(piece.cpu().double().numpy(), "<f8").data)
    return digest.hexdigest()


def has_first_checksum(model: nn.Module, expected: str) -> bool:
    """Files without a probe hashed no complex weights, and kept the prefix that `torch.compile` gives the names."""
    renames: list[Callable[[str], str]] = [str, plain_name, lambda name: "_orig_mod." + plain_name(name)]
    return any(checksum(model, rename, with_complex=False) == expected for rename in renames)


def _numbers(value: Tensor) -> list[Tensor]:
    """Flat and real."""
    value = value.detach()
    if value.layout != torch.strided:
        entries = value.to_sparse_coo().coalesce()
        return [entries.indices().flatten(), *_numbers(entries.values())]
    if value.is_complex():
        return [torch.view_as_real(value.resolve_conj()).flatten()]
    return [(value.dequantize() if value.is_quantized else value).flatten()]


def _stamp(tensor: Tensor) -> tuple[int, int]:
    return id(tensor), 0 if tensor.is_inference() else tensor._version


def _settings(value: Any, depth: int, seen: set[int]) -> object:
    """What a switch, a scale or a configuration holds, as far as that is quick to see."""
    if isinstance(value, PLAIN) or (type(value) is tuple and all(isinstance(own, PLAIN) for own in value)):
        return value
    if isinstance(value, dict) and not value:
        return None
    if isinstance(value, Tensor):
        return _stamp(value)
    if depth == 0 or id(value) in seen or isinstance(value, nn.Module):
        return id(value)
    seen.add(id(value))
    held = getattr(value, "__dict__", None) or value
    parts = held.values() if isinstance(held, Mapping) else held if isinstance(held, list | tuple | set) else [id(held)]
    return [_settings(part, depth - 1, seen) for part in itertools.islice(parts, MOST_SETTINGS)]


def _attributes(layers: list[nn.Module]) -> list[object]:
    seen: set[int] = set()
    return [
        value if isinstance(value, PLAIN) else _settings(value, SETTINGS_DEPTH, seen)
        for layer in layers
        for name, value in vars(layer).items()
        if name not in MACHINERY
    ]


def _tensors(layers: list[nn.Module]) -> list[Tensor]:
    tables = (table for layer in layers for table in (layer._parameters, layer._buffers))
    return [own for table in tables for own in table.values() if own is not None]


def _made_up(like: Tensor, generator: torch.Generator) -> Tensor:
    """Two examples within the range of `like`. Whole numbers stay at its low end, since they may be indices."""
    values = like.cpu().real.double() if like.is_complex() else like.cpu().double()
    values = values[values.isfinite()]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    shares = torch.rand(2, *like.shape[1:], generator=generator, dtype=torch.float64, device="cpu")
    if like.is_floating_point() or like.is_complex():
        return (low * (1 - shares) + high * shares).to(like.dtype)
    shares[0] = 1
    return (low + shares.round() * (high > low)).to(like.dtype)


@dataclass(frozen=True)
class Probe:
    """Made-up inputs, and what the model gave for them."""

    inputs: Batch
    outputs: Array
    slopes: Array
    """The length of a fixed combination's gradient in each chosen parameter. It shows an adapter that starts at 0."""
    precision: float

    @staticmethod
    def of(module: Module, inputs: Batch, with_slopes: bool = True) -> "Probe":
        with module.borrowed():
            outputs, slopes = module.outputs(inputs), np.zeros(len(module.weights))
            if with_slopes and outputs.requires_grad:
                mix = torch.from_numpy(np.sin(np.arange(1.0, outputs.numel() + 1))).view(outputs.shape).to(outputs)
                gradients = torch.autograd.grad(outputs, list(module.weights.values()), mix, allow_unused=True)
                slopes[:] = [0 if own is None else module.widened(own.to_dense()).norm().item() for own in gradients]
        finite = (np.nan_to_num(own, posinf=0, neginf=0) for own in (outputs.detach().cpu().double().numpy(), slopes))
        return Probe(inputs, next(finite), next(finite), module.precision)

    @staticmethod
    def like(module: Module, first: Batch) -> "Probe | None":
        """None if the model takes no made-up inputs."""
        generator = torch.Generator().manual_seed(0)
        inputs = Batch({key: _made_up(value, generator) for key, value in first.inputs.items()})
        try:
            return Probe.of(module, inputs)
        except MODEL_ERRORS:
            return None

    def fits(self, module: Module, with_slopes: bool) -> bool:
        try:
            now = Probe.of(module, self.inputs, with_slopes)
        except MODEL_ERRORS:
            return False
        precision = max(self.precision, now.precision)
        pairs = [(self.outputs, now.outputs, precision), (self.slopes, now.slopes, max(precision, SLOPE_TOLERANCE))]
        return all(
            old.shape == new.shape and np.linalg.norm(new - old) <= tolerance * np.linalg.norm(old)
            for old, new, tolerance in pairs[: 1 + with_slopes]
        )

    def arrays(self) -> dict[str, Any]:
        inputs = self.inputs.inputs
        values = (own if own.dtype != torch.bfloat16 else own.float() for own in inputs.values())
        return {
            **{f"probe_input_{index}": own.numpy() for index, own in enumerate(values)},
            "probe_names": [key if isinstance(key, str) else "" for key in inputs],
            "probe_dtypes": [str(own.dtype).removeprefix("torch.") for own in inputs.values()],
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


class Identity:
    """A quick look at each call says whether the hash, or the probe of a large model, is due again."""

    def __init__(self, module: Module, probe: Probe | None) -> None:
        self.module, self.probe, self.checksum = module, probe, checksum(module.model)
        layers = list(module.model.modules())
        self._is_small = sum(own.numel() for own in _tensors(layers)) <= SMALL_MODEL
        self._remember(layers)

    def _samples(self, tensors: list[Tensor]) -> list[Tensor]:
        parts = [part for own in tensors for part in _numbers(own)]
        return parts if self._is_small else [part[:: len(part) // SAMPLED | 1] for part in parts]

    def _remember(self, layers: list[nn.Module]) -> None:
        tensors = _tensors(layers)
        self._stamps, self._known_settings = list(map(_stamp, tensors)), _attributes(layers)
        self._known_samples = [own.clone() for own in self._samples(tensors)]

    def _are_same(self, tensors: list[Tensor]) -> bool:
        return list(map(_stamp, tensors)) == self._stamps and all(
            own.device == known.device and own.equal(known)
            for own, known in zip(self._samples(tensors), self._known_samples, strict=True)
        )

    def check(self) -> None:
        with TURN:
            layers = list(self.module.model.modules())
            has_same_tensors = self._are_same(_tensors(layers))
            if not has_same_tensors and checksum(self.module.model) != self.checksum:
                raise InputError("the model's weights have changed since it was linearised; linearise it again")
            looks_same = has_same_tensors and _attributes(layers) == self._known_settings
            is_due = not looks_same or (self._is_small and not all(map(is_stock, layers)))
            if self.probe and is_due and not self.probe.fits(self.module, not looks_same):
                raise InputError(
                    "the model computes another function than when it was linearised, though its weights are the "
                    "same; switch its adapter, scale or other setting back, or linearise it again"
                )
            if not looks_same:
                self._remember(layers)
