"""Calls that reach the kernel of an operator with a formula: each operand fits its role."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from zerodim.reference.case import Argument, ListOf, TensorInput
from zerodim.reference.numeric.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType
from zerodim.reference.operators.op import Op
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.boundaries import nearest_element
from zerodim.strategies.feed import Builder, Feed, choice
from zerodim.strategies.tensors import destination, guarded, listed
from zerodim.strategies.ways import FormOverload

LEFT_OUT = "the argument is left out"
GIVEN = "a tensor is given"

_MIXED = (0.3, -1.25, 2.5, -0.05, 0.75, 3.5, -2, 0.125, 1, -0.6, 1.75)
_AT_BOUNDS = (*_MIXED, 0, 0.1, -0.1, 0.5, -0.5, 2, -3, 3, 20, 21, -8)
"""With each number of `_NUMBERS`, so that an element is at the threshold itself."""
_PROBABILITIES = (0.3, 0.9, 0.05, 0.5, 0.625, 0.2, 0.75)
_POSITIVE = (0.7, 2, 0.25, 1.5, 3)
_ABOVE_ONE = (1.5, 3, 2.25, 7)
_SIGNS = (-1, 1, -1, -1, 1)
_LABELS = (1, 0, 2, 1, 0)

_NUMBERS = (0.3, 2, LEFT_OUT, 0.1, 0, 1, -0.5, 20)
"""The first tells most. 0.3 and 0.1 show a float64 that has passed through float32."""
_ORDERS = (3, 2, 1, math.inf, 0.3, 0, LEFT_OUT, -1.5, -math.inf)
_SHARES = (0.3, 0.1, 0, 1, 0.5, LEFT_OUT)
_CHOICES: Mapping[str, Sequence[Argument]] = {
    "approximate": ("tanh", "none", LEFT_OUT),
    "bins": (4, 1, 7),
    "compute_mode": (None, 2),
    "correction": (0.3, 0, 2, 1, -1.5, LEFT_OUT),
    "decimals": (1, -1, 0, 3),
    "dim": (-1, 0, LEFT_OUT),
    "edge_order": (1, 2),
    "eps": (0.3, 0.1, 1e-5, 0, LEFT_OUT),
    "ignore_index": (0, LEFT_OUT, -100, 2),
    "interpolation": ("linear", "lower", "higher", "nearest", "midpoint"),
    "label_smoothing": _SHARES,
    "max": (2, 0.3, 0, LEFT_OUT),
    "max_val": (2, 0.3, 1),
    "min": (-0.3, 0, -2, LEFT_OUT),
    "min_val": (-0.5, 0.1, 0),
    "momentum": _SHARES,
    "n": (3, 1, 0, 2, 9),
    "ord": _ORDERS,
    "p": _ORDERS,
    "q": _SHARES,
    "reduction": (1, 0, 2),
    "training": (True, False),
    "use_input_stats": (True, False),
}

_SHAPES: Mapping[str, Sequence[Shape]] = {
    "nll_loss2d|instance_norm": ((2, 3, 1, 2), (1, 3, 2, 1)),
    "nll_loss_nd|cross_entropy_loss": ((3, 3), (3,), (1, 3), (2, 3, 2)),
    "nll_loss|multi_margin|cosine_embedding|triplet": ((4, 3), (3,), (1, 3)),
    "batch_norm|group_norm": ((2, 4, 2), (3, 2), (1, 2, 3)),
    "dist_forward|[cp]dist|renorm|cosine_similarity": ((3, 2), (2, 1), (2, 3)),
    "layer_norm|rms_norm|trap|gradient": ((2, 3), (4,), (3, 3)),
    "": ((2, 3), (), (1,), (5,)),
}
"""By the first pattern that the operator's name has."""
_BY_CLASS = re.compile("^nll_loss|^multi_margin|^cross_entropy")
_BY_SIGN = re.compile("soft_margin|hinge|ranking|cosine_embedding")
_OF_PROBABILITIES = re.compile("binary_cross_entropy|kl_div|poisson")


def _tensor(dtype: DType, shape: Shape, numbers: Sequence[float], turn: int = 0) -> TensorInput:
    turn %= len(numbers)
    turned = (*numbers[turn:], *numbers[:turn])
    return listed(dtype, shape, [nearest_element(dtype, number) for number in turned])


