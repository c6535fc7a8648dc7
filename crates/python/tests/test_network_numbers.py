"""Networks, against the reference cases, dense Jacobians and laplace-torch."""

import copy
import json

import numpy as np
import pytest
import torch
from networks import KINDS, close, covariances, curvature, jacobians, mlp, softmax, vectors
from numpy.testing import assert_allclose
from support import ROOT, gaussian_kl
from torch import nn

import subspan
from subspan.torch import Network, trajectory
from subspan.torch._exact.jacobian import Jacobian
from subspan.torch._jacobian import blocks as _blocks
from subspan.torch._jacobian import memory as _memory
from subspan.torch._jacobian.linearised import each_output

CASES = json.loads((ROOT / "tests/reference/networks.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_reference_case(case):
    state = {name: torch.tensor(value, dtype=torch.float64) for name, value in case["state_dict"].items()}
    first, last = (nn.Linear(*state[f"{place}.weight"].shape[::-1]) for place in (0, 2))
    model = nn.Sequential(first, nn.Tanh(), last).double()
    model.load_state_dict(state)
    x, y, test, reference = (np.array(case[key]) for key in ("x_train", "y_train", "x_test", "x_reference"))
    noise = {"noise_sd": case["noise_sd"]} if case["likelihood"] == "regression" else {}
    network = Network(model, (x, y), case["likelihood"], prior_sd=case["prior_sd"], **noise)
    assert network.log_evidence == pytest.approx(case["log_evidence"], 1e-9)
    close(network.predict(test).covariance, case["covariance"], 1e-9)
    results = network.compare(test, reference=reference, k=case["k"], projections=list(case["scores"]))
    assert results.value("pca", "kl_floor") == pytest.approx(case["kl_floor"], 1e-9)
    for projection, scores in case["scores"].items():
        for metric, expected in scores.items():
            assert results.value(projection, metric) == pytest.approx(expected, 1e-9)


@pytest.mark.filterwarnings("ignore:no gradient reaches b.weight, b.bias")
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_module_matches_dense_jacobians(kind, monkeypatch):
    monkeypatch.setattr(_memory, "MOST_EXAMPLES", 5)
    monkeypatch.setattr(_blocks, "CHUNK", 500)
    build, draw = KINDS[kind]
    model, x, test = build().double(), draw(11), draw(4)
    for name, buffer in model.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 2)
    network = Network(model, (x, torch.randn(11, 3)), "regression", noise_sd=0.5, prior_sd=0.8)
    (outputs, J), rows = jacobians(model, test), jacobians(model, x)[1].reshape(33, -1)
    prediction = network.predict(test)
    close(prediction.mean, outputs)
    close(prediction.covariance, covariances(J, rows.T @ rows / 0.25 + np.eye(J.shape[2]) / 0.64))

    # A problem so small goes by its entries, so each product is held to those as well.
    own = network._training.jacobian
    other = Jacobian.of(network._linearised, network._examples(test, "x"), each_output, "x")
    for k in (1, 40):
        columns, weights = np.random.default_rng(0).random((J.shape[2], k)), np.random.default_rng(1).random((33, k))
        close(own.times(4, 29, columns), rows[4:29] @ columns)
        close(own.transpose_times(weights), rows.T @ weights)
    close(own.cross_gram(own), rows @ rows.T)
    close(own.cross_gram(other), rows @ J.reshape(12, -1).T)
    close(own.squares(), (rows**2).sum(0))
    close(own.tile(7, 20, 3, 14), rows[7:20, 3:14])


@pytest.mark.parametrize("likelihood", ["regression", "classification"])
@pytest.mark.parametrize("kind", ["mlp", "conv2d"])
def test_small_networks_match_laplace_torch(kind, likelihood, monkeypatch):
    monkeypatch.setattr(torch.jit, "script", getattr(torch.jit, "script", lambda function: function), raising=False)
    from laplace import Laplace

    build, draw = KINDS[kind]
    model, x, test = build().double().eval(), draw(20).double(), draw(5).double()
    y, noise = (torch.randn(20, 3).double(), 0.5) if likelihood == "regression" else (torch.randint(3, (20,)), 1.0)
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=8)
    network = Network(model, loader, likelihood, prior_sd=0.5, noise_sd=noise if likelihood == "regression" else None)
    peer = Laplace(model, likelihood, "all", "full", prior_precision=4.0, sigma_noise=noise)
    peer.fit(loader)
    close(network.predict(test).covariance, peer._glm_predictive_distribution(test)[1].detach().numpy(), 1e-7)
    assert network.log_evidence == pytest.approx(float(peer.log_marginal_likelihood()), 1e-7)


