"""Promotion. The `ci` budget covers each of these products whole."""

from zerodim.reference.case import Argument, NumpyScalar
from zerodim.reference.numeric.dtypes import EVERY, NUMERIC, DType, Number
from zerodim.strategies.axes import DEFAULT_DTYPES, NUMPY_DTYPES, symbol
from zerodim.strategies.boundaries import nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.tensors import dense, destination


def _partners(context: Context) -> Points:
    tensors = [
        destination(dtype, view) for dtype in context.among(NUMERIC) for view in (dense(), dense(1))
    ]
    scalars = [
        NumpyScalar(dtype.name, nearest_element(dtype, 1))
        for dtype in NUMPY_DTYPES
        if context.has_numpy
    ]
    return Points((1, 1.0, True, 1j, 2**63, *tensors, *scalars), core=1)


@feed(
    "result_type",
    dtypes=NUMERIC,
    required=NUMERIC,
    weight=2,
    whole="every dtype, tier, order and default dtype",
    partner=Axis(_partners),
    shape=choice((1,), (), core=2),
    swapped=choice(False, True),
    default=DEFAULT_DTYPES,
)
def result_type(
    case: Builder, partner: Argument, shape: tuple[int, ...], swapped: bool, default: str
) -> None:
    case.default_dtype = default
    operands = [case.destination(dense(*shape)), case.given(partner)]
    case.call("torch.result_type", *(operands[::-1] if swapped else operands))


_NUMBERS = choice(True, 1, 2**63, 1.0, 1j)


@feed(
    "result_type",
    dtypes=NUMERIC[:1],
    weight=1.5,
    whole="every pair of Python numbers",
    left=_NUMBERS,
    right=_NUMBERS,
    default=DEFAULT_DTYPES,
)
def of_numbers(case: Builder, left: Number, right: Number, default: str) -> None:
    case.default_dtype = default
    case.call("torch.result_type", left, right)


def _pairs(name: str, dtypes: tuple[DType, ...]) -> None:
    others = Axis(lambda context: Points(context.among(dtypes), core=1))

    @feed(
        name, dtypes=dtypes, required=dtypes, weight=0.7, whole="every pair of dtypes", other=others
    )
    def build(case: Builder, other: DType) -> None:
        case.call(f"torch.{name}", symbol(case.dtype), symbol(other))


_pairs("promote_types", EVERY)
_pairs("can_cast", NUMERIC)
