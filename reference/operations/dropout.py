"""The dropouts: whichever elements are drawn, each has one of two values."""

import math
from collections.abc import Callable
from functools import partial

from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.formulas.functions import sqrt
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.values import bounded
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL
from zerodim.reference.operations.random_fills import DRAWN, require_quartiles
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, documented, observed
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

DROPOUT = Rule(
    "random.dropout",
    "A dropout takes a probability from 0 to 1. Outside training, or with 0, it changes nothing. "
    "Otherwise each element is 0 or divided by 1 - p, and with 1 all are 0. An alpha dropout "
    "instead saturates an element as SELU does, and then restores the mean and the variance. The "
    "quartiles hold for a dropout of equal elements.",
    documented("The pages of torch.nn.Dropout, Dropout1d and AlphaDropout."),
)
COPY = Latitude(
    "random.idle-dropout",
    "A dropout that changes nothing may give its input, or a copy.",
    observed(
        "Eager dropout gives the input and native_dropout a copy. Decomposed, it is the reverse."
    ),
)

_SATURATED = 1.7580993408473766
"""The product of SELU's constants."""

Outcomes = Callable[[Interval, float], tuple[Interval, Interval]]
"""From an element and a probability below 1 to its values if it is dropped, and if it is kept."""


def _plain(x: Interval, p: float) -> tuple[Interval, Interval]:
    return x.of(0), x * (1 / x.of(1 - p))


def _alpha(x: Interval, p: float) -> tuple[Interval, Interval]:
    scale = 1 / sqrt(x.of((_SATURATED**2 * p + 1) * (1 - p)))
    shift = _SATURATED * scale * p
    return shift - _SATURATED * scale, x * scale + shift


def _elements(
    machine: Machine, input: Tensor, p: float, outcomes: Outcomes, by_channel: bool
) -> list[Element]:
    machine.apply(DRAWN)
    dtype = input.dtype

    def both(x: float) -> list[Element]:
        if not math.isfinite(x):
            # A kernel may choose 0, or multiply by it.
            return [ANYTHING]
        exact = Interval.exactly(x, dtype.form)
        found = (exact.of(0),) if p == 1 else outcomes(exact, p)
        allowed = (bounded(own, dtype) for own in found)
        return [ANYTHING if own is None else own for own in allowed]

    numbers = memory.read_reals(machine, input)
    if (
        len(set(numbers)) == 1
        and numbers[0] > 0
        and outcomes is _plain
        and p < 1
        and not by_channel
    ):
        require_quartiles(
            machine, input.numel, dtype, lambda level: (level > p) * numbers[0] / (1 - p)
        )
    return machine.each(lambda x: one_of(both(x)), numbers)


def _dropout(
    machine: Machine,
    input: Tensor,
    p: float,
    train: bool,
    *,
    outcomes: Outcomes,
    by_channel: bool,
    in_place: bool,
) -> Tensor:
    if not 0 <= p <= 1:
        raise Refusal(DROPOUT, Cause.ANY, "the probability is not from 0 to 1")
    is_idle = not (train and p and input.numel)
    if is_idle and (in_place or not machine.takes(COPY)):
        return input
    if not input.dtype.is_float or input.dtype.size < 2 or (by_channel and len(input.shape) < 2):
        raise NotModelled("a dropout of other than floats, or of features without channels")
    if is_idle:
        elements = memory.expected(machine, input)
    else:
        elements = _elements(machine, input, p, outcomes, by_channel)
    output = Output(input if in_place else None, in_place)
    return deliver(machine, output, [input], input.shape, input.dtype, elements)


def _declare(name: str) -> None:
    outcomes = _alpha if "alpha" in name else _plain
    settled = partial(_dropout, outcomes=outcomes, by_channel="feature" in name)

    @handwritten("random", "random", DROPOUT, operators=[name])
    def dropout(machine: Machine, input: Tensor, p: float, train: bool) -> Tensor:
        return settled(machine, input, p, train, in_place=name.endswith("_"))


for _name in ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"):
    _declare(_name)
    _declare(f"{_name}_")


@handwritten("random", "random", DROPOUT, operators=["native_dropout"])
def native_dropout(
    machine: Machine, input: Tensor, p: float, train: bool | None
) -> tuple[Tensor, Tensor]:
    if not (0 <= p <= 1 and input.dtype.is_float and input.dtype.size > 1 and input.numel):
        raise NotModelled("native_dropout with arguments that dropout would not pass to it")
    is_idle = train is False or not p
    if is_idle:
        elements, kept = memory.expected(machine, input), [True]
    else:
        elements = _elements(machine, input, p, _plain, by_channel=True)
        kept = [False] if p == 1 else [False, True]
    mask = deliver(machine, Output(), [input], input.shape, BOOL, [one_of(kept)] * input.numel)
    if is_idle and machine.takes(COPY):
        return input, mask
    return deliver(machine, Output(), [input], input.shape, input.dtype, elements), mask
