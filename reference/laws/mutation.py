"""The oracle of a call that mutates its operands, and has no form that leaves them as they are."""

from zerodim.reference.formulas.arrays import NoFormula
from zerodim.reference.formulas.table import FORMULAS, Over
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.laws.true_updates import Writes, true_updates
from zerodim.reference.laws.witnesses import no_opinion
from zerodim.reference.machine import Machine, Refusal
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import documented, rule
from zerodim.reference.semantics import gradients, memory
from zerodim.reference.semantics.arguments import shares_bytes
from zerodim.reference.semantics.results import may_have_written
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, expect_tensor


@rule(
    "law.mutation",
    "Each operand that a schema marks as written is a result of the call, and is held to the "
    "formula or the laws like any other. Nothing else is written. Nothing is specified if such an "
    "operand overlaps itself or another, or is resized.",
    documented("The `(a!)` annotation in native_functions.yaml, and torch.library's mutates_args."),
)
def mutating(machine: Machine, call: BoundCall) -> Value:
    written = call.written
    try:
        if any(_overlaps(call, number) for number in written):
            raise no_opinion(machine)
        result = lawful(machine, call, Output())
        updates = _updates(machine, call)
    except Refusal:
        for tensor in written.values():
            gradients.begin_write(machine, tensor)
            may_have_written(machine, Output(tensor, in_place=True))
        raise
    for writes in updates:
        for tensor, elements in writes.items():
            gradients.begin_write(machine, tensor)
            memory.store(machine, tensor, list(elements), list(elements.values()))
    return result


def _overlaps(call: BoundCall, number: int) -> bool:
    others = call.every_tensor
    tensor = others.pop(number)
    return tensor.overlaps_itself or any(shares_bytes(tensor, other) for other in others)


def _updates(machine: Machine, call: BoundCall) -> list[Writes]:
    formula = FORMULAS.get((call.operator.name, Over.UPDATES))
    if formula is None:
        return [_witnessed(machine, call, *operand) for operand in call.written.items()]
    machine.apply(as_true)
    try:
        return true_updates(machine, call, formula)
    except NoFormula:
        raise no_opinion(machine) from None


def _witnessed(machine: Machine, call: BoundCall, number: int, tensor: Tensor) -> Writes:
    after = expect_tensor(lawful(machine, call._replace(shown=number), Output()))
    if (after.shape, after.dtype) != (tensor.shape, tensor.dtype):
        raise no_opinion(machine)
    return {tensor: dict(zip(tensor.offsets, memory.expected(machine, after), strict=True))}
