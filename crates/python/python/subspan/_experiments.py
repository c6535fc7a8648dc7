"""`compare`, `fit` and `run`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from . import _native
from ._against import labelled, of_table
from ._arguments import FilePath, as_json, file_path, whole_number
from ._calls import call
from ._code import code_by_name
from ._errors import InputError, pass_on, warn
from ._model import Model
from ._plugins import Kinds, Projection
from ._results import Results
from ._tables import Columns, Data

Sd = float | Literal["auto"]


def conclude(native: _native.Results, notices: list[tuple[bool, str]]) -> Results:
    """Wraps the engine's results and issues their warnings, which include those among the `notices`."""
    results = Results(native, pass_on([notice for notice in notices if not notice[0]]))
    warn(results.warnings)
    return results


def compare(
    X: Any,
    y: Any = None,
    X_test: Any = None,
    y_test: Any = None,
    *,
    k: int | Iterable[int] | None = None,
    projections: Projection | Iterable[Projection] | None = None,
    against: Mapping[str, tuple[Any, Any]] | None = None,
    reference: Any = None,
    cv: Any = None,
    ordered: bool = False,
    groups: Any = None,
    sample_weight: Any = None,
    split: float | str | None = None,
    trials: int | None = None,
    seed: int = 0,
    preprocess: Literal["standardize", "center", "none"] = "standardize",
    noise_sd: Sd | None = "auto",
    prior_sd: Sd | None = "auto",
    mean: Literal["projected", "full"] = "projected",
    tolerance: float | None = None,
    metrics: Iterable[str] | None = None,
    categorical: Columns = None,
    drop: Columns = None,
    missing: Literal["error", "drop-rows", "mean"] = "error",
    na: float | str | Iterable[float | str] | None = None,
    memory_gb: float | None = None,
    threads: int | None = None,
) -> Results:
    """Ranks projections on your data, with the defaults and the numbers of the command `subspan compare`.

    Args:
        X: The training inputs: an array, a pandas or polars frame, a SciPy sparse matrix, or a file's path.
        y: The training labels, or the name of the column of `X` that holds them.
        X_test: The test inputs. If neither this nor `cv` nor `split` is given, a random fifth of the rows is held out.
        y_test: The test labels, for the held-out scores.
        k: The subspace sizes to try.
        projections: Names, decorated functions, or dicts such as `{"kind": "gaussian", "scale": "raw"}`. By default
            the usual built-in ones.
        against: Other methods to rank, as `{name: (mean, covariance)}` of the m test rows, in the labels' units and
            without the noise. The covariance is m×m. m variances will do, but they give no joint score such as `kl`.
        reference: Unlabelled rows like those to come, for `optimal-reference`.
        cv: The folds of a cross-validation, in place of test rows: their number, a scikit-learn splitter, or a list
            of pairs of training rows and test rows.
        ordered: Whether the rows are in the order of time, so that a fold or a split trains only on earlier rows.
        groups: A value for each row, or a column's name. Rows with equal values are held out together.
        sample_weight: How much each row counts, or the name of a column that says so. Only the weights' ratios
            matter, unless `noise_sd` is given.
        split: The test rows among `X`: a fraction, or a condition such as `"age > 28"`.
        trials: How many times each random projection is drawn, and `cv` is repeated.
        seed: The seed of every draw.
        preprocess: How the features are centred and scaled, by the training rows' means and sds.
        noise_sd: σ, the sd of the labels' noise. "auto" takes the value that maximises the evidence.
        prior_sd: λ, the sd of the prior on each weight. "auto" takes the value that maximises the evidence.
        mean: "full" keeps the full model's mean, and projects only the uncertainty.
        tolerance: The largest `kl_pointwise` that counts as faithful to the full model. By default 0.01.
        metrics: What to measure, in place of the usual metrics.
        categorical: Columns to take as categories, by name or by position from 0. Most columns of words are
            detected without it.
        drop: Columns to leave out, by name or by position from 0.
        missing: What to do about NaN: stop, leave out the row, or fill it with the column's training mean.
        na: Further values that mean "missing", such as -999.
        memory_gb: The most memory that the job may need. By default 16 GB.
        threads: The most threads to use. The numbers do not depend on it.
    """
    data, kinds = Data(), Kinds()
    data.add_training(X, y, categorical, drop, groups)
    data.add_row_weights(sample_weight)
    data.add_folds(cv, ordered, X, y, groups)
    data.add_test(X_test, y_test, reference)
    named = [] if projections is None else kinds.tables(projections)
    if projections is not None and not named:
        raise InputError("projections is empty; name at least one")
    keys = {
        "title": "Projections",
        "k": k,
        "trials": trials,
        "seed": whole_number(seed, "seed", 0),
        "tolerance": tolerance,
        "metrics": [metrics] if isinstance(metrics, str) else metrics,
        "memory_gb": memory_gb,
        "projection": named,
        "model": {"noise_sd": noise_sd, "prior_sd": prior_sd, "mean": mean},
        "data": data.keys | {"split": split, "preprocess": preprocess, "missing": missing, "na": na},
    }
    with call(threads) as how:
        outcome = _native.compare(how, kinds.native(), as_json(keys), data.natives(), None, labelled(against, of_table))
    return conclude(*outcome)


