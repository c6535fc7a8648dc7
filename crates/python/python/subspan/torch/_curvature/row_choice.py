"""What `rows="auto"` chooses: all of an example's rows where that is cheap, and else enough to far outnumber k."""

import math

from .._jacobian.linearised import Linearised
from .axes import entries_of_axes
from .passes import Samples

# A pass of up to this many multiplications takes a few seconds.
QUICK_WORK = 1.5e11
FEWEST_ROWS = 2
# The inverse of a random G is too large unless its rows outnumber k by about this many times.
ROWS_FOR_EACH_AXIS = 24
# With positions each row takes a whole backward pass, so fewer must do. An example gets more than the usual number
# only where that is quick.
ROWS_FOR_EACH_AXIS_WITH_POSITIONS = 8
USUAL_ROWS_WITH_POSITIONS = 8
MOST_QUICK_ROWS = 512


def _without_positions(linearised: Linearised, samples: Samples, k: int) -> int | None:
    quick = int(QUICK_WORK / (samples.count * (4 * linearised.model.size + k * k / 2)))
    needed = max(FEWEST_ROWS, math.ceil(ROWS_FOR_EACH_AXIS * k / samples.count))
    return None if samples.most_rows <= max(quick, needed) else needed


def _with_positions(linearised: Linearised, samples: Samples, k: int, is_k_fixed: bool) -> int | None:
    model, positions = linearised.model, samples.most_rows / linearised.class_count
    work_of_position = sum(weight.numel() for weight in model.original.parameters()) + entries_of_axes(model)
    quick = min(int(QUICK_WORK / (samples.count * (work_of_position * positions + k * k / 2))), MOST_QUICK_ROWS)
    needed = math.ceil(ROWS_FOR_EACH_AXIS_WITH_POSITIONS * k / samples.count)
    rows = max(FEWEST_ROWS, needed if is_k_fixed else min(needed, max(quick, USUAL_ROWS_WITH_POSITIONS)))
    return None if samples.most_rows <= max(rows, quick) else rows


def rows_and_k(
    linearised: Linearised, samples: Samples, wanted: int | str, k: int, is_k_fixed: bool
) -> tuple[int | None, int]:
    """The random rows of an example, or None for all its own. With positions, k may be lowered to suit them."""
    if wanted != "auto":
        rows = wanted if isinstance(wanted, int) and wanted < samples.most_rows else None
    elif linearised.has_positions:
        rows = _with_positions(linearised, samples, k, is_k_fixed)
    else:
        rows = _without_positions(linearised, samples, k)
    if rows and linearised.has_positions and not is_k_fixed:
        k = min(k, max(1, samples.count * rows // ROWS_FOR_EACH_AXIS_WITH_POSITIONS))
    return rows, k
