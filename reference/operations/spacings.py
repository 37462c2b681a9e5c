"""A given number of points between two ends: linspace and logspace."""

import cmath
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

from zerodim.reference.allowed import ANYTHING, Element, Near, from_parts, one_of
from zerodim.reference.arithmetic.formulas import grain_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import ARITHMETIC, DType, Number
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat
from zerodim.reference.numeric.rounding import Real
from zerodim.reference.operations.factories import dtype_told, from_size
from zerodim.reference.operations.fills import fill_number
from zerodim.reference.operations.ranges import FRACTIONS, require_few, sequence_of
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, agreement, documented, rule, standard
from zerodim.reference.semantics import support
from zerodim.reference.semantics.bounds import between, near
from zerodim.reference.semantics.coefficients import coefficient
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.semantics.promotion import dtype_of_number
from zerodim.reference.semantics.scalars import as_number
from zerodim.reference.signature import Scalar, tensor_options
from zerodim.reference.tensor import Tensor, Value

SPACING = Latitude(
    "range.spacing",
    "A point between the ends is exact if the step is, and otherwise within 4 epsilons of the "
    "larger end. For integers those are of a double, or on a device of float32. Nothing is "
    "specified if the distance between the ends is not finite in the dtype. logspace has the "
    "powers of such points, to within 4 epsilons, and is unspecified for a base that is not "
    "positive and finite. A single power that does not fit may be refused, as by a fill.",
    standard("The documented formula adds multiples of a step, which IEEE 754 rounds."),
)

Span = tuple[Fraction, Fraction]


def _spans(start: float, end: float, count: int, form: FloatFormat) -> list[Span]:
    """The least and the greatest value of each point."""
    first, last = Fraction(start), Fraction(end)
    step, reach = (last - first) / max(count - 1, 1), max(abs(first), abs(last))
    is_binary = not step.denominator & (step.denominator - 1)
    finest = grain_of(first, step) if is_binary else 0
    is_exact = finest >= form.smallest and reach * Fraction(form.epsilon) <= finest
    error = 0 if is_exact else 4 * Fraction(form.epsilon) * reach + count * Fraction(form.smallest)
    points = (first + at * step for at in range(count))
    return [(point - error, point + error) for point in points]


