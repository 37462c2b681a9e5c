"""Arithmetic on two operands, and negation."""

import math
from functools import partial

from zerodim.reference.allowed import ANYTHING, Element, one_of, sample
from zerodim.reference.arithmetic import basic, cuda_quotients, quotients
from zerodim.reference.arithmetic.binary import (
    CATEGORIES,
    CUDA_HOST_SCALAR,
    Binary,
    Call,
    admit,
    plain,
    prepare,
    run,
)
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, FLOATS, ORDERED, STANDARD, DType, Kind, Number
from zerodim.reference.operations.classification import NAN_SIGN
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, documented, observed, rule, standard
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.elementwise import unary
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Either, Output, Scalar
from zerodim.reference.tensor import Tensor

ODD_ALPHA = Latitude(
    "arithmetic.alpha-precision",
    "`alpha` may be read in the precision that the kernel computes in. A bool may count as 0 or 1, "
    "and sub may check `alpha` before it negates it.",
    observed("The CPU rounds it to the dtype, refuses a bool, and checks the negated value."),
)
CUDA_BY_ZERO = Latitude(
    "cuda.integer-division-by-zero",
    "On CUDA, an integer quotient or remainder by zero is any value.",
    observed("A GPU does not trap, and the kernels do not check."),
    Evidence.INTERPRETED,
)

_POINTWISE = Tag.POINTWISE | Tag.ROUNDS
_MONOTONE = _POINTWISE | Tag.MONOTONE
_BASIC = _MONOTONE | Tag.CUDA_COMPLEX32
_UNORDERED = (Kind.COMPLEX,)

