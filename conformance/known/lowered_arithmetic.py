"""Arithmetic that a compiler or an exporter replaces by a formula with other results."""

import math

from zerodim.conformance.known.arithmetic import in_the_common_dtype
from zerodim.conformance.known.registry import (
    HIGH,
    LOW,
    MEDIUM,
    OLDEST_OF_LAYERS,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, alternatives, one_of, sample
from zerodim.reference.arithmetic import basic, quotients
from zerodim.reference.arithmetic.binary import read_as
from zerodim.reference.arithmetic.formulas import Term
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.arithmetic.precision import intermediate_forms, working
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT32, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE, FloatFormat
from zerodim.reference.operations.blends import interpolated, with_term
from zerodim.reference.operations.powers import power_by_number
from zerodim.reference.operations.thresholds import shrunk
from zerodim.reference.operations.variance import variance_of
from zerodim.reference.semantics.conversion import cast, is_narrow_float
from zerodim.reference.tensor import Tensor, expect_tensor

FLOORS_THE_QUOTIENT = Deviation(
    "floor-of-rounded-quotient",
    "Floor division of floats is the floor of the rounded quotient",
    "5 // 0.1 gives 50. Eager and Python give 49, the floor of the exact quotient.",
    "x = torch.tensor([5.0])  # input\nx // 0.1",
    upstream(197895),
    targets=("inductor", "onnx"),
    severity=MEDIUM,
)
_INFINITE_FLOORS = (
    "An infinity stays one, where eager and Python give NaN. A quotient by an infinity of the "
    "other sign is -0.0, where they give -1."
)
_INFINITY_FLOOR_DIVIDED = 'x = torch.tensor([float("inf")])  # input\nx // 3'
FLOORS_INFINITY = Deviation(
    "floor-division-of-infinity",
    "Compiled floor division has no special case for an infinite operand",
    _INFINITE_FLOORS,
    _INFINITY_FLOOR_DIVIDED,
    fixed=(2, 14),
    targets=("inductor",),
    severity=LOW,
)
ONNX_FLOORS_INFINITY = Deviation(
    "onnx-floor-division-of-infinity",
    "Exported floor division has no special case for an infinite operand",
    _INFINITE_FLOORS,
    _INFINITY_FLOOR_DIVIDED,
    targets=("onnx",),
    severity=LOW,
)


def _floor(number: float) -> float:
    return math.copysign(math.floor(number), number) if math.isfinite(number) else number


def as_integer(number: float, dtype: DType) -> Element:
    """Out of range, a processor saturates, or gives the lowest value of the register it used."""
    if dtype.lowest <= number < dtype.highest + 1:
        return int(number)
    held = (int(number) if abs(number) < 2**bits else -(2**bits) for bits in (31, 63))
    return one_of([*map(dtype.wrap, held), dtype.highest if number > 0 else dtype.lowest])


def _of_floats(_: Machine, left: Number, right: Number, dtype: DType) -> bool:
    return dtype.is_float


def _has_infinity(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return dtype.is_float and (math.isinf(left) or math.isinf(right))


@FLOORS_INFINITY.swaps(quotients.floor_divide, _has_infinity)
@ONNX_FLOORS_INFINITY.swaps(quotients.floor_divide, _has_infinity)
@FLOORS_THE_QUOTIENT.swaps(
    quotients.floor_divide, lambda *given: _of_floats(*given) and not _has_infinity(*given)
)
def _floor_of_quotient(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    # By the rule, so that a defect of the division adds to this one.
    wide = basic.divide(machine, left, right, FLOAT32 if is_narrow_float(dtype) else dtype)
    rounded = [sample(option).real for option in alternatives(wide)]
    if is_narrow_float(dtype):
        rounded.append(round_to(ieee.divide(left, right), dtype.form))
    return one_of(round_to(_floor(quotient), dtype.form) for quotient in rounded)


_LOST_DIGITS = "That loses digits as the quotient grows. Eager gives the exact remainder."
_SMALL_DIVISOR = (
    "x = torch.tensor([5.0] * 16, dtype=torch.float64)  # input\n"
    "y = torch.tensor(0.1, dtype=torch.float64)  # input\nx % y"
)

VECTOR_REMAINDER = Deviation(
    "remainder-by-quotient",
    "The vector loop of a float remainder computes x - (x // y) * y",
    _LOST_DIGITS,
    _SMALL_DIVISOR,
    upstream(198057),
    targets=("inductor",),
    device="cpu",
    severity=MEDIUM,
)
ONNX_REMAINDER = Deviation(
    "onnx-remainder-by-quotient",
    "A float remainder is exported as x - floor(x / y) * y",
    _LOST_DIGITS,
    _SMALL_DIVISOR,
    targets=("onnx",),
    severity=MEDIUM,
)


def _left_over(left: float, right: float, whole: float, form: FloatFormat) -> float:
    return round_to(left - round_to(whole * right, form), form)


@VECTOR_REMAINDER.swaps(quotients.remainder, _of_floats)
def _by_floor_division(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    form = working(dtype.form)
    whole = quotients.python_floor(left, right, form)
    in_a_vector = round_to(_left_over(left, right, whole, form), dtype.form)
    return one_of([in_a_vector, quotients.remainder.right(machine, left, right, dtype)])


@ONNX_REMAINDER.swaps(quotients.remainder, _of_floats)
def _by_floored_quotient(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    rests = (
        _left_over(left, right, _floor(round_to(ieee.divide(left, right), form)), form)
        for form in intermediate_forms(dtype.form)
    )
    return one_of(round_to(rest, dtype.form) for rest in rests)


INTEGER_QUOTIENT_IN_FLOATS = Deviation(
    "onnx-integer-quotient-in-float32",
    "div of integers with a rounding mode is exported as a division in float32",
    "An integer beyond 2**24 loses its last digits, even when it is divided by 1.",
    'x = torch.tensor([2**24 + 1])  # input\ntorch.div(x, 1, rounding_mode="floor")',
    targets=("onnx",),
    searched=True,
    severity=HIGH,
)


def _is_div_of_integers(machine: Machine, left: Number, right: Number, dtype: DType) -> bool:
    return dtype.is_integer and machine.operation == "div"


def _in_float32(left: int, right: int) -> float:
    return round_to(round_to(left, SINGLE) / round_to(right, SINGLE), SINGLE)


@INTEGER_QUOTIENT_IN_FLOATS.swaps(quotients.floor_divide, _is_div_of_integers)
def _floored_in_float32(machine: Machine, left: int, right: int, dtype: DType) -> Element:
    return as_integer(_floor(_in_float32(left, right)), dtype)


@INTEGER_QUOTIENT_IN_FLOATS.swaps(quotients.trunc_divide, _is_div_of_integers)
def _truncated_in_float32(machine: Machine, left: int, right: int, dtype: DType) -> Element:
    return as_integer(_in_float32(left, right), dtype)


TRUNCATES_BY_SIGN = Deviation(
    "onnx-truncated-zero-is-positive",
    "Truncating division is exported as sign(q) * floor(abs(q))",
    "The sign of -0.0 is 0, so that quotient comes out as 0.0.",
    'x = torch.tensor([-0.0])  # input\ntorch.div(x, 3, rounding_mode="trunc")',
    targets=("onnx",),
    severity=LOW,
)


@TRUNCATES_BY_SIGN.swaps(quotients.trunc_divide, _of_floats)
def _sign_times_floor(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    if round_to(ieee.divide(left, right), dtype.form) == 0:
        return 0.0
    return quotients.trunc_divide.right(machine, left, right, dtype)


REMAINDER_IS_FMOD = Deviation(
    "executorch-remainder-is-fmod",
    "An integer remainder has the sign of the dividend",
    "That is fmod. Eager and Python give 5 % -3 as -1, with the sign of the divisor.",
    "x = torch.tensor([5])  # input\nx % -3",
    targets=("executorch",),
    searched=True,
    severity=HIGH,
)
REMAINDER_IS_FMOD.swaps(quotients.remainder, lambda *given: not _of_floats(*given))(quotients.fmod)


BY_RECIPROCAL = Deviation(
    "executorch-divides-by-reciprocal",
    "Division by one value multiplies by its reciprocal",
    "It rounds twice, so the quotient can be a last place off, and the reciprocal can overflow.",
    "x = torch.tensor([5.0, 100.0])  # input\nx / 3",
    targets=("executorch",),
    severity=LOW,
)


def _by_one_value(machine: Machine, left: Number, right: Number, dtype: DType) -> bool:
    divisor = machine.operands[1] if machine.operation == "div" else None
    return dtype.is_float and (type(divisor) is not Tensor or divisor.numel == 1)


@BY_RECIPROCAL.swaps(basic.divide, _by_one_value)
def _times_reciprocal(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    products = (
        round_to(left * round_to(ieee.divide(1, right), form), form)
        for form in intermediate_forms(dtype.form)
    )
    return one_of(round_to(product, dtype.form) for product in products)


DIVISOR_ROUNDED = Deviation(
    "divisor-rounded-first",
    "A scalar factor or divisor of a float16 or bfloat16 tensor is converted to that dtype first",
    "Eager reads it as a float32, so a divisor such as 70000 does not become infinite.",
    "x = torch.tensor([60000.0], dtype=torch.float16)  # input\nx / 70000",
    targets=("executorch",),
    severity=MEDIUM,
)


DIVISOR_ROUNDED.swaps(
    read_as,
    lambda machine, kernel, call, position: (
        is_narrow_float(call.dtype)
        and (machine.operation == "mul" or (machine.operation == "div" and position == 1))
    ),
)(in_the_common_dtype)


POWER_IN_DOUBLES = Deviation(
    "integer-power-through-double",
    "An integer power is computed in doubles",
    "One beyond 2**53 loses its last digits, and one that overflows does not wrap.",
    "x = torch.tensor([2**53 + 1])  # input\ny = torch.tensor([1])  # input\nx ** y",
    targets=("onnx", "executorch"),
    severity=MEDIUM,
)


@POWER_IN_DOUBLES.swaps(power, lambda _, base, exponent, dtype: dtype.is_integer)
def _power_of_doubles(machine: Machine, base: int, exponent: int, dtype: DType) -> Element:
    # Small exponents are multiplied out.
    exact = power.right(machine, base, exponent, dtype)
    return one_of([as_integer(ieee.power(float(base), float(exponent)), dtype), exact])


POWER_IN_DOUBLES.swaps(
    power_by_number, lambda _, base, exponent, dtype: dtype.is_integer and exponent == 1
)(_power_of_doubles)

PRODUCT_WITH_ZERO = Deviation(
    "product-with-zero-is-zeros",
    "A product with the integer 0 is folded to zeros",
    "That loses NaN, infinities and the signs of zeros. So does 0 / x, which is such a product.",
    'x = torch.tensor([float("inf")])  # input\nx * 0',
    upstream(186281, "pull"),
    fixed=(2, 14),
    targets=("inductor",),
    severity=HIGH,
)


def _has_integer_zero(machine: Machine, *_: object) -> bool:
    return any(type(operand) in (int, bool) and not operand for operand in machine.operands)


@PRODUCT_WITH_ZERO.swaps(basic.multiply, _has_integer_zero)
def _zero(machine: Machine, left: Number, right: Number, dtype: DType) -> Element:
    return cast(machine, 0, dtype)


@PRODUCT_WITH_ZERO.swaps(with_term, _has_integer_zero)
def _without_the_term(machine: Machine, addend: Number, term: Term, dtype: DType) -> Element:
    return addend


# The decomposition keeps a NaN by multiplying it with 0.
PRODUCT_WITH_ZERO.gives(shrunk, 0.0, lambda _, x, bound, dtype: math.isnan(x))

VARIANCE_OF_LARGE = Deviation(
    "variance-of-large-elements-is-nan",
    "The variance is NaN if the square of an element overflows",
    "Partial results are merged with an empty one, whose weight of 0 meets the infinite square. "
    "Eager gives 0 for two elements of 2e19.",
    "x = torch.tensor([3.0, 2e19])  # input\nx.var()",
    targets=("inductor",),
    device="cpu",
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


def _has_large_element(_: Machine, elements: list[Number], dtype: DType, correction: float) -> bool:
    limit = math.sqrt(working(dtype.form).largest)
    return any(max(abs(number.real), abs(number.imag)) > limit for number in elements)


VARIANCE_OF_LARGE.gives(variance_of, math.nan, _has_large_element)

GAP_WRAPS = Deviation(
    "lerp-subtracts-in-integers",
    "lerp of integers with a float weight subtracts them before it converts them",
    "The difference can wrap around. Eager converts both ends to the float dtype first.",
    "x = torch.tensor([-(2**62) - 2**61])  # input\ny = torch.tensor([2**62])  # input\n"
    "z = torch.tensor(0.25, dtype=torch.float64)  # input\ntorch.lerp(x, y, z)",
    targets=("inductor",),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


def _wraps(machine: Machine, start: float, end: float, weight: float, dtype: DType) -> bool:
    own = expect_tensor(machine.operands[0]).dtype if machine.operation == "lerp" else dtype
    return dtype.is_float and own.is_integer and not own.lowest <= end - start <= own.highest


@GAP_WRAPS.swaps(interpolated, _wraps)
def _over_the_wrapped_gap(
    machine: Machine, start: float, end: float, weight: float, dtype: DType
) -> Element:
    gap = expect_tensor(machine.operands[0]).dtype.wrap(int(end) - int(start))
    ends = (start, start + gap) if abs(weight) < 0.5 else (end - gap, end)
    return interpolated.right(machine, *ends, weight, dtype)


ROUNDS_EACH_STEP = Deviation(
    "addc-rounds-each-step",
    "addcdiv and addcmul_ with a `value` round each step to float16 or bfloat16",
    "Eager computes in float32 and rounds once. Dynamo splits the call into three, and only a "
    "backend that fuses them keeps the precision.",
    "x = torch.tensor([100.0], dtype=torch.bfloat16)  # input\n"
    "y = torch.tensor([-7.0], dtype=torch.bfloat16)  # input\n"
    "z = torch.tensor([0.30078125], dtype=torch.bfloat16)  # input\n"
    "torch.addcdiv(x, y, z, value=3)",
    targets=("aot_eager",),
    severity=LOW,
)


@ROUNDS_EACH_STEP.swaps(with_term, lambda _, addend, term, dtype: is_narrow_float(dtype))
def _in_three_steps(machine: Machine, addend: float, term: Term, dtype: DType) -> Element:
    def stored(number: float) -> float:
        return round_to(round_to(number, SINGLE), dtype.form)

    scale, *factors = (factor.real for factor in term.factors)
    unscaled = stored(ieee.divide(math.prod(factors), term.divisor.real))
    return one_of(stored(addend + stored(unscaled * factor)) for factor in (scale, stored(scale)))
