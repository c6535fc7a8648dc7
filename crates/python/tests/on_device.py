"""Every kind of network and every call, on the device that the argument names, against the same on the CPU."""

import contextlib
import copy
import sys
import warnings
from unittest import mock

import numpy as np
import torch
from networks import KINDS, Custom, close, mlp, sequences, vectors
from torch import nn

import subspan.torch as st
from subspan.torch._model import model as _model

IS_STAND_IN = sys.argv[1] == "stand-in"
if IS_STAND_IN:
    import stand_in_device

DEVICE = "gpu:0" if IS_STAND_IN else sys.argv[1]
# The stand-in has no sparse tensors, and none of the fused kernels that a device's recurrent layers call.
BEYOND_STAND_IN = ("embedding", "lstm")


def moved(model):
    twin = copy.deepcopy(model)
    return stand_in_device.move(twin, DEVICE) if IS_STAND_IN else twin.to(DEVICE)


def of_each_kind(model, x, y, test):
    posterior = st.fit(model, (x, y), "classification", k=5)
    exact = st.Network(model, (x, y), "classification", prior_sd=1)
    return [posterior.predict(test).probabilities, posterior.log_evidence_bounds, exact.predict(test).covariance]


def of_each_call(model, x, y, test):
    found = []
    for how in ({}, {"projection": "pca"}):
        posterior = st.fit(model, (x, y), "regression", k=5, validation=(x, y), **how)
        posterior.save("posterior.npz")
        posterior = st.load("posterior.npz", model).conditioned((test, y[:2])).with_sds(prior_sd="auto")
        found += [posterior.predict(test, joint=True).joint_covariance, posterior.sample(test, 2), posterior.basis]
        found += [posterior.audit((torch.cat([x, test]), torch.cat([y, y[:2]])), test, 1e-6).lower]
        at = test.double().to(next(model.parameters()).device).requires_grad_()
        found += [torch.autograd.grad(posterior.module()(at)[1].sum(), at)[0].cpu()]
    found += [st.sample_subspace(posterior, (x, y), 2).predict(test).sd]
    results = st.Network(model, (x, y), "regression").compare(test, k=2, projections=["kronecker", "last-layer"])
    return [*found, [results.value(name, "kl") for name in results.projections]]


def of_each_loss(model, x, test):
    """With positions and without, and with all the rows and with random ones."""
    found, weights = [], torch.arange(1.0, len(x) + 1)
    classes, shares = (x.sum(-1) > 0).long(), x[..., :3].sigmoid()
    losses = [(st.Classification([1, 2, 3]), classes), (st.MultiLabel([1, 2, 3]), shares), ("regression", shares)]
    for likelihood, y in losses:
        for rows in ("all", 1):
            posterior = st.fit(model, (x, y), likelihood, k=5, rows=rows, sample_weight=weights)
            for each in (posterior.conditioned(test), posterior.tuned((x, y))):
                prediction = each.predict(test, draws=3)
                found.append(prediction.sd if likelihood == "regression" else prediction.probabilities)
            found += [posterior.log_evidence_bounds, posterior.sample(test, 2)]
    return found


def assert_same(work, model, *examples, twin=None):
    for found, expected in zip(work(twin or moved(model), *examples), work(model, *examples), strict=True):
        close(np.asarray(found), np.asarray(expected), 1e-6)


def check_everything():
    for kind, (build, draw) in KINDS.items():
        if not (IS_STAND_IN and kind in BEYOND_STAND_IN):
            torch.manual_seed(0)
            assert_same(of_each_kind, build().double(), draw(9), torch.arange(9) % 3, draw(2))
    assert_same(of_each_call, mlp().double(), vectors(20), torch.randn(20, 3), vectors(2))
    for draw in (vectors, sequences):
        assert_same(of_each_loss, mlp().double(), draw(6), draw(2))

    def packed(m, x, lengths):
        assert lengths.device.type == "cpu", "pack_padded_sequence takes its lengths only on the CPU"
        return m.f(x).sum(1) / lengths.to(x.device)[:, None]

    x = {"x": sequences(9), "lengths": torch.arange(1, 10)}
    assert_same(of_each_kind, Custom(packed, f=nn.Linear(4, 3)).double(), x, torch.arange(9) % 3, x)

    # Its head is on the device, and comes first among its parameters. Its inputs must still go to the CPU.
    model = Custom(lambda m, x: m.head(m.body(x).to(m.head.weight.device)), head=nn.Linear(3, 3), body=mlp()).double()
    split = Custom(model.function, head=moved(model.head), body=model.body)
    assert_same(of_each_kind, model, vectors(9), torch.arange(9) % 3, vectors(2), twin=split)


def check_that_a_pass_stays_on_the_device():
    """Twice the batches must not copy more tensors to the CPU."""
    model, x, counts = moved(mlp()), vectors(200), []
    for batch_size in (20, 10):
        posterior = st.fit(model, (x, x[:, 0] > 0), "classification", rows=1, batch_size=batch_size)
        stand_in_device.READ_BACK.clear()
        posterior.conditioned((x, x[:, 0] > 0))
        counts.append(len(stand_in_device.READ_BACK))
    assert counts[0] == counts[1] > 0


def check_a_device_without_64_bits():
    """As Apple's GPUs are. A copy from one straight to a 64-bit tensor raises, or gives zeros."""
    model, x = moved(mlp()), vectors(20)
    stand_in_device.COPIED_TO.clear()
    with mock.patch.object(_model, "has_float64", lambda device: device.type == "cpu"):
        posterior = st.fit(model, (x.double(), x[:, :3]), "regression", k=5)
        posterior.module()(x[:2].to(DEVICE).requires_grad_())[1].sum().backward()
        st.sample_subspace(posterior, (x, x[:, :3]), 2)
    assert stand_in_device.COPIED_TO and torch.float64 not in stand_in_device.COPIED_TO


warnings.filterwarnings("ignore", "no gradient reaches b.weight, b.bias")
with stand_in_device.Dispatch() if IS_STAND_IN else contextlib.nullcontext():
    check_everything()
    if IS_STAND_IN:
        check_that_a_pass_stays_on_the_device()
        check_a_device_without_64_bits()
print("matched")
