"""Defects in arithmetic with a scalar."""

import math

from zerodim.conformance.known.registry import CPU_ONLY, SHARED_AS_READ, X86, Deviation, upstream
from zerodim.reference.allowed import ANYTHING, Element, admits, from_parts, one_of, parts_of
from zerodim.reference.arithmetic import basic, quotients
from zerodim.reference.arithmetic.binary import Binary, Call, plain, read_as
from zerodim.reference.forms import operator_form
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import E8M0FNU, INT32, INT64, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE
from zerodim.reference.operations.activations import mean_slope
from zerodim.reference.operations.arithmetic import MUL
from zerodim.reference.operations.choosing import clamped
from zerodim.reference.operations.logic import compare
from zerodim.reference.rules import Implemented
from zerodim.reference.semantics import memory
from zerodim.reference.signature import Number, Output
from zerodim.reference.tensor import Tensor, Value

TRAPPING_DIVISION = Deviation(
    "trunc-division-kills-process",
    "Truncating division of the lowest integer by -1 kills the process",
    "The processor traps, and nothing catches the signal. Floor division guards against it.",
    "torch.div(torch.tensor([-2**31], dtype=torch.int32), -1, rounding_mode='trunc')",
    upstream(138425),
    site=CPU_ONLY,
    processors=X86,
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
)


def _huge_quotient(_: Machine, left: Element, right: Element, dtype: DType) -> bool:
    if not (dtype.is_float and right and math.isfinite(left)):
        return False
    return bool(abs(left) >= abs(right) * (1e300 if dtype.form is DOUBLE else 1e38))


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
)


@LEFT_FACTOR.swaps(read_as, lambda _, kernel, call, position: kernel is MUL and position == 0)
def _cast_first(machine: Machine, kernel: Binary, call: Call, position: int) -> DType:
    return call.dtype


REFLECTED_DIVISION = Deviation(
    "reflected-division",
    "number / tensor multiplies by the reciprocal",
    "It differs from torch.div: it rounds twice, and the reciprocal can overflow or underflow.",
    "1e-5 / torch.tensor([1e-5], dtype=torch.float16)",
    upstream(128401),
    site=SHARED_AS_READ,
)


@REFLECTED_DIVISION.swaps(
    operator_form,
    lambda _, symbol, apply, *pair: (
        symbol == "/" and type(pair[0]) is not Tensor and not pair[1].dtype.is_complex
    ),
)
def _times_reciprocal(
    machine: Machine, symbol: str, apply: Value, left: Number, right: Tensor
) -> Tensor:
    return plain(MUL)(machine, apply(machine, 1, right, out=Output()), left, out=Output())


COMPLEX_ADD = Deviation(
    "complex-add-multiplies",
    "Complex add and sub multiply their second operand by 1 + 0j",
    "An infinite or NaN component spreads NaN to the other one, and a zero can lose its sign. "
    "Addition is by component, and swapping the operands gives another answer.",
    "torch.tensor(3 + 0j) + torch.tensor(complex(float('inf'), 0))",
    upstream(82510),
    site=SHARED_AS_READ,
)


@COMPLEX_ADD.swaps(
    basic.add, lambda _, left, right, dtype, alpha=1: dtype.is_complex and alpha in (1, -1)
)
def _add_product(
    machine: Machine, left: complex, right: complex, dtype: DType, alpha: Number = 1
) -> Element:
    options = []
    for zero in (0.0, -0.0):
        real = alpha.real * right.real - zero * right.imag
        imag = alpha.real * right.imag + zero * right.real
        options.append(
            from_parts(
                basic.computed(left.real + real, dtype.form),
                basic.computed(left.imag + imag, dtype.form),
            )
        )
    return one_of(options)


COMPLEX_NEG = Deviation(
    "complex-neg-loses-zero-sign",
    "Complex negation subtracts from zero, so a zero component never becomes -0.0",
    "The sign of a zero picks the side of a branch cut. Real negation keeps it, and until 2.16 so "
    "does the tail of the same loop. A negative view is read and written through this kernel.",
    "-torch.full((64,), 1 + 0j)",
    vectorized=True,
    searched=True,
    site=CPU_ONLY,
    processors=X86,
)


def _from_zero(element: Number) -> complex:
    return complex(0 - element.real, 0 - element.imag)


@COMPLEX_NEG.swaps(basic.negate, lambda _, element, dtype: dtype.is_complex)
def _subtract_from_zero(machine: Machine, element: complex, dtype: DType) -> Element:
    return one_of([-element, _from_zero(element)])


@COMPLEX_NEG.swaps(
    memory.into_view,
    lambda _, element, tensor: tensor.neg and tensor.dtype.is_complex and element is not ANYTHING,
)
def _store_from_zero(machine: Machine, element: Number, tensor: Tensor) -> Element:
    stored = memory.into_view.right(machine, element, tensor)
    real, imag = parts_of(stored)
    # A conjugate is taken before the subtraction or after it, so its zero has either sign.
    lost = [0.0, -0.0] if tensor.conj else [0.0]
    return from_parts(
        one_of([real, 0.0]) if admits(real, -0.0) else real,
        one_of([imag, *lost]) if any(admits(imag, -zero) for zero in lost) else imag,
    )


@COMPLEX_NEG.swaps(
    memory.out_of_view, lambda _, element, tensor: tensor.neg and tensor.dtype.is_complex
)
def _show_from_zero(machine: Machine, element: complex, tensor: Tensor) -> Element:
    wrong = _from_zero(element).conjugate() if tensor.conj else _from_zero(element)
    return wrong if tensor.numel == 1 else one_of([tensor.toggle(element), wrong])


CLAMP_NAN = Deviation(
    "clamp-ignores-nan",
    "clamp with one bound ignores the bound if it is NaN",
    "With two bounds, or with a tensor as the bound, the result is NaN.",
    "torch.tensor([1.0]).clamp(min=float('nan'))",
    upstream(172200, "pull"),
    fixed=(2, 12),
    site=SHARED_AS_READ,
)


@CLAMP_NAN.swaps(
    clamped, lambda _, element, low, high: None in (low, high) and (low != low or high != high)
)
def _unclamped(machine: Machine, element: Number, low: Number, high: Element) -> Element:
    return one_of([math.nan, element])


RRELU_SLOPE = Deviation(
    "rrelu-slope-through-float",
    "rrelu averages integer bounds in int64 and float32",
    "The slope loses bits even for a float64 tensor, and the sum can wrap or raise.",
    "F.rrelu(torch.tensor(-1.0, dtype=torch.float64), 16777217, 16777217)",
    upstream(50114, "pull"),
    site=CPU_ONLY,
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
)


@E8M0_FALSE.swaps(compare, lambda _, left, right, dtype, name: dtype is E8M0FNU)
def _through_e8m0(
    machine: Machine, left: Number, right: Number, dtype: DType, name: str
) -> Element:
    return compare.right(machine, left, right, dtype, name) or one_of([False, dtype.form.smallest])
