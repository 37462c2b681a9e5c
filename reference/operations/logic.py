"""Comparisons and bitwise operations."""

import operator
from collections.abc import Callable, Container
from functools import partial
from operator import and_, or_, xor

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic.binary import Binary, admit, plain
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BOOL, INTEGERS, STANDARD, DType, Kind, Number
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented, rule, standard
from zerodim.reference.semantics.elementwise import unary
from zerodim.reference.signature import Output
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Tensor

BITWISE = Rule(
    "bitwise.twos-complement",
    "The bitwise operations work on two's complement, and on bools as logic.",
    documented("The documentation of torch.bitwise_and."),
)
SHIFTS = Rule(
    "bitwise.shift",
    "A shift is arithmetic. By a negative amount, or by the width or more, it leaves 0, or only "
    "the sign for a right shift.",
    documented(
        "The documentation of torch.bitwise_left_shift, and NumPy, which the kernels follow."
    ),
)

_INEXACT = (Kind.FLOAT, Kind.COMPLEX)


@rule(
    "compare.common-dtype",
    "A comparison casts both operands to the common dtype and gives bool. NaN is unequal to "
    "everything, and the two zeros are equal.",
    standard("IEEE 754, and the documentation of torch.eq."),
)
def compare(machine: Machine, left: Number, right: Number, dtype: DType, name: str) -> Element:
    return bool(getattr(operator, name)(left, right))


def _of_elements(function: Callable[[int, int], int]) -> Callable[..., Element]:
    return lambda machine, left, right, dtype: function(left, right)


def _comparison(symbol: str, tags: Tag, refused: Container[Kind], *aliases: str) -> None:
    name = COMPARISONS[symbol]
    kernel = Binary(partial(compare, name=name), STANDARD, refused, to_bool=True)
    handwritten(
        name,
        "comparison",
        compare,
        operators=(name, *aliases),
        symbol=symbol,
        number_first=False,
        tags=Tag.POINTWISE | tags,
    )(plain(kernel))


_comparison("==", Tag.CUDA_COMPLEX32, ())
_comparison("!=", Tag.NONE, (), "not_equal")
_comparison("<", Tag.MONOTONE, (Kind.COMPLEX,), "less")
_comparison("<=", Tag.MONOTONE, (Kind.COMPLEX,), "less_equal")
_comparison(">", Tag.MONOTONE, (Kind.COMPLEX,), "greater")
_comparison(">=", Tag.MONOTONE, (Kind.COMPLEX,), "greater_equal")

for _name, _symbol, _bitwise in (("and", "&", and_), ("or", "|", or_), ("xor", "^", xor)):
    _kernel = Binary(_of_elements(_bitwise), (*INTEGERS, BOOL), _INEXACT)
    handwritten(f"bitwise_{_name}", "bitwise", BITWISE, symbol=_symbol, tags=Tag.POINTWISE)(
        plain(_kernel)
    )


def shift_left(machine: Machine, number: int, amount: int, dtype: DType) -> int:
    return dtype.wrap(number << amount) if 0 <= amount < 8 * dtype.size else 0


def shift_right(machine: Machine, number: int, amount: int, dtype: DType) -> int:
    return number >> (amount if 0 <= amount < 8 * dtype.size else 64)


for _name, _symbol, _shift in (("left", "<<", shift_left), ("right", ">>", shift_right)):
    _kernel = Binary(_shift, INTEGERS, _INEXACT)
    handwritten(f"bitwise_{_name}_shift", "bitwise", SHIFTS, symbol=_symbol, tags=Tag.POINTWISE)(
        plain(_kernel)
    )


@handwritten("bitwise_not", "bitwise", BITWISE, symbol="~x", tags=Tag.POINTWISE)
def bitwise_not(machine: Machine, input: Tensor, *, out: Output) -> Tensor:
    dtype = input.dtype
    admit(machine, dtype, (*INTEGERS, BOOL), _INEXACT)
    return unary(machine, lambda bits: not bits if dtype.is_bool else dtype.wrap(~bits), input, out)
