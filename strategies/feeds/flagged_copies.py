"""Copies between conjugate and negative views, across dtypes and devices."""

from zerodim.reference.numeric.dtypes import (
    BOOL,
    COMPLEX32,
    COMPLEX64,
    E5M2,
    FLOAT16,
    FLOAT32,
    INT32,
    NUMERIC,
    UINT8,
    UINT16,
    DType,
)
from zerodim.strategies.boundaries import held_by, nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Points, choice, feed
from zerodim.strategies.tensors import Layout, dense, destination, takes_neg, tensor_of

_SOURCES = (FLOAT32, COMPLEX64, INT32, UINT8, FLOAT16, BOOL, UINT16, E5M2, COMPLEX32)
_STRIDED = Layout((3,), (2,), 1)


def _views(dtype: DType) -> list[tuple[bool, bool]]:
    """Whether a view is conjugate, and whether it is negative."""
    conjugate = (True, False) if dtype.is_complex else (False,)
    negative = (True, False) if takes_neg(dtype) else (False,)
    return [(conj, neg) for conj in conjugate for neg in negative]


def _sources(context: Context) -> Points:
    dtypes = dict.fromkeys(context.among([*_SOURCES, context.dtype]))
    return Points([(dtype, view) for dtype in dtypes for view in _views(dtype)], core=3)


def _sides(context: Context) -> Points:
    """Which of the two stays on the CPU."""
    return Points(("", "source", "destination") if context.on_device else ("",), core=3)


@feed(
    "copy_",
    dtypes=NUMERIC,
    weight=0.6,
    source=Axis(_sources),
    flags=Axis(lambda context: Points(_views(context.dtype))),
    shapes=choice(
        (dense(3), dense(3)), (dense(3), dense()), (_STRIDED, dense(3)), (dense(3), _STRIDED)
    ),
    on_cpu=Axis(_sides),
)
def between_views(
    case: Builder,
    source: tuple[DType, tuple[bool, bool]],
    flags: tuple[bool, bool],
    shapes: tuple[Layout, Layout],
    on_cpu: str,
) -> None:
    dtype, (conj, neg) = source
    if not (conj or neg or any(flags)):
        return
    numbers = (1 + 2j, -4 - 1j, 2 - 8j) if dtype.is_complex else (1, 0, 1 if dtype.is_bool else 4)
    stored = [held_by(dtype, number) or nearest_element(dtype, 0) for number in numbers]
    written = destination(case.dtype, shapes[0]._replace(conj=flags[0], neg=flags[1]))
    read = tensor_of(dtype, shapes[1]._replace(conj=conj, neg=neg), stored)
    case.call(
        ".copy_()",
        case.given(written._replace(on_cpu=on_cpu == "destination")),
        case.given(read._replace(on_cpu=on_cpu == "source")),
    )
