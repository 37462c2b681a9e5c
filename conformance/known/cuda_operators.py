"""Operators that crash on CUDA, assert, or take other arguments than on the CPU."""

import math
import re
from collections.abc import Sequence

from zerodim.conformance.known.losses import beta_of, gap_at
from zerodim.conformance.known.registry import (
    CUDA_AS_INTERPRETED,
    CUDA_AS_RUN,
    LOW,
    MEDIUM,
    SHAPE_CHECKS,
    Deviation,
    upstream,
)
from zerodim.conformance.known.unchecked import (
    BATCH_NORM_GRADIENTS,
    fails,
    garbles,
    has_empty,
    lacks_statistics,
    listed_tensors,
    loses_its_beta,
    overruns_segments,
)
from zerodim.reference.allowed import Element, one_of
from zerodim.reference.arithmetic.reducers import mean_of
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT32, INT32, DType, Number
from zerodim.reference.operations.copies import to
from zerodim.reference.operations.gathering import cat
from zerodim.reference.operations.products import Factors, added
from zerodim.reference.operations.reductions import mean_dtype
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import common_device
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, expect_tensor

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
        any(tensor.dtype.is_complex for tensor in call.tensors.values())
        and any(tensor.on_cpu for tensor in call.tensors.values())
    ),
    Cause.ASSERTION,
)

