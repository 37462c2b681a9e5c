"""Operations that choose one of their operands: where, clamp, maximum and minimum."""

import math
from collections.abc import Callable

from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic.binary import Binary, admit, plain
from zerodim.reference.editions import Change
from zerodim.reference.errors import NotModelled
from zerodim.reference.forms import TENSOR_FIRST
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BOOL,
    FLOAT32,
    FLOATS,
    INTEGERS,
    REAL,
    STANDARD,
    DType,
    Kind,
)
from zerodim.reference.operation import operation
from zerodim.reference.rules import Evidence, Latitude, Rule, rule
from zerodim.reference.semantics.conversion import checked, is_narrow_float, relaxed
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.elementwise import (
    Operand,
    common_dtype,
    elementwise,
    operand_of,
    runs_on_cpu,
)
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Either, Number, Output
from zerodim.reference.tensor import Tensor, Value

Bound = Either | None

WHERE = Rule(
    "choose.where",
    "where promotes its two values and casts a tensor. The condition is bool, and `out` has "
    "exactly the result's dtype.",
    "The documentation of torch.where.",
)
EXTREMES = Rule(
    "choose.extreme",
    "maximum and minimum give NaN if either operand is NaN.",
    "The documentation of torch.maximum.",
)
ZERO_TIE = Latitude(
    "choose.zero-tie",
    "Between 0.0 and -0.0, maximum, minimum and clamp may give either.",
    "They compare equal, and vector instructions and scalar code break the tie differently.",
)
CUDA_CLAMP = Rule(
    "cuda.clamp-bounds",
    "On CUDA, clamp checks the bounds of a float16 or bfloat16 tensor against float32.",
    "The kernel computes in float32 (pytorch/pytorch#171356 reports the difference).",
    Evidence.HOST_CODE,
)
CLAMP_BOUNDS = Rule(
    "choose.clamp-bounds",
    "clamp needs a bound. If either is a number, both are checked scalars, which promote only an "
    "integer or bool tensor, and the output has exactly the result's dtype. Tensor bounds "
    "promote and are cast.",
    "The documentation of torch.clamp, and TensorCompare.cpp.",
)


def _extreme(
    machine: Machine, choose: Callable[[Element, Element], Element], left: Number, right: Number
) -> Element:
    if left != left or right != right:
        return math.nan
    if left == right == 0 and type(left) is float:
        machine.apply(ZERO_TIE)
        return one_of([left, right])
    return choose(left, right)


