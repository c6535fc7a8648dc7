"""Weights against repeated rows, and several targets against a fit of each."""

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
    distances = [model.diagnose(rows) for model in (own, other)]
    assert_allclose(*([*each.t2, *each.q, each.t2_limit, each.q_limit] for each in distances), rtol=1e-5)


@pytest.mark.parametrize(("n", "d"), [(70, 8), (30, 90), (30, 1100)])
@pytest.mark.parametrize("k", ["best", "auto", 3])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_whole_weights_equal_repeated_rows(n, d, k, form):
    (X, y), weights = table(n + 5, d), weights_for(n)
    X[X < np.median(X, 0)] = 0
    copies = np.repeat(np.arange(n), weights)
    weighted = subspan.fit(form(X[:n]), y[:n], k=k, sample_weight=weights)
    assert_alike(weighted, subspan.fit(X[copies], y[copies], k=k), X[n:])


@pytest.mark.parametrize("projection", ["pca", "optimal-train", "countsketch"])
@pytest.mark.parametrize("preprocess", ["standardize", "center", "none"])
def test_so_they_do_with_words_and_gaps_for_every_projection(projection, preprocess):
    (X, y), weights = table(65, 6), weights_for(60)
    X[::7, 2] = np.nan
    frame = pd.DataFrame(X).assign(site=["north", "south", "east"] * 21 + ["east"] * 2)
    # A level that only rows of no weight have is no level.
    frame.loc[np.flatnonzero(weights == 0), "site"] = "west"
    copies, how = np.repeat(np.arange(60), weights), {"missing": "mean", "preprocess": preprocess}
    weighted = subspan.fit(frame[:60], y[:60], projection, 4, sample_weight=weights, **how)
    assert_alike(weighted, subspan.fit(frame.iloc[copies], y[copies], projection, 4, **how), frame[60:])


@pytest.mark.parametrize("held", [{"cv": 4}, {"split": "batch > 7"}])
def test_a_comparison_weighs_its_held_out_rows(held):
    (X, y), weights = table(60, 7), weights_for(60)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, batch=np.arange(60) // 6)
    how = {"k": [2, 4], "projections": ["pca", "pls", "gaussian"], "trials": 2, "groups": "batch", **held}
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


def test_weights_that_add_up_to_little_are_not_taken_in_silence():
    X, y = table()
    with pytest.raises(subspan.InputError, match="scale the weights to a mean of 1"):
        subspan.fit(X, y, sample_weight=np.full(80, 1 / 80))
    with pytest.warns(subspan.SubspanWarning, match="count as 8.000"):
        subspan.fit(X, y, sample_weight=np.full(80, 0.1))


def three_targets(n, d):
    X, y = table(n, d)
    noise = np.random.default_rng(1).standard_normal(n)
    return X, pd.DataFrame({"fat": y, "water": 1e4 + 300 * X[:, 0] + 10 * noise, "rest": 100 - y})


@pytest.mark.parametrize(("n", "d"), [(70, 8), (30, 90), (2500, 90)])
@pytest.mark.parametrize("k", ["best", "auto", 3])
def test_each_of_several_targets_equals_its_own_fit(n, d, k):
    (X, Y), weights = three_targets(n + 5, d), weights_for(n)
    subspan.fit(X[:n], Y[:n], k=k, sample_weight=weights).save("model.npz")
    model = subspan.load_model("model.npz")
    assert model.target_names == list(Y)
    mean, sd = model.predict(X[n:], return_std=True)
    for at, (name, part) in enumerate(zip(Y, model.targets, strict=True)):
        alone = subspan.fit(X[:n], Y[name][:n], k=k, sample_weight=weights)
        assert_alike(part, alone, X[n:])
        assert_allclose([mean[:, at], sd[:, at]], alone.predict(X[n:], return_std=True), rtol=1e-6)
        assert_array_equal(model.diagnose(X[n:]).q[:, at], part.diagnose(X[n:]).q)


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


def test_rows_that_lack_one_of_several_labels_are_warned_of():
    X, Y = three_targets(60, 8)
    Y.loc[:9, "water"] = np.nan
    with pytest.warns(subspan.SubspanWarning, match="left out 10 rows with only some of the labels"):
        model = subspan.fit(X, Y, k=2, missing="mean")
    assert_allclose(model.predict(X), subspan.fit(X[10:], Y[10:], k=2).predict(X))
