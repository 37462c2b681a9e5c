"""Defects in arithmetic with a scalar."""

import math
from functools import partial
from typing import TypeGuard

from zerodim.conformance.known.complexes import times_reciprocal
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    X86,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, one_of
from zerodim.reference.arithmetic import quotients
from zerodim.reference.arithmetic.basic import wrapped_to
from zerodim.reference.arithmetic.binary import Binary, Call, plain, prepare, read_as, run
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import E8M0FNU, FLOAT32, INT32, INT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE
from zerodim.reference.operations.activations import mean_slope
from zerodim.reference.operations.arithmetic import MUL, scale_of
from zerodim.reference.operations.choosing import ClampBounds, clamped, scalar_bounds
from zerodim.reference.operations.logic import compare
from zerodim.reference.operators.calling import operator_form
from zerodim.reference.operators.op import Apply
from zerodim.reference.rules import Implemented
from zerodim.reference.semantics.conversion import cast, is_narrow_float
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value

TRAPPING_DIVISION = Deviation(
    "trunc-division-kills-process",
    "Truncating division of the lowest integer by -1 kills the process",
    "The processor traps, and nothing catches the signal. Floor division guards against it.",
    "torch.div(torch.tensor([-2**31], dtype=torch.int32), -1, rounding_mode='trunc')",
    upstream(138425),
    site=CPU_ONLY,
    processors=X86,
    severity=HIGH,
)
TRAPPING_REMAINDER = Deviation(
    "remainder-kills-process",
    "A remainder or floor quotient of the lowest integer by -1 kills the process",
    "The remainder is 0. The processor traps on the quotient, and nothing catches the signal.",
    "torch.fmod(torch.tensor([-2**31], dtype=torch.int32), -1)",
    upstream(120597),
    fixed=(2, 10),
    site=CPU_ONLY,
    processors=X86,
    severity=HIGH,
)


def _traps(_: Machine, left: Number, right: Number, dtype: DType) -> bool:
    # Narrower integers are widened before they are divided.
    return dtype in (INT32, INT64) and left == dtype.lowest and right == -1


TRAPPING_REMAINDER.refuses(quotients.floor_divide, Cause.SIGFPE, _traps)
TRAPPING_REMAINDER.refuses(quotients.remainder, Cause.SIGFPE, _traps)
TRAPPING_REMAINDER.refuses(quotients.fmod, Cause.SIGFPE, _traps)
TRAPPING_DIVISION.refuses(quotients.trunc_divide, Cause.SIGFPE, _traps)


VECTOR_FMOD = Deviation(
    "remainder-depends-on-size",
    "fmod, remainder and floor division give NaN in a vector loop if the quotient is huge",
    "The same elements give the exact remainder in a short tensor. The vector library leaves "
    "fmod undefined once the quotient nears the largest number.",
    "(torch.full((64,), 1e30) % 1e-10)[0]",
    upstream(193753),
    vectorized=True,
    site=CPU_ONLY,
    severity=HIGH,
)


def _huge_quotient(_: Machine, left: float, right: float, dtype: DType) -> bool:
    if not (dtype.is_float and right and math.isfinite(left)):
        return False
    return abs(left) >= abs(right) * (1e300 if dtype.form is DOUBLE else 1e38)


def _or_nan(rule: Implemented[..., Element]) -> None:
    @VECTOR_FMOD.swaps(rule, _huge_quotient)
    def twin(machine: Machine, *arguments: object) -> Element:
        return one_of([rule.right(machine, *arguments), math.nan])


for _rule in (quotients.fmod, quotients.remainder, quotients.floor_divide):
    _or_nan(_rule)


LEFT_FACTOR = Deviation(
    "half-product-not-commutative",
    "A float16 or bfloat16 product rounds a scalar on the left first, but not one on the right",
    "Swapping the factors changes the product, and can make it overflow.",
    "torch.tensor(1e5) * torch.tensor([1e-3], dtype=torch.float16)",
    searched=True,
    site=CPU_ONLY,
    severity=MEDIUM,
)


@LEFT_FACTOR.swaps(read_as, lambda _, kernel, call, position: kernel is MUL and position == 0)
def in_the_common_dtype(machine: Machine, kernel: Binary, call: Call, position: int) -> DType:
    return call.dtype


