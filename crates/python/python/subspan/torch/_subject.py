"""The function that a posterior is of, and how each call on examples gets at it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ._data.batches import Batch
from ._data.reading import Expected, peeked, read
from ._jacobian.linearised import Linearised
from ._likelihoods import Likelihood
from ._model.identity import Identity


class Subject:
    """A model with its likelihood. All the posteriors that come from one fit share it."""

    def __init__(
        self, identity: Identity, likelihood: Likelihood, arity: int, has_positions: bool, memory_gb: float
    ) -> None:
        """`arity` is the number of inputs that the model takes by position, or 0 if that is not known."""
        self.identity, self.model, self.likelihood = identity, identity.model, likelihood
        self.arity, self.has_positions, self.memory_gb = arity, has_positions, memory_gb
        self._settled: tuple[int, Linearised] | None = None

    @staticmethod
    def of(identity: Identity, linearised: Linearised) -> "Subject":
        subject = Subject(
            identity, linearised.likelihood, linearised.arity, linearised.has_positions, linearised.memory_gb
        )
        subject._settled = identity.generation, linearised
        return subject

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_settled": None}

    @contextmanager
    def reading(self, given: Any, name: str, is_labelled: bool = False) -> Iterator[tuple[Linearised, Iterator[Batch]]]:
        """Around a call on some examples. It refuses a model that is, or turns out to be, another function."""
        if self.identity.has_probe:
            self.identity.check()
        if self.identity.has_probe and (settled := self._settled) and settled[0] == self.identity.generation:
            yield settled[1], settled[1].read(given, name, is_labelled=is_labelled)
        else:
            yield self._settle(given, name, is_labelled)
        self.identity.check_runs()

    def _settle(self, given: Any, name: str, is_labelled: bool) -> tuple[Linearised, Iterator[Batch]]:
        """Tries the model on the call's own examples, as is due after loading it or after it has moved."""
        few, batches = peeked(read(given, name, Expected(self.arity or self.model.required_inputs, is_labelled)))
        self.identity.check(few)
        if self._settled is None or self._settled[0] != self.identity.generation:
            self._settled = (
                self.identity.generation,
                Linearised(self.model, self.likelihood, few, name, self.memory_gb, self.has_positions),
            )
        linearised = self._settled[1]
        self.arity = linearised.arity = self.arity or few.arity
        # What a list of two tensors means depends on the shape of the outputs, which is only now known.
        return linearised, linearised.read(given, name, is_labelled=is_labelled) if isinstance(given, list) else batches
