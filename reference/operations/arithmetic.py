"""Arithmetic on two operands, and negation."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from zerodim.reference import memory
from zerodim.reference.arithmetic import basic, cuda_quotients, quotients
from zerodim.reference.arithmetic.binary import (
    CATEGORIES,
    CUDA_HOST_SCALAR,
    Binary,
    Call,
    admit,
    declare,
    plain,
    prepare,
    run,
    widened,
)
from zerodim.reference.conversion import checked
from zerodim.reference.devices import follows_cuda
from zerodim.reference.elementwise import Operand, Output, elementwise, runs_on_cpu
from zerodim.reference.latitude import ANYTHING
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, FLOATS, INTEGERS, STANDARD, DType, Kind
from zerodim.reference.operation import function_and_method, operation
from zerodim.reference.rules import Evidence, Latitude, rule
from zerodim.reference.scalars import as_scalar
from zerodim.reference.tensor import Tensor

ZERO_ALPHA = Latitude(
    "arithmetic.zero-alpha",
    "sub with the integer 0 as alpha may add 0.0 or -0.0 times its second operand.",
    "It negates alpha, before or after making it a float.",
)
CUDA_BY_ZERO = Latitude(
    "cuda.integer-division-by-zero",
    "On CUDA, an integer quotient or remainder by zero is any value.",
    "A GPU does not trap, and the kernels do not check.",
    Evidence.SOURCE,
)

_ORDERED = frozenset((*FLOATS, *INTEGERS))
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
    quotients.trunc_divide, _ORDERED, _UNORDERED, lambda *_: (0, 0), wide=(1,), wide_on_cuda=(1,)
)
FLOOR = TRUNC._replace(element=quotients.floor_divide)
FMOD = Binary(
    quotients.fmod, _ORDERED, _UNORDERED, lambda left, right: (1, -math.trunc(left / right))
)
REMAINDER = Binary(
    quotients.remainder, _ORDERED, _UNORDERED, lambda left, right: (1, -(left // right))
)


def suits(alpha: Any, dtype: DType) -> bool:
    lowest = {float: Kind.FLOAT, complex: Kind.COMPLEX}.get(type(alpha), Kind.BOOL)
    return dtype.is_bool if type(alpha) is bool else dtype.kind >= lowest


@rule(
    "arithmetic.alpha",
    "`alpha` is a scalar, checked against the common dtype, and of no higher category. A bool "
    "alpha needs a bool result.",
    "The documentation of torch.add, and alpha_check in BinaryOps.h.",
)
def scale_of(machine: Machine, alpha: Any, sign: int, call: Call) -> Any:
    number, dtype = as_scalar(machine, alpha), call.dtype
    if not suits(number, dtype):
        machine.reject(scale_of, Cause.DTYPE, f"alpha={number!r} does not suit {dtype.name}")
        return 1
    if widened(dtype) is not dtype and follows_cuda(machine, call.on_cpu):
        machine.apply(CUDA_HOST_SCALAR)
        dtype = widened(dtype)
    if (
        sign < 0
        and type(number) is int
        and not number
        and dtype.is_inexact
        and machine.takes(ZERO_ALPHA)
    ):
        number = 0.0
    return checked(machine, number if sign > 0 else -number, dtype)


def _sum(machine: Machine, left: Any, right: Any, output: Output, sign: int, alpha: Any) -> Tensor:
    if sign < 0 and any(
        type(each) is bool or getattr(each, "dtype", None) is BOOL for each in (left, right)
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


def add(machine: Machine, left: Any, right: Any, output: Output, alpha: Any = 1) -> Tensor:
    return _sum(machine, left, right, output, 1, alpha)


def sub(machine: Machine, left: Any, right: Any, output: Output, alpha: Any = 1) -> Tensor:
    return _sum(machine, left, right, output, -1, alpha)


@operation("rsub", "arithmetic", basic.add, "torch.rsub")
def rsub(machine: Machine, input: Tensor, other: Any, *, alpha: Any = 1) -> Tensor:
    return sub(machine, other, input, Output(), alpha)


def _quotient(machine: Machine, kernel: Binary, left: Any, right: Any, output: Output) -> Tensor:
    call = prepare(machine, kernel, left, right, output)
    dtype = call.dtype
    if dtype.is_inexact and kernel.wide and follows_cuda(machine, call.on_cpu):
        return cuda_quotients.on_cuda(machine, kernel, call)
    if dtype.is_inexact:
        return run(machine, kernel, call)

    def compute(dividend: int, divisor: int) -> Any:
        if divisor:
            return kernel.element(machine, dividend, divisor, dtype)
        if follows_cuda(machine, call.on_cpu):
            machine.apply(CUDA_BY_ZERO)
        else:
            machine.reject(quotients.BY_ZERO, Cause.DOMAIN, "a divisor is zero", in_data=True)
        return ANYTHING

    result = run(machine, kernel, call, compute)
    if machine.refusals and all(each.rule is quotients.BY_ZERO for each in machine.refusals):
        machine.keeps_writes = output.tensor is not None
        memory.spread(machine, result, result.footprint, ANYTHING)
    return result


def div(
    machine: Machine, left: Any, right: Any, output: Output, rounding_mode: Any = None
) -> Tensor:
    if rounding_mode not in (None, "trunc", "floor"):
        raise Refusal(basic.divide, Cause.ARGUMENT, f"there is no rounding mode {rounding_mode!r}")
    kernel = {None: DIV, "trunc": TRUNC, "floor": FLOOR}[rounding_mode]
    return _quotient(machine, kernel, left, right, output)


def _dividing(kernel: Binary) -> Callable[..., Tensor]:
    return lambda machine, left, right, output: _quotient(machine, kernel, left, right, output)


declare("add", "arithmetic", basic.add, add, "+", options=("alpha",))
declare("sub", "arithmetic", basic.add, sub, "-", ("subtract",), options=("alpha",))
declare("mul", "arithmetic", basic.multiply, plain(MUL), "*", ("multiply",))
declare(
    "div",
    "arithmetic",
    basic.divide,
    div,
    "/",
    ("divide", "true_divide"),
    options=("rounding_mode",),
)
declare("floor_divide", "arithmetic", quotients.floor_divide, _dividing(FLOOR), "//")
declare("remainder", "arithmetic", quotients.remainder, _dividing(REMAINDER), "%")
declare("fmod", "arithmetic", quotients.fmod, _dividing(FMOD), number_first=False)


def _negation(machine: Machine, tensor: Tensor, output: Output) -> Tensor:
    dtype = tensor.dtype
    admit(machine, dtype, STANDARD, (Kind.BOOL,), ())
    if output.tensor is not None and output.tensor.dtype is not dtype:
        machine.reject(basic.negate, Cause.DTYPE, "`out` has another dtype")
    on_cpu = runs_on_cpu(machine, [tensor], output)
    return elementwise(
        machine,
        lambda element: basic.negate(machine, element, dtype),
        [Operand(tensor, dtype)],
        dtype,
        on_cpu,
        output,
        lambda _: (-1,),
    )


@operation(
    "neg",
    "arithmetic",
    basic.negate,
    *function_and_method("neg"),
    *function_and_method("negative"),
)
def neg(machine: Machine, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return _negation(machine, input, Output(out))


@operation("neg", "arithmetic", basic.negate, "-x")
def minus(machine: Machine, operand: Any) -> Any:
    return neg(machine, operand) if type(operand) is Tensor else -operand


@operation("neg", "arithmetic", basic.negate, ".neg_()", ".negative_()")
def neg_(machine: Machine, tensor: Tensor) -> Tensor:
    return _negation(machine, tensor, Output(tensor, in_place=True))
