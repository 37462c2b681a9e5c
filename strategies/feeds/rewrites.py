"""Programs that invite an optimiser to drop, fold, merge or share their steps."""

from zerodim.reference.case import Argument, ListOf, Ref, Slice, Symbol, TensorInput
from zerodim.reference.numeric.dtypes import BOOL, DTYPES, FLOAT32, Number
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import INF, NAN, held_by
from zerodim.strategies.feed import Builder, choice
from zerodim.strategies.programs import (
    CARRIERS,
    ENDINGS,
    SUBJECTS,
    end,
    given_constant,
    made_constant,
    numbers,
    program,
    subjects,
    vector,
)
from zerodim.strategies.tensors import listed

_ON_THE_LEFT = "r"
_NEUTRAL_OR_ABSORBING = (
    *(("+", 0), ("*", 1), ("*", 0), ("-", 0), ("/", 1), ("+", 0.0), ("*", 1.0), ("*", 0.0)),
    *(("r+", 0), ("r*", 1), ("r*", 0), ("r-", 0), ("r/", 0), ("r/", 1), ("-", -0.0), ("+", -0.0)),
    *(("*", -1), ("/", -1), ("//", 1), ("//", -1), ("%", 1), ("*", 2), ("*", True), ("+", False)),
    *(("**", 1), ("**", 0), ("**", 2), ("**", 0.5), ("**", -1), ("**", 1.0), ("r**", 1)),
    *(("/", 3), ("/", 0.1), ("//", 4), ("%", 4), ("%", -3), ("//", 0.1), ("%", 0.1), ("*", NAN)),
    *(("&", 0), ("|", 0), ("^", 0), ("&", -1), ("<<", 0), (">>", 1), ("<=", INF), (">=", 0)),
    *(("torch.clamp_min", -INF), ("torch.clamp_max", INF), ("torch.fmod", 1)),
)


def _applied(case: Builder, call: str, tensor: Argument, constant: Argument) -> Ref:
    if call.startswith(_ON_THE_LEFT):
        return case.call(call[1:], constant, tensor)
    return case.call(call, tensor, constant)


def _identity(
    case: Builder, pair: tuple[str, Number], carrier: str, subject: TensorInput, ending: str
) -> None:
    tensor, (call, number) = case.given(subject), pair
    constant = made_constant(case, given_constant(case, number, carrier), carrier, tensor)
    end(case, _applied(case, call, tensor, constant), ending)


_PAIRS = choice(*_NEUTRAL_OR_ABSORBING, core=8)
for _carrier in ("literal", "full"):
    program(
        "identities",
        0.7,
        pair=_PAIRS,
        carrier=choice(_carrier),
        subject=SUBJECTS,
        ending=choice("returned"),
    )(_identity)
program(
    "identities",
    1.3,
    pair=choice(*_NEUTRAL_OR_ABSORBING[:12], core=4),
    carrier=CARRIERS,
    subject=SUBJECTS,
    ending=ENDINGS,
)(_identity)

_WITH_ITSELF = ("-", "/", "==", "!=", "<=", "<", "+", "^", "&", "torch.maximum")
_IDLE = (
    *(".clone()", "torch.neg", ".contiguous()", ".detach()", "torch.where", ".masked_fill()"),
    *("torch.cat", "F.pad", ".to()", ".sum()", ".flip()"),
)


@program("identities", 0.8, call=choice(*_WITH_ITSELF, *_IDLE), subject=SUBJECTS, ending=ENDINGS)
def with_itself(case: Builder, call: str, subject: TensorInput, ending: str) -> None:
    tensor = case.given(subject)
    if call in _WITH_ITSELF:
        result = case.call(call, tensor, tensor)
    elif call in ("torch.where", ".masked_fill()"):
        mask = case.call("torch.full", (), call == "torch.where")
        result = case.call(
            call, *((mask, tensor) if call == "torch.where" else (tensor, mask)), 2.5
        )
    elif call == "torch.neg":
        result = case.call(call, case.call(call, tensor))
    elif call == ".to()":
        result = case.call(call, tensor, dtype=symbol(case.dtype), copy=True)
    elif call == ".sum()":
        result = case.call(call, case.call(".unsqueeze()", tensor, 0), 0)
    else:
        arguments: dict[str, list[Argument]] = {
            "torch.cat": [(tensor,)],
            "F.pad": [tensor, (0, 0)],
            ".flip()": [tensor, ()],
        }
        result = case.call(call, *arguments.get(call, [tensor]))
    end(case, result, ending)