SCALAR_OVERLOAD = Deviation(
    "foreach-half-scalar",
    "_foreach_mul_ and aten.mul_.Scalar round the number to float16 or bfloat16 first",
    "mul_ keeps it in float32, so a step of AdamW in bfloat16 depends on `foreach=`, and a large "
    "factor overflows. The Scalar overload puts the number on the left.",
    "x = torch.tensor([0.0, 2.0**-10], dtype=torch.float16)\ntorch._foreach_mul_([x], 131072.0)",
    searched=True,
    site=CPU_ONLY,
    severity=HIGH,
)
_BY_SCALAR = (
    "torch._foreach_mul_",
    "torch.ops.aten.mul_.Scalar",
    "torch.ops.aten.multiply_.Scalar",
)
SCALAR_OVERLOAD.swaps(
    read_as,
    lambda machine, kernel, call, position: (
        position and machine.spelling in _BY_SCALAR and type(call.right) is not Tensor
    ),
)(in_the_common_dtype)


REFLECTED_DIVISION = Deviation(
    "reflected-division",
    "number / tensor multiplies by the reciprocal",
    "It differs from torch.div: it rounds twice, and the reciprocal can overflow or underflow.",
    "1e-5 / torch.tensor([1e-5], dtype=torch.float16)",
    upstream(128401),
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)


@REFLECTED_DIVISION.swaps(
    operator_form,
    lambda _, symbol, apply, *pair: symbol == "/" and type(pair[0]) is not Tensor,
)
def _times_reciprocal(
    machine: Machine, symbol: str, apply: Apply, left: Number, right: Tensor
) -> Tensor:
    if right.dtype.is_complex:
        call = prepare(machine, MUL, left, right, Output())
        compute = partial(times_reciprocal, machine, dtype=call.dtype)
        return run(machine, MUL._replace(repeatable=False), call, compute)
    return plain(MUL)(machine, apply(machine, 1, right, out=Output()), left, out=Output())


ONE_VALUE_OPERAND = Deviation(
    "one-element-operand-stays-wide",
    "A float16 or bfloat16 product or quotient does not cast a right operand that holds one value",
    "An integer tensor of shape (1,) is read as float32, and one of shape (2,) is cast to the "
    "common dtype first. The kernels know a scalar by its strides, and not by its rank.",
    "torch.tensor([0.5], dtype=torch.float16) * torch.tensor([70000])",
    searched=True,
    site=CPU_ONLY,
    severity=INTENDED,
)


def _holds_one_value(_: Machine, kernel: Binary, call: Call, position: int) -> bool:
    value = call.right
    if not (position in kernel.wide and position and type(value) is Tensor and value.shape):
        return False
    pairs = zip(value.shape, value.strides, strict=True)
    is_cast = is_narrow_float(call.dtype) and value.dtype is not call.dtype
    return is_cast and all(size == 1 or step == 0 for size, step in pairs)


ONE_VALUE_OPERAND.gives(read_as, FLOAT32, _holds_one_value)


