"""Defects in pow's shortcuts for particular exponents."""

import cmath
import math
from functools import partial
from itertools import chain

from zerodim.conformance.known.registry import (
    CUDA_AS_RUN,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, one_of
from zerodim.reference.arithmetic.binary import Call, run
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.powers import (
    UNCHECKED,
    by_host_exponent,
    exponents_of,
    kernel_of,
    power_by_number,
)
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.agreement import agreeing
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import cast, checked
from zerodim.reference.semantics.elementwise import operand_of
from zerodim.reference.tensor import Tensor

NUMBER_DISAGREES = Deviation(
    "pow-number-disagrees",
    "pow gives other last bits for a number than for the zero-dim tensor that wraps it",
    "The two calls must agree. A number takes shortcuts and loops of its own.",
    "x = torch.tensor(0.3, dtype=torch.float64)\n"
    "x ** 3.0\nx ** torch.tensor(3.0, dtype=torch.float64)",
    vectorized=True,
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)


@NUMBER_DISAGREES.swaps(agreeing, lambda _, identity, *rest: identity is power)
def _each_within_its_bound(
    machine: Machine, identity: object, computation: str, elements: list[Element]
) -> list[Element]:
    return elements


SHORTCUTS = Deviation(
    "pow-shortcuts",
    "pow by 0.5, -0.5, -2 or 3 is a square root or a product, with their special cases",
    "The square root of -0.0 is -0.0 and that of -inf is NaN, where pow gives 0.0 and inf, and a "
    "partial product can overflow or underflow. A tensor exponent gives the right answers, "
    "unless it is on the CPU and the base on CUDA.",
    "torch.tensor(float('-inf')) ** 0.5",
    upstream(127163),
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)


def _has_shortcut(exponent: Element | None, dtype: DType) -> bool:
    return dtype.is_float and exponent in (0.5, -0.5, -2, 3)


@SHORTCUTS.swaps(power_by_number, lambda _, base, exponent, dtype: _has_shortcut(exponent, dtype))
def _shortcut(machine: Machine, base: float, exponent: float, dtype: DType) -> Element:
    options = [power_by_number.right(machine, base, exponent, dtype)]
    for form in (dtype.form, working(dtype.form)):
        if abs(exponent) == 0.5:
            first = round_to(math.sqrt(base) if base >= 0 else math.nan, form)
        else:
            first = round_to(base * base, form)
        result = ieee.divide(1, first) if exponent < 0 else first * base if exponent == 3 else first
        options.append(round_to(result, dtype.form))
    return one_of(options)


def _host_exponent(machine: Machine, call: Call) -> Element | None:
    """The value of a zero-dim exponent, in the dtype in which the kernel reads it."""
    if type(call.right) is not Tensor or call.right.shape:
        return None
    return cast(machine, memory.item(machine, call.right), call.dtype)


@SHORTCUTS.swaps(
    by_host_exponent, lambda machine, call: _has_shortcut(_host_exponent(machine, call), call.dtype)
)
def _shortcut_on_cuda(machine: Machine, call: Call) -> Tensor:
    return run(machine, kernel_of(call), call, partial(_shortcut, machine, dtype=call.dtype))


INTEGER_SHORTCUTS = Deviation(
    "cuda-integer-pow-shortcuts",
    "On CUDA, an integer to the power of a CPU tensor that holds -1 or -2 takes a float's shortcut",
    "-1 raises about a missing reciprocal. -2 divides by the square as it wraps, so that a square "
    "of zero gives the largest int32 or int64. An exponent on the device gives the right answers.",
    'torch.tensor([2], device="cuda") ** torch.tensor(-1, device="cpu")',
    upstream(137440),
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


def _integer_shortcut(machine: Machine, call: Call) -> bool:
    return call.dtype.is_integer and _host_exponent(machine, call) in (-1, -2)


@INTEGER_SHORTCUTS.swaps(by_host_exponent, _integer_shortcut)
def _as_for_floats(machine: Machine, call: Call) -> Tensor:
    if _host_exponent(machine, call) == -1:
        raise Refusal(by_host_exponent, Cause.UNSUPPORTED, "integers have no reciprocal")
    dtype = call.dtype

    def compute(base: int, exponent: int) -> int:
        square = base * base if dtype.size < 4 else dtype.wrap(base * base)
        # Infinity saturates in int32 or wider, and is then narrowed.
        infinite = dtype.highest if dtype.size >= 4 else dtype.wrap(-1)
        return int(1 / square) if square else infinite

    return run(machine, kernel_of(call), call, compute)


EXPONENT_CHECKED = Deviation(
    "cuda-pow-checks-exponent",
    "On CUDA, pow refuses a number beyond the range of float32 as its exponent",
    "The CPU gives the power, and so does CUDA for the zero-dim tensor that holds the number.",
    "torch.tensor([2.0]) ** 1e39",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@EXPONENT_CHECKED.swaps(exponents_of, lambda _, number, dtype: dtype in UNCHECKED)
def _checked_as_single(machine: Machine, number: Number, dtype: DType) -> list[Number]:
    checked(machine, number, widened(dtype))
    return exponents_of.right(machine, number, dtype)


COMPLEX_POWER_ZERO = Deviation(
    "complex-power-of-zero",
    "A complex zero, infinity or NaN to the power of a tensor that holds 0 gives NaN",
    "The number 0 gives 1, as Python and NumPy do. The tensor goes through exp(0 * log(base)).",
    "torch.zeros((), dtype=torch.complex64) ** torch.tensor(0)",
    upstream(48000),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


def _has_no_logarithm(_: Machine, base: Number, exponent: Number, dtype: DType) -> bool:
    return dtype.is_complex and not exponent and not (base and cmath.isfinite(base))


def _underflows(machine: Machine, base: Number, exponent: Number, dtype: DType) -> bool:
    """A number is tested for 0 before it is converted, so one that becomes 0 goes the long way."""
    given = machine.operands[1]
    numbers = (
        operand_of(machine, exponent) for exponent in (given if type(given) is list else [given])
    )
    held = (
        memory.read(machine, number) if type(number) is Tensor else [number] for number in numbers
    )
    return _has_no_logarithm(machine, base, exponent, dtype) and any(
        0 < max(abs(value.real), abs(value.imag)) < dtype.form.smallest for value in chain(*held)
    )


COMPLEX_POWER_ZERO.gives(power, complex(math.nan, math.nan), _has_no_logarithm)
COMPLEX_POWER_ZERO.gives(power_by_number, complex(math.nan, math.nan), _underflows)
