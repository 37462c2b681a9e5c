"""Defects of the Triton code that Inductor generates for CUDA tensors."""

import math
from functools import partial

from zerodim.conformance.known.compilers import INDUCTOR
from zerodim.conformance.known.programs import Rewritten, name_of, rewrites, without_option
from zerodim.conformance.known.registry import HIGH, INTENDED, LOW, MEDIUM, Deviation, upstream
from zerodim.reference.allowed import Element, identical, one_of
from zerodim.reference.arithmetic import basic, quotients
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.case import TARGET, Argument, Case, Step, Symbol, leaves_of, rewrite_steps
from zerodim.reference.interpreter import receive_inputs
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT32, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE

_of_triton = partial(Deviation, targets=INDUCTOR, device="cuda")

ZERO_CONSTANT = _of_triton(
    "triton-constant-zero-is-positive",
    "On CUDA, the constant -0.0 is compiled as 0.0",
    "Triton takes any constant that equals 0 for the null value of its type. A fill stores the "
    "wrong zero, and a product has the wrong sign.",
    "x = torch.tensor([5], dtype=torch.int8)  # input\nx * -0.0",
    upstream(176035, "pull"),
    severity=LOW,
)


def _is_negative_zero(leaf: Argument) -> bool:
    return type(leaf) is float and identical(leaf, -0.0)


def _constant_zeros(case: Case) -> list[int]:
    """A float argument is a constant of the graph until it has changed between calls."""
    return [
        at
        for at, given in enumerate(case.inputs)
        if _is_negative_zero(given) and all(call[at] == 0 for call in case.earlier)
    ]


def _has_negative_zero(_: Machine, case: Case) -> bool:
    return bool(_constant_zeros(case)) or any(map(_is_negative_zero, leaves_of(case.steps)))


@ZERO_CONSTANT.swaps(receive_inputs, _has_negative_zero)
def _with_positive_zeros(machine: Machine, case: Case) -> tuple[Step, ...]:
    constants = _constant_zeros(case)
    inputs = tuple(0.0 if at in constants else given for at, given in enumerate(case.inputs))
    steps = rewrite_steps(case.steps, lambda leaf: 0.0 if _is_negative_zero(leaf) else leaf)
    return receive_inputs(machine, case._replace(inputs=inputs, steps=steps))


NEGATED_ZERO = _of_triton(
    "triton-negated-zero-is-positive",
    "On CUDA, compiled negation of 0.0 gives 0.0",
    "Triton computes -x as 0 - x, which differs from it for a positive zero.",
    "x = torch.tensor([0.0])  # input\n-x",
    upstream(185696),
    severity=LOW,
)


NEGATED_ZERO.gives(basic.negate, 0.0, lambda _, element, dtype: dtype.is_float and element == 0)


SUBNORMALS_FLUSHED = _of_triton(
    "triton-subnormals-flushed",
    "On CUDA, compiled fmod, pow and floor division lose a subnormal float32",
    "Triton links the variants of libdevice's fmod, pow and floor that flush to zero. So "
    "-1e-40 // 1 is -0.0, where eager gives -1.",
    "x = torch.tensor([1e-40])  # input\ntorch.fmod(x, 1)",
    searched=True,
    severity=LOW,
)


def _in_float32(dtype: DType) -> bool:
    return dtype.is_float and working(dtype.form) is SINGLE


def _is_subnormal(number: float) -> bool:
    return 0 < abs(number) < SINGLE.smallest_normal


def _quotient(left: float, right: float) -> float:
    return round_to(ieee.divide(left, right), SINGLE)