def fit(
    X: Any,
    y: Any = None,
    projection: Projection = "pls",
    k: int | Literal["auto", "best"] = "best",
    *,
    variance: Literal["subspace", "full"] | None = None,
    calibrate: bool | None = None,
    X_test: Any = None,
    reference: Any = None,
    cv: Any = None,
    ordered: bool = False,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    preprocess: Literal["standardize", "center", "none"] = "standardize",
    noise_sd: Sd | None = "auto",
    prior_sd: Sd | None = "auto",
    mean: Literal["projected", "full"] = "projected",
    categorical: Columns = None,
    drop: Columns = None,
    missing: Literal["error", "drop-rows", "mean"] = "error",
    na: float | str | Iterable[float | str] | None = None,
    memory_gb: float | None = None,
    threads: int | None = None,
) -> Model:
    """Fits a model with calibrated intervals, as the command `subspan fit` does.

    The arguments that are not listed here are those of `compare`.

    Args:
        y: The labels, with a column for each target; or the name of a column of `X`, or a list of those. With
            `missing`, each target uses all the rows that have its label.
        projection: What chooses the subspace: a name, a decorated function, or a dict with a "kind" and options.
        k: The size of the subspace. "best" tunes it and the prior for accuracy. "auto" takes the smallest within one
            standard error of the lowest cross-validated error.
        variance: Whether the predictive sds come from the subspace or from the full model. By default "full",
            wherever that fits in memory.
        calibrate: Whether to scale the predictive sds to the errors on held-out rows. By default they are scaled,
            and a table that does not allow it gets a warning. With True such a table is refused.
        X_test: Inputs for a projection that reads the test inputs, such as `optimal`.
        cv: The folds that choose k and calibrate. By default "best" leaves out each row in turn, and any other k
            takes up to 10.
    """
    data, kinds = Data(), Kinds()
    data.add_training(X, y, categorical, drop, groups, several=True)
    data.add_row_weights(sample_weight)
    data.add_folds(cv, ordered, X, y, groups)
    data.add_test(X_test, None, reference)
    if not (isinstance(k, str) and k in ("auto", "best")):
        k = whole_number(k, 'k, unless it is "auto" or "best",', 1)
    if not (variance is None or (isinstance(variance, str) and variance in ("subspace", "full"))):
        raise InputError(f'variance is {variance!r:.60}; give "subspace" or "full"')
    calibrates = None if calibrate is None else bool(calibrate)
    options = calibrates, k == "best", None if variance is None else variance == "full"
    keys = {
        "k": None if isinstance(k, str) else k,
        "seed": whole_number(seed, "seed", 0),
        "memory_gb": memory_gb,
        "projection": [kinds.table(projection)],
        "model": {"noise_sd": noise_sd, "prior_sd": prior_sd, "mean": mean},
        "data": data.keys | {"preprocess": preprocess, "missing": missing, "na": na},
    }
    with call(threads) as how:
        native, notices = _native.fit(how, kinds.native(), as_json(keys), data.natives(), options)
    return Model(native, pass_on(notices))


def run(
    experiment: FilePath | Mapping[str, Any],
    *,
    out: FilePath | None = None,
    fresh: bool = False,
    threads: int | None = None,
) -> Results:
    """Runs an experiment, with the numbers of the command `subspan run`.

    If only some sweep points fail, the others are finished and saved before the exception is raised. The exception
    then has the attribute `results`, as it does when the results could not be saved.

    Args:
        experiment: A TOML file, or a dict of the same keys. It may name any registered function as a kind.
        out: A folder to save the results in. Progress is saved there too, so the same call resumes after Ctrl-C.
        fresh: Whether to ignore saved progress, and start again.
        threads: The most threads to use. The numbers do not depend on it.
    """
    kinds, file, keys = Kinds(), None, {}
    if isinstance(experiment, Mapping):
        keys = dict(experiment)
        if "projection" in keys:
            keys["projection"] = kinds.tables(keys["projection"])
        if "data" in keys:
            keys["data"] = kinds.table(keys["data"])
    elif isinstance(experiment, str | os.PathLike):
        file = os.fspath(experiment)
    else:
        raise InputError(f"experiment is {experiment!r:.60}; give the path of a TOML file, or a dict")
    known = kinds.native()
    folder = None if out is None else (file_path(out, "out"), bool(fresh), code_by_name(kinds.plugins.values()))
    with call(threads) as how:
        native, notices, unsaved = _native.run(how, known, file, as_json(keys), folder)
    results = conclude(native, notices)
    try:
        if unsaved:
            raise unsaved
        native.check(known)
    except BaseException as error:
        error.__dict__["results"] = results
        raise
    return results
