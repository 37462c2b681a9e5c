"""The slopes of a linked call: by its backward operator, or else by differences of its values."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from zerodim.reference.allowed import Element, Loose, sample
from zerodim.reference.case import Case, TensorInput
from zerodim.reference.errors import NotModelled
from zerodim.reference.formulas.activations import SELU_ALPHA, SELU_SCALE
from zerodim.reference.machine import Answer, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT64, DType
from zerodim.reference.operators.tags import Tag
from zerodim.reference.operators.wrapping import as_operator, as_python_calls
from zerodim.reference.rules import agreement, rule, standard
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.gradients import UNSPECIFIED, slope_of
from zerodim.reference.tensor import Link, Saved, Slope, Tensor, Value, expect_tensor

_STEP, _SHARE, _ROUNDINGS = 2.0**-22, 2.0**-14, 16
_JUMP = 2.0**-10
"""A function that moves by this share of its size within one step is not smooth at that scale."""
_MOST_WORK = 1024
"""The elements of an operand, times those of the call."""

_BACKWARD: Mapping[str, Callable[..., tuple[Value, ...]]] = {
    "binary_cross_entropy": lambda x, target, weight=None, reduction=1: (
        x, target, weight, reduction
    ),
    "celu": lambda x, alpha=1: (alpha, 1, 1 / alpha, False, x),
    "elu": lambda x, alpha=1, scale=1, input_scale=1: (alpha, scale, input_scale, False, x),
    "hardshrink": lambda x, lambd=0.5: (x, lambd),
    "hardtanh": lambda x, min_val=-1, max_val=1: (x, min_val, max_val),
    "huber_loss": lambda x, target, reduction=1, delta=1: (x, target, reduction, delta),
    "leaky_relu": lambda x, negative_slope=0.01: (x, negative_slope, False),
    "logit": lambda x, eps=None: (x, eps),
    "mse_loss": lambda x, target, reduction=1: (x, target, reduction),
    "multi_margin_loss": lambda x, target, p=1, margin=1, weight=None, reduction=1: (
        x, target, p, margin, weight, reduction
    ),
    "relu": lambda x: (x, 0),
    "relu6": lambda x: (x, 0, 6),
    "selu": lambda x: (SELU_ALPHA, SELU_SCALE, 1, False, x),
    "smooth_l1_loss": lambda x, target, reduction=1, beta=1: (x, target, reduction, beta),
    "soft_margin_loss": lambda x, target, reduction=1: (x, target, reduction),
    "softplus": lambda x, beta=1, threshold=20: (x, beta, threshold),
    "softshrink": lambda x, lambd=0.5: (x, lambd),
    "threshold": lambda x, threshold, value: (x, threshold),
    **dict.fromkeys(("gelu", "hardsigmoid", "hardswish", "mish", "silu"), lambda x: (x,)),
}  # fmt: skip
"""From the arguments of an operation to those that its backward operator takes after a gradient."""
_SHARED = {"celu": "elu", "selu": "elu", "relu": "threshold", "relu6": "hardtanh"}
"""The operations that have the backward operator of another."""


class Partial(NamedTuple):
    """Of one element of a result, in one element of an operand. Positions are row-major."""

    output: int
    position: int
    slope: Element | Slope


def partials(machine: Machine, link: Link, name: str, is_backward: bool) -> list[Partial]:
    """In the operand of that name."""
    form = machine.forms[link.call]
    has_operator = form.op.name in _BACKWARD and not form.wrapper and name in ("self", "input")
    # In place, elu's backward operator reads the result, which has been rounded.
    reads_result = link.in_place and _SHARED.get(form.op.name, form.op.name) == "elu"
    is_known = not any(isinstance(x, Loose) for own in link.operands for x in own.elements)
    try:
        if is_known and is_backward and has_operator and not reads_result and _is_plain(link):
            return by_operator(machine, link, name)
        if is_known:
            return by_differences(machine, link, name)
    except (Refusal, NotModelled):
        pass
    return [
        Partial(output, position, UNSPECIFIED) for output, position in _pairs(machine, link, name)
    ]


def _is_plain(link: Link) -> bool:
    """Whether the backward operator gets the operands as they are."""
    floats = [own for own in link.operands if own.dtype.is_float]
    first = link.operands[0]
    return all(
        own.dtype is link.result.dtype and layout.broadcast(own.shape, first.shape) == first.shape
        for own in floats
    )


def _pairs(machine: Machine, link: Link, name: str) -> list[tuple[int, int]]:
    """Each position in the result, with each in the operand that it may depend on."""
    own, result = link.tracked[name], link.result
    if Tag.POINTWISE not in machine.forms[link.call].op.tags:
        outputs, positions = range(len(result.elements)), range(len(own.elements))
        return [(output, position) for output in outputs for position in positions]
    strides = layout.broadcast_strides(
        own.shape, layout.contiguous_strides(own.shape), result.shape
    )
    return list(enumerate(layout.offsets(result.shape, strides, 0)))


def _loaded(machine: Machine, value: Saved | Value) -> Value:
    if type(value) is not Saved:
        return value
    return memory.create(machine, value.dtype, value.shape, value.on_cpu, value.elements)


@rule(
    "gradient.backward-operator",
    "backward gives for an activation or a loss what its backward operator must give: the value of "
    "that formula or model, and the same at every length.",
    agreement(
        "The backward operator is the gradient of its operator, however autograd gets there."
    ),
)
def by_operator(machine: Machine, link: Link, name: str) -> list[Partial]:
    op, result = machine.forms[link.call].op.name, link.result
    state = machine.storages.copy(), machine.refusals.copy(), machine.tainted
    try:
        given = {key: _loaded(machine, value) for key, value in link.arguments.items()}
        given.pop("inplace", None)
        options = {"approximate": given.pop("approximate")} if "approximate" in given else {}
        ones = _loaded(machine, result._replace(elements=[1.0] * len(result.elements)))
        arguments = _BACKWARD[op](given.pop(name), **given)
        found = as_operator(machine, f"{_SHARED.get(op, op)}_backward", ones, *arguments, **options)
        slopes = memory.expected(machine, expect_tensor(found))
        if machine.refusals:
            raise machine.refusals[0]
    finally:
        machine.storages, machine.refusals, machine.tainted = state
    # Each element counts towards one of the result: its own, its row's or the only one.
    outputs = len(result.elements)
    return [Partial(at * outputs // len(slopes), at, slope) for at, slope in enumerate(slopes)]


@rule(
    "gradient.differences",
    "Any other slope, and each in forward mode, lies between the difference quotients of the true "
    f"value on either side, over a step of {_STEP:.1e} or less. It may be off by that step, by "
    f"{_SHARE:.0e} of the greatest slope or {_ROUNDINGS} epsilons of it, and by what {_ROUNDINGS} "
    "roundings of the operand or of the value make of it. It is unspecified at a jump, and for "
    "operands whose fourth powers leave the range of their dtype.",
    standard("The definition of a derivative. At a kink, the quotients span every subgradient."),
)
def by_differences(machine: Machine, link: Link, name: str) -> list[Partial]:
    own, is_pointwise = link.tracked[name], Tag.POINTWISE in machine.forms[link.call].op.tags
    numbers = [sample(element).real for element in own.elements]
    size = max(len(saved.elements) for saved in (*link.operands, link.result))
    if not is_pointwise and len(numbers) * size > _MOST_WORK:
        raise NotModelled("the gradient of a call this large")
    steps = [_STEP * min(abs(x) or 1, 1) for x in numbers]

    def moved(sign: int, position: int | None) -> list[Slope]:
        """Pointwise, all the elements can move at once."""
        shifted = [
            x + sign * step if position in (at, None) else x
            for at, (x, step) in enumerate(zip(numbers, steps, strict=True))
        ]
        return _true_values(machine, link, {name: own._replace(elements=shifted)})

    centre = moved(0, None)
    sides = [
        (moved(-1, at), moved(1, at)) for at in ([None] if is_pointwise else range(len(steps)))
    ]
    epsilon = max(saved.dtype.form.epsilon for saved in link.operands if saved.dtype.is_float)
    epsilon, found = max(epsilon, link.result.dtype.form.epsilon), []
    for output, at in _pairs(machine, link, name):
        below, above = (side[output] for side in sides[0 if is_pointwise else at])
        slope = _quotient(numbers[at], steps[at], (below, centre[output], above), epsilon)
        found.append(Partial(output, at, slope))
    return list(_with_rounding(link, name, found, epsilon, is_pointwise))


def _quotient(x: float, step: float, values: Sequence[Slope], epsilon: float) -> Slope:
    below, centre, above = (value.value.real for value in values)
    back, on = x - (x - step), (x + step) - x
    has_jump = max(abs(above - centre), abs(centre - below)) > _JUMP * max(abs(centre), 1)
    if has_jump or not (back > 0 and on > 0):
        return UNSPECIFIED
    left, right = (centre - below) / back, (above - centre) / on
    noise = 2 * max(value.error for value in values) / min(back, on)
    # How far the slope moves if the operand is rounded.
    drift = abs(right - left) / step * abs(x) * epsilon * _ROUNDINGS
    return Slope((left + right) / 2, abs(right - left) / 2 + step + noise + drift)


def _with_rounding(
    link: Link, name: str, found: Sequence[Partial], epsilon: float, is_alone: bool
) -> Iterator[Partial]:
    """A derivative's terms may cancel. They are as large as its neighbours, or as the value's."""
    slopes = [slope_of(partial.slope) for partial in found]
    greatest = max((abs(slope.value) for slope in slopes), default=0)
    numbers, widest = link.tracked[name].elements, _extent(link.tracked[name])
    most = min(own.dtype.form.largest for own in link.operands if own.dtype.is_float) ** 0.25
    others = [
        _extent(own) for key, own in link.arguments.items() if key != name and type(own) is Saved
    ]
    for (output, at, _), (value, error) in zip(found, slopes, strict=True):
        size, extent = (abs(value), abs(sample(numbers[at]))) if is_alone else (greatest, widest)
        rounding = slope_of(link.result.elements[output]).error / min(extent or 1, 1)
        error += max(_SHARE, _ROUNDINGS * epsilon) * size + _ROUNDINGS * rounding
        is_moderate = all(1 / most < (own or 1) < most for own in (extent, *others))
        is_bounded = is_moderate and error <= max(size, 1)
        yield Partial(output, at, Slope(value, error) if is_bounded else UNSPECIFIED)


def _extent(saved: Saved) -> float:
    return max((abs(sample(element)) for element in saved.elements), default=0)


class _Blank:
    """Stands in for the witnesses, which have only a dtype and a shape to add to a formula."""

    is_own = is_fake = False

    def __init__(self, shape: layout.Shape) -> None:
        data = bytes(FLOAT64.size * math.prod(shape))
        self._answer = TensorInput(FLOAT64.name, data, shape, layout.contiguous_strides(shape))

    def __call__(self, cases: Sequence[Case], of_target: bool = False) -> list[Answer]:
        return [self._answer] * len(cases)


def _true_values(machine: Machine, link: Link, changed: Mapping[str, Saved]) -> list[Slope]:
    """What the call must give in float64."""
    form, wide = machine.forms[link.call], Machine(machine.edition, "cpu", FLOAT64)
    wide.ask = _Blank((1,) if Tag.POINTWISE in form.op.tags else link.result.shape)
    wide.forms, wide.spelling = machine.forms, link.call
    wide.operation, wide.tags = form.op.name, form.op.tags
    given = {
        name: _loaded(wide, _in_float64(value))
        for name, value in {**link.arguments, **changed}.items()
    }
    if form.op.name == "rms_norm" and given.get("eps") is None:
        if link.result.dtype.size == 2:
            raise NotModelled("the gradient of rms_norm, whose default eps may be one of two")
        given["eps"] = link.result.dtype.form.epsilon
    wide.operands = list(given.values())
    args = [given.pop(name) for name in list(given)[: link.by_position]]
    result = as_python_calls(wide, form, args, given)
    if wide.refusals or wide.only_agrees or type(result) is not Tensor:
        raise NotModelled("the gradient of a call that has no formula")
    return list(map(slope_of, memory.expected(wide, result)))


def _in_float64(value: Saved | Value) -> Saved | Value:
    if type(value) is Saved:
        return value._replace(dtype=FLOAT64 if value.dtype.is_float else value.dtype, on_cpu=True)
    return FLOAT64 if type(value) is DType else value
