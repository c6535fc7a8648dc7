"""What each of two processes checks, under `torchrun`."""

import warnings

import pytest
import torch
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

with pytest.warns(subspan.SubspanWarning, match="repeats 1 of the examples"):
    fit(model, DataLoader(TensorDataset(x, y), 8, sampler=DistributedSampler(x)))
with pytest.raises(subspan.InputError, match="every rank has the same examples"):
    fit(model, (x, y))
x[50] = torch.nan
with pytest.raises(subspan.InputError, match="NaN"):
    fit(model, (x[share], y[share]))
print("matched")
distributed.destroy_process_group()
