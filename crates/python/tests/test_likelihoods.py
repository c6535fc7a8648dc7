"""A likelihood is one class, whether it is the package's or its user's."""

import numpy as np
import pytest
import torch
from networks import Custom, close, covariances, jacobians, mlp, vectors
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn

import subspan
import subspan.torch as st


class Poisson(st.Likelihood):
    def loss(self, outputs, labels):
        return (outputs.exp() - labels * outputs + (labels + 1).lgamma()).sum(1)

    def hessian_root(self, outputs):
        """It works in place, which must reach nothing else."""
        return outputs.div_(2).exp_().diag_embed()


def test_a_users_poisson_likelihood_matches_dense_jacobians():
    model, x, test = mlp().double().eval(), vectors(40), vectors(3)
    (outputs, J), counts = jacobians(model, x), torch.poisson(torch.full((40, 3), 2.0))
    precision = np.einsum("iad,ia,iae->de", J, np.exp(outputs), J) + np.eye(51) / 0.64
    expected = covariances(jacobians(model, test)[1], precision)
    squares = sum(float(weight.detach().square().sum()) for weight in model.parameters())
    fit = torch.distributions.Poisson(torch.tensor(outputs).exp()).log_prob(counts.double()).sum().item()
    evidence = fit - (squares / 0.64 + np.linalg.slogdet(0.64 * precision)[1]) / 2

    network, streamed = (make(model, (x, counts), Poisson(), prior_sd=0.8) for make in (st.Network, st.fit))
    streamed.save("counts.npz")
    for posterior in (network, streamed, network.fit("pca", 51), st.load("counts.npz", model, likelihood=Poisson())):
        close(posterior.predict(test).covariance, expected)
        assert posterior.log_evidence == pytest.approx(evidence, 1e-9)
        assert posterior.noise_sd is None and not hasattr(posterior.predict(test), "sd")
    rough = st.fit(model, (x, counts), Poisson(), k=3, prior_sd=0.8)
    close(rough.audit((x, counts), test, 1e-6).lower, expected, 1e-5)
    assert 0 < network.compare(test, counts[:3], k=3, projections="pca").value("pca", "kl") < np.inf
    assert st.fit(model, (x, counts), Poisson()).prior_sd == pytest.approx(
        st.Network(model, (x, counts), Poisson()).prior_sd
    )
    assert st.sample_subspace(rough, (x, counts), 3).predict(test).mean.shape == (3, 3)
    for given, words in (
        (None, r"give it again, as likelihood=Poisson\("),
        (st.GaussianNoise(), "Poisson, not regression"),
    ):
        with pytest.raises(subspan.InputError, match=words):
            st.load("counts.npz", model, likelihood=given)
    with pytest.raises(subspan.InputError, match="nothing to tune"):
        streamed.tuned((x, counts))


@pytest.mark.parametrize(
    ("likelihood", "outputs"), [(st.GaussianNoise(), 3), *((st.Classification(), c) for c in (1, 2, 5))]
)
@pytest.mark.parametrize("scale", [1, 900])
def test_each_root_is_that_of_its_losss_hessian(likelihood, outputs, scale):
    values = scale * torch.randn(1, outputs).double()
    labels = torch.ones(1, *likelihood.label_shape((outputs,)) or (1,)).double()
    root = likelihood.hessian_root(values)[0]
    hessian = torch.autograd.functional.hessian(lambda at: likelihood.loss(at[None], labels).sum(), values[0])
    assert_allclose(root.T @ root, hessian, atol=1e-14)


def test_a_name_stands_for_its_object():
    model, x = Custom(lambda m, x: m.f(x), f=mlp()), vectors(20)
    pair = Custom(lambda m, x: (m.f(x), x[:, :3].exp()), f=model.f)
    for name, likelihood, network, y in (
        ("regression", st.GaussianNoise(), model, x[:, :3]),
        ("classification", st.Classification(), model, torch.arange(20) % 3),
        ("heteroscedastic", st.Heteroscedastic(), pair, x[:, :3]),
    ):
        assert_array_equal(*(st.fit(network, (x, y), given).predict(x).covariance for given in (name, likelihood)))


VARIANCES = {
    "one for all": lambda x: torch.tensor(0.3),
    "one for each output": lambda x: torch.tensor([0.01, 1.0, 100.0]),
    "the same, as a row": lambda x: torch.tensor([[0.01, 1.0, 100.0]]),
    "one for each example": lambda x: x[:, 0].exp(),
    "squeezed": lambda x: x[:, :3].exp().squeeze(),
}


@pytest.mark.parametrize("batch_size", [None, 1, 3])
@pytest.mark.parametrize("kind", VARIANCES)
def test_a_variances_meaning_does_not_depend_on_the_size_of_a_batch(kind, batch_size):
    model, x = Custom(lambda m, x: (m.f(x), VARIANCES[kind](x)), f=nn.Linear(4, 3)), vectors(9)
    expected = VARIANCES[kind](x)[:, None] if kind == "one for each example" else VARIANCES[kind](x)
    fitted = st.fit(model, (x, x[:, :3]), "heteroscedastic", prior_sd=1, batch_size=batch_size)
    fitted.save("posterior.npz")
    for count in (1, 3, 4):
        for posterior in (fitted, st.load("posterior.npz", model, batch_size=batch_size)):
            prediction = posterior.predict(x[:count])
            noises = prediction.sd**2 - prediction.covariance.diagonal(0, 1, 2)
            assert_allclose(noises, expected.expand(9, 3)[:count], rtol=1e-6)


FAULTY = {
    r"hessian_root gave \(3, 3\); give a tensor of the shape \(3, r, 3\)": {"hessian_root": lambda _, outputs: outputs},
    "hessian_root gave NaN": {"hessian_root": lambda _, outputs: (-outputs.exp()).sqrt().diag_embed()},
    "one number for each example": {"loss": lambda _, outputs, labels: outputs.sum()},
    "loss of train's labels is NaN": {"loss": lambda _, outputs, labels: (labels - 9).log().sum(1)},
}


@pytest.mark.parametrize("words", FAULTY)
def test_a_faulty_likelihood_is_named(words):
    with pytest.raises(subspan.InputError, match=words):
        st.fit(mlp(), (vectors(9), torch.ones(9, 3)), type("Faulty", (Poisson,), FAULTY[words])())
