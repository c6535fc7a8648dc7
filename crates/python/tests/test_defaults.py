"""The model that every front gives by default, and its intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import ROOT, csv_rows, documents, subspan_command, table

import subspan
from subspan.sklearn import SubspaceRegressor, SubspaceRegressorCV


def coverage(model, X, y):
    lower, upper = model.interval(X, 0.95)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize("given", [{}, {"k": 2}])
def test_every_front_gives_the_same_model(given):
    """`tests/defaults.rs` holds the Rust library to the command, on the same table."""
    train = ROOT / "examples/sensors-train.csv"
    subspan_command("fit", train, "--target", "strength", *(f"--k={k}" for k in given.values()), "--out", "m.npz")
    printed = csv_rows(subspan_command("predict", "m.npz", train, "--interval", 0.9).stdout)
    expected = [[float(row[name]) for row in printed] for name in ("mean", "sd", "lower", "upper")]
    X = pd.read_csv(train, float_precision="round_trip")
    y = X.pop("strength")
    for model in (
        subspan.fit(X, y, **given),
        SubspaceRegressor(**given).fit(X, y),
        SubspaceRegressorCV(**given).fit(X, y),
    ):
        assert_array_equal([*model.predict(X, return_std=True), *model.interval(X, 0.9)], expected)
    saved = subspan.load_model("m.npz")
    assert saved.variance == "full" and saved.calibrated_noise_sd and (saved.penalty_results is None) == bool(given)


def test_a_k_that_is_too_small_still_gets_honest_intervals():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((1080, 25))
    X = (factors * 0.7 ** np.arange(25)) @ rng.standard_normal((25, 100))
    y = factors[:, :15].sum(1) + 0.05 * rng.standard_normal(1080)
    assert coverage(subspan.fit(X[:80], y[:80], k=5), X[80:], y[80:]) > 0.88
    with pytest.warns(subspan.SubspanWarning, match="too narrow"):
        projected = subspan.fit(X[:80], y[:80], k=5, variance="subspace", calibrate=False)
    assert coverage(projected, X[80:], y[80:]) < 0.5


@pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")
@pytest.mark.parametrize(("n", "d"), [(6, 1), (8, 1), (12, 4), (12, 40), (20, 15)])
@pytest.mark.parametrize("k", ["best", "auto", 1])
def test_intervals_from_few_rows_cover_what_they_claim(n, d, k):
    rng, covered = np.random.default_rng(n + d), []
    for _ in range(10):
        X = rng.standard_normal((n + 100, d)) * 0.8 ** np.arange(d) @ np.linalg.qr(rng.standard_normal((d, d)))[0]
        Y = 2 * X @ rng.standard_normal((d, 30)) + rng.standard_normal((n + 100, 30))
        covered.append(coverage(subspan.fit(X[:n], Y[:n], k=k), X[n:], Y[n:]))
    assert 0.92 < np.mean(covered) < 0.985


@pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")
@pytest.mark.parametrize("projection", ["pls", "pca"])
def test_so_do_those_of_a_small_k_whose_folds_have_fewer_rows_than_features(projection):
    rng, covered = np.random.default_rng(0), []
    for _ in range(5):
        X = rng.standard_normal((266, 60))
        Y = X @ rng.standard_normal((60, 3)) + 0.1 * rng.standard_normal((266, 3))
        covered.append(coverage(subspan.fit(X[:66], Y[:66], projection, 3), X[66:], Y[66:]))
    # The folds train on fewer rows, and their errors are larger, so the intervals may well be too wide.
    assert np.mean(covered) > 0.92


def test_an_interval_is_students_t_with_the_freedom_of_least_squares():
    X, y = table(12, 3)
    model = subspan.fit(X, y, k=3, noise_sd=5, prior_sd=1e6)
    mean, sd = model.predict(X, return_std=True)
    assert_allclose(model.degrees_of_freedom, 12 - 3 - 1)
    assert_allclose(model.interval(X, 0.8), stats.t.interval(0.8, 8, mean, sd), rtol=1e-9)

    plain = subspan.fit(X, y, k=3, noise_sd=5, prior_sd=1e6, calibrate=False)
    assert_allclose(plain.interval(X), stats.norm.interval(0.95, *plain.predict(X, return_std=True)), rtol=1e-9)


def test_groups_cost_freedom_only_if_their_errors_are_alike():
    rng = np.random.default_rng(0)
    X, lots = rng.standard_normal((400, 3)), np.arange(400) // 50
    y = X[:, 0] + rng.standard_normal(400)
    assert subspan.fit(X, y, groups=lots).degrees_of_freedom > 100
    assert subspan.fit(X, y + 5 * rng.standard_normal(8)[lots], groups=lots).degrees_of_freedom < 40


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "high", None])
def test_a_level_that_is_no_share_is_refused(level):
    X, y = table()
    with pytest.raises(subspan.InputError, match="level.*between 0 and 1"):
        subspan.fit(X, y).interval(X, level)


@pytest.mark.parametrize(("n", "d", "bases"), [(300, 20, 1 + 10), (2000, 600, 1 + 1), (30_000, 20, 1)])
def test_a_larger_table_is_calibrated_on_fewer_folds(n, d, bases):
    built = []

    @subspan.projection("counted", nested=True)
    def counted(view, k, rng):
        built.append(k)
        return np.eye(view.features(), k)

    rng = np.random.default_rng(0)
    X = rng.standard_normal((n + 3000, d))
    y = X[:, :8].sum(1) + 0.1 * rng.standard_normal(n + 3000)
    assert 0.91 < coverage(subspan.fit(X[:n], y[:n], counted, 5), X[n:], y[n:]) < 0.98
    assert len(built) == bases


def test_without_room_for_the_full_variance_the_default_is_calibrated_all_the_same():
    X, y = documents(4500, 30_000)
    model = subspan.fit(X[:3000], y[:3000], k=3, preprocess="center", noise_sd=0.1, prior_sd=1)
    assert model.variance == "subspace" and "the sds are the subspace's" in " ".join(model.notes)
    assert 0.92 < coverage(model, X[3000:], y[3000:]) < 0.98


def test_a_table_that_cannot_be_calibrated_is_refused_only_if_that_was_asked_for():
    (X, y), lot = table(20, 3), np.zeros(20)
    with pytest.warns(subspan.SubspanWarning, match="not calibrated.*1 group"):
        assert subspan.fit(X, y, "pca", 1, groups=lot).calibrated_noise_sd is None
    with pytest.raises(subspan.InputError, match="1 group.*calibrate=False"):
        subspan.fit(X, y, "pca", 1, groups=lot, calibrate=True)
