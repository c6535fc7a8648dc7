"""What a posterior's file holds, and that those of every release still open."""

import copy
import os

import numpy as np
import pytest
import torch
from networks import mlp, softmax, vectors
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT
from torch import nn

import subspan.torch as st
from subspan.torch._curvature import sums as _sums

FIXTURES = ROOT / "tests/fixtures"
X = torch.tensor([[1.0, 0], [0, 2], [1, 1], [-1, 1], [2, -1], [0, -1]])
CLASSES, TEST = torch.tensor([0, 1, 1, 1, 0, 1]), torch.tensor([[3.0, 1.0], [0.5, -0.5]])
ROWS, NEW = np.c_[X.double(), np.ones(6)], np.c_[TEST.double(), np.ones(2)]


def linear(weight, bias):
    model = nn.Linear(2, len(bias))
    model.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return model


def logistic():
    """The model of the classifiers' files, which were fitted to X and CLASSES with λ = 2, and its exact variances."""
    model = linear([[-1.0, 1.0]], [0.5])
    p = model(X).detach().double().sigmoid().numpy()
    return model, (NEW @ np.linalg.inv(ROWS.T @ (p * (1 - p) * ROWS) + np.eye(3) / 4) * NEW).sum(1)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_classifier_predicts_as_it_did_until_it_is_tuned(version):
    """The expected probabilities are those that the release of format 2 gave."""
    (model, variances), file = logistic(), FIXTURES / f"classifier-{version}.npz"
    posterior = st.load(file, model)
    assert np.load(file)["format_version"] == version and posterior.temperature is None
    assert_allclose(posterior.predict(TEST).covariance.ravel(), variances, rtol=1e-5)
    assert_allclose(posterior.predict(TEST).probabilities[:, 1], [0.33785701, 0.40124411], rtol=1e-6)
    posterior.tuned((X, CLASSES)).save("tuned.npz")
    tuned = st.load("tuned.npz", model)
    gaps = model(TEST).detach().numpy().ravel() / np.sqrt(1 + np.pi / 8 * variances) / tuned.temperature
    assert_allclose(tuned.predict(TEST).probabilities, softmax(np.c_[0 * gaps, gaps]), rtol=1e-5)
    assert hasattr(tuned, "log_evidence") == (version == 2)


def test_the_third_format_opens_with_its_temperature():
    """It was tuned on X and CLASSES."""
    (model, variances), posterior = logistic(), st.load(FIXTURES / "classifier-3.npz", logistic()[0])
    gaps = model(TEST).detach().numpy().ravel() / np.sqrt(1 + np.pi / 8 * variances) / 0.36215984
    assert_allclose(posterior.predict(TEST).probabilities, softmax(np.c_[0 * gaps, gaps]), rtol=1e-5)


def test_the_third_format_opens_with_each_outputs_noise_and_scale():
    """It was fitted at X, with the noises 0.5 and 2 and λ = 1, and then tuned on labels that were all 0."""
    model = linear([[1.0, 2.0], [0.0, -1.0]], [3.0, 1.0])
    posterior = st.load(FIXTURES / "posterior-3.npz", model)

    def sds(at, noises):
        inverses = [np.linalg.inv(ROWS.T @ ROWS / noise**2 + np.eye(3)) for noise in noises]
        return np.sqrt(np.einsum("ia,cab,ib->ic", at, inverses, at) + np.square(noises))

    scales = np.sqrt(np.mean((model(X).detach().numpy() / sds(ROWS, [0.5, 2])) ** 2, 0))
    assert_allclose(posterior.predict(TEST).sd, scales * sds(NEW, [0.5, 2]), rtol=1e-5)
    assert_allclose(posterior.with_sds(noise_sd=1).predict(TEST).sd, scales * sds(NEW, [1, 1]), rtol=1e-5)


@pytest.mark.parametrize(("quick_work", "bytes_each"), [(0, 4), (1e12, 8)])
def test_a_file_holds_a_triangle_at_the_precision_of_its_products(quick_work, bytes_each, monkeypatch):
    monkeypatch.setattr(_sums, "QUICK_WORK", quick_work)
    model, x = mlp(width=60), vectors(50)
    posterior = st.fit(model, (x, torch.arange(50) % 3), "classification", k=400).conditioned(x[:5])
    posterior.save("posterior.npz")
    assert 0 < os.path.getsize("posterior.npz") - bytes_each * 400 * 401 / 2 < 60_000
    loaded = st.load("posterior.npz", copy.deepcopy(model))
    assert_array_equal(loaded.predict(x).covariance, posterior.predict(x).covariance)
    assert_array_equal(loaded.predict(x).probabilities, posterior.predict(x).probabilities)
