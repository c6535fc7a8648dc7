"""A few random rows may stand for each example, and the posterior stays close to the one with all of them."""

import numpy as np
import pytest
import torch
from networks import close, covariances, curvature, jacobians, mlp, vectors
from numpy.testing import assert_allclose
from torch import nn

import subspan.torch as st
from subspan.torch._analysis import audit
from subspan.torch._curvature import row_choice
from subspan.torch._outputs import Layout, Outputs

SEEDS = range(5)


def classifier(count, sharpness):
    """A trained network is sure of most examples, so its rows differ greatly in size."""
    model, x = mlp(10).double().eval(), vectors(count).double()
    model[3].weight.data *= sharpness
    return model, (x, torch.distributions.Categorical(logits=model(x)).sample()), "classification", {}


def regression(count):
    model, x = mlp(6).double().eval(), vectors(count).double()
    return model, (x, model(x).detach() + 0.3 * torch.randn(count, 6)), "regression", {"noise_sd": 0.3}


def several_labels(count):
    model, x = mlp(6).double().eval(), vectors(count).double()
    return model, (x, model(x).sigmoid().detach().bernoulli()), "multilabel", {}


PROBLEMS = {
    "unsure": lambda count: classifier(count, 1),
    "sure": lambda count: classifier(count, 30),
    "regression": regression,
    "several labels": several_labels,
}


def fitter(name, count):
    model, train, likelihood, noise = PROBLEMS[name](count)
    return lambda **settings: st.fit(model, train, likelihood, prior_sd=2, calibrate=False, **noise, **settings)


@pytest.mark.parametrize("name", PROBLEMS)
def test_two_rows_give_nearly_the_variances_of_all(name):
    fit, test = fitter(name, 1500), vectors(20)
    exact = fit(rows="all").predict(test).covariance
    contrasts = np.eye(exact.shape[1]) - 1 / exact.shape[1]

    def variances(covariance):
        return (contrasts @ covariance @ contrasts).trace(0, 1, 2)

    for seed in SEEDS:
        assert_allclose(variances(fit(rows=2, seed=seed).predict(test).covariance), variances(exact), rtol=0.15)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize(("count", "k"), [(12, 2000), (150, 2000), (1500, 2000), (1500, 40)])
def test_the_evidences_bounds_contain_the_exact_value(name, count, k):
    fit = fitter(name, count)
    exact = fit(rows="all").log_evidence
    for seed in SEEDS:
        posterior = fit(rows=1 + seed % 2, seed=seed, k=k)
        posterior.save("posterior.npz")
        lower, upper = posterior.log_evidence_bounds
        assert lower < exact < upper and posterior.log_evidence != pytest.approx(exact, abs=1e-6)
        assert st.load("posterior.npz", posterior._model.original).log_evidence_bounds == (lower, upper)
        if (count, k) == (1500, 2000):
            assert upper - lower < posterior.k


@pytest.mark.parametrize("scale", [1, 30, 900])
def test_a_softmaxs_rows_are_a_root_of_its_hessian(scale):
    logits = scale * torch.randn(4, 7).double()
    sizes, product = st.Classification()._sized_rows(Outputs(logits, Layout((7,))))
    root, shares = product(torch.eye(6).double().expand(4, -1, -1)), logits.softmax(1)
    assert_allclose(root.mT @ root, shares.diag_embed() - shares[:, :, None] * shares[:, None], atol=1e-14)
    assert (sizes <= root.square().sum(2) * 1.001).all() and (root.square().sum(2) <= 2.001 * sizes + 1e-300).all()


def test_auto_takes_fewer_rows_only_for_large_work_where_they_far_outnumber_k(monkeypatch):
    fit = fitter("sure", 600)
    assert fit(k=10).rows == "all"
    monkeypatch.setattr(row_choice, "QUICK_WORK", 0)
    assert [fit(k=k).rows for k in (10, 75)] == [2, 3]
    assert fit(k=10, rows="all").rows == fitter("sure", 100)(k=75).rows == "all"
    fit(k=10).save("posterior.npz")
    assert np.load("posterior.npz")["random_rows"][0] == 2


def test_the_audit_takes_all_the_rows_and_a_wider_subspace_saves_it_passes(monkeypatch):
    model = nn.Sequential(nn.Linear(4, 20), nn.Tanh(), nn.Linear(20, 10)).double()
    x, y, test = vectors(1000).double(), torch.randint(10, (1000,)), vectors(1)
    exact = covariances(jacobians(model, test)[1], curvature(model, x[:100]) * 10 + np.eye(310))
    train = x[:100].repeat(10, 1), y
    posterior = st.fit(model, train, "classification", k=10, rows=2, prior_sd=1, calibrate=False)
    narrow = posterior.audit(train, test, 1e-5)
    monkeypatch.setattr(audit, "QUICK_WORK", 0)
    wide = posterior.audit(train, test, 1e-5)
    for found in (narrow, wide):
        close(found.lower, exact, 1e-4)
    assert wide.passes < narrow.passes
