"""The gradient of threshold and of relu."""

import math

from zerodim.reference.allowed import Element, one_of
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import FLOATS, INTEGERS, Kind, Number
from zerodim.reference.operations.thresholds import ODD_LIMIT, bound_of
from zerodim.reference.operators.declaring import model
from zerodim.reference.rules import Latitude, Rule, documented, observed
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import Operand, common_dtype, elementwise, runs_on_cpu
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

PASSES_GRADIENT = Rule(
    "activation.threshold-backward",
    "threshold_backward gives 0 where threshold replaces an element, and otherwise the gradient.",
    documented("The derivative of the formula in the documentation of torch.nn.Threshold."),
)
CPU_OPERAND = Latitude(
    "activation.backward-cpu-operand",
    "On a device, threshold_backward may refuse a zero-dim CPU tensor.",
    observed("CUDA does. Autograd never passes one, and no document says that it is taken."),
)


@model("threshold_backward", "activation", PASSES_GRADIENT)
def threshold_backward(
    machine: Machine, grad_output: Tensor, input: Tensor, threshold: Number, *, out: Output
) -> Tensor:
    tensors = [grad_output, input]
    if grad_output.on_cpu != input.on_cpu and machine.takes(CPU_OPERAND):
        machine.reject(CPU_OPERAND, Cause.DEVICE, "an operand is on the CPU")
    on_cpu, dtype = runs_on_cpu(machine, tensors, out), common_dtype(machine, tensors, out)
    admit(machine, dtype, (*FLOATS, *INTEGERS), (Kind.COMPLEX,), (*tensors, out.tensor))
    bound, zero = bound_of(machine, threshold, dtype), cast(machine, 0, dtype)

    def element(gradient: float, x: float) -> Element:
        if math.isnan(bound):
            machine.apply(ODD_LIMIT)
            return one_of([gradient, zero])
        return zero if x <= bound else gradient

    operands = [Operand(tensor, dtype) for tensor in tensors]
    return elementwise(machine, element, operands, dtype, on_cpu, out)
