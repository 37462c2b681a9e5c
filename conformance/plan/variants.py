"""The ways in which a compiler can meet one case, made by rewriting it."""

from contextlib import suppress
from functools import cache
from random import Random
from typing import NamedTuple

from zerodim.conformance.snippets.guards import makes_sense
from zerodim.reference.case import (
    Argument,
    Case,
    Ref,
    Slice,
    Step,
    Symbol,
    TensorInput,
    leaves_of,
    references,
    renumber,
    rewrite,
    with_input,
)
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, NUMBERS, WIDEST, Number
from zerodim.reference.operators.binding import BoundCall, bind
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue, placed
from zerodim.reference.semantics import buffers
from zerodim.reference.signature import NUMBER_KINDS, Takes
from zerodim.reference.tensor import flattened
from zerodim.strategies.boundaries import held_by
from zerodim.strategies.telling import answer_of
from zerodim.strategies.tensors import listed

Place = int | str
"""The position or the keyword of an argument."""

_MARK = 0.40625
_TAKE_NUMBERS = {*NUMBER_KINDS, Takes.ANYTHING, Takes.TENSOR}


def as_constant(case: Case, catalogue: Catalogue) -> Case | None:
    return case


def as_argument(case: Case, catalogue: Catalogue) -> Case | None:
    """An earlier call with another value is what makes a compiler treat it as dynamic."""
    scalar = _scalar_of(case)
    if scalar is None:
        return None
    other = not scalar if type(scalar) is bool else type(scalar)(3 if scalar == 2 else 2)
    return _called_before(_with_input(case, scalar), (*case.inputs, other), catalogue)


def as_negative_zero(case: Case, catalogue: Catalogue) -> Case | None:
    """After 0.0, which is equal to it, and so passes a guard that compares."""
    if _scalar_of(case) is None:
        return None
    return _called_before(_with_input(case, -0.0), (*case.inputs, 0.0), catalogue)


def as_zero_dim(case: Case, catalogue: Catalogue) -> Case | None:
    scalar = _scalar_of(case)
    if scalar is None or held_by(dtype := WIDEST[type(scalar)], scalar) is None:
        return None
    return _sensible(_with_input(case, TensorInput(dtype.name, dtype.pack(scalar))), catalogue)


def called_again(case: Case, catalogue: Catalogue) -> Case | None:
    """After a call in which each zero-dim tensor held something else."""
    case = as_zero_dim(case, catalogue) or case
    other = tuple(map(_with_other_element, case.inputs))
    return None if other == case.inputs else _called_before(case, other, catalogue)


def as_double_again(case: Case, catalogue: Catalogue) -> Case | None:
    """A float64 zero-dim tensor is how a compiler itself passes a dynamic float."""
    if _scalar_of(case) is None:
        return None
    return called_again(
        _with_input(case, TensorInput("float64", DTYPES["float64"].pack(2.0))), catalogue
    )


def on_a_temporary(case: Case, catalogue: Catalogue) -> Case | None:
    """Two steps: the first operand is made inside the program, where it can be fused away."""
    if len(case.steps) > 1 or 0 not in references(case.steps):
        return None
    made = len(case.inputs)
    numbers = {number: number or made for number in range(made)}
    steps = (Step(".clone()", (Ref(0),), hidden=True), renumber(case.steps[0], numbers))
    return _sensible(case._replace(steps=steps), catalogue)


def with_a_folded_scalar(case: Case, catalogue: Catalogue) -> Case | None:
    """Two steps: the scalar is a zero-dim tensor that the program makes, and a compiler folds."""
    scalar = _scalar_of(case)
    if scalar is None or len(case.steps) > 1:
        return None
    maker = Step("torch.full", ((), scalar), (("dtype", Symbol(WIDEST[type(scalar)].name)),), True)
    steps = (placed(maker), _replaced(case.steps[0], Ref(len(case.inputs))))
    return _sensible(case._replace(steps=steps), catalogue)


class Change(NamedTuple):
    """How a number that differs in each call comes to its place."""

    kind: type[float] = float
    shift: float = 0
    """What the program adds to its argument first."""
    dynamic: bool = False


def with_a_changing_number(
    case: Case, place: Place, change: Change, catalogue: Catalogue
) -> Case | None:
    """Three calls, of which the last has another answer. The argument also scales a tensor.

    A compiler may pass the number to one use at run time, and bake it into the other.
    """
    numbers = _numbers_for(case, place, change.kind, catalogue)
    if len(numbers) < 3:
        return None
    argument, scaled = Ref(len(case.inputs)), Ref(len(case.inputs) + 1)
    wider = with_input(with_input(case, 0), listed(FLOAT32, (2,), [1, -3]))
    *steps, last = wider.steps
    steps.append(Step("*", (scaled, argument)))
    if change.shift:
        steps.append(Step("+", (argument, change.shift), hidden=True))
        argument = Ref(len(wider.inputs) + len(steps) - 1)
    *earlier, inputs = (
        (*case.inputs, number - change.shift, wider.inputs[-1]) for number in numbers
    )
    steps.append(_with_number(last, place, argument))
    return Case(inputs, tuple(steps), case.default_dtype, tuple(earlier), change.dynamic)


