"""What `subspan.torch` owes the user's model, data and files."""

import copy
import gc
import os
import signal
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import KINDS, Custom, mlp, vectors
from numpy.testing import assert_allclose, assert_array_equal
from support import ROOT
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import subspan
from subspan.torch import Network, load, trajectory

torch.manual_seed(0)
X, Y, TEST = vectors(20), torch.arange(20) % 3, vectors(6)


def classifier(model=None, train=(X, Y), **more):
    return Network(mlp() if model is None else model, train, "classification", **{"prior_sd": 1} | more)


def test_the_model_its_inputs_and_the_random_state_are_left_as_they_were():
    model = nn.Sequential(nn.ReLU(True), nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout().eval(), nn.Linear(5, 3))
    model(X.clone()).sum().backward()
    model[1].requires_grad_(False)

    def state():
        flags = [(own.training, len(own._forward_hooks), len(own._forward_pre_hooks)) for own in model.modules()]
        tensors = [*model.state_dict().values(), *(own.grad for own in model.parameters()), X, torch.get_rng_state()]
        return flags, [own.requires_grad for own in model.parameters()], [(t.dtype, t.tolist()) for t in tensors]

    before = state()
    with torch.inference_mode():
        network = classifier(model, parameters=["1", "4.weight"])
        network.compare(TEST, k=2, trials=2)
        network.fit("pca", 2).predict(X)
    with pytest.raises(subspan.InputError, match="cannot take x"):
        network.predict(torch.ones(3, 9))
    assert network.parameter_names == ["1.weight", "1.bias", "4.weight"]
    assert state() == before


def test_what_only_serves_training_changes_no_number():
    model = mlp()
    expected = classifier(model).predict(TEST).covariance
    for weight in model.parameters():
        weight.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    with torch.autocast("cpu", torch.bfloat16):
        assert_allclose(classifier(torch.compile(model, backend="aot_eager")).predict(TEST).covariance, expected)
    model(X).sum().backward()
    assert model[3].bias.grad.max() < 0.011


def test_lists_of_batches_and_tuples_of_inputs():
    model = Custom(lambda m, a, b: m.f(a * b), f=mlp())
    expected = classifier(model.f, (X * X, Y)).predict(TEST * TEST).covariance
    network = classifier(model, list(DataLoader([((x, x), y) for x, y in zip(X, Y, strict=True)], 5)))
    assert_allclose(network.predict([((TEST, TEST),)]).covariance, expected, atol=1e-6)
    assert len(classifier().predict([TEST, TEST]).mean) == 12


def test_the_last_layer_is_the_whole_of_the_one_that_gives_the_outputs():
    head = nn.utils.parametrizations.weight_norm(nn.Linear(3, 3))
    model = Custom(lambda m, x: (m.head(m.body(x)), m.other(x)), body=mlp(), head=head, other=nn.Linear(4, 1))
    with pytest.warns(subspan.SubspanWarning, match="no gradient reaches other.weight, other.bias"):
        small = classifier(model).fit("last-layer", 15)
    assert_array_equal(np.flatnonzero(small.basis.any(1)), range(51, 66))
    assert_array_equal(small.predict(X).covariance, copy.deepcopy(small).predict(X).covariance)


def test_a_shuffling_and_augmenting_loader_is_read_once(monkeypatch):
    monkeypatch.setattr("subspan.torch._exact.jacobian.KEPT_SHARE", 0)
    model, given = mlp().double(), []

    def augment(items):
        x, y = torch.utils.data.default_collate(items)
        given.append((x + torch.randn_like(x), y))
        return given[-1]

    network = classifier(model, DataLoader(TensorDataset(X, Y), 7, shuffle=True, collate_fn=augment))
    got = network.predict(TEST).covariance
    assert len(given) == 3
    assert_allclose(got, classifier(model, tuple(map(torch.cat, zip(*given, strict=True)))).predict(TEST).covariance)


def test_batches_of_texts_may_differ_in_length_and_hold_their_labels():
    build, draw = KINDS["bert"]
    model, texts, test = build().double(), draw(8), draw(3)
    texts["attention_mask"][:4, 3:] = 0
    short = {key: value[:4, :3] for key, value in texts.items()} | {"labels": Y[:4]}
    long = {key: value[4:] for key, value in texts.items()} | {"labels": Y[4:8]}
    padded, ragged = classifier(model, (texts, Y[:8])), classifier(model, [short, long])
    assert_allclose(ragged.predict(test).covariance, padded.predict(test).covariance, rtol=1e-7)


