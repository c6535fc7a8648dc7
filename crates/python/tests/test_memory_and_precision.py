"""`memory_gb` bounds the work, and neither PyTorch's settings nor raw units cost any digits."""

import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import Custom, close, jacobians, mlp, vectors
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import DataLoader

import subspan
import subspan.torch as st
from subspan.torch import _prediction
from subspan.torch._jacobian import blocks

SDS = {"noise_sd": 0.5, "prior_sd": 0.8}


class Sizes:
    """Records the batches that a model gets, and refuses those past its room as a full device would."""

    def __init__(self, room=np.inf):
        self.room, self.seen = room, []

    def __call__(self, layer, inputs):
        if len(inputs[0]) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self.seen.append(len(inputs[0]))


@pytest.mark.parametrize(
    ("how", "room", "most"), [({"batch_size": size}, np.inf, size) for size in (1, 2, 7, 300)] + [({}, 40, 32)]
)
def test_batch_size_is_the_most_that_the_model_gets_and_it_halves_when_the_device_is_full(how, room, most):
    model, x, y = mlp().double(), vectors(300), torch.randn(300, 3)
    expected = st.fit(model, (x, y), "regression", k=5).predict(x).covariance
    model.register_forward_pre_hook(sizes := Sizes(room))
    close(st.fit(model, (x, y), "regression", k=5, **how).predict(x).covariance, expected)
    st.Network(model, (x, y), "regression", **how).predict(x[:50])
    assert max(sizes.seen) == most


class Peak(TorchDispatchMode):
    """The most bytes that the tensors made under it held at once, and the most such tensors."""

    def __init__(self):
        super().__init__()
        self.live, self.most, self.most_tensors = {}, 0, 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.live = {key: pair for key, pair in self.live.items() if not pair[0].expired()}
        for tensor in filter(torch.is_tensor, torch.utils._pytree.tree_leaves(result)):
            storage = tensor.untyped_storage()
            self.live[storage.data_ptr()] = torch.multiprocessing.reductions.StorageWeakRef(storage), storage.nbytes()
        self.most = max(self.most, sum(size for _, size in self.live.values()))
        self.most_tensors = max(self.most_tensors, len(self.live))
        return result


def convolutions():
    body = nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*body, nn.Linear(8, 10)), torch.randn(30, 1, 48, 48)


def without_a_rule():
    matrix, head = nn.Parameter(torch.randn(100, 300) / 10), nn.Linear(300, 10)
    return Custom(lambda m, x: m.head(torch.einsum("ni,ij->nj", x, m.w).relu()), w=matrix, head=head), torch.randn(
        70, 100
    )


@pytest.mark.filterwarnings("ignore:.*have no fast rule")
@pytest.mark.parametrize("problem", [convolutions, without_a_rule])
def test_a_fit_and_its_predictions_stay_within_memory_gb(problem):
    model, x = problem()
    peaks = {}
    for memory_gb in (0.05, 16):
        with Peak() as peak:
            st.fit(model, (x, torch.arange(len(x)) % 10), "classification", k=20, memory_gb=memory_gb).predict(x)
        peaks[memory_gb] = peak.most
    assert peaks[0.05] < 0.05e9 < peaks[16]


def most_tensors(work, *arguments):
    with Peak() as peak:
        work(*arguments)
    return peak.most_tensors


def test_no_tensor_outlives_its_batch_or_chunk_and_so_pins_the_heap(monkeypatch):
    monkeypatch.setattr(_prediction, "MOST_HELD_BYTES", 0)
    posterior = st.fit(mlp(), (vectors(20), torch.arange(20) % 3), "classification", batch_size=4)
    assert most_tensors(posterior.predict, vectors(200)) <= most_tensors(posterior.predict, vectors(12)) + 5
    monkeypatch.setattr(blocks, "CHUNK", 1)
    block, indices = blocks.Outer(torch.randn(2, 1, 30, 50), torch.randn(2, 30, 50)), torch.arange(50)
    assert most_tensors(block.squares) < 15
    assert most_tensors(block.at, indices, indices, torch.float32) < 15
    assert most_tensors(blocks.Outer(torch.randn(2, 3, 1, 5), torch.randn(2, 1, 5)).times, torch.randn(50, 5, 5)) < 15


def test_batches_shrink_for_longer_sequences_as_fast_as_attention_grows():
    def attention(m, x):
        return m.head(((m.keys(x) @ x.mT).softmax(2) @ x).mean(1))

    model = Custom(attention, keys=nn.Linear(4, 4), head=nn.Linear(4, 1))
    batches = [(torch.randn(count, length, 4), torch.randn(count)) for count, length in ((8, 4), (60, 400))]
    with Peak() as peak:
        st.fit(model, batches, "regression", memory_gb=0.05).predict(batches)
    assert peak.most < 0.05e9


def test_one_example_that_cannot_fit_is_refused_with_its_size():
    model = nn.Sequential(nn.Conv1d(1, 4, 1), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(4, 300))
    with pytest.raises(subspan.InputError, match="299 rows of one example need about .* GB, but memory_gb=0.05"):
        st.fit(model, (torch.randn(3, 1, 50_000), torch.arange(3)), "classification", k=5, memory_gb=0.05)


