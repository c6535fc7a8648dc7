"""A fitted subspace model."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np

from . import _native
from ._arguments import Array, FilePath, as_json, file_path, floats
from ._calls import call
from ._diagnosis import Diagnosis
from ._errors import InputError, pass_on, taking_data_as_given
from ._tables import Data


class Model:
    """A fitted regression in a subspace, from `fit` or `load_model`.

    It preprocesses new rows as its training rows were preprocessed, and does not keep the training rows.

    With several targets, a number becomes an array with one for each, `coef` has a row for each, and predictions have
    a column for each.
    """

    notes: list[str]
    """What was detected in the data, or left out, during the fit. A model file does not keep these notes."""

    def __init__(self, native: _native.Model, notes: Sequence[str] = ()) -> None:
        self._native, self.notes = native, list(notes)

    @property
    def projection(self) -> str:
        """The name of the projection that chose the subspace."""
        return self._native.projection()

    def _each(self, value: Callable[[int], Any], gather: Callable[[list[Any]], Any] = np.array) -> Any:
        """`value(target)` if there is one target, or else the values of all the targets, gathered."""
        values = [value(target) for target in range(len(self.target_names))]
        return values[0] if len(values) == 1 or values[0] is None else gather(values)

    @property
    def target_names(self) -> list[str]:
        """The name of each target. A target without a name goes by its number, as in `y2`."""
        return self._native.target_names()

    @property
    def targets(self) -> list["Model"]:
        """A separate model for each target."""
        return [Model(self._native.of_target(target), self.notes) for target in range(len(self.target_names))]

    @property
    def k(self) -> Any:
        """The size of the subspace."""
        return self._each(self._native.k)

    @property
    def variance(self) -> Literal["subspace", "full"]:
        """Whether the predictive sds come from the subspace or from the full model."""
        return "full" if self._native.has_full_variance() else "subspace"

    def _curve(self, which: int) -> Any:
        def columns(target: int) -> dict[str, Array] | None:
            curve = self._native.curves(target)[which]
            if curve is None:
                return None
            return {name: np.array(cells, int if name == "k" else float) for name, cells in curve}

        return self._each(columns, list)

    @property
    def cv_results(self) -> Any:
        """The curve that chose k, as a dict of columns, or a list of those for several targets. None if k was given.

        With k="auto" the columns are `k`, `rmse` and `rmse_se`. With k="best" they are `k` and `gap`: the mean squared
        gap to the full model's fitted values, as a share of the noise's variance.
        """
        return self._curve(0)

    @property
    def penalty_results(self) -> Any:
        """The curve by which k="best" tuned the prior, as a dict of columns, or a list of those for several targets.

        The columns are `penalty`, which is σ²/λ², and the held-out `rmse` at that penalty.
        """
        return self._curve(1)

    @property
    def basis(self) -> Array:
        """The d×k basis, which applies to the preprocessed features. Several targets' bases stand side by side."""
        return self._native.basis()

    @property
    def coef(self) -> Array:
        """The weight of each of the d features, in the data's own units."""
        return np.asarray(self._each(lambda target: self._native.effects(target)[0][:-1]))

    @property
    def coef_sd(self) -> Array:
        """The posterior sd of each weight in `coef`, from the subspace or the full model as `variance` says."""
        return np.asarray(self._each(lambda target: self._native.effects(target)[1][:-1]))

    @property
    def intercept(self) -> Any:
        """The prediction where every feature is 0."""
        return self._each(lambda target: float(self._native.effects(target)[0][-1]))

    @property
    def coef_names(self) -> list[str]:
        """The name of each weight in `coef`. A category has one for each level, such as `site=north`."""
        return self._native.weight_names()

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns that the model reads, or None if the training data had no names."""
        return self._native.feature_names()

    @property
    def noise_sd(self) -> Any:
        """The sd of the labels' noise, σ."""
        return self._each(lambda target: self._native.sds(target)[0])

    @property
    def prior_sd(self) -> Any:
        """The sd of the prior on each weight, λ."""
        return self._each(lambda target: self._native.sds(target)[1])

    @property
    def calibrated_noise_sd(self) -> Any:
        """The noise sd that cross-validation found, to which every predictive sd is scaled. None if not calibrated."""
        return self._each(lambda target: self._native.sds(target)[2])

    @property
    def degrees_of_freedom(self) -> Any:
        """The degrees of freedom of the Student's t that gives the intervals. Infinite if not calibrated."""
        return self._each(self._native.degrees_of_freedom)

    def _apply(
        self, method: Callable[..., tuple[Array, list[tuple[bool, str]]]], X: Any, missing: str | None, *more: bool
    ) -> Array:
        data = Data()
        data.add_inputs("train", "X", X)
        with call(1 if data.tables else None) as how:
            rows, notices = method(how, data.keys["train"], data.natives(), as_json({"missing": missing}), *more)
        pass_on(notices)
        return rows

    def _outcomes(self, X: Any, missing: str | None, diagnoses: bool) -> list[Array]:
        """The rows' means and sds. If `diagnoses`, their T², Q and flags follow."""
        rows, targets = self._apply(self._native.predict, X, missing, diagnoses), len(self.target_names)
        if missing != "drop-rows" and np.isnan(rows).any():
            raise InputError(f"X, row {np.isnan(rows[:, 0]).argmax() + 1}: the row is empty; delete it")
        parts = rows.reshape(len(rows), targets, rows.shape[1] // targets).transpose(2, 0, 1)
        return [(part if targets > 1 else part[:, 0]).copy() for part in parts]

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False, *, missing: str | None = None) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True], *, missing: str | None = None) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False, *, missing: str | None = None) -> Array | tuple[Array, Array]:
        """The predictive mean of each row, and with `return_std` its sd, noise included.

        A frame's columns are matched by name, and an array's by position. `missing="mean"` fills a missing value with
        its training mean, which is the default if the model was fitted so. With `missing="drop-rows"`, a row with a
        missing value is predicted as NaN.

        It warns if far more rows lie outside the range of the training rows than chance allows.
        """
        mean, sd = self._outcomes(X, missing, False)
        return (mean, sd) if return_std else mean

    def interval(self, X: Any, level: float = 0.95, *, missing: str | None = None) -> tuple[Array, Array]:
        """The lower and the upper end of the interval that holds each row's label with a chance of `level`.

        The interval comes from Student's t, so it is wider than a Gaussian one if the model has seen few rows. `X` and
        `missing` are as for `predict`.
        """
        if not isinstance(level, int | float | np.floating):
            raise InputError(f"level is {level!r:.60}; give a share between 0 and 1, such as 0.95")
        reach = self._each(lambda target: self._native.reach(target, float(level)))
        mean, sd = self._outcomes(X, missing, False)
        return mean - reach * sd, mean + reach * sd

    def diagnose(self, X: Any) -> Diagnosis:
        """How far each row lies from the training rows, and whether it is too far for its prediction to be trusted."""
        with taking_data_as_given():
            _, _, t2, q, flags = self._outcomes(X, None, True)
        limits = np.asarray(self._each(self._native.limits))
        return Diagnosis(t2, q, flags > 0, limits.T[0], limits.T[1], self.target_names)

    def transform(self, X: Any) -> Array:
        """The rows' k coordinates in the subspace."""
        with taking_data_as_given():
            return np.ascontiguousarray(self._apply(self._native.transform, X, None))

    def inverse_transform(self, Z: Any) -> Array:
        """The rows that have these coordinates and nothing outside the subspace, in the data's own units.

        The result has a column for each of `coef_names`.
        """
        coordinates = floats(Z, "Z")
        if coordinates.ndim != 2:
            raise InputError(f"Z has the shape {coordinates.shape}; give rows × coordinates")
        return np.ascontiguousarray(self._native.inverse_transform(coordinates))

    def save(self, file: FilePath) -> None:
        """Writes the `.npz` file that `subspan predict` and NumPy open, whole or not at all.

        It replaces only an earlier model or an empty file, and never an input of the fit.
        """
        self._native.save(file_path(file, "file"))

    def __repr__(self) -> str:
        return f"<subspan.Model: {self.projection} at k = {self.k}>"


def load_model(file: FilePath) -> Model:
    """Opens a model file, whether Python, Rust or the command line wrote it."""
    return Model(_native.Model.load(file_path(file, "file")))
