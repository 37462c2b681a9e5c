"""Random fills, the functions that draw, and the dropouts."""

from itertools import product

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    FLOAT32,
    FLOAT64,
    FLOATS,
    INEXACT,
    INT64,
    REAL,
)
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import INF, NAN, nearest_element
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import Layout, guarded, listed, wrapping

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
    ("geometric_", 0.9),
)


_WIDE = ((0, 2**40), (-(2**52), 2**33))
"""Ranges for which one draw of 32 bits is not enough."""


@feed("random", weight=0.13, distribution=_SPREAD)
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


@feed(
    "random",
    dtypes=(INT64, FLOAT64),
    weight=0.15,
    bounds=choice(*_WIDE, (-3, 2), (5, 6), core=2),
    call=choice("random_", "randint", "randint_like", core=3),
    shape=choice((1024,), ()),
)
def integers(case: Builder, bounds: tuple[int, int], call: str, shape: Shape) -> None:
    if call == "random_":
        random_fill(case, (call, *bounds), shape)
    elif call == "randint":
        case.call("torch.randint", *bounds, shape, dtype=symbol(case.dtype))
    else:
        case.call("torch.randint_like", case.destination(guarded(*shape)), *bounds)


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


_FAR = choice(
    *(("normal_", -1e4, 500), ("normal_", 0, 1e-30), ("normal_", 0, 1e30), ("exponential_", 1e-3)),
    *(("uniform_", -6e4, 10), ("geometric_", 1e-3), ("cauchy_", 1e3, 1e-2), ("bernoulli_", 0.9)),
    *(("log_normal_", -5, 3), ("exponential_", 1e30), ("random_", -100, -3)),
)


@feed("random", dtypes=INEXACT, weight=0.1, distribution=_FAR)
def long_fill_far_from_one(case: Builder, distribution: tuple[Argument, ...]) -> None:
    random_fill(case, distribution, (1024,))


_CALLS = ("tensor mean", "tensor std", "tensors", "numbers", "chance", "chances", "zero-dim chance")


@feed(
    "random",
    dtypes=FLOATS,
    required=(FLOAT32, FLOAT64),
    weight=0.6,
    way=choice(*product(_CALLS, (1e-12, 0, 300))),
    shape=choice((1024,), (), (19,), (0,), core=2),
)
def drawn(case: Builder, way: tuple[str, float], shape: Shape) -> None:
    call, spread = way

    def full(number: float) -> Argument:
        return case.given(listed(case.dtype, shape, [nearest_element(case.dtype, number)]))

    if call == "zero-dim chance":
        chance = case.given(wrapping(case.dtype, 0.25 if spread else 0))
        case.call(".bernoulli_()", full(0.5), chance)
    elif call == "chance":
        case.call("torch.bernoulli", full(0.5), min(spread, 1.0))
    elif call == "chances":
        case.call("torch.bernoulli", full(min(spread, 1)))
    elif call != "numbers":
        mean = -1000.3 if call == "tensor std" else full(-1000.3)
        case.call("torch.normal", mean, float(spread) if call == "tensor mean" else full(spread))
    elif case.dtype is FLOAT32:
        case.call("torch.normal", -1000.3, float(spread), ListOf(shape))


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