HOST_END = Deviation(
    "cuda-lerp-asserts-on-host-operand",
    "On CUDA, lerp and smooth_l1_loss fail an internal assertion on a zero-dim CPU operand",
    "lerp takes such a weight, and mse_loss raises an ordinary error. The kernels lift no scalar.",
    'x = torch.ones(2, device="cuda")\ntorch.lerp(x, torch.tensor(1.0, device="cpu"), 0.5)',
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _is_split(tensors: Sequence[Tensor]) -> bool:
    on_cpu = [tensor for tensor in tensors if tensor.on_cpu]
    return 0 < len(on_cpu) < len(tensors) and not any(tensor.shape for tensor in on_cpu)


HOST_END.refuses(
    common_device,
    Cause.ASSERTION,
    lambda machine, inputs, _: (
        machine.operation == "lerp"
        and _is_split(inputs)
        and any(tensor.on_cpu for tensor in inputs[:2])
    ),
)
fails(
    HOST_END,
    ["smooth_l1_loss", "smooth_l1_loss_backward"],
    lambda _, call: _is_split(list(call.tensors.values())),
    Cause.ASSERTION,
)

STRIDED_GRADIENT = Deviation(
    "cuda-nll-loss-gradient-is-lost",
    "On CUDA, the gradient of nll_loss is all zeros in an output that is not contiguous",
    "The CPU writes it there. The kernel zeroes the output, and then writes to a copy of it.",
    "x, out = torch.ones(3), torch.ones(6)[::2]\n"
    "torch.ops.aten.nll_loss_backward(x[0], x, torch.tensor(1), None, 1, -1, x[0], grad_input=out)",
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _has_strided_gradient(machine: Machine, call: BoundCall, *others: object) -> bool:
    output = others[-1]
    assert isinstance(output, Output)
    out = output.tensor if call.operator.name == "nll_loss_backward" else None
    return out is not None and not layout.is_contiguous(out.shape, out.strides)


@STRIDED_GRADIENT.swaps(delivered, _has_strided_gradient)
def _only_zeroed(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    return delivered.right(machine, call, dtype, shape, [0.0] * len(elements), output)


IN_A_ROW = Deviation(
    "cuda-multilabel-gradient-ignores-strides",
    "On CUDA, the gradient of multilabel_margin_loss is written as if its output were contiguous",
    "It overwrites the gaps of a strided output. The CPU refuses one.",
    "x, labels, out = torch.ones(2), torch.tensor([1, -1]), torch.ones(4)[::2]\n"
    "flags = torch.tensor([0.0, 1.0])\n"
    "torch.ops.aten.multilabel_margin_loss_backward(x[0], x, labels, 1, flags, grad_input=out)",
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _has_gaps(machine: Machine, call: BoundCall, dtype: DType, *others: object) -> bool:
    shape, _, output = others
    assert isinstance(output, Output)
    out = output.tensor if call.operator.name == "multilabel_margin_loss_backward" else None
    return out is not None and out.shape == shape and not out.is_contiguous


@IN_A_ROW.swaps(delivered, _has_gaps)
def _in_a_row(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    out = expect_tensor(output.tensor)
    memory.store(machine, out, range(out.offset, out.offset + len(elements)), elements)
    return out


IGNORED_SAMPLE = Deviation(
    "cuda-mean-of-an-ignored-sample",
    "On CUDA, the mean nll_loss of one ignored sample is 0 if it has no batch dimension",
    "A mean over no weight is NaN, as it is on the CPU and for a batch of one.",
    "torch.ops.aten.nll_loss(torch.ones(3), torch.tensor(1), None, 1, 1)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _is_a_mean_of_nothing(
    machine: Machine, call: BoundCall, row: object, true: Element, dtype: DType
) -> bool:
    is_named = re.fullmatch("nll_loss(_forward|_nd)?|cross_entropy_loss", call.operator.name)
    if not (is_named and true != true and not call.tensors["target"].shape):
        return False
    return memory.item(machine, call.tensors["target"]) == call.arguments.get("ignore_index", -100)


IGNORED_SAMPLE.gives(as_true, 0.0, _is_a_mean_of_nothing)

CONVOLUTION = Deviation(
    "cuda-convolution-of-zero-dim-crashes",
    "cudnn_convolution_add_relu of a zero-dim tensor kills the process",
    "It needs images, and should say so." + SHAPE_CHECKS,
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
    "On CUDA, batch_norm_elemt and the gradients of embedding_bag and batch norms "
    "trip an assertion",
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
    lambda _, call: any(len(tensor.shape) != 1 for tensor in [*call.tensors.values()][1:]),
    Cause.ASSERTION,
)
fails(
    ASSERTS,
    ["_embedding_bag_dense_backward"],
    lambda _, call: "per_sample_weights" in call.tensors and call.arguments["mode"],
    Cause.ASSERTION,
)
fails(
    ASSERTS,
    BATCH_NORM_GRADIENTS,
    lambda machine, call: (
        sum(name.startswith("save") for name in call.tensors) < 2 or lacks_statistics(machine, call)
    ),
    Cause.ASSERTION,
)

ZERO_POINT = Deviation(
    "cuda-zero-point-must-be-int32",
    "On CUDA, fake_quantize_per_tensor_affine needs an int32 zero point and a float32 scale",
    "The CPU takes them.",
    "x = torch.tensor(1.0)\ntorch.fake_quantize_per_tensor_affine(x, x, x, 0, 1)",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)
fails(
    ZERO_POINT,
    ["fake_quantize_per_tensor_affine"],
    lambda _, call: (
        "zero_point" in call.tensors
        and (call.tensors["zero_point"].dtype, call.tensors["scale"].dtype) != (INT32, FLOAT32)
    ),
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
def _joined(machine: Machine, call: BoundCall, output: Output) -> Tensor:
    whole = cat(machine, listed_tensors(call), call.integer("dim", 0))
    return deliver(machine, output, [whole], whole.shape, whole.dtype, memory.read(machine, whole))


STATIC_NONZERO = Deviation(
    "cuda-nonzero-static-output-is-transposed",
    "On CUDA, nonzero_static leaves an `out=` that it has to resize with its dimensions swapped",
    "Without `out=`, and on the CPU, the shape is (size, dimensions).",
    "torch.nonzero_static(torch.tensor([[0, 1], [1, 1]]), size=3, out=torch.tensor(0))",
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


@STATIC_NONZERO.swaps(
    delivered, lambda _, call, *rest: call.operator.name == "nonzero_static" and rest[-1].tensor
)
def _transposed(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    rank = shape[1]
    by_dimension = [element for dim in range(rank) for element in elements[dim::rank]]
    return delivered.right(machine, call, dtype, shape[::-1], by_dimension, output)


INTEGER_MEAN = Deviation(
    "cuda-mean-into-integers",
    "On CUDA, mean takes an integer tensor as `out=`",
    "It computes in the dtype of its output, and refuses integers as `dtype=`. The CPU raises. "
    "One over the count is truncated too, so the mean of several elements is 0.",
    "torch.mean(torch.ones(2), 0, out=torch.tensor(0))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@INTEGER_MEAN.swaps(mean_dtype, lambda _, dtype, out: out is not None and not dtype.is_inexact)
def _unchecked(machine: Machine, dtype: DType, out: Tensor | None) -> None:
    if dtype.is_bool and expect_tensor(machine.operands[0]).numel:
        raise Refusal(mean_dtype, Cause.UNSUPPORTED, "there is no kernel for bool")


@INTEGER_MEAN.swaps(mean_of, lambda _, elements, dtype: not dtype.is_inexact)
def _by_truncated_factor(machine: Machine, elements: list[Number], dtype: DType) -> Element:
    if not elements:
        # The output is filled with NaN.
        return checked(machine, math.nan, dtype)
    return elements[0] if len(elements) == 1 else 0


EMPTY_LAUNCH = Deviation(
    "cuda-launches-an-empty-grid",
    "On CUDA, some operators launch a kernel without threads for an empty or zero-dim operand",
    "They should answer, or say what is wrong. The error is CUDA's own: invalid configuration.",
    "torch._chunk_cat([torch.tensor(1.0)], 0, 1)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)
fails(
    EMPTY_LAUNCH,
    ["_chunk_cat"],
    lambda _, call: not any(tensor.shape for tensor in listed_tensors(call)),
    Cause.ASSERTION,
)
fails(
    EMPTY_LAUNCH,
    (
        *("_weight_norm", "_weight_norm_interface", "_weight_norm_interface_backward"),
        "embedding_dense_backward",
    ),
    has_empty,
    Cause.ASSERTION,
)

STRAY_ADDRESS = Deviation(
    "cuda-gradient-leaves-its-memory",
    "On CUDA, the gradients of embedding_bag, pdist and segment_reduce go outside their operands",
    "They trust their indices and sizes, and a stray address costs the process its GPU. They "
    "should answer or raise." + SHAPE_CHECKS,
    "x = torch.ones(1, 1)\ntorch.ops.aten._pdist_backward(x, x, 1.0, torch.tensor(1.0))",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)
fails(
    STRAY_ADDRESS,
    ["_pdist_backward"],
    lambda _, call: call.tensors["self"].shape[:1] == (1,) and call.every_tensor[0].numel,
    Cause.LOST_DEVICE,
)
fails(
    STRAY_ADDRESS,
    ["_embedding_bag_backward"],
    lambda _, call: call.arguments["sparse"] and len(call.tensors["grad"].shape) < 2,
    Cause.LOST_DEVICE,
)
fails(STRAY_ADDRESS, ["_segment_reduce_backward"], overruns_segments, Cause.LOST_DEVICE)

ONE_GRADIENT = Deviation(
    "cuda-margin-gradient-reads-past-zero-dim",
    "On CUDA, the gradients of two margin losses read past a zero-dim gradient",
    "Without a reduction they take one element of it for each sample. The CPU broadcasts it."
    + SHAPE_CHECKS,
    "x, labels = torch.ones(2, 2), torch.tensor([0, 1])\n"
    "one = torch.tensor([1.0, 5.0])[0]\n"
    "torch.ops.aten.multi_margin_loss_backward(one, x, labels, 1, 1, None, 0)",
    undefined=True,
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _has_one_gradient(machine: Machine, call: BoundCall) -> bool:
    gradient, input = call.tensors["grad_output"], call.tensors["self"]
    is_batch = len(input.shape) == 2 and input.shape[0] > 1
    return is_batch and call.arguments["reduction"] == 0 and gradient.numel == 1


garbles(
    ONE_GRADIENT,
    ["multi_margin_loss_backward", "multilabel_margin_loss_backward"],
    _has_one_gradient,
)

LOSS_BY_ZERO = Deviation(
    "cuda-smooth-l1-gradient-divides-by-zero",
    "On CUDA, the gradient of smooth_l1_loss divides by beta in its own dtype, even if that is 0",
    "Integers lose the fraction of beta, and below 1 the result is arbitrary, since a GPU does not "
    "trap. In floats, a beta of 0 gives NaN where the input equals its target.",
    "x = torch.tensor([5])\ntorch.ops.aten.smooth_l1_loss_backward(x, x * 0, x * 0, 0, 0.5)",
    by_chance=True,
    undefined=True,
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)
garbles(LOSS_BY_ZERO, ["smooth_l1_loss_backward"], loses_its_beta)


def _has_a_fraction(machine: Machine, call: BoundCall, output: Output) -> bool:
    beta = beta_of(call)
    return beta > 1 and beta % 1 > 0 and call.tensors["self"].dtype.is_integer


@LOSS_BY_ZERO.swaps(lawful, _has_a_fraction)
def _with_a_whole_beta(machine: Machine, call: BoundCall, output: Output) -> Value:
    return lawful.right(machine, call.with_arguments(beta=beta_of(call) // 1), output)


def _is_at_the_corner(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> bool:
    return beta_of(call) == 0 and dtype.is_float and gap_at(machine, call, given) == 0


@LOSS_BY_ZERO.swaps(as_plainly, _is_at_the_corner)
def _or_nan(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    return one_of((given, math.nan))


MASKED_SOFTMAX = Deviation(
    "cuda-masked-softmax-needs-a-row",
    "On CUDA, _masked_softmax gives shape (1,) for a zero-dim tensor, and dies of an empty one",
    "The result has the shape of the input. The host code makes a row of the first, and divides "
    "by the length of the second.",
    "torch._masked_softmax(torch.tensor(1.0), torch.tensor(False), -1, 1)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)
fails(MASKED_SOFTMAX, ["_masked_softmax"], has_empty, Cause.SIGFPE)


@MASKED_SOFTMAX.swaps(
    delivered,
    lambda _, call, dtype, shape, *rest: call.operator.name == "_masked_softmax" and not shape,
)
def _as_a_row(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    return delivered.right(machine, call, dtype, (1,), elements, output)


ADDMV_DTYPE = Deviation(
    "cuda-addmv-of-nothing-unchecked",
    "On CUDA, addmv with an empty matrix takes an input of another dtype, and drops that dtype",
    "With one column it raises. Without any, the result has the dtype of the vector.",
    "x = torch.ones(2, 0, dtype=torch.int64)\ntorch.addmv(torch.tensor(2.5), x, x[0], beta=0)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


@ADDMV_DTYPE.swaps(
    added,
    lambda machine, _, factors, out: machine.operation == "addmv" and not factors.batches[0].numel,
)
def in_the_vectors_dtype(machine: Machine, input: Tensor, factors: Factors, out: Output) -> Tensor:
    return added.right(machine, to(machine, input, dtype=factors.batches[1].dtype), factors, out)
