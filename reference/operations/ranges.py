"""Numbers at a given distance: arange and range."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from zerodim.reference.allowed import Element, sample
from zerodim.reference.arithmetic.formulas import Term, formula, grain_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, FLOATS, INT64, INTEGERS, DType
from zerodim.reference.operations.factories import dtype_told, from_size
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, documented, observed, rule
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.arguments import allow_overlap
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import cast, checked
from zerodim.reference.semantics.layout import MAX_ELEMENTS
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Scalar, TensorOptions, tensor_options
from zerodim.reference.tensor import Tensor, Value

MOST_INEXACT = 1 << 16
"""Elements that each need a bound of their own."""

FRACTIONS = Latitude(
    "range.fractions",
    "A range may convert its bounds to the dtype before it computes its elements, or convert each "
    "element. For integers, either truncates.",
    observed("PyTorch does the first, as NumPy's arange does. The formula gives the second."),
)
ODD_BOUNDS = Latitude(
    "range.odd-bounds",
    "arange and range may refuse an infinite step, a bound beyond float32 unless the dtype is "
    "float64, elements beyond an integer dtype, and bounds that only doubles put in order.",
    observed("CUDA computes in float32, and PyTorch refuses such a step from 2.16 on."),
)
IN_DOUBLES = Latitude(
    "range.counted-in-doubles",
    "For any dtype but int64, a range may round integer bounds to doubles to count its elements.",
    documented("The note on rounding errors in the documentation of torch.arange."),
)
ADDS_FIRST = Latitude(
    "range.one-more-in-doubles",
    "range may add one to a float quotient before it takes the floor. A quotient just below a "
    "whole number can then give one more element.",
    observed("PyTorch does. The two orders are one formula, and differ by a rounding of the sum."),
)

Bounds = Sequence[float]
"""The start, the end and the step."""


@rule(
    "construct.arange",
    "arange has ceil((end - start) / step) elements, whatever its dtype. range has the floor of "
    "that, plus one. The bounds are finite, and the step leads from one towards the other.",
    documented("The documentation of torch.arange and torch.range."),
)
def count_of(machine: Machine, bounds: Bounds, dtype: DType, inclusive: bool) -> int:
    start, end, step = bounds
    rounds = any(float(bound) != bound for bound in (*bounds, end - start)) and dtype is not INT64
    if float in map(type, bounds) or (rounds and machine.takes(IN_DOUBLES)):
        start, end, step = map(float, bounds)
    is_finite = math.isfinite(start) and math.isfinite(end)
    if not is_finite or not ((step > 0 and end >= start) or (step < 0 and end <= start)):
        raise Refusal(count_of, Cause.ANY, "the step does not lead from the start to the end")
    steps = (end - start) / step if type(step) is float else Fraction(end - start) / Fraction(step)
    if not steps < INT64.highest:
        raise Refusal(count_of, Cause.ANY, "no tensor has so many elements")
    if not inclusive:
        return math.ceil(steps)
    rounds_up = math.floor(steps + 1) > math.floor(steps) + 1
    return math.floor(steps) + 1 + (rounds_up and machine.takes(ADDS_FIRST))


@rule(
    "range.elements",
    "Element i of arange and range is start + i * step. Integers wrap. Without a dtype, arange "
    "gives int64 unless a bound is a float, and range gives the default dtype.",
    documented("The documentation of torch.arange and torch.range."),
)
def elements_of(machine: Machine, bounds: Bounds, count: int, dtype: DType) -> list[Element]:
    start, _, step = bounds
    if not dtype.is_inexact:
        if (start % 1 or step % 1) and machine.takes(FRACTIONS):
            return [cast(machine, start + at * step, dtype) for at in range(count)]
        first, stride = (sample(cast(machine, bound, INT64)) for bound in (start, step))
        return [cast(machine, first + at * stride, dtype) for at in range(count)]
    form, reach = dtype.form, abs(start) + count * abs(step)
    if reach <= min(form.largest, 2 / form.epsilon) and grain_of(start, step) >= 1:
        # A zero has the sign of the start, or that of a sum.
        zero = 0.0 if start or math.copysign(1, start) > 0 else formula(machine, [], dtype.real)
        reals = [float(start + at * step) or zero for at in range(count)]
    else:
        require_few(count)
        terms = ([Term((float(start),)), Term((at, float(step)))] for at in range(count))
        reals = [formula(machine, term, dtype.real) for term in terms]
    return [cast_allowed(machine, real, dtype) for real in reals] if dtype not in FLOATS else reals


def require_few(count: int, limit: int = MOST_INEXACT) -> None:
    if count > limit:
        raise NotModelled(f"arange or its kin, with more than the limit of {limit} elements")


def sequence_of(
    machine: Machine,
    count: int,
    dtype: DType,
    elements: Callable[[], Sequence[Element]],
    options: TensorOptions,
) -> Tensor:
    require_few(count, MAX_ELEMENTS)

    def filler(machine: Machine, result: Tensor) -> None:
        if result.overlaps_itself:
            allow_overlap(machine)
        if not machine.refusals:
            memory.store(machine, result, result.offsets, elements())

    return from_size(machine, filler, (count,), dtype, options)


def _checked_bounds(machine: Machine, bounds: Bounds, dtype: DType) -> None:
    # The end is only counted up to, which may be done in doubles.
    for bound in bounds if dtype is INT64 and float not in map(type, bounds) else bounds[::2]:
        checked(machine, bound, FLOAT64 if dtype.is_inexact else INT64)
    start, end, step = bounds
    if dtype.is_inexact:
        is_odd = dtype.real is not FLOAT64 and max(map(abs, bounds)) > FLOAT32.form.largest
    else:
        is_odd = not dtype.lowest <= min(start, end) <= max(start, end) <= dtype.highest + 1
    is_backwards = start != end and (end < start) != (step < 0)
    if (is_odd or is_backwards or math.isinf(step)) and machine.takes(ODD_BOUNDS):
        machine.reject(ODD_BOUNDS, Cause.ANY, f"the bounds do not suit {dtype.name}")


def _declare(name: str, inclusive: bool) -> None:
    @handwritten(name, "construct", elements_of)
    def ranged(machine: Machine, *given: Scalar, **options: Value) -> Tensor:
        numbers = [as_scalar(machine, bound) for bound in given]
        reals = [number for number in numbers if not isinstance(number, complex)]
        if not 1 + inclusive <= len(reals) == len(numbers) <= 3:
            raise NotModelled(f"{name} with other than its real bounds")
        bounds = [0, *reals, 1] if len(reals) == 1 else [*reals, 1][:3]
        is_whole = not inclusive and float not in map(type, bounds)
        told = tensor_options(options)
        dtype = dtype_told(told) or (INT64 if is_whole else machine.default_dtype)
        support.require(machine, dtype, (*FLOATS[: 3 if inclusive else 4], *INTEGERS))
        _checked_bounds(machine, bounds, dtype)
        count = 0 if machine.refusals else count_of(machine, bounds, dtype, inclusive)
        return sequence_of(
            machine, count, dtype, lambda: elements_of(machine, bounds, count, dtype), told
        )


_declare("arange", inclusive=False)
_declare("range", inclusive=True)
