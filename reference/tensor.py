"""Tensors and storages. Both are immutable, so a step can be tried again from the same state."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import EllipsisType, MappingProxyType
from typing import Any, NamedTuple, NoReturn, TypeAlias, TypeGuard, final  # noqa: TID251

from zerodim.reference.allowed import Element, Loose
from zerodim.reference.case import Contents, NumpyScalar, Symbol, window_of
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.layout import Shape

NOTHING: Mapping[Any, NoReturn] = MappingProxyType({})
"""An empty mapping, which fits any type of keys and values."""


class Slope(NamedTuple):
    value: complex
    error: float = 0.0
    """How far rounding may have moved it. Infinite where the slope is unspecified."""


Lane = tuple[int, int]
"""A leaf's storage and a byte offset in it, or a link's storage and a position."""
Tangent = Mapping[Lane, Slope]


@final
class Saved(NamedTuple):
    """A tensor as a call found or left it, in row-major order."""

    dtype: DType
    shape: Shape
    on_cpu: bool
    elements: Sequence[Element]
    tangents: Sequence[Tangent] = ()
    """If it requires grad."""


class Link(NamedTuple):
    """A call between the leaves and a result, whose slopes are found when a gradient is read."""

    call: str
    arguments: Mapping[str, Saved | Value]
    by_position: int
    """How many of the arguments were given so."""
    result: Saved
    in_place: bool

    @property
    def operands(self) -> list[Saved]:
        return [value for value in self.arguments.values() if type(value) is Saved]

    @property
    def tracked(self) -> dict[str, Saved]:
        arguments = self.arguments.items()
        return {name: own for name, own in arguments if type(own) is Saved and own.tangents}


class Differentiated(NamedTuple):
    """A call, with the dtypes of one operand that requires grad and of the result."""

    op: str
    operand: DType
    result: DType
    kinds: tuple[type, ...]
    """Of all its arguments."""


class History(NamedTuple):
    """How the elements of a storage depend on the leaves that require grad."""

    leaves: frozenset[int]
    """With the storages of the links."""
    lanes: Mapping[int, Tangent] = NOTHING
    saved: frozenset[tuple[int, int]] = frozenset()
    """The storages that the backward pass may read, each with its version at the time."""
    trail: frozenset[Differentiated] = frozenset()
    """The calls on the way from the leaves."""
    open: frozenset[Lane] = frozenset()
    """The lanes that have had an unspecified slope on that way."""
    leaf: Tensor | None = None
    grad: Tensor | None = None
    root: Tensor | None = None
    """Of a leaf, a copy of what backward was called on, until its gradient is first read."""
    link: Link | None = None
    """If the storage only stands for the result of one. Its lanes are positions in that."""


class Storage(NamedTuple):
    dtype: DType
    data: Contents
    loose: Mapping[int, tuple[DType, Loose]] = NOTHING
    """By byte offset, the elements that `data` only stands in for."""
    version: int = 0
    """A lower bound on `_version`, exact while it is 0."""
    history: History | None = None
    """If the storage requires grad."""


@final
class Tensor(NamedTuple):
    dtype: DType
    storage: int
    shape: Shape
    strides: Shape
    offset: int = 0
    on_cpu: bool = True
    conj: bool = False
    neg: bool = False
    quantization: tuple[float, int] | None = None
    detached: bool = False

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    @property
    def offsets(self) -> Sequence[int]:
        return layout.offsets(self.shape, self.strides, self.offset)

    @property
    def footprint(self) -> Sequence[int]:
        """The offsets in whichever order is cheapest."""
        if layout.is_dense(self.shape, self.strides):
            return range(self.offset, self.offset + math.prod(self.shape))
        return self.offsets

    @property
    def is_lazy(self) -> bool:
        """Whether it is a conjugate or a negative view."""
        return self.conj or self.neg

    @property
    def is_contiguous(self) -> bool:
        return layout.is_contiguous(self.shape, self.strides)

    @property
    def is_dense(self) -> bool:
        return layout.is_dense(self.shape, self.strides)

    @property
    def is_expanded(self) -> bool:
        return layout.is_expanded(self.shape, self.strides)

    @property
    def overlaps_itself(self) -> bool:
        return not self.is_dense and len(set(self.offsets)) < self.numel

    def restride(self, shape: Shape, strides: Shape, offset: int | None = None) -> Tensor:
        start = self.offset if offset is None else offset
        shown = self.on_cpu, self.conj, self.neg, self.quantization, self.detached
        return Tensor(self.dtype, self.storage, shape, strides, start, *shown)

    def covers_the_same(self, other: Tensor) -> bool:
        """Whether each element of one lies where the same element of the other does."""
        same_memory = self.storage == other.storage and self.dtype is other.dtype
        return same_memory and window_of(self) == window_of(other)

    def broadcast_to(self, shape: Shape) -> Tensor:
        if shape == self.shape:
            return self
        return self.restride(shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def toggle(self, element: Number) -> Number:
        """From a stored value to the one that a conjugate or negative view shows, and back."""
        if self.conj:
            element = element.conjugate()
        if self.neg:
            element = -element if self.dtype.is_inexact else self.dtype.wrap(-int(element.real))
        return element


class Size(tuple[int, ...]):
    """A `torch.Size`."""

    __slots__ = ()


@final
class TorchDevice(NamedTuple):
    """What `Tensor.device` gives."""

    type: str

    def __repr__(self) -> str:
        return f"device({self.type!r})"


class Applied(NamedTuple):
    """One call that a function made."""

    op: str
    spelling: str
    operands: Sequence[Value]
    result: Value


@final
class Function(NamedTuple):
    """What the reference makes of a lambda."""

    apply: Callable[..., list[Applied]]
    """Takes the machine and the arguments. A refusal ends its calls."""


Value: TypeAlias = (
    Tensor
    | Function
    | Element
    | NumpyScalar
    | DType
    | TorchDevice
    | Symbol
    | str
    | slice
    | EllipsisType
    | Sequence["Value"]
    | None
)
"""What a variable holds, or an argument once its variables are looked up."""


Keywords = dict[str, Value]


def is_list_or_tuple(value: object) -> TypeGuard[Sequence[Value]]:
    """A plain one. Tensors and the other records are tuples too."""
    return type(value) in (list, tuple)


def is_tuple_of_tensors(value: object) -> TypeGuard[tuple[Tensor, ...]]:
    return type(value) is tuple and {*map(type, value)} == {Tensor}


def is_sequence(value: object) -> TypeGuard[Sequence[Value]]:
    return type(value) in (list, tuple, Size)


def flattened(values: Iterable[Value]) -> Iterator[Value]:
    """With the members of each list or tuple in its place."""
    for value in values:
        yield from value if is_list_or_tuple(value) else (value,)


def expect_tensor(value: Value) -> Tensor:
    if type(value) is not Tensor:
        raise TypeError(f"{value!r} is no tensor")
    return value


def tensors_among(values: Iterable[object]) -> list[Tensor]:
    return [value for value in values if type(value) is Tensor]


def unwrapped(value: Value) -> Value:
    """The Python number of a NumPy scalar. Any other value stays as it is."""
    return value.value if type(value) is NumpyScalar else value
