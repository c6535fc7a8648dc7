"""k="best", the full variance, and rows outside the calibration, against the plain dense formulas."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from support import ROOT, documents, table

import subspan
from subspan.sklearn import SubspaceRegressor, SubspaceRegressorCV

pytestmark = pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")

DATA = ROOT.parent / "shared/data"
SHAPES = [(90, 12), (40, 150)]


def full_model(X, y, rows, penalty):
    """The centred ridge regression's mean at some rows, and its variance over σ²."""
    centred, rows = X - X.mean(0), rows - X.mean(0)
    precision = centred.T @ centred + penalty * np.eye(X.shape[1])
    mean = y.mean() + rows @ np.linalg.solve(precision, centred.T @ (y - y.mean()))
    return mean, 1 + np.einsum("ij,ji->i", rows, np.linalg.solve(precision, rows.T))


def held_out(X, y, splits, penalty):
    """The errors of refitting for each split, and their variances over σ²."""
    each = [full_model(X[train], y[train], X[test], penalty) for train, test in splits]
    labels = np.concatenate([y[test] for _, test in splits])
    means, variances = map(np.concatenate, zip(*each, strict=True))
    return labels - means, variances


def penalty_of(model):
    return (model.noise_sd / model.prior_sd) ** 2


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(("n", "d"), SHAPES)
def test_the_full_variance_is_the_full_models_and_the_mean_is_the_subspaces(n, d):
    X, y = table(n + 9, d)
    new = X[n:] + np.random.default_rng(0).standard_normal((9, d))
    how = {"calibrate": False, "noise_sd": 0.4, "prior_sd": 0.05, "preprocess": "center"}
    full, own = (subspan.fit(X[:n], y[:n], "pca", 2, variance=kind, **how) for kind in ("full", "subspace"))
    mean, sd = full.predict(new, return_std=True)
    assert (full.variance, own.variance) == ("full", "subspace")
    assert_allclose(mean, own.predict(new), rtol=1e-12)
    assert_allclose(sd, 0.4 * np.sqrt(full_model(X[:n], y[:n], new, 64)[1]), rtol=1e-8)
    centred = X[:n] - X[:n].mean(0)
    covariance = np.linalg.inv(centred.T @ centred / 0.4**2 + np.eye(d) / 0.05**2)
    assert_allclose(full.coef_sd, np.sqrt(np.diag(covariance)), rtol=1e-7)


@pytest.mark.parametrize(("n", "d"), SHAPES)
def test_best_follows_its_rule(n, d):
    X, y = table(n, d)
    X = (X - X.mean(0)) / X.std(0)
    model = subspan.fit(X, y, k="best", preprocess="center")
    curve, alone = model.penalty_results, list(KFold(n).split(X))
    for at in range(0, len(curve["penalty"]), 12):
        assert_allclose(curve["rmse"][at], rms(held_out(X, y, alone, curve["penalty"][at])[0]), rtol=1e-6)

    by_evidence = penalty_of(subspan.fit(X, y, k=1, calibrate=False, preprocess="center"))
    between = np.sqrt(by_evidence * curve["penalty"][curve["rmse"].argmin()])
    assert abs(np.log10(penalty_of(model) / between)) <= 0.0501

    errors, variances = held_out(X, y, alone, penalty_of(model))
    assert_allclose(model.calibrated_noise_sd, rms(errors / np.sqrt(variances)), rtol=1e-8)
    fitted, variances = full_model(X, y, X, penalty_of(model))
    assert_allclose(model.predict(X, return_std=True)[1], model.calibrated_noise_sd * np.sqrt(variances), rtol=1e-8)

    sds = {"noise_sd": model.noise_sd, "prior_sd": model.prior_sd, "calibrate": False, "preprocess": "center"}
    squares = np.linalg.svd(X, compute_uv=False) ** 2
    unfitted = n - 1 - np.sum(squares / (squares + penalty_of(model)))
    assert_allclose(model.noise_sd**2, np.sum((y - fitted) ** 2) / unfitted)
    noise = min((y - y.mean()) @ (y - fitted) / (n - 1), rms(errors) ** 2)
    gaps = [rms(subspan.fit(X, y, k=k, **sds).predict(X) - fitted) ** 2 / noise for k in range(1, model.k + 1)]
    assert_allclose(model.cv_results["gap"][: model.k], gaps, rtol=1e-5)
    assert gaps[-1] <= 0.002 < min(gaps[:-1])


