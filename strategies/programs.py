"""What the feeds of whole programs share: their inputs, their constants and their many calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from random import Random

from zerodim.reference.case import (
    Argument,
    Case,
    Ref,
    TensorInput,
    forward_of,
    is_tuple,
    with_hidden_intermediates,
)
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import (
    DTYPES,
    FLOAT32,
    FLOAT64,
    INT16,
    INT64,
    NUMBERS,
    STANDARD,
    WIDEST,
    DType,
    Number,
)
from zerodim.strategies import draws
from zerodim.strategies.axes import symbol
from zerodim.strategies.boundaries import all_held, distinct, elements, held_by
from zerodim.strategies.feed import Axis, Builder, Points, choice, feed
from zerodim.strategies.operands import operand_elements
from zerodim.strategies.tensors import Layout, dense, takes_neg, tensor_of, wrapping

PROGRAMS: set[str] = set()
"""The operations that are kinds of program. Only compilers are given them."""
WITH_SYMBOLS = ("symbolic_sizes", "symbolic_arguments")
GRADIENTS = "gradients"

_DTYPES = [dtype for dtype in STANDARD if dtype is not INT16]
Program = Callable[..., Iterable[Ref] | None]

_WIDTH = 19
"""A vector, and a ragged tail."""


def changing(case: Builder, values: Sequence[Argument]) -> Ref:
    """An input with a value for each call. While the program is built, it is their tuple."""
    case.inputs.append(tuple(values))
    return Ref(len(case.inputs) - 1)


def program(
    op: str, weight: float = 1.0, dtypes: Sequence[DType] = _DTYPES, **axes: Axis
) -> Callable[[Program], None]:
    """As `feed`. The function may return intermediates that the program is to return too."""
    PROGRAMS.add(op)

    def declare(build: Program) -> None:
        @feed(op, dtypes=dtypes, required=(FLOAT32, INT64), weight=weight, whole="", **axes)
        def hiding(case: Builder, *point: object) -> None:
            shown = [variable.number for variable in build(case, *point) or ()]
            built = with_hidden_intermediates(Case(tuple(case.inputs), tuple(case.steps)), shown)
            calls = [call for call in _calls(case.inputs) if _answers(built._replace(inputs=call))]
            if len(calls) < (2 if any(map(is_tuple, case.inputs)) else 1):
                case.steps = []
                return
            case.steps, case.inputs = list(built.steps), list(calls[-1])
            case.earlier = tuple(calls[:-1])

    return declare


def _calls(inputs: Sequence[Argument]) -> Iterator[tuple[Argument, ...]]:
    count = min((len(given) for given in inputs if is_tuple(given)), default=1)
    for turn in range(count):
        yield tuple(given[turn] if is_tuple(given) else given for given in inputs)


def _answers(case: Case) -> bool:
    """Errors are the business of single calls."""
    try:
        machine = evaluate(start(Machine, case, NEWEST_EDITION), case.steps)
    except NotModelled:
        return False
    return not (machine.optional or (machine.refusals and not machine.tainted))


@cache
def _hostile(dtype: DType) -> list[Number]:
    plain, special, limits, _ = [*operand_elements(dtype), *[[]] * 3][:4]
    every = (*all_held(dtype, (5, 1, 2**24 + 1, 0.1)), *special, *limits, *plain)
    return list(distinct((*every, *elements(dtype))))


@cache
def subjects(dtype: DType) -> list[TensorInput]:
    views = [dense(_WIDTH), dense(), dense(1), dense(2, 3), Layout((5,), (2,), 1)]
    if dtype.is_float and takes_neg(dtype):
        views.append(dense(3)._replace(neg=True))
    return [tensor_of(dtype, view, _hostile(dtype)) for view in views]


SUBJECTS = Axis(lambda context: Points(subjects(context.dtype), core=1))


def vector(dtype: DType, *shape: int) -> TensorInput:
    return tensor_of(dtype, dense(*shape or (_WIDTH,)), _hostile(dtype))


def mixed(*options: object) -> Axis:
    """Even a few programs then meet each option with others than the plainest."""
    return choice(*options, core=len(options))


def numbers(*options: Number, core: int = 2) -> Axis:
    return Axis(lambda _: Points(options, core), lambda context: draws.numbers(context.dtype))


CARRIERS = choice(
    *("literal", "full", "argument", "zero-dim", "like", "tensor", "longer", "widest"), core=2
)


def given_constant(case: Builder, number: Number, carrier: str) -> Argument:
    """Comes with the inputs. `made_constant` then finishes what the program makes itself."""
    if carrier == "argument":
        case.inputs.append(number)
        return Ref(len(case.inputs) - 1)
    if carrier == "zero-dim":
        return case.given(wrapping(_holder(case.dtype, number), number))
    return number


def made_constant(case: Builder, constant: Argument, carrier: str, beside: Ref) -> Argument:
    if not isinstance(constant, NUMBERS) or carrier == "literal":
        return constant
    dtype = _holder(case.dtype, constant)
    if carrier == "like" and dtype is case.dtype:
        maker = {"0": "zeros", "1": "ones"}.get(repr(constant).removesuffix(".0"))
        extra = () if maker else (constant,)
        return case.call(f"torch.{maker or 'full'}_like", beside, *extra)
    if carrier == "tensor":
        return case.call("torch.tensor", constant, dtype=symbol(dtype))
    if carrier == "widest":
        return case.call("torch.full", (1,), constant, dtype=symbol(WIDEST[type(constant)]))
    size = (2, 1, 1) if carrier == "longer" else ()
    return case.call("torch.full", size, constant, dtype=symbol(dtype))


def _holder(dtype: DType, number: Number) -> DType:
    widest = WIDEST[type(number)]
    if held_by(dtype, number) is not None and (dtype.is_inexact or not widest.is_inexact):
        return dtype
    return FLOAT64 if held_by(widest, number) is None else widest


ENDINGS = choice("returned", "written", "used", core=2)


def end(case: Builder, result: Ref, ending: str) -> None:
    """A result that is only returned shows less than one that is written or computed on."""
    if ending == "written":
        case.call(".fill_()", case.call("[]", result, ...), 1)
    elif ending == "used":
        case.call("/", 1, result)


def calls_of(case: Case, count: int, seed: object) -> Iterator[Case]:
    """The calls that the case has, or else it and later calls with other contents."""
    if case.earlier:
        for turn, inputs in enumerate((*case.earlier, case.inputs)):
            yield case._replace(inputs=inputs, earlier=case.earlier[:turn])
        return
    yield case
    if forward_of(case) is not case:
        # Its elements were chosen to lie where the derivative exists.
        return
    random, met = Random(f"{seed} {case.steps}"), {case.inputs}
    for _ in range(count - 1):
        inputs = tuple(refilled(given, random) for given in case.inputs)
        if inputs not in met and _answers(case._replace(inputs=inputs)):
            met.add(inputs)
            yield case._replace(inputs=inputs, earlier=(case.inputs,))


def refilled(given: Argument, random: Random) -> Argument:
    if type(given) is not TensorInput:
        return given
    dtype = DTYPES[given.dtype]
    pool, count = _hostile(dtype), len(given.data) // dtype.size
    chosen = random.choices(pool[: random.choice((20, len(pool)))], k=count)
    return given._replace(data=b"".join(map(dtype.pack, chosen)))
