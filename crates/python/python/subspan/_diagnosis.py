"""How far new rows lie from a model's training rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Array, FilePath, file_path


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """T², Q and a flag for each row. With several targets, each has a column for each target."""

    t2: Array
    """The squared Mahalanobis distance of the row's coordinates, among those of the training rows."""
    q: Array
    """The squared length of what the coordinates leave of the preprocessed row."""
    outside: NDArray[np.bool_]
    """Whether either is beyond its limit. About 5% of the rows that are like the training rows are."""
    t2_limit: Any
    """The limit of T²."""
    q_limit: Any
    """The limit of Q."""
    _targets: list[str] = field(repr=False)

    def _draw(self, file: str | None) -> str:
        rows = np.stack([self.t2, self.q, self.outside], -1).reshape(len(self.t2), -1, 3)
        limits = np.column_stack([self.t2_limit, self.q_limit])
        panels = [(name, tuple(limits[at]), rows[:, at]) for at, name in enumerate(self._targets)]
        return _native.draw_diagnosis(panels, file)

    def save_figure(self, file: FilePath) -> None:
        """Draws Q against T², in a file whose name ends in `.svg`, `.png` or `.pdf`. A notebook shows it by itself."""
        self._draw(file_path(file, "file"))

    def _repr_svg_(self) -> str:
        return self._draw(None)
