"""Operators whose CUDA host code crashes, asserts or differs from the CPU's."""

from zerodim.conformance.known.registry import CUDA_AS_RUN, LOW, MEDIUM, Deviation, upstream
from zerodim.conformance.known.unchecked import fails
from zerodim.reference.allowed import ANYTHING, sample
from zerodim.reference.laws.forms import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.witnesses import Call
from zerodim.reference.lists import Apply, for_member
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import INT32, STANDARD, DType
from zerodim.reference.operations.gathering import cat
from zerodim.reference.operations.reductions import mean_dtype
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.results import deliver
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import NUMBERS, Output
from zerodim.reference.tensor import Tensor, Value

HOST_OPERAND = Deviation(
    "cuda-logical-asserts-on-host-operand",
    "On CUDA, logical_and, logical_or and logical_xor of complex numbers assert on a zero-dim CPU "
    "operand",
    "They take it beside real numbers. The kernel that is compiled at run time lifts no scalar.",
    'torch.logical_and(torch.tensor([1j], device="cuda"), torch.tensor(1j, device="cpu"))',
    upstream(96704),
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
    searched=True,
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
    "x, i = torch.tensor(5.0), torch.tensor(0)\n"
    "torch.ops.aten._embedding_bag_dense_backward.default(x, i, x, x, i, 0, False, 1, x, 0)",
    searched=True,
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
    searched=True,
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
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@STACK_JOINS.swaps(lawful, lambda _, call, output: call.operator.name == "_stack" and output.tensor)
def _joined(machine: Machine, call: Call, output: Output) -> Tensor:
    whole = cat(machine, call.arguments["tensors"], call.arguments.get("dim", 0))
    return deliver(machine, output, [whole], whole.shape, whole.dtype, memory.read(machine, whole))


STATIC_NONZERO = Deviation(
    "cuda-nonzero-static-output-is-transposed",
    "On CUDA, nonzero_static leaves an `out=` that it has to resize with its dimensions swapped",
    "Without `out=`, and on the CPU, a zero-dim tensor gives shape (size, 0).",
    "torch.nonzero_static(torch.tensor(5), size=1, out=torch.tensor(0))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@STATIC_NONZERO.swaps(
    delivered, lambda _, call, *rest: call.operator.name == "nonzero_static" and rest[-1].tensor
)
def _transposed(
    machine: Machine, call: Call, dtype: DType, shape: Shape, elements: Value, output: Output
) -> Tensor:
    return delivered.right(machine, call, dtype, shape[::-1], [ANYTHING] * len(elements), output)


POWERS_UNPROMOTED = Deviation(
    "cuda-foreach-pow-keeps-the-dtype",
    "On CUDA, _foreach_pow of a number and a list converts the number to the list's dtype",
    "torch.pow promotes, so 0.5 to an integer power is a float. The fast path looks only at the "
    "tensors.",
    "torch._foreach_pow(0.5, [torch.tensor([2])])",
    searched=True,
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


@POWERS_UNPROMOTED.swaps(
    for_member,
    lambda machine, apply, row, _: machine.operation == "pow" and type(row[0]) is not Tensor,
)
def _in_the_lists_dtype(machine: Machine, apply: Apply, row: list[Value], _: Value) -> Value:
    base, exponent = row
    if exponent.dtype.is_bool or exponent.dtype not in STANDARD:
        raise Refusal(for_member, Cause.UNSUPPORTED, "the fast path has no such kernel")
    return apply(machine, sample(checked(machine, base, widened(exponent.dtype))), exponent)


LIST_SCALAR_CHECKED = Deviation(
    "cuda-foreach-checks-its-number",
    "On CUDA, _foreach_add and its kin refuse a number that the members' dtype cannot hold",
    "add, sub, mul and div take it, and so do the same lists where they miss the fast path.",
    "torch._foreach_sub([torch.tensor([5], dtype=torch.int16)], 2**24)",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@LIST_SCALAR_CHECKED.swaps(
    for_member,
    lambda machine, apply, row, _: (
        machine.operation in ("add", "sub", "mul", "div", "clamp", "maximum", "minimum")
        and type(row[-1]) in NUMBERS
    ),
)
def _checked_first(machine: Machine, apply: Apply, row: list[Value], kwargs: Value) -> Value:
    checked(machine, row[-1], widened(row[0].dtype))
    return for_member.right(machine, apply, row, kwargs)


HOST_SCALAR_AS_NUMBER = Deviation(
    "cuda-foreach-host-tensor-is-a-number",
    "On CUDA, _foreach_mul and its kin promote a zero-dim CPU tensor as a number",
    "They call item() on it. Beside a zero-dim member the operation itself heeds its dtype, and so "
    "does the same call on the CPU.",
    'x = torch.tensor(1.0, device="cuda")\n'
    'torch._foreach_div([x], torch.tensor(2.0, dtype=torch.float64, device="cpu"))',
    upstream(113688),
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _has_host_scalar(machine: Machine, apply: Apply, row: list[Value], _: Value) -> bool:
    member, other = row[0], row[-1]
    return (
        machine.operation in ("add", "mul", "div")
        and type(member) is Tensor
        and type(other) is Tensor
        and (other.on_cpu and not other.shape and not member.on_cpu)
    )


@HOST_SCALAR_AS_NUMBER.swaps(for_member, _has_host_scalar)
def _as_a_number(machine: Machine, apply: Apply, row: list[Value], kwargs: Value) -> Value:
    return for_member(machine, apply, [row[0], as_scalar(machine, row[1])], kwargs)


INTEGER_MEAN = Deviation(
    "cuda-mean-into-integers",
    "On CUDA, mean takes an integer tensor as `out=`",
    "It computes in the dtype of its output, and refuses integers as `dtype=`. The CPU raises.",
    "torch.mean(torch.ones(2), 0, out=torch.tensor(0))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@INTEGER_MEAN.swaps(mean_dtype, lambda _, dtype, out: out is not None and not dtype.is_inexact)
def _unchecked(machine: Machine, dtype: DType, out: Tensor | None) -> None:
    machine.tainted = True
