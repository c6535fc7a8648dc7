"""A loader that was set up for training may drop or repeat examples. A posterior must count each of them once."""

from collections.abc import Sized
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from ..._errors import warn


def _rebuilt(loader: DataLoader[Any], batch_size: int, indices: Any) -> DataLoader[Any]:
    workers: dict[str, Any] = {
        name: getattr(loader, name) for name in ("num_workers", "worker_init_fn", "multiprocessing_context", "timeout")
    }
    return DataLoader(loader.dataset, batch_size, sampler=indices, collate_fn=loader.collate_fn, **workers)


def each_once(given: Any, name: str) -> Any:
    """`given` itself, or a loader of the same examples without its `drop_last` and without the padding of a shard."""
    if not isinstance(given, DataLoader):
        return given
    if isinstance(given.dataset, IterableDataset):
        return _rebuilt(given, given.batch_size, None) if given.drop_last and given.batch_size else given
    batches: Any = given.batch_sampler
    share = slice(None)
    if hasattr(batches, "process_index"):
        # It is accelerate's, which gives each process some of another sampler's batches, and pads the last ones.
        share, batches = slice(batches.process_index, None, batches.num_processes), batches.batch_sampler
    if type(batches) is not BatchSampler:
        return given
    sampler: Any = batches.sampler
    if getattr(sampler, "replacement", False):
        warn([f"{name}'s sampler draws with replacement, so its {len(sampler):,} draws count as the examples"])
        return given
    if type(sampler) is DistributedSampler and isinstance(given.dataset, Sized):
        return _rebuilt(given, batches.batch_size, range(sampler.rank, len(given.dataset), sampler.num_replicas)[share])
    if batches.drop_last or share != slice(None):
        return _rebuilt(given, batches.batch_size, sorted(sampler)[share])
    return given


def dropped_by(given: Any) -> int:
    """How many examples its `drop_last` leaves out of each pass."""
    batches = getattr(given, "batch_sampler", None)
    is_known = isinstance(batches, BatchSampler) and batches.drop_last and isinstance(batches.sampler, Sized)
    return len(batches.sampler) % batches.batch_size if is_known else 0  # type: ignore[union-attr]


def warn_if_miscounted(given: Any, name: str, count: int, count_of_all_ranks: int) -> None:
    """For a loader with a way of its own to make batches, which `each_once` cannot mend."""
    if not isinstance(given, DataLoader) or not isinstance(given.dataset, Sized):
        return
    is_plain = type(given.batch_sampler) is BatchSampler and not isinstance(given.sampler, DistributedSampler)
    has_no_batches = given.batch_sampler is None and type(given) is DataLoader
    if not (is_plain or has_no_batches) and len(given.dataset) not in (count, count_of_all_ranks):
        warn(
            [
                f"{name} gave {count_of_all_ranks:,} examples, but its data set has {len(given.dataset):,}. "
                "If it drops or repeats some, give a plain DataLoader"
            ]
        )
