"""Operations that choose one of their operands: where, clamp, maximum and minimum."""

import math
from collections.abc import Callable, Sequence

from zerodim.reference.allowed import Element, alternatives, one_of, sample
from zerodim.reference.arithmetic.binary import Binary, admit, plain
from zerodim.reference.arithmetic.reducers import ZERO_TIE
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    ORDERED,
    REAL,
    STANDARD,
    UINT8,
    DType,
    Kind,
    Number,
)
from zerodim.reference.operators.calling import TENSOR_FIRST
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.op import Apply
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics.conversion import (
    cast,
    checked,
    fits,
    is_narrow_float,
    relaxed_or_checked,
)
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.elementwise import (
    Operand,
    common_dtype,
    elementwise,
    may_want_exact_output,
    operand_of,
    runs_on_cpu,
)
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Either, Output
from zerodim.reference.tensor import Tensor, Value, tensors_among

Bound = Either | None
ClampBounds = Sequence[Number | None]
"""The lower and the upper bound of a clamp."""

WHERE = Rule(
    "choose.where",
    "where promotes its two values and casts a tensor. The condition is bool.",
    documented(
        "The documentation of torch.where, and the type promotion section of torch.dtype's."
    ),
)
BYTE_MASK = Latitude(
    "choose.uint8-condition",
    "where may take a condition of uint8, or refuse it.",
    documented("PyTorch warns that this use is deprecated."),
)
EXTREMES = Rule(
    "choose.extreme",
    "maximum and minimum give NaN if either operand is NaN.",
    documented("The documentation of torch.maximum."),
)
CUDA_CLAMP = Rule(
    "cuda.clamp-bounds",
    "On CUDA, clamp checks the bounds of a float16 or bfloat16 tensor against float32.",
    observed("The kernel computes in float32 (pytorch/pytorch#171356 reports the difference)."),
    Evidence.HOST_CODE,
)
IDLE_BOUND = Latitude(
    "choose.idle-bound",
    "clamp may refuse a number beyond the dtype's range as a bound, although it cannot bind.",
    observed("PyTorch does, except for an integer dtype from 2.15 on."),
)
CLAMP_BOUNDS = Rule(
    "choose.clamp-bounds",
    "clamp needs a bound. If either is a number, both are scalars, which promote only an "
    "integer or bool tensor. Tensor bounds promote and are cast.",
    documented(
        "The documentation of torch.clamp, and the type promotion section of torch.dtype's."
    ),
)
_TRAITS = Tag.POINTWISE | Tag.MONOTONE


def _extreme(
    machine: Machine, choose: Callable[[float, float], float], left: float, right: float
) -> Element:
    if left != left or right != right:
        return math.nan
    if left == right == 0 and type(left) is float:
        machine.apply(ZERO_TIE)
        return one_of([left, right])
    return choose(left, right)