_CONSTANTS = numbers(0.1, 100, -0.0, -7, 2**24 + 1, 2.5, 1e-40, 3e38, 2**53 + 1, -2.5, INF, True)
_NARROW = ("float32", "float16", "int8", "uint8", "bfloat16", "int32", "float64", "bool", "int64")
_FOLDS: tuple[tuple[Argument, ...], ...] = (
    *(("*", 3), ("+", 100), ("+", 1), ("-", 0.1), ("/", 3), ("//", 2), ("%", 3), ("**", 2)),
    *(("r/", 1), ("r-", 0), (">", 0.1), ("==", 0.1), ("torch.fmod", 3), ("-x",), ("<<", 2)),
    *((".sum()",), (".prod()",), (".mean()",), (".cumsum()", 0), (".amax()",), (".any()",)),
    *((".softmax()", 0), (".view()", -1), (".expand()", 2, -1), ("[]", 0), (".clamp()", 0, 1)),
    *((".to()", Symbol(name)) for name in _NARROW),
    (".view()", Symbol("int32")),
    ("F.pad", (1, 1)),
)


def _folded(
    case: Builder,
    fold: tuple[Argument, ...],
    number: Number,
    name: str,
    size: tuple[int, ...],
    use: str,
) -> None:
    tensor, dtype = case.given(vector(case.dtype, 1)), DTYPES[name] if name else case.dtype
    is_cast = held_by(dtype, number) is None
    made = case.call("torch.full", size, 100 if is_cast else number, dtype=symbol(dtype))
    call, *arguments = fold
    assert isinstance(call, str)
    if call.startswith(_ON_THE_LEFT):
        result = _applied(case, call, made, *arguments)
    else:
        result = case.call(call, made, *arguments)
    if use == "widened":
        case.call(".to()", result, Symbol("float64"))
    elif use == "written":
        end(case, result, use)
    elif use != "returned":
        case.call(use, tensor, result)


program(
    "folding",
    2.0,
    fold=choice(*_FOLDS, core=4),
    number=_CONSTANTS,
    name=choice("", *_NARROW, core=4),
    size=choice((3,), (), (0,), (1,), (300,), core=2),
    use=choice("widened", "*", "returned", "written", "+", core=2),
)(_folded)


@program(
    "folding",
    0.5,
    fold=choice(*_FOLDS[:9], *_FOLDS[15:19], core=3),
    pair=choice(
        *((0.1, "float32"), (100, "int8"), (-7, "int64"), (2**24, "float32"), (200, "uint8")),
        *((0.1, "float16"), (-0.0, "float32"), (2**53 + 1, "int64"), (True, "bool")),
        core=3,
    ),
)
def at_the_edge_of_its_dtype(
    case: Builder, fold: tuple[Argument, ...], pair: tuple[Number, str]
) -> None:
    _folded(case, fold, *pair, (3,), "widened")


_ALONG = (".cumsum()", "F.log_softmax", ".softmax()", ".cumprod()", ".sum()", ".amax()", ".mean()")


@program(
    "folding",
    0.25,
    call=choice(*_ALONG, ".argmax()", ".prod()"),
    source=choice("*", "full", core=2),
)
def along_a_zero_dim(case: Builder, call: str, source: str) -> None:
    tensor = case.given(subjects(case.dtype)[1])
    if source == "full":
        made = case.call("torch.full", (), 7, dtype=symbol(case.dtype))
    else:
        made = case.call(source, tensor, tensor)
    case.call(call, made, 0 if source == "full" else -1)


