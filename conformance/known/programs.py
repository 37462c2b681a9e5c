"""Twins for a compiler's defects that lie in no one rule, but in what becomes of whole steps."""

from collections.abc import Callable, Iterator

from zerodim.conformance.known.registry import Deviation
from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Argument, Case, NumpyScalar, Ref, Step, renumber
from zerodim.reference.interpreter import receive_inputs, stepping
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import NUMBERS
from zerodim.reference.operators.binding import bind
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.programs.choices import admit_also, branch
from zerodim.reference.programs.liberties import as_program
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.source.calls import ON_NUMBERS
from zerodim.reference.tensor import Tensor, Value

_GIVE_A_NUMBER = (".item()", ".size()", ".numel()", ".shape", "len", "int", "float", "bool")


def name_of(step: Step) -> str:
    return op_of(step).name


def argument_of(step: Step, name: str) -> Argument:
    """What the step passes for a parameter, or None."""
    bound = bind(SNAPSHOT.forms[step.call], step.args, dict(step.kwargs)).arguments.get(name)
    return next((part for part in (*step.args, *dict(step.kwargs).values()) if part is bound), None)


def without_option(step: Step, name: str) -> Step:
    return step._replace(kwargs=tuple(option for option in step.kwargs if option[0] != name))


class Rewritten:
    """A program, with each step replaced as `rewrite` says."""

    def __init__(self, case: Case, rewrite: "Rewrite") -> None:
        self.case, self.steps = case, list[Step]()
        self.numbers = {at: at for at in range(len(case.inputs))}
        """For each variable of the case, the one that stands for it."""
        self.differs = False
        for variable, step in enumerate(case.steps, len(case.inputs)):
            step = renumber(step, self.numbers)
            other = rewrite(self, step) if step.args else None
            self.differs |= other is not None
            self.numbers[variable] = self.add(other or step).number

    def add(self, step: Step) -> Ref:
        self.steps.append(step)
        return Ref(len(self.case.inputs) + len(self.steps) - 1)

    def maker_of(self, argument: Argument) -> Step | None:
        """The step that gave the argument, unless it is a literal or an input."""
        at = argument.number - len(self.case.inputs) if type(argument) is Ref else -1
        return self.steps[at] if at >= 0 else None

    def given_for(self, argument: Argument) -> Argument:
        """The input that the argument names, or else the argument itself."""
        if type(argument) is Ref and argument.number < len(self.case.inputs):
            return self.case.inputs[argument.number]
        return argument

    def is_number(self, argument: Argument) -> bool:
        """Whether it is no tensor, but a number that is written, passed or computed in Python."""
        maker = self.maker_of(argument)
        if maker is None:
            return isinstance(self.given_for(argument), (*NUMBERS, NumpyScalar))
        if maker.call in _GIVE_A_NUMBER:
            return True
        is_of_numbers = maker.call in ON_NUMBERS or maker.call == "[]"
        return is_of_numbers and all(map(self.is_number, maker.args))


Rewrite = Callable[[Rewritten, Step], Step | None]
"""Gives the step to take instead, if any. It may add others before that."""


def rewrites(deviation: Deviation, *ways: Rewrite) -> None:
    """The outputs may be those of the rewritten program, cast to the dtypes that are due."""

    def programs(case: Case) -> Iterator[Rewritten]:
        return (program for way in ways if (program := Rewritten(case, way)).differs)

    @deviation.swaps(receive_inputs, lambda _, case: any(programs(case)))
    def twin(machine: Machine, case: Case) -> tuple[Step, ...]:
        steps = receive_inputs.right(machine, case)
        start = branch(machine)
        as_program(machine, steps)
        for program in programs(case):
            as_program(other := branch(start), program.steps)
            if not (machine.refusals or other.refusals):
                for own, theirs in program.numbers.items():
                    _admit(machine, machine.variables[own], other, other.variables[theirs])
        return ()


def _admit(machine: Machine, tensor: Value, other: Machine, result: Value) -> None:
    if type(tensor) is type(result) is Tensor and tensor.shape == result.shape:
        elements = [cast_allowed(other, x, tensor.dtype) for x in memory.expected(other, result)]
        due = memory.expected(machine, tensor)
        # Where the other program leaves an element open, it predicts nothing.
        pairs = zip(due, elements, strict=True)
        admit_also(
            machine, tensor, [own if theirs is ANYTHING else theirs for own, theirs in pairs]
        )


Amend = Callable[[Machine, list[Step]], None]
"""Is given the steps that the machine has taken so far."""


def amends(deviation: Deviation, *operations: str) -> Callable[[Amend], Amend]:
    """In a program with one of the operations, the function may change what each step has left."""

    def declare(amend: Amend) -> Amend:
        @deviation.swaps(
            receive_inputs, lambda _, case: any(name_of(step) in operations for step in case.steps)
        )
        def twin(machine: Machine, case: Case) -> tuple[Step, ...]:
            steps = receive_inputs.right(machine, case)
            amended = branch(machine)
            for count, _ in enumerate(stepping(amended, steps), 1):
                if amended.refusals or amended.tainted:
                    # Going on from an open value would admit any.
                    return steps
                amend(amended, list(steps[:count]))
            vars(machine).update(vars(amended))
            return ()

        return amend

    return declare


def operands_of(machine: Machine, step: Step) -> dict[str, Value]:
    """By name, the operands of the step that the machine has just taken."""
    count, names = len(step.args), [name for name, _ in step.kwargs]
    keywords = dict(zip(names, machine.operands[count:], strict=True))
    return dict(bind(machine.forms[step.call], machine.operands[:count], keywords).arguments)
