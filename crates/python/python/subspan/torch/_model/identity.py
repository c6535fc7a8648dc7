"""Whether a model is still the function that was linearised: by the tensors that its outputs use, and by a probe."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._errors import InputError
from .._data.batches import Batch
from .choice import listed
from .errors import unless_refused
from .model import Model
from .probe import Probe
from .watch import flat_numbers, some_entries

# A model of up to this many numbers is compared in full at every call. Of a larger one, some entries are.
SMALL_MODEL = 1 << 21
HASHED_AT_ONCE = 1 << 20
MOST_REMEMBERED_RUNS = 4096


def hashed_bytes(tensor: Tensor) -> Iterator[memoryview]:
    """Its values, whatever their dtype and device."""
    for piece in (piece for part in flat_numbers(tensor) for piece in part.split(HASHED_AT_ONCE)):
        yield np.ascontiguousarray(piece.cpu().double().numpy(), "<f8").data


def digest(tensor: Tensor) -> str:
    sha = hashlib.sha256(f"{list(tensor.shape)}\n".encode())
    for piece in hashed_bytes(tensor):
        sha.update(piece)
    return sha.hexdigest()


def digests_of(model: Model) -> dict[str, str]:
    stand_ins = {id(model.original.get_buffer(name)): buffer for name, buffer in model.buffers.items()}
    return {name: digest(stand_ins.get(id(tensor), tensor)) for name, tensor in model.state.items()}


class _Glance:
    """Enough of a model's tensors to see quickly that they have not changed, even through `.data`."""

    def __init__(self, model: Model) -> None:
        self._tensors = [*model.original.parameters(), *model.original.buffers()]
        self._is_small = sum(tensor.numel() for tensor in self._tensors) <= SMALL_MODEL
        self._stamps, self._entries = self._stamps_now(), [part.detach().clone() for part in self._entries_now()]

    def _stamps_now(self) -> list[object]:
        return [(each.device, each.dtype, 0 if each.is_inference() else each._version) for each in self._tensors]

    def _entries_now(self) -> list[Tensor]:
        if self._is_small and all(tensor.layout == torch.strided for tensor in self._tensors):
            return self._tensors
        parts = [part for tensor in self._tensors for part in flat_numbers(tensor)]
        return parts if self._is_small else list(map(some_entries, parts))

    def is_unchanged(self) -> bool:
        return self._stamps_now() == self._stamps and all(map(torch.equal, self._entries_now(), self._entries))

    def is_of(self, model: Model) -> bool:
        now = [*model.original.parameters(), *model.original.buffers()]
        return list(map(id, now)) == list(map(id, self._tensors))


class Identity:
    """What a model was when it was linearised. A quick look at each call says whether a closer one is due."""

    def __init__(self, model: Model, digests: dict[str, str], probe: Probe | None, used: set[str]) -> None:
        """`used` names those of the hashed tensors that the outputs are known to use."""
        self.model, self.digests, self.probe, self._used = model, digests, probe, used
        self.generation = 0
        """It grows whenever the model is copied afresh, so that what was settled for the last copy is dropped."""
        self._glance: _Glance | None = _Glance(model)
        self._differing: set[str] = set()
        self._known_runs: set[int] = set()
        self._is_probe_due = False
        self._unsaved_probe: Probe | None = None

    @staticmethod
    def of(model: Model, probe: Probe | None) -> "Identity":
        return Identity(model, digests_of(model), probe, set())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_glance": None, "_known_runs": set(), "_unsaved_probe": None, "_used": self.used}

    @property
    def has_probe(self) -> bool:
        return bool(self.probe or self._unsaved_probe)

    @property
    def used(self) -> set[str]:
        return self._used | self.model.used_tensors

    def compare_tensors(self) -> None:
        """Hashes them afresh."""
        now = digests_of(self.model)
        # A new tensor may be a cache that the model fills as it runs. The probe judges that, if there is one.
        names = {*self.digests, *(() if self.probe else now)}
        self._differing = {name for name in names if now.get(name) != self.digests.get(name)}

    def differing_tensors(self) -> str:
        """Names those that matter and are not as they were, or is empty."""
        return listed(sorted(self._differing & self.used)) if self._differing else ""

    def check(self, examples: Batch | None = None) -> None:
        """Before a call. If the model took no probe, some of the call's own `examples` serve as one from now on."""
        if examples is not None and not self.has_probe:
            with unless_refused():
                self._unsaved_probe = Probe.at(self.model, examples[:2])
        glance = self._glance
        has_same_numbers = glance is not None and glance.is_unchanged()
        if not (has_same_numbers and self.model.sources.are_unchanged()):
            # The runs of a function that was refused say nothing of the fitted one.
            self._used = self._used if self._is_probe_due else self._used | (self.used - self._differing)
            self._glance, self._is_probe_due = None, True
            self._follow_model(is_hash_due=not (glance and has_same_numbers and glance.is_of(self.model)))
        self.check_runs()

    def _follow_model(self, is_hash_due: bool) -> None:
        if is_hash_due:
            self.model.buffers = {}
        try:
            self.model.follow_original()
        except InputError as error:
            raise InputError(f"the model's weights have changed since it was fitted: {error}") from None
        if is_hash_due:
            self.compare_tensors()
        self.generation += 1
        self._glance = _Glance(self.model)

    def check_runs(self, probe: Probe | None = None) -> None:
        """After a call too, since a run may have used another tensor, or met a global variable that has changed.

        A `probe` that is given is tried in any case.
        """
        self._check_tensors()
        is_due, runs = probe is not None or self._is_probe_due, set(self.model.run_summaries)
        if (probe := probe or self.probe or self._unsaved_probe) and (is_due or not runs <= self._known_runs):
            self._is_probe_due = True
            fits = probe.fits(self.model)
            self._check_tensors()
            if not fits:
                raise InputError(
                    "the model computes another function than when it was fitted, though its weights are the "
                    "same; switch its adapter, scale or other setting back, or fit it again"
                )
            self._is_probe_due = False
            runs = set(self.model.run_summaries)
            self._known_runs = runs | (self._known_runs if len(self._known_runs) < MOST_REMEMBERED_RUNS else set())
        self.model.run_summaries -= runs

    def _check_tensors(self) -> None:
        if differing := self.differing_tensors():
            raise InputError(f"the model's weights have changed since it was fitted, at {differing}; fit it again")

    def arrays(self) -> dict[str, Any]:
        used = self.used
        return {
            **(self.probe.arrays() if self.probe else {}),
            "parameters": list(self.model.weights),
            "tensors": list(self.digests),
            "tensor_digests": np.array([list(bytes.fromhex(value)) for value in self.digests.values()], np.uint8),
            "tensor_is_used": [name in used for name in self.digests],
        }

    @staticmethod
    def stored(model: Model, arrays: Mapping[str, Any]) -> "Identity":
        names = list(map(str, arrays["tensors"]))
        digests = {name: value.tobytes().hex() for name, value in zip(names, arrays["tensor_digests"], strict=True)}
        used = {name for name, is_used in zip(names, arrays["tensor_is_used"], strict=True) if is_used}
        identity = Identity(model, digests, Probe.stored(arrays), used)
        identity.compare_tensors()
        return identity
