"""Tensors and storages. Both are immutable, so a step can be tried again from the same state."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from zerodim.reference import layout
from zerodim.reference.case import Contents
from zerodim.reference.latitude import Loose
from zerodim.reference.layout import Shape
from zerodim.reference.numeric.dtypes import DType

NOTHING: Mapping[Any, Any] = MappingProxyType({})


class Storage(NamedTuple):
    dtype: DType
    data: Contents
    loose: Mapping[int, tuple[DType, Loose]] = NOTHING
    """By byte offset, the elements that `data` only stands in for."""
    version: int = 0
    """A lower bound on `_version`, exact while it is 0."""
    history: Any = None
    """A `gradients.History`, if the storage requires grad."""
    origin: Any = None
    """What computed it, while it is unwritten since and the rules left that a choice."""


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
        return Tensor(self.dtype, self.storage, shape, strides, start, *self[5:])

    def broadcast_to(self, shape: Shape) -> Tensor:
        if shape == self.shape:
            return self
        return self.restride(shape, layout.broadcast_strides(self.shape, self.strides, shape))

    def toggle(self, element: Any) -> Any:
        """From a stored value to the one that a conjugate or negative view shows, and back."""
        if self.conj:
            element = element.conjugate()
        if self.neg:
            element = -element if self.dtype.is_inexact else self.dtype.wrap(-element)
        return element


class Size(tuple[int, ...]):
    """A `torch.Size`."""

    __slots__ = ()
