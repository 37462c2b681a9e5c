"""What a fault is, and the little that their definitions share. Listing them needs no torch."""

import importlib
from collections.abc import Callable
from typing import NamedTuple


class _Deferred:
    def __getattr__(self, name):
        setattr(self, name, getattr(importlib.import_module("torch"), name))
        return getattr(self, name)


torch = _Deferred()


class Fault(NamedTuple):
    name: str
    family: str
    kernel: str
    """An overload of `aten`."""
    key: str
    when: Callable
    """Takes the kernel's arguments. Where it is false, the sound kernel runs."""
    instead: Callable
    """Takes the sound kernel, and then its arguments."""

    @property
    def target(self):
        return next((name.lower() for name in ("Meta", "CUDA") if self.key.endswith(name)), "cpu")

    def on_cuda(self):
        return self._replace(key=self.key.replace("CPU", "CUDA"))


FAULTS = {}


def fault(family, kernel, when, key="CPU"):
    def register(instead):
        assert instead.__name__ not in FAULTS, instead.__name__
        FAULTS[instead.__name__] = Fault(instead.__name__, family, kernel, key, when, instead)
        return instead

    return register


def of(tensor, *dtypes):
    return isinstance(tensor, torch.Tensor) and str(tensor.dtype)[len("torch.") :] in dtypes


def is_integer(tensor):
    return of(tensor, "uint8", "int8", "int16", "int32", "int64")


def is_float(tensor):
    return of(tensor, "float16", "bfloat16", "float32", "float64")


def is_real(value):
    return type(value) in (int, float)


def is_negative_zero(value):
    return repr(value) == "-0.0"


def number_in(operand):
    """A Python number or a zero-dim tensor as a number, and None for any other operand."""
    if not isinstance(operand, torch.Tensor):
        return operand
    return None if operand.dim() or operand.is_quantized else operand.item()


def as_float32(value):
    return torch.tensor(value, dtype=torch.float64).float().item()


def run_of(tensor, start, count):
    """`count` adjacent elements of the storage, from `start` past the tensor's first."""
    return tensor.as_strided((count,), (1,), tensor.storage_offset() + start)


def room_after(tensor):
    """The elements of the storage from the tensor's first on."""
    return tensor.untyped_storage().nbytes() // tensor.element_size() - tensor.storage_offset()


def has_gaps(tensor):
    span = 1 + sum(
        (size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )
    return 0 < tensor.numel() < span