def test_a_users_plugin_is_ranked_and_the_verdict_speaks_of_examples():
    @subspan.projection("by-rows", reads=["train_inputs", "rows"], nested=True)
    def by_rows(view, k, rng):
        return np.linalg.svd(view.rows())[2][:k].T

    results = classifier().compare(TEST, Y[:6], reference=X, k=3, projections=["pca", by_rows, "optimal-reference"])
    assert results.value("by-rows", "kl") == pytest.approx(results.value("pca", "kl"), 1e-8)
    assert "20 training examples, 6 test examples, 51 weights" in str(results)
    assert "labels" not in str(results)


def test_a_posterior_keeps_no_training_data_and_its_file_needs_the_same_weights():
    model = mlp()
    network = classifier(model, parameters=model[3])
    small, rows = network.fit("optimal-reference", 4, reference=TEST), weakref.ref(network._training.jacobian)
    del network
    gc.collect()
    assert rows() is None
    small.save("posterior.npz")
    assert all(own.dtype != object for own in np.load("posterior.npz").values())
    twin = copy.deepcopy(model)
    assert_array_equal(load("posterior.npz", twin).predict(X).probabilities, small.predict(X).probabilities)
    twin[0].bias.data[0] += 1e-6
    with pytest.raises(subspan.InputError, match="other weights"):
        load("posterior.npz", twin)
    with pytest.raises(subspan.InputError, match="another model"):
        load("posterior.npz", nn.Linear(4, 3))

    arrays = dict(np.load("posterior.npz"))
    np.savez("newer.npz", **arrays | {"format_version": 4})
    np.savez("odd.npz", **arrays | {"basis": arrays["basis"][:, 1:]})
    Path("cut.npz").write_bytes(Path("posterior.npz").read_bytes()[:900])
    table = ROOT / "tests/fixtures/v1/model/model.npz"
    for file, words in {"newer.npz": "format 4", "odd.npz": "damaged", "cut.npz": "damaged", table: "table's"}.items():
        with pytest.raises(subspan.InputError, match=words):
            load(file, model)
    model[0].bias.data[0] += 1
    with pytest.raises(subspan.InputError, match="have changed"):
        small.predict(X)


def test_the_first_format_of_a_posterior_still_opens():
    """The file is of the model f(x) = 1·x₁ + 2·x₂ + 3, fitted with σ = λ = 1 at x = (1, 0) and (0, 2), and k = d."""
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([3.0])})
    prediction = load(ROOT / "tests/fixtures/posterior-1.npz", model).predict(torch.tensor([[3.0, 1.0]]))
    rows, new = np.array([[1, 0, 1], [0, 2, 1]]), np.array([3, 1, 1])
    assert prediction.mean.item() == 8
    assert prediction.sd.item() == pytest.approx((1 + new @ np.linalg.solve(rows.T @ rows + np.eye(3), new)) ** 0.5)


def test_too_large_a_problem_is_refused_before_it_is_read():
    class Endless(torch.utils.data.Dataset):
        def __len__(self):
            return 10**6

        def __getitem__(self, index):
            assert index < 100
            return X[0], Y[0]

    words = r"1,000,000 examples.*at most 1,976 examples.*raises the.*parameters=\['3.weight', '3.bias'\].*lower the"
    with pytest.raises(subspan.InputError, match=words):
        classifier(mlp(width=1300), DataLoader(Endless(), 50), memory_gb=1)


def test_checkpoints_may_be_states_files_models_or_vectors():
    models, network = [mlp() for _ in range(4)], classifier()
    torch.save(models[1].state_dict(), "one.pt")
    flat = [nn.utils.parameters_to_vector(model.parameters()) for model in models]
    mixed = [models[0].state_dict(), "one.pt", models[2], flat[3]]
    assert_array_equal(network.fit(trajectory(mixed), 3).basis, network.fit(trajectory(flat), 3).basis)


def with_nan(tensor):
    return tensor.index_fill(0, torch.tensor(4), torch.nan)


