"""Derivatives of calls that are given Python numbers, by backward and in forward mode."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from zerodim.reference.case import Argument, Ref, Slice, TensorInput, lambda_of
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
)
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.linking import DIFFERENTIABLE
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.boundaries import INF, NAN
from zerodim.strategies.feed import Axis, Builder, choice, feed
from zerodim.strategies.feeds.functions import FUNCTIONS, Elements, Function, X, Y
from zerodim.strategies.programs import changing, mixed, program

Leaves = Sequence[Ref]
Write = Callable[[Leaves], Ref]
"""Makes the call on tensors that stand for the leaves."""
Differentiate = Callable[[Builder, Sequence[TensorInput], Callable[[], Write]], None]
"""Takes the leaves, and what declares the other inputs."""

_X, _Y, _NUMBER, _POSITIVE, _ABOVE = "x", "y", "number", "x > 0", "x > 1"
_OPERANDS = {
    _X: X,
    _Y: Y,
    _POSITIVE: Elements((0.75, 0.25, 0.625, 0.125, 0.875)),
    _ABOVE: Elements((1.5, 3, 2.25)),
    "rows": X._replace(shape_of=lambda _: (2, 2)),
    "batch": Y._replace(shape_of=lambda _: (1, 2, 2)),
    "vector": Y._replace(shape_of=lambda _: (2,)),
}
_CONSTANTS = {
    "mask": Elements((1, 0, 0), dtype=BOOL),
    "index": Elements((0,), lambda shape: (1,) * min(len(shape), 1), INT64),
    "indices": Elements((1, 0), lambda _: (2,), INT64),
}
Call = tuple[str, Sequence[Argument], Mapping[str, Argument]]


def _call(call: str, *args: Argument, **options: Argument) -> Call:
    return call, args, options


_EXACT = (
    *(_call(symbol, _X, _NUMBER) for symbol in ("*", "+", "-", "/", "%")),
    *(_call(symbol, _NUMBER, _X) for symbol in ("*", "+", "-", "/")),
    _call("**", _ABOVE, _NUMBER),
    _call("**", _NUMBER, _X),
    _call("torch.float_power", _ABOVE, _NUMBER),
    _call("torch.fmod", _X, _NUMBER),
    _call("torch.div", _X, _NUMBER, rounding_mode="trunc"),
    *(_call(call, _X, _NUMBER) for call in (".mul_()", ".div_()", ".add_()", ".fill_()")),
    *(_call(f"torch.ops.aten.{name}.Scalar", _X, _NUMBER) for name in ("mul", "div")),
    *(_call(f"torch.{name}", _X, _Y, alpha=_NUMBER) for name in ("add", "sub", "rsub")),
    *(_call(f"torch.{name}", _X, 2, alpha=_NUMBER) for name in ("add", "rsub")),
    *(_call(f"torch.{name}", _X, _NUMBER) for name in ("clamp_min", "clamp_max")),
    _call("torch.clamp", _X, _NUMBER, 2.25),
    _call("torch.clamp", _X, -1, _NUMBER),
    _call("torch.where", "mask", _X, _NUMBER),
    _call("torch.where", "mask", _NUMBER, _X),
    _call(".masked_fill()", _X, "mask", _NUMBER),
    _call(".index_fill()", _X, 0, "index", _NUMBER),
    _call("F.pad", "vector", (1, 0), value=_NUMBER),
)
"""The reference carries their slopes with their values."""
_LINKED = (
    _call("torch.copysign", _X, _NUMBER),
    *(_call(f"torch.{name}", _X, _Y, _ABOVE, value=_NUMBER) for name in ("addcmul", "addcdiv")),
    _call("torch.lerp", _X, _Y, _NUMBER),
    _call("torch.nan_to_num", _X, _NUMBER),
    _call("torch.logit", _POSITIVE, _NUMBER),
    *(
        _call(call, *operands)
        for call in ("torch.xlogy", "torch.special.xlog1py")
        for operands in ((_NUMBER, _ABOVE), (_X, _NUMBER))
    ),
    _call("torch.polygamma", 2, _ABOVE),
    _call("torch.mvlgamma", _ABOVE, 2),
    _call("torch.ops.aten.elu", _X, _NUMBER, 1.5, 0.7),
    _call("torch.addmm", "vector", "rows", "rows", beta=1.5, alpha=_NUMBER),
    _call("torch.addmv", "vector", "rows", "vector", beta=_NUMBER, alpha=1.5),
    _call("torch.addr", "rows", "vector", "vector", beta=_NUMBER, alpha=1.5),
    *(
        _call(f"torch.{name}", "vector", "batch", "batch", beta=1.5, alpha=_NUMBER)
        for name in ("addbmm", "baddbmm")
    ),
    _call("torch.index_add", "vector", 0, "indices", "vector", alpha=_NUMBER),
    *(_call(f"torch.{name}", "rows", correction=_NUMBER) for name in ("var", "std")),
    _call("torch.linalg.vector_norm", _X, _NUMBER),
    _call("torch.ops.aten.norm.Scalar", _X, _NUMBER),
    _call("torch.dist", _X, _Y, _NUMBER),
    _call("torch.renorm", "rows", 3, 0, _NUMBER),
    _call("torch.quantile", "rows", _NUMBER),
    *(_call(f"torch.{name}", "rows", dx=_NUMBER) for name in ("trapezoid", "cumulative_trapezoid")),
)
_OF_SHARES = """
    abs acos asin asinh atan atanh cos cosh digamma erf erfc erfinv exp exp2 expm1 lgamma log log10
    log1p log2 reciprocal rsqrt sin sinh sqrt square tan
