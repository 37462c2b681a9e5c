"""Which step of a case a failure is about, and which part each of its arguments plays."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.scope import SELECTORS
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case, Step, references
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate
from zerodim.reference.machine import Machine
from zerodim.reference.operators.binding import bind
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.operators.tags import Tag
from zerodim.reference.signature import Takes
from zerodim.reference.source.calls import ON_NUMBERS
from zerodim.reference.tensor import Tensor, Value, flattened, is_list_or_tuple
from zerodim.reports.results import Symptom

_SUBJECTS = ("tensor", "tensors", "input", "other", "exponent", "model", "container", "first")
_VALUES = ("value", "values", "data", "operands")
_MOVING = ("view", "copy")
"""The families that hand elements on, and compute nothing."""


class Roles(NamedTuple):
    """Places among a step's arguments, with its keywords counted last."""

    subjects: tuple[int, ...]
    values: tuple[int, ...]
    selectors: tuple[int, ...]
    sizes: tuple[int, ...]


@cache
def _roles(call: str, count: int, keywords: tuple[str, ...]) -> Roles:
    form = SNAPSHOT.forms[call]
    places = {name: count + at for at, name in enumerate(keywords)}
    if form.op.handwritten is None or form.wrapper:
        # A schema does not say which of the operands is the tensor that matters.
        operands = (*range(count), *(at for name, at in places.items() if name != "out"))
        return Roles(operands, operands, (), ())
    try:
        given = bind(form, range(count), places).arguments
    except NotModelled:
        given = {}
    bound = [
        (name, at) for name, own in given.items() for at in flattened([own]) if type(at) is int
    ]
    positional = form.op.handwritten.signature.positional
    scalars = [parameter.name for parameter in positional if Takes.SCALAR in parameter.takes]
    sizes = ("size", "sizes") if Tag.FACTORY in form.op.tags else ()
    groups = (*_SUBJECTS, positional[0].name), (*_VALUES, *scalars), SELECTORS, sizes
    subjects, values, selectors, sized = (
        tuple(at for name, at in bound if name in names) for names in groups
    )
    others = (*selectors, *(values if sizes else ()))
    return Roles(tuple(at for at in subjects if at not in others), values, selectors, sized)


def roles_of(step: Step) -> Roles:
    return _roles(step.call, len(step.args), tuple(name for name, _ in step.kwargs))


def suspects(failure: Failure, directly: bool = False) -> list[int]:
    """The steps that the wrong result comes from, the latest first.

    `directly` leaves out those with a computation after them, which may be what is wrong.
    """
    case, last, variables = failure.case, failure.snapshot.step, failure.right.variables
    if failure.mismatch.kind == Symptom.MISSING_ERROR:
        return [last]
    if failure.mismatch.variable < 0 or failure.right.refusals:
        # An error or a death belongs to no result.
        return [at for at in range(last, -1, -1) if at not in failure.snapshot.bystanders]
    if is_about_gradients(case.steps[last]) and not directly:
        # A gradient comes from the steps after its leaf, though none of them writes it.
        return list(range(last, -1, -1))

    def place_of(variable: int) -> tuple[str, int]:
        value = variables[variable]
        return ("storage", value.storage) if type(value) is Tensor else ("variable", variable)

    wrong, found = {place_of(failure.mismatch.variable)}, []
    for number in range(last, -1, -1):
        step, result = case.steps[number], len(case.inputs) + number
        op, operands = op_of(step), set(map(place_of, references(step)))
        # An assignment, or a write to a list of tensors, returns nothing.
        written = operands if variables[result] is None else {place_of(result)}
        if written & wrong:
            found.append(number)
            if not directly or op.family in _MOVING:
                wrong |= operands
    # Any step may have written what none should have.
    return found or list(range(last, -1, -1))


def principal_step(case: Case, latest_first: Sequence[int], sees_steps: bool) -> int:
    """A gradient, or a whole program, is about the latest step that takes a value."""
    last = latest_first[0]
    if sees_steps and not is_about_gradients(case.steps[last]):
        return last
    valued = (at for at in latest_first if roles_of(case.steps[at]).values)
    return next(valued, last)


def is_about_gradients(step: Step) -> bool:
    return op_of(step).family == "gradient"


def first_of(operand: Value) -> Value:
    """A `_foreach_` form, or a join, is described by the first member of its list."""
    while is_list_or_tuple(operand) and operand:
        operand = operand[0]
    return operand


class StepAnalysis:
    """One step, evaluated on the machine that the steps before it leave."""

    def __init__(self, case: Case, before: Machine) -> None:
        self.case, self.before = case, before
        self.number = len(before.variables) - len(case.inputs)
        self.step = case.steps[self.number]
        self.form, self.roles = before.forms[self.step.call], roles_of(self.step)
        self.after = evaluate(before.fork(Quick), [self.step])
        self.operands = operands = list(map(first_of, self.after.operands))
        subjects = ((at, operands[at]) for at in self.roles.subjects)
        tensors = {at: subject for at, subject in subjects if type(subject) is Tensor}
        self.subject_place = max(tensors, key=lambda at: len(tensors[at].shape), default=None)
        given = (at for at in self.roles.values if operands[at] is not None)
        self.value_place = next((at for at in given if at != self.subject_place), None)
        result = None if self.after.refusals else self.after.variables[-1]
        self.result: Tensor | None = result if type(result) is Tensor else None
        self.subject = None if self.subject_place is None else tensors[self.subject_place]

    def at(self, place: int | None) -> Value:
        return None if place is None else self.operands[place]

    def keyword(self, name: str) -> Value:
        names = [key for key, _ in self.step.kwargs]
        return self.operands[len(self.step.args) + names.index(name)] if name in names else None

    @property
    def is_on_numbers(self) -> bool:
        return self.step.call in ON_NUMBERS and Tensor not in map(type, self.operands)

    @property
    def makes_its_subject(self) -> bool:
        """Whether the tensor that matters is the result, and no operand."""
        return self.form.op.family in ("factory", "construct", "pad") or not self.subject