@pytest.mark.parametrize(("n", "width", "memory_gb"), [(900, 350, 16), (1800, 160, 16), (900, 350, 1)])
def test_large_networks_go_by_products_to_the_same_numbers(n, width, memory_gb, monkeypatch):
    if memory_gb == 1:
        monkeypatch.setattr("subspan.torch._exact.jacobian.KEPT_SHARE", 1e-6)
    model, x, test, reference = mlp(width=width).double(), vectors(n), 1 + 2 * vectors(30), 1 + 2 * vectors(20)
    network = Network(model, (x, torch.randint(3, (n,))), "classification", prior_sd=0.2, memory_gb=memory_gb)
    hidden, p = model[1](model[0](x.double())).detach(), softmax(model.eval()(x.double()).detach())
    slopes = model[3].weight.detach() * (1 - hidden**2)[:, None]
    parts = [slopes[..., None] * x[:, None, None], slopes, torch.eye(3)[..., None] * hidden[:, None, None]]
    J = torch.cat([*(part.flatten(2) for part in parts), torch.eye(3).expand(n, 3, 3)], 2).numpy()
    rows = (np.sqrt(p)[..., None] * (J - p[:, None] @ J)).reshape(3 * n, -1)
    precision, J = rows.T @ rows + 25 * np.eye(rows.shape[1]), jacobians(model, test)[1]
    close(network.predict(test).covariance, covariances(J, precision))
    for small in (network.fit("pca", 5), network.fit("optimal-reference", 5, reference=reference)):
        close(small.predict(test).covariance, covariances(J, precision, small.basis))
    top = network.at(test).basis("pca", 5)
    close(np.diag(top.T @ precision @ top), np.linalg.eigvalsh(precision)[:-6:-1])


@pytest.mark.parametrize("kind", ["mlp", "conv2d", "attention", "lstm"])
def test_float32_variances_are_those_of_the_float64_copy(kind):
    build, draw = KINDS[kind]
    model, train, test = build(), (draw(200), torch.randn(200, 3)), draw(20)
    models = model, copy.deepcopy(model).double()
    both = (Network(own, train, "regression", noise_sd=0.05, prior_sd=1) for own in models)
    assert_allclose(*(network.predict(test).covariance.diagonal(0, 1, 2) for network in both), rtol=1e-3)


@pytest.mark.parametrize("n", [5, 60])
def test_the_evidences_sds_maximise_the_dense_evidence(n):
    model, x = mlp().double().eval(), vectors(n)
    y = model(x.double()).detach() + 0.2 * torch.randn(n, 3)
    gram, misfit = curvature(model, x, 1), float((y - model(x.double()).detach()).square().sum())
    squares = sum(float(weight.detach().square().sum()) for weight in model.parameters())

    def evidence(noise, prior):
        log_det = np.linalg.slogdet(np.eye(len(gram)) + gram * (prior / noise) ** 2)[1]
        return -(misfit / noise**2 + 3 * n * np.log(2 * np.pi * noise**2) + squares / prior**2 + log_det) / 2

    for given in ({}, {"noise_sd": 0.4}, {"prior_sd": 0.1}):
        network = Network(model, (x, y), "regression", **{"noise_sd": "evidence", "prior_sd": "evidence"} | given)
        best = {"noise_sd": network.noise_sd, "prior_sd": network.prior_sd}
        assert network.log_evidence == pytest.approx(evidence(*best.values()), 1e-10)
        for name in set(best) - set(given):
            nearby = (best | {name: best[name] * step} for step in (0.9999, 1.0001))
            assert max(evidence(*own.values()) for own in nearby) < network.log_evidence


