"""Fixed calls for the code that a kind of tensor writes anew. They are wrapped later."""

from collections.abc import Iterator

from zerodim.reference.case import Case, Ref, Step
from zerodim.reference.numeric.dtypes import FLOAT32, INT64, DType, Number
from zerodim.reference.semantics.wrapped import ROW_REDUCTIONS
from zerodim.strategies.boundaries import INF, NAN
from zerodim.strategies.tensors import listed

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floor_divide": "//", "pow": "**"}
_NUMBERS: dict[DType, tuple[Number, ...]] = {FLOAT32: (-3.0, 0), INT64: (-3, 2.5)}
"""A negative one turns a maximum round, 0 need not keep a zero, and a float promotes."""
_EQUALS: dict[DType, tuple[Number, Number]] = {FLOAT32: (0.0, -0.0), INT64: (2, 2.0)}
"""A cache may take the second for the first."""
_X = Ref(0)


def arithmetic(op: str, dtype: DType) -> Iterator[Case]:
    """A number on either side of an operator, in its in-place form, and after an equal one."""
    if op not in _SYMBOLS or dtype not in _NUMBERS:
        return
    symbol, inputs = _SYMBOLS[op], (listed(dtype, (3, 2), (4, 0, -2, 1, 7, 8)),)
    for number in _NUMBERS[dtype]:
        yield Case(inputs, (Step(symbol, (_X, number)),))
        yield Case(inputs, (Step(symbol, (number, _X)),))
        yield Case(inputs, (Step(f"{symbol}=", (_X, number)),))
    yield Case(inputs, tuple(Step(symbol, (_X, number)) for number in _EQUALS[dtype]))


def row_reductions(op: str, dtype: DType) -> Iterator[Case]:
    """Along the ragged dimension. A padding value that is not neutral shows in the shorter row."""
    if op not in ROW_REDUCTIONS:
        return
    lasts: list[Number] = [1, 0]
    if dtype.is_float:
        lasts += [-3.0, -INF, INF, NAN]
    elif dtype.is_integer:
        lasts += [int(dtype.lowest), int(dtype.highest) - 1]
    for last in lasts:
        yield Case((listed(dtype, (3,), (1, 1, last)),), (Step(f".{op}()", (_X, 1)),))
    kept = Step(f".{op}()", (_X,), (("dim", -2), ("keepdim", True)))
    yield Case((listed(dtype, (3, 2), (1, 0, 0, 1, 1)),), (kept,))
    yield Case((listed(dtype, (4, 2), (1, 0, 0, 1, 1)),), (kept,))
