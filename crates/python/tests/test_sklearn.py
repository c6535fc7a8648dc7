"""The estimator, by scikit-learn's own checks and beside its PLS."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import table

import subspan
from subspan.sklearn import SubspaceRegressor, SubspaceRegressorCV

pytestmark = pytest.mark.filterwarnings("ignore::subspan.SubspanWarning")


@pytest.mark.parametrize("estimator", [SubspaceRegressor, SubspaceRegressorCV])
def test_it_passes_scikit_learns_checks(estimator):
    outcomes = check_estimator(estimator(), on_fail=None, on_skip=None)
    assert len(outcomes) > 40
    assert not [(own["check_name"], own["exception"]) for own in outcomes if own["status"] not in ("passed", "skipped")]


def test_the_third_argument_is_the_weights():
    (X, y), weights = table(), np.random.default_rng(0).uniform(0.2, 3, 80)
    by_position, by_name = SubspaceRegressor().fit(X, y, weights), SubspaceRegressor().fit(X, y, sample_weight=weights)
    assert_array_equal(by_position.coef_, by_name.coef_)
    assert not np.allclose(by_name.coef_, SubspaceRegressor().fit(X, y).coef_)
    with pytest.raises(TypeError):
        SubspaceRegressor().fit(X, y, None, np.arange(80) // 4)


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_a_target_of_class_names_is_refused_as_that(kind):
    for fit in subspan.fit, SubspaceRegressor().fit:
        with pytest.raises(subspan.InputError, match="'spelt'.*not class names"):
            fit(table()[0], kind(["spelt", "durum"] * 40))


def test_an_arrow_tables_index_is_no_feature():
    X, y = table(60, 5)
    frame = pd.DataFrame(X, columns=list("abcde"), index=np.random.default_rng(0).permutation(60))
    model = SubspaceRegressor().fit(pa.Table.from_pandas(frame), y)
    assert model.n_features_in_ == len(model.coef_) == 5
    assert_array_equal(model.predict(frame), model.predict(pa.Table.from_pandas(frame)))


def test_an_arrow_table_of_polars_categories_gives_the_frames_model():
    X, y = table(60, 2)
    frame = pl.DataFrame({"x": X[:, 0], "kind": pl.Series(["a", "b", None] * 20, dtype=pl.Categorical)})
    assert_array_equal(subspan.fit(pa.table(frame), y).coef, subspan.fit(frame, y).coef)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_splitter_gets_the_columns_that_are_named(kind):
    (X, y), lots = table(60, 2), np.arange(60) // 6
    named = subspan.fit(kind({"a": X[:, 0], "b": X[:, 1], "y": y, "Lot": lots}), "y", groups="lot", cv=GroupKFold(3))
    given = subspan.fit(X, y, groups=lots, cv=GroupKFold(3))
    assert_allclose([named.coef, named.coef_sd], [given.coef, given.coef_sd], rtol=1e-9)


@pytest.mark.parametrize(("n", "d"), [(80, 12), (30, 200)])
def test_pls_under_a_wide_prior_is_scikit_learns(n, d):
    X, y = table(n + 10, d)
    own = SubspaceRegressor("pls", 4, calibrate=False, noise_sd=1, prior_sd=1e5).fit(X[:n], y[:n])
    peer = PLSRegression(4).fit(X[:n], y[:n])
    assert_allclose(own.predict(X[n:]), peer.predict(X[n:]), rtol=1e-7)
    assert_allclose(own.coef_, peer.coef_[0], rtol=1e-6, atol=1e-9)


def test_a_grid_search_takes_a_function_to_its_workers():
    @subspan.projection("first")
    def first(view, k, rng):
        return np.eye(view.features(), k)

    grid = {"subspaceregressor__projection": ["pls", first], "subspaceregressor__k": [1, 4]}
    pipeline = make_pipeline(StandardScaler(), SubspaceRegressor())
    alone, shared = (GridSearchCV(pipeline, grid, n_jobs=jobs, error_score="raise").fit(*table()) for jobs in (1, 2))
    assert_array_equal(alone.cv_results_["mean_test_score"], shared.cv_results_["mean_test_score"])
    assert shared.best_params_ == {"subspaceregressor__projection": "pls", "subspaceregressor__k": 4}


def test_names_pickles_and_files():
    X, y = table()
    frame = pd.DataFrame(X).add_prefix("band").assign(site=np.resize(["a", "b"], 80))
    model = SubspaceRegressor().fit(frame, y)
    assert list(model.feature_names_in_) == list(frame.columns)
    assert model.set_output(transform="pandas").transform(frame).shape == (80, model.k_)
    model.save("model.npz")
    for copy in (pickle.loads(pickle.dumps(model)), subspan.load_model("model.npz")):
        assert_array_equal(copy.predict(frame, return_std=True), model.predict(frame, return_std=True))
