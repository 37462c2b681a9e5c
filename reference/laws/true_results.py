"""Hands the tensors and the numbers of a call that is not pointwise to its formula."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas import values
from zerodim.reference.formulas.arrays import Array, NoFormula
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import FORMULAS, Over, Written
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, observed
from zerodim.reference.semantics import memory
from zerodim.reference.signature import Takes
from zerodim.reference.tensor import Tensor, Value

MOST_ELEMENTS = 256

MODERATE = Latitude(
    "formula.moderate",
    f"The formula of an operator that is not pointwise covers real tensors of up to "
    f"{MOST_ELEMENTS} elements. Each element and number must be 0, or lie between the fourth root "
    "of the greatest float32 (float64 for that dtype) and its reciprocal. Only the order of a "
    "norm may be infinite, and only `eps` smaller. Each step may be rounded to the narrowest dtype "
    "of the call.",
    observed(
        "No document says in which order these sum and scale, and beyond that range it decides "
        "what overflows. Many have no kernel of their own, and round after each step."
    ),
)
_ORDERS = ("p", "ord")


class TrueResults(NamedTuple):
    """An empty sequence stands for a tensor on which the formula has no opinion."""

    outputs: Sequence[Sequence[Interval]] = ()
    operands: Mapping[str, Sequence[Interval]] = {}
    """By parameter, what the call writes there."""

    def of_output(self, at: int, count: int, dtype: DType) -> list[Element] | None:
        """None unless the formula bounds each of `count` elements."""
        return _elements(self.outputs[at] if at < len(self.outputs) else (), count, dtype)

    def of_operand(self, name: str, count: int, dtype: DType) -> list[Element] | None:
        return _elements(self.operands.get(name, ()), count, dtype)


def true_results(machine: Machine, call: BoundCall, dtypes: Sequence[DType]) -> TrueResults:
    """`dtypes` are those of the results."""
    formula = FORMULAS.get((call.operator.name, Over.ARRAYS))
    given = [*dtypes, *(tensor.dtype for tensor in call.tensors.values())]
    formats = [dtype.form for dtype in given if dtype.is_float]
    if not (formula and formats) or any(dtype.is_complex for dtype in given):
        return TrueResults()
    form = max(formats, key=lambda form: form.epsilon)
    machine.apply(MODERATE)
    try:
        arguments = {
            "input" if name == "self" else name: _read(machine, call, name, value, form)
            for name, value in call.arguments.items()
        }
        found = formula.function(**arguments)
    except NoFormula:
        return TrueResults()
    machine.apply(formula.rule)
    outputs, operands = found if isinstance(found, Written) else (found, {})
    parts = outputs if isinstance(outputs, tuple) else (outputs,)
    return TrueResults([part or () for part in parts], operands)


def _read(machine: Machine, call: BoundCall, name: str, value: Value, form: FloatFormat) -> object:
    if type(value) is Tensor:
        if value.numel > MOST_ELEMENTS:
            raise NoFormula
        numbers = [_moderate(number.real, form) for number in memory.read(machine, value)]
        return Array(value.shape, [_held(number, form) for number in numbers])
    takes = call.overload.by_name[name].takes
    if isinstance(value, list | tuple) and takes & {Takes.SCALARS, Takes.TENSORS}:
        return [_read(machine, call, name, item, form) for item in value]
    if isinstance(value, complex):
        raise NoFormula
    if isinstance(value, int | float) and takes & {Takes.SCALAR, Takes.SCALARS, Takes.FLOAT}:
        if name == "eps" and working(form).smallest_normal < value < 1:
            return float(value)
        return value if name in _ORDERS and math.isinf(value) else _moderate(value, form)
    return value


def _moderate(number: float, form: FloatFormat) -> float:
    most = working(form).largest ** 0.25
    if number and not 1 / most < abs(number) < most:
        raise NoFormula
    return float(number)


def _held(number: float, form: FloatFormat) -> Interval:
    """A wider operand may be cast first."""
    is_held = round_to(number, form) == number
    return Interval.exactly(number, form) if is_held else Interval.rounded(number, form)


def _elements(intervals: Sequence[Interval], count: int, dtype: DType) -> list[Element] | None:
    if not count:
        return []
    if len(intervals) != count or not dtype.is_float:
        return None
    found = [values.bounded(interval, dtype.form) for interval in intervals]
    return None if None in found else [element for element in found if element is not None]
