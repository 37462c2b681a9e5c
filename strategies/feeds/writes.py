"""Programs that write, through every kind of view, to an input or to a temporary."""

from zerodim.reference.case import Argument, Ref, Slice, Symbol
from zerodim.reference.numeric.dtypes import BOOL, Number
from zerodim.strategies.axes import symbol
from zerodim.strategies.feed import Builder, choice
from zerodim.strategies.programs import numbers, program, vector
from zerodim.strategies.tensors import zero_dim

_VIEWS: tuple[tuple[Argument, ...], ...] = (
    *(("[]", 1), ("[]", (1, 2)), ("[]", (Slice(), Slice(None, None, 2))), ("[]", Slice(1, 1))),
    *((".t()",), (".diagonal()",), (".diagonal()", 1), (".view()", -1), (".narrow()", 1, 1, 2)),
    *((".unsqueeze()", 0), (".unfold()", 1, 1, 2), (".as_strided()", (2, 2), (4, 1), 1)),
    (".expand()", 2, 3, 4),
    (".detach()",),
    (".permute()", 1, 0),
    ("[]", ...),
    (".reshape()", 4, 3),
    *((".select()", 1, -1), (".contiguous()",), (".view()", Symbol("int32"))),
)
_WRITES = choice(
    ".fill_()", ".add_()", ".zero_()", "[]=", ".mul_()", ".copy_()", ".masked_fill_()", core=2
)
_BASES = choice("input", "clone", "zeros", "+", core=3)
_VALUES = numbers(3, -0.0, 2.5, True, core=1)


def _base(case: Builder, tensor: Ref, kind: str) -> Ref:
    if kind == "zeros":
        return case.call("torch.zeros", (3, 4), dtype=symbol(case.dtype))
    if kind == "+":
        return case.call("+", tensor, True)
    return tensor if kind == "input" else case.call(".clone()", tensor)


def _write(case: Builder, call: str, target: Ref, value: Number, mask: Ref | None) -> None:
    before = {".zero_()": (), "[]=": (..., value), ".masked_fill_()": (mask, value)}
    case.call(call, target, *before.get(call, (value,)))


def _inputs(case: Builder, write: str) -> tuple[Ref, Ref | None]:
    tensor = case.given(vector(case.dtype, 3, 4))
    return tensor, case.given(zero_dim(BOOL, True)) if write == ".masked_fill_()" else None


@program(
    "writes",
    1.4,
    view=choice(*_VIEWS, core=3),
    write=_WRITES,
    base=_BASES,
    value=_VALUES,
    read=choice("after", "never", "before", "view", core=2),
)
def through_a_view(
    case: Builder, view: tuple[Argument, ...], write: str, base: str, value: Number, read: str
) -> list[Ref]:
    tensor, mask = _inputs(case, write)
    whole = _base(case, tensor, base)
    earlier = case.call("[]", whole, 1) if read == "view" else whole
    if read == "before":
        case.call("-", whole, 1)
    _write(case, write, case.call(str(view[0]), whole, *view[1:]), value, mask)
    if read in ("after", "view"):
        case.call("*", earlier, 2)
    return [whole] if read != "after" and base != "input" else []


@program(
    "writes",
    0.5,
    first=_WRITES,
    second=_WRITES,
    part=choice(1, ..., (0, 0), core=2),
    base=_BASES,
    between=choice(False, True, core=2),
)
def twice(
    case: Builder, first: str, second: str, part: Argument, base: str, between: bool
) -> list[Ref]:
    """The first write is dead only if the second covers it, and nothing has read it."""
    tensor, mask = _inputs(case, max(first, second, key=".masked_fill_()".__eq__))
    whole = _base(case, tensor, base)
    _write(case, first, whole, 2, mask)
    if between and base == "input":
        case.call(".clone()", whole)
    _write(case, second, case.call("[]", whole, part), 5, mask)
    return [] if base == "input" else [whole]


@program(
    "writes",
    0.2,
    copy=choice(".clone()", "+", ".copy_()", core=3),
    written=choice("source", "copy", core=2),
)
def beside_a_copy(case: Builder, copy: str, written: str) -> list[Ref]:
    tensor = case.given(vector(case.dtype))
    if copy == ".copy_()":
        made = case.call(copy, case.call("torch.zeros", (2, 19), dtype=Symbol("float64")), tensor)
    else:
        made = case.call(copy, tensor, False) if copy == "+" else case.call(copy, tensor)
    case.call(".fill_()", made if written == "copy" else tensor, 1)
    return [made]


@program("writes", 0.1, value=numbers(1 + 2j, 1, core=2), repeats=choice(0, 3, core=2))
def to_one_element(case: Builder, value: Number, repeats: int) -> None:
    tensor = case.given(zero_dim(case.dtype, case.dtype.unpack(bytes(case.dtype.size))))
    case.call(".fill_()", case.call(".expand()", tensor, repeats) if repeats else tensor, value)
