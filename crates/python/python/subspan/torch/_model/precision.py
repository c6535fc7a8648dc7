"""PyTorch's settings for the whole process, as far as they would round or falsify a gradient."""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.modules import module as global_hooks


class _Claim:
    """Stands for one call that needs the settings changed."""


_LOCK = threading.RLock()
# Weak, so that a call which Ctrl-C stops between two lines does not keep the settings changed for good.
_CLAIMS: "weakref.WeakSet[_Claim]" = weakref.WeakSet()
_UNDO = ExitStack()
# A user's own code may keep state where no copy reaches, as a hook does that fills a global dict. So it runs in one
# thread at a time.
_USERS_CODE = threading.RLock()


@contextmanager
def _changed(change: Callable[[], None]) -> Iterator[None]:
    """Calls in several threads share the settings, so the last of them to end undoes every change."""
    claim = _Claim()
    try:
        with _LOCK:
            _CLAIMS.add(claim)
            change()
        yield
    finally:
        with _LOCK:
            _CLAIMS.discard(claim)
            if not _CLAIMS:
                _UNDO.close()


def _replace(owner: object, name: str, value: object) -> None:
    _UNDO.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def _keep_every_digit() -> None:
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:
        # It refuses to answer once the newer settings below are in use.
        precision = "highest"
    if precision != "highest":
        _UNDO.callback(torch.set_float32_matmul_precision, precision)
        torch.set_float32_matmul_precision("highest")
    on_cpu = [getattr(torch.backends.mkldnn, name, None) for name in ("matmul", "conv", "rnn")]
    for backend in (torch.backends, torch.backends.cuda.matmul, *on_cpu):
        if getattr(backend, "fp32_precision", None) in ("tf32", "bf16"):
            _replace(backend, "fp32_precision", "ieee")


def _restrain_cudnn(is_recurrent: bool) -> None:
    """It rounds convolutions to TF32 by default, and differentiates recurrent layers only in training mode."""
    cudnn = torch.backends.cudnn
    if is_recurrent and cudnn.enabled:
        _replace(cudnn, "enabled", False)
    if (convolutions := getattr(cudnn, "conv", None)) is None:
        # This PyTorch is older than `fp32_precision`.
        _replace(cudnn, "allow_tf32", False)
    elif convolutions.fp32_precision != "ieee":
        _replace(convolutions, "fp32_precision", "ieee")


@contextmanager
def full_precision() -> Iterator[None]:
    """Turns off autocast and TF32, which round 32-bit products to ten bits or fewer. It also serves as a decorator."""
    with _changed(_keep_every_digit), ExitStack() as stack:
        for device in ("cpu", "cuda", "mps", "xpu"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def plain_autograd(
    device: torch.device, is_stock: bool, is_recurrent: bool, needs_second_derivatives: bool = False
) -> Iterator[None]:
    """Gradients are on, and nothing alters them or limits how often they are taken."""

    def change() -> None:
        # The engine calls from threads of its own, where autocast is off, and perhaps with no call of ours around it.
        if len(_CLAIMS) == 1:
            _keep_every_digit()
        for hooks in filter(None, (global_hooks._global_backward_hooks, global_hooks._global_backward_pre_hooks)):
            _UNDO.callback(hooks.update, dict(hooks))
            hooks.clear()
        if device.type == "cuda":
            _restrain_cudnn(is_recurrent)
        if not is_stock and "torch._dynamo" in sys.modules:
            # A compiled graph can be differentiated only once.
            _UNDO.enter_context(torch.compiler.set_stance("force_eager"))
        if needs_second_derivatives:
            # The fused attention kernels have none.
            _UNDO.enter_context(sdpa_kernel(SDPBackend.MATH))

    with nullcontext() if is_stock else _USERS_CODE, _changed(change), torch.inference_mode(False), torch.enable_grad():
        yield
