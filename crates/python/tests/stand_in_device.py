"""A stand-in accelerator, "gpu": real numbers, held on the CPU, with CUDA's rules on mixing devices.

Importing it registers the device with PyTorch for good, so it needs a process of its own.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
# CUDA takes these indices from the CPU too.
INDEXING = (aten.index.Tensor, aten.index_put_.default, aten.index_put.default, aten._index_put_impl_.default)
# The dtypes that tensors on the device have been copied to.
COPIED_TO = []
# The shapes of those that have been copied to the CPU.
READ_BACK = []


class Backend(_DummyBackendModule):
    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, numbers, device):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset(), "dtype": numbers.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, numbers.shape, **layout, device=device)
        tensor.numbers = numbers
        return tensor

    def __repr__(self):
        return f"OnDevice({self.numbers}, {self.device})"

    def tolist(self):
        return self.numbers.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return run(func, args, kwargs or {})


class Dispatch(TorchDispatchMode):
    """Under it, PyTorch's own functions can make tensors on the device."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return run(func, args, kwargs or {})


def check_devices(func, args, tensors, devices):
    on_cpu = [tensor for tensor in tensors if not isinstance(tensor, OnDevice) and tensor.ndim]
    if func in INDEXING and isinstance(args[0], OnDevice):
        on_cpu = [tensor for tensor in on_cpu if not any(tensor is index for index in args[1])]
    writes_to_cpu = func._schema.is_mutable and torch.is_tensor(args[0]) and not isinstance(args[0], OnDevice)
    if func is not aten.copy_.default and (len(devices) > 1 or (devices and (on_cpu or writes_to_cpu))):
        raise RuntimeError(f"Expected all tensors to be on the same device: {func} {[each.device for each in tensors]}")


def run(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if torch.is_tensor(leaf)]
    devices = {tensor.device for tensor in tensors if isinstance(tensor, OnDevice)}
    wanted = kwargs.get("device") and torch.device(kwargs["device"])
    if not devices and (not wanted or wanted.type != "gpu"):
        return func(*args, **kwargs)
    check_devices(func, args, tensors, devices)
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda tensor: tensor.numbers, (args, kwargs))
    result = func(*plain_args, **plain_kwargs | ({"device": torch.device("cpu")} if wanted else {}))
    if func is aten._to_copy.default and devices:
        COPIED_TO.append(result.dtype)
        READ_BACK.extend([result.shape] if wanted and wanted.type == "cpu" else [])
    if func._schema.is_mutable and func._schema.name.endswith("_"):
        changed = args[0]
        if isinstance(changed, OnDevice) and (changed.shape, changed.stride()) != (result.shape, result.stride()):
            return return_and_correct_aliasing(func, args, kwargs, OnDevice(result, changed.device))
        return changed
    device = wanted or devices.pop()
    if device.type != "gpu":
        return result
    return tree_map_only(torch.Tensor, lambda part: OnDevice(part, torch.device("gpu", device.index or 0)), result)


def move(model, device):
    """As `model.to(device)`, which cannot put a tensor of another class in a parameter's place."""
    moved = {}
    for layer in model.modules():
        for name, tensor in [*layer._parameters.items(), *layer._buffers.items()]:
            if tensor is not None:
                copy = OnDevice(tensor.detach().clone(), torch.device(device))
                copy = torch.nn.Parameter(copy, tensor.requires_grad) if name in layer._parameters else copy
                setattr(layer, name, moved.setdefault(tensor, copy))
    return model


def empty(size, *stride, dtype=None, device=None, **_):
    numbers = torch.empty_strided(size, *stride, dtype=dtype) if stride else torch.empty(size, dtype=dtype)
    return OnDevice(numbers, torch.device("gpu", device.index or 0))


def copy_from(source, target, non_blocking=False):
    getattr(target, "numbers", target).copy_(getattr(source, "numbers", source))
    return target


_setup_privateuseone_for_python_backend("gpu", Backend())
torch.autograd.set_multithreading_enabled(False)
LIBRARY = torch.library.Library("aten", "IMPL")
for operation, kernel in (("empty_strided", empty), ("empty.memory_format", empty), ("_copy_from", copy_from)):
    LIBRARY.impl(operation, kernel, "PrivateUse1")
