"""A stand-in for Apple's GPU. Its tensors live on the CPU, and it refuses what the real one does:
float64, operands on two devices, decompositions, and a direct read by NumPy. It also lists each
operation that makes the host wait for a GPU of any kind.

It cannot say whether each remaining operation is implemented there, or how fast.
"""

from contextlib import contextmanager
from functools import cache
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

MPS, CPU = torch.device("mps"), torch.device("cpu")
CROSSING = ("copy_", "index", "index_put", "index_put_", "_index_put_impl_")  # may span devices
MISSING = ("eigh", "svd", "qr", "fft")  # kept off it, whatever a given macOS offers
# The host needs these results, or their sizes, before it can go on.
WAITING = ("_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "_unique2")


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def on_mps(tensor):
    return getattr(tensor.untyped_storage(), "on_mps", False)


def place(tensor, there):
    if there and (tensor.dtype == torch.float64 or tensor.is_complex()):
        raise TypeError(f"mps was given {tensor.dtype}")
    tensor.untyped_storage().on_mps = there
    return tensor


class Operations(TorchDispatchMode):
    """Checks each operation, backward ones too, and puts its results where its operands are."""

    def __init__(self):
        super().__init__()
        self.names = set()  # of those that ran on the device
        self.waits = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, operands = operation.overloadpacket.__name__, tensors((args, kwargs))
        there = any(map(on_mps, operands[:1] if name in CROSSING else operands))
        here = [t for t in operands if not on_mps(t) and t.ndim]
        if name in CROSSING[1:] and not there and any(map(on_mps, operands)):
            raise RuntimeError("a tensor on the CPU was indexed by one on mps")
        if there and here and name not in CROSSING:
            raise RuntimeError(f"{name} has operands on mps and on the CPU")
        if there and any(word in name for word in MISSING):
            raise NotImplementedError(f"{name} is not for mps")
        if any(map(on_mps, operands)) and self.waits_for(name, args):
            self.waits.append(name)
        result = operation(*args, **(kwargs or {}))
        if there and not self.leaving:
            self.names.add(name)
            for tensor in tensors(result):
                place(tensor, True)
        return result

    def waits_for(self, name, args):
        if name == "copy_":
            return on_mps(args[0]) != on_mps(args[1])
        if name in CROSSING:  # a mask's count decides a size, and an index on the host must travel
            return any(i.dtype == torch.bool or not on_mps(i) for i in tensors(args[1]))
        return name in WAITING

    leaving = False

    def carry(self, tensor, there, dtype=None):
        self.waits.append("a move")
        self.leaving = True
        moved = tensor.clone()
        self.leaving = False
        return place(moved.to(dtype or tensor.dtype), there)


class Move(torch.autograd.Function):
    """A move between the devices, whose gradient travels back."""

    @staticmethod
    def forward(ctx, tensor, operations, there):
        ctx.operations, ctx.there = operations, there
        return operations.carry(tensor, there)

    @staticmethod
    def backward(ctx, gradient):
        return ctx.operations.carry(gradient, not ctx.there), None, None


class Devices(TorchFunctionMode):
    """Answers `.device`, and carries out moves and `device="mps"`."""

    def __init__(self, operations):
        super().__init__()
        self.operations = operations

    def move(self, tensor, device, dtype, copy):
        there = on_mps(tensor) if device is None else device.type == "mps"
        if there == on_mps(tensor):
            return tensor.to(dtype=dtype or tensor.dtype, copy=copy)
        if tensor.requires_grad and torch.is_grad_enabled():
            return Move.apply(tensor, self.operations, there).to(dtype or tensor.dtype)
        return self.operations.carry(tensor, there, dtype)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        if name == "__get__" and isinstance(args[0], Tensor) and on_mps(args[0]):
            answers = {"device": MPS, "is_cpu": False, "is_mps": True}
            if (asked := getattr(function.__self__, "__name__", "")) in answers:
                return answers[asked]
        if name in ("numpy", "__array__") and on_mps(args[0]):
            raise TypeError("NumPy cannot read mps")
        if name in ("tolist", "new_tensor") and on_mps(args[0]):
            self.operations.waits.append(name)
        if name == "cpu":
            return self.move(args[0], CPU, None, False)
        if function is Tensor.to:
            copy, rest = kwargs.pop("copy", False), args[1:]
            if rest and isinstance(rest[0], Tensor):
                rest = (MPS if on_mps(rest[0]) else rest[0].device, rest[0].dtype)
            device, dtype, *_ = torch._C._nn._parse_to(*rest, **kwargs)
            return self.move(args[0], device, dtype, copy)
        if name in ("__deepcopy__", "new_tensor") and on_mps(args[0]):
            return place(function(*args, **kwargs), True)
        if name not in ("device", "_parse_to") and str(kwargs.get("device")).startswith("mps"):
            if name in ("tensor", "as_tensor"):
                self.operations.waits.append(name)
            made = function(*args, **kwargs | {"device": CPU})
            return tree_map(lambda t: place(t, True), made)
        return function(*args, **kwargs)


@contextmanager
def pretend_mps():
    """Yields the `Operations`, with their `names` and their `waits`."""
    operations = Operations()
    # Cached like the real one, since torch's compiler unwraps it when it is first imported.
    available = mock.patch.object(torch.backends.mps, "is_available", cache(lambda: True))
    with available, operations, Devices(operations):
        yield operations