def test_regression_scores_and_the_networks_own_projections():
    model, x, test, y = mlp().double(), vectors(15), 2 * vectors(8), torch.randn(8, 3).double()
    network = Network(model, (x, torch.randn(15, 3)), "regression", noise_sd=0.5, prior_sd=1)
    (outputs, J), precision = jacobians(model, test), curvature(model, x, 0.5) + np.eye(51)
    iterates = np.random.default_rng(0).standard_normal((5, 51)).cumsum(0)
    bases = {
        ("last-layer", 21): np.eye(51)[:, -21:],
        ("subnetwork", 4): np.eye(51)[:, np.argsort(precision.diagonal())[:4]],
        ("trajectory", 4): np.linalg.svd(iterates - iterates.mean(0))[2][:4].T,
    }
    projections = ["last-layer", "subnetwork", trajectory(iterates)]
    results = network.compare(test, y, k=[4, 21, 30], projections=projections)
    assert any("trajectory has at most 4 columns" in note for note in results.notes)
    assert results.to_pandas().groupby("projection").k.max()[["last-layer", "subnetwork"]].tolist() == [21, 30]
    full, noise, errors = covariances(J, precision), 0.25 * np.eye(3), y.numpy() - outputs
    for (name, k), basis in bases.items():
        own = covariances(J, precision, basis)
        variances, zero = own.diagonal(0, 1, 2) + 0.25, np.zeros(3)
        pointwise = [gaussian_kl(zero, a + noise, zero, b + noise) for a, b in zip(own, full, strict=True)]
        expected = {
            "kl_pointwise": np.mean(pointwise),
            "variance_kept": own.trace(0, 1, 2).sum() / full.trace(0, 1, 2).sum(),
            "rmse": np.sqrt(np.mean(errors**2)),
            "nll": np.mean(errors**2 / variances + np.log(2 * np.pi * variances)) / 2,
            "coverage": np.mean(errors**2 <= 1.959964**2 * variances),
        }
        assert {metric: results.value(name, metric, k) for metric in expected} == pytest.approx(expected, 1e-8)
    close(network.predict(test).sd, np.sqrt(full.diagonal(0, 1, 2) + 0.25))
    results.save("out")
    assert subspan.load_results("out").to_pandas().equals(results.to_pandas())


@pytest.mark.parametrize("outputs", [1, 4])
def test_class_probabilities_and_their_scores(outputs):
    model, x, test, classes = mlp(outputs).double(), vectors(10), 2 * vectors(40), max(outputs, 2)
    network = Network(model, (x, torch.randint(classes, (10,))), "classification", prior_sd=1)
    y, exact = torch.randint(classes, (40,)).numpy(), network.predict(test, link="mc")
    small = network.fit("pca", 3, calibrate=False)
    J = jacobians(model, test)[1]
    close(exact.covariance, covariances(J, curvature(model, x) + np.eye(J.shape[2])))
    normals = np.random.default_rng(0).standard_normal((40, outputs, 20_000))
    logits = (exact.mean[..., None] + np.linalg.cholesky(exact.covariance) @ normals).transpose(0, 2, 1)
    drawn = softmax(np.concatenate([0 * logits, logits], 2) if outputs == 1 else logits).mean(1)
    assert np.abs(exact.probabilities - drawn).max() < 0.025 < np.abs(softmax(logits.mean(1)) - drawn).max()

    results = network.compare(test, y, k=3, projections="pca")
    for name, p in (("full", exact.probabilities), ("pca", small.predict(test).probabilities)):
        gaps = np.bincount((15 * p.max(1)).astype(int), p.max(1) - (p.argmax(1) == y))
        expected = {"accuracy": np.mean(p.argmax(1) == y), "nll": -np.log(p[range(40), y]).mean()}
        expected["calibration_error"] = np.abs(gaps).sum() / 40
        assert {metric: results.value(name, metric) for metric in expected} == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("likelihood", ["regression", "classification"])
def test_a_subspace_scores_alike_as_a_basis_and_as_a_gaussian(likelihood):
    model, x, test = mlp().double(), vectors(15), vectors(6)
    y, noise = (torch.randn(15, 3), 0.5) if likelihood == "regression" else (torch.randint(3, (15,)), None)
    comparison = Network(model, (x, y), likelihood, noise_sd=noise, prior_sd=1).at(test)
    basis, (outputs, J) = comparison.basis("gaussian", 7), jacobians(model, test)
    precision, expected = curvature(model, x, noise) + np.eye(51), comparison.score(basis)
    joint = comparison.score_gaussian(outputs, covariances(J.reshape(1, 18, -1), precision, basis)[0])
    for name in ("kl", "kl_cov", "kl_reverse", "kl_pointwise", "variance_kept"):
        assert getattr(joint, name) == pytest.approx(getattr(expected, name), 1e-8)
    blocks = comparison.score_gaussian(torch.tensor(outputs), torch.tensor(covariances(J, precision, basis)))
    assert (blocks.kl, blocks.kl_pointwise) == (None, pytest.approx(expected.kl_pointwise, 1e-8))
    mean, covariance = comparison.full_gaussian()
    # Only the differences between logits count.
    assert (comparison.score_gaussian(mean + 1, covariance).kl < 1e-12) == (likelihood == "classification")
