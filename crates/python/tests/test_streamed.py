"""`subspan.torch.fit` and its audit, against dense Jacobians and an outside EKFAC."""

import copy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import KINDS, Custom, close, covariances, curvature, jacobians, mlp, vectors
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT, gaussian_kl
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import subspan
import subspan.torch as st
from subspan.torch._data import sample as _sample
from subspan.torch._jacobian import gradients as _gradients
from subspan.torch._jacobian import memory as _memory

pytestmark = pytest.mark.filterwarnings("ignore:no gradient reaches b.weight, b.bias")

SDS = {"noise_sd": 0.5, "prior_sd": 0.8}


def assert_ordered(*matrices):
    for smaller, larger in zip(matrices, matrices[1:], strict=False):
        assert np.linalg.eigvalsh(larger - smaller).min() >= -1e-10 * np.abs(larger).max()


def exact(model, x, y, test, noise_sd, prior_sd):
    """The covariances at `test` and the log evidence, from dense Jacobians."""
    G, outputs = curvature(model, x, noise_sd), torch.from_numpy(jacobians(model, x)[0])
    if noise_sd:
        fit = torch.distributions.Normal(outputs, torch.tensor(noise_sd).double()).log_prob(y.double()).sum()
    else:
        fit = -functional.cross_entropy(outputs, y, reduction="sum")
    squares = sum(own.detach().square().sum() for own in model.parameters() if own.requires_grad)
    log_det = np.linalg.slogdet(np.eye(len(G)) + prior_sd**2 * G)[1]
    precision = G + np.eye(len(G)) / prior_sd**2
    return covariances(jacobians(model, test)[1], precision), float(fit - squares / 2 / prior_sd**2) - log_det / 2


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_module_is_exact_at_full_size_and_else_within_its_bounds(kind, monkeypatch):
    monkeypatch.setattr(_memory, "MOST_EXAMPLES", 7)
    monkeypatch.setattr(_sample, "MOST_SAMPLED", 9)
    build, draw = KINDS[kind]
    model, x, test = build().double(), draw(13), draw(2)
    is_regression = list(KINDS).index(kind) % 2
    y = torch.randn(13, 3) if is_regression else torch.randint(3, (13,))
    sds = SDS if is_regression else SDS | {"noise_sd": None}
    expected, evidence = exact(model, x, y, test, **sds)

    def fit(**more):
        return st.fit(model, (x, y), "regression" if is_regression else "classification", **sds, **more)

    whole, alone = fit(k=10**6), fit(k=5, remainder=False)
    close(whole.predict(test).covariance, expected)
    assert_allclose([whole.log_evidence, *whole.log_evidence_bounds], evidence, rtol=1e-9)
    assert_ordered(alone.predict(test).covariance, expected)
    assert alone.log_evidence_bounds[0] < evidence < alone.log_evidence_bounds[1] == alone.log_evidence

    audit = alone.audit((x, y), test, tolerance=1e-3)
    assert_ordered(audit.lower, expected, audit.upper)
    assert (np.einsum("iaa->i", audit.upper) <= 1.001 * np.einsum("iaa->i", audit.lower)).all()
    with pytest.warns(subspan.SubspanWarning, match="short of the tolerance"):
        early = alone.audit((x, y), test, tolerance=1e-9, max_passes=2)
    assert early.passes == 2
    assert_ordered(early.lower, expected, early.upper)


@pytest.mark.parametrize("kind", ["mlp", "positions", "conv2d", "embedding", "bert"])
def test_the_remainder_is_the_diagonal_along_the_other_axes(kind):
    build, draw = KINDS[kind]
    model, x, y, test = build().double(), draw(30), torch.randn(30, 3), draw(3)
    small = st.fit(model, (x, y), "regression", k=6, **SDS)
    axes, J = st.fit(model, (x, y), "regression", k=10**6, **SDS).basis, jacobians(model, test)[1]
    close(axes.T @ axes, np.eye(len(axes)))
    precision = axes.T @ curvature(model, x, 0.5) @ axes + np.eye(len(axes)) / 0.64
    chosen = np.isin(range(len(axes)), np.argsort(-precision.diagonal())[:6])
    precision *= np.outer(chosen, chosen) | np.eye(len(axes), dtype=bool)
    close(small.predict(test).covariance, covariances(J @ axes, precision))
    close(small.predict(test, joint=True).joint_covariance, covariances((J @ axes).reshape(1, 9, -1), precision)[0])


