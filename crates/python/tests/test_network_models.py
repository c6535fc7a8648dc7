"""A model runs as its user runs it, and is known again as the same function."""

import copy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from networks import Custom, covariances, curvature, jacobians, mlp, tokens, vectors
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

import subspan
from subspan.torch import Network, load
from subspan.torch._model import identity as _identity

torch.manual_seed(0)
X, Y, TEST = vectors(20), torch.randn(20, 3), vectors(6)


@pytest.fixture(autouse=True)
def seeded():
    """In place of the usual seed."""
    torch.manual_seed(1)


def regression(model, x=X, y=Y, **more):
    return Network(model, (x, y), "regression", **{"noise_sd": 0.5, "prior_sd": 1} | more)


def same(prediction, expected):
    assert_allclose(prediction.mean, expected.mean, atol=1e-5)
    assert_allclose(prediction.covariance, expected.covariance, atol=1e-5)


def test_only_an_input_that_the_model_refuses_gets_the_weights_dtype():
    model = Custom(lambda m, seconds, x: m.f((seconds - 1.7e9).float()) + m.g(x), f=mlp(), g=mlp()).eval()
    seconds = X.double() + 1.7e9
    network = regression(model, {"seconds": seconds, "x": X.double().numpy()})
    got = network.predict({"seconds": seconds, "x": X.double().numpy()})
    assert_allclose(got.mean, model(seconds, X).detach(), atol=1e-5)


def test_a_half_precision_body_is_warned_of_only_if_gradients_pass_through_it():
    model = Custom(lambda m, x: m.head(m.body(x).float()), body=mlp().bfloat16(), head=nn.Linear(3, 3)).eval()
    features = model.body(X.bfloat16()).float().detach()
    got = regression(model, X.bfloat16(), parameters="head").predict(X.bfloat16())
    same(got, regression(model.head, features).predict(features))
    with pytest.warns(subspan.SubspanWarning, match="bfloat16"):
        regression(model, X.bfloat16())


def test_several_inputs_by_position_stay_inputs():
    def pooled(m, ids, mask=None):
        return m.head((m.table(ids) * (1 if mask is None else mask[..., None])).sum(1))

    model, ids, mask = Custom(pooled, table=nn.Embedding(9, 3), head=nn.Linear(3, 3)), tokens(20), tokens(20) % 2
    network = regression(model, (ids, mask))
    network.fit("pca", 3).save("small.npz")
    loaders = [DataLoader(TensorDataset(ids, mask, *labels), 8) for labels in ([], [Y])]
    for posterior in (network, load("small.npz", model)):
        for given in ((ids, mask), [ids, mask], ((ids, mask), Y), *loaders):
            assert_allclose(posterior.predict(given).mean, model(ids, mask).detach(), atol=1e-5)
    assert network.at((ids, mask), Y).full_scores().rmse == network.at(loaders[1]).full_scores().rmse
    with pytest.warns(subspan.SubspanWarning, match="taken for inputs and labels"):
        regression(model, ids).predict((ids, mask))


def test_infinite_masks_empty_batches_and_sparse_buffers_are_ordinary():
    model = Custom(lambda m, x, mask: (m.f(x) + mask).softmax(1) * m.f(x), f=mlp())
    low, lowest = ({"x": X, "mask": torch.tensor([0, 0, own]).expand(20, 3)} for own in (-1e9, -torch.inf))
    same(regression(model, lowest).predict(lowest), regression(model, low).predict(low))
    expected, batches = regression(model.f).predict(TEST), [(X[:0], Y[:0]), (X, Y), (X[:0], Y[:0])]
    same(Network(model.f, batches, "regression", noise_sd=0.5, prior_sd=1).predict(TEST), expected)
    graph = Custom(lambda m, x: m.f((m.links @ x.T).T), f=model.f)
    graph.register_buffer("links", torch.eye(4).to_sparse())
    same(regression(graph).predict(TEST), expected)


class Halving(nn.Identity):
    factor = 1.0

    def train(self, mode=True):
        self.factor = 1.0 if mode else 0.5
        return super().train(mode)

    def forward(self, x):
        return self.factor * x


class Merging(nn.Linear):
    """As loralib's layers, which hold their adapter in their weight while they are evaluated."""

    def __init__(self):
        super().__init__(4, 3, bias=False)
        self.adapter, self.is_merged = nn.Parameter(torch.randn(3, 4)), False
        self.weight.requires_grad_(False)

    def train(self, mode=True):
        if self.is_merged == mode:
            self.weight.data += -self.adapter.data if mode else self.adapter.data
            self.is_merged = not mode
        return super().train(mode)

    def forward(self, x):
        return super().forward(x) + (0 if self.is_merged else x @ self.adapter.T)


