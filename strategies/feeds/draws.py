"""Random fills, the functions that draw, and the dropouts."""

from itertools import product

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INEXACT,
    INT32,
    INT64,
    REAL,
)
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import INF, NAN, nearest_element
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import Layout, guarded, laid_out, listed

_DISTRIBUTIONS = (
    *(
        ("uniform_", *bounds)
        for bounds in ((2, 2), (1, 3), (2, 1), (0, 1e5), (0, INF), (-3e38, 3e38))
    ),
    *(("normal_", *parameters) for parameters in ((2.5, 0), (0, -1), (0, NAN), (1e5, 0))),
    *(("bernoulli_", chance) for chance in (1, 0, 0.5, 1.5, -0.1, NAN)),
    *(("random_", *bounds) for bounds in ((1, 2), (1,), (3, 7), (2, 2), (0, 257), (-1, 0), (0,))),
    *(("exponential_", 0), ("exponential_", 2), ("geometric_", 1), ("geometric_", 0.5)),
    *(("cauchy_", 0, 0), ("log_normal_", 0, -1)),
)


@feed(
    "random",
    required=REAL,
    weight=0.6,
    distribution=choice(*_DISTRIBUTIONS),
    shape=choice((), (19,), (1,), (0,), core=4),
)
def random_fill(case: Builder, distribution: tuple[Argument, ...], shape: Shape) -> None:
    name, *parameters = distribution
    case.call(f".{name}()", case.destination(guarded(*shape)), *parameters)


_SPREAD = choice(
    *(("uniform_", -1, 3), ("normal_", 3, 2), ("bernoulli_", 0.1), ("random_", 0, 100)),
    *(("exponential_", 3), ("geometric_", 0.2), ("cauchy_", -2, 3), ("log_normal_", 1, 0.5)),
    *(("geometric_", 0.9), ("bernoulli_", 0.6)),
)


@feed("random", weight=0.15, distribution=_SPREAD)
def long_random_fill(case: Builder, distribution: tuple[Argument, ...]) -> None:
    random_fill(case, distribution, (2048,))


@feed(
    "random",
    dtypes=(FLOAT32, BFLOAT16),
    weight=0.13,
    distribution=_SPREAD,
    view=choice(Layout((1024,), (2,), 1), Layout((32, 32), (1, 33))),
)
def strided_random_fill(case: Builder, distribution: tuple[Argument, ...], view: Layout) -> None:
    name, *parameters = distribution
    case.call(f".{name}()", case.destination(view), *parameters)


_RANGES = ((0, 2**40), (-3, 2), (0, 16), (-(2**52), 2**33), (5, 6), (0, 2**31), (-128, -28))
"""Among them are powers of two, and ranges for which one draw of 32 bits is not enough."""


@feed(
    "random",
    dtypes=(INT64, INT32, FLOAT64),
    required=(INT64, FLOAT64),
    weight=0.5,
    way=choice(*product(("random_", "randint", "out", "randint_like", "zero-dim bound"), _RANGES)),
    shape=choice((1024,), ()),
)
def integers(case: Builder, way: tuple[str, tuple[int, int]], shape: Shape) -> None:
    call, (low, high) = way
    # A lower bound of 0 is left out, which takes another overload.
    bounds = (low, high) if low else (high,)
    if call == "random_":
        random_fill(case, (call, *bounds), shape)
    elif call == "randint":
        case.call("torch.randint", *bounds, shape, dtype=symbol(case.dtype))
    elif call == "out":
        case.call("torch.randint", *bounds, shape, out=case.destination(guarded(*shape)))
    elif call == "randint_like":
        case.call("torch.randint_like", case.destination(guarded(*shape)), *bounds)
    elif not low:
        bound = laid_out(INT64, guarded(), [high])._replace(on_cpu=case.context.on_device)
        case.call("torch.randint_like", case.destination(guarded(*shape)), case.given(bound))


_NARROW = (
    *(("normal_", -1000.3, 0.001), ("normal_", 0.3, 1e-12), ("normal_", 1e-30, 1e-33)),
    *(("normal_", 3e37, 1e30), ("normal_", -1e300, 1e290), ("uniform_", -1000.3, -1000.2)),
    *(("uniform_", 1e-30, 2e-30), ("uniform_", 0.3, 0.3 + 1e-12), ("uniform_", 1e300, 2e300)),
    *(("exponential_", 1e6), ("exponential_", 1e35), ("geometric_", 1 - 1e-7)),
    *(("log_normal_", -3.3, 1e-10), ("log_normal_", 60, 0.01), ("cauchy_", -7.3, 1e-30)),
    *(("random_", -100, -98), ("random_", 2**62 + 1, 2**62 + 3)),
)
"""So narrow that one element shows whether each parameter was used."""


@feed(
    "random",
    required=INEXACT,
    weight=0.5,
    distribution=choice(*_NARROW),
    shape=choice((), (15,), (33,), core=2),
)
def narrow_random_fill(case: Builder, distribution: tuple[Argument, ...], shape: Shape) -> None:
    random_fill(case, distribution, shape)