def _has_subnormal_dividend(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return _in_float32(dtype) and _is_subnormal(left) and abs(right) > 0


@SUBNORMALS_FLUSHED.swaps(quotients.fmod, _has_subnormal_dividend)
def _zero_left_over(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    return math.copysign(0, left)


@SUBNORMALS_FLUSHED.swaps(
    power, lambda _, base, exponent, dtype: _in_float32(dtype) and _is_subnormal(base)
)
def _of_no_digits(machine: Machine, base: float, exponent: float, dtype: DType) -> Element:
    """The flushed base is no longer tested for zero, and its bits are read as 2**-127."""
    return power.right(machine, math.copysign(2**-127, base), exponent, dtype)


def _floors_a_subnormal(machine: Machine, left: float, right: float, dtype: DType) -> bool:
    """The division is the one that `floor-of-rounded-quotient` makes."""
    floors = machine.operation == "floor_divide" or any(
        type(operand) is str and operand == "floor" for operand in machine.operands
    )
    return floors and _in_float32(dtype) and _is_subnormal(_quotient(left, right))


@SUBNORMALS_FLUSHED.swaps(basic.divide, _floors_a_subnormal)
def _zero_quotient(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    return math.copysign(0, _quotient(left, right))


APPROXIMATE_QUOTIENT = _of_triton(
    "triton-approximate-quotient",
    "On CUDA, a compiled float32 quotient can be two last places off",
    "Triton divides with div.full, to which PTX allows that error. Eager rounds correctly. "
    "Inductor has a setting that does too, and leaves it off for speed.",
    "x = torch.tensor([5.0, 100.0])  # input\ny = torch.tensor([3.0, 7.0])  # input\nx / y",
    upstream(165566, "pull"),
    by_chance=True,
    severity=INTENDED,
)
TRUNCATES_APPROXIMATION = _of_triton(
    "triton-truncates-approximate-quotient",
    "On CUDA, compiled truncating division of floats can be off by one",
    "It drops the fraction of an approximate quotient, which can lie on the other side of an "
    "integer.",
    "x = torch.tensor([1.0])  # input\ny = torch.tensor([0.1])  # input\n"
    'torch.div(x, y, rounding_mode="trunc")',
    upstream(184408),
    by_chance=True,
    severity=MEDIUM,
)


def _is_approximated(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return _in_float32(dtype) and 0 < abs(_quotient(left, right)) < math.inf


def _approximations(left: float, right: float) -> list[float]:
    """The float32 quotient, and the two numbers on each side of it."""
    quotient = _quotient(left, right)
    code = int.from_bytes(FLOAT32.pack(abs(quotient)), "little")
    codes = range(max(code - 2, 0), min(code + 2, SINGLE.largest_code + 1) + 1)
    sizes = (FLOAT32.unpack(code.to_bytes(FLOAT32.size, "little")) for code in codes)
    return [math.copysign(size.real, quotient) for size in sizes]


@APPROXIMATE_QUOTIENT.swaps(basic.divide, _is_approximated)
def _approximated(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    return one_of(round_to(quotient, dtype.form) for quotient in _approximations(left, right))


def _divided_in_the_kernel(program: Rewritten, step: Step) -> Step | None:
    if step.call != "/" or not all(map(program.is_number, step.args)):
        return None
    dividend = Step(
        "torch.tensor", step.args[:1], (("dtype", Symbol("float32")), ("device", TARGET))
    )
    return Step("/", (program.add(dividend), step.args[1]))


rewrites(APPROXIMATE_QUOTIENT, _divided_in_the_kernel)


@TRUNCATES_APPROXIMATION.swaps(quotients.trunc_divide, _is_approximated)
def _truncated(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    wholes = map(ieee.truncate, _approximations(left, right))
    return one_of(round_to(whole, dtype.form) for whole in wholes)


REMAINDER_BY_QUOTIENT = _of_triton(
    "triton-remainder-by-quotient",
    "On CUDA, a compiled float remainder is x - trunc(x / y) * y",
    "Once the quotient is rounded, the result need not even lie between 0 and the divisor. Eager "
    "gives the exact remainder.",
    "x = torch.tensor([1e10])  # input\nx % 3",
    upstream(194345),
    severity=MEDIUM,
)


def _has_finite_floats(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return dtype.is_float and math.isfinite(left) and 0 < abs(right) < math.inf


@REMAINDER_BY_QUOTIENT.swaps(quotients.remainder, _has_finite_floats)
def _by_truncated_quotient(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    form = working(dtype.form)
    whole = ieee.truncate(round_to(ieee.divide(left, right), form))
    rest = round_to(ieee.multiply_add(-whole, right, left), form)
    if rest == 0:
        return one_of([0.0, -0.0])
    if (rest < 0) != (right < 0):
        rest = round_to(rest + right, form)
    return round_to(rest, dtype.form)


def _with_a_positive_zero(program: Rewritten, step: Step) -> Step | None:
    is_of_numbers = step.call == "%" and all(map(program.is_number, step.args))
    return Step("+", (program.add(step), 0)) if is_of_numbers else None


rewrites(REMAINDER_BY_QUOTIENT, _with_a_positive_zero)

MINIMUM_TRUNCATED = _of_triton(
    "triton-minimum-of-an-item-truncated",
    "On CUDA, min of a float item and an integer loses its fraction",
    "min(2.5, 4) becomes 2.0 in the kernel that stores it.",
    "x = torch.tensor(2.5, dtype=torch.float64)  # input\nt1 = x.item()  # hidden\n"
    "t2 = min(t1, 4)  # hidden\ntorch.tensor(t2)",
    severity=HIGH,
)


def _without_fraction(program: Rewritten, step: Step) -> Step | None:
    has_integer = step.call == "min" and int in map(type, step.args)
    return Step("int", (program.add(step),)) if has_integer else None


rewrites(MINIMUM_TRUNCATED, _without_fraction)

AMOUNT_WRAPS = _of_triton(
    "triton-shift-amount-wraps",
    "On CUDA, a number is shifted left by only the low 32 bits of an int64 amount",
    "A shift by 2**32 + 5 is one by 5, where eager gives 0.",
    "x = torch.tensor([2**32 + 5])  # input\ntorch.bitwise_left_shift(2, x)",
    severity=LOW,
)


def _by_the_low_bits(program: Rewritten, step: Step) -> Step | None:
    are_numbers = [program.is_number(argument) for argument in step.args]
    if name_of(step) != "bitwise_left_shift" or are_numbers != [True, False]:
        return None
    amount = step.args[1]
    for dtype in ("int32", "int64"):
        amount = program.add(Step(".to()", (amount, Symbol(dtype))))
    return step._replace(args=(step.args[0], amount))


rewrites(AMOUNT_WRAPS, _by_the_low_bits)

LISTS_DROP_ALPHA = _of_triton(
    "triton-foreach-sub-drops-alpha",
    "On CUDA, compiled `_foreach_sub` of two lists ignores `alpha`",
    "It subtracts each tensor once.",
    "x = torch.tensor([5.0])  # input\ny = torch.tensor([1.0])  # input\n"
    "torch._foreach_sub([x], [y], alpha=2)",
    severity=HIGH,
)


def _drops_alpha(step: Step) -> bool:
    return "_foreach_sub" in step.call and "alpha" in dict(step.kwargs)


@LISTS_DROP_ALPHA.swaps(receive_inputs, lambda _, case: any(map(_drops_alpha, case.steps)))
def _unscaled(machine: Machine, case: Case) -> tuple[Step, ...]:
    steps = receive_inputs.right(machine, case)
    return tuple(without_option(step, "alpha") if _drops_alpha(step) else step for step in steps)
