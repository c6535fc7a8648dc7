"""The estimator, by scikit-learn's own checks and beside its PLS."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV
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
