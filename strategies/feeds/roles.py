"""Calls that reach the kernel of an operator with a formula: each operand fits its role."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import chain, cycle, islice

from zerodim.reference.case import Argument, ListOf, Symbol, TensorInput
from zerodim.reference.numeric.dtypes import BOOL, INT64, DType
from zerodim.reference.operators.op import Op, Style
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Parameter, Takes
from zerodim.strategies.arguments import is_one_number, operand
from zerodim.strategies.boundaries import all_held
from zerodim.strategies.feed import Points
from zerodim.strategies.feeds.own_roles import Maker, Place, roles_of
from zerodim.strategies.tensors import destination, guarded, listed, rotated, vector_and_tail
from zerodim.strategies.ways import FormOverload

LEFT_OUT = "the argument is left out"
GIVEN = "a tensor is given"
EVERY_DIM = "all the dimensions"

_MIXED = (0.3, -1.25, 2.5, -0.05, -1.25, -0.05, 0.75, 0, 3.5, -2, 0.125, 1, -0.6)
_AT_A_BOUNDARY = (2, -0.5, 0, 0.5, 1, -3)
"""The call's own numbers come before these."""
ELEMENTS = (
    _MIXED,
    (-1.25, 0.125, 0, 21, 0.125, 21, -8),
    _AT_A_BOUNDARY,
    (3.5, -0.6, 0.25, -0.3, -0.6, -0.3, 0.05, 0.1, 0),
    (math.nan, *_MIXED),
    (-math.inf, *_MIXED, math.inf),
)
"""Of an operand with no particular role. Each begins in another branch of an activation, and
repeats some elements, so that rows and operands have ties."""
_SPECIAL = (math.nan, math.inf, 0, -math.inf, -0.0, 1)
DOMAIN = (0.3, -0.7, 0.9375, 1e-4, 2.5, -3, 6, -5, 12, -20, 50, 88, -100, 700, 1.5, 3)
"""Where functions change their method, or begin to overflow."""
_WIDE = (3e4, -(2**32), 2**53 + 1)
"""These show a step that is taken in float16, in 32 bits or in a double."""
_GRADIENTS = (-0.7, 1.3, 0.4)
_PROBABILITIES = (0.3, 0.9, 0.05, 0.5, 0.625, 0.2, 0.75)
_POSITIVE = (0.7, 2, 0.25, 1.5, 3)
_ABOVE_ONE = (1.75, 3, 2.25, 7)
_SIGNS = (-1, 1, -1, -1, 1)
_LABELS = (1, 2)
"""The ignored one follows these."""
_CERTAIN = (0, 0.3, 1, 0.9, 0.05, 1, 0)
_COUNTED = (3, 0, 1, 2.5, 0.5)
_COORDINATES = (-1, 0.3, 0.75, 2.5)
_DEGREES = (5, 0, 2, 1, 9, 21, -1)

_NUMBERS = (0.3, 2.1, 1.7, 2, LEFT_OUT, 0, 1, -1, 20, 1e-6)
"""The first three meet each other option, and show a float64 that has passed through float32."""
_SIGNED_NUMBERS = (0.3, 2.1, -1.7, *_NUMBERS[3:])
"""For pointwise operators, few of which refuse a negative number."""
_ORDERS = (3, 2, 1, 1.3, math.inf, 0.3, 0, LEFT_OUT, -1, -1.5, -math.inf)
_SHARES = (0.3, 0.1, 0.5, 0, 1, LEFT_OUT)
_CHOICES: Mapping[str, Sequence[Argument]] = {
    "approximate": ("tanh", "none", LEFT_OUT),
    "bins": (4, 1, 7, 300),
    "compute_mode": (None, 2),
    "correction": (0.3, 0, 2, 1, -1.5, 7, LEFT_OUT),
    "decimals": (1, -1, 0, 3, -3, 12),
    "dim": (-1, 0, LEFT_OUT, EVERY_DIM),
    "dtype": (LEFT_OUT, Symbol("float64")),
    "edge_order": (1, 2),
    "eps": (0.3, 0.1, 1e-5, 0, LEFT_OUT),
    "ignore_index": (0, LEFT_OUT, 1, -3),
    "interpolation": ("linear", "lower", "higher", "nearest", "midpoint", LEFT_OUT),
    "label_smoothing": _SHARES,
    "max": (2, 0.3, 1, 0, LEFT_OUT),
    "max_val": (2, 0.3, 1),
    "min": (-0.3, 0, -2, LEFT_OUT),
    "min_val": (-0.5, 0.1, 0),
    "momentum": _SHARES,
    "n": (3, 2, 9, 1, 0, 21),
    **dict.fromkeys(("group", "num_groups"), (2, 1)),
    "normalized_shape": (1, EVERY_DIM),
    **dict.fromkeys(("norm_type", "ord", "p"), _ORDERS),
    "q": _SHARES,
    "reduction": (1, 0, 2),
    "training": (True, False),
    "use_input_stats": (True, False),
}

