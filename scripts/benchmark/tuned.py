"""The tuned model for tables, beside scikit-learn.

usage: tuned.py accuracy DATA          on 16 public targets: the geometric mean and the worst of the RMSE over the best
                                       peer's, the mean NLL less the best peer's, and the least coverage
       tuned.py coverage DATA K        on the same: the least and the greatest coverage of 95% intervals at that k
       tuned.py fits DATA REPEATS      the seconds of 16 fits, and of RidgeCV's and BayesianRidge's together
       tuned.py reviews FILE REPEATS   on TF-IDF of a CSV's columns `text` and `label`: the seconds of PLS at k = 20 and
                                       of Ridge, those of k="best" and of a search for Ridge's penalty; the sizes;
                                       and their RMSEs on a fifth of the rows, when fitted on the rest
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, RepeatedKFold
from sklearn.preprocessing import StandardScaler, scale

from subspan.sklearn import SubspaceRegressor, SubspaceRegressorCV

Array = np.ndarray
PENALTIES = np.logspace(-6, 4, 41)
REVIEWS = 25_000


def tables(data: Path) -> Iterator[tuple[Array, Array]]:
    def split(table: pd.DataFrame, *targets: str) -> Iterator[tuple[Array, Array]]:
        for target in targets:
            yield table.drop(columns=list(targets)).to_numpy(float), table[target].to_numpy(float)

    contents = pd.read_csv(data / "corn_propvals.csv")
    for instrument in ("m5", "mp5"):
        yield from split(pd.read_csv(data / f"corn_{instrument}spec.csv").join(contents), *contents)
    yield from split(pd.read_csv(data / "meats.csv", index_col=0), "water", "fat", "protein")
    yield from split(pd.read_csv(data / "gasoline.csv"), "octane")
    for colour in ("red", "white"):
        yield from split(pd.read_csv(data / f"winequality-{colour}.csv", sep=";"), "quality")
    concrete = pd.read_csv(data / "Concrete_Data.csv")
    yield from split(concrete, concrete.columns[-1])
    days = pd.read_csv(data / "bike-day.csv").drop(columns=["instant", "dteday", "casual", "registered"])
    yield from split(pd.get_dummies(days, columns=["season", "mnth", "weekday", "weathersit"]), "cnt")


def searched_pls(X: Array, y: Array) -> tuple[PLSRegression, float]:
    """At the k of the lowest error in ten folds, and that error. Each fold's one fit serves every k."""
    most, squares = min(30, X.shape[1], int(0.8 * len(X))), 0
    for train, test in KFold(10, shuffle=True, random_state=0).split(X):
        fold = PLSRegression(most).fit(X[train], y[train])
        steps = fold.transform(X[test]) * fold.y_loadings_.ravel() * np.std(y[train], ddof=1)
        squares = squares + np.square(np.cumsum(steps, 1).T - (y[test] - y[train].mean())).sum(1)
    return PLSRegression(np.nanargmin(squares) + 1).fit(X, y), np.sqrt(np.nanmin(squares) / len(X))


def predictions(X: Array, y: Array, new: Array) -> Array:
    """For subspan and then each peer, the means and the sds. A peer with no sd of its own takes its held-out error."""
    scaler, (pls, error) = StandardScaler().fit(X), searched_pls(X, y)
    ridge, bayesian = (peer.fit(scaler.transform(X), y) for peer in (RidgeCV(PENALTIES), BayesianRidge()))
    each = [
        SubspaceRegressorCV().fit(X, y).predict(new, return_std=True),
        (pls.predict(new), error),
        (ridge.predict(scaler.transform(new)), np.sqrt(-ridge.best_score_)),
        bayesian.predict(scaler.transform(new), return_std=True),
    ]
    return np.array([np.broadcast_arrays(*pair) for pair in each])


def outer_folds(X: Array) -> list[tuple[Array, Array]]:
    return list(RepeatedKFold(n_splits=5, n_repeats=1 + 2 * (len(X) < 300), random_state=0).split(X))


def accuracy(data: Path) -> None:
    ratios, gaps, coverages = [], [], []
    for X, y in tables(data):
        folds = outer_folds(X)
        means, sds = np.concatenate([predictions(X[train], y[train], X[test]) for train, test in folds], 2).swapaxes(
            0, 1
        )
        errors = means - np.concatenate([y[test] for _, test in folds])
        rmse, nll = np.sqrt(np.mean(errors**2, 1)), np.mean(np.log(sds) + (errors / sds) ** 2 / 2, 1)
        ratios.append(rmse[0] / rmse[1:].min())
        gaps.append(nll[0] - nll[1:].min())
        coverages.append(np.mean(np.abs(errors[0]) < 1.96 * sds[0]))
    print(statistics.geometric_mean(ratios), max(ratios), np.mean(gaps), min(coverages))


def coverage(data: Path, k: int) -> None:
    def covers(X: Array, y: Array, train: Array, test: Array) -> Array:
        lower, upper = SubspaceRegressor(k=k).fit(X[train], y[train]).interval(X[test], 0.95)
        return (lower <= y[test]) & (y[test] <= upper)

    shares = [np.concatenate([covers(X, y, *fold) for fold in outer_folds(X)]).mean() for X, y in tables(data)]
    print(min(shares), max(shares))


def median_seconds(works: list[Callable[[], Any]], repeats: int) -> list[float]:
    """The works take turns, after one round that is not timed."""

    def seconds(work: Callable[[], Any]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def fits(data: Path, repeats: int) -> None:
    raw = list(tables(data))
    standard = [(scale(X), y) for X, y in raw]
    works = [
        lambda: [SubspaceRegressorCV().fit(*table) for table in raw],
        lambda: [peer.fit(*table) for table in standard for peer in (RidgeCV(PENALTIES), BayesianRidge())],
    ]
    print(*median_seconds(works, repeats))


def reviews(file: Path, repeats: int) -> None:
    table = pd.read_csv(file, nrows=REVIEWS).sample(frac=1, random_state=0)
    X, y = TfidfVectorizer().fit_transform(table["text"]), table["label"].to_numpy(float)
    models = [
        SubspaceRegressor(k=20, calibrate=False, noise_sd=1, prior_sd=1, preprocess="center"),
        Ridge(1),
        SubspaceRegressor(k="best", preprocess="center"),
        GridSearchCV(Ridge(), {"alpha": [0.1, 0.3, 1, 3, 10]}, scoring="neg_mean_squared_error"),
    ]
    print(*median_seconds([lambda model=model: model.fit(X, y) for model in models], repeats), *X.shape, X.nnz)
    cut = 4 * len(y) // 5
    print(*(np.sqrt(np.mean((model.fit(X[:cut], y[:cut]).predict(X[cut:]) - y[cut:]) ** 2)) for model in models))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    verb, path, *more = sys.argv[1:]
    {"accuracy": accuracy, "coverage": coverage, "fits": fits, "reviews": reviews}[verb](Path(path), *map(int, more))