def test_many_covariances_are_not_held_but_worked_out_when_they_are_asked_for(monkeypatch):
    x, posterior = vectors(600), st.fit(mlp().double(), (vectors(20), torch.arange(20) % 3), "classification")
    held = posterior.predict(x)
    monkeypatch.setattr(_prediction, "MOST_HELD_BYTES", 20_000)
    lazy = posterior.predict(x)
    assert callable(lazy._moments.covariances)
    for name in ("probabilities", "mutual_information", "covariance"):
        assert_array_equal(getattr(lazy, name), getattr(held, name))
    assert_array_equal(posterior.predict(iter(x.split(100))).covariance, held.covariance)
    shuffled = posterior.predict(DataLoader(x, 100, shuffle=True))
    with pytest.raises(subspan.InputError, match="turn off its shuffling"):
        _ = shuffled.covariance


def test_a_callers_autocast_and_tf32_reach_no_product():
    model, x, y, seen = mlp(width=30), vectors(300), torch.randn(300, 3), set()

    class Products(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            if "mm" in func._schema.name and args[-1].dtype != torch.float64:
                seen.add((args[-1].dtype, torch.backends.cuda.matmul.fp32_precision == "tf32"))
            return func(*args, **(kwargs or {}))

    torch.set_float32_matmul_precision("high")
    try:
        with torch.autocast("cpu", torch.bfloat16), Products():
            posterior = st.fit(model, (x, y), "regression", k=20, validation=(x, y)).conditioned(x[:5])
            posterior.predict(x[:5], joint=True), posterior.module()(x[:5]), posterior.sample(x[:5], 2)
            posterior.audit((torch.cat([x, x[:5]]), torch.cat([y, y[:5]])), x[:1], 0.5)
            st.Network(model, (x, y), "regression").fit("kronecker", 5)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen == {(torch.float32, False)}


def in_raw_units(count):
    """A year, a pressure in pascals, a temperature in kelvins and a latitude."""
    scale, centre = torch.tensor([5, 10, 1, 0.1]), torch.tensor([2015, 101325, 290, 48.0])
    model, standard = nn.Sequential(nn.Linear(4, 12), nn.Tanh(), nn.Linear(12, 1)), vectors(count)
    y = model(standard).detach() + 0.05 * torch.randn(count, 1)
    model[0].weight.data /= scale
    model[0].bias.data -= (model[0].weight.data * centre).sum(1)
    return model, standard * scale + centre, y


@pytest.mark.parametrize("seed", range(4))
def test_in_raw_units_32_bits_give_the_variances_of_64(seed):
    torch.manual_seed(seed)
    model, x, y = in_raw_units(505)
    single = st.fit(model, (x[:500], y[:500]), "regression")
    sds = {"noise_sd": single.noise_sd, "prior_sd": single.prior_sd}
    double = st.fit(copy.deepcopy(model).double(), (x[:500], y[:500]), "regression", **sds)
    assert_allclose(single.predict(x[500:]).covariance, double.predict(x[500:]).covariance, rtol=0.02)


@pytest.mark.parametrize("k", [20, 2000])
def test_in_raw_units_the_evidences_bounds_hold(k):
    model, x, y = in_raw_units(300)
    (outputs, J), prior_sd = jacobians(model.double(), x), 3000
    log_det = np.log1p((np.linalg.svd(J[:, 0], compute_uv=False) * prior_sd / 0.05) ** 2).sum()
    misfit = ((y.numpy() - outputs) ** 2).sum() / 0.05**2 + 300 * np.log(2 * np.pi * 0.05**2)
    exact = -(misfit + log_det + sum(float(w.detach().square().sum()) for w in model.parameters()) / prior_sd**2) / 2
    low, high = st.fit(model, (x, y), "regression", k=k, noise_sd=0.05, prior_sd=prior_sd).log_evidence_bounds
    assert low - 1e-6 <= exact <= high + 1e-6 and (k < 73 or high - low < 0.1)


def test_an_audit_without_a_lower_bound_claims_no_more_than_is_true():
    model, train = mlp(1, 12), (vectors(200), torch.randn(200))
    poor = st.fit(model, train, "regression", k=2, remainder=False, noise_sd=0.1, prior_sd=1)
    with pytest.warns(subspan.SubspanWarning, match="far apart"):
        early = poor.audit(train, train[0][:3], max_passes=1)
    assert early.variance_kept <= poor.audit(train, train[0][:3]).variance_kept < 0.5
    assert "keeps at least" in repr(early)


def test_the_samplers_prior_is_centred_on_0_for_a_basis_of_any_scale():
    model, x = nn.Linear(2, 1, bias=False), torch.randn(20, 2) * torch.tensor([1.0, 0.0])
    nn.init.constant_(model.weight, 3)
    train = x, model(x).detach() + 0.1 * torch.randn(20, 1)
    posterior = st.fit(model, train, "regression", projection=np.array([[5, 1], [0, 4.0]]), noise_sd=0.1, prior_sd=0.2)
    samples = st.sample_subspace(posterior, train, 300)
    # Given the first weight, which the data fix, the prior of the coordinates leaves the second one this mean.
    assert samples.weights[:, 1].mean() == pytest.approx(4 / 26 * samples.weights[:, 0].mean(), abs=0.3)


def test_everything_works_on_another_device():
    """On a GPU if there is one, and else on a stand-in that has CUDA's rules on mixing devices."""
    device = "cuda" if torch.cuda.is_available() else "stand-in"
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("on_device.py"), device], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == "matched"