@pytest.mark.parametrize("splitter", [KFold(4), TimeSeriesSplit(3, gap=2), GroupKFold(3)])
def test_a_splitters_folds_tune_and_calibrate(splitter):
    (X, y), groups = table(70, 9), np.arange(70) // 6 if isinstance(splitter, GroupKFold) else None
    splits = list(splitter.split(X, y, groups))
    own = SubspaceRegressorCV(cv=splitter, preprocess="center").fit(X, y, groups=groups)
    telling = [split for split in splits if 2 * len(split[0]) >= max(len(train) for train, _ in splits)]
    for penalty, rmse in list(zip(*own.penalty_results_.values(), strict=True))[::15]:
        assert_allclose(rmse, rms(held_out(X, y, telling, penalty)[0]), rtol=1e-7)
    whole = subspan.fit(X, y, "pca", 9, variance="full", cv=splits, noise_sd=2, prior_sd=1, preprocess="center")
    errors, variances = held_out(X, y, splits, 4)
    assert_allclose(whole.calibrated_noise_sd, rms(errors / np.sqrt(variances)), rtol=1e-8)


@pytest.mark.parametrize("k", ["best", "auto", 3])
def test_ordered_folds_are_those_of_a_time_series_split(k):
    X, y = table(83, 9)
    ordered, split = subspan.fit(X, y, k=k, cv=4, ordered=True), subspan.fit(X, y, k=k, cv=TimeSeriesSplit(4))
    assert_array_equal(ordered.predict(X, return_std=True), split.predict(X, return_std=True))
    assert ordered.calibrated_noise_sd != subspan.fit(X, y, k=k, cv=4).calibrated_noise_sd


def test_a_comparison_keeps_the_order_of_time_too():
    (X, y), how = table(80, 6), {"k": 6, "projections": "pca", "noise_sd": 2, "prior_sd": 1, "preprocess": "center"}
    for folds, splits in (({"cv": 3}, list(TimeSeriesSplit(3).split(X))), ({}, [(np.arange(64), np.arange(64, 80))])):
        results = subspan.compare(X, y, ordered=True, **folds, **how)
        assert_allclose(results.value("pca", "rmse", 6), rms(held_out(X, y, splits, 4)[0]), rtol=1e-9)


@pytest.mark.parametrize(
    ("cv", "words"),
    [
        ([], "no splits"),
        ([([0, 1, 2], [2, 3])], "split 1 of cv has a row twice"),
        ([([0, 1], [2]), ([0, 80], [3])], "split 2 of cv must list positions from 0 to 79"),
        ([([0, 1], [])], "no split of `cv` has rows"),
        ([1, 2], "no pairs"),
        (GroupKFold(2), "groups"),
    ],
)
def test_bad_splits_are_refused(cv, words):
    with pytest.raises(subspan.InputError, match=words):
        subspan.fit(*table(), cv=cv)


@pytest.mark.parametrize("projection", ["pca", "optimal-train", "gaussian", "sgd-pca"])
def test_best_takes_any_projection(projection):
    X, y = table(400, 12)
    error = rms(subspan.fit(X[:100], y[:100], projection, "best").predict(X[100:]) - y[100:])
    standard = (X - X[:100].mean(0)) / X[:100].std(0)
    assert error < 1.1 * rms(BayesianRidge().fit(standard[:100], y[:100]).predict(standard[100:]) - y[100:])


@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_best_does_not_depend_on_the_units(scale):
    X, y = table()
    plain, scaled = (subspan.fit(by * X, by * y, k="best", preprocess="center") for by in (1, scale))
    assert_allclose(np.divide(scaled.predict(scale * X, return_std=True), scale), plain.predict(X, return_std=True))
    assert scaled.k == plain.k


def test_labels_without_noise_are_fitted_all_but_exactly():
    X, _ = table(60, 6)
    y = X @ np.arange(6)
    assert rms(SubspaceRegressorCV().fit(X[:50], y[:50]).predict(X[50:]) - y[50:]) < 1e-3 * y.std()


