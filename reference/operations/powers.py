"""pow, whose exponent takes a path of its own when it is a number."""

import cmath
from functools import partial

from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic.binary import Binary, Call, prepare, run
from zerodim.reference.arithmetic.powers import NEGATIVE_POWER, growth_of, power
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    ARITHMETIC,
    COMPLEX32,
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    Number,
)
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.copies import to
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast, checked, is_narrow_float
from zerodim.reference.semantics.elementwise import operand_of
from zerodim.reference.signature import Either, Output
from zerodim.reference.tensor import Slope, Tensor


def _partials(dtype: DType, base: Number, exponent: Number) -> list[complex | Slope]:
    logarithm = cmath.log(base) if isinstance(base, complex) or base > 0 else cmath.nan
    slopes = [exponent * base ** (exponent - 1), base**exponent * logarithm]
    if not dtype.is_complex:
        return slopes
    # Each slope is a complex power itself, and so has the bound of one.
    error = 4 * dtype.form.epsilon * growth_of(logarithm, exponent)
    return [Slope(slope, error * abs(slope)) for slope in slopes]


POW = Binary(power, ARITHMETIC)
UNCHECKED = (FLOAT32, COMPLEX32, COMPLEX64)
_TRAITS = Tag.POINTWISE | Tag.ROUNDS


ODD_EXPONENT = Latitude(
    "arithmetic.exponent-range",
    "An exponent that is a number may be checked against the common dtype, unless that is "
    "float32, complex32 or complex64. It may be used rounded to that dtype or not.",
    observed("PowKernel.cpp checks it, and rounds it in the vector loop but not in the tail."),
)


WIDE_BASE = Latitude(
    "arithmetic.wide-base",
    "For float16 and bfloat16, a base that is a number may be read as float32.",
    observed("CUDA's _foreach_pow does, which is nearer to the true power than rounding it first."),
)


@rule(
    "arithmetic.number-exponent",
    "pow takes a number as its exponent wherever it takes the zero-dim tensor that holds it. The "
    "exponents 0 and 1 give 1 and the base, in every dtype.",
    agreement("The two calls must agree."),
)
def exponents_of(machine: Machine, number: Number, dtype: DType) -> list[Number]:
    if dtype.is_integer and number.real < 0:
        machine.may_reject(NEGATIVE_POWER, Cause.DOMAIN, "the exponent is a negative integer")
    if number not in (0, 1) and not machine.takes(ODD_EXPONENT) and dtype not in UNCHECKED:
        checked(machine, number, dtype)
    return [complex(number) if dtype.is_complex else float(number.real)] if dtype.is_inexact else []


@rule(
    "arithmetic.pow-by-number",
    "A power by a number is held to the same bound as a power by a tensor, whatever the exponent.",
    agreement("A number and the zero-dim tensor that wraps it must agree."),
)
def power_by_number(machine: Machine, base: Number, exponent: Number, dtype: DType) -> Element:
    if exponent in (0, 1):
        return base if exponent else type(base)(1)
    return power(machine, base, exponent, dtype)


@rule(
    "cuda.host-exponent",
    "On CUDA, an exponent in a zero-dim CPU tensor gives what one on the device gives.",
    documented("The CUDA semantics notes let such a tensor stand for one on the device."),
    Evidence.HOST_CODE,
)
def by_host_exponent(machine: Machine, call: Call) -> Tensor:
    return run(machine, kernel_of(call), call)


def kernel_of(call: Call) -> Binary:
    return POW._replace(partials=partial(_partials, call.dtype))


def _may_refuse_negatives(machine: Machine, exponents: Tensor, dtype: DType) -> None:
    negative = dtype.is_integer and min(memory.read_reals(machine, exponents), default=0) < 0
    if negative and machine.takes(NEGATIVE_POWER):
        machine.reject(NEGATIVE_POWER, Cause.DOMAIN, "an exponent is negative", in_data=True)


@handwritten("pow", "arithmetic", power, symbol="**", tags=_TRAITS | Tag.CUDA_COMPLEX32)
def pow_(machine: Machine, input: Either, exponent: Either, *, out: Output) -> Tensor:
    number = operand_of(machine, exponent)
    if type(number) is int and type(input) is Tensor and not input.dtype.is_inexact:
        # Its sign is tested as an int64 before the dtypes are looked at.
        checked(machine, number, INT64)
    call = prepare(machine, POW, input, exponent, out)
    if type(call.right) is Tensor:
        _may_refuse_negatives(machine, call.right, call.dtype)
        from_host = call.right.on_cpu and not call.on_cpu and machine.device == "cuda"
        if from_host:
            return by_host_exponent(machine, call)
        if type(call.left) is float and is_narrow_float(call.dtype) and machine.takes(WIDE_BASE):
            base = round_to(call.left, FLOAT32.form)
            return run(
                machine, kernel_of(call), call, lambda _, y: power(machine, base, y, call.dtype)
            )
        return run(machine, kernel_of(call), call)
    unrounded = exponents_of(machine, call.right, call.dtype)

    def compute(base: Number, rounded: Number) -> Element:
        rounded = rounded if call.right else 0  # Also where the dtype has no zero.
        exponents = [rounded, *(given for given in unrounded if given != rounded)]
        return one_of(
            power_by_number(machine, base, candidate, call.dtype) for candidate in exponents
        )

    return run(machine, kernel_of(call), call, compute)


FLOAT_POWER = Rule(
    "arithmetic.float-power",
    "float_power is pow of its operands as float64, or as complex128 if either is complex. An "
    "output must be of that dtype.",
    documented("The documentation of torch.float_power."),
)


@handwritten("float_power", "arithmetic", FLOAT_POWER, tags=_TRAITS)
def float_power(machine: Machine, input: Either, exponent: Either, *, out: Output) -> Tensor:
    operands = [operand_of(machine, operand) for operand in (input, exponent)]
    is_complex = any(
        operand.dtype.is_complex if type(operand) is Tensor else type(operand) is complex
        for operand in operands
    )
    dtype = COMPLEX128 if is_complex else FLOAT64
    if out.tensor is not None and out.tensor.dtype is not dtype:
        raise Refusal(FLOAT_POWER, Cause.DTYPE, f"the output is not {dtype.name}")
    base, widest = (
        to(machine, operand, dtype=dtype)
        if type(operand) is Tensor
        else sample(cast(machine, operand, dtype))
        for operand in operands
    )
    return pow_(machine, base, widest, out=out)
