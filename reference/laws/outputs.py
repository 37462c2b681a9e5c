"""Puts what the witnesses gave where a lawful call's result belongs."""

from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element, sample
from zerodim.reference.laws.witnesses import no_opinion
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, documented, observed, rule
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.semantics.elementwise import destination
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

OTHER_OUTPUT = Latitude(
    "law.other-output",
    "An unmodelled call may refuse an output that is not of its result's dtype, and may compute "
    "in that dtype. In place, a bool result is always cast.",
    observed("Some operators cast to the output, some take their dtype from it, and some refuse."),
)


@rule(
    "law.output",
    "An unmodelled call in place, or with an output, writes its result there and nowhere else. "
    "An output of another shape is resized.",
    documented("The out= contract in PyTorch's developer FAQ."),
)
def delivered(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    if output.tensor is not None and output.tensor.dtype is not dtype:
        if not dtype.is_bool:
            machine.apply(OTHER_OUTPUT)
            raise no_opinion(machine)
        if not output.in_place:
            machine.may_reject(OTHER_OUTPUT, Cause.ANY, "the output is not bool")
        wanted = output.tensor.dtype
        elements = [cast(machine, sample(element), wanted) for element in elements]
    tensors = list(call.tensors.values())
    if output.tensor is not None and not output.in_place and output.tensor.shape != shape:
        # The elements that it had were handed over too, and may serve as scratch space.
        memory.spread(machine, output.tensor, output.tensor.footprint, ANYTHING)
    result = destination(machine, output, tensors, shape, dtype, step_is_on_cpu(machine), False)
    memory.store(machine, result, result.offsets, elements)
    return result
