"""Holds a step that a person wrote to what its reference function takes."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

from zerodim.reference import interpreter
from zerodim.reference.case import NumpyScalar, Step, Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operation import CALLS
from zerodim.reference.scalars import NUMBERS
from zerodim.reference.tensor import Tensor

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "DType": (DType,),
    "Symbol": (Symbol,),
    "int": (int,),
    "float": (int, float),
    "bool": (bool,),
    "str": (str,),
    "None": (type(None),),
}
_OPTIONS = {
    "dtype": "DType | None",
    "out": "Tensor | None",
    "requires_grad": "bool",
    "memory_format": "Symbol | None",
    "device": "Any",
    "alpha": "Any",
    "rounding_mode": "str | None",
}

_COMPARABLE = (Tensor, NumpyScalar, *NUMBERS)

_signature = cache(inspect.signature)


def advance_checked(machine: Machine, step: Step) -> None:
    """Like `interpreter.advance`, but arguments that make no sense raise NotModelled."""
    name = step.call.removesuffix("()")
    args, kwargs = interpreter.arguments(machine, step)
    signature = _signature(CALLS[step.call].function)
    try:
        bound = signature.bind(machine, *args, **kwargs)
    except TypeError as error:
        raise NotModelled(f"{name} with these arguments ({error})") from None
    sizes = {"sizes", "shape", "dims"}.intersection(signature.parameters)
    if sizes and not {"size", *sizes}.intersection(bound.arguments):
        raise NotModelled(f"{name} without its {sizes.pop()}")
    if name in ("==", "!=") and any(type(part) not in _COMPARABLE for part in args):
        # Python itself answers these, by identity.
        raise NotModelled(f"{name} on other than numbers and tensors")
    for parameter, value in list(bound.arguments.items())[1:]:
        declared = signature.parameters[parameter]
        given = value if declared.kind is declared.VAR_KEYWORD else {parameter: value}
        for key, part in given.items():
            annotation = _OPTIONS.get(key, "") if given is value else declared.annotation
            if not _matches(part, annotation):
                raise NotModelled(f"{name} with this value for `{key}`")
    try:
        interpreter.advance(machine, step)
    except (TypeError, AttributeError, OverflowError, MemoryError) as error:
        # Arguments declared `Any` reach the function unchecked.
        raise NotModelled(f"{name} with these arguments ({error})") from None


def _matches(value: Any, annotation: str) -> bool:
    if annotation == "list[Tensor]":
        return type(value) in (list, tuple) and all(type(part) is Tensor for part in value)
    options = annotation.split(" | ")
    return annotation == "Any" or any(type(value) in _TYPES.get(option, ()) for option in options)
