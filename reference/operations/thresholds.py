"""Operations that replace the elements beyond a bound: threshold, hardtanh and their kin."""

import math

from zerodim.reference.allowed import Element, from_parts, one_of, sample
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.precision import computed
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOATS, INT64, ORDERED, STANDARD, DType, Kind, Number
from zerodim.reference.operations.choosing import clamp
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule
from zerodim.reference.semantics import support
from zerodim.reference.semantics.coefficients import narrow_or_wide
from zerodim.reference.semantics.conversion import cast, checked, fits
from zerodim.reference.semantics.elementwise import (
    Operand,
    common_dtype,
    elementwise,
    may_want_exact_output,
    runs_on_cpu,
    unary,
)
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output, Scalar
from zerodim.reference.tensor import Tensor

HARD_TANH = Rule(
    "activation.hardtanh",
    "hardtanh is clamp in the tensor's own dtype, so for integers its bounds are truncated.",
    documented("The documentation of torch.nn.Hardtanh."),
)
HARD_SHRINK = Rule(
    "activation.hardshrink",
    "hardshrink gives 0 for an element from -lambd to lambd, and keeps any other.",
    documented("The documentation of torch.nn.Hardshrink."),
)
ODD_LIMIT = Latitude(
    "activation.odd-limit",
    "These may be refused: a threshold outside an integer dtype's range, limits of hardtanh that "
    "are out of order or negative for an unsigned dtype, a lambd of softshrink that is no finite "
    "number of the dtype, and a number of nan_to_num that does not fit it. By a NaN threshold or "
    "lambd, an element may be kept or replaced.",
    observed(
        "PyTorch refuses them in some releases or forms, and tests with opposite comparisons."
    ),
)
_TRAITS = Tag.POINTWISE | Tag.ROUNDS


def _either_way(machine: Machine, kept: Element, replaced: Element) -> Element:
    machine.apply(ODD_LIMIT)
    return one_of([kept, replaced])


WRAPPED_THRESHOLD = Latitude(
    "activation.wrapped-threshold",
    "An integer threshold outside an integer dtype's range may wrap around, as it does in `>`.",
    documented(
        "The formula of torch.nn.Threshold is `x > threshold`. Read as mathematics, every uint8 is "
        "above -3. Read as PyTorch, -3 wraps, which is intended (pytorch/pytorch#78881)."
    ),
)


@rule(
    "activation.threshold-bound",
    "Integers are compared with a fractional threshold itself, which is not truncated.",
    documented("The formula in the documentation of torch.nn.Threshold."),
)
def bound_of(machine: Machine, number: Number, dtype: DType) -> float:
    if dtype.is_inexact or number.imag:
        return sample(checked(machine, number, narrow_or_wide(machine, dtype))).real
    if not dtype.lowest <= number.real <= dtype.highest:
        if machine.takes(ODD_LIMIT):
            machine.reject(ODD_LIMIT, Cause.OVERFLOW, f"{number!r} does not fit {dtype.name}")
        elif type(number) is int and dtype.is_integer and machine.takes(WRAPPED_THRESHOLD):
            return dtype.wrap(number)
    return number.real


@rule(
    "activation.threshold",
    "threshold keeps NaN and the elements above its threshold, and replaces the others by its "
    "value, which is checked against the dtype.",
    documented("The documentation of torch.nn.Threshold. NaN stays, as it does in relu."),
)
def replace_low(
    machine: Machine, input: Tensor, threshold: Scalar, value: Scalar, out: Output
) -> Tensor:
    numbers = [as_scalar(machine, scalar) for scalar in (threshold, value)]
    dtype = common_dtype(machine, [input], out)
    admit(machine, dtype, ORDERED, (Kind.COMPLEX,), (out.tensor,))
    bound, other = bound_of(machine, numbers[0], dtype), checked(machine, numbers[1], dtype)

    def element(x: float) -> Element:
        return _either_way(machine, x, other) if bound != bound else other if x <= bound else x

    may_want_exact_output(machine, out.tensor, dtype)
    on_cpu = runs_on_cpu(machine, [input], out)
    return elementwise(machine, element, [Operand(input, dtype)], dtype, on_cpu, out)


@handwritten("threshold", "activation", replace_low, number_first=False, tags=_TRAITS)
def thresholded(
    machine: Machine, input: Tensor, threshold: Scalar, value: Scalar, *, out: Output
) -> Tensor:
    return replace_low(machine, input, threshold, value, out)


@handwritten("hardtanh", "activation", HARD_TANH, number_first=False, tags=_TRAITS)
def hardtanh(
    machine: Machine, input: Tensor, min_val: Scalar = -1, max_val: Scalar = 1, *, out: Output
) -> Tensor:
    dtype, limits = input.dtype, [as_scalar(machine, limit) for limit in (min_val, max_val)]
    admit(machine, dtype, ORDERED, (Kind.COMPLEX,), (out.tensor,))
    if dtype.is_bool:
        raise Refusal(HARD_TANH, Cause.UNSUPPORTED, "bools have no limits")
    if dtype.is_integer:
        limits = [sample(checked(machine, limit, INT64)) for limit in limits]
        if not dtype.signed and any(limit.real < 0 for limit in limits):
            machine.may_reject(ODD_LIMIT, Cause.ANY, "a limit is negative")
    may_want_exact_output(machine, out.tensor, dtype)
    return clamp(machine, input, *limits, out=out)