@pytest.mark.parametrize("likelihood", ["regression", "classification"])
def test_with_almost_no_subspace_it_is_curvlinops_ekfac(likelihood, monkeypatch):
    monkeypatch.setattr(torch.jit, "script", getattr(torch.jit, "script", lambda function: function), raising=False)
    from curvlinops import EKFACLinearOperator

    layers = nn.Conv2d(2, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(36, 5), nn.Tanh(), nn.Linear(5, 3)
    model, x, test = nn.Sequential(*layers).double().eval(), torch.rand(80, 2, 6, 5).double(), torch.rand(4, 2, 6, 5)
    if likelihood == "regression":
        y, loss, noise = torch.randn(80, 3).double(), nn.MSELoss(reduction="sum"), 0.5**0.5
    else:
        y, loss, noise = torch.randint(3, (80,)), nn.CrossEntropyLoss(reduction="sum"), None
    how = {"fisher_type": "type-2", "separate_weight_and_bias": False, "check_deterministic": False}
    peer = EKFACLinearOperator(model, loss, list(model.parameters()), [(x, y)], **how)
    identity = torch.eye(peer.shape[0], dtype=torch.float64)
    expected = covariances(jacobians(model, test)[1], (peer @ identity + identity).detach().numpy())
    close(st.fit(model, (x, y), likelihood, k=1, noise_sd=noise, prior_sd=1).predict(test).covariance, expected, 1e-6)


def test_two_processes_match_one():
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    script = Path(__file__).with_name("two_ranks.py")
    done = subprocess.run(
        [*launch, f"--master-port={free_port()}", script], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("matched") == 2


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_other_subspaces_are_those_of_a_network():
    model, x, y, test = mlp().double(), vectors(40), torch.randn(40, 3), vectors(4)
    network, loader = st.Network(model, (x, y), "regression", **SDS), DataLoader(TensorDataset(x, y), 7, shuffle=True)
    path, array = st.trajectory([mlp() for _ in range(6)]), np.random.default_rng(0).standard_normal((51, 4))
    for projection in ("gaussian", "sparse", "countsketch", "achlioptas", "pca", path, array):
        posterior = st.fit(model, loader, "regression", projection=projection, k=4, seed=3, **SDS)
        close(posterior.predict(test).covariance, network.fit(projection, 4, seed=3).predict(test).covariance, 1e-6)
        assert posterior.log_evidence_bounds[0] < network.log_evidence < posterior.log_evidence_bounds[1]
    audit = posterior.audit(loader, test, 1e-6)
    close(audit.lower, network.predict(test).covariance, 1e-6)


@pytest.mark.parametrize("rule", ["auto", "evidence"])
def test_at_full_size_each_rule_chooses_a_networks_sds(rule):
    model, x, sds = mlp().double().eval(), vectors(60), {"noise_sd": rule, "prior_sd": rule}
    train = x, (model(x.double()) + 0.1 * torch.randn(60, 3)).detach()
    network = st.Network(model, train, "regression", **sds)
    for projection in ("kronecker", "gaussian"):
        posterior = st.fit(model, train, "regression", projection=projection, **sds)
        assert_allclose(np.r_[posterior.noise_sd, posterior.prior_sd], np.r_[network.noise_sd, network.prior_sd], 1e-6)


def test_the_evidences_sds_are_its_maximum_even_where_the_remainder_counts_more_than_the_rows():
    model, train = mlp().double().eval(), (vectors(3), torch.randn(3, 3))
    few = st.fit(model, train, "regression", k=2, noise_sd="evidence", prior_sd="evidence")
    for factor in (0.9, 1.1):
        assert few.with_sds(noise_sd=few.noise_sd * factor).log_evidence < few.log_evidence
        assert few.with_sds(prior_sd=few.prior_sd * factor).log_evidence < few.log_evidence


def test_kronecker_is_ranked_beside_the_floor():
    model, x, y, test = mlp(width=20).double(), vectors(50), torch.randint(3, (50,)), vectors(6)
    network = st.Network(model, (x, y), "classification", prior_sd=1)
    results = network.compare(test, y[:6], k=[3, 40, 163], projections=["pca", "kronecker"])
    for k in (3, 40):
        alone = st.fit(model, (x, y), "classification", k=k, remainder=False, prior_sd=1)
        expected = network.at(test, y[:6]).score(alone.basis)
        assert results.value("kronecker", "kl", k) == pytest.approx(expected.kl, 1e-7)
        assert results.value("kronecker", "nll", k) == pytest.approx(expected.nll, 1e-7)
        assert expected.kl >= results.value("kronecker", "kl_floor", k)
        close(network.fit("kronecker", k).predict(test).covariance, alone.predict(test).covariance)
    assert results.value("kronecker", "kl", 163) < 1e-9


def test_in_32_bits_the_audit_holds_and_scores_any_method_even_with_little_memory():
    model, x, y, test = mlp(width=40).eval(), 2 * vectors(200), torch.randn(200, 3), 3 * vectors(3)
    expected = exact(copy.deepcopy(model).double(), x, y, test, 0.1, 1)[0]
    posterior = st.fit(model, (x, y), "regression", k=120, noise_sd=0.1, prior_sd=1)
    roomy, tight = (posterior.audit((x, y), test, memory_gb=own, max_passes=500) for own in (1, 4e-4))
    for audit in (roomy, tight):
        assert_ordered(audit.lower, expected, audit.upper)
        assert audit.gap <= 0.01
    assert roomy.passes < tight.passes
    own, noise = posterior.predict(test), 0.01 * np.eye(3)
    kls = [
        gaussian_kl(np.zeros(3), a + noise, np.zeros(3), b + noise)
        for a, b in zip(own.covariance, expected, strict=True)
    ]
    assert roomy.kl_pointwise == pytest.approx(np.mean(kls), 0.05)
    assert roomy.score_gaussian(own.mean, expected / 2).variance_kept == pytest.approx(0.5, 0.01)
    assert f"{roomy.passes} passes" in str(roomy)


def test_the_audit_notices_other_examples():
    model, x, y = mlp(), vectors(50), torch.randn(50, 3)
    posterior = st.fit(model, (x, y), "regression", k=3, **SDS)

    def augment(items):
        inputs, labels = torch.utils.data.default_collate(items)
        return inputs + 0.01 * torch.randn_like(inputs), labels

    with pytest.raises(subspan.InputError, match="other examples in pass 2"):
        posterior.audit(DataLoader(TensorDataset(x, y), 7, collate_fn=augment), x[:2])
    with pytest.raises(subspan.InputError, match="drops 1 of its examples"):
        posterior.audit(DataLoader(TensorDataset(x, y), 7, drop_last=True), x[:2])
    with pytest.warns(subspan.SubspanWarning, match="not those of the fit"):
        posterior.audit((x[1:], y[1:]), x[:2])


def test_the_order_of_the_examples_changes_nothing_and_the_sample_stays_small(monkeypatch):
    monkeypatch.setattr(_sample, "MOST_SAMPLED", 40)
    model, x, test = mlp().double(), vectors(900), vectors(3)
    y = x[:, :3].argmax(1)
    by_class, shuffled = (
        st.fit(model, (x[order], y[order]), "classification", k=9, prior_sd=1)
        for order in (y.argsort(), torch.randperm(900))
    )
    close(by_class.predict(test).covariance, shuffled.predict(test).covariance)
    sample = _sample.Sample(1e9)
    for batch in (_sample.Batch({0: part}) for part in x.split(30)):
        sample.add(batch, _sample.hashes(batch.inputs.values(), 0))
        assert 30 <= sum(map(len, sample.batches)) <= 80


def test_vmap_stands_in_for_the_loop_where_the_model_allows_it(monkeypatch):
    build, draw = KINDS["parametrised"]
    model, x = build(), draw(8)
    posterior = st.fit(model, (x, torch.randn(8, 3)), "regression", k=3, **SDS)
    expected = posterior.predict(x).covariance
    monkeypatch.delattr(_gradients.Differentiator, "_by_loop")
    assert_array_equal(posterior.predict(x).covariance, expected)


def test_a_hundred_classes_take_all_their_rows_or_unbiased_combinations():
    model, x, y, test = mlp(100, 3).double(), vectors(400), torch.randint(100, (400,)), vectors(2)
    expected, evidence = exact(model, x[:6], y[:6], test, None, 1)
    whole = st.fit(model, (x[:6], y[:6]), "classification", prior_sd=1)
    close(whole.predict(test).covariance, expected)
    assert whole.log_evidence == pytest.approx(evidence, 1e-9)
    expected = st.fit(model, (x, y), "classification", prior_sd=1).predict(test).covariance
    close(st.fit(model, (x, y), "classification", prior_sd=1, rows=8).predict(test).covariance, expected, 0.05)


def test_the_head_of_a_thousand_classes_is_near_its_closed_form():
    model = nn.Sequential(nn.Linear(4, 2), nn.Tanh(), nn.Linear(2, 1000, bias=False)).double()
    x, test = vectors(5).double(), vectors(1).double()
    shares, (features, new) = model(x).softmax(1).detach(), (model[:2](own).detach() for own in (x, test))
    G = sum(torch.kron(p.diag() - p.outer(p), a.outer(a)) for p, a in zip(shares, features, strict=True))
    expected = covariances(torch.kron(torch.eye(1000), new)[None].numpy(), G.numpy() + np.eye(2000))
    posterior = st.fit(model, (x, torch.arange(5)), "classification", parameters="2", k=50, prior_sd=1)
    close(posterior.predict(test).covariance, expected, 1e-3)


def test_a_lora_adapter_of_a_hugging_face_model():
    from peft import LoraConfig, get_peft_model

    build, draw = KINDS["bert"]
    config = LoraConfig(r=2, target_modules=["query", "value"], init_lora_weights=False, lora_dropout=0.2)
    model, x, y, test = get_peft_model(build(), config).double(), draw(12), torch.randint(3, (12,)), draw(2)
    posterior = st.fit(model, [x | {"labels": y}], "classification", prior_sd=1)
    close(posterior.predict(test).covariance, exact(model, x, y, test, None, 1)[0])
    with model.disable_adapter(), pytest.raises(subspan.InputError, match="another function"):
        posterior.predict(test)


@pytest.mark.parametrize("projection", ["kronecker", "pca"])
def test_a_saved_posterior_is_the_same_posterior(projection):
    model, x, y = mlp(), vectors(30), torch.randn(30, 3)
    posterior = st.fit(model, (x, y), "regression", projection=projection, k=7, **SDS)
    posterior.save("posterior.npz")
    assert np.load("posterior.npz", allow_pickle=False)["format_version"] == 3
    for twin in (st.load("posterior.npz", copy.deepcopy(model)), copy.deepcopy(posterior)):
        assert_array_equal(twin.predict(x).covariance, posterior.predict(x).covariance)
        assert (twin.log_evidence_bounds, repr(twin)) == (posterior.log_evidence_bounds, repr(posterior))


def test_the_second_format_of_a_posterior_still_opens():
    """The file is of f(x) = 1·x₁ + 2·x₂ + 3, with σ = λ = 1, at x = (1, 0), (0, 2) and (1, 1), and k = 1.

    One output has one factor, so the Kronecker axes are the exact eigenvectors, and the remainder is exact too.
    """
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([3.0])})
    posterior = st.load(ROOT / "tests/fixtures/posterior-2.npz", model)
    rows, new = np.array([[1, 0, 1], [0, 2, 1], [1, 1, 1]]), np.array([3, 1, 1])
    variance = new @ np.linalg.solve(rows.T @ rows + np.eye(3), new)
    assert posterior.predict(torch.tensor([[3.0, 1.0]])).covariance.item() == pytest.approx(variance, 1e-5)
    assert (posterior.k, posterior.remainder) == (1, True)


