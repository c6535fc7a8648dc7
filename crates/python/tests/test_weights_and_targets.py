"""Weights, which are relative or else count as repeated rows, and several targets against a fit of each."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from support import documents, table

import subspan
from subspan.sklearn import SubspaceRegressorCV

pytestmark = pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")


def weights_for(n, least=0):
    return np.random.default_rng(n).integers(least, 5, n)


def assert_alike(own, other, rows):
    assert own.k == other.k
    assert_allclose(own.predict(rows, return_std=True), other.predict(rows, return_std=True), rtol=1e-6, atol=1e-9)
    assert_allclose([own.noise_sd, own.prior_sd], [other.noise_sd, other.prior_sd], rtol=1e-6)
    assert_allclose(own.interval(rows), other.interval(rows), rtol=1e-6, atol=1e-9)
    distances = [model.diagnose(rows) for model in (own, other)]
    assert_allclose(*([*each.t2, *each.q, each.t2_limit, each.q_limit] for each in distances), rtol=1e-5)


@pytest.mark.parametrize(("n", "d"), [(70, 8), (30, 90), (30, 1100)])
@pytest.mark.parametrize("k", ["best", "auto", 3])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_multiplying_all_weights_by_one_number_changes_nothing(n, d, k, form):
    (X, y), weights = table(n + 5, d), weights_for(n)
    X[X < np.median(X, 0)] = 0

    def fit(weights):
        return subspan.fit(form(X[:n]), y[:n], k=k, sample_weight=weights)

    for factor in 1 / weights.sum(), 1e6:
        assert_alike(fit(factor * weights), fit(weights), X[n:])
    assert_alike(fit(np.full(n, 100)), fit(None), X[n:])


def test_a_weight_divides_the_variance_of_its_rows_noise():
    (X, y), weights = table(60, 5), np.random.default_rng(0).gamma(2, size=60)
    model = subspan.fit(X, y, k=5, preprocess="center", sample_weight=1000 * weights)
    peer = Ridge((model.noise_sd / model.prior_sd) ** 2).fit(X, y, weights / weights.mean())
    assert_allclose(model.predict(X), peer.predict(X), rtol=1e-8)


@pytest.mark.parametrize("sds", [{}, {"noise_sd": 3}])
def test_a_heavy_row_is_held_out_whole_though_equal_rows_arise_by_chance(sds):
    rng = np.random.default_rng(0)
    X = np.r_[rng.integers(2, size=(40, 35)).repeat(2, 0), rng.integers(2, size=(2000, 35))]
    y = (X[:, :3].sum(1) + rng.standard_normal(len(X))).round()
    lower, upper = subspan.fit(X[:80], y[:80], sample_weight=rng.integers(8, 13, 80), **sds).interval(X[80:])
    assert np.mean((lower < y[80:]) & (y[80:] < upper)) > 0.88


@pytest.mark.parametrize("held", [{"cv": 4}, {"split": 0.3}])
def test_a_comparison_takes_weights_as_relative_too(held):
    (X, y), weights = table(60, 7), weights_for(60, 1)
    how = {"k": 3, "projections": "pls", **held}
    small, large = (subspan.compare(X, y, sample_weight=weights * factor, **how) for factor in (1e-3, 100))
    assert_allclose(small.to_pandas()["mean"], large.to_pandas()["mean"], rtol=1e-6)


GIVEN_SDS = {"noise_sd": 0.4, "prior_sd": 0.7}


def assert_as_copies(weighted, repeated, rows):
    assert_allclose(*(model.predict(rows, return_std=True) for model in (weighted, repeated)), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("n", "d"), [(70, 8), (30, 90), (30, 1100)])
@pytest.mark.parametrize("variance", ["full", "subspace"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_with_given_sds_whole_weights_equal_repeated_rows(n, d, variance, form):
    (X, y), weights = table(n + 5, d), weights_for(n)
    X[X < np.median(X, 0)] = 0
    copies, how = np.repeat(np.arange(n), weights), {"k": 3, "variance": variance, "calibrate": False, **GIVEN_SDS}
    weighted = subspan.fit(form(X[:n]), y[:n], sample_weight=weights, **how)
    assert_as_copies(weighted, subspan.fit(X[copies], y[copies], **how), X[n:])


@pytest.mark.parametrize("projection", ["pca", "optimal-train", "countsketch"])
@pytest.mark.parametrize("preprocess", ["standardize", "center", "none"])
def test_so_they_do_with_words_and_gaps_for_every_projection(projection, preprocess):
    (X, y), weights = table(65, 6), weights_for(60)
    X[::7, 2] = np.nan
    frame = pd.DataFrame(X).assign(site=["north", "south", "east"] * 21 + ["east"] * 2)
    # A level that only rows of no weight have is no level.
    frame.loc[np.flatnonzero(weights == 0), "site"] = "west"
    copies, how = np.repeat(np.arange(60), weights), {"missing": "mean", "preprocess": preprocess}
    how |= {"calibrate": False, **GIVEN_SDS}
    weighted = subspan.fit(frame[:60], y[:60], projection, 4, sample_weight=weights, **how)
    assert_as_copies(weighted, subspan.fit(frame.iloc[copies], y[copies], projection, 4, **how), frame[60:])


@pytest.mark.parametrize("held", [{"cv": 10}, {"split": "batch > 7"}])
def test_a_comparison_weighs_its_held_out_rows(held):
    (X, y), weights = table(60, 7), weights_for(60)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, batch=np.arange(60) // 6)
    how = {"k": [2, 4], "projections": ["pca", "pls", "gaussian"], "trials": 2, "groups": "batch", **held}
    how |= GIVEN_SDS
    weighted = subspan.compare(frame.assign(w=weights), "y", sample_weight="w", **how)
    repeated = subspan.compare(frame.iloc[np.repeat(np.arange(60), weights)], "y", **how)
    for metric in ("kl", "kl_pointwise", "rmse", "nll", "coverage"):
        for name in how["projections"]:
            assert_allclose(weighted.value(name, metric, 4), repeated.value(name, metric, 4), rtol=1e-7)


def test_a_test_table_has_weights_if_it_has_their_column():
    (X, y), weights = table(60, 5), weights_for(60, 1)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, w=weights)
    how = {"sample_weight": "w", "noise_sd": 2, "prior_sd": 1, "preprocess": "center", "k": 5, "projections": "pca"}
    errors = Ridge(4).fit(X[:40], y[:40], weights[:40]).predict(X[40:]) - y[40:]
    for test, counts in ((frame[40:], weights[40:]), (frame[40:].drop(columns="w"), None)):
        rmse = subspan.compare(frame[:40], "y", test, **how).value("pca", "rmse", 5)
        assert_allclose(rmse, np.sqrt(np.average(errors**2, weights=counts)), rtol=1e-9)


@pytest.mark.parametrize(("n", "d"), [(300, 70_000), (4000, 1200)])
@pytest.mark.parametrize("projection", ["pls", "pca"])
def test_large_sparse_rows_take_any_weights(n, d, projection):
    (X, y), weights = documents(n, d), np.random.default_rng(0).gamma(2, size=n)
    how = {"noise_sd": 1, "prior_sd": 0.5, "preprocess": "center", "calibrate": False, "sample_weight": weights}
    model = subspan.fit(X, y, projection, 3, mean="full", variance="full", **how)
    assert_allclose(model.predict(X), Ridge(4, tol=1e-13).fit(X, y, weights).predict(X), atol=1e-7)
    centre = weights @ X / weights.sum()
    z = X @ model.basis - centre @ model.basis
    assert_allclose(
        subspan.fit(X, y, projection, 3, **how).predict(X), Ridge(4).fit(z, y, weights).predict(z), atol=1e-8
    )


@pytest.mark.parametrize(
    ("weight", "words"), [(-1, "row 8.*negative"), (np.nan, "row 8.*weight is missing"), (np.inf, "row 8.*inf")]
)
def test_a_bad_weight_is_refused_by_its_row(weight, words):
    (X, y), weights = table(), np.ones(80)
    weights[7] = weight
    for given, column in ((X, weights), (pd.DataFrame(X).assign(w=weights), "w")):
        with pytest.raises(subspan.InputError, match=words):
            subspan.fit(given, y, sample_weight=column)


@pytest.mark.parametrize("sds", [{}, GIVEN_SDS])
def test_weights_that_sum_to_one_give_a_whole_model(sds):
    (X, y), weights = table(), np.random.default_rng(0).uniform(0.5, 1.5, 80)
    model = subspan.fit(X, y, sample_weight=weights / weights.sum(), **sds)
    lower, upper = model.interval(X)
    assert np.std(model.predict(X) - y) < 0.5 * y.std() and np.mean((lower < y) & (y < upper)) > 0.9
    assert model.diagnose(X).outside.mean() < 0.1


def three_targets(n, d):
    X, y = table(n, d)
    noise = np.random.default_rng(1).standard_normal(n)
    return X, pd.DataFrame({"fat": y, "water": 1e4 + 300 * X[:, 0] + 10 * noise, "rest": 100 - y})


@pytest.mark.parametrize(("n", "d"), [(70, 8), (30, 90), (2500, 90)])
@pytest.mark.parametrize("k", ["best", "auto", 3])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_each_of_several_targets_equals_its_own_fit(n, d, k, has_gaps):
    (X, Y), how = three_targets(n + 5, d), {"k": k, "sample_weight": weights_for(n), "missing": "mean"}
    if has_gaps:
        X[::4, 2] = np.nan
        Y.loc[::3, ["fat", "rest"]], Y.loc[::5, "water"] = np.nan, np.nan
    subspan.fit(X[:n], Y[:n], **how).save("model.npz")
    model = subspan.load_model("model.npz")
    assert model.target_names == list(Y)
    mean, sd = model.predict(X[n:], return_std=True)
    for at, (name, part) in enumerate(zip(Y, model.targets, strict=True)):
        alone = subspan.fit(X[:n], Y[name][:n], **how)
        assert_alike(part, alone, X[n:])
        assert_allclose([mean[:, at], sd[:, at]], alone.predict(X[n:], return_std=True), rtol=1e-6)
        assert_array_equal(model.diagnose(X[n:]).q[:, at], part.diagnose(X[n:]).q)
        assert_allclose([model.coef[at], model.coef_sd[at]], [alone.coef, alone.coef_sd], rtol=1e-5, atol=1e-9)


def test_an_estimator_of_several_targets_has_scikit_learns_shapes():
    X, Y = three_targets(60, 8)
    own = SubspaceRegressorCV(drop=3).fit(X, Y.to_numpy())
    assert_allclose(own.predict(X), X @ own.coef_.T + own.intercept_, rtol=1e-9)
    assert own.transform(X).shape == (60, own.k_.sum()) == (60, len(own.get_feature_names_out()))
    back = own.inverse_transform(own.transform(X))
    assert back.shape == X.shape and not back[:, 3].any()
    assert len(own.cv_results_) == 3 and own.model_.target_names == ["y1", "y2", "y3"]


def test_targets_may_be_named_columns_but_a_comparison_takes_one():
    X, Y = three_targets(60, 8)
    frame = pd.concat([Y, pd.DataFrame(X).add_prefix("x")], axis=1)
    named = subspan.fit(frame, ["water", "fat"], k="best", drop="rest")
    assert_allclose(named.predict(frame), subspan.fit(X, Y[["water", "fat"]], k="best").predict(X), rtol=1e-9)
    with pytest.raises(subspan.InputError, match="one label for each row"):
        subspan.compare(X, Y)
    with pytest.raises(subspan.InputError, match="rest: .*constant"):
        subspan.fit(X, Y.assign(rest=1.0), k="best")


def test_targets_with_gaps_keep_their_rows_in_a_sparse_table_and_beside_a_rare_level():
    (X, y), rng = documents(200, 30_000), np.random.default_rng(0)
    frame = pd.DataFrame(table(200, 4)[0]).assign(site=["rare"] * 2 + ["north", "south"] * 99)
    Y = np.c_[y, frame[0] + rng.standard_normal(200)]
    Y[:20, 0] = Y[150:, 1] = np.nan
    for rows in X, frame:
        both = subspan.fit(rows, Y, missing="drop-rows").predict(rows)
        assert_allclose(both.T, [subspan.fit(rows, own, missing="drop-rows").predict(rows) for own in Y.T], rtol=1e-6)


def test_the_coordinates_of_targets_with_gaps_lead_back_to_the_rows():
    X, Y = three_targets(60, 4)
    Y.loc[:19, "water"] = np.nan
    model = subspan.fit(X, Y[["fat", "water"]], k=2, missing="drop-rows")
    assert_allclose(model.transform(X), np.hstack([part.transform(X) for part in model.targets]))
    assert_allclose(model.inverse_transform(model.transform(X)), X, rtol=1e-8)


def test_targets_with_the_same_gaps_share_one_set_of_axes():
    X, Y = three_targets(60, 4)
    Y.loc[:9, ["fat", "rest"]] = np.nan
    subspan.fit(X, Y, missing="drop-rows").save("model.npz")
    with np.load("model.npz") as stored:
        assert list(stored["cohorts"]) == [0, 1, 0] and [name for name in stored if "axes" in name] == [
            "axes",
            "axes_2",
        ]
    with pytest.raises(subspan.InputError, match='no training row has a label for "water"'):
        subspan.fit(X, Y.assign(water=np.nan), missing="drop-rows")


@pytest.mark.parametrize("n", [10, 200])
def test_far_more_targets_than_features_each_equal_their_own_fit(n):
    rng = np.random.default_rng(0)
    X, weights = table(n, 12)[0], weights_for(n, 1)
    Y = X @ rng.standard_normal((12, 40)) + rng.standard_normal((n, 40))
    parts = subspan.fit(X, Y, sample_weight=weights).targets
    for at in 0, 17, 39:
        assert_alike(parts[at], subspan.fit(X, Y[:, at], sample_weight=weights), X)