"""
_ELEMENTARY = (
    *(_call(f"torch.{name}", _POSITIVE) for name in _OF_SHARES.split()),
    *(_call(f"torch.{name}", _X, _Y) for name in ("atan2", "hypot", "logaddexp")),
    _call("torch.acosh", _ABOVE),
)
"""They take no number, but may lie between a leaf and a call that does."""
_NUMBERS = (0.3, 2, -1.5, 0, 1, 0.5, 3, -1, 1e-3, True)
_LAYERS = [own for own in FUNCTIONS if SNAPSHOT.forms[own.call].op.name in DIFFERENTIABLE]
_ACTIVATIONS = [own for own in _LAYERS if Tag.POINTWISE in SNAPSHOT.forms[own.call].op.tags]
_ODD = Elements((NAN, -1.25, INF, 0.3, -0.3, 0, -INF, 2, -0.0, 3, -3, 6, 0.5))
"""What is not finite, and the kinks. Its length is prime, so each meets a vector loop."""


def _backward(
    case: Builder, leaves: Sequence[TensorInput], prepare: Callable[[], Write], is_plain: bool
) -> None:
    refs = [case.given(leaf._replace(requires_grad=True)) for leaf in leaves]
    result = prepare()(refs)
    if not is_plain:
        # The gradient that arrives is then not 1, and differs by position.
        result = case.call("[]", case.call(".flatten()", result), Slice(None, None, 2))
        result = case.call("*", result, -1.5)
    result = case.call(".real", result) if case.dtype.is_complex else result
    case.call(".backward()", case.call(".sum()", result))
    for leaf in refs:
        case.call(".grad", leaf)


def _forward(case: Builder, leaves: Sequence[TensorInput], prepare: Callable[[], Write]) -> None:
    primals = tuple(map(case.given, leaves))
    tangents = tuple(case.given(_DIRECTION.tensor(case.dtype, leaf.shape)) for leaf in leaves)
    prepare()(primals)
    function = lambda_of(primals, case.steps, len(case.inputs))
    case.steps = []
    case.call("torch.func.jvp", function, primals, tangents)


_DIRECTION = Elements((1.5, -1, 0.5, 2))
_WEIGHTED, _SUMMED = partial(_backward, is_plain=False), partial(_backward, is_plain=True)


def _writable(case: Builder, call: str, options: Mapping[str, object], leaf: Ref) -> Ref:
    is_written = call.removesuffix("()").endswith("_") or options.get("inplace")
    return case.call(".clone()", leaf) if is_written else leaf


def _of_a_number(
    case: Builder, how: Differentiate, call: Call, number: Argument, shape: Shape
) -> None:
    spelling, args, options = call
    tracked = [at for at, own in enumerate(args) if own in _OPERANDS]

    def prepare() -> Write:
        fixed = [_constant(case, own, number, shape) for own in args]
        named = {name: _constant(case, own, number, shape) for name, own in options.items()}

        def write(leaves: Leaves) -> Ref:
            for at, leaf in zip(tracked, leaves, strict=True):
                fixed[at] = leaf if at else _writable(case, spelling, {}, leaf)
            return case.call(spelling, *fixed, **named)

        return write

    how(case, [_OPERANDS[str(args[at])].tensor(case.dtype, shape) for at in tracked], prepare)


def _constant(case: Builder, given: Argument, number: Argument, shape: Shape) -> Argument:
    if isinstance(given, str) and given in _CONSTANTS:
        return case.given(_CONSTANTS[given].tensor(case.dtype, shape))
    return number if given == _NUMBER else given


def _of_a_function(
    case: Builder, how: Differentiate, function: Function, turn: int, shape: int
) -> None:
    options, own = function.options_in(turn), function.shapes[shape % len(function.shapes)]

    def prepare() -> Write:
        write = function.write(case, own, options)
        return lambda leaves: write(_writable(case, function.call, options, leaves[0]))

    how(case, [function.input(case.dtype, own)], prepare)


def _at_odd_elements(case: Builder, function: Function, turn: int, length: int) -> None:
    options = {name: values for name, values in function.options.items() if name != "inplace"}
    odd = Function(function.call, [_ODD, *function.operands[1:]], options, [(length,)])
    _of_a_function(case, _SUMMED, odd, turn, 0)


@feed("backward", dtypes=[FLOAT32], weight=0.03, call=choice("/", "torch.xlogy"))
def beside_a_pole(case: Builder, call: str) -> None:
    leaf = Elements((2, 0, 4)).tensor(case.dtype, (3,))
    _WEIGHTED(case, [leaf], lambda: lambda leaves: case.call(call, 0.5, *leaves))


_TURNS, _SHAPES, _BOTH = choice(1, 2, 3, 0), choice(0, 1, 2, 3), choice(_WEIGHTED, _SUMMED)
_VECTOR_FIRST, _ZERO_DIM_FIRST = choice((3,), (), (1,)), choice((), (3,), (1,))
_FORWARD = choice(_forward)


def _feed(
    op: str, build: Callable[..., None], weights: Mapping[DType, float], **axes: Axis
) -> None:
    for dtype, weight in weights.items():
        feed(op, dtypes=[dtype], required=[dtype], weight=weight, whole="", **axes)(build)


for _op, _how, _ranks in (("backward", _BOTH, _VECTOR_FIRST), ("jvp", _FORWARD, _ZERO_DIM_FIRST)):
    _feed(
        _op,
        _of_a_number,
        {FLOAT32: 0.7, FLOAT64: 0.07, FLOAT16: 0.07, COMPLEX64: 0.07},
        how=_how,
        call=choice(*_EXACT),
        number=choice(*_NUMBERS),
        shape=_ranks,
    )
    _feed(
        _op,
        _of_a_number,
        {FLOAT32: 0.06},
        how=_how,
        call=choice(*_ELEMENTARY),
        number=choice(None),
        shape=_ranks,
    )
for _op, _how, _weight in (("backward", _BOTH, 0.6), ("jvp", _FORWARD, 0.1)):
    _feed(
        _op,
        _of_a_number,
        {FLOAT32: _weight, FLOAT64: 0.04, BFLOAT16: 0.04},
        how=_how,
        call=choice(*_LINKED),
        number=choice(*_NUMBERS[:-1]),
        shape=choice((2,), (), (3,)),
    )
    _feed(
        _op,
        _of_a_function,
        {FLOAT32: 1.8 * _weight, FLOAT64: 0.04, BFLOAT16: 0.04},
        how=_how,
        function=choice(*_LAYERS),
        turn=_TURNS,
        shape=_SHAPES,
    )
_feed(
    "backward",
    _at_odd_elements,
    {FLOAT32: 0.05, FLOAT64: 0.55, BFLOAT16: 0.05},
    function=choice(*_ACTIVATIONS),
    turn=choice(1, 2, 0),
    length=choice(26, 1, 67),
)


def _of_a_changing_number(
    case: Builder, call: Call, values: Sequence[float], dynamic: bool
) -> None:
    """The backward graph may hold the number in another way than the forward graph does."""
    case.dynamic = dynamic
    _of_a_number(case, _WEIGHTED, call, changing(case, values), (3,))


_WITH_A_NUMBER = mixed(*(call for call in (*_EXACT, *_LINKED) if _NUMBER in repr(call[1:])))
_OF_PROGRAMS = [FLOAT32, FLOAT64, BFLOAT16]
program(
    "gradients",
    3.0,
    _OF_PROGRAMS,
    how=mixed(_WEIGHTED, _SUMMED),
    call=_WITH_A_NUMBER,
    number=mixed(*_NUMBERS[:5]),
    shape=mixed((3,), ()),
)(_of_a_number)
program(
    "gradients",
    1.0,
    _OF_PROGRAMS,
    how=mixed(_WEIGHTED, _SUMMED),
    function=mixed(*_LAYERS),
    turn=mixed(1, 2),
    shape=mixed(0, 1),
)(_of_a_function)
program(
    "gradients",
    0.6,
    [FLOAT32],
    call=_WITH_A_NUMBER,
    values=mixed((0.25, 0.75, 0.5), (2, 3, 1)),
    dynamic=mixed(False, True),
)(_of_a_changing_number)