_FAR = (
    *(("normal_", -1e4, 500), ("normal_", 0, 1e-30), ("normal_", 0, 1e30), ("exponential_", 1e-3)),
    *(("uniform_", -6e4, 10), ("geometric_", 1e-3), ("cauchy_", 1e3, 1e-2), ("bernoulli_", 0.9)),
    *(("log_normal_", -5, 3), ("exponential_", 1e30), ("random_", -100, -3)),
    *(("exponential_", 1e-30), ("geometric_", 1e-9), ("cauchy_", 0, 1e-20), ("cauchy_", 0, 1e15)),
    *(
        ("uniform_", -1e-30, 0),
        ("uniform_", -3, -1),
        ("log_normal_", 0, 1e-4),
        ("log_normal_", 0, 6),
    ),
)
_DEFAULTS = (
    *((f"{name}_",) for name in ("normal", "uniform", "bernoulli", "exponential", "cauchy")),
    *(("log_normal_",), ("normal_", -3), ("uniform_", -2), ("cauchy_", 3), ("log_normal_", -1)),
)


@feed(
    "random",
    dtypes=INEXACT,
    required=(FLOAT32, FLOAT64, BFLOAT16),
    weight=0.42,
    distribution=choice(*_FAR, *_DEFAULTS),
)
def long_fill_far_from_one(case: Builder, distribution: tuple[Argument, ...]) -> None:
    random_fill(case, distribution, (1024,))


def _full(case: Builder, shape: Shape, number: float) -> Argument:
    return case.given(laid_out(case.dtype, guarded(*shape), [nearest_element(case.dtype, number)]))


def _output(case: Builder, shape: Shape, has_output: bool) -> dict[str, Argument]:
    return {"out": case.destination(guarded(*shape))} if has_output else {}


_LENGTHS = choice((1024,), (), (19,), (0,))
_HOLDERS = ("tensor", "number", "zero-dim")


@feed(
    "random",
    dtypes=FLOATS,
    required=(FLOAT32, FLOAT64),
    weight=0.6,
    way=choice(*product(_HOLDERS, _HOLDERS, (False, True))),
    spread=choice(300.0, 1e-12, 0.0, core=2),
    shape=_LENGTHS,
)
def normal(case: Builder, way: tuple[str, str, bool], spread: float, shape: Shape) -> None:
    *holders, has_output = way
    mean, std = (
        number if holder == "number" else _full(case, shape if holder == "tensor" else (), number)
        for holder, number in zip(holders, (-1000.3, spread), strict=True)
    )
    if holders == ["number", "number"]:
        case.call("torch.normal", mean, std, ListOf(shape), **_output(case, shape, has_output))
    else:
        out = _output(case, shape if "tensor" in holders else (), has_output)
        case.call("torch.normal", mean, std, **out)


@feed(
    "random",
    dtypes=FLOATS,
    required=(FLOAT32, FLOAT64),
    weight=0.4,
    holder=choice(*_HOLDERS, "tensor with an output", "row", core=5),
    chance=choice(0.3, 1.0, 0.0),
    shape=_LENGTHS,
)
def bernoulli(case: Builder, holder: str, chance: float, shape: Shape) -> None:
    if holder == "zero-dim":
        case.call(".bernoulli_()", _full(case, shape, 0.5), _full(case, (), chance))
    elif holder == "row":
        row = listed(case.dtype, (3,), [nearest_element(case.dtype, p) for p in (0, 1, chance)])
        case.call(".bernoulli_()", _full(case, (*shape[:1], 3), 0.5), case.given(row))
    elif holder == "number":
        case.call("torch.bernoulli", _full(case, shape, 0.5), chance)
    else:
        chances = _full(case, shape, chance)
        case.call("torch.bernoulli", chances, **_output(case, shape, holder != "tensor"))


_DROPOUTS = ("dropout", "alpha_dropout", "feature_dropout", "feature_alpha_dropout")


@feed(
    "random",
    dtypes=FLOATS,
    weight=0.3,
    name=choice("native_dropout", *_DROPOUTS, *(f"{name}_" for name in _DROPOUTS), core=2),
    p=choice(0.3, 1.0, 0.0, 0.9, 1.5, -0.1),
    train=choice(True, False),
    shape=choice((5, 7), (), (32, 32), (1, 1), (0, 2)),
)
def dropout(case: Builder, name: str, p: float, train: bool, shape: Shape) -> None:
    """The long input has equal elements, so that its quartiles show the share that is dropped."""
    numbers = (2.5,) if shape == (32, 32) else (2.5, -0.3, 100, 0)
    input = listed(case.dtype, shape, [nearest_element(case.dtype, x) for x in numbers])
    if ("feature" not in name or shape) and (0 <= p <= 1 or name != "native_dropout"):
        case.call(f"torch.{name}", case.given(input), p, train)


@feed(
    "rrelu",
    dtypes=FLOATS,
    weight=0.12,
    bounds=choice((0.1, 0.3), (0.3, 0.3 + 1e-12), (-2.5, 7), core=2),
    shape=choice((1024,), (), (19,), core=2),
    inplace=choice(False, True),
)
def drawn_slopes(case: Builder, bounds: tuple[float, float], shape: Shape, inplace: bool) -> None:
    numbers = (-2.5, 0.3, -100, 0) if shape == (19,) else (-2.5,)
    input = listed(case.dtype, shape, [nearest_element(case.dtype, x) for x in numbers])
    case.call("F.rrelu", case.given(input), *bounds, training=True, inplace=inplace)
