"""Many outputs' variances, each from few labels, are better together than apart."""

import numpy as np
import torch

from ..._arguments import Array

# Fewer outputs do not show how much their variances truly differ.
FEWEST_POOLED = 16


def pooled(mean_squares: Array, counts: Array) -> Array:
    """Draws each towards the others, by as much as chance explains their spread. One that is 0 stays 0.

    Without this, each pixel of a depth map would get its noise from a handful of errors.
    """
    is_known = (mean_squares > 0) & (counts > 0)
    if is_known.sum() < FEWEST_POOLED:
        return mean_squares
    # The logarithm of the mean of n squared normals has this bias and this variance.
    halves = torch.from_numpy(counts[is_known].clip(1) / 2)
    bias, chance = (halves.digamma() - halves.log()).numpy(), halves.polygamma(1).numpy()
    logs = np.log(mean_squares[is_known]) - bias
    centre = np.average(logs, weights=1 / chance)
    spread = max(np.average((logs - centre) ** 2 - chance, weights=1 / chance), 0)
    result = mean_squares.copy()
    result[is_known] = np.exp(centre + (logs - centre) * spread / (spread + chance))
    return result
