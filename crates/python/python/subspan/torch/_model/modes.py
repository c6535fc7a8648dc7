"""Runs a model while a `TorchFunctionMode` sees each of PyTorch's functions that it calls."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.overrides import TorchFunctionMode

T = TypeVar("T")


class Interceptor(TorchFunctionMode):
    """Serves one run. Ctrl-C can stop PyTorch midway through changing its stack of modes, so `with` is not enough."""

    def __init__(self) -> None:
        super().__init__()
        self._is_running = False

    def intercept(self, func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Calls `func`, or stands in for it."""
        raise NotImplementedError

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        return self.intercept(func, args, kwargs or {}) if self._is_running else func(*args, **(kwargs or {}))

    def during(self, work: Callable[[], T]) -> T:
        depth = torch._C._len_torch_function_stack()
        try:
            self._is_running = True
            self.__enter__()  # type: ignore[no-untyped-call]
            result = work()
            self._end(depth)
        except BaseException:
            self._end(depth)
            raise
        return result

    def _end(self, depth: int) -> None:
        self._is_running = False
        while torch._C._len_torch_function_stack() > depth:
            torch._C._pop_torch_function_stack()
