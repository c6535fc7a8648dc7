"""The numbers of a run."""

import base64
import html
import json
import math
import numbers
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from . import _native
from ._arguments import Array, FilePath, as_json, file_path, plain
from ._calls import call
from ._errors import InputError, warn

Where = Mapping[str, Any] | None
Estimate = tuple[float, float | None, int]
"""The mean, its standard error and the index of its row."""


def _is_same(value: object, wanted: Any) -> bool:
    """Whether a sweep point has the `wanted` value. A swept range's floats may differ slightly from typed ones."""
    if isinstance(value, float) and isinstance(wanted, float):
        return math.isclose(value, wanted, rel_tol=1e-12)
    return np.ndim(wanted) == 0 and bool(value == wanted)


def _image(name: str, svg: str) -> str:
    """A figure as an HTML image, so that its ids and styles cannot reach the page or another figure."""
    return f'<img alt="{html.escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'


def _several(value: object, name: str) -> list[str]:
    given = plain(value, name)
    return [str(item) for item in (given if isinstance(given, list) else [given])]


class Figure(str):
    """A figure's SVG. A notebook shows it as a picture."""

    def save(self, file: FilePath) -> None:
        """Writes the figure at its true size, as SVG, PNG or PDF according to the file's ending."""
        _native.save_figure(self, file_path(file, "file"))

    def _repr_html_(self) -> str:
        return _image("figure", self)


