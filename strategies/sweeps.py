"""The inputs that are few enough to try in full: narrow dtypes' bit patterns, and midpoints."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

from zerodim.reference.case import Argument, Case, Ref, Step, TensorInput
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, NUMERIC, DType
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import last_place
from zerodim.strategies.boundaries import around, held_by
from zerodim.strategies.feed import Context
from zerodim.strategies.grids import Grid, Row
from zerodim.strategies.tensors import background, dense, tensor_of

_EXTRACTIONS = {"item": ".item()", **{name: name for name in ("int", "float", "complex", "bool")}}
_CHUNK = 4096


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


def sweeps_of(op: str, context: Context) -> Iterator[Grid]:
    dtype = context.dtype
    if op in _EXTRACTIONS and _is_narrow(dtype):
        row = Row(Case((None,), (Step(_EXTRACTIONS[op], (Ref(0),)),)), 0)
        # It writes nothing, so none of its calls is for the fast path.
        for grid in _grids([row], dtype, patterns(dtype), False):
            yield grid._replace(wanted=0)
    if op != "fill_" or dtype.is_opaque:
        return
    rows = fill_rows(dtype)
    for source in filter(_is_narrow, context.among(NUMERIC)):
        for as_number in (True,) if dtype.is_quantized else (True, False):
            yield from _grids(rows, source, patterns(source), as_number)
    if _rounds_narrowly(dtype):
        for source, as_number in ((FLOAT64, True), (FLOAT64, False), (FLOAT32, False)):
            yield from _grids(rows, source, midpoints(dtype.form, source), as_number)


def fill_rows(dtype: DType) -> list[Row]:
    """A destination of one element has a path of its own, and any other takes the general one."""
    blanks = (tensor_of(dtype, dense(length), background(dtype)[:1]) for length in (1, 3))
    return [Row(Case((blank, None), (Step(".fill_()", (Ref(0), Ref(1))),)), 1) for blank in blanks]


def _grids(
    rows: list[Row], source: DType, units: Sequence[bytes], as_number: bool
) -> Iterator[Grid]:
    def value(unit: bytes) -> Argument:
        if not as_number:
            # As stored, so that a NaN keeps its payload.
            quantization = (0.25, 3) if source.is_quantized else None
            return TensorInput(source.name, unit, quantization=quantization)
        number = source.unpack(unit)
        return number if number == number else math.nan  # Source text has only one.

    for start in range(0, len(units), _CHUNK):
        yield Grid(list(map(value, units[start : start + _CHUNK])), rows, len(rows), whole=True)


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