ZERO_ALPHA = Deviation(
    "sub-zero-alpha",
    "sub with the integer 0 as alpha loses the sign of a zero",
    "With 0.0 it is right. alpha is negated before it becomes a float.",
    "torch.sub(torch.tensor(-0.0), 1.0, alpha=0)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _subtracts_no_float(machine: Machine, alpha: Value, sign: int, call: Call) -> bool:
    return sign < 0 and call.dtype.is_inexact and repr(as_scalar.right(machine, alpha)) == "0"


@ZERO_ALPHA.swaps(scale_of, _subtracts_no_float)
def _positive_zero(machine: Machine, alpha: Value, sign: int, call: Call) -> Element:
    return cast(machine, 0, call.dtype)


LEAST_ALPHA = Deviation(
    "sub-least-alpha",
    "sub with -2**63, or an integer above 2**63, as alpha has the wrong sign",
    "With the float of that value it is right. alpha is negated as an int64, which wraps.",
    "x = torch.ones(2, dtype=torch.float64)\ntorch.sub(x, x, alpha=-2**63)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)
LEAST_SINGLE_ALPHA = Deviation(
    "sub-least-alpha-in-float32",
    "sub of float32 with -2**63, or an integer above 2**63, as alpha has the wrong sign",
    "alpha is negated as an int64, which wraps. The fix tests for float32, and converts alpha "
    "first, so the other dtypes keep the defect.",
    "x = torch.ones(2)\ntorch.sub(x, x, alpha=-2**63)",
    searched=True,
    fixed=(2, 16),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _wraps_when_negated(machine: Machine, alpha: Value, sign: int, call: Call) -> bool:
    number = as_scalar.right(machine, alpha)
    return sign < 0 and call.dtype.is_inexact and type(number) is int and abs(number) >= 2**63


@LEAST_ALPHA.swaps(
    scale_of, lambda *given: _wraps_when_negated(*given) and given[-1].dtype is not FLOAT32
)
@LEAST_SINGLE_ALPHA.swaps(
    scale_of, lambda *given: _wraps_when_negated(*given) and given[-1].dtype is FLOAT32
)
def _negated_as_int64(machine: Machine, alpha: Value, sign: int, call: Call) -> Number:
    return scale_of.right(machine, wrapped_to(-as_scalar.right(machine, alpha), INT64), 1, call)


CLAMP_WRAPS = Deviation(
    "clamp-negative-bound-wraps",
    "clamp wraps a negative bound around for an unsigned tensor",
    "A lower bound that cannot bind raises every element: -200 becomes 56 in uint8.",
    "torch.tensor([9], dtype=torch.uint8).clamp(min=-200)",
    upstream(107702),
    fixed=(2, 15),
    site=SHARED_AS_INTERPRETED,
    severity=HIGH,
)


def _wraps(bound: Number | None, dtype: DType) -> TypeGuard[int]:
    is_unsigned = dtype.is_integer and not dtype.signed
    return is_unsigned and type(bound) is int and -dtype.highest <= bound < 0


@CLAMP_WRAPS.swaps(
    scalar_bounds, lambda _, bounds, dtype: any(_wraps(bound, dtype) for bound in bounds)
)
def _wrapped(machine: Machine, bounds: ClampBounds, dtype: DType) -> ClampBounds:
    wrapped = [dtype.wrap(bound) if _wraps(bound, dtype) else bound for bound in bounds]
    return scalar_bounds.right(machine, wrapped, dtype)


CLAMP_NAN = Deviation(
    "clamp-ignores-nan",
    "clamp with one bound ignores the bound if it is NaN",
    "With two bounds, or with a tensor as the bound, the result is NaN.",
    "torch.tensor([1.0]).clamp(min=float('nan'))",
    upstream(172200, "pull"),
    fixed=(2, 12),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


@CLAMP_NAN.swaps(
    clamped, lambda _, element, low, high: None in (low, high) and (low != low or high != high)
)
def _unclamped(machine: Machine, element: Number, low: Number, high: Number) -> Element:
    return one_of([math.nan, element])


RRELU_SLOPE = Deviation(
    "rrelu-slope-through-float",
    "rrelu averages integer bounds in int64 and float32",
    "The slope loses bits even for a float64 tensor, and the sum can wrap or raise.",
    "F.rrelu(torch.tensor(-1.0, dtype=torch.float64), 16777217, 16777217)",
    upstream(50114, "pull"),
    site=CPU_ONLY,
    severity=LOW,
)


@RRELU_SLOPE.swaps(mean_slope, lambda _, lower, upper: type(lower) is int and type(upper) is int)
def _single_precision_mean(machine: Machine, lower: int, upper: int) -> float:
    if max(lower, upper) > INT64.highest:
        raise Refusal(mean_slope, Cause.UNSUPPORTED, "uint64 cannot be added")
    return round_to(INT64.wrap(lower + upper), SINGLE) / 2


E8M0_FALSE = Deviation(
    "e8m0-false-is-not-zero",
    "Comparing float8_e8m0fnu into an output that is not bool gives 2**-127 for false",
    "The answer passes through the operands' dtype, which has no zero.",
    "x = torch.tensor(2.0, dtype=torch.float8_e8m0fnu)\ntorch.ne(x, x, out=torch.zeros(()))",
    since=(2, 7),
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)


@E8M0_FALSE.swaps(compare, lambda _, left, right, dtype, name: dtype is E8M0FNU)
def _through_e8m0(
    machine: Machine, left: Number, right: Number, dtype: DType, name: str
) -> Element:
    return compare.right(machine, left, right, dtype, name) or one_of([False, dtype.form.smallest])