ADD = Binary(basic.add, STANDARD, wide_on_cuda=(0, 1))
MUL = Binary(
    basic.multiply,
    STANDARD,
    partials=lambda left, right: (right, left),
    wide=(0, 1),
    wide_on_cuda=(0, 1),
)
DIV = Binary(
    basic.divide,
    STANDARD,
    partials=lambda left, right: (1 / right, -left / right / right),
    to_float=True,
    wide=(1,),
    wide_on_cuda=(1,),
)
TRUNC = Binary(
    quotients.trunc_divide, ORDERED, _UNORDERED, lambda *_: (0, 0), wide=(1,), wide_on_cuda=(1,)
)
FLOOR = TRUNC._replace(element=quotients.floor_divide)
FMOD = Binary(
    quotients.fmod, ORDERED, _UNORDERED, lambda left, right: (1, -math.trunc(left / right))
)
REMAINDER = Binary(
    quotients.remainder, ORDERED, _UNORDERED, lambda left, right: (1, -(left // right))
)


def suits(alpha: Number, dtype: DType) -> bool:
    lowest = {float: Kind.FLOAT, complex: Kind.COMPLEX}.get(type(alpha), Kind.BOOL)
    return dtype.is_bool if type(alpha) is bool else dtype.kind >= lowest


@rule(
    "arithmetic.alpha",
    "`alpha` is a scalar, checked against the common dtype, and of no higher category.",
    documented("The documentation of torch.add, with the type promotion that it refers to."),
)
def scale_of(machine: Machine, alpha: Scalar, sign: int, call: Call) -> Number:
    number, dtype = as_scalar(machine, alpha), call.dtype
    natural = machine.takes(ODD_ALPHA)
    if not suits(number, dtype) and not (natural and type(number) is bool):
        machine.reject(scale_of, Cause.DTYPE, f"alpha={number!r} does not suit {dtype.name}")
        return 1
    if widened(dtype) is not dtype and (natural or follows_cuda(machine, call.on_cpu)):
        machine.apply(ODD_ALPHA if natural else CUDA_HOST_SCALAR)
        dtype = widened(dtype)
    if sign > 0:
        return sample(checked(machine, number, dtype))
    if natural or not (number and dtype.signed):
        return -sample(checked(machine, number, dtype))
    return sample(checked(machine, -number, dtype))


def _sum(
    machine: Machine, left: Scalar, right: Scalar, output: Output, sign: int, alpha: Scalar
) -> Tensor:
    if sign < 0 and any(
        type(operand) is bool or getattr(operand, "dtype", None) is BOOL
        for operand in (left, right)
    ):
        machine.reject(CATEGORIES, Cause.DTYPE, "a bool cannot be subtracted, or subtracted from")
    call = prepare(machine, ADD, left, right, output)
    scale = sign if type(alpha) is int and alpha == 1 else scale_of(machine, alpha, sign, call)
    kernel, dtype = ADD._replace(partials=lambda *_: (1, scale)), call.dtype
    return run(
        machine,
        kernel,
        call,
        lambda one, other: basic.add(machine, one, other, dtype, scale),
        (basic.add, scale),
    )


@handwritten("add", "arithmetic", basic.add, symbol="+", tags=_BASIC)
def add(
    machine: Machine, input: Either, other: Either, *, alpha: Scalar = 1, out: Output
) -> Tensor:
    return _sum(machine, input, other, out, 1, alpha)


@handwritten("sub", "arithmetic", basic.add, operators=("sub", "subtract"), symbol="-", tags=_BASIC)
def sub(
    machine: Machine, input: Either, other: Either, *, alpha: Scalar = 1, out: Output
) -> Tensor:
    return _sum(machine, input, other, out, -1, alpha)


@handwritten("rsub", "arithmetic", basic.add, tags=_MONOTONE)
def rsub(machine: Machine, input: Tensor, other: Either, *, alpha: Scalar = 1) -> Tensor:
    return _sum(machine, other, input, Output(), -1, alpha)


handwritten(
    "mul", "arithmetic", basic.multiply, operators=("mul", "multiply"), symbol="*", tags=_BASIC
)(plain(MUL))


def _quotient(
    machine: Machine, kernel: Binary, left: Scalar, right: Scalar, output: Output
) -> Tensor:
    call = prepare(machine, kernel, left, right, output)
    dtype = call.dtype
    if dtype.is_inexact and kernel.wide and follows_cuda(machine, call.on_cpu):
        return cuda_quotients.on_cuda(machine, kernel, call)
    if dtype.is_inexact:
        return run(machine, kernel, call)

    def compute(dividend: int, divisor: int) -> Element:
        if divisor:
            return kernel.element(machine, dividend, divisor, dtype)
        if follows_cuda(machine, call.on_cpu):
            machine.apply(CUDA_BY_ZERO)
        else:
            machine.reject(quotients.BY_ZERO, Cause.DOMAIN, "a divisor is zero", in_data=True)
        return ANYTHING

    result = run(machine, kernel, call, compute)
    if machine.refusals and all(refusal.rule is quotients.BY_ZERO for refusal in machine.refusals):
        machine.apply(quotients.PARTLY_WRITTEN)
        machine.keeps_writes = output.tensor is not None
        memory.spread(machine, result, result.footprint, ANYTHING)
    return result


@handwritten(
    "div",
    "arithmetic",
    basic.divide,
    operators=("div", "divide", "true_divide"),
    symbol="/",
    tags=_BASIC,
)
def div(
    machine: Machine, input: Either, other: Either, *, rounding_mode: str | None = None, out: Output
) -> Tensor:
    kernel = {None: DIV, "trunc": TRUNC, "floor": FLOOR}.get(rounding_mode)
    if kernel is None:
        raise Refusal(basic.divide, Cause.ARGUMENT, f"there is no rounding mode {rounding_mode!r}")
    return _quotient(machine, kernel, input, other, out)


@handwritten("floor_divide", "arithmetic", quotients.floor_divide, symbol="//", tags=_MONOTONE)
def floor_divide(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
    return _quotient(machine, FLOOR, input, other, out)


@handwritten("remainder", "arithmetic", quotients.remainder, symbol="%", tags=_POINTWISE)
def remainder(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
    return _quotient(machine, REMAINDER, input, other, out)


@handwritten("fmod", "arithmetic", quotients.fmod, number_first=False, tags=_POINTWISE)
def fmod(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
    return _quotient(machine, FMOD, input, other, out)


@handwritten(
    "neg", "arithmetic", basic.negate, operators=("neg", "negative"), symbol="-x", tags=_BASIC
)
def neg(machine: Machine, input: Tensor, *, out: Output) -> Tensor:
    admit(machine, input.dtype, STANDARD, (Kind.BOOL,))
    compute = partial(basic.negate, machine, dtype=input.dtype)
    return unary(machine, compute, input, out, lambda _: (-1,))


@rule(
    "arithmetic.copysign",
    "copysign gives the first operand's magnitude with the second's sign, that of a zero too. "
    "Integers become the default dtype first.",
    standard("IEEE 754, and the documentation of torch.copysign."),
)
def with_sign(machine: Machine, magnitude: float, sign: float, dtype: DType) -> Element:
    if sign != sign:
        machine.apply(NAN_SIGN)
        return one_of([abs(magnitude), -abs(magnitude)])
    return math.copysign(magnitude, sign)


handwritten("copysign", "arithmetic", with_sign, number_first=False, tags=_POINTWISE)(
    plain(Binary(with_sign, FLOATS, _UNORDERED, to_float=True, repeatable=False))
)
