"""Work is refused before it starts if memory is short, and grows no faster than it must."""

import sys

import numpy as np
import pytest
import scipy.sparse
from support import python

import subspan


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how much memory there is")
def test_every_call_of_a_regression_checks_its_memory():
    python("""
        import resource, numpy as np, pytest, scipy.sparse, subspan
        resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
        X, y = scipy.sparse.eye(40_000, 70_000, format="csr"), np.arange(40_000.0)
        small, large = (subspan.Regression(X[:n], y[:n], noise_sd=1, prior_sd=1, mean="full") for n in (20, 40_000))
        at, basis = small.at(X), large.basis("gaussian", 1)
        for call in [
            lambda: subspan.Regression(X, y), lambda: large.predict(X[:1]), lambda: large.fit(basis),
            lambda: large.basis("optimal", 1), lambda: small.basis("gaussian", 40_000), lambda: at.floor(1),
            lambda: at.score(basis), lambda: at.score_gaussian(y, y), at.full_scores, at.full_gaussian,
        ]:
            with pytest.raises(subspan.InputError, match="GB of memory"):
                call()
    """)


def test_a_regression_predicts_more_rows_than_it_could_hold_the_covariance_of():
    count = 200_000
    X = scipy.sparse.eye(count, format="csr") * 2
    mean, sd = subspan.Regression(X[:3], [5, 10, 15], noise_sd=1, prior_sd=1).predict(X, return_std=True)
    # A feature that was seen has the precision 1 + 4, and any other keeps its prior.
    np.testing.assert_allclose(mean, np.r_[4, 8, 12, np.zeros(count - 3)], atol=1e-12)
    np.testing.assert_allclose(sd**2, np.r_[[1 + 4 / 5] * 3, np.full(count - 3, 5)])