COUNTS = ("bins", "decimals", "n")
"""Integers of which only the first three values meet each other option."""

_SHAPES: Mapping[str, Sequence[Shape]] = {
    "_window|fftfreq": ((),),
    "^glu": ((2, 4), (2,), (4, 2), (2, 70)),
    "multilabel_margin": ((2, 3), (3,), (1, 3)),
    "moving_avg": ((2, 3), (1,), (35,)),
    "^ctc_loss": ((4, 2, 4), (3, 4), (2, 1, 4)),
    "segment_reduce": ((5,), (5, 2)),
    "_pad_packed": ((5,),),
    "_pad_enum": ((2, 3), (1,)),
    "linalg_cond|matrix_rank|pinv": ((3, 3), (1, 1), (2, 3), (2, 2, 2)),
    "histogramdd|per_channel|matrix_norm|addmm": ((4, 2), (1, 1), (2, 3)),
    "nll_loss2d|instance_norm": ((2, 3, 1, 2), (1, 3, 2, 1), (1, 3, 1, 19)),
    "nll_loss_nd|cross_entropy_loss": ((3, 3), (3,), (1, 3), (2, 3, 2), (2, 19), (0, 3)),
    "nll_loss|multi_margin|cosine_embedding|triplet": ((4, 3), (3,), (1, 3), (2, 19), (0, 3)),
    "batch_norm|group_norm": ((2, 4, 2), (3, 2), (1, 2, 3), (1, 2, 19)),
    "renorm": ((7, 2), (2, 1), (2, 7), (3, 19)),
    "^cov": ((2, 4), (4,), (2, 1), (1, 19)),
    "cdist": ((3, 2), (2, 1), (2, 2, 3), (2, 19)),
    "pdist|cosine_similarity": ((3, 2), (2, 1), (2, 3), (2, 19)),
    "layer_norm|rms_norm|trap|gradient": ((2, 3), (4,), (3, 3), (35,)),
    "": ((2, 3), (), (1,), (6,), (35,), (0,)),
}
"""By the first pattern that the operator's name has. A long one has a vector loop and a tail."""
_BY_CLASS = re.compile("^nll_loss|^multi(label)?_margin|^cross_entropy")
_BY_SIGN = re.compile("soft_margin|hinge|ranking|cosine_embedding")
_OF_PROBABILITIES = re.compile("binary_cross_entropy|kl_div|poisson")


def _tensor(dtype: DType, shape: Shape, numbers: Sequence[float], turn: int = 0) -> TensorInput:
    if not dtype.is_inexact:
        finite = filter(math.isfinite, numbers)
        numbers = [round(4 * number) if number % 1 else number for number in finite]
    held = all_held(dtype, rotated(numbers, turn)) or [1]
    if dtype.is_complex:
        held = [complex(x.real, y.real) for x, y in zip(held, rotated(held, 1), strict=True)]
    return listed(dtype, shape, held)