def _operand(op: Op, name: str, place: int, shape: Shape, dtype: DType, reduces: bool) -> Argument:
    """`shape` is that of the input."""
    if name == "mask":
        return listed(BOOL, shape, [True, False, True])
    if Tag.POINTWISE in op.tags:
        if re.search("gamma|zeta", op.name):
            return _tensor(dtype, shape, _ABOVE_ONE, place)
        is_share = "logit" in op.name and name == "self"
        return _tensor(dtype, shape, _PROBABILITIES if is_share else _AT_BOUNDS, 4 * place)
    by_class = _BY_CLASS.search(op.name)
    samples = (*shape[:1], *shape[2:]) if len(shape) > 1 else ()
    channels = shape[1:2] or shape
    if name == "target" and by_class:
        return _tensor(INT64, samples, _LABELS)
    if name == "target" and _BY_SIGN.search(op.name):
        return _tensor(dtype, samples if "cosine" in op.name else shape, _SIGNS)
    if name == "grad_output":
        return _tensor(dtype, () if reduces else samples if by_class else shape, _MIXED, 1)
    if name in ("weight", "bias", "pos_weight", "running_mean", "running_var"):
        by_channel = by_class or re.search("batch|group|instance", op.name)
        return _tensor(dtype, channels if by_channel else shape[-1:], _POSITIVE, place)
    if name in ("total_weight", "q"):
        return _tensor(dtype, (), _PROBABILITIES)
    is_logit = name == "self" and "logits" in op.name
    is_share = bool(_OF_PROBABILITIES.search(op.name)) and not is_logit
    return _tensor(dtype, shape, _PROBABILITIES if is_share else _MIXED, 4 * place)


def _size(name: str, shape: Shape) -> Argument:
    """The arguments that describe the input."""
    sizes: dict[str, Argument] = {"num_groups": 2, "group": 2, "HxW": math.prod(shape[2:])}
    sizes |= dict(zip("NC", shape, strict=False))
    return ListOf(shape[-1:]) if name == "normalized_shape" else sizes.get(name)


def _choices(op: Op, parameter: Parameter) -> Sequence[Argument]:
    """Nothing for an argument that follows from the others."""
    name, takes = parameter.name, parameter.takes
    if parameter.is_written or takes == {Takes.TENSOR}:
        return ()
    if Takes.TENSOR in takes:
        return GIVEN, None
    if name == "p" and re.search("multi_margin|gamma", op.name):
        return 2, 1
    if name in _CHOICES:
        return _CHOICES[name]
    if Takes.BOOL in takes:
        return False, True
    return _NUMBERS if takes & {Takes.SCALAR, Takes.SCALARS, Takes.FLOAT} else ()


def _arguments(
    op: Op, way: FormOverload, shape: Shape, dtype: DType, chosen: Mapping[str, Argument]
) -> dict[str, Argument] | None:
    given: dict[str, Argument] = {}
    for place, parameter in enumerate(way.overload.parameters):
        name, takes = parameter.name, parameter.takes
        value = chosen.get(name, _size(name, shape))
        if name.startswith("running_"):
            # Both or neither, and evaluation needs them.
            is_training = chosen.get("training", chosen.get("use_input_stats"))
            value = chosen.get("running_mean", GIVEN) if is_training else GIVEN
        if parameter.is_written and parameter.keyword_only:
            given[name] = destination(dtype, guarded(*shape))
        elif takes == {Takes.TENSOR} or value is GIVEN:
            given[name] = _operand(op, name, place, shape, dtype, chosen.get("reduction") != 0)
        elif value is LEFT_OUT or (value is None and Takes.NONE not in takes):
            if not parameter.has_default:
                return None
        elif isinstance(value, int | float) and takes & {Takes.INTS, Takes.SCALARS}:
            given[name] = ListOf((value,))
        elif isinstance(value, int | float) and Takes.FLOAT in takes:
            given[name] = float(value)
        else:
            given[name] = value
    return given


def feed_of(
    op: Op,
    ways: Sequence[FormOverload],
    write: Callable[[Builder, FormOverload, dict[str, Argument]], None],
) -> Feed | None:
    """Each option and each number is an axis of its own. None if the operator has neither."""
    choices = {
        parameter.name: own
        for way in ways
        for parameter in way.overload.parameters
        if (own := _choices(op, parameter))
    }
    if not choices:
        return None

    def build(case: Builder, way: FormOverload, shape: Shape, *values: Argument) -> None:
        chosen = dict(zip(choices, values, strict=True))
        if given := _arguments(op, way, shape, case.dtype, chosen):
            write(case, way, given)

    shapes = next(own for names, own in _SHAPES.items() if re.search(names, op.name))
    if Tag.POINTWISE in op.tags:
        shapes = (len(_AT_BOUNDS),), (), (1,)
    axes = {"way": choice(*ways), "shape": choice(*shapes)}
    axes |= {name: choice(*own, core=2) for name, own in choices.items()}
    return Feed(
        op.name, build, axes, (FLOAT32, FLOAT64, BFLOAT16, FLOAT16), (FLOAT32, FLOAT64), 0.2, ""
    )