@pytest.mark.parametrize(("n", "d"), [(5000, 6000), (6000, 5000)])
def test_large_sparse_rows_need_no_gram_matrix(n, d):
    X, y = documents(n + 300, d)
    # Their Gram matrix and its factors would take a gigabyte.
    how = {"preprocess": "center", "memory_gb": 0.6}
    given = subspan.fit(X[:n], y[:n], k=25, noise_sd=1, prior_sd=0.5, cv=2, **how)
    assert_allclose(given.predict(X[n:]), Ridge(4, tol=1e-12).fit(X[:n], y[:n]).predict(X[n:]), atol=1e-5)
    with pytest.warns(subspan.SubspanWarning, match="so the sds are the subspace's"):
        best = subspan.fit(X[:n], y[:n], k="best", variance="full", **how)
    peers = [rms(Ridge(penalty).fit(X[:n], y[:n]).predict(X[n:]) - y[n:]) for penalty in (0.1, 0.3, 1, 3, 10)]
    mean, sd = best.predict(X[n:], return_std=True)
    assert best.variance == "subspace" and rms(mean - y[n:]) < 1.02 * min(peers)
    assert 0.9 < np.mean(abs(mean - y[n:]) < 1.96 * sd) < 0.99
    assert best.diagnose(X[n:]).outside.mean() < 0.12
    with pytest.raises(subspan.InputError, match='k="best"'):
        subspan.fit(X[:n], y[:n], k=5, **how)


def test_sparse_rows_give_what_dense_ones_do():
    X, y = documents(70, 70_000)
    models = [SubspaceRegressorCV(preprocess="center").fit(rows[:60], y[:60]) for rows in (X, X.toarray())]
    assert models[0].model_.variance == "full"
    for rows in (X[60:], X[60:].toarray()):
        assert_allclose(*(model.predict(rows, return_std=True) for model in models), rtol=1e-6, atol=1e-9)
        assert_allclose(*(model.diagnose(rows).q for model in models), rtol=1e-6)


@pytest.mark.parametrize("preprocess", ["standardize", "none"])
@pytest.mark.parametrize("projection", ["pls", "gaussian"])
def test_the_distances_and_the_inverse_follow_their_definitions(projection, preprocess):
    X, y = table(100, 12)
    model = subspan.fit(X[:80], y[:80], projection, 3, preprocess=preprocess)
    centre, scale = (X[:80].mean(0), X[:80].std(0)) if preprocess == "standardize" else (0, 1)
    rows = (X - centre) / scale
    z = rows @ model.basis
    kept = z @ np.linalg.pinv(model.basis)
    assert_allclose(model.inverse_transform(model.transform(X)), centre + scale * kept, rtol=1e-9)
    apart, diagnosis = z - z[:80].mean(0), model.diagnose(X)
    assert_allclose(diagnosis.t2, np.einsum("ij,ji->i", apart, np.linalg.solve(np.cov(z[:80].T), apart.T)), rtol=1e-7)
    assert_allclose(diagnosis.q, np.square(rows - kept).sum(1), rtol=1e-7)
    assert_array_equal(diagnosis.outside, (diagnosis.t2 > diagnosis.t2_limit) | (diagnosis.q > diagnosis.q_limit))
    with pytest.raises(subspan.InputError, match="have 2 columns, but the model has 3"):
        model.inverse_transform(z[:, :2])


