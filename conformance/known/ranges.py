"""Defects of arange, range, linspace and logspace."""

import math

from zerodim.conformance.known.registry import (
    HIGH,
    LOW,
    MEDIUM,
    OLDEST_OF_LAYERS,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    X86,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic.quotients import truncated
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT32, INT32, INT64, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.ranges import Bounds, count_of
from zerodim.reference.operations.spacings import computing_form, evenly, keeps_fractions, powers
from zerodim.reference.semantics.arguments import resize_output
from zerodim.reference.semantics.conversion import is_narrow_float
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.tensor import Tensor

FRACTIONAL_BOUNDS = Deviation(
    "arange-fractional-bounds",
    "arange in int64 truncates its bounds before it counts its elements",
    "Its length is documented as ceil((end - start) / step), which every other dtype has. A step "
    "below 1 is refused as zero.",
    "torch.arange(-2.5, 2.5, dtype=torch.int64)",
    upstream(80589),
    fixed=(2, 14),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)
COUNT_OVERFLOWS = Deviation(
    "arange-count-overflows",
    "arange in int64 is empty, or refused, where end - start + step overflows",
    "Every bound and every element fits. The sum from which it counts wraps around.",
    "torch.arange(-2**63, 2**63 - 1, 2**62)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


META_COUNT_OVERFLOWS = Deviation(
    "meta-arange-count-overflows",
    "On meta tensors, arange of integers overflows as it counts, in every dtype",
    "Eager has that defect only in int64. The result is empty, or refused.",
    "torch.arange(0, 2**62 + 1, 2**62, dtype=torch.float64)",
    targets=("meta", "fake-cuda"),
    since=(2, 16),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


def _span(bounds: Bounds) -> int:
    start, end, step = map(int, bounds)
    return end - start + step - (1 if step > 0 else -1)


def _is_int64_arange(bounds: Bounds, dtype: DType, inclusive: bool) -> bool:
    return dtype is INT64 and not inclusive and all(map(math.isfinite, bounds))


def _count_wraps(bounds: Bounds) -> bool:
    return float not in map(type, bounds) and INT64.wrap(_span(bounds)) != _span(bounds)


@META_COUNT_OVERFLOWS.swaps(
    count_of,
    lambda _, bounds, dtype, inclusive: (
        dtype is not INT64 and not inclusive and _count_wraps(bounds)
    ),
)
@FRACTIONAL_BOUNDS.swaps(
    count_of,
    lambda _, bounds, *rest: _is_int64_arange(bounds, *rest) and float in map(type, bounds),
)
@COUNT_OVERFLOWS.swaps(
    count_of,
    lambda _, bounds, *rest: _is_int64_arange(bounds, *rest) and _count_wraps(bounds),
)
def _counted_in_int64(machine: Machine, bounds: Bounds, dtype: DType, inclusive: bool) -> int:
    count_of.right(machine, bounds, dtype, inclusive)
    if not int(bounds[2]):
        raise Refusal(count_of, Cause.ARGUMENT, "the truncated step is zero")
    count = truncated(INT64.wrap(_span(bounds)), int(bounds[2]))
    if count < 0:
        raise Refusal(count_of, Cause.SHAPE, "the count is negative")
    return count


RANGE_COUNT = Deviation(
    "range-counts-in-its-dtype",
    "torch.range counts its elements in integers or in float32, depending on its dtype and device",
    "Its length is documented as floor((end - start) / step) + 1, whatever the dtype. The result "
    "can pass its end.",
    "torch.range(3, 1.5, -1, dtype=torch.int32)",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)
RANGE_TRAPS = Deviation(
    "range-kills-process",
    "torch.range of integers with a step below 1 kills the process with SIGFPE",
    "No input may do that. It checks the step for zero, truncates it, and then divides by it.",
    "torch.range(0, 2, 0.5, dtype=torch.int64)",
    upstream(186233),
    since=(2, 8),
    processors=X86,
    site=SHARED_AS_RUN,
    severity=HIGH,
)
RANGE_TRAPS.refuses(
    count_of,
    Cause.SIGFPE,
    lambda _, bounds, dtype, inclusive: inclusive and dtype.is_integer and 0 < abs(bounds[2]) < 1,
)


@RANGE_COUNT.swaps(
    count_of,
    lambda machine, bounds, dtype, inclusive: (
        inclusive
        and all(map(math.isfinite, bounds))
        and (
            dtype.is_integer
            or is_narrow_float(dtype)
            or (dtype is FLOAT32 and not step_is_on_cpu(machine))
        )
    ),
)
def _counted_in_its_dtype(machine: Machine, bounds: Bounds, dtype: DType, inclusive: bool) -> int:
    count_of.right(machine, [*map(float, bounds)], dtype, inclusive)
    if dtype.is_integer:
        start, end, step = map(int, bounds)
        if not step:
            raise Refusal(count_of, Cause.ARGUMENT, "the truncated step is zero")
        return max(truncated(INT64.wrap(end - start), step) + 1, 0)
    form = FLOAT32.form
    first, last, stride = (round_to(float(bound), form) for bound in bounds)
    return int(round_to(round_to(round_to(last - first, form) / stride, form) + 1, form))


THROUGH_DOUBLE = Deviation(
    "linspace-through-double",
    "linspace of integers rounds its ends to doubles, and on CUDA to float32",
    "The first element is documented to be the start. An end of 2**63 - 1 becomes -2**63.",
    "torch.linspace(2**53 + 1, 2**53 + 1, 2, dtype=torch.int64)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@THROUGH_DOUBLE.swaps(
    evenly,
    lambda _, start, end, count, dtype: (
        dtype.is_integer and count > 1 and max(abs(start), abs(end)) > 2**24
    ),
)
def _between_floats(
    machine: Machine, start: float, end: float, count: int, dtype: DType
) -> list[Element]:
    form = computing_form(machine, dtype)
    return evenly.right(machine, round_to(start, form), round_to(end, form), count, dtype)


KEEPS_SHAPE = Deviation(
    "output-keeps-its-shape",
    "arange, range, linspace and logspace leave a zero-dim output zero-dim",
    "An output of another shape is resized. These compare only the numbers of elements.",
    "torch.linspace(0, 1, 1, out=torch.zeros(()))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


@KEEPS_SHAPE.swaps(
    resize_output,
    lambda machine, out, shape, *_: (
        machine.operation in ("arange", "range", "linspace", "logspace") and (out.numel,) == shape
    ),
)
def _as_it_is(machine: Machine, out: Tensor, shape: Shape) -> Tensor:
    return resize_output.right(machine, out, out.shape)


DISTANCE_WRAPS = Deviation(
    "logspace-distance-wraps",
    "logspace in int32 or int64 takes the distance between its ends in that dtype, where it wraps",
    "Powers that are 0 become any value. linspace takes the distance in doubles.",
    "torch.logspace(-2**63, 4, 5, dtype=torch.int64)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@DISTANCE_WRAPS.swaps(
    powers,
    lambda _, start, end, count, dtype, base: (
        dtype in (INT32, INT64) and dtype.wrap(int(end - start)) != int(end - start)
    ),
)
def _by_a_wrapped_step(
    machine: Machine, start: float, end: float, count: int, dtype: DType, base: float
) -> list[Element]:
    gap = dtype.wrap(int(end - start))
    forwards = powers.right(machine, start, start + gap, count, dtype, base)
    backwards = powers.right(machine, end - gap, end, count, dtype, base)
    return [*forwards[: count // 2], *backwards[count // 2 :]]


FRACTIONS_BY_SIZE = Deviation(
    "logspace-truncates-by-size",
    "logspace of integers truncates its exponents, unless it has one step",
    "The same start gives 316 for one step and 100 for two.",
    "torch.logspace(2.5, 2.5, 2, dtype=torch.int64)\n"
    "torch.logspace(2.5, 2.5, 1, dtype=torch.int64)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


@FRACTIONS_BY_SIZE.swaps(
    keeps_fractions, lambda machine, _, dtype: machine.operation == "logspace" and dtype.is_integer
)
def _only_for_one(machine: Machine, count: int, dtype: DType) -> bool:
    return count == 1


ARANGE_TRAPS = Deviation(
    "arange-kills-process",
    "arange in int64 with a step below 1 kills the process with SIGFPE",
    "No input may do that. It checks the step for zero, truncates it, and then divides by it.",
    "torch.arange(0, 2, 0.5, dtype=torch.int64)",
    upstream(175761),
    since=(2, 8),
    fixed=(2, 13),
    processors=X86,
    site=SHARED_AS_RUN,
    severity=HIGH,
)
ARANGE_TRAPS.refuses(
    count_of,
    Cause.SIGFPE,
    lambda _, bounds, *rest: _is_int64_arange(bounds, *rest) and 0 < abs(bounds[2]) < 1,
)
