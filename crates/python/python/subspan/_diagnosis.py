"""How far new rows lie from a model's training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Array
from ._results import Figure


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """T², Q and a flag for each row. With several targets, each has a column for each target."""

    t2: Array
    """The squared Mahalanobis distance of the row's coordinates, among those of the training rows."""
    q: Array
    """The squared length of what the coordinates leave of the preprocessed row."""
    outside: NDArray[np.bool_]
    """Whether either is beyond its limit, as for about 5% of usual rows; or it has an unexpected level, or no value."""
    t2_limit: Any
    """The limit of T²."""
    q_limit: Any
    """The limit of Q."""
    _targets: list[str] = field(repr=False)

    def figure(self) -> Figure:
        """Draws Q against T², with their limits."""
        rows = np.stack([self.t2, self.q, self.outside], -1).reshape(len(self.t2), -1, 3)
        limits = np.column_stack([self.t2_limit, self.q_limit])
        panels = [(name, tuple(limits[at]), rows[:, at]) for at, name in enumerate(self._targets)]
        return Figure(_native.draw_diagnosis(panels))
