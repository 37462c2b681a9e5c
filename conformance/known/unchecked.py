"""Operators that trust their arguments, and so crash, assert or read out of bounds."""

import math
import re
from collections.abc import Callable, Collection
from contextlib import suppress

from zerodim.conformance.known.losses import beta_of
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    LOW,
    MEDIUM,
    SHAPE_CHECKS,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    X86,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import ANYTHING
from zerodim.reference.arithmetic.basic import wrapped_to
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.pointwise import rows_of
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    INTEGERS,
)
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import buffers, layout, memory
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, flattened, tensors_among

Test = Callable[[Machine, BoundCall], object]


def fails(deviation: Deviation, names: Collection[str], when: Test, *causes: Cause) -> None:
    @deviation.swaps(
        lawful, lambda machine, call, _: call.operator.name in names and when(machine, call)
    )
    def twin(machine: Machine, call: BoundCall, output: Output) -> None:
        for cause in causes[1:]:
            machine.reject(lawful, cause, deviation.title)
        raise Refusal(lawful, causes[0], deviation.title)


def garbles(deviation: Deviation, names: Collection[str], when: Test) -> None:
    deviation.gives(
        as_plainly,
        ANYTHING,
        lambda machine, call, *_: call.operator.name in names and when(machine, call),
    )


def listed_tensors(call: BoundCall) -> list[Tensor]:
    return tensors_among(flattened([call.arguments["tensors"]]))


def _stored(machine: Machine, tensor: Tensor) -> int:
    return buffers.length(machine.storages[tensor.storage].data) // tensor.dtype.size


LCM_TRAPS = Deviation(
    "lcm-kills-process",
    "lcm and gcd of the least int32 or int64 can kill the process with SIGFPE",
    "No input may do that. The least integer has no positive magnitude, so a divisor can become "
    "-1, and dividing the least integer by that traps.",
    "a = torch.tensor(-2**31, dtype=torch.int32)\n"
    "torch.lcm(a, torch.tensor(2**31 - 1, dtype=torch.int32))",
    upstream(121343),
    processors=X86,
    site=CPU_ONLY,
    severity=HIGH,
)


def _traps(machine: Machine, call: BoundCall) -> bool:
    dtype = result_type(machine, list(call.tensors.values()))
    if dtype not in (INT32, INT64):
        return False
    for row in rows_of(machine, call):
        left, right = (wrapped_to(number, dtype) for number in row)
        a, b = dtype.wrap(abs(left)), dtype.wrap(abs(right))
        while a and (b, a) != (dtype.lowest, -1):
            # As C takes a remainder: with the sign of the dividend.
            a, b = int(math.copysign(1, b)) * (abs(b) % abs(a)), a
        if a or (call.operator.name == "lcm" and (left, b) == (dtype.lowest, -1)):
            return True
    return False


fails(LCM_TRAPS, ("lcm", "gcd"), _traps, Cause.SIGFPE)

CHUNK_CAT = Deviation(
    "chunk-cat-of-zero-dim-crashes",
    "_chunk_cat of zero-dim tensors kills the process",
    "It has no dimension to cut, and should say so. It reads the size of one instead."
    + SHAPE_CHECKS,
    "torch._chunk_cat([torch.tensor(1.0)], 0, 1)",
    searched=True,
    site=CPU_ONLY,
    severity=MEDIUM,
)
fails(
    CHUNK_CAT,
    ["_chunk_cat"],
    lambda _, call: any(not tensor.shape for tensor in listed_tensors(call)),
    Cause.MEMORY_FAULT,
)

_BATCH_NORMS = (
    *("native_batch_norm", "_native_batch_norm_legit"),
    *("_native_batch_norm_legit_no_training", "_batch_norm_no_update", "_batch_norm_impl_index"),
)