def _operand(
    op: Op,
    name: str,
    place: int,
    shape: Shape,
    dtype: DType,
    chosen: Mapping[str, Argument | Maker],
    elements: Sequence[float],
) -> Argument:
    """`shape` is that of the input."""
    if name in ("mask", "condition"):
        return listed(BOOL, shape, [True, False, True])
    if Tag.POINTWISE in op.tags:
        if re.search("mvlgamma|igamma|gammainc|multigamma|zeta", op.name):
            return _tensor(dtype, shape, _ABOVE_ONE, place)
        if "logit" in op.name and name == "self":
            return _tensor(dtype, shape, [x if 0 <= x <= 1 else abs(x) / 40 for x in elements])
        if name == "abs":
            return _tensor(dtype, shape, list(map(abs, elements)))
        if name == "n":
            return _tensor(dtype, shape, _DEGREES)
        if name.startswith("grad"):
            # One for each element, so that the pairs stay few.
            return _tensor(dtype, shape, list(islice(cycle(_GRADIENTS), len(elements))))
        return _tensor(dtype, shape, elements, 0 if name.startswith("self") else place)
    by_class = _BY_CLASS.search(op.name)
    samples = (*shape[:1], *shape[2:]) if len(shape) > 1 else ()
    channels = shape[1:2] or shape
    if name == "target" and op.name == "cross_entropy_loss" and _wants_shares(chosen, elements):
        return _tensor(dtype, shape, _CERTAIN)
    if name == "target" and by_class:
        ignored = chosen.get("ignore_index", 0)
        last = -100 if ignored is LEFT_OUT else ignored if type(ignored) is int else 0
        return _tensor(INT64, samples, (*_LABELS, last, 0))
    if name == "target" and _BY_SIGN.search(op.name):
        return _tensor(dtype, samples if "cosine" in op.name else shape, _SIGNS)
    if name == "grad_output":
        reduces = chosen.get("reduction") != 0
        return _tensor(dtype, () if reduces else samples if by_class else shape, _MIXED, 1)
    if name in ("weight", "bias", "pos_weight", "running_mean", "running_var"):
        by_channel = by_class or re.search("batch|group|instance", op.name)
        own = channels if by_channel else _normalized(shape, chosen)
        return _tensor(dtype, own, _POSITIVE, place)
    if name in ("total_weight", "q"):
        return _tensor(dtype, (), _PROBABILITIES)
    if name == "target" and "poisson" in op.name:
        return _tensor(dtype, shape, _COUNTED)
    is_logit = name == "self" and "logits" in op.name
    is_share = bool(_OF_PROBABILITIES.search(op.name)) and not is_logit
    if is_share:
        is_certain = elements is _AT_A_BOUNDARY or (name == "target" and elements is not _MIXED)
        elements = _CERTAIN if is_certain else _PROBABILITIES
    return _tensor(dtype, shape, elements, 3 * place)


def _wants_shares(chosen: Mapping[str, Argument | Maker], elements: Sequence[float]) -> bool:
    """Whether the target holds probabilities, with which no class can be ignored."""
    return chosen["ignore_index"] in (LEFT_OUT, -3) and elements in ELEMENTS[1::2]


def _normalized(shape: Shape, chosen: Mapping[str, Argument | Maker]) -> Shape:
    return shape if chosen.get("normalized_shape") is EVERY_DIM else shape[-1:]


def _size(name: str, shape: Shape) -> Argument:
    """The arguments that describe the input."""
    return {"HxW": math.prod(shape[2:]), **dict(zip("NC", shape, strict=False))}.get(name)


def takes_integers(op: Op) -> bool:
    return bool(re.search("bitwise|gcd|lcm|^__", op.name))


def converts_integers(op: Op) -> bool:
    return bool(re.search("polynomial|xlog|zeta|^logit$|polygamma|trapezoid|^gradient", op.name))


def _shapes_of(op: Op) -> Sequence[Shape]:
    return next(own for names, own in _SHAPES.items() if re.search(names, op.name))


def plainest_shape(op: Op, dtype: DType) -> Shape:
    return vector_and_tail(dtype).shape if Tag.POINTWISE in op.tags else _shapes_of(op)[0]


def shapes(op: Op, dtype: DType) -> Points:
    if Tag.POINTWISE in op.tags:
        return Points((plainest_shape(op, dtype), (3, 4), (), (1,)), 2, [(0,)], crossed=1)
    own = _shapes_of(op)
    # A row of one element hides most options, such as the order of a norm.
    several = [shape for shape in own[:4] if shape and shape[-1] > 1] or own[:1]
    single = sorted((shape for shape in own[:4] if shape not in several), key=math.prod)
    return Points((*several, *single, *own[4:]), len(several), crossed=len(single))


def is_number(op: Op, parameter: Parameter) -> bool:
    is_count = parameter.name == "p" and re.search("multi_margin|gamma", op.name)
    return bool(parameter.takes & {Takes.SCALAR, Takes.SCALARS, Takes.FLOAT}) and not is_count


