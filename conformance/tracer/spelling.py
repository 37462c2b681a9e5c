"""From a function that PyTorch is given, and its arguments, to the terms of a case."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import torch

from zerodim.reference.case import TARGET, Argument, ListOf, NumpyScalar, Slice, Step, Symbol
from zerodim.reference.source.calls import FUNCTIONS, OPERATORS, STATEMENTS

MOST_ITEMS = 4096

_SYMBOLS = {function.__name__.rstrip("_"): name for name, function in FUNCTIONS.items()}
_SYMBOLS.update(getitem="[]", setitem="[]=", invert="~x", div="/")
_BINARY = {name: symbol for name, symbol in _SYMBOLS.items() if symbol in OPERATORS}
_SYMBOLS.update({f"i{name}": f"{symbol}=" for name, symbol in _BINARY.items()})
_REFLECTED = {f"r{name}": symbol for name, symbol in _BINARY.items()}
_VIEWS = ("real", "imag", "T", "mT")
_CONVERSIONS = ("int", "float", "bool", "complex")
_IDLE: dict[str, Sequence[Any]] = {
    "layout": (None, torch.strided),
    "pin_memory": (None, False),
    "non_blocking": (False, True),
}
_IDLE.update(generator=(None,), memory_format=(None, torch.preserve_format))
_IDLE.update(out=(None,), requires_grad=(False, True), device=(None,), dtype=(None,))
_PLAIN = (bool, int, float, complex, str, type(None), type(...))


class Untraceable(Exception):
    """Its text is the reason, which follows a count of calls in the summary."""


class Shortfall(Untraceable):
    """The call was due to be recorded, so the trace is incomplete without it."""


@lru_cache(4096)
def spelling_of(function: Any) -> tuple[str, bool]:
    """The call as a step has it, and whether to swap its operands."""
    name = getattr(function, "__name__", "")
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return f"torch.ops.{function}", False
    if name == "__get__" and (attribute := getattr(function.__self__, "__name__", "")) in _VIEWS:
        return f".{attribute}", False
    owner = getattr(function, "__module__", None) or ""
    is_operator = owner == "_operator"
    if is_operator or name.startswith("__"):
        bare = name.strip("_")
        if bare in _REFLECTED and bare not in _SYMBOLS:
            return _REFLECTED[bare], True
        return _SYMBOLS.get(bare) or (bare if bare in _CONVERSIONS else name), False
    if owner == "torch._tensor" or getattr(function, "__qualname__", "").startswith(
        ("TensorBase.", "_TensorBase.", "Tensor.")
    ):
        return f".{name}()", False
    if owner == "torch.nn.init":
        return f"{owner}.{name}", False
    if owner in ("torch.nn.functional", "torch._C._nn"):
        # F.logsigmoid is called log_sigmoid, and torch._C._nn.mse_loss is not F.mse_loss.
        public = [key for key, value in vars(torch.nn.functional).items() if value is function]
        return f"F.{max(public)}" if public else f"{owner}.{name}", False
    if owner.startswith("torch._C._") and "_" in name:
        return f"torch.{name.replace('_', '.', 1)}", False
    return f"torch.{name}" if owner in ("torch", "torch.functional") else f"{owner}.{name}", False


def tensors_in(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, (list, tuple)) and len(value) <= MOST_ITEMS:
            yield from tensors_in(value)


def step_of(
    call: str, args: Sequence[Any], kwargs: Mapping[str, Any], refer: Callable[[Any], Argument]
) -> Step:
    """`refer` gives the variable for a tensor, or for whatever else stands for one."""
    if call.startswith("torch.nn.init.") and "tensor" in kwargs:
        args, kwargs = (
            [kwargs["tensor"]],
            {key: value for key, value in kwargs.items() if key != "tensor"},
        )
    named = tuple(
        (name, _device(value) if name == "device" else _argument(value, refer))
        for name, value in kwargs.items()
        if name != "_stacklevel" and not any(value is idle for idle in _IDLE.get(name, ()))
    )
    given = (
        _device(value) if call == ".to()" and type(value) is str else _argument(value, refer)
        for value in args
    )
    return Step(call, tuple(given), named)


def _device(value: Any) -> Argument:
    return "cpu" if str(value).partition(":")[0] == "cpu" else TARGET


def _argument(value: Any, refer: Callable[[Any], Argument]) -> Argument:
    kind = type(value)
    if kind in _PLAIN:
        plain: Argument = value
        return plain
    if kind in (list, tuple, torch.Size) or kind.__name__ == "immutable_list":
        if len(value) > MOST_ITEMS:
            raise Untraceable("too large to follow")
        items = tuple(_argument(member, refer) for member in value)
        return ListOf(items) if isinstance(value, list) else items
    if kind is slice:
        return Slice(*(_argument(part, refer) for part in (value.start, value.stop, value.step)))
    if kind in (torch.dtype, torch.memory_format):
        return Symbol(str(value).rpartition(".")[2])
    if kind is torch.device:
        return _device(value)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.number, numpy.bool_)) and type(value.item()) in _PLAIN:
        return NumpyScalar(value.dtype.name, value.item())
    return refer(value)


def is_in_place(call: str, kwargs: Mapping[str, Any]) -> bool:
    """Whether the call writes its first operand. It goes by the name, which any call has."""
    name = call.removesuffix("()").split(".")[3 if call.startswith("torch.ops.") else -1]
    return call in STATEMENTS or name.endswith("_") or bool(kwargs.get("inplace"))
