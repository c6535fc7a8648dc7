"""What a posterior offers to build on, against dense Jacobians and closed forms."""

import copy

import numpy as np
import pytest
import torch
from networks import KINDS, Custom, close, covariances, curvature, jacobians, mlp, softmax, vectors
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT
from torch import nn

import subspan
import subspan.torch as st

pytestmark = pytest.mark.filterwarnings("ignore:no gradient reaches b.weight, b.bias")

SDS = {"noise_sd": 0.5, "prior_sd": 0.8}
SMOOTH = ["mlp", "in-place", "tied", "frozen", "subclass", "routed", "conv2d", "normalisation", "attention", "lstm"]


def of_each_origin(model, x, y):
    """With a remainder, without, dense, and from a `Network`."""
    for how in ({}, {"remainder": False}, {"projection": "gaussian"}):
        yield st.fit(model, (x, y), "regression", k=8, **how, **SDS)
    yield st.Network(model, (x, y), "regression", **SDS).fit("pca", 8)


def assert_differentiable(posterior, model, x):
    module, expected = posterior.module(), posterior.predict(x)
    with torch.inference_mode():
        plain = module(x)
    x = x.double().requires_grad_()
    for mean, covariance in (plain, module(x)):
        close(mean.detach(), expected.mean, 1e-12)
        close(covariance.detach(), expected.covariance, 1e-12)
    assert torch.autograd.gradcheck(module, x, fast_mode=True)
    sum(own.sum() for own in module(x)).backward()
    assert all(own.grad is None for own in model.parameters())
    assert not list(module.parameters())


@pytest.mark.parametrize("kind", SMOOTH)
def test_the_module_equals_predict_and_passes_gradcheck(kind):
    build, draw = KINDS[kind]
    model = build().double()
    assert_differentiable(st.fit(model, (draw(9), torch.randn(9, 3)), "regression", k=8, **SDS), model, draw(2))


def test_the_module_is_differentiable_through_the_weights_that_were_not_chosen():
    model, x, y = mlp().double(), vectors(20), torch.randn(20, 3)
    chosen = [st.fit(model, (x, y), "regression", k=5, parameters=name, **SDS) for name in ("0", "3", "0.bias")]
    for posterior in [*chosen, *of_each_origin(model, x, y)]:
        assert_differentiable(posterior, model, vectors(1))
    assert model.training


def test_a_whole_head_matches_dense_jacobians_and_is_differentiable():
    model, x, test = mlp().double(), vectors(20), vectors(3)
    model[0].requires_grad_(False)
    posterior = st.fit(model, (x, torch.arange(20) % 3), "classification", prior_sd=1)
    expected = covariances(jacobians(model, test)[1].reshape(1, 9, -1), curvature(model, x) + np.eye(21))[0]
    close(posterior.predict(test, joint=True).joint_covariance, expected)
    assert_differentiable(posterior, model, test)


def test_the_module_takes_inputs_by_name():
    build, draw = KINDS["dict and logits"]
    model, test = build().double(), draw(3)
    posterior = st.fit(model, (draw(9), torch.randn(9, 3)), "regression", **SDS)
    close(posterior.module()(**test)[1], posterior.predict(test).covariance)
    assert torch.autograd.gradcheck(
        lambda a: posterior.module()(test | {"a": a}), test["a"].double().requires_grad_(), fast_mode=True
    )


def test_samples_have_the_joint_covariance_and_a_seed_names_the_functions():
    model, test = mlp().double(), vectors(4)
    trained, (outputs, J) = nn.utils.parameters_to_vector(model.parameters()).detach().numpy(), jacobians(model, test)
    for posterior in of_each_origin(model, vectors(20), torch.randn(20, 3)):
        prediction, drawn = posterior.predict(test, joint=True), posterior.sample(test, 4000, seed=1)
        joint = prediction.joint_covariance
        close(np.einsum("iaib->iab", joint.reshape(4, 3, 4, 3)), prediction.covariance)
        errors, variances = (drawn - outputs).reshape(4000, -1), joint.diagonal()
        standard_errors = np.sqrt((np.outer(variances, variances) + joint**2) / 4000)
        assert (np.abs(errors.T @ errors / 4000 - joint) < 4.5 * standard_errors).all()
        close(posterior.sample(test[[3, 1]], 5, seed=1), drawn[:5, [3, 1]])
        close(outputs + np.einsum("iad,nd->nia", J, posterior.sample_weights(5, seed=1) - trained), drawn[:5])
        assert not np.allclose(posterior.sample(test, 5, seed=2), drawn[:5])


