"""A loader that was set up for training may drop or repeat examples. A posterior must count each of them once."""

import copy
from collections.abc import Sized
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from ..._errors import warn


def _changed(loader: DataLoader[Any], **attributes: Any) -> DataLoader[Any]:
    """A copy, so that a subclass keeps what its `__iter__` does. A loader refuses these changes by the usual way."""
    twin = copy.copy(loader)
    vars(twin).update(attributes, drop_last=False, _iterator=None)
    return twin


def _batch_sampler(loader: Any) -> tuple[str, Any]:
    """Under its attribute's name. A data set that takes a list of indices has it as the `sampler`."""
    name = "sampler" if loader.batch_sampler is None else "batch_sampler"
    return name, getattr(loader, name)


def each_once(given: Any, name: str) -> Any:
    """`given` itself, or a loader of the same examples without its `drop_last` and without the padding of a shard."""
    if not isinstance(given, DataLoader):
        return given
    if isinstance(given.dataset, IterableDataset):
        return _changed(given) if given.drop_last else given
    loader, (attribute, batches), share = given, _batch_sampler(given), slice(None)
    if hasattr(batches, "process_index"):
        # It is accelerate's, which gives each process some of another sampler's batches, and pads the last ones.
        share, batches = slice(batches.process_index, None, batches.num_processes), batches.batch_sampler
        loader = getattr(given, "base_dataloader", given)
    if type(batches) is not BatchSampler:
        return given
    sampler: Any = batches.sampler
    if getattr(sampler, "replacement", False):
        warn([f"{name}'s sampler draws with replacement, so its {len(sampler):,} draws count as the examples"])
        return given
    if type(sampler) is DistributedSampler and isinstance(given.dataset, Sized):
        indices: Any = range(sampler.rank, len(given.dataset), sampler.num_replicas)
    elif batches.drop_last or share != slice(None):
        indices = sorted(sampler)
    else:
        return given
    return _changed(loader, **{attribute: BatchSampler(indices[share], batches.batch_size, drop_last=False)})


def dropped_by(given: Any) -> int:
    """How many examples its `drop_last` leaves out of each pass."""
    batches = _batch_sampler(given)[1] if isinstance(given, DataLoader) else None
    if isinstance(batches, BatchSampler) and batches.drop_last and isinstance(batches.sampler, Sized):
        return len(batches.sampler) % batches.batch_size
    return 0


def warn_if_miscounted(given: Any, name: str, count: int, count_of_all_ranks: int) -> None:
    """For a loader with a way of its own to make batches, which `each_once` cannot mend."""
    if not isinstance(given, DataLoader) or not isinstance(given.dataset, Sized):
        return
    batches = _batch_sampler(given)[1]
    if given.batch_sampler is None and type(given) is DataLoader and not isinstance(batches, BatchSampler):
        # Each item of its data set is a batch.
        return
    # A plain sampler may be meant to take only some of the data set.
    is_plain = type(batches) is BatchSampler and not isinstance(batches.sampler, DistributedSampler)
    is_sampled = is_plain and isinstance(batches.sampler, Sized)
    expected = len(batches.sampler if is_sampled else given.dataset)
    if expected not in (count, count_of_all_ranks):
        warn(
            [
                f"{name} gave {count_of_all_ranks:,} examples, but its data set has {expected:,}. If it drops or "
                "repeats some, as the workers of an IterableDataset do unless they share it out, mend that"
            ]
        )