def _output(input: Tensor, inplace: bool) -> Output:
    return Output(input, in_place=True) if inplace else Output()


@handwritten("threshold", "activation", replace_low, "F.threshold", tags=_TRAITS)
def functional_threshold(
    machine: Machine, input: Tensor, threshold: Scalar, value: Scalar, inplace: bool = False
) -> Tensor:
    return thresholded(machine, input, threshold, value, out=_output(input, inplace))


@handwritten("hardtanh", "activation", HARD_TANH, "F.hardtanh", tags=_TRAITS)
def functional_hardtanh(
    machine: Machine,
    input: Tensor,
    min_val: Scalar = -1,
    max_val: Scalar = 1,
    inplace: bool = False,
) -> Tensor:
    if Tensor in (type(min_val), type(max_val)):
        # Python compares the limits, by a kernel of their own dtype.
        support.optional(machine)
    low, high = as_scalar(machine, min_val), as_scalar(machine, max_val)
    if isinstance(low, complex) or isinstance(high, complex) or low > high:
        machine.may_reject(ODD_LIMIT, Cause.ANY, "the limits are not in order")
    return hardtanh(machine, input, low, high, out=_output(input, inplace))


@handwritten(
    "hardshrink",
    "activation",
    HARD_SHRINK,
    "F.hardshrink",
    operators=["hardshrink"],
    tags=_TRAITS,
)
def hardshrink(machine: Machine, input: Tensor, lambd: Scalar = 0.5, *, out: Output) -> Tensor:
    dtype, number = input.dtype, as_scalar(machine, lambd)
    admit(machine, dtype, FLOATS, (Kind.COMPLEX,), (out.tensor,))
    bound = sample(checked(machine, number, narrow_or_wide(machine, dtype, narrow_first=True))).real
    zero = cast(machine, 0, dtype)

    def element(x: float) -> Element:
        return _either_way(machine, x, zero) if bound != bound else zero if abs(x) <= bound else x

    return unary(machine, element, input, out)


@rule(
    "activation.softshrink",
    "softshrink moves an element towards 0 by lambd, which is not negative, and gives 0.0 for one "
    "that is nearer than that. NaN stays.",
    documented("The documentation of torch.nn.Softshrink."),
)
def shrunk(machine: Machine, x: float, bound: float, dtype: DType) -> Element:
    if abs(x) <= bound:
        return cast(machine, 0, dtype)
    moved = x - bound if x > 0 else x + bound
    return computed(machine, moved, dtype.form) if dtype.is_float else cast(machine, moved, dtype)


@handwritten(
    "softshrink", "activation", shrunk, "F.softshrink", operators=["softshrink"], tags=_TRAITS
)
def softshrink(machine: Machine, input: Tensor, lambd: Scalar = 0.5, *, out: Output) -> Tensor:
    dtype, number = input.dtype, as_scalar(machine, lambd)
    if number.imag or not number.real >= 0:
        raise Refusal(shrunk, Cause.ANY, "lambd is negative, complex or NaN")
    if dtype.is_float and number.real > dtype.form.largest:
        machine.may_reject(ODD_LIMIT, Cause.ANY, f"lambd is no finite {dtype.name}")
    admit(machine, dtype, FLOATS, (Kind.COMPLEX,), (out.tensor,))
    bound = sample(checked(machine, number, narrow_or_wide(machine, dtype))).real
    return unary(machine, lambda x: shrunk(machine, x, bound, dtype), input, out)


@rule(
    "activation.nan-to-num",
    "nan_to_num replaces NaN and the infinities, in each component, by its numbers, which are "
    "cast. They default to 0 and to the dtype's finite extremes.",
    documented("The documentation of torch.nan_to_num."),
)
def finite(machine: Machine, x: float, stand_ins: list[float | None], dtype: DType) -> Element:
    if math.isfinite(x):
        return x
    which = 0 if x != x else 1 if x > 0 else 2
    given, usual = stand_ins[which], (0, dtype.form.largest, -dtype.form.largest)[which]
    return cast(machine, usual if given is None else given, dtype)


@handwritten("nan_to_num", "activation", finite, number_first=False, tags=_TRAITS)
def nan_to_num(
    machine: Machine,
    input: Tensor,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
    *,
    out: Output,
) -> Tensor:
    dtype = input.dtype
    stand_ins = [None if number is None else float(number) for number in (nan, posinf, neginf)]
    admit(machine, dtype, STANDARD, (), (out.tensor,))
    if not dtype.is_inexact:
        return unary(machine, lambda x: x, input, out)
    for number in stand_ins:
        if number and not fits(machine, number, dtype) and machine.takes(ODD_LIMIT):
            checked(machine, number, dtype)

    def part(x: float) -> Element:
        return finite(machine, x, stand_ins, dtype.real)

    if dtype.is_complex:
        return unary(machine, lambda z: from_parts(part(z.real), part(z.imag)), input, out)
    return unary(machine, part, input, out)