def _integer_between(machine: Machine, low: Real, high: Real, dtype: DType) -> Element:
    if not dtype.lowest - 1 < low <= high < dtype.highest + 1:
        return ANYTHING
    least, greatest = math.trunc(low), math.trunc(high)
    if greatest - least < 2:
        return one_of([cast(machine, least, dtype), cast(machine, greatest, dtype)])
    return Near((least + greatest) // 2, (greatest - least + 1) // 2)


def computing_form(machine: Machine, dtype: DType) -> FloatFormat:
    return dtype.form if dtype.is_inexact else DOUBLE if step_is_on_cpu(machine) else SINGLE


def _is_spanned(start: Number, end: Number, dtype: DType) -> bool:
    gap = end - start
    largest = dtype.form.largest if dtype.is_inexact else math.inf
    return abs(gap.real) + abs(gap.imag) < largest


@rule(
    "range.linspace",
    "linspace has evenly spaced points. The first is its start and the last is its end, each "
    "checked against the dtype. A zero-dim tensor gives its value and not its dtype.",
    documented("The documentation of torch.linspace."),
)
def evenly(machine: Machine, start: Number, end: Number, count: int, dtype: DType) -> list[Element]:
    machine.apply(SPACING)
    if count < 2:
        return [cast(machine, start, dtype)] * count
    if not _is_spanned(start, end, dtype):
        return [ANYTHING] * count
    if dtype.is_complex:
        reals = evenly.right(machine, start.real, end.real, count, dtype.real)
        imags = evenly.right(machine, start.imag, end.imag, count, dtype.real)
        return list(map(from_parts, reals, imags))
    spans = _spans(start.real, end.real, count, computing_form(machine, dtype))
    spans[0], spans[-1] = ((Fraction(point.real),) * 2 for point in (start, end))
    if dtype.is_inexact:
        return [between(*span, dtype.form) for span in spans]
    return [_integer_between(machine, *span, dtype) for span in spans]


@rule(
    "range.logspace",
    "logspace has the powers of its base by the points of linspace. They are cast to the dtype.",
    documented("The documentation of torch.logspace."),
)
def powers(
    machine: Machine, start: Number, end: Number, count: int, dtype: DType, base: float
) -> list[Element]:
    machine.apply(SPACING)
    end = end if count > 1 else start
    if not (0 < base < math.inf and _is_spanned(start, end, dtype)):
        machine.tainted = True
        return [ANYTHING] * count
    form = computing_form(machine, dtype)
    reals = _spans(start.real, end.real, count, form)
    if dtype.is_complex:
        spans = zip(reals, _spans(start.imag, end.imag, count, form), strict=True)
        points = [_complex_power(base, *span, dtype) for span in spans]
        machine.tainted |= points == [ANYTHING]
        return points
    found = []
    for span in reals:
        least, greatest = sorted(ieee.power(base, _as_double(exponent)) for exponent in span)
        low, high = least * (1 - 4 * form.epsilon), greatest * (1 + 4 * form.epsilon)
        is_beyond = high > (form.largest if dtype.is_inexact else dtype.highest)
        if is_beyond and count == 1 and machine.takes(SPACING):
            machine.reject(SPACING, Cause.OVERFLOW, f"the power does not fit {dtype.name}")
        if dtype.is_inexact:
            found.append(
                between(min(low, form.largest) - form.smallest, high + form.smallest, form)
            )
        else:
            found.append(_integer_between(machine, low, high, dtype))
    return found


def _as_double(number: Fraction) -> float:
    return float(max(min(number, Fraction(DOUBLE.largest)), Fraction(-DOUBLE.largest)))


def _complex_power(base: float, real: Span, imag: Span, dtype: DType) -> Element:
    exponent = complex(_as_double(sum(real) / Fraction(2)), _as_double(sum(imag) / Fraction(2)))
    doubt, rate = _as_double(real[1] - real[0] + imag[1] - imag[0]), abs(math.log(base)) + 1
    size = abs(exponent.real) + abs(exponent.imag)
    error = rate * (doubt + 4 * dtype.form.epsilon * (size + 1))
    if error > 0.1 or exponent.real * math.log(base) > math.log(dtype.form.largest) - 1:
        return ANYTHING
    power = cmath.exp(exponent * math.log(base))
    return near(power, error * abs(power) + 2 * dtype.form.smallest, dtype)


@rule(
    "range.ends",
    "linspace and logspace compute from their ends as they are given, or as the dtype holds them, "
    "whatever the number of steps.",
    agreement("The first point of a longer range is the only point of a range of one."),
)
def keeps_fractions(machine: Machine, count: int, dtype: DType) -> bool:
    # The bound of logspace allows for exponents that are rounded to a float dtype.
    return (dtype.is_inexact and machine.operation == "logspace") or machine.takes(FRACTIONS)


def _spaced(
    machine: Machine,
    ends: Sequence[Scalar],
    count: int,
    points: Callable[[Number, Number, DType], list[Element]],
    given: dict[str, Value],
) -> Tensor:
    if any(type(end) is Tensor and not end.on_cpu for end in ends) and "device" not in given:
        raise NotModelled("ends on a device, without `device`")
    start, end = (as_number(machine, end) for end in ends)
    natural = dtype_of_number(machine, 1j if complex in (type(start), type(end)) else 1.0)
    options = tensor_options(given)
    dtype = dtype_told(options) or natural
    if count < 0:
        raise Refusal(evenly, Cause.ANY, "the number of steps is negative")
    require_few(count)
    support.require(machine, dtype, ARITHMETIC)
    is_linear, last = machine.operation == "linspace", coefficient(machine, end, dtype, count > 1)
    if is_linear and count == 1 and not (type(start) is complex and not dtype.is_complex):
        return from_size(machine, partial(fill_number, number=start), (1,), dtype, options)
    first = coefficient(machine, start, dtype, count > 1)
    is_changed = (first, last) != (start, end) and not machine.refusals
    if is_changed and keeps_fractions(machine, count, dtype):
        first, last = (point if dtype.is_complex else point.real for point in (start, end))
    return sequence_of(machine, count, dtype, lambda: points(first, last, dtype), options)


@handwritten("linspace", "construct", evenly)
def linspace(machine: Machine, start: Scalar, end: Scalar, steps: int, **options: Value) -> Tensor:
    def points(first: Number, last: Number, dtype: DType) -> list[Element]:
        return evenly(machine, first, last, steps, dtype)

    return _spaced(machine, (start, end), steps, points, options)


@handwritten("logspace", "construct", powers)
def logspace(
    machine: Machine, start: Scalar, end: Scalar, steps: int, base: float = 10.0, **options: Value
) -> Tensor:
    def points(first: Number, last: Number, dtype: DType) -> list[Element]:
        return powers(machine, first, last, steps, dtype, float(base))

    return _spaced(machine, (start, end), steps, points, options)
