"""Programs that compute a number in Python from sizes, arguments or items, and then use it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from zerodim.reference.case import Argument, Ref, is_tuple
from zerodim.reference.numeric.dtypes import BOOL, FLOAT32, FLOAT64, INT64, DType
from zerodim.strategies.axes import symbol
from zerodim.strategies.feed import Builder, choice
from zerodim.strategies.programs import changing, mixed, program
from zerodim.strategies.tensors import listed, zero_dim

N, M = "n", "m"
"""The two numbers of an expression, which is a call and its operands."""
_SIGNED, _HALF = ("-", N, 7), ("/", N, 2)
_EXPRESSIONS: tuple[Argument, ...] = (
    *(N, ("-x", N), ("/", N, 3), ("*", N, 0.1), ("*", N, 2**31), ("/", N, M), ("-", N, M)),
    *(("round", _HALF), ("round", ("*", N, 3), -1), ("round", ("/", N, 7), 2)),
    *(("//", _SIGNED, 2), ("//", N, -2), ("//", -7, N), ("//", N, 2.5), ("//", _SIGNED, M)),
    *(("%", _SIGNED, 3), ("%", N, -3), ("%", _SIGNED, 2.5), ("%", -7, N), ("%", _SIGNED, M)),
    *(("**", _SIGNED, 2), ("**", N, -1), ("**", 2, N), ("**", 2, _SIGNED), ("**", -2, N)),
    *(("**", ("abs", N), 0.5), ("math.sqrt", ("abs", N)), ("abs", _SIGNED)),
    *(("min", N, 4), ("max", _SIGNED, 0), ("min", N, 4.5), ("max", N, 4.5), ("max", N, M)),
    *(("int", ("/", N, -2)), ("float", N), ("float", ("%", N, 3)), ("bool", ("-", N, 4))),
    *(("math.floor", ("/", N, -2)), ("math.ceil", ("/", N, 3)), ("math.trunc", ("/", _SIGNED, 2))),
    *((">", N, 4), ("!=", N, M), ("<=", _HALF, 2), ("+", (">", N, 4), 1), ("int", ("==", N, 4))),
    *(("float", ("==", ("%", N, 2), 0)), ("<<", N, 2), (">>", _SIGNED, 1), ("&", _SIGNED, 6)),
    # These invite algebra that holds for real numbers, or for positive ones.
    *(("*", ("//", N, 2), 2), ("//", ("//", _SIGNED, 2), -2), ("*", ("/", N, 49), 49)),
    *(("%", ("*", N, 4), 6), ("-", ("+", N, 1e17), 1e17), ("*", _SIGNED, 0.0)),
)


class Source(NamedTuple):
    """Where the numbers come from."""

    given: Callable[[float], Argument]
    read: Callable[[Builder, Ref], Argument]
    calls: Sequence[tuple[float, float]]
    """The values of both. Dynamo compiles a function at most eight times."""


# They begin equal, which a compiler may take for a rule. It specialises on sizes of 1 and 0.
_SIZES = ((5, 5), (12, 3), (4, 9), (1, 2), (0, 1))
_INTEGERS = ((5, 5), (12, 3), (-3, 2), (4, -9), (1, 1), (0, 2))
_FLOATS = ((2.5, 2.5), (-3.5, 0.75), (4.0, -1.5), (0.1, 3.0))


def _sized(read: Callable[[Builder, Ref], Argument]) -> Source:
    return Source(lambda size: listed(FLOAT32, (int(size),), [1.0]), read, _SIZES)


def _passed(calls: Sequence[tuple[float, float]]) -> Source:
    return Source(lambda number: number, lambda _, argument: argument, calls)


def _held(dtype: DType, call: str, calls: Sequence[tuple[float, float]]) -> Source:
    return Source(
        lambda number: zero_dim(dtype, number), lambda case, tensor: case.call(call, tensor), calls
    )


_BY_SIZE = (
    _sized(lambda case, tensor: case.call("[]", case.call(".shape", tensor), 0)),
    _sized(lambda case, tensor: case.call(".size()", tensor, -1)),
    _sized(lambda case, tensor: case.call(".numel()", tensor)),
    _sized(lambda case, tensor: case.call("len", tensor)),
)
_BY_ARGUMENT = (_passed(_INTEGERS), _passed(_FLOATS))
_BY_ITEM = (
    _held(INT64, ".item()", _INTEGERS),
    _held(FLOAT64, ".item()", _FLOATS),
    _held(FLOAT32, ".item()", _FLOATS),
    _held(FLOAT32, "float", _FLOATS),
)

Use = Callable[[Builder, Ref, Ref, Argument], Ref]
"""From a tensor, a mask and the number to the result."""
_USES: dict[str, Use] = {
    # Its dtype shows the number's type.
    "full": lambda case, _, __, number: case.call("torch.full", (2,), number),
    "*": lambda case, tensor, _, number: case.call("*", tensor, number),
    "+": lambda case, tensor, _, number: case.call("+", number, tensor),
    "fill_": lambda case, tensor, _, number: case.call(".fill_()", tensor, number),
    "masked_fill": lambda case, *operands: case.call(".masked_fill()", *operands),
    "<": lambda case, tensor, _, number: case.call("<", tensor, number),
    "clamp": lambda case, tensor, _, number: case.call(".clamp()", tensor, min=number),
    "where": lambda case, tensor, mask, number: case.call("torch.where", mask, tensor, number),
    "tensor": lambda case, _, __, number: case.call("torch.tensor", number),
    "full_like": lambda case, tensor, _, number: case.call(
        "torch.full_like", tensor, number, dtype=symbol(FLOAT64)
    ),
}


def _leaves(expression: Argument) -> set[Argument]:
    return set().union(*map(_leaves, expression[1:])) if is_tuple(expression) else {expression}


def _computed(case: Builder, expression: Argument, source: Source, use: str, dynamic: bool) -> None:
    case.dynamic = dynamic
    inputs = {
        name: changing(case, [source.given(numbers[at]) for numbers in source.calls])
        for at, name in enumerate((N, M))
        if name in _leaves(expression)
    }
    tensor = mask = inputs[N]
    if use not in ("full", "tensor"):
        tensor = case.given(listed(case.dtype, (3,), [1, -3, 7]))
    if use in ("masked_fill", "where"):
        mask = case.given(listed(BOOL, (3,), [True, False, True]))
    numbers = {name: source.read(case, given) for name, given in inputs.items()}

    def value_of(part: Argument) -> Argument:
        if is_tuple(part):
            return case.call(str(part[0]), *map(value_of, part[1:]))
        return numbers[part] if isinstance(part, str) else part

    _USES[use](case, tensor, mask, value_of(expression))


# Each expression once, in the way that is most sure to make it a symbol and to show its type.
program(
    "symbolic_sizes",
    len(_EXPRESSIONS) / 10,
    [FLOAT32],
    expression=choice(*_EXPRESSIONS),
    source=choice(_BY_SIZE[0]._replace(calls=_SIZES[:3])),
    use=choice("full"),
    dynamic=choice(True),
)(_computed)
for _op, _weight, _sources, _dynamic in (
    ("symbolic_sizes", 0.6, _BY_SIZE, (False, True)),
    ("symbolic_arguments", 1.5, _BY_ARGUMENT, (True, False)),
    ("symbolic_items", 1.5, _BY_ITEM, (False,)),
):
    program(
        _op,
        _weight,
        [FLOAT32, INT64],
        expression=mixed(*_EXPRESSIONS),
        source=mixed(*_sources),
        use=mixed(*_USES),
        dynamic=mixed(*_dynamic),
    )(_computed)