def test_the_joint_covariance_spans_batches():
    model, x, test = mlp(1).double(), vectors(20), vectors(300)
    precision = curvature(model, x, 0.5) + np.eye(37) / 0.64
    posterior = st.fit(model, (x, torch.randn(20)), "regression", **SDS)
    expected = covariances(jacobians(model, test)[1].reshape(1, 300, -1), precision)[0]
    close(posterior.predict(test, joint=True).joint_covariance, expected)


@pytest.mark.parametrize("projection", ["kronecker", "gaussian"])
@pytest.mark.parametrize("likelihood", ["regression", "classification"])
def test_at_full_size_new_sds_and_new_inputs_equal_a_fresh_fit(likelihood, projection):
    model, x, test = mlp().double(), vectors(30), vectors(3)
    y, noises = (torch.randn(30, 3), (0.5, 0.2)) if likelihood == "regression" else (torch.arange(30) % 3, (None, None))

    def fit(count, noise_sd, prior_sd):
        how = {"projection": projection, "noise_sd": noise_sd, "prior_sd": prior_sd}
        return st.fit(model, (x[:count], y[:count]), likelihood, **how)

    fit(20, noises[0], 0.8).save("posterior.npz")
    first = st.load("posterior.npz", model)
    before = first.predict(test).covariance
    pairs = [
        (first.with_sds(prior_sd=0.3, noise_sd=noises[1]), fit(20, noises[1], 0.3)),
        (first.with_sds(prior_sd="auto"), fit(20, noises[0], "auto")),
        (first.conditioned((x[20:], y[20:])), fit(30, noises[0], 0.8)),
    ]
    for got, fresh in pairs:
        close(got.predict(test).covariance, fresh.predict(test).covariance, 1e-6)
        assert got.log_evidence == pytest.approx(fresh.log_evidence, 1e-8)
    unlabelled = first.conditioned(x[20:25]).conditioned(x[25:])
    close(unlabelled.predict(test).covariance, pairs[2][1].predict(test).covariance)
    assert not hasattr(unlabelled, "log_evidence")
    assert_array_equal(first.predict(test).covariance, before)


def test_a_network_and_its_posteriors_take_new_sds():
    model, train, test = mlp().double(), (vectors(20), torch.randn(20, 3)), vectors(3)
    first, fresh = (st.Network(model, train, "regression", noise_sd=own, prior_sd=2 * own) for own in (1, 0.3))
    for changed in (first, first.fit("pca", 51)):
        close(changed.with_sds(noise_sd=0.3, prior_sd=0.6).predict(test).covariance, fresh.predict(test).covariance)
    assert first.with_sds(noise_sd=0.3, prior_sd=0.6).log_evidence == pytest.approx(fresh.log_evidence)
    assert first.noise_sd == 1


def test_in_32_bits_a_wide_prior_leaves_the_differences_between_logits_right():
    model, x, test = nn.Linear(4, 3), vectors(500), vectors(3)
    posterior = st.fit(model, (x, torch.arange(500) % 3), "classification", k=10, prior_sd=1).with_sds(prior_sd=1000)
    exact, differences = copy.deepcopy(model).double(), np.array([[1, -1, 0], [0, 1, -1]])
    expected = covariances(differences @ jacobians(exact, test)[1], curvature(exact, x) + 1e-6 * np.eye(15))
    close(differences @ posterior.predict(test).covariance @ differences.T, expected, 1e-3)