def _numbers_for(case: Case, place: Place, kind: type[float], catalogue: Catalogue) -> list[float]:
    """Up to three that the call takes. Those that repeat an answer come first."""
    *steps, last = case.steps
    own = leaves_of(_arguments(last)[place])[0]
    own = own if isinstance(own, int | float) and 0 < abs(own) < 100 else 2
    near = (own + 0.5, own + 1.5, own - 1.25, own, own / 2, own / 4, own + 6, own - 7, own + 2)
    telling: dict[object, float] = {}
    repeating = []
    for number in dict.fromkeys(map(kind, near)):
        call = case._replace(steps=(*steps, _with_number(last, place, number)))
        machine = makes_sense(call, catalogue=catalogue)
        # Only a target can answer for a call that has no model, which leaves the machine tainted.
        if not machine or machine.optional or (machine.refusals and not machine.tainted):
            continue
        if telling.setdefault(answer_of(call) or number, number) != number:
            repeating.append(number)
        if len(telling) == 3:
            break
    return [*repeating, *telling.values()][-3:] if len(telling) > 1 else []


def scalar_places(case: Case, catalogue: Catalogue) -> dict[str, Place]:
    """By parameter, where the last step has a number, or a list of them, that is no dimension."""
    *steps, last = case.steps
    found = {}
    for place, given in _arguments(last).items():
        if case.earlier or type(given) is Slice or {*map(type, leaves_of(given))} - {int, float}:
            continue
        marked = case._replace(steps=(*steps, _with_number(last, place, _MARK)))
        with suppress(NotModelled):
            machine = start(Machine, marked, NEWEST_EDITION, catalogue=catalogue)
            call = _bound(evaluate(machine, steps), marked.steps[-1])
            for name, value in call.arguments.items():
                parameter = call.overload.by_name[name]
                if parameter.takes & _TAKE_NUMBERS and _MARK in flattened([value]):
                    found[f"{name} {place}" if parameter.is_variadic else name] = place
    return found


def _bound(machine: Machine, step: Step) -> BoundCall:
    if machine.refusals:
        raise NotModelled("a step after a refusal")
    calls: list[BoundCall] = []
    evaluate(machine, [step], lambda form, _, args, kwargs: calls.append(bind(form, args, kwargs)))
    return calls[0]


def _arguments(step: Step) -> dict[Place, Argument]:
    return dict([*enumerate(step.args), *step.kwargs])


def _with_number(step: Step, place: Place, number: Argument) -> Step:
    """In a list, it takes the place of each."""
    return _with_argument(step, place, rewrite(_arguments(step)[place], lambda _: number))


def with_scalar(case: Case, number: Number) -> Case | None:
    if _scalar_of(case) is None:
        return None
    return case._replace(steps=(*case.steps[:-1], _replaced(case.steps[-1], number)))


def after_another_scalar(case: Case, random: Random) -> Case | None:
    """Two steps: the same call comes first with a number that a cache may take for its own."""
    scalar = _scalar_of(case)
    if scalar is None or len(case.steps) > 1:
        return None
    equal = [other for other in (0, 0.0, -0.0, False, 1, 1.0, True, 2, 2.0) if other == scalar]
    other = random.choice([other for other in equal if repr(other) != repr(scalar)] or [3])
    return case._replace(steps=(_replaced(case.steps[0], other), case.steps[0]))


def _with_other_element(given: Argument) -> Argument:
    if type(given) is not TensorInput or given.shape or not DTYPES[given.dtype].is_numeric:
        return given
    dtype = DTYPES[given.dtype]
    count = buffers.length(given.data) // dtype.size
    choices = (dtype.pack(held_by(dtype, number) or 0) * count for number in (1, 0))
    return given._replace(data=next((data for data in choices if data != given.data), given.data))


def _called_before(case: Case, inputs: tuple[Argument, ...], catalogue: Catalogue) -> Case | None:
    accepted = _refuses(case._replace(inputs=inputs), catalogue) is False
    return _sensible(case._replace(earlier=(inputs,)), catalogue) if accepted else None


def _sensible(case: Case, catalogue: Catalogue) -> Case | None:
    return None if _refuses(case, catalogue) is None else case


def _refuses(case: Case, catalogue: Catalogue) -> bool | None:
    """None if the reference has no opinion, or refuses a step before the last."""
    machine = makes_sense(case, catalogue=catalogue)
    if machine is None or len(machine.variables) < len(case.inputs) + len(case.steps) - 1:
        return None
    return bool(machine.refusals)


def _with_input(case: Case, value: Argument) -> Case:
    """The last step takes a new input in place of its scalar."""
    added = with_input(case, value)
    *first, last = added.steps
    return added._replace(
        steps=(*first, _replaced(last, Ref(len(case.inputs)))), earlier=case.earlier
    )


def _scalar_of(case: Case) -> Number | None:
    step = case.steps[-1]
    place = _scalar_place(step)
    if place is None or case.earlier:
        return None
    scalar = _arguments(step)[place]
    return scalar if isinstance(scalar, NUMBERS) else None


def _replaced(step: Step, value: Argument) -> Step:
    return _with_argument(step, _scalar_place(step), value)


def _with_argument(step: Step, place: Place | None, value: Argument) -> Step:
    args = tuple(value if at == place else part for at, part in enumerate(step.args))
    kwargs = tuple((name, value if name == place else part) for name, part in step.kwargs)
    return step._replace(args=args, kwargs=kwargs)


def _scalar_place(step: Step) -> Place | None:
    """That of the last number that the call takes as a value."""
    given, takers = _arguments(step).items(), _value_parameters(step.call)
    found = [place for place, part in given if type(part) in NUMBERS and place in takers]
    return found[-1] if found else None


@cache
def _value_parameters(call: str) -> frozenset[Place]:
    model = SNAPSHOT.forms[call].op.handwritten
    if model is None:
        return frozenset()
    return frozenset(
        place
        for at, parameter in enumerate(model.signature.positional)
        if parameter.takes & {Takes.SCALAR, Takes.ANYTHING} and not parameter.is_variadic
        for place in (at, parameter.name)
    )