def _declare_extreme(name: str, choose: Callable[[Element, Element], Element]) -> None:
    def partials(left: float, right: float) -> tuple[float, float]:
        share = 0.5 if left == right else float(choose(left, right) == left)
        return (math.nan, math.nan) if math.isnan(left + right) else (share, 1 - share)

    def element(machine: Machine, left: Element, right: Element, dtype: DType) -> Element:
        return _extreme(machine, choose, left, right)

    apply = plain(Binary(element, REAL, (Kind.COMPLEX,), partials, repeatable=False))

    @operation(name, "selection", EXTREMES)
    def extreme(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
        if type(input) is not Tensor or type(other) is not Tensor:
            raise Refusal(TENSOR_FIRST, Cause.ARGUMENT, "an operand is no tensor")
        return apply(machine, input, other, out=out)


_declare_extreme("maximum", max)
_declare_extreme("minimum", min)


@rule(
    "choose.where-number",
    "where converts a number as scalar_tensor does on the result's device.",
    "Whether a call is refused must not depend on which zero-dim operands stay on the CPU.",
)
def where_number(machine: Machine, number: Element, dtype: DType, on_cpu: bool) -> Element:
    convert = checked if follows_cuda(machine, on_cpu) else relaxed
    return sample(convert(machine, number, dtype))


@operation("where", "selection", WHERE)
def where(
    machine: Machine, condition: Tensor, input: Either, other: Either, *, out: Tensor | None = None
) -> Tensor:
    if condition.dtype.name == "uint8":
        raise NotModelled("a condition of the deprecated dtype uint8")
    values = [operand_of(machine, value) for value in (input, other)]
    if out is not None and not all(type(value) is Tensor for value in values):
        raise Refusal(WHERE, Cause.ARGUMENT, "`out=` takes no numbers")
    on_cpu = runs_on_cpu(machine, [condition, *values], Output(out))
    dtype = result_type(machine, values)
    admit(machine, dtype, STANDARD, (), tuple(values))
    if condition.dtype is not BOOL or (out is not None and out.dtype is not dtype):
        machine.reject(WHERE, Cause.DTYPE, "the condition is not bool, or `out` has another dtype")
    operands = [
        Operand(
            value if type(value) is Tensor else where_number(machine, value, dtype, on_cpu), dtype
        )
        for value in values
    ]
    return elementwise(
        machine,
        lambda chosen, first, second: first if chosen else second,
        [Operand(condition, BOOL), *operands],
        dtype,
        on_cpu,
        Output(out),
        lambda chosen, *_: (0, chosen, not chosen),
    )


@operation("where", "selection", WHERE, ".where()")
def where_method(machine: Machine, input: Tensor, condition: Tensor, other: Either) -> Tensor:
    return where(machine, condition, input, other)


@rule(
    "choose.clamp",
    "clamp is minimum(maximum(x, min), max), so it gives NaN if the element or a bound is NaN.",
    "The documentation of torch.clamp.",
)
def clamped(machine: Machine, element: Number, low: Number | None, high: Number | None) -> Element:
    raised = element if low is None else _extreme(machine, max, element, low)
    if high is None:
        return raised
    return one_of(
        _extreme(machine, min, each, high) for each in getattr(raised, "options", [raised])
    )


@rule(
    "choose.scalar-bounds",
    "A number that bounds clamp is checked against the dtype, unless the edition ignores it for "
    "being an integer that cannot bind.",
    "The kernel converts each bound as a Scalar.",
)
def scalar_bounds(machine: Machine, bounds: list[Element], dtype: DType) -> list[Element]:
    low, high = bounds
    if any(bound != bound for bound in bounds):
        # The other bound cannot matter, and is not looked at.
        return [bound if bound != bound else None for bound in bounds]
    if dtype.is_integer and Change.CLAMP_IGNORES_IDLE_BOUND in machine.edition:
        low = None if low is None else max(low, dtype.lowest)
        high = None if high is None else min(high, dtype.highest)
        if high is not None and high < dtype.lowest:
            machine.reject(CLAMP_BOUNDS, Cause.OVERFLOW, f"{high} is below every {dtype.name}")
    return [
        None if bound is None else sample(checked(machine, bound, dtype)) for bound in (low, high)
    ]


def _ordered(machine: Machine, bound: Value) -> Value:
    """clamp_min and clamp_max refuse a complex bound, even if its imaginary part is zero."""
    if bound is not None and type(operand_of(machine, bound)) is complex:
        machine.reject(CLAMP_BOUNDS, Cause.DTYPE, "the bound is complex")
    return bound


def _clamp(machine: Machine, tensor: Tensor, bounds: list[Value], output: Output) -> Tensor:
    given = [bound for bound in bounds if bound is not None]
    if not given:
        raise Refusal(CLAMP_BOUNDS, Cause.ARGUMENT, "there is no bound")
    machine.apply(CLAMP_BOUNDS)
    by_tensors = all(type(bound) is Tensor for bound in given)
    if not by_tensors:
        bounds = [None if bound is None else as_scalar(machine, bound) for bound in bounds]
        given = [bound for bound in bounds if bound is not None]
    on_cpu = runs_on_cpu(machine, [tensor, *given], output)
    dtype = (
        tensor.dtype
        if tensor.dtype.is_float and not by_tensors
        else common_dtype(machine, [tensor, *given], output)
    )
    admit(machine, dtype, (*FLOATS, *INTEGERS), (Kind.COMPLEX,), (tensor, *given, output.tensor))
    if not by_tensors:
        widened = is_narrow_float(dtype) and follows_cuda(machine, tensor.on_cpu)
        if widened:
            machine.apply(CUDA_CLAMP)
        bounds = scalar_bounds(machine, bounds, FLOAT32 if widened else dtype)
        if output.tensor is not None and output.tensor.dtype is not dtype:
            machine.reject(CLAMP_BOUNDS, Cause.DTYPE, f"the output is not {dtype.name}")
    present = [at for at, bound in enumerate(bounds) if bound is not None]

    def limits(row: tuple[Number, ...]) -> list[Number | None]:
        return [row[present.index(at)] if at in present else None for at in range(2)]

    def partials(element: float, *row: float) -> list[float]:
        result, candidates = sample(clamped(machine, element, *limits(row))), (element, *row)
        # At a tie the gradient may go to either, and crossed bounds are a tie of their own.
        unique = (
            candidates.count(result) == 1
            and list(row) == sorted(row)
            and not math.isnan(sum(candidates))
        )
        return [float(each == result) if unique else math.nan for each in candidates]

    values = [tensor, *(bounds[at] for at in present)]
    return elementwise(
        machine,
        lambda element, *row: clamped(machine, element, *limits(row)),
        [Operand(value, dtype) for value in values],
        dtype,
        on_cpu,
        output,
        partials,
    )


@operation("clamp", "selection", clamped, operators=("clamp", "clip"))
def clamp(
    machine: Machine, input: Tensor, min: Bound = None, max: Bound = None, *, out: Output
) -> Tensor:
    return _clamp(machine, input, [min, max], out)


@operation("clamp", "selection", clamped, operators=["clamp_min"])
def clamp_min(machine: Machine, input: Tensor, min: Bound, *, out: Output) -> Tensor:
    return _clamp(machine, input, [_ordered(machine, min), None], out)


@operation("clamp", "selection", clamped, operators=["clamp_max"])
def clamp_max(machine: Machine, input: Tensor, max: Bound, *, out: Output) -> Tensor:
    return _clamp(machine, input, [None, _ordered(machine, max)], out)