@pytest.mark.parametrize("outputs", [1, 3])
def test_by_draws_the_entropy_and_the_mutual_information_match_their_definitions(outputs):
    model, test = mlp(outputs).double(), 3 * vectors(4)
    posterior = st.fit(model, (vectors(20), torch.arange(20) % 2), "classification", prior_sd=1)
    prediction, rng = posterior.predict(test, link="mc"), np.random.default_rng(0)

    def shares(logits):
        return softmax(logits if outputs > 1 else np.concatenate([0 * logits, logits], -1))

    def entropy(own):
        return -(own * np.log(own)).sum(-1)

    gaussians = zip(prediction.mean, prediction.covariance, strict=True)
    drawn = shares(np.array([rng.multivariate_normal(*own, 100_000) for own in gaussians]))
    assert_allclose(prediction.entropy, entropy(drawn.mean(1)), atol=0.02)
    assert_allclose(prediction.mutual_information, entropy(drawn.mean(1)) - entropy(drawn).mean(1), atol=0.02)
    assert prediction.mutual_information.max() > 0.08


def heteroscedastic():
    return Custom(lambda m, x: (m.f(x)[:, :2], m.f(x)[:, 2:].exp()), f=mlp(4)).double().eval()


def test_a_heteroscedastic_posterior_matches_dense_jacobians():
    model, x, y, test = heteroscedastic(), 2 * vectors(25).double(), torch.randn(25, 2), vectors(3).double()
    means = Custom(lambda m, x: m.g(x)[0], g=model).eval()
    (outputs, J), noises = jacobians(means, x), model(x)[1].detach().numpy()
    G = np.einsum("iad,ia,iae->de", J, 1 / noises, J)
    expected = covariances(jacobians(means, test)[1], G + np.eye(len(G)) / 0.64)
    squares = sum(float(own.detach().square().sum()) for own in model.parameters())
    misfit = (np.log(2 * np.pi * noises) + (y.numpy() - outputs) ** 2 / noises).sum()
    evidence = -(misfit + squares / 0.64 + np.linalg.slogdet(np.eye(len(G)) + 0.64 * G)[1]) / 2
    sd = np.sqrt(np.einsum("iaa->ia", expected) + model(test)[1].detach().numpy())

    network = st.Network(model, (x, y), "heteroscedastic", prior_sd=0.8)
    streamed = st.fit(model, (x, y), "heteroscedastic", prior_sd=0.8)
    assert_allclose([network.log_evidence, streamed.log_evidence], evidence, rtol=1e-9)
    network.fit("pca", 50).save("dense.npz")
    for own in (network, streamed, st.load("dense.npz", model)):
        close(own.predict(test).covariance, expected)
        close(own.predict(test).sd, sd)
    scores = network.at(test, y[:3]).score_gaussian(model(test)[0].detach(), expected)
    assert scores.kl_pointwise < 1e-12
    density = torch.distributions.Normal(model(test)[0].detach(), torch.from_numpy(sd)).log_prob(y[:3])
    assert scores.nll == pytest.approx(-float(density.mean()), 1e-9)
    close(st.fit(model, (x, y), "heteroscedastic", k=3, prior_sd=0.8).audit((x, y), test, 1e-6).lower, expected, 1e-5)


@pytest.mark.parametrize(("projection", "temperature"), [("kronecker", 1), ("gaussian", 4)])
def test_on_a_linear_model_the_sampler_has_the_closed_forms_moments(projection, temperature):
    model, x, y, test = nn.Linear(4, 1).double(), vectors(30).double().cumsum(1), torch.randn(30), vectors(2)
    posterior = st.fit(model, (x, y), "regression", projection=projection, k=3, **SDS)
    samples = st.sample_subspace(posterior, (x, y), 1500, temperature)
    trained, P = nn.utils.parameters_to_vector(model.parameters()).detach().numpy(), posterior.basis
    X, noise = np.c_[x, np.ones(30)], 0.25 * temperature
    covariance = P @ np.linalg.inv(P.T @ (X.T @ X / noise + np.eye(5) / 0.64) @ P) @ P.T
    mean = trained + covariance @ (X.T @ (y.numpy() - X @ trained) / noise - trained / 0.64)
    # Even on a Gaussian, a slice keeps half of a coordinate's square, which makes the draws worth a third.
    assert 250 < samples.effective_size < 650
    variances, size = covariance.diagonal(), samples.effective_size
    assert (np.abs(samples.weights.mean(0) - mean) < 4 * np.sqrt(variances / size)).all()
    errors = np.sqrt((np.outer(variances, variances) + covariance**2) / size)
    assert (np.abs(np.cov(samples.weights.T) - covariance) < 4 * errors).all()
    outputs = samples.weights @ np.c_[test, np.ones(2)].T
    close(samples.predict(test).mean[:, 0], outputs.mean(0))
    close(samples.predict(test).sd[:, 0], np.sqrt(outputs.var(0) + 0.25))


