"""A program's error belongs to no one step, so a step with a known defect may only stand by."""

from zerodim.conformance.conditions.traits import analysis_at, traits_of
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.case import Case, TensorInput, references, renumber
from zerodim.reference.machine import Machine
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.semantics import layout, memory
from zerodim.reference.tensor import Tensor, tensors_among
from zerodim.reports.conditions import Condition, meets


def steps_meeting(failure: Failure, judge: Judge, condition: Condition) -> tuple[int, ...]:
    return tuple(
        number
        for number in range(len(failure.case.steps))
        if meets(traits_of(analysis_at(failure.case, judge, number, failure), failure), condition)
    )


def without(case: Case, right: Machine, dropped: tuple[int, ...]) -> Case | None:
    """The rest of the program, which gets the dropped steps' results as inputs.

    None if all that is left makes an operand, or if a result cannot be an input.
    """
    first = len(case.inputs)
    kept = {first + at: step for at, step in enumerate(case.steps) if at not in dropped}
    families = [op_of(step).family for step in kept.values()]
    if right.refusals or families in ([], ["copy"], ["factory"]):
        return None
    used = set(references(tuple(kept.values())))
    needed = [first + at for at in dropped if first + at in used]
    results = tensors_among(right.variables[variable] for variable in needed)
    if len(results) < len(needed):
        return None
    added = tuple(_as_input(right, result) for result in results)
    numbers = {old: new for new, old in enumerate((*range(first), *needed, *kept))}
    steps = tuple(
        # A result that nothing uses any more must be returned, or it would not be compiled.
        renumber(step, numbers)._replace(hidden=step.hidden and variable in used)
        for variable, step in kept.items()
    )
    earlier = tuple(call + added for call in case.earlier)
    return case._replace(inputs=case.inputs + added, steps=steps, earlier=earlier)


def _as_input(machine: Machine, tensor: Tensor) -> TensorInput:
    return TensorInput(
        tensor.dtype.name,
        memory.raw(machine, tensor),
        tensor.shape,
        layout.contiguous_strides(tensor.shape),
        on_cpu=tensor.on_cpu and machine.device != "cpu",
        conj=tensor.conj,
        neg=tensor.neg,
        quantization=tensor.quantization,
    )
