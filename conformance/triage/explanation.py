"""What the reference expects at each step and why, and what a target did, in words."""

import math
from collections.abc import Sequence

from zerodim.conformance.executor.protocol import (
    Died,
    Ending,
    Facts,
    NotRun,
    Raised,
    Result,
    SeenObject,
    SeenTensor,
    Snapshot,
    is_sequence,
)
from zerodim.conformance.judge.elements import element_at, overruns
from zerodim.conformance.judge.machines import SearchMachine
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference import interpreter
from zerodim.reference.allowed import Element, Loose
from zerodim.reference.case import Case, Ref, Step
from zerodim.reference.editions import edition_of
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Ask, Cause, Machine
from zerodim.reference.numeric.dtypes import DTYPES, NUMBERS, DType
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.source import description
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Reasoning

_TELLING = (*NUMBERS, DType)
_MOST_NOTES = 8
_MOST_GATHERED = 1 << 16


def reasonings(
    case: Case, facts: Facts, sources: Sequence[str], ask: Ask | None
) -> tuple[Machine, list[Reasoning]]:
    """One for each step up to the first refusal, and the machine after the last."""
    edition, catalogue = edition_of(facts.torch), Catalogue.for_build(facts.operators)
    machine = interpreter.start(SearchMachine, case, edition, facts.device_type, ask, catalogue)
    found = []
    for step, source in zip(interpreter.stepping(machine, case.steps), sources, strict=False):
        # Describing the result consults rules of its own.
        notes = _notes(machine, step)
        found.append(Reasoning(source, expectation(machine, step), notes))
        machine.consulted.clear()
        machine.decisions.clear()
    return machine, found


def converting_rule(failure: Failure, facts: Facts) -> str:
    """The innermost rule that turned another number into the first wrong element's right value."""
    wrong, before = failure.mismatch.elements, failure.before
    if wrong is None:
        return ""
    right, case = repr(wrong.allowed(failure.right, wrong.positions[0])), failure.case_so_far
    catalogue = Catalogue.for_build(facts.operators)
    machine = interpreter.start(
        SearchMachine, case, before.edition, before.device, before.ask, catalogue
    )
    for rule, args, result in interpreter.evaluate(machine, case.steps).decisions:
        numbers = [repr(part) for part in args if type(part) in NUMBERS]
        if repr(result) == right and numbers and right not in numbers:
            return rule.id
    return ""


def _notes(after: SearchMachine, step: Step) -> list[str]:
    owner = after.forms[step.call].op.rule
    notes = {owner: owner.statement}
    for rule, args, result in () if after.refusals else after.decisions:
        decision = _decision([part for part in args if type(part) in _TELLING], result)
        if decision and decision not in notes.values():
            notes.setdefault(rule, decision)
    for rule in after.consulted:
        if rule.kind == "latitude" or rule.note:
            notes[rule] = rule.statement + (f" ({rule.note})" if rule.note else "")
    notes |= {refusal.rule: refusal.rule.statement for refusal in after.refusals[:1]}
    lines = [f"{rule.id}: {text}" for rule, text in notes.items()][:_MOST_NOTES]
    if _has_open_strides(after):
        lines.append("Its strides are not promised, and not judged.")
    return lines


def _decision(given: Sequence[object], result: object) -> str:
    """What a rule made of some numbers or dtypes. Nothing, if it changed or decided nothing."""
    # A bool after the first argument is a setting of the rule, and no operand.
    operands = [*given[:1], *(part for part in given[1:] if type(part) is not bool)]
    numbers = [repr(part) for part in operands if type(part) in NUMBERS]
    dtypes = list(dict.fromkeys(part.name for part in given if type(part) is DType))
    if type(result) is DType:
        verb = "give" if dtypes[1:] else "gives"
        return (
            ""
            if dtypes == [result.name]
            else f"{' and '.join(dtypes) or 'the call'} {verb} {result.name}"
        )
    is_test = type(result) is bool and "bool" not in dtypes
    if not numbers or is_test or not (type(result) in NUMBERS or isinstance(result, Loose)):
        return ""
    if numbers in ([repr(result)], [repr(result).removesuffix(".0")]):
        return ""
    verb = "give" if numbers[1:] else "becomes"
    return f"{' and '.join(numbers)} {verb} {result!r}" + "".join(
        f" in {name}" for name in dtypes[-1:]
    )


def _has_open_strides(machine: Machine) -> bool:
    *others, result = [None] if machine.refusals else machine.variables
    if type(result) is not Tensor or machine.layout_promised:
        return False
    is_view = any(type(other) is Tensor and other.storage == result.storage for other in others)
    return not is_view and sum(size > 1 for size in result.shape) > 1


def expectation(machine: Machine, step: Step) -> str:
    if machine.refusals:
        refusal = machine.refusals[0]
        if refusal.cause is Cause.ANY:
            return (
                "answers, or raises an ordinary error"
                if machine.tainted
                else f"raises: {refusal.reason}"
            )
        return f"raises ({refusal.cause.value}): {refusal.reason}"
    if step.call == "[]=" and type(step.args[0]) is Ref:
        return f"leaves {description.describe(machine, machine.variables[step.args[0].number])}"
    result = machine.variables[-1]
    if lawful in machine.consulted and type(result) in NUMBERS:
        return f"one {type(result).__name__}, {description.NOT_PREDICTED}"
    return (
        "succeeds"
        if result is None and step.call != ".grad"
        else description.describe(machine, result)
    )


def result_of(snapshot: Snapshot, case: Case) -> Result:
    """With its elements, if it is a tensor that the step has written in place."""
    seen, changed = snapshot.result, snapshot.changed or {}
    if type(seen) is not SeenTensor or seen.alias not in changed or seen.dtype not in DTYPES:
        return seen
    data, size = changed[seen.alias], DTYPES[seen.dtype].size
    if seen.alias >= len(case.inputs):
        is_whole = case.steps[snapshot.step].args[:1] == (Ref(seen.alias),)
        return seen._replace(data=data) if is_whole else seen
    if seen.strides is None or seen.offset is None or math.prod(seen.shape) > _MOST_GATHERED:
        return seen
    offsets = layout.offsets(seen.shape, seen.strides, seen.offset)
    is_inside = max(offsets, default=0) < buffers.length(data) // size
    return seen._replace(data=buffers.gather(data, size, offsets)) if is_inside else seen


def observed_text(result: Result) -> str:
    match result:
        case Raised():
            return f"raises {result.type}: {result.first_line}"
        case Died(Ending.HANG, is_stray=False):
            return "hangs"
        case Died():
            return f"the process ends: {result.how}"
        case NotRun():
            return result.reason
        case SeenTensor():
            text = description.tensor_text(result.dtype, result.shape, _leading_elements(result))
            return f"{text}, which reaches beyond its storage" if overruns(result) else text
        case SeenObject("Size", sizes):
            return f"torch.Size({list(sizes)})"
        case SeenObject("dtype", name):
            return f"torch.{name}"
        case SeenObject(kind, value):
            return f"the {kind} {value}"
    if is_sequence(result):
        parts = [observed_text(part) for part in result[: description.SHOWN + 1]]
        return description.sequence_text(type(result), parts)
    return "nothing" if result is None else repr(result)


def _leading_elements(seen: SeenTensor) -> list[Element] | None:
    if seen.data is None or seen.dtype not in DTYPES or overruns(seen):
        return None
    view = Tensor(DTYPES[seen.dtype], 0, (), (), conj=seen.conj, neg=seen.neg)
    count = min(math.prod(seen.shape), description.SHOWN)
    return [element_at(view, seen.data, position) for position in range(count)]