_NEIGHBOURS = (
    *(("+", 1e8, "+", -1e8), ("*", 1e30, "*", 1e-30), ("+", 0.1, "+", 0.2), ("*", 3, "*", 0.1)),
    ("+", 100, "-", 100),
    ("*", 3, "/", 3),
    ("/", 3, "*", 3),
    ("/", 3, "/", 7),
    ("-", 1, "-", 2**24),
    ("//", 2, "*", 2),
    ("*", 4, "//", 4),
    ("//", 3, "//", -2),
    ("%", 5, "%", 3),
    ("//", 2.5, "//", 2),
    *(("**", 2, "**", 0.5), ("**", 0.5, "**", 2), ("r/", 1, "r/", 1), ("r-", 1, "r-", 1)),
    ("<<", 3, ">>", 3),
    (">>", 2, "<<", 2),
    ("<<", 40, "<<", 40),
    ("+", 1, ">", 1),
    ("*", -2, "<", 4),
    *(("+", 2**62, "+", 0.5), ("+", 0.5, "+", -0.5), ("*", 3, "+", 0.1), ("+", 0.1, "*", 3)),
    *(("torch.clamp_min", 5, "torch.clamp_max", 2), ("torch.clamp_max", 2, "torch.clamp_min", 5)),
    *(("torch.clamp_min", 5, "torch.clamp_min", 2), ("torch.clamp_min", NAN, "torch.clamp_min", 0)),
    *(("-", 3, "r-", 0), ("+", 1, "==", 1), ("<", 1, "==", False), ("*", 0, "+", 1)),
)


@program(
    "merging",
    1.1,
    pair=choice(*_NEIGHBOURS, core=2),
    carrier=CARRIERS,
    subject=SUBJECTS,
    shown=choice(False, True),
)
def neighbours(
    case: Builder,
    pair: tuple[str, Number, str, Number],
    carrier: str,
    subject: TensorInput,
    shown: bool,
) -> list[Ref]:
    tensor, (first, one, second, other) = case.given(subject), pair
    constant = made_constant(case, given_constant(case, other, carrier), carrier, tensor)
    between = _applied(case, first, tensor, one)
    _applied(case, second, between, constant)
    return [between] if shown else []


@program(
    "merging", 0.3, call=choice("+", "*", "/", "-", "//", core=2), one=_CONSTANTS, other=_CONSTANTS
)
def of_one_kind(case: Builder, call: str, one: Number, other: Number) -> None:
    case.call(call, case.call(call, case.given(vector(case.dtype)), one), other)


@program(
    "merging",
    0.5,
    through=choice(*_NARROW[1:], _NARROW[0], core=2),
    last=choice("", "float64", "int64"),
    ending=ENDINGS,
)
def casts(case: Builder, through: str, last: str, ending: str) -> None:
    between = case.call(".to()", case.given(vector(case.dtype)), Symbol(through))
    end(case, case.call(".to()", between, Symbol(last or case.dtype.name)), ending)


@program(
    "merging",
    0.2,
    call=choice(".masked_fill()", "torch.where", "F.pad", "+", "<", core=5),
    value=numbers(2, 0.5, -0.0),
)
def selections(case: Builder, call: str, value: Number) -> None:
    tensor = case.given(vector(case.dtype))
    one, other = (
        case.given(vector(BOOL)._replace(data=bytes(at % step == 0 for at in range(19))))
        for step in (2, 3)
    )
    if call == "F.pad":
        case.call(call, case.call(call, tensor, (1, -2), value=value), (1, 2), value=1)
    elif call == "torch.where":
        case.call(call, other, case.call(call, one, tensor, value), 1)
    elif call == "+":
        case.call(call, case.call("*", tensor, 3), case.call("*", tensor, value))
    elif call == "<":
        case.call("~x", case.call(call, tensor, value))
    else:
        case.call(call, case.call(call, tensor, one, value), other, 1)


