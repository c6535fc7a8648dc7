"""How many examples a `Network` can hold."""

from collections.abc import Iterable

from ... import _native
from ..._errors import InputError
from .._data.batches import Batch
from .._jacobian.linearised import Linearised

# Of `memory_gb`, for the inputs of each set of examples.
INPUTS_SHARE = 1 / 2


def collected(linearised: Linearised, batches: Iterable[Batch], name: str, total: int | None) -> list[Batch]:
    """Reads all the examples, unless they prove too many. `total` is their number, if that is known."""
    kept, count, size = [], 0, 0
    for batch in batches:
        kept.append(batch)
        count, size = count + len(batch), size + batch.nbytes
        _check_square(linearised, max(count, total or 0), name, is_all=total is not None)
        if size > INPUTS_SHARE * linearised.memory_gb * 1e9:
            raise InputError(f"the inputs of {name} take over half of memory_gb; raise it, or use fewer examples")
    return kept


def _check_square(linearised: Linearised, examples: int, name: str, is_all: bool) -> None:
    model, r, largest = linearised.model, linearised.row_count, _native.largest_square(linearised.memory_gb)
    if min(examples * r, model.size) <= largest:
        return
    fitting = [weight for weight, columns in model.columns.items() if model.size - columns.start <= largest]
    named = f"{fitting}" if len(fitting) <= 4 else f"[{fitting[0]!r}, …, {fitting[-1]!r}]"
    example = f", such as parameters={named}" if fitting else ", by parameters="
    bias = "raises the variances" if name == "train" else "changes no variance"
    raise InputError(
        f"{name} has {'' if is_all else 'at least '}{examples:,} examples, which give {examples * r:,} rows, "
        f"and the model has {model.size:,} weights. The smaller of the two may be at most {largest:,}, within "
        f"memory_gb={linearised.memory_gb:g} and this machine's memory. Use at most {largest // r:,} examples, which "
        f"{bias}. Or use at most {largest:,} weights{example}, which can only lower the variances. "
        "subspan.torch.fit has no such limit"
    )
