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
    """How far each new row lies from the training rows, as `Model.diagnose` gives it.

    T² is the distance within the model's subspace, and Q is the distance from that subspace. With several targets, each
    array has a column for each target.
    """

    t2: Array
    """T²: the squared Mahalanobis distance of the row's coordinates from those of the training rows."""
    q: Array
    """Q: the squared length of the part of the preprocessed row that lies outside the subspace."""
    outside: NDArray[np.bool_]
    """Whether T² or Q is beyond its limit, as for about 5% of usual rows.

    A row is also outside if it has an unexpected level of a category, or no value at all.
    """
    t2_limit: Any
    """The value of T² beyond which a row is outside."""
    q_limit: Any
    """The value of Q beyond which a row is outside."""
    _targets: list[str] = field(repr=False)

    def figure(self) -> Figure:
        """Draws Q against T², with their limits."""
        rows = np.stack([self.t2, self.q, self.outside], -1).reshape(len(self.t2), -1, 3)
        limits = np.column_stack([self.t2_limit, self.q_limit])
        panels = [(name, tuple(limits[at]), rows[:, at]) for at, name in enumerate(self._targets)]
        return Figure(_native.draw_diagnosis(panels))