@pytest.mark.parametrize(("n", "d"), [(60, 200), (200, 30), (2000, 12)])
@pytest.mark.parametrize("k", ["best", "auto", 4])
def test_few_usual_rows_are_flagged_and_all_with_a_spike(n, d, k):
    X, y = table(n + 1000, d)
    subspan.fit(X[:n], y[:n], k=k).save("model.npz")
    model, spiked = subspan.load_model("model.npz"), X[n:].copy()
    spiked[:, d // 2] += 3 * X[:, d // 2].std()
    assert 0.005 < model.diagnose(X[n:]).outside.mean() < 0.1
    assert model.diagnose(spiked).outside.all()


def test_a_subspace_of_every_feature_leaves_no_q():
    X, y = table(300, 4)
    diagnosis = subspan.fit(X[:100], y[:100], "pca", 4).diagnose(X[100:])
    assert not diagnosis.q.any() and diagnosis.outside.mean() < 0.1
    diagnosis.figure().save("flat.svg")
    assert f"y1: {diagnosis.outside.sum()} of 200 rows outside" in Path("flat.svg").read_text()
    with pytest.raises(subspan.InputError, match="end its name in .svg"):
        diagnosis.figure().save("flat.txt")


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are absent")
def test_spectra_with_a_spike_or_from_another_instrument_are_flagged():
    def read(name, **how):
        return np.loadtxt(DATA / name, delimiter=",", skiprows=1, **how)

    meats, protein = read("meats.csv", usecols=range(1, 104)), read("corn_propvals.csv")[:, 2]
    first, second = read("corn_m5spec.csv"), read("corn_mp5spec.csv")
    for X, y, others in ((meats[:, :100], meats[:, 101], None), (first, protein, second)):
        flags = []
        for train, test in KFold(5, shuffle=True, random_state=0).split(X):
            model, spiked = SubspaceRegressorCV().fit(X[train], y[train]), X[test].copy()
            spiked[:, 50] += 0.5 * X[:, 50].std()
            flags += list(model.diagnose(X[test]).outside)
            assert model.diagnose(spiked).outside.all()
            assert others is None or model.diagnose(others[test]).outside.all()
        assert np.mean(flags) <= 0.1


def test_an_estimator_keeps_its_curves_and_limits_when_pickled():
    X, y = table()
    own = SubspaceRegressor(k="auto").fit(scipy.sparse.csr_array(X), y)
    curve, copy = own.cv_results_, pickle.loads(pickle.dumps(own))
    best = curve["rmse"].argmin()
    most = np.sqrt(curve["rmse"][best] * (curve["rmse"][best] + 2 * curve["rmse_se"][best]))
    assert own.k_ == curve["k"][curve["rmse"] <= most][0] and own.penalty_results_ is None
    assert_array_equal(copy.model_.cv_results["rmse"], curve["rmse"])
    assert_array_equal(copy.diagnose(X).t2, own.diagnose(X).t2)


@pytest.mark.parametrize(("levels", "labels"), [(2, 2), (3, 5)])
def test_rows_that_are_equal_by_chance_are_left_out_one_at_a_time(levels, labels):
    rng = np.random.default_rng(0)
    x = rng.integers(levels, size=2000)
    X, y = x[:, None] * 1.0, rng.binomial(labels - 1, 0.15 + 0.7 * x / (levels - 1)) * 1.0
    peer = BayesianRidge().fit(X, y).predict(X, return_std=True)
    for cv in None, 5:
        own = SubspaceRegressorCV(cv=cv).fit(X, y)
        assert_allclose(own.predict(X, return_std=True), peer, atol=0.01)


def test_folds_in_order_do_not_spoil_a_model_of_nearly_as_many_features_as_rows():
    ratios, covered = [], []
    for rng in map(np.random.default_rng, range(12)):
        X = rng.standard_normal((300, 90))
        y = X @ rng.standard_normal(90) + 0.5 * rng.standard_normal(300)
        ordered, plain = (subspan.fit(X[:100], y[:100], k="best", ordered=is_ordered) for is_ordered in (True, False))
        mean, sd = ordered.predict(X[100:], return_std=True)
        ratios.append(rms(mean - y[100:]) / rms(plain.predict(X[100:]) - y[100:]))
        covered.append(np.mean(abs(mean - y[100:]) < 1.96 * sd))
    assert np.mean(ratios) < 1.1 and np.mean(covered) > 0.88


def test_an_early_fold_of_few_rows_does_not_set_the_limits():
    X, y = table(60, 30)
    ordered, plain = (subspan.fit(X, y, k=12, ordered=is_ordered).diagnose(X) for is_ordered in (True, False))
    assert ordered.t2_limit < 5 * plain.t2_limit


def test_very_wide_training_rows_are_not_outside():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 2000))
    assert subspan.fit(X, X @ rng.standard_normal(2000), k="best").diagnose(X).outside.mean() <= 0.05


def test_a_feature_in_huge_units_does_not_hide_the_others():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 4))
    y = X.sum(1) + 0.1 * rng.standard_normal(200)
    X[:, 0] *= 1e8
    assert rms(subspan.fit(X, y, k="best", preprocess="center").predict(X) - y) < 0.11


def test_a_new_level_and_a_row_with_no_value_are_outside():
    X, y = table(200, 3)
    rows = np.column_stack([X, np.arange(200) % 20])
    model, new = subspan.fit(rows, y, k="best", categorical=3, missing="mean"), np.tile([*X.mean(0), 7], (3, 1))
    new[1, 3], new[2] = 99, np.nan
    assert list(model.diagnose(new).outside) == [False, True, True]