class Results:
    """The results of `compare` or `run`: a mean over trials for each sweep point, k, projection and metric.

    Printing the results shows their summary. A notebook shows their figures too.
    """

    notes: list[str]
    """What was detected or left out in the data. A saved folder does not keep these notes."""

    def __init__(self, native: _native.Results, notes: Sequence[str] = ()) -> None:
        self._native, self.notes = native, list(notes)
        self._about = json.loads(native.about())

    @cached_property
    def _estimates(self) -> dict[tuple[int, str, str], dict[int, Estimate]]:
        estimates: dict[tuple[int, str, str], dict[int, Estimate]] = {}
        for row, (point, k, projection, metric, mean, se) in enumerate(self._native.rows()):
            estimates.setdefault((point, projection, metric), {})[k] = mean, se, row
        return estimates

    @property
    def ks(self) -> list[int]:
        """The subspace sizes, ascending."""
        return list(self._about["outline"]["ks"])

    @property
    def projections(self) -> list[str]:
        """The projections' labels."""
        return [projection["label"] for projection in self._about["outline"]["projections"]]

    @property
    def against(self) -> list[str]:
        """The labels of the other methods that were ranked. They have no k, and may score below the floor."""
        return [other["label"] for other in self._about["outline"].get("others", [])]

    @property
    def metrics(self) -> list[str]:
        """The names of the metrics that were measured."""
        return list(self._about["outline"]["metrics"])

    @property
    def points(self) -> list[dict[str, Any]]:
        """The swept keys' values at each sweep point. Without a sweep there is one point, with no keys."""
        return [dict(zip(self._about["keys"], values, strict=True)) for values in self._about["points"]]

    @property
    def failures(self) -> dict[int, str]:
        """The reason for each sweep point that failed, by its index in `points`."""
        return {failed["point"]: failed["message"] for failed in self._about["failures"]}

    @property
    def warnings(self) -> list[str]:
        """The run's warnings, which say where the numbers may mislead."""
        return self._native.warnings()

    def _choice(self, which: str) -> tuple[str, int] | None:
        choice = (self._about["verdict"] or {}).get(which)
        return (choice["label"], choice["k"]) if choice else None

    @property
    def most_faithful(self) -> tuple[str, int] | None:
        """The projection and the smallest k within the tolerance of the full model, or else the pair that is nearest.

        Only projections that can be deployed count, so one that reads the test inputs does not.
        """
        return self._choice("faithful")

    @property
    def most_accurate(self) -> tuple[str, int] | None:
        """The projection and the k with the lowest RMSE on the test labels.

        Only projections that can be deployed count, so one that reads the test inputs does not.
        """
        return self._choice("accurate")

    def _point(self, where: Where, k: int | None = None) -> int:
        if not isinstance(where, Mapping | None):
            raise InputError(f'where is {where!r:.60}; give a dict, such as {{"data.delta": 2}}')
        points, where = self.points, where or {}
        for key in where:
            if key not in points[0]:
                raise InputError(f"where: {key!r} was not swept; the swept keys are {list(points[0])}")
        found = [at for at, point in enumerate(points) if all(_is_same(point[key], where[key]) for key in where)]
        if len(found) > 1 and k is not None and self._about["zipped_ks"]:
            found = [at for at in found if self._about["zipped_ks"][at] == k]
        if len(found) == 1 and found[0] in self.failures:
            raise InputError(f"that sweep point failed: {self.failures[found[0]]}")
        if len(found) != 1:
            values = {key: list(dict.fromkeys(point[key] for point in points)) for key in points[0]}
            raise InputError(f"where={dict(where)} picks {len(found)} sweep points; pick one of {values!r:.400}")
        return found[0]

    def _estimate(self, projection: str, metric: str, k: int | None, where: Where) -> Estimate:
        if not (isinstance(projection, str) and isinstance(metric, str)):
            raise InputError(f"the projection is {projection!r:.60} and the metric {metric!r:.60}; give one name each")
        if not isinstance(k, numbers.Real | None):
            raise InputError(f"k is {k!r:.60}; give one of {self.ks}")
        curve = self._estimates.get((self._point(where, k), projection, metric))
        if curve is None:
            raise InputError(
                f"there is no {metric!r} for {projection!r}; the labels are {self.projections + self.against}, "
                f"and the metrics {self.metrics}"
            )
        if projection in ("full", *self.against) or (k is None and len(curve) == 1):
            return next(iter(curve.values()))
        if k is None or k not in curve:
            raise InputError(f"k is {k!r}; give one of {list(curve)}")
        return curve[k]

    def value(self, projection: str, metric: str, k: int | None = None, where: Where = None) -> float:
        """A mean over trials, such as `value("pca", "kl", k=5, where={"data.delta": 2})`.

        `where` picks a sweep point. `k` may be left out if only one was tried. The projection "full" gives the full
        model's held-out scores. Neither "full" nor a method of `against` needs a k.
        """
        return self._estimate(projection, metric, k, where)[0]

    def se(self, projection: str, metric: str, k: int | None = None, where: Where = None) -> float | None:
        """The standard error of `value`: 0 when nothing is random, and None after one random trial."""
        return self._estimate(projection, metric, k, where)[1]

    def trials(self, projection: str, metric: str, k: int | None = None, where: Where = None) -> Array:
        """The value in each trial, of which `value` is the mean. The experiment must set `keep_trials`."""
        values = self._native.trials(self._estimate(projection, metric, k, where)[2])
        if not values:
            raise InputError("the trials were not kept; run the experiment with keep_trials")
        return np.array(values)

    def fitted_sds(self, where: Where = None) -> tuple[float, float] | None:
        """The sds of the noise and the prior, if the evidence chose them once for a sweep point."""
        point = self._point(where)
        return next(((fit["noise_sd"], fit["prior_sd"]) for fit in self._about["fits"] if fit["point"] == point), None)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with the rows and columns of `results.csv`."""
        import pandas

        points, trials = self.points, self._about["outline"]["trials"]
        rows = [
            (*points[point].values(), k or math.nan, projection, metric, mean, math.nan if se is None else se, trials)
            for point, k, projection, metric, mean, se in self._native.rows()
        ]
        return pandas.DataFrame(rows, columns=[*points[0], "k", "projection", "metric", "mean", "se", "trials"])

    def figures(self) -> dict[str, str]:
        """Each figure's SVG, by its name."""
        with call() as how:
            return dict(self._native.figures(how))

    def figure(self, **keys: Any) -> Figure:
        """Draws a figure from the keys of a `[[figure]]`, as in `figure(x="k", y="rmse", y_log=True)`."""
        with call() as how:
            svg, notices = self._native.figure(how, as_json({"name": "figure", **keys}))
        warn(notices)
        return Figure(svg)

    def table(
        self,
        metric: str | Sequence[str] = (),
        where: Where = None,
        format: Literal["latex", "markdown", "csv"] = "latex",
        math: bool | None = None,
    ) -> str:
        """The text of a table for a paper, as `subspan table` prints it.

        Args:
            metric: One metric or several. The default is `kl`.
            where: The values to keep of "k", "projection" or a swept key, such as `{"k": [2, 5]}`.
            format: "latex", "markdown" or "csv".
            math: Whether legends' text between dollar signs is set as maths. By default, the experiment's `math`.
        """
        if not isinstance(where, Mapping | None):
            raise InputError(f'where is {where!r:.60}; give a dict, such as {{"k": [2, 5]}}')
        metrics = [name for names in _several(metric, "metric") for name in names.split(",")]
        filters = [f"{key}={item}" for key, kept in (where or {}).items() for item in _several(kept, "where") or [""]]
        text, warnings = self._native.table(metrics, filters, str(format), None if math is None else bool(math))
        warn(warnings)
        return text

    def save(self, folder: FilePath) -> None:
        """Writes the usual results folder, with its figures and its page."""
        with call() as how:
            self._native.save(how, file_path(folder, "folder"))

    def __repr__(self) -> str:
        return "\n".join([self._native.text().rstrip(), *(f"Note: {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        images = [_image(name, svg) for name, svg in self.figures().items()]
        return f"<pre>{html.escape(repr(self))}</pre>\n" + "\n".join(images)


def load_results(folder: FilePath) -> Results:
    """Opens a results folder, whether Python, Rust or the command line wrote it."""
    return Results(_native.Results.load(file_path(folder, "folder")))