def choices(op: Op, parameter: Parameter) -> Sequence[Argument | Maker]:
    """Nothing for an argument that follows from the others."""
    name, takes = parameter.name, parameter.takes
    if name == "ord" and Takes.STR in takes:
        return "nuc", "fro"
    if own := roles_of(op.name).get(name):
        return own
    if parameter.is_written or takes == {Takes.TENSOR}:
        return ()
    if Takes.TENSOR in takes:
        return GIVEN, None
    if name == "p" and not is_number(op, parameter):
        return (2, 1) if "margin" in op.name else (2, 1, 4)
    if name == "n" and is_number(op, parameter):
        return 3, 2.0, 9, 1, 0, 21
    if takes_integers(op) and is_number(op, parameter):
        return 3, 1, 0, -2, 64
    if name in _CHOICES:
        return _CHOICES[name]
    if Takes.BOOL in takes:
        return False, True
    if not is_number(op, parameter):
        return ()
    return _SIGNED_NUMBERS if Tag.POINTWISE in op.tags else _NUMBERS


def _boundaries(chosen: Mapping[str, Argument | Maker]) -> list[float]:
    """The elements at which a call with these numbers may change its branch."""
    if type(decimals := chosen.get("decimals")) is int:
        return [tie * 10**-decimals for tie in (2.5, -0.5, 1.5)]
    given = (value.items if type(value) is ListOf else [value] for value in chosen.values())
    real = (x for x in chain(*given) if isinstance(x, int | float) and type(x) is not bool)
    numbers = [number for number in real if 0 < abs(number) < 1e4]
    found = [*numbers, *(-number for number in numbers)]
    return [*found, 1 - numbers[0]] if "eps" in chosen and numbers else found


def arguments(
    op: Op,
    way: FormOverload,
    shape: Shape,
    dtype: DType,
    chosen: Mapping[str, Argument | Maker],
    elements: Sequence[float],
) -> dict[str, Argument] | None:
    """None if the overload cannot be given what is `chosen`."""
    if elements is DOMAIN:
        elements = [*_boundaries(chosen), *DOMAIN, *_SPECIAL, -1, *_WIDE]
    elif Tag.POINTWISE in op.tags and math.prod(shape) > 9:
        elements = [*_boundaries(chosen), *elements[:4], *_SPECIAL]
    elif elements is _AT_A_BOUNDARY and not _OF_PROBABILITIES.search(op.name):
        elements = [*_boundaries(chosen), *elements]
    given: dict[str, Argument] = {}
    for place, parameter in enumerate(way.overload.parameters):
        name, takes = parameter.name, parameter.takes
        value = chosen.get(name, _size(name, shape))
        if name in ("running_mean", "running_var"):
            # Both or neither, and evaluation needs them.
            is_training = chosen.get("training", chosen.get("use_input_stats"))
            value = chosen.get("running_mean", GIVEN) if is_training else GIVEN
        if name == "generator":
            continue
        if parameter.is_output:
            given[name] = destination(dtype, guarded(*shape))
        elif callable(value):
            given[name] = value(Place(shape, dtype, takes))
        elif takes == {Takes.TENSOR} or value is GIVEN:
            given[name] = _operand(op, name, place, shape, dtype, chosen, elements)
        elif name == "normalized_shape":
            given[name] = ListOf(_normalized(shape, chosen))
        elif name == "spacing" and Takes.TENSORS in takes:
            dim = chosen.get("dim")
            sizes = [shape[dim]] if type(dim) is int else shape
            given[name] = ListOf(tuple(_tensor(dtype, (size,), _COORDINATES) for size in sizes))
        elif value is LEFT_OUT or (value is None and Takes.NONE not in takes):
            if not parameter.has_default:
                return None
        elif value is EVERY_DIM:
            given[name] = ListOf(tuple(range(len(shape)))) if Takes.INTS in takes else -1
        elif is_one_number(value) and is_number(op, parameter):
            number = operand(parameter, value, dtype, way.form.style is not Style.ATEN)
            if number is None:
                return None
            if Takes.SCALARS in takes:
                # One for each dimension.
                count = 1 if type(chosen.get("dim")) is int else len(shape)
                number = ListOf((number, 0.7, 4)[:count])
            given[name] = number
        else:
            given[name] = ListOf((value,)) if type(value) is int and Takes.INTS in takes else value
    return given
