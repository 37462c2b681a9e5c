"""Each modelled operator's telling calls, whose right answers depend on each of its scalars.

A small budget may otherwise meet an operator only in calls that raise or hide a wrong result.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Argument, Case, ListOf, Symbol, key_of
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import COMPLEX64, FLOAT32, FLOAT64, INT64, DType
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.checking import has_keyword
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import NUMBER_KINDS, Overload, Parameter, Takes
from zerodim.reference.tensor import Tensor, flattened, is_tuple_of_tensors, tensors_among
from zerodim.strategies.arguments import companion
from zerodim.strategies.boundaries import INF, NAN
from zerodim.strategies.feed import Builder, Context
from zerodim.strategies.tensors import background, dense, listed, tensor_of
from zerodim.strategies.ways import keep_if_it_fits, output_name


class _Operands(NamedTuple):
    dtype: DType = FLOAT32
    shape: Shape = (2, 2)
    elements: Sequence[complex] = (-4.0, 2.0, 2.5, 7.0)
    scalars: Sequence[float] = (2, 5, 1)


_CANDIDATES = (
    *(_Operands(shape=shape) for shape in ((2, 2), (4,), (2, 2, 2))),
    _Operands(scalars=(2, 5, 3)),
    _Operands(elements=(NAN, INF, -INF, 1.0)),
    _Operands(shape=(1,), elements=(0.0,)),
    _Operands(elements=(-4.0, 0.0, 2.5, 7.0), scalars=(-1, 5, 1)),
    _Operands(INT64, elements=(4, 0, 3, 7)),
    _Operands(FLOAT64),
    _Operands(COMPLEX64, elements=(1 - 4j, 2 + 3j)),
    _Operands(scalars=(15, 20, 3)),
)
_FOR_RANDOM_FILLS = (_Operands(shape=(2048,), scalars=(0.25, 0.5)), _Operands(scalars=(0.25,)))
"""The first is long enough for its quartiles to be judged."""
_SETTINGS: dict[str, Argument] = {
    **dict.fromkeys(("dim", "dim0", "axis0", "dimension", "source", "from"), 0),
    **dict.fromkeys(("size", "shape", "stride", "pad"), ListOf((2, 2))),
    **dict.fromkeys(("steps", "to"), 5),
    "dims": ListOf((1, 0)),
    "sizes": ListOf((1, 2)),
    "reduce": "prod",
    "train": True,
}
"""By name, the arguments that are no operands. Any other integer is 1."""


def scalars_of(overload: Overload) -> list[str]:
    return [parameter.name for parameter in overload.parameters if parameter.takes & NUMBER_KINDS]


def telling_calls(op: str, dtype: str) -> list[Case]:
    return [case for name in _operators().get(op, ()) for own, case in _of(name) if own == dtype]


def calls_with_outputs(op: str, dtype: str) -> list[Case]:
    """Telling calls with `out=`, or with whatever their operators call that."""
    found = (pair for name in _operators().get(op, ()) for pair in _with_outputs(name))
    return [case for own, case in found if own == dtype]


@cache
def _with_outputs(name: str) -> list[tuple[str, Case]]:
    """One for each overload that takes an output."""
    overloads = SNAPSHOT.operators[name].overloads
    plain = [overload for overload in overloads if not overload.written]
    if plain == list(overloads):
        return []
    told = (pair for overload in plain for pair in islice(_telling(name, overload), 1))
    found = {
        key_of(written): (dtype, written)
        for dtype, case in told
        for written in islice(_with_an_output(name, case), 1)
    }
    return list(found.values())


def _with_an_output(name: str, case: Case) -> Iterator[Case]:
    (step,) = case.steps
    result = evaluate(start(Machine, case, NEWEST_EDITION), case.steps).variables[-1]
    results = result if is_tuple_of_tensors(result) else tensors_among([result])
    for call in (step.call, f"torch.ops.aten.{name}") if results else ():
        form = SNAPSHOT.forms[call]
        if keyword := "out" if has_keyword(form, "out") else output_name(form):
            built = Builder(Context(results[0].dtype))
            built.inputs = list(case.inputs)
            outputs = tuple(
                built.given(tensor_of(own.dtype, dense(*own.shape), background(own.dtype)))
                for own in results
            )
            out = outputs if outputs[1:] else outputs[0]
            options = {option: value for option, value in step.kwargs if option != "device"}
            built.call(call, *step.args, **options, **{keyword: out})
            keep_if_it_fits(built)
            if (found := built.built()) and answer_of(found):
                yield found


@cache
def _operators() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, op in SNAPSHOT.ops.items():
        if op.tier == "modelled":
            found.setdefault(SNAPSHOT.cell_name(name), []).append(name)
    return found


@cache
def _of(name: str) -> list[tuple[str, Case]]:
    """One call, and one more for each overload that has a further scalar. Each with its dtype."""
    found, met = list[tuple[str, Case]](), set[str]()
    overloads = SNAPSHOT.operators[name].overloads
    for overload in sorted(overloads, key=lambda overload: -len(scalars_of(overload))):
        has_out = any(parameter.is_output for parameter in overload.parameters)
        is_wanted = not has_out and not (found and met.issuperset(scalars_of(overload)))
        if is_wanted and (telling := next(_telling(name, overload), None)):
            found.append(telling)
            met.update(scalars_of(overload))
    return found


def _telling(name: str, overload: Overload) -> Iterator[tuple[str, Case]]:
    path = f"torch.ops.aten.{name}.{overload.name}"
    calls = f"torch.{name}", f".{name}()", f"F.{name}", path
    for call in filter(SNAPSHOT.forms.__contains__, calls):
        is_random = SNAPSHOT.forms[call].op.family == "random"
        for operands in _FOR_RANDOM_FILLS if is_random else _CANDIDATES:
            numbers = dict(zip(scalars_of(overload), operands.scalars, strict=False))
            case = _written(call, overload, operands, numbers)
            others = (
                _written(call, overload, operands, numbers | {scalar: number + 1})
                for scalar, number in numbers.items()
            )
            if case and (answer := answer_of(case)) and answer not in map(answer_of, others):
                yield operands.dtype.name, case


def _written(
    call: str, overload: Overload, operands: _Operands, numbers: dict[str, float]
) -> Case | None:
    case, args, kwargs = Builder(Context(operands.dtype)), list[Argument](), {}
    for at, parameter in enumerate(overload.parameters):
        if parameter.name in numbers:
            number = numbers[parameter.name]
            value: Argument = (
                ListOf((number, number)) if Takes.SCALARS in parameter.takes else number
            )
        elif parameter.has_default:
            continue
        else:
            value = _argument(case, parameter, operands)
        # Python takes alpha by keyword, whatever the schema says.
        if at == len(args) and not parameter.keyword_only and parameter.name != "alpha":
            args.append(value)
        else:
            kwargs[parameter.name] = value
    case.call(call, *args, **kwargs)
    keep_if_it_fits(case)
    return case.built()


def _argument(case: Builder, parameter: Parameter, operands: _Operands) -> Argument:
    dtype, shape, elements, _ = operands
    if Takes.DTYPE in parameter.takes:
        return Symbol("float64" if parameter.name != "to" else "int64")
    if not parameter.takes & {Takes.TENSOR, Takes.TENSORS}:
        setting = _SETTINGS.get(parameter.name, 1)
        return 1 if type(setting) is ListOf and Takes.INT in parameter.takes else setting
    tensor: Argument = listed(dtype, shape, elements)
    if parameter.name in ("index", "indices"):
        tensor = listed(INT64, shape[:1], range(shape[0])[::-1])
    elif parameter.name == "condition" or case.inputs:
        tensor = companion(parameter, shape, dtype, len(case.inputs))
    if Takes.TENSOR in parameter.takes:
        return case.given(tensor)
    last = listed(dtype, (1, *shape[1:]), elements) if parameter.name == "sequences" else tensor
    members = [tensor] if parameter.name == "indices" else [tensor, last]
    return ListOf(tuple(map(case.given, members)))


def answer_of(case: Case | None) -> str:
    """Nothing if the call may raise, or if its result is unspecified or True throughout."""
    try:
        machine = case and evaluate(start(Machine, case, NEWEST_EDITION), case.steps)
    except NotModelled:
        return ""
    if not machine or machine.refusals or machine.optional:
        return ""
    result = machine.variables[-1]
    # A list that is written in place is not returned.
    results = machine.variables[:2] if result is None else result
    elements = [
        element
        for part in flattened([results])
        for element in (memory.expected(machine, part)[:16] if type(part) is Tensor else [part])
    ]
    is_blank = all(element is True or element is ANYTHING for element in elements)
    return "" if is_blank else repr((elements, machine.ranked))