X, Y = torch.ones(20, 4).cumsum(0).sin(), torch.arange(20) % 3


def classifier(model=None, train=(X, Y), **more):
    return st.fit(mlp() if model is None else model, train, "classification", **{"prior_sd": 1} | more)


def never():
    raise AssertionError("the examples were read")
    yield


BAD = {
    "k is 0": lambda: classifier(k=0),
    "k may be at most 1,": lambda: classifier(mlp(width=2000), never(), k=9000, memory_gb=0.2),
    "only the projection": lambda: classifier(projection="pca", remainder=True),
    "did you mean": lambda: classifier(projection="gausian"),
    "needs the examples": lambda: classifier(projection="optimal"),
    "needs a Network": lambda: classifier(projection="last-layer"),
    "has 7 rows": lambda: classifier(projection=np.ones((7, 2))),
    "train has no labels": lambda: classifier(train=X),
    "example 300 has the label 3": lambda: classifier(train=(X.repeat(20, 1), (torch.arange(400) == 300) * 3)),
    "only once": lambda: classifier(train=((X + own, Y) for own in range(300))),
    "do not depend": lambda: classifier(Custom(lambda m, x: x[:, :3], f=mlp())),
    "audit fewer examples": lambda: classifier().audit((X, Y), X, memory_gb=1e-4),
    "tolerance is 0": lambda: classifier().audit((X, Y), X, 0),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_names_its_cause(words):
    with pytest.raises(subspan.InputError, match=words):
        BAD[words]()
