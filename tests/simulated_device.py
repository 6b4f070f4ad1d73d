"""A second device, in pure Python, that is as strict as a GPU.

Its tensors keep their numbers on the host and compute there. But an operation that mixes them with
the host's tensors fails, and so does `.numpy()`. It takes torch's slot for a new backend.
"""

import functools
from types import SimpleNamespace

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("privateuseone", 0)
_aten = torch.ops.aten
_COPIES = (_aten.copy_, _aten._to_copy, _aten._copy_from, _aten._has_compatible_shallow_copy_type)
# As on CUDA, a tensor on the device may be indexed by one on the host.
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)
# Torch builds its other ways to make a tensor from these.
_FACTORIES = (
    *(_aten.empty.memory_format, _aten.empty_strided.default, _aten._copy_from.default),
    *(_aten.arange.default, _aten.arange.start, _aten.arange.start_step, _aten.eye.default),
)
# A test may replace this, to hear of each operation on the device.
hooks = SimpleNamespace(on_operation=lambda: None)


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, numbers):
        with torch.inference_mode(numbers.is_inference()):
            layout = numbers.shape, numbers.stride(), numbers.storage_offset()
            tensor = cls._make_wrapper_subclass(cls, *layout, dtype=numbers.dtype, device=DEVICE)
        tensor.numbers = numbers
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _run(operation, *args, **kwargs or {})

    def tolist(self):
        hooks.on_operation()
        return self.numbers.tolist()

    def __repr__(self):
        return f"DeviceTensor({self.numbers})"


def _run(operation, *args, **kwargs):
    hooks.on_operation()
    kind = operation.overloadpacket
    if kind in (_aten.to, _aten.type_as):
        return operation.decompose(*args, **kwargs)
    if kind is _aten._copy_from:
        operation, args = _aten.copy_.default, (args[1], args[0])

    checked = args[:1] + args[2:] if kind in _INDEXING else (args, kwargs)
    tensors = [leaf for leaf in tree_leaves(checked) if isinstance(leaf, torch.Tensor)]
    # As on CUDA, a tensor with no dimensions counts as a plain number.
    if kind not in _COPIES and any(tensor.is_cpu and tensor.dim() for tensor in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}.")

    to_host = kwargs.get("device") == torch.device("cpu")
    if kwargs.get("device"):
        kwargs["device"] = torch.device("cpu")
    host_args, host_kwargs = tree_map_only(DeviceTensor, lambda t: t.numbers, (args, kwargs))
    result = operation(*host_args, **host_kwargs)
    if kind.__name__.endswith("_") and not kind.__name__.startswith("__"):  # It works in place.
        return args[0]
    return result if to_host else tree_map_only(torch.Tensor, DeviceTensor, result)


@functools.cache
def _register():
    """Operations with no tensor of ours to dispatch on, such as `torch.zeros`, get here."""
    backend_registration._setup_privateuseone_for_python_backend()
    library = torch.library.Library("aten", "IMPL")
    for factory in _FACTORIES:
        library.impl(factory, functools.partial(_run, factory), "PrivateUse1")
    return library  # Its registrations last as long as it does.


def simulated(network):
    """Move a module of torch to the device."""
    _register()
    return network.to(DEVICE)