def test_the_sampler_follows_the_network_itself_and_not_its_tangent():
    model = Custom(lambda m, x: (x * m.w).exp(), w=nn.Parameter(torch.zeros(1))).double()
    x, y = torch.tensor([[1.0], [2.0]]), torch.tensor([0.6, 0.4])
    samples = st.sample_subspace(st.fit(model, (x, y), "regression", **SDS), (x, y), 1500)
    grid = np.linspace(-6, 3, 9001)
    density = np.exp(-((np.exp(x.numpy() * grid) - y.numpy()[:, None]) ** 2).sum(0) / 0.5 - grid**2 / 1.28)
    mean = np.average(grid, weights=density)
    sd = np.average((grid - mean) ** 2, weights=density) ** 0.5
    assert abs(samples.weights.mean() - mean) < 4 * sd / samples.effective_size**0.5
    assert samples.weights.std() == pytest.approx(sd, 0.2)
    assert model.w.item() == 0


def test_a_posterior_of_the_first_format_offers_what_its_file_allows():
    """The file is of f(x) = 1·x₁ + 2·x₂ + 3, with σ = λ = 1, at x = (1, 0) and (0, 2), and k = 3."""
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([3.0])})
    posterior, test = st.load(ROOT / "tests/fixtures/posterior-1.npz", model), torch.tensor([[3.0, 1.0]])
    rows, new = np.array([[1, 0, 1], [0, 2, 1], [3, 1, 1]]), np.array([3, 1, 1])

    def variance(count, noise, prior):
        return new @ np.linalg.solve(rows[:count].T @ rows[:count] / noise**2 + np.eye(3) / prior**2, new)

    assert posterior.module()(test)[1].item() == pytest.approx(variance(2, 1, 1), 1e-5)
    assert posterior.sample(test, 3000).var() == pytest.approx(variance(2, 1, 1), 0.1)
    changed = posterior.with_sds(noise_sd=0.5, prior_sd=2).conditioned(test)
    changed.save("changed.npz")
    assert st.load("changed.npz", copy.deepcopy(model)).predict(test).covariance.item() == pytest.approx(
        variance(3, 0.5, 2)
    )
    with pytest.raises(subspan.InputError, match="give numbers, or use tuned"):
        posterior.with_sds(prior_sd="auto")


def test_a_reference_that_the_projection_does_not_read_gets_a_warning():
    network = st.Network(mlp(), (vectors(9), torch.randn(9, 3)), "regression", **SDS)
    with pytest.warns(subspan.SubspanWarning, match="pca does not read reference"):
        network.fit("pca", 2, reference=vectors(4))


X, Y = torch.ones(20, 4).cumsum(0).sin(), torch.arange(20) % 3

BAD = {
    "link is 'logit'": lambda own: own.predict(X, link="logit"),
    "n is 0": lambda own: own.sample(X, 0),
    "draws of the weights": lambda own: own.sample_weights(10**12),
    "prior_sd is -1": lambda own: own.with_sds(prior_sd=-1),
    "noise_sd": lambda own: own.with_sds(noise_sd=1),
    "validation has no labels": lambda own: own.tuned(X),
    "as tensors": lambda own: own.module()([1, 2]),
    "temperature is 0": lambda own: st.sample_subspace(own, (X, Y), 5, 0),
    "train has no labels": lambda own: st.sample_subspace(own, X, 5),
    r"return \(mean, variance\)": lambda own: st.fit(mlp(1), (X, Y), "heteroscedastic"),
    "must be positive": lambda own: st.fit(
        Custom(lambda m, x: (m.f(x), -x[:, 0]), f=mlp(1)), (X, Y), "heteroscedastic"
    ),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_names_its_cause(words):
    posterior = st.fit(mlp(), (X, Y), "classification", prior_sd=1)
    with pytest.raises(subspan.InputError, match=words):
        BAD[words](posterior)
