"""What `rows="auto"` chooses: all of an example's rows where that is cheap, and else enough to far outnumber k."""

import math

from .._jacobian.linearised import Linearised
from .axes import entries_of_axes
from .passes import SAMPLED_WITH_POSITIONS, Passes, Samples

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


def _quick_rows(linearised: Linearised, samples: Samples, k: int) -> int:
    return int(QUICK_WORK / (samples.count * (4 * linearised.model.size + k * k / 2)))


def _without_positions(linearised: Linearised, samples: Samples, k: int) -> int | None:
    needed = max(FEWEST_ROWS, math.ceil(ROWS_FOR_EACH_AXIS * k / samples.count))
    return None if samples.most_rows <= max(_quick_rows(linearised, samples, k), needed) else needed


def _with_positions(linearised: Linearised, samples: Samples, k: int, is_k_fixed: bool) -> int | None:
    model, positions = linearised.model, samples.most_rows / linearised.class_count
    work_of_position = sum(weight.numel() for weight in model.original.parameters()) + entries_of_axes(model)
    quick = min(int(QUICK_WORK / (samples.count * (work_of_position * positions + k * k / 2))), MOST_QUICK_ROWS)
    needed = math.ceil(ROWS_FOR_EACH_AXIS_WITH_POSITIONS * k / samples.count)
    rows = max(FEWEST_ROWS, needed if is_k_fixed else min(needed, max(quick, USUAL_ROWS_WITH_POSITIONS)))
    return None if samples.most_rows <= max(rows, quick) else rows


def choose_rows(passes: Passes, samples: Samples, wanted: int | str, k: int, is_k_fixed: bool) -> int:
    """Tells the `passes` their rows. Gives k, which with positions may be lowered to suit those."""
    linearised = passes.linearised
    if wanted != "auto":
        rows = wanted if isinstance(wanted, int) and wanted < samples.most_rows else None
    elif linearised.has_positions:
        rows = _with_positions(linearised, samples, k, is_k_fixed)
    else:
        rows = _without_positions(linearised, samples, k)
    passes.random_rows = passes.sample_rows = rows
    if rows and linearised.has_positions:
        passes.sample_rows = min(rows, math.ceil(SAMPLED_WITH_POSITIONS / samples.count))
        return k if is_k_fixed else min(k, max(1, samples.count * rows // ROWS_FOR_EACH_AXIS_WITH_POSITIONS))
    if wanted == "auto" and not linearised.has_positions and _quick_rows(linearised, samples, k) < samples.most_rows:
        # The sample only picks the axes, and few rows do that about as well as all.
        passes.sample_rows = FEWEST_ROWS if samples.most_rows > FEWEST_ROWS else None
    return k
