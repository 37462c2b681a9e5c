"""The oracle of an operator that has no model: it picks the laws that a call is held to."""

from collections.abc import Sequence
from functools import partial

from zerodim.reference.laws import pointwise, untagged, whole
from zerodim.reference.laws.by_reference import by_reference
from zerodim.reference.laws.fakes import with_real_strides
from zerodim.reference.laws.witnesses import is_eager_cpu, no_opinion
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import STANDARD
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, Rule, agreement, observed, rule
from zerodim.reference.semantics import gradients, support
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Value, is_list_or_tuple, tensors_among

BY_DEVICE = Latitude(
    "law.by-device",
    "On a device, a private or backward operator that is neither pointwise nor a reduction may "
    "refuse what the CPU takes. Nothing is specified for packed sequences, "
    "choose_qparams_optimized and log_sigmoid_forward.",
    observed(
        "No document says which arguments such an operator takes, and the CPU's kernels check too "
        "few. The others keep a tensor on the CPU, or have a buffer only there."
    ),
)
HOST_OPERAND = Latitude(
    "law.host-operand",
    "On a device, a pointwise operator with a formula may refuse a zero-dim CPU operand. If it "
    "takes one, the result is the same as with that operand on the device.",
    observed("Most binary kernels of CUDA take one, and no document says which."),
)
IMPLEMENTATIONS_AGREE = Rule(
    "law.implementations-agree",
    "A user's operator gives the same on every target: in its kernels, its fake kernel and its "
    "decomposition. Without a reference function, nothing says which of two that differ is wrong.",
    agreement("PyTorch may use any of them for the same call."),
)


@rule(
    "law.lawful",
    "An operator that the reference does not model must agree with plainer calls of the "
    "same operator, which eager CPU answers in a process of its own.",
    agreement("The calls must agree, whatever the right value is."),
)
def lawful(machine: Machine, call: BoundCall, output: Output) -> Value:
    # An optimizer takes its learning rate from the CPU, wherever its parameters are.
    placed = [value for name, value in call.arguments.items() if name != "lr"]
    if _has_host_operand(call, output):
        if machine.takes(HOST_OPERAND):
            raise Refusal(HOST_OPERAND, Cause.ANY, "a zero-dim operand is on the CPU")
        placed = [value._replace(on_cpu=False) for value in call.tensors.values()]
    if not _is_plain(machine, [*placed, output.tensor]):
        raise no_opinion(machine)
    for tensor in call.tensors.values():
        support.require(machine, tensor.dtype, STANDARD)
    if not step_is_on_cpu(machine):
        _allow_for_the_device(machine, call)
    laws = partial(_by_witnesses, machine, call, output)
    if call.operator.has_reference(call.overload):
        result = by_reference(machine, call, output, laws)
    else:
        result = laws()
    return result if call.operator.is_aten else with_real_strides(machine, call, result)


def _by_witnesses(machine: Machine, call: BoundCall, output: Output) -> Value:
    if not (call.operator.is_aten or is_eager_cpu(machine)):
        machine.apply(IMPLEMENTATIONS_AGREE)
    is_pointwise = Tag.POINTWISE in call.op.tags or (
        not call.operator.is_aten and untagged.acts_by_element(machine, call)
    )
    law = pointwise.by_element if is_pointwise and call.tensors else whole.as_a_whole
    return law(machine, call, output)


def _has_host_operand(call: BoundCall, output: Output) -> bool:
    on_cpu = [tensor for tensor in call.tensors.values() if tensor.on_cpu]
    if not (0 < len(on_cpu) < len(call.tensors) and Tag.POINTWISE | Tag.FORMULA in call.op.tags):
        return False
    return not any(tensor.shape for tensor in on_cpu) and not (
        output.tensor and output.tensor.on_cpu
    )


def _allow_for_the_device(machine: Machine, call: BoundCall) -> None:
    name, tags = call.operator.name, call.op.tags
    if "batch_sizes" in call.tensors or Tag.PARTLY_ON_CPU in tags:
        machine.apply(BY_DEVICE)
        raise no_opinion(machine)
    is_internal = name.startswith("_") or "backward" in name
    if is_internal and not tags & (Tag.POINTWISE | Tag.REDUCTION) and machine.takes(BY_DEVICE):
        raise Refusal(BY_DEVICE, Cause.ANY, "this device's kernel asks more of its arguments")


def _is_plain(machine: Machine, values: Sequence[Value]) -> bool:
    """Whether a witness can be given these."""
    flat = (part for value in values for part in (value if is_list_or_tuple(value) else [value]))
    tensors = tensors_among(flat)
    return len({tensor.on_cpu for tensor in tensors}) < 2 and all(
        tensor.dtype.is_numeric and not gradients.requires_grad(machine, tensor)
        for tensor in tensors
    )
