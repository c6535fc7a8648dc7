"""A fitted subspace model."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np

from . import _native
from ._arguments import Array, FilePath, as_json, file_path
from ._calls import call
from ._errors import InputError, pass_on, taking_data_as_given
from ._tables import Data


class Model:
    """A regression in a subspace. It preprocesses new rows as its training rows were, and no longer holds those."""

    notes: list[str]
    """What was detected or left out while it was fitted. The file does not keep these."""

    def __init__(self, native: _native.Model, notes: Sequence[str] = ()) -> None:
        self._native, self.notes = native, list(notes)

    @property
    def projection(self) -> str:
        """The name of the projection that gave its basis."""
        return self._native.projection()

    @property
    def k(self) -> int:
        """The size of its subspace."""
        return self._native.k()

    @property
    def basis(self) -> Array:
        """Its d×k basis, which applies to the preprocessed features."""
        return self._native.basis()

    @property
    def coef(self) -> Array:
        """The weight of each of the d features, in the data's own units."""
        return self._native.effects()[0][:-1]

    @property
    def coef_sd(self) -> Array:
        """Their posterior sds, within the subspace."""
        return self._native.effects()[1][:-1]

    @property
    def intercept(self) -> float:
        """The prediction where every feature is 0."""
        return float(self._native.effects()[0][-1])

    @property
    def coef_names(self) -> list[str]:
        """The name of each weight. A category has one for each level, such as `site=north`."""
        return self._native.weight_names()

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns that it reads, if they had any."""
        return self._native.feature_names()

    @property
    def noise_sd(self) -> float:
        """The sd of the labels' noise, σ."""
        return self._native.sds()[0]

    @property
    def prior_sd(self) -> float:
        """The sd of the prior on each weight, λ."""
        return self._native.sds()[1]

    @property
    def calibrated_noise_sd(self) -> float | None:
        """The noise sd that cross-validation found, if it is calibrated. Every predictive sd is scaled to it."""
        return self._native.sds()[2]

    def _apply(self, method: Callable[..., tuple[Array, list[tuple[bool, str]]]], X: Any, missing: str | None) -> Array:
        data = Data()
        data.add_inputs("train", "X", X)
        with call(1 if data.tables else None) as how:
            rows, notices = method(how, data.keys["train"], data.natives(), as_json({"missing": missing}))
        pass_on(notices)
        return rows

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False, *, missing: str | None = None) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True], *, missing: str | None = None) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False, *, missing: str | None = None) -> Array | tuple[Array, Array]:
        """The predictive mean of each row, and with `return_std` its sd, noise included.

        A frame's columns are matched by name, and an array's by position. `missing="mean"` fills gaps, as a model
        that was fitted so does anyway. With `missing="drop-rows"`, a row with a gap is predicted as NaN.
        """
        rows = self._apply(self._native.predict, X, missing)
        if missing != "drop-rows" and np.isnan(rows).any():
            raise InputError(f"X, row {np.isnan(rows[:, 0]).argmax() + 1}: the row is empty; delete it")
        return (rows[:, 0].copy(), rows[:, 1].copy()) if return_std else rows[:, 0].copy()

    def transform(self, X: Any) -> Array:
        """The rows' k coordinates in the subspace."""
        with taking_data_as_given():
            return np.ascontiguousarray(self._apply(self._native.transform, X, None))

    def save(self, file: FilePath) -> None:
        """Writes the `.npz` file that `subspan predict` and NumPy open, whole or not at all.

        It replaces only an earlier model or an empty file, and never an input of the fit.
        """
        self._native.save(file_path(file, "file"))

    def __repr__(self) -> str:
        return f"<subspan.Model: {self.projection} at k = {self.k}>"


def load_model(file: FilePath) -> Model:
    """Opens a model file that any front wrote."""
    return Model(_native.Model.load(file_path(file, "file")))