BATCH_NORM = Deviation(
    "batch-norm-trusts-its-parameters",
    "native_batch_norm and its kin assert on a parameter of the wrong shape",
    "batch_norm checks the shapes and raises. These can be called directly, and do not."
    + SHAPE_CHECKS,
    "x, mean = torch.ones(3, 4)[:, ::2], torch.zeros(2)\n"
    "torch.native_batch_norm(x, None, torch.tensor(2.0), mean, mean + 1, False, 0.1, 1.0)",
    upstream(85217),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


def _has_bad_parameters(machine: Machine, call: BoundCall) -> bool:
    first, *others = call.tensors.values()
    return any(other.shape != first.shape[1:2] or not other.shape for other in others)


fails(BATCH_NORM, _BATCH_NORMS, _has_bad_parameters, Cause.ASSERTION)

MIXED_PARAMETERS = Deviation(
    "batch-norm-asserts-on-a-dtype",
    "batch_norm asserts on a parameter of another dtype, if some operand is not contiguous",
    "With contiguous operands it raises an ordinary error. Only the first parameter is checked.",
    "weight, bias = torch.ones(2), torch.ones(4, dtype=torch.float64)[::2]\n"
    "torch.batch_norm(torch.ones(2, 2), weight, bias, None, None, True, 0.1, 0.1, False)",
    tried_from=(2, 8),
    site=CPU_ONLY,
    severity=LOW,
)


def _is_mixed_and_strided(machine: Machine, call: BoundCall, output: Output) -> bool:
    if call.operator.name not in ("batch_norm", *_BATCH_NORMS):
        return False
    _, *parameters = tensors = call.tensors.values()
    is_strided = not all(layout.is_contiguous(tensor.shape, tensor.strides) for tensor in tensors)
    return is_strided and len({parameter.dtype for parameter in parameters}) > 1


@MIXED_PARAMETERS.swaps(lawful, _is_mixed_and_strided)
def _after_the_statistics(machine: Machine, call: BoundCall, output: Output) -> None:
    with suppress(Refusal):
        lawful.right(machine, call, output)
    machine.tainted = False
    raise Refusal(lawful, Cause.ASSERTION, MIXED_PARAMETERS.title)


WRITES_BEYOND = Deviation(
    "batch-norm-writes-beyond-its-statistics",
    "native_batch_norm and its kin write past running statistics that are too small",
    "batch_norm checks their size and raises. These write one element for each channel."
    + SHAPE_CHECKS,
    "mean = torch.zeros(3)\n"
    "torch.batch_norm_update_stats(torch.ones(2, 2), mean[:1], torch.ones(2), 0.5)",
    upstream(85217),
    tried_from=(2, 8),
    site=CPU_ONLY,
    undefined=True,
    severity=MEDIUM,
)


def _small_statistics(machine: Machine, call: BoundCall, output: Output) -> list[Tensor]:
    if call.operator.name not in (*_BATCH_NORMS[:2], "batch_norm_update_stats"):
        return []
    channels = math.prod(call.tensors["input"].shape[1:2])
    running = (tensor for name, tensor in call.tensors.items() if name.startswith("running_"))
    return [tensor for tensor in running if len(tensor.shape) == 1 and tensor.numel < channels]


@WRITES_BEYOND.swaps(lawful, _small_statistics)
def _one_for_each_channel(machine: Machine, call: BoundCall, output: Output) -> Value:
    channels = call.tensors["input"].shape[1]
    result = lawful.right(machine, call, output)
    for tensor in _small_statistics(machine, call, output):
        reached = range(tensor.offset, _stored(machine, tensor), tensor.strides[0] or 1)[:channels]
        memory.spread(machine, tensor, reached, ANYTHING)
    return result


NO_STATISTICS = Deviation(
    "batch-norm-without-statistics-crashes",
    "native_batch_norm and its kin kill the process in evaluation mode without running statistics",
    "batch_norm raises.",
    "x = torch.ones(2, 2)\ntorch.native_batch_norm(x, x[0], None, None, None, False, 0.1, 1.0)",
    upstream(194014),
    fixed=(2, 15),
    site=CPU_ONLY,
    severity=MEDIUM,
)
fails(
    NO_STATISTICS,
    _BATCH_NORMS,
    lambda _, call: not call.arguments.get("training") and "running_var" not in call.tensors,
    Cause.MEMORY_FAULT,
    Cause.ASSERTION,
)

BATCH_NORM_GRADIENTS = (
    "native_batch_norm_backward",
    "batch_norm_backward",
    "_batch_norm_impl_index_backward",
)

GRADIENT_WITHOUT_STATISTICS = Deviation(
    "batch-norm-gradient-crashes",
    "The backward operators of batch norms kill the process if they lack the statistics of their "
    "mode",
    "Those are optional in the schema, so an error is due. _batch_norm_impl_index_backward also "
    "dies of an empty input of one dimension." + SHAPE_CHECKS,
    "x = torch.ones(2, 2)\n"
    "torch.ops.aten.native_batch_norm_backward(\n"
    "    x, x, None, None, None, None, None, False, 0.1, [True, True, True]\n"
    ")",
    site=CPU_ONLY,
    severity=MEDIUM,
)


def lacks_statistics(machine: Machine, call: BoundCall) -> bool:
    is_training = call.arguments.get("train") or call.arguments.get("update")
    needed = [
        name for name in call.tensors if name.startswith("save" if is_training else "running")
    ]
    return len(needed) < 2 or call.tensors["input"].shape == (0,)


fails(GRADIENT_WITHOUT_STATISTICS, BATCH_NORM_GRADIENTS, lacks_statistics, Cause.MEMORY_FAULT)

UNSET_LOSS = Deviation(
    "multi-margin-loss-of-nothing",
    "multi_margin_loss of an empty batch returns whatever its output's memory held",
    "A sum of no losses is 0, and their mean is NaN. The kernel returns before it writes.",
    "x, out = torch.ones(0, 3), torch.tensor(7.0)\n"
    "torch.ops.aten.multi_margin_loss.out(x, torch.ones(0, dtype=torch.int64), 1, 1, None, 2, "
    "out=out)",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    undefined=True,
    severity=HIGH,
)
garbles(UNSET_LOSS, ["multi_margin_loss"], lambda _, call: not call.tensors["self"].numel)

WEIGHT_NORM_OF_NOTHING = Deviation(
    "weight-norm-of-nothing-crashes",
    "_weight_norm of an empty tensor kills the process with SIGFPE",
    "An empty input gives an empty result or an error. The kernel divides by its size.",
    "torch._weight_norm(torch.ones(0), torch.tensor(1.0), 0)",
    upstream(140699),
    fixed=(2, 15),
    processors=X86,
    site=CPU_ONLY,
    severity=MEDIUM,
)
_WEIGHT_NORMS = ("_weight_norm_interface", "_weight_norm_interface_backward")


def has_empty(machine: Machine, call: BoundCall) -> bool:
    return any(not tensor.numel for tensor in call.tensors.values())


fails(WEIGHT_NORM_OF_NOTHING, ("_weight_norm", *_WEIGHT_NORMS), has_empty, Cause.SIGFPE)

READS_BEYOND = Deviation(
    "reads-beyond-a-zero-dim",
    "Normalisations and some backward operators read past the end of a zero-dim or empty operand",
    "They should broadcast it, or raise. Their kernels assume one size for all, so the result "
    "holds whatever lay beside it." + SHAPE_CHECKS,
    "g = torch.tensor([2.0, 3.0, 5.0])[0]\ntorch._weight_norm(torch.ones(3), g, 0)",
    upstream(194805),
    site=SHARED_AS_INTERPRETED,
    by_chance=True,
    undefined=True,
    severity=HIGH,
)


def _lacks_weights(machine: Machine, call: BoundCall) -> bool:
    """The magnitudes and norms need an element for each slice of the direction along `dim`."""
    tensors, dim = call.tensors, call.integer("dim", 0)
    direction = tensors.get("v") or tensors["saved_v"]
    slices = direction.shape[dim] if 0 <= dim < len(direction.shape) else 1
    return any(
        tensor.numel < (direction.numel if name in ("v", "saved_v", "grad_w") else slices)
        for name, tensor in tensors.items()
    )


garbles(READS_BEYOND, ("_weight_norm", *_WEIGHT_NORMS), _lacks_weights)
garbles(
    READS_BEYOND,
    ("_masked_softmax_backward", "_log_softmax_backward_data"),
    lambda _, call: len({tensor.numel for tensor in call.tensors.values()}) > 1,
)
garbles(
    READS_BEYOND,
    ["binary_cross_entropy_backward"],
    # Its operands broadcast, but its result has only the size of the input.
    lambda _, call: any(
        call.tensors[name].numel not in (1, call.tensors["self"].numel)
        for name in ("grad_output", "target")
    ),
)
garbles(READS_BEYOND, _BATCH_NORMS, _has_bad_parameters)

GROUP_NORM_STRIDES = Deviation(
    "group-norm-ignores-strides",
    "native_group_norm reads its weight and its bias as if they were contiguous",
    "group_norm copies them first. Called directly, it takes the elements in the gaps.",
    "x, weight = torch.tensor([[[1.0, 2.0]] * 2]), torch.tensor([1.0, 9.0, 2.0])[::2]\n"
    "torch.native_group_norm(x, weight, None, 1, 2, 2, 2, 0.0)",
    fixed=(2, 14),
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


def _with_gaps(machine: Machine, call: BoundCall, output: Output) -> dict[str, Tensor]:
    """Each such parameter, as the kernel reads it."""
    if call.operator.name != "native_group_norm":
        return {}
    return {
        name: tensor._replace(strides=(1,))
        for name, tensor in call.tensors.items()
        if name in ("weight", "bias") and tensor.numel > 1 and tensor.strides != (1,)
        if tensor.offset + tensor.numel <= _stored(machine, tensor) and len(tensor.shape) == 1
    }


@GROUP_NORM_STRIDES.swaps(lawful, _with_gaps)
def _in_a_row(machine: Machine, call: BoundCall, output: Output) -> Value:
    return lawful.right(machine, call.with_arguments(**_with_gaps(machine, call, output)), output)


def _is_unlike_its_input(machine: Machine, call: BoundCall) -> bool:
    input = call.tensors["input"]
    return any(
        tensor.shape != (input.shape if name.startswith(("grad", "input")) else input.shape[1:2])
        for name, tensor in call.tensors.items()
        if tensor.numel or not name.startswith(("save", "reserve"))
    )


def _has_few_distances(machine: Machine, call: BoundCall) -> bool:
    if "pdist" in call.tensors:
        count = math.comb(math.prod(call.tensors["self"].shape[:1]), 2)
    else:
        count = math.prod(math.prod(call.tensors[name].shape[-2:-1]) for name in ("x1", "x2"))
    return any(
        own.numel < count for name, own in call.tensors.items() if re.search("grad|dist", name)
    )


garbles(READS_BEYOND, BATCH_NORM_GRADIENTS, _is_unlike_its_input)
garbles(READS_BEYOND, ("_cdist_backward", "_pdist_backward"), _has_few_distances)


def _has_few_gradients(machine: Machine, call: BoundCall) -> bool:
    gradient, input = call.tensors["grad_output"], call.tensors["self"]
    is_batch = len(input.shape) == 2 and call.arguments["reduction"] == 0
    return is_batch and bool(gradient.shape) and gradient.numel < input.shape[0]


garbles(READS_BEYOND, ["multi_margin_loss_backward"], _has_few_gradients)

STRIDED_STATISTICS = Deviation(
    "batch-norm-gradient-ignores-strides",
    "In evaluation, the gradient of a batch norm is wrong if a running statistic is not contiguous",
    "It reads the statistic as if it were, and so may read beyond its storage.",
    "x, var = torch.ones(2, 2), torch.tensor([3.0, 100.0, 3.0, 100.0])[::2]\n"
    "torch.ops.aten.native_batch_norm_backward(\n"
    "    x, x, None, x[0], var, None, None, False, 1.0, [True, False, False]\n"
    ")",
    site=CPU_ONLY,
    undefined=True,
    severity=MEDIUM,
)


def _has_strided_statistics(machine: Machine, call: BoundCall) -> bool:
    running = (tensor for name, tensor in call.tensors.items() if name.startswith("running_"))
    return not all(layout.is_contiguous(tensor.shape, tensor.strides) for tensor in running)


garbles(STRIDED_STATISTICS, BATCH_NORM_GRADIENTS, _has_strided_statistics)

BFLOAT16_SCALE = Deviation(
    "fake-quantize-asserts-on-bfloat16",
    "Fake quantization by channel fails an internal assertion if its scale is bfloat16",
    "Its own check lets that dtype pass, and the kernel takes only float32.",
    "x = torch.ones(2)\ntorch.fake_quantize_per_channel_affine(x, x.bfloat16(), x.int(), 0, 0, 4)",
    searched=True,
    since=(2, 10),
    site=CPU_ONLY,
    severity=LOW,
)
fails(
    BFLOAT16_SCALE,
    (
        "_fake_quantize_learnable_per_channel_affine",
        "fake_quantize_per_channel_affine",
        "fake_quantize_per_channel_affine_cachemask",
    ),
    lambda _, call: call.tensors["scale"].dtype is BFLOAT16,
    Cause.ASSERTION,
)

SOFTMAX_OF_NOTHING = Deviation(
    "masked-softmax-of-nothing-crashes",
    "_masked_softmax of an empty tensor kills the process",
    "An empty input gives an empty result or an error. The kernel reads a first element."
    + SHAPE_CHECKS,
    "torch._masked_softmax(torch.ones(0), torch.ones(0, dtype=torch.bool), -1, 1)",
    searched=True,
    site=CPU_ONLY,
    severity=MEDIUM,
)
fails(SOFTMAX_OF_NOTHING, ["_masked_softmax"], has_empty, Cause.MEMORY_FAULT)

CELL_GRADIENTS = Deviation(
    "cell-gradient-trusts-its-gates",
    "The differentiable backward operators of LSTMCell and GRUCell crash on too few gates",
    "They cut the gates into three or four parts, and use the parts without counting them."
    + SHAPE_CHECKS,
    "x = torch.ones(1, 1)\n"
    "torch.ops.aten._thnn_differentiable_lstm_cell_backward(x, x, x, x, None, None, x, x)",
    upstream(194049),
    site=SHARED_AS_RUN,
    severity=LOW,
)
fails(
    CELL_GRADIENTS,
    ("_thnn_differentiable_lstm_cell_backward", "_thnn_differentiable_gru_cell_backward"),
    lambda _, call: call.tensors["input_gates"].shape[1:2] < (4,),
    Cause.MEMORY_FAULT,
)

MVLGAMMA_IN_PLACE = Deviation(
    "mvlgamma-of-integers-kills-process",
    "mvlgamma_ of an integer tensor kills the process with SIGFPE",
    "The result is a float, so the call should raise. It divides by a step that became 0.",
    "torch.tensor(5).mvlgamma_(1)",
    upstream(161871),
    fixed=(2, 10),
    processors=X86,
    site=CPU_ONLY,
    severity=MEDIUM,
)
fails(
    MVLGAMMA_IN_PLACE,
    ["mvlgamma"],
    lambda machine, call: "mvlgamma_" in machine.spelling and call.tensors["self"].dtype.is_integer,
    Cause.SIGFPE,
)

MATRIX_EXP = Deviation(
    "matrix-exp-gradient-of-zero-dim-crashes",
    "matrix_exp_backward of a zero-dim tensor kills the process",
    "It needs a matrix, and should say so." + SHAPE_CHECKS,
    "torch.ops.aten.matrix_exp_backward(torch.tensor(5.0), torch.tensor(2.0))",
    upstream(146796),
    fixed=(2, 10),
    site=CPU_ONLY,
    severity=LOW,
)
fails(
    MATRIX_EXP,
    ["matrix_exp_backward"],
    lambda _, call: not call.tensors["self"].shape,
    Cause.MEMORY_FAULT,
)

SCALES = Deviation(
    "scaled-mm-asserts-on-its-scales",
    "_scaled_mm refuses a scale of several elements with an internal assertion",
    "The assertion asks for a bug report, where an ordinary error is due.",
    "x = torch.ones(2, 2)\ntorch._scaled_mm(x, x, torch.tensor(2.0), x)",
    searched=True,
    since=(2, 8),
    fixed=(2, 12),
    site=CPU_ONLY,
    severity=LOW,
)
fails(
    SCALES,
    ["_scaled_mm"],
    lambda _, call: any(
        tensor.numel != 1 for name, tensor in call.tensors.items() if "scale" in name
    ),
    Cause.ASSERTION,
)

ASSERTS = Deviation(
    "private-operator-asserts",
    "Private operators refuse a dtype or a dimension with an internal assertion",
    "The assertion asks for a bug report, where an ordinary error is due.",
    "torch._is_all_true(torch.tensor(1.0))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)
_ASSERTED: dict[tuple[str, ...], Callable[..., object]] = {
    ("_is_all_true", "_is_any_true"): lambda self: not self.dtype.is_bool,
    ("_conj_copy",): lambda self: not self.dtype.is_complex,
    ("_add_relu",): lambda self, **_: self.dtype not in (FLOAT32, FLOAT64, *INTEGERS[:4]),
    _WEIGHT_NORMS: lambda dim=0, **_: dim < 0,
    # It asserts that autograd is off, whatever it is given.
    ("_thnn_fused_lstm_cell_backward",): lambda **_: True,
}


def _is_asserted(machine: Machine, call: BoundCall) -> object:
    test = next(test for names, test in _ASSERTED.items() if call.operator.name in names)
    return test(**call.arguments)


fails(ASSERTS, [name for names in _ASSERTED for name in names], _is_asserted, Cause.ASSERTION)


LOSS_TRAPS = Deviation(
    "smooth-l1-gradient-kills-process",
    "The gradient of smooth_l1_loss in integers kills the process if beta is below 1",
    "No input may do that. beta is converted to the dtype, and then divided by.",
    "x = torch.tensor([5])\ntorch.ops.aten.smooth_l1_loss_backward(x, x * 0, x * 0, 0, 0.5)",
    searched=True,
    since=(2, 16),
    processors=X86,
    site=CPU_ONLY,
    severity=MEDIUM,
)


def loses_its_beta(machine: Machine, call: BoundCall) -> bool:
    dtype = result_type(machine, list(call.tensors.values()))
    return abs(beta_of(call)) < 1 and not dtype.is_inexact


fails(LOSS_TRAPS, ["smooth_l1_loss_backward"], loses_its_beta, Cause.SIGFPE)


SEGMENTS = Deviation(
    "segment-gradient-trusts-its-lengths",
    "_segment_reduce_backward goes past its tensors if the segments do not fit them",
    "segment_reduce checks the lengths against the data, and raises. Its gradient does not, and "
    "kills the process on an empty tensor." + SHAPE_CHECKS,
    "x = torch.ones(0)\n"
    'torch.ops.aten._segment_reduce_backward(x, x, x, "prod", lengths=torch.tensor([1]))',
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)


def overruns_segments(machine: Machine, call: BoundCall) -> bool:
    tensors = call.tensors
    if "lengths" not in tensors or not tensors["lengths"].dtype.is_integer:
        return False
    lengths = memory.read(machine, tensors["lengths"])
    results = min(tensors["grad"].numel, tensors["output"].numel)
    return sum(map(abs, lengths)) > tensors["data"].numel or len(lengths) > results


fails(SEGMENTS, ["_segment_reduce_backward"], overruns_segments, Cause.MEMORY_FAULT)
garbles(READS_BEYOND, ["_segment_reduce_backward"], overruns_segments)

GELU_GRADIENT = Deviation(
    "gelu-gradient-does-not-broadcast",
    "gelu_backward refuses a gradient that broadcasts, in the dtypes that go to oneDNN",
    "It broadcasts in float64, and for an input of one element. The error is oneDNN's own.",
    "torch.ops.aten.gelu_backward(torch.tensor(1.0), torch.ones(2))",
    "https://github.com/pytorch/functorch/pull/640",
    site=CPU_ONLY,
    by_chance=True,
    severity=LOW,
)


def _broadcasts_in_onednn(machine: Machine, call: BoundCall) -> bool:
    grad, own = call.tensors["grad_output"], call.tensors["self"]
    return own.dtype in (FLOAT32, BFLOAT16, FLOAT16) and own.numel > 1 and grad.shape != own.shape


fails(GELU_GRADIENT, ["gelu_backward"], _broadcasts_in_onednn, Cause.SHAPE)
