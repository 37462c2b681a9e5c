"""Forms that a small budget may meet only in calls that raise, or that hide a wrong result."""

from zerodim.reference.case import Argument
from zerodim.reference.numeric.dtypes import FLOAT32, INT64, DType
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import dense, tame


def _once(op: str, dtype: DType, call: str, *args: Argument, **options: Argument) -> None:
    @feed(op, dtypes=(dtype,), weight=0.01, shape=choice((2, 3)))
    def build(case: Builder, shape: tuple[int, ...]) -> None:
        case.call(call, case.given(tame(dtype, dense(*shape))), *args, **options)


_once("add", FLOAT32, ".add_()", 3, alpha=2)
_once("sub", FLOAT32, ".sub_()", 3, alpha=2)
_once("copysign", FLOAT32, ".copysign_()", -0.5)
_once("bitwise_not", INT64, ".bitwise_not_()")
_once("t", FLOAT32, ".adjoint()")
