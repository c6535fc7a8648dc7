"""What each of two processes checks, under `torchrun`."""

import os
import warnings

import pytest
import torch
from accelerate.data_loader import prepare_data_loader
from networks import KINDS, mlp, vectors
from numpy.testing import assert_allclose
from torch import distributed
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import subspan
import subspan.torch as st
from subspan.torch._data import sample as _sample

distributed.init_process_group("gloo")
warnings.filterwarnings("ignore", "no gradient reaches b.weight, b.bias")
rank = distributed.get_rank()
share = slice(0, 5) if rank == 0 else slice(5, None)


def fit(model, train, **more):
    return st.fit(model, train, "regression", **{"k": 6, "noise_sd": 0.5} | more)


def assert_same(shared, alone, test):
    expected = alone.predict(test).covariance
    assert_allclose(shared.predict(test).covariance, expected, rtol=0, atol=1e-6 * abs(expected).max())
    assert_allclose(shared.log_evidence_bounds, alone.log_evidence_bounds, rtol=1e-7)


for build, draw in KINDS.values():
    torch.manual_seed(0)
    model, x, y, test = build().double(), draw(14), torch.randn(14, 3), draw(2)
    own = {key: value[share] for key, value in x.items()} if isinstance(x, dict) else x[share]
    assert_same(fit(model, (own, y[share])), fit(model, (x, y), distributed=False), test)

_sample.MOST_SAMPLED = 30
model, x, y, test = mlp().double(), vectors(101), torch.randn(101, 3), vectors(2)
wrapped = torch.nn.parallel.DistributedDataParallel(model)
for projection in ("pca", "kronecker"):
    shared = fit(wrapped, (x[share], y[share]), projection=projection)
    alone = fit(model, (x, y), projection=projection, distributed=False)
    assert_same(shared, alone, test)
audits = shared.audit((x[share], y[share]), test, 1e-6), alone.audit((x, y), test, 1e-6, distributed=False)
assert_allclose(audits[0].lower, audits[1].lower, atol=1e-7)

data, alone = TensorDataset(x, y), fit(model, (x, y), distributed=False)
for loader in (
    DataLoader(data, 8, sampler=DistributedSampler(data)),
    DataLoader(data, 8, sampler=DistributedSampler(data, drop_last=True), drop_last=True),
    prepare_data_loader(DataLoader(data, 16, shuffle=True), num_processes=2, process_index=rank),
):
    assert_same(fit(model, loader), alone, test)

# The first rank's seed counts, and so do its buffers.
shared = fit(model, (x[share], y[share]), projection="gaussian", seed=rank)
assert_same(shared, fit(model, (x, y), projection="gaussian", distributed=False), test)
normalised = torch.nn.Sequential(mlp(), torch.nn.BatchNorm1d(3)).double()
alone = fit(normalised, (x, y), distributed=False)
expected = alone.predict(test).covariance
normalised[1].running_var.fill_(1 + rank)
assert_allclose(fit(normalised, (x[share], y[share])).predict(test).covariance, expected, atol=1e-9)
assert normalised[1].running_var[0] == 1 + rank

# Each point was measured twice, once for each rank. The noises and the calibration are chosen from both.
twice, labels, classes = x.repeat_interleave(2, 0), torch.randn(202, 3), torch.randint(3, (202,))
shared = fit(model, (twice[rank::2], labels[rank::2]), noise_sd="auto")
alone = fit(model, (twice, labels), noise_sd="auto", distributed=False)
assert_same(shared, alone, test)
assert_allclose(shared.noise_sd, alone.noise_sd)
classes[::3] = model.eval()(twice[::3].double()).argmax(1)
for mine, whole in ((None, None), ((x[share], classes[:101][share]), (x, classes[:101]))):
    shared = st.fit(model, (twice[rank::2], classes[rank::2]), "classification", k=6, validation=mine)
    alone = st.fit(model, (twice, classes), "classification", k=6, validation=whole, distributed=False)
    assert_allclose(shared.temperature, alone.temperature, rtol=1e-6)
    distributed.all_gather_object(temperatures := [None, None], shared.temperature)
    assert temperatures[0] == temperatures[1]

with pytest.raises(subspan.InputError, match="different arguments"):
    fit(model, (x[share], y[share]), k=5 + rank)
normalised[0][0].bias.data[0] += rank
with pytest.raises(subspan.InputError, match="different weights, at 0.0.bias"):
    fit(normalised, (x[share], y[share]))
with pytest.raises(subspan.InputError, match="every rank has the same examples"):
    fit(model, (x, y))
x[50] = torch.nan
with pytest.raises(subspan.InputError, match="NaN"):
    fit(model, (x[share], y[share]))
print("matched", flush=True)
distributed.barrier()
# DistributedDataParallel keeps gloo's threads alive, and they sometimes abort an interpreter that is shutting down.
os._exit(0)
