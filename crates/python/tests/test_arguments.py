"""An argument is used, or else the user hears why not."""

import numpy as np
import pytest
from support import table

import subspan


def test_a_bad_argument_is_an_input_error():
    X, y = table()
    results = subspan.compare(X, y, k=[11, 12], projections="pca")
    for cause, call in [
        ("one name each", lambda: results.value(["pca"], "kl", 11)),
        ("one name each", lambda: results.se("pca", ["kl"], 11)),
        ("k is", lambda: results.value("pca", "kl", [1, 2])),
        ("give a dict", lambda: results.value("pca", "kl", 11, where=3)),
        ("folder is None", lambda: results.save(None)),
        ("folder is 3", lambda: subspan.load_results(3)),
        ("file is None", lambda: subspan.load_model(None)),
        ("an array is no projection", lambda: subspan.fit(X, y, np.eye(12, 2), 2)),
        ("an array is no projection", lambda: subspan.compare(X, y, projections=np.eye(12, 2))),
        ("an array is no projection", lambda: subspan.compare(X, y, projections=["pca", np.eye(12, 2)])),
        ("an array is no projection", lambda: subspan.Regression(X, y).basis(np.eye(12, 2), 2)),
    ]:
        with pytest.raises(subspan.InputError, match=cause):
            call()


def test_reference_rows_that_nothing_reads_draw_a_warning():
    X, y = table()
    with pytest.warns(subspan.SubspanWarning, match="reference.* has no effect on pls"):
        subspan.fit(X, y, "pls", 3, reference=X)
    with pytest.warns(subspan.SubspanWarning, match="reference.* has no effect on pca"):
        subspan.compare(X, y, k=5, projections="pca", reference=X)


def test_reference_rows_choose_a_k_whose_intervals_cover_shifted_rows():
    rng = np.random.default_rng(0)
    # The training rows hardly vary in the last three features, and the new rows do.
    X, new = rng.normal(size=(200, 8)) * np.r_[np.ones(5), np.full(3, 0.02)], rng.normal(size=(400, 8))
    weights, settings = rng.normal(size=8), {"noise_sd": 0.1, "prior_sd": 1, "k": "auto", "variance": "subspace"}
    y = X @ weights + 0.1 * rng.normal(size=200)
    model = subspan.fit(X, y, "optimal-reference", reference=new[:200], preprocess="none", **settings)
    exact = np.sqrt(0.01 + np.sum(new @ np.linalg.inv(X.T @ X / 0.01 + np.eye(8)) * new, axis=1))
    assert 3 <= model.k < 8
    with pytest.warns(subspan.SubspanWarning, match="rows lie outside"):
        assert np.median(model.predict(new, return_std=True)[1] / exact) == pytest.approx(1, abs=0.15)
