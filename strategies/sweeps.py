"""The inputs that are few enough to try in full: narrow dtypes' bit patterns, and midpoints."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from zerodim.reference.case import Case, Ref, Step, TensorInput
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, NUMERIC, DType
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import last_place
from zerodim.strategies.boundaries import around, held_by
from zerodim.strategies.feed import Context
from zerodim.strategies.tensors import background, dense, tensor_of

LENGTHS = (1, 3)
"""A destination of one element has a path of its own, and any other takes the general one."""
_EXTRACTIONS = {"item": ".item()", **{name: name for name in ("int", "float", "complex", "bool")}}
_CHUNK = 4096


class Sweep(NamedTuple):
    """One call, to be made on each of many values."""

    call: str
    source: DType
    units: tuple[bytes, ...]
    """The values as stored, so that a NaN keeps its payload."""
    as_number: bool = False
    """Whether a value is passed as a Python number, or else as a zero-dim tensor."""
    destination: DType | None = None

    def blank(self, length: int) -> TensorInput:
        assert self.destination
        return tensor_of(self.destination, dense(length), background(self.destination)[:1])

    def holding(self, data: bytes, *shape: int) -> TensorInput:
        """A zero-dim tensor or a vector of the source dtype."""
        quantization = (0.25, 3) if self.source.is_quantized else None
        strides = (1,) * len(shape)
        return TensorInput(self.source.name, data, shape, strides, quantization=quantization)

    def case(self, unit: bytes, length: int) -> Case:
        """The ordinary case for one of the values."""
        value = self.holding(unit)
        if not self.destination:
            return Case((value,), (Step(self.call, (Ref(0),)),))
        if self.as_number:
            step = Step(self.call, (Ref(0), _quiet(self.source.unpack(unit))))
            return Case((self.blank(length),), (step,))
        return Case((self.blank(length), value), (Step(self.call, (Ref(0), Ref(1))),))


def _quiet(number: complex) -> complex:
    """Source text has only one NaN."""
    return number if number == number else math.nan


def _is_narrow(dtype: DType) -> bool:
    return not dtype.is_opaque and dtype.size <= 2


def _rounds_narrowly(dtype: DType) -> bool:
    return dtype.is_inexact and dtype.form.bits <= 16


@cache
def patterns(dtype: DType) -> tuple[bytes, ...]:
    count = 2 if dtype.is_bool else 256**dtype.size
    return tuple(code.to_bytes(dtype.size, "little") for code in range(count))


def midpoints(form: FloatFormat, carrier: DType) -> tuple[bytes, ...]:
    """Each tie, that of overflow included, with its neighbours in float64 and in float32."""
    below = map(form.magnitude, range(form.largest_code + 1))
    ties = (number + last_place(number, form) / 2 for number in below)
    near = (sign * number for tie in ties for number in around(tie) for sign in (1, -1))
    return tuple(carrier.pack(number) for number in near if held_by(carrier, number) == number)


def sweeps_of(op: str, context: Context) -> Iterator[Sweep]:
    for whole in _whole_sweeps(op, context):
        for start in range(0, len(whole.units), _CHUNK):
            yield whole._replace(units=whole.units[start : start + _CHUNK])


def _whole_sweeps(op: str, context: Context) -> Iterator[Sweep]:
    dtype = context.dtype
    if op in _EXTRACTIONS and _is_narrow(dtype):
        yield Sweep(_EXTRACTIONS[op], dtype, patterns(dtype))
    if op != "fill_" or dtype.is_opaque:
        return
    for source in filter(_is_narrow, context.among(NUMERIC)):
        for as_number in (True,) if dtype.is_quantized else (True, False):
            yield Sweep(".fill_()", source, patterns(source), as_number, dtype)
    if _rounds_narrowly(dtype):
        doubles = midpoints(dtype.form, FLOAT64)
        yield Sweep(".fill_()", FLOAT64, doubles, True, dtype)
        yield Sweep(".fill_()", FLOAT64, doubles, False, dtype)
        yield Sweep(".fill_()", FLOAT32, midpoints(dtype.form, FLOAT32), False, dtype)


def swept(op: str, dtype: DType) -> str:
    """What the sweeps of a cell try in full."""
    if op in _EXTRACTIONS and _is_narrow(dtype):
        return "every bit pattern"
    if op != "fill_" or dtype.is_opaque:
        return ""
    ties = " and every rounding midpoint with its neighbours" if _rounds_narrowly(dtype) else ""
    carriers = "as a number" if dtype.is_quantized else "as a number and as a zero-dim tensor"
    return (
        f"every bit pattern of each numeric dtype of 16 bits or fewer{ties}, "
        f"{carriers}, into one element and into three"
    )
