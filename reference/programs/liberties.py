"""What a compiler may do to a program, each as other steps whose outputs are right too."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations
from typing import TypeGuard

from zerodim.reference.case import Argument, Ref, Step, Symbol, references, renumber
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import BFLOAT16, FLOAT16
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of, placed
from zerodim.reference.operators.tags import Tag
from zerodim.reference.programs.choices import admit_also, branch, through_choices
from zerodim.reference.rules import Latitude, documented, standard
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.tensor import Tensor, Value, expect_tensor

EXTRA_PRECISION = Latitude(
    "program.extra-precision",
    "A program may keep the result of float16 or bfloat16 arithmetic in float32 for its later "
    "steps. A cast, and a constant that is given such a dtype, still round.",
    documented("The note on emulate_precision_casts in Inductor's configuration."),
)
FUSED = Latitude(
    "program.fused-multiply-add",
    "A program may add to a product of real floats without rounding the product. The sum then "
    "has the bound of addcmul.",
    standard("C allows such a contraction, and GPU compilers make it by default."),
)

_MOST_ROUNDINGS = 4

Rewriting = tuple[list[Step], dict[int, int]]
"""Steps, and for each variable of the program the one that stands for it."""


def as_program(machine: Machine, steps: Sequence[Step]) -> None:
    """Evaluates steps of which only the end is seen."""
    if len(steps) < 2:
        through_choices(machine, steps)
        return
    start = branch(machine)
    through_choices(machine, steps)
    if machine.refusals:
        return
    values = machine.variables.copy()
    for latitude, rewritings in ((EXTRA_PRECISION, _widened), (FUSED, _fused)):
        found = list(rewritings(values, steps))
        if not (found and machine.takes(latitude)):
            continue
        for other_steps, numbers in found:
            with suppress(NotModelled):
                through_choices(other := branch(start), other_steps)
                _admit_outputs(machine, other, numbers)


def _admit_outputs(machine: Machine, other: Machine, numbers: dict[int, int]) -> None:
    if other.refusals:
        return
    for own, theirs in numbers.items():
        tensor, result = machine.variables[own], other.variables[theirs]
        if type(tensor) is type(result) is Tensor and tensor.shape == result.shape:
            allowed = (
                cast_allowed(other, element, tensor.dtype)
                for element in memory.expected(other, result)
            )
            admit_also(machine, tensor, list(allowed))


def _is_narrow(value: Value) -> TypeGuard[Tensor]:
    return type(value) is Tensor and value.dtype in (FLOAT16, BFLOAT16)


def _widened(values: Sequence[Value], steps: Sequence[Step]) -> Iterator[Rewriting]:
    """In float32, with each choice of the results that are rounded all the same."""
    first, used = len(values) - len(steps), references(tuple(steps))
    computed = [
        at
        for at, step in enumerate(steps, first)
        if _is_narrow(values[at])
        and at in used
        and not op_of(step).tags & (Tag.VIEW | Tag.COPIES | Tag.FILL)
    ]
    if any(step.call == ".view()" and type(step.args[-1]) is Symbol for step in steps):
        return
    open_ones = computed[:_MOST_ROUNDINGS]
    for rounded in chain(*(combinations(open_ones, count) for count in range(len(open_ones)))):
        yield _in_float32(values, steps, rounded)


def _in_float32(
    values: Sequence[Value], steps: Sequence[Step], rounded: Collection[int]
) -> Rewriting:
    first = len(values) - len(steps)
    numbers = {at: at for at in range(first)}
    found: list[Step] = []

    def emit(at: int, step: Step) -> None:
        numbers[at] = first + len(found)
        found.append(step)

    # A gradient collects in the leaf itself, and not in its wider copy, unless that is made one.
    made_leaves = [step.args[0] for step in steps if step.call == ".requires_grad_()"]
    leaves: dict[int, int] = {}
    for at, value in enumerate(values):
        if at >= first:
            step = steps[at - first]
            emit(at, renumber(step, numbers | leaves if step.call == ".grad" else numbers))
        if Ref(at) not in made_leaves:
            leaves[at] = numbers[at]
        if _is_narrow(value):
            # Neither cast copies a tensor that has the dtype, so a view stays a view.
            for name in (value.dtype.name, "float32") if at in rounded else ("float32",):
                emit(at, Step(".to()", (Ref(numbers[at]), Symbol(name))))
    return found, numbers


def _fused(values: Sequence[Value], steps: Sequence[Step]) -> Iterator[Rewriting]:
    first = len(values) - len(steps)

    def operands_of(number: int, *names: str) -> Sequence[Argument]:
        if number < first or type(result := values[number]) is not Tensor:
            return ()
        step = steps[number - first]
        form = SNAPSHOT.forms[step.call]
        is_plain = len(step.args) == 2 and not (step.kwargs or form.in_place)
        operands = (values[operand.number] for operand in step.args if type(operand) is Ref)
        is_float = result.dtype.is_float and all(
            type(operand) is Tensor and operand.dtype is result.dtype for operand in operands
        )
        return step.args if form.op.name in names and is_plain and is_float else ()

    for at in range(first, len(values)):
        for side, term in enumerate(operands_of(at, "add", "sub")):
            if factors := operands_of(term.number, "mul") if type(term) is Ref else ():
                yield _as_addcmul(values, steps, at, side, factors)


def _as_addcmul(
    values: Sequence[Value], steps: Sequence[Step], at: int, side: int, factors: Sequence[Argument]
) -> Rewriting:
    """The sum or difference `at`, whose operand on that `side` is the product of the factors."""
    first = len(values) - len(steps)
    found, total = list(steps[: at - first]), steps[at - first]
    subtracts = op_of(total).name == "sub"

    def emit(step: Step) -> Ref:
        found.append(step)
        return Ref(first + len(found) - 1)

    dtype = (("dtype", Symbol(expect_tensor(values[at]).dtype.name)),)
    addend, left, right = (
        operand if type(operand) is Ref else emit(placed(Step("torch.tensor", (operand,), dtype)))
        for operand in (total.args[1 - side], *factors)
    )
    if subtracts and side == 0:
        addend = emit(Step("-x", (addend,)))
    sign = -1 if subtracts and side == 1 else 1
    emit(Step("torch.addcmul", (addend, left, right), (("value", sign),)))
    shift = len(found) - 1 - (at - first)
    numbers = {old: old + shift if old >= at else old for old in range(len(values))}
    return [*found, *(renumber(step, numbers) for step in steps[at - first + 1 :])], numbers