def test_eval_is_called_on_the_copy_alone():
    model = nn.Sequential(Merging(), Halving())
    weight, outputs = model[0].weight.clone(), model(TEST).detach()
    prediction = regression(model).predict(TEST)
    rows = X.numpy() / 2
    expected = (TEST.numpy() / 2 @ np.linalg.inv(rows.T @ rows / 0.25 + np.eye(4)) * TEST.numpy() / 2).sum(1)
    assert_allclose(prediction.mean, outputs / 2, atol=1e-6)
    assert_allclose(prediction.covariance[:, 0, 0], expected, rtol=1e-5)
    assert model.training and model[1].factor == 1 and model[0].weight.equal(weight)


def shrunk(gradients):
    return tuple(None if own is None else own / 10 for own in gradients)


def hook_activation(layer, inputs, output):
    output.register_hook(lambda gradient: gradient / 10)
    output.retain_grad()


HOOKS = {
    "before a layer": lambda m: m[0].register_full_backward_pre_hook(lambda _, out: shrunk(out)),
    "after a layer": lambda m: m[3].register_full_backward_hook(lambda _, into, out: shrunk(into)),
    "before all": lambda m: nn.modules.module.register_module_full_backward_pre_hook(lambda _, out: shrunk(out)),
    "after all": lambda m: nn.modules.module.register_module_full_backward_hook(lambda _, into, out: shrunk(into)),
    "on an activation": lambda m: m[1].register_forward_hook(hook_activation),
}


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
@pytest.mark.parametrize("hook", HOOKS)
def test_every_kind_of_gradient_hook_is_left_out_and_still_works_for_its_user(hook):
    model = mlp().eval()
    expected, plain = regression(model).predict(TEST), jacobians(copy.deepcopy(model).double(), TEST)[1]
    with HOOKS[hook](model):
        same(regression(model).predict(TEST), expected)
        assert not np.allclose(jacobians(model.double(), TEST)[1], plain)


def test_an_encoder_with_a_frozen_first_layer_takes_a_padding_mask():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), 2)
    model = Custom(lambda m, x, gaps: m.e(x, src_key_padding_mask=gaps)[:, 0, :3], e=encoder).double()
    x = {"x": torch.randn(20, 5, 4), "gaps": torch.arange(5) > torch.randint(1, 5, (20, 1))}
    J = jacobians(model, x)[1][:, :, sum(own.numel() for own in encoder.layers[0].parameters()) :]
    encoder.layers[0].requires_grad_(False)
    rows = J.reshape(60, -1)
    expected = covariances(J, rows.T @ rows / 0.25 + np.eye(rows.shape[1]))
    assert_allclose(regression(model, x).predict(x).covariance, expected, atol=1e-9)


class Observed(nn.Module):
    """As a quantisation-aware layer, whose grid follows its inputs unless it is told not to."""

    def __init__(self):
        super().__init__()
        for name in ("observer_enabled", "step", "calls"):
            self.register_buffer(name, torch.tensor(0.01))

    def forward(self, x):
        self.calls += 1
        if self.observer_enabled:
            self.step.copy_(0.9 * self.step + 0.1 * x.detach().abs().max() / 8)
        return x + ((x / self.step).round() * self.step - x).detach()


def test_a_model_that_writes_to_its_buffers_is_left_as_it_was():
    model = nn.Sequential(mlp().double(), Observed()).eval()
    before = copy.deepcopy(model.state_dict())
    assert_allclose(regression(model).predict(TEST).mean, model[0](TEST.double()).detach(), atol=0.0051)
    assert all(own.equal(before[name]) for name, own in model.state_dict().items())


@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1, 1e4), (1e6, 0)])
def test_randomness_and_batch_dependence_are_judged_at_the_outputs_own_scale(scale, offset):
    def changed(change):
        return regression(Custom(lambda m, x: offset + scale * m.f(change(x)), f=nn.Linear(4, 3)))

    changed(lambda x: x)
    with pytest.raises(subspan.InputError, match="is random"):
        changed(lambda x: functional.dropout(x, 0.02))
    with pytest.raises(subspan.InputError, match="others in its batch"):
        changed(lambda x: x - x.mean(0))


@pytest.mark.parametrize(("outputs", "last"), [(3, nn.Softmax(1)), (3, nn.Sigmoid()), (1, nn.Sigmoid())])
def test_probabilities_are_not_taken_for_logits(outputs, last):
    with pytest.raises(subspan.InputError, match="returns probabilities"):
        Network(nn.Sequential(mlp(outputs), last, nn.Flatten()), (X, torch.arange(20) % 2), "classification")


def test_labels_must_have_the_outputs_axes_and_a_second_output_is_mentioned():
    model, x = nn.Conv1d(2, 3, 1), torch.randn(20, 2, 5)
    y = torch.randn(20, 3, 5)
    assert regression(model, x, y).log_evidence == regression(model, x, y.flatten(1)).log_evidence
    with pytest.raises(subspan.InputError, match="give 3×5"):
        regression(model, x, y.transpose(1, 2))
    with pytest.warns(subspan.SubspanWarning, match="variance"):
        regression(Custom(lambda m, x: (m.f(x), m.f(x).exp()), f=mlp()))


