"""The ways in which a compiler can meet one case, made by rewriting it."""

from functools import cache
from random import Random

from zerodim.conformance.snippets.guards import makes_sense
from zerodim.reference.case import (
    Argument,
    Case,
    Ref,
    Step,
    Symbol,
    TensorInput,
    references,
    renumber,
    with_input,
)
from zerodim.reference.numeric.dtypes import DTYPES, NUMBERS, WIDEST, Number
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue, placed
from zerodim.reference.semantics import buffers
from zerodim.reference.signature import Takes
from zerodim.strategies.boundaries import held_by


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
    scalar = step.args[place] if isinstance(place, int) else dict(step.kwargs)[place]
    return scalar if isinstance(scalar, NUMBERS) else None


def _replaced(step: Step, value: Argument) -> Step:
    place = _scalar_place(step)
    args = tuple(value if at == place else part for at, part in enumerate(step.args))
    kwargs = tuple((name, value if name == place else part) for name, part in step.kwargs)
    return step._replace(args=args, kwargs=kwargs)


def _scalar_place(step: Step) -> int | str | None:
    """The position or keyword of the last number that the call takes as a value."""
    given: list[tuple[int | str, Argument]] = [*enumerate(step.args), *step.kwargs]
    takers = _value_parameters(step.call)
    found = [place for place, part in given if type(part) in NUMBERS and place in takers]
    return found[-1] if found else None


@cache
def _value_parameters(call: str) -> frozenset[int | str]:
    model = SNAPSHOT.forms[call].op.handwritten
    if model is None:
        return frozenset()
    return frozenset(
        place
        for at, parameter in enumerate(model.signature.positional)
        if parameter.takes & {Takes.SCALAR, Takes.ANYTHING} and not parameter.is_variadic
        for place in (at, parameter.name)
    )
