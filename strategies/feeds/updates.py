"""Calls of the fused optimizers and of the gradient scaler, with each operand in its role."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hypothesis import strategies as st

from zerodim.reference.case import Argument, ListOf, TensorInput
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, FLOATS, INT32, DType, Number
from zerodim.reference.operators.op import Op
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.boundaries import INF, NAN, held_by
from zerodim.strategies.feed import Axis, Builder, Feed, Points, choice
from zerodim.strategies.tensors import Layout, dense, guarded, laid_out, rotated
from zerodim.strategies.ways import FormOverload

_CLASSES = (0.0, 1.0, 1e-30, 3e9, -0.7, 1e-50, -0.0, INF, NAN)
_BETAS = (0.5, 1e-30, 0.999999)


def _number(*common: float | None, costly: Sequence[float] = _CLASSES) -> Axis:
    points = Points(
        common, 2, [number for number in costly if repr(number) not in map(repr, common)]
    )
    return Axis(lambda context: points, lambda context: st.floats(0, 1, exclude_max=True))


_OPTIONS = {
    "lr": _number(0.3, 0.1, 1e-3),
    "weight_decay": _number(0.1, 0.0),
    "eps": _number(0.3, 1e-8),
    "beta1": _number(0.9, 0.3, 0.0, costly=_BETAS),
    "beta2": _number(0.7, 0.999, 0.0, costly=_BETAS),
    "momentum": _number(0.9, 0.3, 0.0),
    "dampening": _number(0.1, 0.0),
    "lr_decay": _number(0.1, 0.0),
    "state_steps": choice(3, 1, 1000, 2**24, core=2),
    "amsgrad": choice(True, False, core=2),
    "maximize": choice(False, True, core=2),
    "nesterov": choice(False, True, core=2),
    "is_first_step": choice(False, True, core=2),
    "grad_scale": _number(0.3, None, 65536.0, costly=_CLASSES[:5]),
    "found_inf": choice(0.0, None, 1.0, 2.0, core=2, crossed=1),
    "inv_scale": _number(0.3, 2**-16, 1.0),
    "scale": _number(65536.0, 0.3, 3e38, costly=(1.0, 1e-38, 0.0)),
    "growth_tracker": choice(2, 0, 1999, 2**31 - 2, core=2),
    "scale_growth_factor": _number(1.3, 2.0),
    "scale_backoff_factor": _number(0.3, 0.5),
    "growth_interval": choice(1, 2, 2000, 2**32 + 1, core=2),
}
"""`growth_interval` counts from the tracker. A `found_inf` that must be given is 1 for None."""

_ELEMENTS: Sequence[Mapping[str, Sequence[float]]] = (
    {"self": (0.3, -1.25, 0.05), "grads": (0.7, 0.02, -3.1), "": (0.6, 2.2, 0.01)},
    {"self": (2.5, 0.0, -0.3), "grads": (0.0, -0.4, 1e-5), "": (0.0,)},
    {"self": (0.3, -1.25, 0.05), "grads": (0.7, INF, NAN, -INF, 6e4), "": (0.6,)},
    {"self": (0.3, NAN, INF), "grads": (0.7,), "": (0.6,)},
)
"""By role, with the state under no name: in training, at its start, and after an overflow."""


class Member(NamedTuple):
    view: Layout
    of_gradient: Layout | None = None
    """If it differs."""


_VECTORS = Member(guarded(35))
"""One turn of the widest vector loop, and a tail."""
_TRANSPOSED = Layout((2, 3), (1, 2))
_LISTS: Sequence[Sequence[Member]] = (
    [_VECTORS, Member(guarded())],
    [Member(dense()), Member(dense(36))],
    [Member(dense(1))],
    [Member(dense(3)), Member(dense(0)), Member(dense(1, 1)), Member(guarded(2))],
    [Member(_TRANSPOSED)],
    [Member(_TRANSPOSED, of_gradient=dense(2, 3))],
    [Member(Layout((3,), (2,), 1, 1))],
)


class Holder(NamedTuple):
    """How a tensor holds one number."""

    view: Layout
    is_double: bool = False
    on_cpu: bool = False
    """Like `is_double`, only for a learning rate."""


_HOLDERS = (
    Holder(dense()),
    Holder(guarded()),
    Holder(dense(), is_double=True, on_cpu=True),
    Holder(guarded(1)),
    Holder(dense(1), on_cpu=True),
)


def _tensor(dtype: DType, view: Layout, numbers: Sequence[Number]) -> TensorInput:
    return laid_out(dtype, view, [held_by(dtype, number) or 0 for number in numbers])


def _holding(case: Builder, name: str, number: float, holder: Holder) -> TensorInput:
    dtype = FLOAT64 if holder.is_double and name == "lr" else FLOAT32
    tensor = _tensor(INT32 if name == "growth_tracker" else dtype, holder.view, [number])
    return tensor._replace(on_cpu=holder.on_cpu and name == "lr" and case.context.on_device)


class Point(NamedTuple):
    holder: Holder
    options: Mapping[str, float | None]
    members: Sequence[Member]
    elements: Mapping[str, Sequence[float]]


def _list(case: Builder, name: str, place: int, point: Point) -> list[TensorInput]:
    needs = {"max_exp_avg_sqs": "amsgrad", "momentum_buffer_list": "momentum"}
    if name in needs and not point.options[needs[name]]:
        return []
    if step := name == "state_steps" and point.options[name]:
        return [_holding(case, name, step + at, point.holder) for at in range(len(point.members))]
    is_gradient = name == "grads" or "inv_scale" in point.options
    numbers = point.elements.get("grads" if is_gradient else name, point.elements[""])
    tensors = []
    for turn, member in enumerate(point.members, place if place > 1 else 0):
        view = (is_gradient and member.of_gradient) or member.view
        tensors.append(_tensor(case.dtype, view, rotated(numbers, turn)))
    return tensors


def _argument(case: Builder, parameter: Parameter, place: int, point: Point) -> Argument:
    if Takes.TENSORS in parameter.takes:
        return ListOf(tuple(_list(case, parameter.name, place, point)))
    name = _option_of(parameter)
    value = point.options[name]
    if name == "growth_interval":
        return sum(point.options[own] or 0 for own in (name, "growth_tracker"))
    if Takes.TENSOR not in parameter.takes:
        return value
    if value is None:
        return None if Takes.NONE in parameter.takes else _holding(case, name, 1, point.holder)
    return _holding(case, name, value, point.holder)


def _option_of(parameter: Parameter) -> str:
    is_scale = parameter.name == "self" and Takes.TENSOR in parameter.takes
    return "scale" if is_scale else parameter.name


def feed_of(op: Op, ways: Sequence[FormOverload]) -> Feed:
    parameters = ways[0].overload.parameters
    names = [name for name in map(_option_of, parameters) if name in _OPTIONS]

    def build(
        case: Builder,
        way: FormOverload,
        holder: Holder,
        members: Sequence[Member],
        elements: Mapping[str, Sequence[float]],
        *values: float | None,
    ) -> None:
        point = Point(holder, dict(zip(names, values, strict=True)), members, elements)
        own = enumerate(way.overload.parameters)
        way.write(case, {given.name: _argument(case, given, at, point) for at, given in own})

    has_lists = Takes.TENSORS in parameters[0].takes
    axes = {
        "way": choice(*ways, core=len(ways)),
        "holder": choice(*_HOLDERS, core=3),
        "members": choice(*_LISTS[: None if has_lists else 1], core=2),
        "elements": choice(*_ELEMENTS[: None if has_lists else 1], core=2),
    }
    axes |= {name: _OPTIONS[name] for name in names}
    if "inv_scale" in names:
        # What it is for shows only after an overflow that has not been found yet.
        axes["elements"] = choice(*_ELEMENTS[2::-1], crossed=1)
        axes["found_inf"] = choice(0.0, None, 2.0, crossed=1)
    dtypes = FLOATS if has_lists else (FLOAT32,)
    return Feed(op.name, build, axes, dtypes, dtypes, 0.2, "", is_pairwise=True)
