"""The types in which an operation declares its arguments, and the signature read from them."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from types import UnionType
from typing import Annotated, NamedTuple, Union, get_args, get_origin, get_type_hints

from zerodim.reference.case import NumpyScalar, Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import NUMBERS, DType, Number
from zerodim.reference.tensor import Size, Tensor, Value


class Takes(Enum):
    """A kind of argument, under the name that it has in PyTorch's schemas."""

    TENSOR = "Tensor"
    TENSORS = "Tensor[]"
    SCALAR = "Scalar"
    SCALARS = "Scalar[]"
    INT = "int"
    INTS = "int[]"
    FLOAT = "float"
    BOOL = "bool"
    STR = "str"
    DTYPE = "ScalarType"
    DEVICE = "Device"
    MEMORY_FORMAT = "MemoryFormat"
    NONE = "None"
    ANYTHING = "Any"

    def holds(self, value: Value) -> bool:
        if self.value.endswith("[]"):
            item = Takes(self.value.removesuffix("[]"))
            return type(value) in (list, tuple, Size) and all(map(item.holds, value))
        return self not in _CLASSES or type(value) in _CLASSES[self]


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
_JUDGED = frozenset({Takes.SCALAR, Takes.INTS})
"""An operation itself reads these, and refuses what is none."""


class Output(NamedTuple):
    """Where a result goes. An operation that takes one as `out` has every form."""

    tensor: Tensor | None = None
    in_place: bool = False


Scalar = Annotated[Number | NumpyScalar | Tensor, Takes.SCALAR]
"""A Python or NumPy number, or a zero-dim tensor that stands for one."""
Either = Tensor | Scalar
"""A tensor of any shape, or a scalar."""
Dim = Annotated[int, Takes.INT]
Ints = Annotated[int | Sequence[int], Takes.INTS]
"""Sizes or dimensions. One alone stands for a sequence of one."""
Placement = Annotated[object, Takes.DEVICE]
"""A `device` argument."""

_TENSOR_OPTIONS = {
    "dtype": DType | None,
    "device": Placement,
    "requires_grad": bool,
    "out": Tensor | None,
    "memory_format": Symbol | None,
}
"""What `**options` stands for."""


def _kinds(annotation: object) -> frozenset[Takes]:
    origin, parts = get_origin(annotation), get_args(annotation)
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


class Signature:
    """Of a function whose first argument is the machine."""

    def __init__(self, function: Callable[..., Value]) -> None:
        hints = get_type_hints(function, include_extras=True)
        _, *parameters = inspect.signature(function).parameters.values()
        if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
            hints |= _TENSOR_OPTIONS
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters[-1:] = (inspect.Parameter(name, keyword) for name in _TENSOR_OPTIONS)
        self.takes = {each.name: _kinds(hints[each.name]) for each in parameters}
        self.positional = [each.name for each in parameters if each.kind <= each.VAR_POSITIONAL]
        self._variadic = [each.name for each in parameters if each.kind is each.VAR_POSITIONAL]
        self.keywords = frozenset(self.takes).difference(self._variadic)
        self._python = inspect.Signature(
            [
                each.replace(default=None) if each.kind is each.KEYWORD_ONLY else each
                for each in parameters
            ]
        )

    def bind(
        self, args: Sequence[Value], kwargs: Mapping[str, Value]
    ) -> Iterator[tuple[str, Value]]:
        """Each argument with the name of its parameter."""
        try:
            bound = self._python.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise NotModelled(f"with these arguments ({error})") from None
        for name, given in bound.items():
            yield from ((name, value) for value in (given if name in self._variadic else [given]))

    def check(self, args: Sequence[Value], kwargs: Mapping[str, Value]) -> None:
        """Raises NotModelled, with words that follow the name of the call."""
        bound = list(self.bind(args, kwargs))
        for name in self._variadic:
            if Takes.INTS in self.takes[name] and not dict(bound).keys() & {name, "size"}:
                raise NotModelled(f"without its {name}")
        for name, value in bound:
            if not any(kind in _JUDGED or kind.holds(value) for kind in self.takes[name]):
                raise NotModelled(f"with this value for `{name}`")
