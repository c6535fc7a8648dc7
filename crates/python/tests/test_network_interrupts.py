"""Ctrl-C at any moment leaves PyTorch's settings, the model and the posterior as they were."""

import gc
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import pytest
import torch
from networks import KINDS, Custom, mlp, snapshot, vectors
from numpy.testing import assert_array_equal
from torch import nn

import subspan.torch as st
from subspan.torch._model import isolation

# The code in which a setting is changed or put back.
DELICATE = ("contextlib", "grad_mode", "eager_transforms", "overrides", "isolation", "modes", "vmap", "graph")


def pytorch_settings():
    with ThreadPoolExecutor(1) as pool:
        is_lock_free = pool.submit(is_free, isolation._USERS_CODE).result()
    return {
        "grad": torch.is_grad_enabled(),
        "inference": torch.is_inference_mode_enabled(),
        "autocast": torch.is_autocast_enabled("cpu"),
        "precision": torch.get_float32_matmul_precision(),
        "attention": torch.backends.cuda.flash_sdp_enabled(),
        "transforms": torch._C._functorch.get_dynamic_layer_stack_depth(),
        "modes": torch._C._len_torch_function_stack(),
        "saved tensors' hooks": torch._C._autograd._saved_tensors_hooks_is_enabled(),
        "filters": list(warnings.filters),
        "lock": is_lock_free,
    }


def is_free(lock):
    if is_taken := lock.acquire(blocking=False):
        lock.release()
    return is_taken


def interrupted_at(moment, work):
    """Python raises a signal's exception as a function starts or a built-in returns, and so does this.

    It gives the exception, as a notebook would keep it, or None if the `work` has fewer moments.
    """
    places = set()

    def profile(frame, event, _):
        if event in ("call", "c_return") and frame.f_globals["__name__"].rpartition(".")[2] in DELICATE:
            callers = frame.f_back, frame.f_back.f_back
            places.add((frame.f_code, frame.f_lasti, *((each.f_code, each.f_lasti) for each in callers)))
            if len(places) > moment:
                raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        work()
    except KeyboardInterrupt as interrupt:
        return interrupt
    finally:
        sys.setprofile(None)
    assert len(places) <= moment, "the interrupt was swallowed"
    return None


@contextmanager
def hurried():
    torch.set_float32_matmul_precision("high")
    try:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            yield
    finally:
        torch.set_float32_matmul_precision("highest")


def own_code():
    return Custom(lambda m, x: m.f(x), f=nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 3)))


CASES = {
    "by the fast rules": (own_code, {}, nullcontext),
    "in the caller's own modes": (mlp, {}, hurried),
    "by vmap": (KINDS["parametrised"][0], {}, torch.no_grad),
    "by draws": (own_code, {"draws": 2}, nullcontext),
}


@pytest.mark.parametrize("case", CASES)
def test_an_interrupted_prediction_leaves_no_trace(case):
    make, options, callers_modes = CASES[case]
    model, x = make(), vectors(20)
    posterior, weights = st.fit(model, (x, torch.randn(20, 3)), "regression", k=5), snapshot(model)
    expected, moment = posterior.predict(x[:3], **options).sd, 0
    with callers_modes():
        before = pytorch_settings()
        while interrupt := interrupted_at(moment, lambda: posterior.predict(x[:3], **options)):
            assert pytorch_settings() == before, moment
            del interrupt
            gc.collect(1)
            assert pytorch_settings() == before, moment
            assert_array_equal(posterior.predict(x[:3], **options).sd, expected)
            moment += 1
    assert moment > 50 and snapshot(model) == weights