BAD = {
    "example 4 holds NaN": lambda: classifier(train=(with_nan(X), Y)),
    r"have \[20, 5\] examples": lambda: classifier(train=(X, Y[:5])),
    "example 2 has the label 3": lambda: classifier(train=(X, Y + 1)),
    "train has no labels": lambda: classifier(train=X),
    "x has no examples": lambda: classifier().predict(X[:0]),
    "the model cannot take train": lambda: classifier(train=(X[:, :3], Y)),
    "one number for an example; give 3": lambda: Network(mlp(), (X, Y), "regression"),
    "likelihood is": lambda: Network(mlp(), (X, Y), "poisson"),
    "has no noise_sd": lambda: classifier(noise_sd=1),
    "prior_sd is -1": lambda: classifier(prior_sd=-1),
    "did you mean '0.weight'": lambda: classifier(parameters=["0.weigh"]),
    "no weights that require": lambda: classifier(mlp().requires_grad_(False)),
    "is random": lambda: classifier(Custom(lambda m, x: m.f(nn.functional.dropout(x)), f=mlp())),
    "depends on the others": lambda: classifier(nn.Sequential(mlp(), nn.BatchNorm1d(3, track_running_stats=False))),
    "others in its batch": lambda: classifier(
        Custom(lambda m, x: m.f(x - x.mean(0)), f=mlp()), DataLoader(TensorDataset(X, Y), 1)
    ),
    "leave y_test out": lambda: classifier().at((X, Y), Y),
    "do not depend": lambda: classifier(Custom(lambda m, x: x, f=mlp())),
    "gradient of the model's f.0": lambda: classifier(Custom(lambda m, x: (0 * m.f(x)).sqrt(), f=mlp())),
    "pls.*needs the labels": lambda: classifier().compare(TEST, projections=["pca", "pls"]),
    "sgd-pca.*needs the labels": lambda: classifier().fit("sgd-pca", 2),
    "no reference rows": lambda: classifier().fit("optimal-reference", 2),
    "cannot be deployed": lambda: classifier().fit("optimal", 2),
    "at most 21 columns": lambda: classifier().fit("last-layer", 22),
    "d = 51": lambda: classifier().compare(TEST, k=52),
    "rmse applies only to a regression": lambda: classifier().compare(TEST, Y[:6], metrics="rmse"),
    "all the same": lambda: classifier().fit(trajectory([mlp().state_dict()] * 3), 1),
    "covariance has the shape": lambda: classifier().at(TEST).score_gaussian(np.zeros((6, 3)), np.eye(6)),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_names_its_cause(words):
    with pytest.raises(subspan.InputError, match=words):
        BAD[words]()


def test_ctrl_c_within_the_engine_leaves_the_network_usable():
    class Interrupting(nn.Sequential):
        is_armed = False

        def forward(self, x):
            if self.is_armed and threading.current_thread() is not threading.main_thread():
                Interrupting.is_armed = False
                os.kill(os.getpid(), signal.SIGINT)
                while not is_interrupted():
                    time.sleep(0.01)
            return super().forward(x)

    def is_interrupted():
        try:
            subspan._native.check_interrupted()
        except KeyboardInterrupt:
            return True

    model = Interrupting(nn.Linear(4, 5), nn.PReLU(5), nn.Dropout(), nn.Linear(5, 3))
    expected, network = classifier(model).log_evidence, classifier(model)
    for part in network._training.jacobian.parts:
        part.kept = None
    Interrupting.is_armed, earlier = True, signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        _ = network.log_evidence
    signal.signal(signal.SIGINT, earlier)
    assert model.training and network.log_evidence == expected


def test_an_evidence_that_a_gram_matrix_blurs_is_warned_of():
    model = nn.Sequential(nn.Linear(2, 12000), nn.Tanh(), nn.Linear(12000, 1)).double()
    x = torch.randn(200, 2, dtype=torch.float64)
    train = x, model(x).detach() + 1e-6 * torch.randn(200, 1, dtype=torch.float64)
    with pytest.warns(subspan.SubspanWarning, match="log evidence may be off"):
        network = Network(model, train, "regression", noise_sd="evidence", prior_sd="evidence", memory_gb=0.03)
    with pytest.warns(subspan.SubspanWarning, match="log evidence may be off"):
        _ = network.log_evidence
