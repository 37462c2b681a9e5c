"""Where a result lives, and which devices may meet in one call."""

from collections.abc import Sequence

from zerodim.reference.case import TARGET
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.tensor import Tensor, TorchDevice, flattened

RUN_TIME_FACT = Rule(
    "device.run-time-fact",
    "A result lives where its operands or its `device` argument say, and `device`, `is_cpu`, "
    "`is_cuda` and `type()` agree on where that is.",
    agreement("pytorch/pytorch#10138: the device belongs to the tensor, not to its type."),
)
EITHER_DEVICE = Latitude(
    "device.either-rules",
    "Where a rule for CUDA differs from the CPU's, any device but the CPU may follow either.",
    observed("Where the two differ, PyTorch documents neither as the norm."),
)
SAME_DEVICE = Rule(
    "device.same-device",
    "A mask or an index lives on the device of the tensor that it selects from.",
    observed("The device checks generated from native_functions.yaml."),
)


def follows_cuda(machine: Machine, on_cpu: bool) -> bool:
    return not on_cpu and (machine.device == "cuda") != machine.takes(EITHER_DEVICE)


def step_is_on_cpu(machine: Machine) -> bool:
    """Whether no argument of the step is on another device, or names one."""
    if machine.device == "cpu":
        return True
    return not any(
        not operand.on_cpu if type(operand) is Tensor else operand == TARGET
        for operand in flattened(machine.operands)
    )


def is_cpu(machine: Machine, device: object, default: bool = True) -> bool:
    """Reads a `device` argument."""
    if device is None:
        return default
    if type(device) is TorchDevice:
        return device.type == "cpu"
    if device == TARGET:
        return machine.device == "cpu"
    if device != "cpu":
        raise NotModelled(f"the device {device!r}")
    return True


def require_same_device(machine: Machine, tensor: Tensor, other: Tensor) -> None:
    machine.apply(SAME_DEVICE)
    if tensor.on_cpu != other.on_cpu:
        machine.reject(SAME_DEVICE, Cause.DEVICE, "the tensors are on different devices")


@rule(
    "device.cpu-scalar",
    "An elementwise operation lets a zero-dim CPU tensor join operands on another device, as an "
    "input but never as the output. Any other mixture raises.",
    documented(
        "The CUDA semantics notes in PyTorch's documentation, and TensorIterator's device check."
    ),
)
def common_device(machine: Machine, inputs: Sequence[Tensor], output: Tensor | None) -> bool:
    """Whether the operation runs on the CPU."""
    if machine.device == "cpu":
        return True
    on_cpu = all(tensor.on_cpu for tensor in inputs) and (output is None or output.on_cpu)
    strays = any(tensor.on_cpu and tensor.shape for tensor in inputs)
    if not (on_cpu or strays) and all(tensor.on_cpu for tensor in inputs):
        raise NotModelled("an output on a device that none of the operands is on")
    if not on_cpu and (strays or (output is not None and output.on_cpu)):
        machine.reject(common_device, Cause.DEVICE, "only a zero-dim input may stay on the CPU")
    return on_cpu