def _of_two_tensors(choose: Callable[[float, float], float]) -> Apply:
    def partials(left: float, right: float) -> tuple[float, float]:
        share = 0.5 if left == right else float(choose(left, right) == left)
        return (math.nan, math.nan) if math.isnan(left + right) else (share, 1 - share)

    def element(machine: Machine, left: float, right: float, dtype: DType) -> Element:
        return _extreme(machine, choose, left, right)

    apply = plain(Binary(element, REAL, (Kind.COMPLEX,), partials, repeatable=False))

    def extreme(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
        if type(input) is not Tensor or type(other) is not Tensor:
            raise Refusal(TENSOR_FIRST, Cause.ARGUMENT, "an operand is no tensor")
        return apply(machine, input, other, out=out)

    return extreme


maximum, minimum = _of_two_tensors(max), _of_two_tensors(min)
# PyTorch defines their _foreach_ forms by clamp_min and clamp_max, which take a number.
handwritten("maximum", "selection", EXTREMES, foreach=(), tags=_TRAITS)(maximum)
handwritten("minimum", "selection", EXTREMES, foreach=(), tags=_TRAITS)(minimum)


@rule(
    "choose.where-number",
    "where converts a number as scalar_tensor does on the result's device.",
    agreement(
        "Whether a call is refused must not depend on which zero-dim operands stay on the CPU."
    ),
)
def where_number(machine: Machine, number: Number, dtype: DType, on_cpu: bool) -> Number:
    return sample(relaxed_or_checked(machine, number, dtype, machine.is_cuda(on_cpu)))


@handwritten("where", "selection", WHERE, tags=_TRAITS | Tag.CUDA_COMPLEX32)
def where(
    machine: Machine, condition: Tensor, input: Either, other: Either, *, out: Tensor | None = None
) -> Tensor:
    values = [operand_of(machine, value) for value in (input, other)]
    if out is not None and not all(type(value) is Tensor for value in values):
        raise Refusal(WHERE, Cause.ARGUMENT, "`out=` takes no numbers")
    on_cpu = runs_on_cpu(machine, [condition, *values], Output(out))
    dtype = result_type(machine, values)
    admit(machine, dtype, STANDARD, (), values)
    if condition.dtype is not BOOL and (condition.dtype is not UINT8 or machine.takes(BYTE_MASK)):
        machine.reject(WHERE, Cause.DTYPE, "the condition is not bool")
    may_want_exact_output(machine, out, dtype)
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


@handwritten("where", "selection", WHERE, ".where()", tags=_TRAITS | Tag.CUDA_COMPLEX32)
def where_method(machine: Machine, input: Tensor, condition: Tensor, other: Either) -> Tensor:
    return where(machine, condition, input, other)


@rule(
    "choose.clamp",
    "clamp is minimum(maximum(x, min), max), so it gives NaN if the element or a bound is NaN.",
    documented("The documentation of torch.clamp."),
)
def clamped(machine: Machine, element: float, low: float | None, high: float | None) -> Element:
    raised = element if low is None else _extreme(machine, max, element, low)
    if high is None:
        return raised
    return one_of(
        _extreme(machine, min, sample(option).real, high) for option in alternatives(raised)
    )


@rule(
    "choose.scalar-bounds",
    "A number that bounds clamp is never wrapped. It is ignored if no finite element can pass it, "
    "and otherwise it is checked against the dtype.",
    documented("The formula in the documentation of torch.clamp."),
)
def scalar_bounds(machine: Machine, bounds: ClampBounds, dtype: DType) -> ClampBounds:
    low, high = bounds
    for bound in bounds:
        if type(bound) is complex:
            # Only a real number has an order, and a NaN in the imaginary part is not a NaN bound.
            checked(machine, bound, FLOAT64)
    if any(bound != bound for bound in bounds):
        # The other bound cannot matter, and is not looked at.
        return [bound if bound != bound else None for bound in bounds]
    return [_bound(machine, low, -1, dtype), _bound(machine, high, 1, dtype)]


def _bound(machine: Machine, bound: Number | None, side: int, dtype: DType) -> Number | None:
    if bound is None or dtype.is_bool or isinstance(bound, complex):
        return None if bound is None else sample(checked(machine, bound, dtype))
    if dtype.is_float:
        is_idle = dtype.form.largest < side * bound and not fits(machine, bound, dtype)
        if is_idle and machine.takes(IDLE_BOUND):
            return sample(cast(machine, bound, dtype))
        return sample(checked(machine, bound, dtype))
    if dtype.lowest <= bound <= dtype.highest:
        return bound
    if (bound > 0) != (side > 0):
        machine.reject(
            scalar_bounds, Cause.OVERFLOW, f"no {dtype.name} is within the bound {bound}"
        )
    elif machine.takes(IDLE_BOUND):
        machine.reject(IDLE_BOUND, Cause.OVERFLOW, f"{bound} does not fit {dtype.name}")
    return dtype.highest if side > 0 else dtype.lowest


def _ordered(machine: Machine, bound: Value) -> Value:
    """clamp_min and clamp_max refuse a complex bound, even if its imaginary part is zero."""
    if bound is not None and type(operand_of(machine, bound)) is complex:
        machine.reject(CLAMP_BOUNDS, Cause.DTYPE, "the bound is complex")
    return bound


def _clamp(machine: Machine, tensor: Tensor, bounds: Sequence[Value], output: Output) -> Tensor:
    if all(bound is None for bound in bounds):
        raise Refusal(CLAMP_BOUNDS, Cause.ARGUMENT, "there is no bound")
    machine.apply(CLAMP_BOUNDS)
    by_tensors = all(bound is None or type(bound) is Tensor for bound in bounds)
    numbers = [
        None if by_tensors or bound is None else as_scalar(machine, bound) for bound in bounds
    ]
    given: Sequence[Tensor | Number] = tensors_among(bounds)
    if not by_tensors:
        given = [number for number in numbers if number is not None]
    on_cpu = runs_on_cpu(machine, [tensor, *given], output)
    keeps_dtype = tensor.dtype.is_float and not by_tensors
    dtype = tensor.dtype if keeps_dtype else common_dtype(machine, [tensor, *given], output)
    admit(machine, dtype, ORDERED, (Kind.COMPLEX,), (tensor, *given, output.tensor))
    if not by_tensors:
        widened = is_narrow_float(dtype) and follows_cuda(machine, tensor.on_cpu)
        if widened:
            machine.apply(CUDA_CLAMP)
        bounds = checked_bounds = scalar_bounds(machine, numbers, FLOAT32 if widened else dtype)
        given = [bound for bound in checked_bounds if bound is not None]
        may_want_exact_output(machine, output.tensor, dtype)
    present = [at for at, bound in enumerate(bounds) if bound is not None]

    def limits(row: tuple[float, ...]) -> list[float | None]:
        return [row[present.index(at)] if at in present else None for at in range(2)]

    def partials(element: float, *row: float) -> list[float]:
        result, candidates = sample(clamped(machine, element, *limits(row))), (element, *row)
        # At a tie the gradient may go to either, and crossed bounds are a tie of their own.
        unique = (
            candidates.count(result) == 1
            and list(row) == sorted(row)
            and not math.isnan(sum(candidates))
        )
        return [float(candidate == result) if unique else math.nan for candidate in candidates]

    return elementwise(
        machine,
        lambda element, *row: clamped(machine, element, *limits(row)),
        [Operand(value, dtype) for value in (tensor, *given)],
        dtype,
        on_cpu,
        output,
        partials,
    )


@handwritten("clamp", "selection", clamped, operators=("clamp", "clip"), tags=_TRAITS)
def clamp(
    machine: Machine, input: Tensor, min: Bound = None, max: Bound = None, *, out: Output
) -> Tensor:
    return _clamp(machine, input, [min, max], out)


@handwritten(
    "clamp",
    "selection",
    clamped,
    operators=["clamp_min"],
    foreach=["clamp_min", "maximum"],
    tags=_TRAITS,
)
def clamp_min(machine: Machine, input: Tensor, min: Bound, *, out: Output) -> Tensor:
    return _clamp(machine, input, [_ordered(machine, min), None], out)


@handwritten(
    "clamp",
    "selection",
    clamped,
    operators=["clamp_max"],
    foreach=["clamp_max", "minimum"],
    tags=_TRAITS,
)
def clamp_max(machine: Machine, input: Tensor, max: Bound, *, out: Output) -> Tensor:
    return _clamp(machine, input, [None, _ordered(machine, max)], out)
