"""Comparisons and bitwise operations."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from zerodim.reference.arithmetic.binary import Binary, admit, declare, plain
from zerodim.reference.elementwise import Operand, Output, elementwise, runs_on_cpu
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import BOOL, INTEGERS, STANDARD, DType, Kind
from zerodim.reference.operation import function_and_method, operation
from zerodim.reference.rules import Rule, rule
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Tensor

BITWISE = Rule(
    "bitwise.twos-complement",
    "The bitwise operations work on two's complement, and on bools as logic.",
    "The documentation of torch.bitwise_and.",
)
SHIFTS = Rule(
    "bitwise.shift",
    "A shift is arithmetic. By a negative amount, or by the width or more, it leaves 0, or only "
    "the sign for a right shift.",
    "The documentation of torch.bitwise_left_shift, and NumPy, which the kernels follow.",
)

_INEXACT = (Kind.FLOAT, Kind.COMPLEX)
_LONG_NAMES = {
    "ne": ("not_equal",),
    "lt": ("less",),
    "le": ("less_equal",),
    "gt": ("greater",),
    "ge": ("greater_equal",),
}


@rule(
    "compare.common-dtype",
    "A comparison casts both operands to the common dtype and gives bool. NaN is unequal to "
    "everything, and the two zeros are equal.",
    "IEEE 754, and the documentation of torch.eq.",
)
def compare(machine: Machine, left: Any, right: Any, dtype: DType, name: str) -> Any:
    return getattr(operator, name)(left, right)


def _of_elements(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda machine, left, right, dtype: function(left, right)


for _symbol, _name in COMPARISONS.items():
    _refused = () if _name in ("eq", "ne") else (Kind.COMPLEX,)
    _kernel = Binary(partial(compare, name=_name), STANDARD, _refused, to_bool=True)
    _aliases = _LONG_NAMES.get(_name, ())
    declare(_name, "comparison", compare, plain(_kernel), _symbol, _aliases, number_first=False)

for _name, _symbol in {"and": "&", "or": "|", "xor": "^"}.items():
    _kernel = Binary(_of_elements(getattr(operator, f"__{_name}__")), (*INTEGERS, BOOL), _INEXACT)
    declare(f"bitwise_{_name}", "bitwise", BITWISE, plain(_kernel), _symbol)


def _shift_left(machine: Machine, number: int, amount: int, dtype: DType) -> int:
    return dtype.wrap(number << amount) if 0 <= amount < 8 * dtype.size else 0


def _shift_right(machine: Machine, number: int, amount: int, dtype: DType) -> int:
    return number >> (amount if 0 <= amount < 8 * dtype.size else 64)


declare(
    "bitwise_left_shift", "bitwise", SHIFTS, plain(Binary(_shift_left, INTEGERS, _INEXACT)), "<<"
)
declare(
    "bitwise_right_shift", "bitwise", SHIFTS, plain(Binary(_shift_right, INTEGERS, _INEXACT)), ">>"
)


def _inversion(machine: Machine, tensor: Tensor, output: Output) -> Tensor:
    dtype = tensor.dtype
    admit(machine, dtype, (*INTEGERS, BOOL), _INEXACT, ())
    if output.tensor is not None and output.tensor.dtype is not dtype:
        machine.reject(BITWISE, Cause.DTYPE, "`out` has another dtype")

    def compute(element: int) -> Any:
        return not element if dtype.is_bool else dtype.wrap(~element)

    return elementwise(
        machine,
        compute,
        [Operand(tensor, dtype)],
        dtype,
        runs_on_cpu(machine, [tensor], output),
        output,
    )


@operation("bitwise_not", "bitwise", BITWISE, "~x", *function_and_method("bitwise_not"))
def bitwise_not(machine: Machine, input: Tensor, *, out: Tensor | None = None) -> Tensor:
    return _inversion(machine, input, Output(out))


@operation("bitwise_not", "bitwise", BITWISE, ".bitwise_not_()")
def bitwise_not_(machine: Machine, tensor: Tensor) -> Tensor:
    return _inversion(machine, tensor, Output(tensor, in_place=True))