_ALIKE = (
    *((0.0, -0.0), (1, 1.0), (2, 2), (1, True), (0.1, 0.1 + 1e-8), (2**53, 2**53 + 1)),
    *((-1, -2), (0, False), (0, -0.0), (NAN, NAN), (1e-9, 2e-9)),
)
_SHARED = ("*", "torch.full", "+", "r/", "torch.full_like", ".masked_fill()", "torch.tensor")


@program(
    "sharing", 1.0, pair=choice(*_ALIKE, core=4), call=choice(*_SHARED, core=3), ending=ENDINGS
)
def nearly_equal(case: Builder, pair: tuple[Number, Number], call: str, ending: str) -> list[Ref]:
    tensor = case.given(vector(case.dtype))
    before: dict[str, list[Argument]] = {
        "torch.full": [(2,)],
        "torch.tensor": [],
        "torch.full_like": [tensor],
    }
    if call == ".masked_fill()":
        before[call] = [tensor, case.given(vector(BOOL))]
    first, second = (
        case.call(call, *before[call], number)
        if call in before
        else _applied(case, call, tensor, number)
        for number in pair
    )
    end(case, second, ending)
    return [first]


_OPTIONS: tuple[tuple[str, str, Argument, Argument], ...] = (
    ("torch.add", "alpha", 1, 2),
    ("torch.div", "rounding_mode", "floor", "trunc"),
    ("torch.full_like", "dtype", Symbol("float64"), Symbol("int32")),
    ("torch.div", "rounding_mode", None, "floor"),
)


@program("sharing", 0.1, options=choice(*_OPTIONS, core=4))
def but_for_an_option(case: Builder, options: tuple[str, str, Argument, Argument]) -> None:
    tensor, (call, name, *values) = case.given(vector(case.dtype)), options
    for value in values:
        case.call(call, tensor, 3, **{name: value})


@program("sharing", 0.1, call=choice("-", "/", "<", "**", core=4))
def but_for_their_order(case: Builder, call: str) -> None:
    tensor = case.given(vector(case.dtype))
    case.call(call, tensor, 2)
    case.call(call, 2, tensor)


@program(
    "sharing",
    0.2,
    write=choice(".add_()", ".fill_()", ".mul_()", core=2),
    view=choice(None, Slice(1), 0, core=2),
)
def across_a_write(case: Builder, write: str, view: Argument) -> None:
    tensor = case.given(vector(case.dtype))
    case.call("*", tensor, 2)
    case.call(write, tensor if view is None else case.call("[]", tensor, view), 3)
    case.call("*", tensor, 2)


_KNOWN_WHILE_TRACING = (
    *("torch.empty", "torch.empty_like", ".new_empty()", "torch._foreach_zero_", ".dim()"),
    *(".numel()", ".detach()", ".requires_grad_()", "torch.broadcast_tensors"),
    *(".int_repr()", ".dequantize()"),
)


@program("folding", len(_KNOWN_WHILE_TRACING) / 10, [FLOAT32], call=choice(*_KNOWN_WHILE_TRACING))
def without_a_telling_call(case: Builder, call: str) -> None:
    """These operators show nothing by themselves, or take what no schema describes."""
    tensor = case.given(listed(case.dtype, (3,), [1, -3, 7]))
    if "empty" in call:
        given: dict[str, list[Argument]] = {"torch.empty": [(3,)], "torch.empty_like": [tensor]}
        result = case.call(".fill_()", case.call(call, *given.get(call, [tensor, (3,)])), 2.5)
    elif call == "torch._foreach_zero_":
        case.call(call, ListOf((result := case.call(".clone()", tensor),)))
    elif call == "torch.broadcast_tensors":
        result = case.call("[]", case.call(call, case.call("torch.full", (), 2.5), tensor), 0)
    elif call in (".int_repr()", ".dequantize()"):
        quantized = case.call("torch.quantize_per_tensor", tensor, 0.5, 10, Symbol("quint8"))
        result = case.call(call, quantized)
    else:
        result = case.call(call, tensor, *([False] if call == ".requires_grad_()" else []))
    case.call("+", tensor, result)
