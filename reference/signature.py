"""Lists of parameters, and the types in which a model declares its own."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import UnionType
from typing import Annotated, NamedTuple, Union, get_args, get_origin

from zerodim.reference.case import NumpyScalar, Symbol
from zerodim.reference.numeric.dtypes import NUMBERS, DType, Number
from zerodim.reference.tensor import Tensor, Value, is_sequence


class Takes(Enum):
    """A kind of argument, under the name that it has in PyTorch's schemas."""

    TENSOR = "Tensor"
    TENSORS = "Tensor[]"
    SCALAR = "Scalar"
    SCALARS = "Scalar[]"
    INT = "int"
    INTS = "int[]"
    FLOAT = "float"
    FLOATS = "float[]"
    BOOL = "bool"
    BOOLS = "bool[]"
    STR = "str"
    DTYPE = "ScalarType"
    DEVICE = "Device"
    MEMORY_FORMAT = "MemoryFormat"
    NONE = "None"
    ANYTHING = "Any"

    __hash__ = object.__hash__  # Enum's own is Python code, and every call is bound by these.

    def holds(self, value: Value) -> bool:
        if item := _ITEMS.get(self):
            return is_sequence(value) and all(map(item.holds, value))
        return self not in _CLASSES or type(value) in _CLASSES[self]


NUMBER_KINDS = frozenset({Takes.SCALAR, Takes.SCALARS, Takes.FLOAT, Takes.FLOATS})
"""The kinds of a parameter that takes a number, or several."""

_ITEMS = {kind: Takes(kind.value[:-2]) for kind in Takes if kind.value.endswith("[]")}
_CLASSES: dict[Takes, tuple[type, ...]] = {
    Takes.TENSOR: (Tensor,),
    Takes.INT: (int,),
    Takes.FLOAT: (float, int),
    Takes.BOOL: (bool,),
    Takes.STR: (str,),
    Takes.DTYPE: (DType,),
    Takes.MEMORY_FORMAT: (Symbol,),
    Takes.NONE: (type(None),),
    Takes.SCALAR: NUMBERS,
}


class Parameter(NamedTuple):
    name: str
    takes: frozenset[Takes]
    has_default: bool = False
    keyword_only: bool = False
    is_written: bool = False
    is_variadic: bool = False

    @property
    def is_output(self) -> bool:
        """Whether it is `out`, under whatever name."""
        return self.is_written and self.keyword_only


@dataclass(frozen=True, eq=False)
class Overload:
    """One list of parameters: that of a schema, or that of a model's function."""

    name: str
    parameters: tuple[Parameter, ...]

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def positional(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if not parameter.keyword_only]

    @cached_property
    def keywords(self) -> frozenset[str]:
        return frozenset(name for name in self.by_name if not self.by_name[name].is_variadic)

    @cached_property
    def written(self) -> list[Parameter]:
        return [parameter for parameter in self.parameters if parameter.is_written]


class Output(NamedTuple):
    """Where a result goes: to a new tensor, to the first operand, or to an output."""

    tensor: Tensor | None = None
    in_place: bool = False


Scalar = Annotated[Number | NumpyScalar | Tensor, Takes.SCALAR]
"""A Python or NumPy number, or a zero-dim tensor that stands for one."""
Either = Tensor | Scalar
"""A tensor of any shape, or a scalar."""
Dim = Annotated[int, Takes.INT]
Ints = Annotated[int | Sequence[int], Takes.INTS]
"""Sizes or dimensions. One alone stands for a sequence of one."""
Placement = Annotated[Value, Takes.DEVICE]
"""A `device` argument."""


class TensorOptions(NamedTuple):
    """What `**options` stands for."""

    dtype: DType | None = None
    device: Placement = None
    requires_grad: bool = False
    out: Tensor | None = None
    memory_format: Symbol | None = None


def tensor_options(given: Mapping[str, Value]) -> TensorOptions:
    # Like any other argument, each has been held to its annotation by `checking.py`.
    return TensorOptions(**given)  # type: ignore[arg-type]


def _kinds(annotation: object) -> frozenset[Takes]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation is Value:
        return frozenset([Takes.ANYTHING])
    if origin in (Union, UnionType):
        return frozenset().union(*map(_kinds, parts))
    if origin is Annotated:
        return frozenset(parts[1:])
    if origin is list:
        return frozenset(Takes(f"{kind.value}[]") for kind in _kinds(parts[0]))
    if annotation is Output:
        return _kinds(Tensor | None)
    matching = (kind for kind, classes in _CLASSES.items() if classes[0] is annotation)
    return frozenset([next(matching, Takes.ANYTHING)])


def signature_of(function: Callable[..., Value]) -> Overload:
    """Of a function whose first argument is the machine, or a `partial` that leaves it so."""
    _, *declared = inspect.signature(function, eval_str=True).parameters.values()
    if declared[-1].kind is inspect.Parameter.VAR_KEYWORD:
        keyword = inspect.Parameter.KEYWORD_ONLY
        declared[-1:] = (
            inspect.Parameter(name, keyword, annotation=annotation)
            for name, annotation in TensorOptions.__annotations__.items()
        )
    parameters = (
        Parameter(
            own.name,
            _kinds(own.annotation),
            has_default=own.default is not own.empty or own.kind >= own.VAR_POSITIONAL,
            keyword_only=own.kind is own.KEYWORD_ONLY,
            is_variadic=own.kind is own.VAR_POSITIONAL,
        )
        for own in declared
    )
    return Overload("model", tuple(parameters))
