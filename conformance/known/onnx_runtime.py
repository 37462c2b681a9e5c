"""Operations that the ONNX exporter and ONNX Runtime compute in another way than eager."""

import math
import operator
from functools import partial, reduce

from zerodim.conformance.known.compilers import exceed_the_dtype, wrapped_bounds
from zerodim.conformance.known.lowered_arithmetic import as_integer
from zerodim.conformance.known.programs import (
    Rewritten,
    amends,
    argument_of,
    name_of,
    operands_of,
    rewrites,
)
from zerodim.conformance.known.registry import MEDIUM, OLDEST_OF_LAYERS, Deviation
from zerodim.reference.allowed import Element, Near, sample
from zerodim.reference.case import Step
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE
from zerodim.reference.operations.choosing import ClampBounds, clamped, scalar_bounds
from zerodim.reference.operations.reductions import groups_of
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor, expect_tensor

_of_onnx = partial(Deviation, targets=("onnx",), tried_from=OLDEST_OF_LAYERS, severity=MEDIUM)

CLAMPS_INFINITY = _of_onnx(
    "onnx-clamps-infinity",
    "An exported clamp with one bound makes the other infinity finite",
    "It is exported as Clip, whose other bound defaults to the largest finite number.",
    'x = torch.tensor([float("inf")])  # input\ntorch.clamp(x, min=0.1)',
)


def _is_unbounded(machine: Machine, element: float, low: float | None, high: float | None) -> bool:
    return (clamped.right(machine, element, low, high), None) in (
        (-math.inf, low),
        (math.inf, high),
    )


@CLAMPS_INFINITY.swaps(clamped, _is_unbounded)
def _largest_finite(
    machine: Machine, element: float, low: float | None, high: float | None
) -> Element:
    dtype = expect_tensor(machine.operands[0]).dtype
    largest = (dtype if dtype.is_float else machine.default_dtype).form.largest
    return math.copysign(largest, sample(clamped.right(machine, element, low, high)).real)


IGNORES_NAN = _of_onnx(
    "onnx-clamp-ignores-nan",
    "An exported clamp ignores a bound of NaN",
    "Eager gives NaN. ONNX Runtime's Clip leaves the element as it is.",
    'x = torch.tensor([2.0])  # input\ntorch.clamp(x, min=float("nan"))',
)


@IGNORES_NAN.swaps(clamped, lambda _, element, low, high: low != low or high != high)
def _without_nan_bounds(
    machine: Machine, element: float, low: float | None, high: float | None
) -> Element:
    low, high = -math.inf if low != low else low, math.inf if high != high else high
    return clamped(machine, element, low, high)


WRAPS_A_BOUND = _of_onnx(
    "onnx-limit-wraps",
    "An integer limit of an exported hardtanh is rounded to float32 and wraps around",
    "Eager ignores a limit that cannot bind. The wrapped one changes elements that lie inside it.",
    "x = torch.tensor([1], dtype=torch.uint8)  # input\nF.hardtanh(x, 0, 2**38)",
    severity=MEDIUM,
)


@WRAPS_A_BOUND.swaps(
    scalar_bounds,
    lambda machine, *given: machine.operation == "hardtanh" and exceed_the_dtype(machine, *given),
)
def _wrapped_through_float32(machine: Machine, bounds: ClampBounds, dtype: DType) -> ClampBounds:
    rounded = [None if bound is None else int(round_to(bound.real, SINGLE)) for bound in bounds]
    return wrapped_bounds(machine, [*rounded], dtype)


MERGES_CLAMPS = _of_onnx(
    "onnx-merges-clamps",
    "Two exported clamps in a row are merged into one",
    "That is wrong where their ranges do not meet: the upper bound wins, and not the later one. "
    "An earlier bound of NaN swallows the later one.",
    "x = torch.tensor([3.0])  # input\nt1 = torch.clamp_max(x, 2)  # hidden\n"
    "torch.clamp_min(t1, 5)",
)


def _under_the_earlier_bound(program: Rewritten, step: Step) -> Step | None:
    earlier = program.maker_of(step.args[0]) if name_of(step) == "clamp" else None
    bound = argument_of(earlier, "max") if earlier and name_of(earlier) == "clamp" else None
    return None if bound is None else Step("torch.clamp_max", (program.add(step), bound))


def _lost_to_an_earlier_nan(program: Rewritten, step: Step) -> Step | None:
    earlier = program.maker_of(step.args[0]) if name_of(step) == "clamp" else None
    if not (earlier and name_of(earlier) == "clamp" and earlier.args[1:]):
        return None
    is_nan = all(type(bound) is float and math.isnan(bound) for bound in earlier.args[1:])
    return Step(".clone()", step.args[:1]) if is_nan else None


rewrites(MERGES_CLAMPS, _under_the_earlier_bound, _lost_to_an_earlier_nan)

SIGNBIT_OF_ZERO = _of_onnx(
    "onnx-signbit-of-zero",
    "An exported signbit is false for -0.0",
    "It is exported as x < 0.",
    "x = torch.tensor([-0.0])  # input\ntorch.signbit(x)",
)
rewrites(
    SIGNBIT_OF_ZERO,
    lambda _, step: Step("torch.lt", (step.args[0], 0)) if "signbit" in step.call else None,
)

PASSES_OVER_NAN = _of_onnx(
    "onnx-argmax-passes-over-nan",
    "Exported argmax and argmin pass over a NaN",
    "Eager gives its position.",
    'x = torch.tensor([1.0, float("inf"), float("nan")])  # input\nx.argmax()',
)


def _without_nan(program: Rewritten, step: Step) -> Step | None:
    loser = {"argmax": -math.inf, "argmin": math.inf}.get(name_of(step))
    if loser is None:
        return None
    numbers = program.add(Step("torch.nan_to_num", (step.args[0], loser, math.inf, -math.inf)))
    return step._replace(args=(numbers, *step.args[1:]))


rewrites(PASSES_OVER_NAN, _without_nan)

INTEGERS_AS_DOUBLES = _of_onnx(
    "onnx-reduces-integers-as-doubles",
    "ONNX Runtime adds and multiplies integers as doubles",
    "A result beyond 2**53 is rounded, and one that overflows saturates.",
    "x = torch.tensor([2**53 + 1, 3])  # input\nx.prod()",
)


@amends(INTEGERS_AS_DOUBLES, "sum", "prod")
def _reduced_as_doubles(machine: Machine, steps: list[Step]) -> None:
    name, result = name_of(steps[-1]), machine.variables[-1]
    if name not in ("sum", "prod") or type(result) is not Tensor or not result.dtype.is_integer:
        return
    given, answers = operands_of(machine, steps[-1]), []
    input = expect_tensor(given["input"])
    for group in groups_of(machine, input, given.get("dim"), False)[1]:
        elements = memory.read(machine, input, group)
        terms = [cast(machine, element, result.dtype) for element in elements]
        integers = [term for term in terms if type(term) is int]
        if len(integers) < len(terms):
            return
        answers.append(_as_doubles(integers, name == "sum", result.dtype))
    memory.store(machine, result, result.offsets, answers)


def _as_doubles(terms: list[int], is_sum: bool, dtype: DType) -> Element:
    total = reduce(operator.add if is_sum else operator.mul, map(float, terms), float(not is_sum))
    size = sum(map(abs, terms)) if is_sum else abs(total)
    if size <= 2**53 or not dtype.lowest <= total <= dtype.highest:
        return as_integer(total, dtype)
    # The order of the terms is open.
    return Near(int(total), len(terms) * size * DOUBLE.epsilon)
