"""arange, range, linspace and logspace."""

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import ARITHMETIC, FLOAT32, FLOAT64, INT64, ORDERED, REAL
from zerodim.strategies.arguments import number_in
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import INF, NAN
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.operands import SCALARS
from zerodim.strategies.tensors import Layout, dense, guarded, zero_dim

_COUNTS = choice(5, 1, 2, 0, 3, 19, 67, core=3)
_TOLD = choice("dtype", "inferred", "out", "strided out", "zero-dim out", "default", core=1)
_STEPS = choice(1, 0.5, -1, 2, 0.1, -1.5, 3, 1e-3, 2**31, 2**61, zero_dim(INT64, 2), core=3)
_RAGGED = choice(0, -0.5, 0.25, core=2)
"""How many steps the end lies from a whole number of them."""


def _options(case: Builder, told: str, count: int) -> dict[str, Argument] | None:
    if told in ("inferred", "default"):
        if told == "default" and case.dtype.is_float:
            case.default_dtype = case.dtype.name
        return {} if case.dtype.is_float or case.dtype is INT64 else None
    if told == "dtype":
        return {"dtype": symbol(case.dtype)}
    views = {"out": guarded(count), "strided out": Layout((count,), (2,), 1, 1)}
    return {"out": case.destination(views.get(told, dense()))}


def _as_scalar(case: Builder, value: Argument) -> Argument:
    return case.given(value._replace(shape=(), strides=()) if type(value) is TensorInput else value)


def _stepping(name: str, weight: float) -> None:
    @feed(
        name,
        required=ORDERED,
        weight=weight,
        start=SCALARS,
        step=_STEPS,
        count=_COUNTS,
        ragged=_RAGGED,
        told=_TOLD,
    )
    def build(
        case: Builder, start: Argument, step: Argument, count: int, ragged: float, told: str
    ) -> None:
        """The end follows from the rest, so that no range is long."""
        first, stride = number_in(start), number_in(step)
        end = first + (count + ragged) * stride
        # Beside a large start, rounding the end to a double adds steps.
        is_exact = type(end) is int and case.dtype is INT64
        if type(first) is complex or (abs(first) > 2**60 * abs(stride) and not is_exact):
            return
        if (options := _options(case, told, count + (name == "range"))) is not None:
            case.call(f"torch.{name}", _as_scalar(case, start), end, case.given(step), **options)


_stepping("arange", 0.9)
_stepping("range", 0.15)

_BOUNDS = (
    *((3,), (-2.5, 2.5), (2.5,), (0,), (True,), (1.0, 4), (5, 0, -2), (-1,), (1, 0), (0, 1, 0)),
    *((0, INF), (NAN,), (0, 1, INF), (0, 1, NAN), (1, 1.3, 0.1), (zero_dim(FLOAT64, 2.5),)),
    *((-(2**63), 2**63 - 1, 2**62), (2**63 - 3, 2**63 - 1), (0, 2**63 - 1, 2**62), (0, 1e30)),
    *((250, 260), (-3, 3), (2040, 2060), (2**24 - 2, 2**24 + 4), (2**53, 2**53 + 3), (-0.0, 2)),
)


@feed("arange", dtypes=REAL, weight=0.4, bounds=choice(*_BOUNDS), told=choice("dtype", "inferred"))
def chosen_bounds(case: Builder, bounds: tuple[Argument, ...], told: str) -> None:
    if (options := _options(case, told, 0)) is not None:
        case.call("torch.arange", *map(case.given, bounds), **options)


_NEARLY_WHOLE = ((2.0**-53, 1.0, 1.0), (0, 0.3, 0.1), (0, 3 - 2.0**-51, 1), (1, 1.3, 0.1))
"""Bounds that lie a rounding away from a whole number of steps."""


def _counting(name: str) -> None:
    @feed(name, dtypes=(FLOAT32, FLOAT64), weight=0.05, bounds=choice(*_NEARLY_WHOLE, core=4))
    def build(case: Builder, bounds: tuple[Argument, ...]) -> None:
        case.call(f"torch.{name}", *bounds, dtype=symbol(case.dtype))


_counting("arange")
_counting("range")


def _spacing(name: str, weight: float, *bases: tuple[float, ...]) -> None:
    @feed(
        name,
        required=ARITHMETIC,
        weight=weight,
        scalar=SCALARS,
        other=choice(0, 4, None, -1.5, 100, zero_dim(FLOAT32, 2.0), core=3),
        is_start=choice(True, False, core=2),
        count=choice(5, 1, 2, 0, 3, 4, 19, 67, -1, core=3),
        base=choice(*bases, core=2),
        told=_TOLD,
    )
    def build(
        case: Builder,
        scalar: Argument,
        other: Argument,
        is_start: bool,
        count: int,
        base: tuple[float, ...],
        told: str,
    ) -> None:
        if (options := _options(case, told, max(count, 0))) is not None:
            ends = [
                _as_scalar(case, bound) for bound in (scalar, scalar if other is None else other)
            ]
            case.call(f"torch.{name}", *ends[:: 1 if is_start else -1], count, *base, **options)


def _ends(name: str) -> None:
    """Each kind of end meets each way to tell the dtype, and two counts meet in one case."""

    @feed(
        name,
        dtypes=(FLOAT32, INT64),
        weight=0.2,
        end=choice(2**63, 2.5, 2**53 + 1, True, 1e39, core=5),
        told=choice("out", "dtype", "inferred"),
    )
    def told_how(case: Builder, end: Argument, told: str) -> None:
        if (options := _options(case, told, 3)) is not None:
            case.call(f"torch.{name}", 0, end, 3, **options)

    @feed(
        name,
        dtypes=ORDERED,
        weight=0.06,
        counts=choice((2, 1), (1, 2), (3, 67), (19, 3), core=2),
        ends=choice((2.5, 2.5), (0.9, 3.1), (-1.5, 2)),
    )
    def counted_twice(case: Builder, counts: tuple[int, int], ends: tuple[float, float]) -> None:
        for count in counts:
            case.call(f"torch.{name}", *ends, count, dtype=symbol(case.dtype))


_spacing("linspace", 0.8, ())
_spacing("logspace", 0.5, (), (2,), (0.5,), (1,), (-2,), (0,), (1e-3,))
_ends("linspace")
_ends("logspace")
