"""Lawful operators whose CUDA host code crashes, asserts or differs from the CPU's."""

from zerodim.conformance.known.registry import CUDA_AS_RUN, LOW, MEDIUM, Deviation
from zerodim.conformance.known.unchecked import fails
from zerodim.reference.laws.forms import lawful
from zerodim.reference.laws.witnesses import Call
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import INT32
from zerodim.reference.operations.gathering import cat
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

HOST_OPERAND = Deviation(
    "cuda-logical-asserts-on-host-operand",
    "On CUDA, logical_and, logical_or and logical_xor of complex numbers assert on a zero-dim CPU "
    "operand",
    "They take it beside real numbers. The kernel that is compiled at run time lifts no scalar.",
    'torch.logical_and(torch.tensor([1j], device="cuda"), torch.tensor(1j, device="cpu"))',
    site=CUDA_AS_RUN,
    severity=LOW,
)
fails(
    HOST_OPERAND,
    ("logical_and", "logical_or", "logical_xor"),
    lambda _, call: (
        any(each.dtype.is_complex for each in call.tensors.values())
        and any(each.on_cpu for each in call.tensors.values())
    ),
    Cause.ASSERTION,
)

CONVOLUTION = Deviation(
    "cuda-convolution-of-zero-dim-crashes",
    "cudnn_convolution_add_relu of a zero-dim tensor kills the process",
    "It needs images, and should say so.",
    "x = torch.tensor(1.0)\n"
    "torch.cudnn_convolution_add_relu(x, x, x, None, None, [1], [1], [1], 1)",
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)
fails(
    CONVOLUTION,
    ["cudnn_convolution_add_relu"],
    lambda _, call: any(len(call.tensors[name].shape) < 3 for name in ("self", "weight")),
    Cause.MEMORY_FAULT,
)

ASSERTS = Deviation(
    "cuda-operator-asserts",
    "On CUDA, batch_norm_elemt and the gradient of embedding_bag refuse arguments with an internal "
    "assertion",
    "The assertion asks for a bug report, where an ordinary error is due.",
    "x = torch.ones(1, 1)\ntorch.batch_norm_elemt(x, x[0, 0], None, x[0], x[0], 1.0)",
    site=CUDA_AS_RUN,
    severity=LOW,
)
fails(
    ASSERTS,
    ["batch_norm_elemt"],
    lambda _, call: any(len(each.shape) != 1 for each in [*call.tensors.values()][1:]),
    Cause.ASSERTION,
)
fails(
    ASSERTS,
    ["_embedding_bag_dense_backward"],
    lambda _, call: "per_sample_weights" in call.tensors and call.arguments["mode"],
    Cause.ASSERTION,
)

ZERO_POINT = Deviation(
    "cuda-zero-point-must-be-int32",
    "On CUDA, fake_quantize_per_tensor_affine refuses a zero point in a float tensor",
    "The CPU takes it.",
    "x = torch.tensor(1.0)\ntorch.fake_quantize_per_tensor_affine(x, x, x, 0, 1)",
    site=CUDA_AS_RUN,
    severity=LOW,
)
fails(
    ZERO_POINT,
    ["fake_quantize_per_tensor_affine"],
    lambda _, call: "zero_point" in call.tensors and call.tensors["zero_point"].dtype is not INT32,
    Cause.DTYPE,
)

STACK_JOINS = Deviation(
    "cuda-stack-output-is-joined",
    "On CUDA, _stack with `out=` joins its tensors as cat does",
    "Without `out=`, and on the CPU, it adds a dimension.",
    "x = torch.ones(1)\ntorch._stack([x, x], out=torch.ones(2))",
    site=CUDA_AS_RUN,
    severity=LOW,
)


@STACK_JOINS.swaps(lawful, lambda _, call, output: call.operator.name == "_stack" and output.tensor)
def _joined(machine: Machine, call: Call, output: Output) -> Tensor:
    whole = cat(machine, call.arguments["tensors"], call.arguments.get("dim", 0))
    return deliver(machine, output, [whole], whole.shape, whole.dtype, memory.read(machine, whole))
