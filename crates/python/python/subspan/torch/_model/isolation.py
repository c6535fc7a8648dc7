"""Keeps PyTorch's settings apart: a caller's own round or falsify no gradient, and ours never outlast a call."""

import re
import sys
import threading
import traceback
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial, wraps
from typing import ParamSpec, TypeVar

import torch
from torch._C import _autograd, _functorch
from torch.nn.modules import module as global_hooks

P = ParamSpec("P")
T = TypeVar("T")


class _Claim:
    """Stands for one call that needs the settings of the whole process changed."""


class _Nesting:
    """How deep a thread is in PyTorch's function modes and transforms, such as `vmap`."""

    def __init__(self) -> None:
        self._modes = torch._C._len_torch_function_stack()
        self._transforms = _functorch.get_dynamic_layer_stack_depth()
        self._allows_saved_tensor_hooks = _autograd._saved_tensors_hooks_get_disabled_error_message() is None

    def restore(self, interrupt: KeyboardInterrupt) -> None:
        """Ctrl-C can strike inside a `with` statement's own start or end, which then leaves its setting in place."""
        # The traceback keeps such a statement's generator waiting. Its `finally` would run when that is collected, at
        # any later time and in any thread. Without the frames' variables it runs now.
        traceback.clear_frames(interrupt.__traceback__)
        while torch._C._len_torch_function_stack() > self._modes:
            torch._C._pop_torch_function_stack()
        _functorch.pop_dynamic_layer_stack_and_undo_to_depth(self._transforms)
        if self._allows_saved_tensor_hooks:
            _autograd._saved_tensors_hooks_enable()


_LOCK = threading.RLock()
# Weak, so that not even a second Ctrl-C keeps the settings changed for good.
_CLAIMS: "weakref.WeakSet[_Claim]" = weakref.WeakSet()
# Each is noted before its change is made, and may run twice, since Ctrl-C can come between any two steps.
_UNDO: list[Callable[[], object]] = []
# A user's own code may keep state where no copy reaches, as a hook does that fills a global dict. So it runs in one
# thread at a time.
_USERS_CODE = threading.RLock()
_SLOW_VMAP = "ignore", re.compile("There is a performance drop"), Warning, None, 0


def isolated(function: Callable[P, T]) -> Callable[P, T]:
    """Every way into the package's work on tensors has this decorator.

    It turns off autocast and TF32, which round 32-bit products to ten bits or fewer. Inference mode becomes plain
    `no_grad`, since its tensors could not be used where gradients are on.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        is_grad_on, claim = torch.is_grad_enabled() and not torch.is_inference_mode_enabled(), _Claim()
        nesting = _Nesting()
        # Its end puts back the thread's grad mode, inference mode and autocast in one step, which no signal splits.
        with torch._C._InferenceMode(False):
            try:
                _begin(claim, is_grad_on)
                result = function(*args, **kwargs)
                _end(claim)
            except BaseException as error:
                if isinstance(error, KeyboardInterrupt):
                    nesting.restore(error)
                _end(claim)
                raise
        return result

    return call


def _begin(claim: _Claim, is_grad_on: bool) -> None:
    torch._C._set_grad_enabled(is_grad_on)
    for device in ("cpu", "cuda", "mps", "xpu"):
        torch.set_autocast_enabled(device, False)
    with _LOCK:
        _CLAIMS.add(claim)
        _keep_every_digit()


def _end(claim: _Claim) -> None:
    """Calls in several threads share the process's settings, so the last of them to end undoes every change."""
    with _LOCK:
        _CLAIMS.discard(claim)
        while _UNDO and not _CLAIMS:
            _UNDO[-1]()
            _UNDO.pop()


def _replace(owner: object, name: str, value: object) -> None:
    _UNDO.append(partial(setattr, owner, name, getattr(owner, name)))
    setattr(owner, name, value)


def _keep_every_digit() -> None:
    try:
        precision = torch.get_float32_matmul_precision()
    except RuntimeError:
        # It refuses to answer once the newer settings below are in use.
        precision = "highest"
    if precision != "highest":
        _UNDO.append(partial(torch.set_float32_matmul_precision, precision))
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
    if (convolutions := getattr(cudnn, "conv", None)) is not None:
        if convolutions.fp32_precision != "ieee":
            _replace(convolutions, "fp32_precision", "ieee")
    elif cudnn.allow_tf32:
        # This PyTorch is older than `fp32_precision`.
        _replace(cudnn, "allow_tf32", False)


def _use_plain_attention() -> None:
    """The fused kernels have no second derivatives. These switches of CUDA's hold for the CPU too."""
    for kernel in ("flash", "mem_efficient", "cudnn", "math"):
        is_on = getattr(torch.backends.cuda, f"{kernel}_sdp_enabled")()
        if is_on != (kernel == "math"):
            switch = getattr(torch.backends.cuda, f"enable_{kernel}_sdp")
            _UNDO.append(partial(switch, is_on))
            switch(not is_on)


def silence_slow_vmap() -> None:
    """PyTorch warns of each operation that `vmap` must loop over, which a user can do nothing about.

    `catch_warnings` would serve only one thread, and would make every warning that was shown once show again.
    """
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    with _LOCK:
        if _SLOW_VMAP not in filters:
            _UNDO.append(lambda: filters.remove(_SLOW_VMAP) if _SLOW_VMAP in filters else None)
            filters.insert(0, _SLOW_VMAP)


@contextmanager
def plain_autograd(
    device: torch.device, is_stock: bool, is_recurrent: bool, needs_second_derivatives: bool = False
) -> Iterator[None]:
    """Within an `isolated` call: gradients are on, and nothing alters them or limits how often they are taken."""
    with _LOCK:
        for hooks in filter(None, (global_hooks._global_backward_hooks, global_hooks._global_backward_pre_hooks)):
            _UNDO.append(partial(hooks.update, dict(hooks)))
            hooks.clear()
        if device.type == "cuda":
            _restrain_cudnn(is_recurrent)
        if not is_stock and "torch._dynamo" in sys.modules:
            # A compiled graph can be differentiated only once.
            _UNDO.append(partial(torch.compiler.set_stance("force_eager").__exit__, None, None, None))
        if needs_second_derivatives:
            _use_plain_attention()
    with nullcontext() if is_stock else _USERS_CODE, torch.enable_grad():
        yield