def test_a_new_sd_takes_effect_or_is_refused():
    model = mlp().double()
    network = regression(model)
    network.prior_sd, network.noise_sd = 0.1, 2
    precision = curvature(model, X, 2) + 100 * np.eye(51)
    assert_allclose(network.predict(TEST).covariance, covariances(jacobians(model, TEST)[1], precision))
    with pytest.raises(AttributeError):
        network.fit("pca", 2).prior_sd = 1


def test_an_array_is_a_basis():
    model, basis = mlp().double(), np.random.default_rng(0).standard_normal((51, 5))
    J, gram = jacobians(model, TEST)[1] @ basis[:, :3], basis[:, :3].T @ curvature(model, X, 0.5) @ basis[:, :3]
    assert_allclose(regression(model).fit(basis, 3).predict(TEST).covariance, covariances(J, gram + np.eye(3)))


def adapted():
    """Its adapter starts at 0, as LoRA's does, so that only the gradients show its scale."""

    def forward(m, x):
        return m.base(x) + m.config.scale * m.adapters[m.active](x) + m.phase.imag

    adapters = nn.ModuleDict({name: nn.Linear(4, 3, bias=False) for name in "ab"})
    nn.init.zeros_(adapters["a"].weight)
    phase = nn.Parameter(torch.ones(3, dtype=torch.complex64), requires_grad=False)
    return Custom(forward, base=mlp(), adapters=adapters, active="a", config=SimpleNamespace(scale=1), phase=phase)


CHANGES = {
    "adapter": lambda m: setattr(m, "active", "b"),
    "scale": lambda m: setattr(m.config, "scale", 2),
    "complex weight": lambda m: m.phase.data.mul_(1j),
    "weight": lambda m: m.base[0].weight.data.mul_(1.01),
    "hook": lambda m: m.base.register_forward_hook(lambda layer, inputs, output: output + 1),
}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_another_function_is_refused(change, is_large, monkeypatch):
    monkeypatch.setattr(_identity, "SMALL_MODEL", 0 if is_large else _identity.SMALL_MODEL)
    model = adapted()
    network = regression(model, parameters="adapters.a")
    small = network.fit("pca", 3)
    small.save("small.npz")
    CHANGES[change](model)
    for call in (lambda: network.predict(TEST), lambda: small.predict(TEST), lambda: load("small.npz", model)):
        with pytest.raises(subspan.InputError, match="weights"):
            call()


def test_an_unchanged_large_model_is_neither_hashed_nor_probed_again(monkeypatch):
    monkeypatch.setattr(_identity, "SMALL_MODEL", 0)
    small = regression(adapted(), parameters="adapters.a").fit("pca", 3)
    expected = small.predict(TEST)
    monkeypatch.delattr(_identity, "digests_of")
    monkeypatch.delattr(_identity.Probe, "at")
    same(small.predict(TEST), expected)


def test_a_file_holds_no_training_example_and_loads_with_or_without_compilation():
    model = mlp()
    compiled = torch.compile(model, backend="eager")
    small = regression(compiled).fit("pca", 3)
    small.save("small.npz")
    assert not np.isin(np.load("small.npz")["probe_input_0"], X).any()
    for own in (model, compiled):
        same(load("small.npz", own).predict(TEST), small.predict(TEST))


def test_save_replaces_only_a_posterior_and_a_flipped_bit_changes_no_number():
    model = nn.Linear(4, 3)
    small = regression(model).fit("pca", 1)
    np.savez("data.npz", X=X)
    with pytest.raises(subspan.InputError, match="exists"):
        small.save("data.npz")
    assert_array_equal(np.load("data.npz")["X"], X)
    Path("small.npz").touch()
    small.save("small.npz")
    small.save("small.npz")
    sound, rng = Path("small.npz").read_bytes(), np.random.default_rng(0)
    for place in rng.choice(len(sound), 150, replace=False):
        Path("bad.npz").write_bytes(sound[:place] + bytes([sound[place] ^ 1 << rng.integers(8)]) + sound[place + 1 :])
        try:
            same(load("bad.npz", model).predict(TEST), small.predict(TEST))
        except subspan.InputError as error:
            assert "damaged" in str(error) or "not a network" in str(error)


class OnMps(torch.Tensor):
    """Stands in for Apple's GPUs, which have no 64-bit floats."""

    def double(self):
        raise TypeError("no float64")

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    def to(self, *arguments, **named):
        return self.cpu().to(*arguments, **named)


def test_settings_for_other_devices_change_no_number_and_are_restored():
    model, seen = mlp(), set()
    expected = regression(model).predict(TEST)

    def forward(m, x):
        seen.add(torch.get_float32_matmul_precision())
        return m.f(x).as_subclass(OnMps)

    torch.set_float32_matmul_precision("medium")
    try:
        with torch.device("meta"):
            got = regression(Custom(forward, f=model)).predict(TEST)
        assert seen == {"highest"} and torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    same(got, expected)
