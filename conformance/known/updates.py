"""Defects of the operators that update their operands."""

import math

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    CUDA_AS_INTERPRETED,
    HIGH,
    LOW,
    MEDIUM,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import ANYTHING, one_of
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas.table import Formula
from zerodim.reference.laws.mutation import mutating
from zerodim.reference.laws.true_updates import Member, Writes, updated
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import INT32
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.ieee import divide
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.tensor import Tensor, Value, expect_tensor, tensors_among

_SGD = "lr=0.5, momentum=0.0, dampening=0.0, nesterov=False, is_first_step=False"
_COMMON = "weight_decay=0.0, maximize=False"
LEAST_LANES = 8

IGNORES_STRIDES = Deviation(
    "fused-optimizers-ignore-strides",
    "On the CPU, the fused optimizers take every tensor to be contiguous",
    "A parameter with gaps is updated in its gaps, and a gradient of another layout goes to the "
    "wrong elements. CUDA refuses both.",
    f"x = torch.ones(4)[::2]\ntorch._fused_sgd_([x], [torch.ones(2)], [], {_SGD}, {_COMMON})",
    searched=True,
    site=CPU_ONLY,
    severity=HIGH,
)


def _is_strided(machine: Machine, formula: Formula, member: Member) -> bool:
    tensors = tensors_among(member.values())
    return "grads" in member and not all(tensor.is_contiguous for tensor in tensors)


@IGNORES_STRIDES.swaps(updated, _is_strided)
def _as_contiguous(machine: Machine, formula: Formula, member: Member) -> Writes:
    dense = {
        name: value.restride(value.shape, layout.contiguous_strides(value.shape))
        for name, value in member.items()
        if type(value) is Tensor and not value.is_expanded
    }
    return updated.right(machine, formula, {**member, **dense})


def _in_vectors(tensor: Tensor) -> range:
    """The offsets that a vector loop may take. The others are left to its tail."""
    return range(tensor.offset, tensor.offset + tensor.numel - tensor.numel % LEAST_LANES)


def _has_narrow_vectors(machine: Machine, name: str, member: Member) -> bool:
    param = expect_tensor(member["input"])
    return machine.operation == name and param.dtype.size == 2 and bool(_in_vectors(param))


def _number(machine: Machine, member: Member, name: str) -> float:
    value = member[name]
    number = memory.item(machine, value) if type(value) is Tensor else value
    assert isinstance(number, int | float)
    return number


def _rounded(machine: Machine, formula: Formula, member: Member, **numbers: float) -> Writes:
    """In vectors, also what these numbers give once they are rounded to the parameter's dtype."""
    form = expect_tensor(member["input"]).dtype.form
    narrow = {name: round_to(number, form) for name, number in numbers.items()}
    writes = updated.right(machine, formula, member)
    for tensor, elements in updated.right(machine, formula, {**member, **narrow}).items():
        for offset in elements.keys() & _in_vectors(tensor):
            writes[tensor][offset] = one_of([writes[tensor][offset], elements[offset]])
    return writes


SGD_SKIPS_VECTORS = Deviation(
    "fused-sgd-skips-16-bit-vectors",
    "On the CPU, fused SGD updates only the last few elements of a float16 or bfloat16 parameter",
    "The vector loop never stores the parameter. It also reads the momentum as float32.",
    "x, grad = torch.ones(32, dtype=torch.float16), torch.ones(32, dtype=torch.float16)\n"
    f"torch._fused_sgd_([x], [grad], [], {_SGD}, {_COMMON})",
    upstream(191763),
    fixed=(2, 14),
    vectorized=True,
    site=CPU_ONLY,
    severity=HIGH,
)


@SGD_SKIPS_VECTORS.swaps(
    updated, lambda machine, _, member: _has_narrow_vectors(machine, "_fused_sgd_", member)
)
def _not_stored(machine: Machine, formula: Formula, member: Member) -> Writes:
    decay = _number(machine, member, "weight_decay")
    writes = _rounded(machine, formula, member, weight_decay=decay)
    for tensor, elements in writes.items():
        offsets = _in_vectors(tensor)
        if tensor is member["input"]:
            for offset, old in zip(offsets, memory.read(machine, tensor, offsets), strict=True):
                elements[offset] = one_of([elements[offset], old])
        elif tensor is not member["grads"] and not member["is_first_step"]:
            # It loads through a pointer of the wrong type, and past the end of the vector.
            elements.update(dict.fromkeys(offsets, ANYTHING))
    return writes


ADAGRAD_ROUNDS_NUMBERS = Deviation(
    "fused-adagrad-rounds-its-numbers",
    "On the CPU, fused Adagrad rounds its numbers to a 16-bit dtype, except in the tail",
    "The default eps is 0 in float16, so a zero gradient makes the parameter NaN. The last few "
    "elements of the same tensor are computed with float32 numbers.",
    "x, grad = torch.ones(32, dtype=torch.float16), torch.zeros(32, dtype=torch.float16)\n"
    "torch._fused_adagrad_([x], [grad], [grad.clone()], [torch.tensor(1.0)], lr=0.5, lr_decay=0.0, "
    f"eps=1e-10, {_COMMON})",
    upstream(192545, "pull"),
    fixed=(2, 14),
    vectorized=True,
    site=CPU_ONLY,
    severity=MEDIUM,
)


@ADAGRAD_ROUNDS_NUMBERS.swaps(
    updated, lambda machine, _, member: _has_narrow_vectors(machine, "_fused_adagrad_", member)
)
def _with_narrow_numbers(machine: Machine, formula: Formula, member: Member) -> Writes:
    lr, decay, step, weight_decay, eps = (
        _number(machine, member, name)
        for name in ("lr", "lr_decay", "state_steps", "weight_decay", "eps")
    )
    lr = divide(lr, 1 + (step - 1) * decay)
    return _rounded(
        machine, formula, member, lr=lr, lr_decay=0.0, weight_decay=weight_decay, eps=eps
    )


ADAGRAD_KEEPS_SCALE = Deviation(
    "cuda-fused-adagrad-leaves-gradients-scaled",
    "On CUDA, fused Adagrad does not unscale a gradient whose size is a multiple of four",
    "It does unscale any other, and so do the CPU and the other fused optimizers.",
    'x, one = torch.ones(4, device="cuda"), torch.tensor(1.0, device="cuda")\n'
    "torch._fused_adagrad_([x], [x.clone()], [x.clone()], [one], lr=0.5, lr_decay=0.0, eps=0.5, "
    f"{_COMMON}, grad_scale=one + 1)",
    fixed=(2, 12),
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _is_aligned(machine: Machine, formula: Formula, member: Member) -> bool:
    if machine.operation != "_fused_adagrad_":
        return False
    tensors = [expect_tensor(member[name]) for name in ("input", "grads", "state_sums")]
    return not any(tensor.numel % 4 or tensor.offset % 4 for tensor in tensors)


@ADAGRAD_KEEPS_SCALE.swaps(updated, _is_aligned)
def _without_gradients(machine: Machine, formula: Formula, member: Member) -> Writes:
    writes = updated.right(machine, formula, member)
    return {tensor: writes[tensor] for tensor in writes if tensor is not member["grads"]}


INTERVAL_WRAPS = Deviation(
    "cuda-growth-interval-wraps",
    "On CUDA, GradScaler's growth_interval is cut to 32 bits",
    "An interval that is meant never to end may then end at once. The CPU keeps all 64 bits.",
    'scale = torch.ones((), device="cuda")\n'
    "torch._amp_update_scale_(scale, (scale * 0).int(), scale * 0, 2.0, 0.5, 2**32 + 1)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


@INTERVAL_WRAPS.swaps(updated, lambda machine, _, member: "growth_interval" in member)
def _in_32_bits(machine: Machine, formula: Formula, member: Member) -> Writes:
    interval = INT32.wrap(int(_number(machine, member, "growth_interval")))
    return updated.right(machine, formula, {**member, "growth_interval": interval})


SIGNED_NORM = Deviation(
    "cuda-embedding-norm-keeps-signs",
    "On CUDA, an embedding's norm of an order other than 1 and 2 is no norm",
    "The kernel sums the powers of the elements and not of their magnitudes, and has no case for "
    "0 or infinity. So a row with a negative element may stay above max_norm.",
    'x = torch.tensor([[-2.0, 1.0]], device="cuda")\n'
    'torch.embedding_renorm_(x, torch.tensor([0], device="cuda"), 1.0, 3.0)',
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _power(base: float, exponent: float) -> float:
    """As C has it."""
    try:
        return math.pow(base, exponent)
    except (ValueError, OverflowError):
        return math.nan if base < 0 and exponent % 1 else math.inf


def _renormed(machine: Machine, call: BoundCall) -> Value:
    """As CUDA's kernel does it, with both defects."""
    weight, indices = call.tensors.values()
    form = working(weight.dtype.form)
    most, order = (
        round_to(_number(machine, call.arguments, name), form) for name in ("max_norm", "norm_type")
    )
    (width, step), room = weight.strides, memory.capacity(machine, weight)
    rows = [
        [weight.offset + index * width + at * step for at in range(width)]
        for index in {index % weight.shape[0] for index in memory.indices(machine, indices)}
    ]
    touched = [offset for row in rows for offset in row]
    if len(set(touched)) < len(touched) or max(touched, default=0) >= room:
        # The rows race, or leave the storage.
        memory.spread(machine, weight, [offset for offset in touched if offset < room], ANYTHING)
        return weight
    for offsets in rows:
        row = memory.read_reals(machine, weight, offsets)
        powers = (abs(x) if order == 1 else _power(x, order) for x in row)
        norm = _power(round_to(sum(powers), form), divide(1, order))
        scaled = [x * divide(most, norm + 1e-7) if norm > most else x for x in row]
        # The root magnifies the error of the sum.
        share = 16 * weight.dtype.form.epsilon / (abs(order) if 0 < abs(order) < 1 else 1)
        elements = [
            near(x, share * abs(x), weight.dtype, places=1) if math.isfinite(x) else x
            for x in scaled
        ]
        memory.store(machine, weight, offsets, elements)
    return weight


def _renorms(machine: Machine, call: BoundCall) -> bool:
    return machine.operation == "embedding_renorm_" and len(call.tensors["self"].shape) == 2


def _has_other_width(weight: Tensor) -> bool:
    return weight.strides[0] != weight.shape[1]


SIGNED_NORM.swaps(
    mutating,
    lambda machine, call: (
        _renorms(machine, call)
        and not _has_other_width(call.tensors["self"])
        and call.arguments["norm_type"] not in (1, 2)
    ),
)(_renormed)

STRIDE_AS_WIDTH = Deviation(
    "cuda-embedding-norm-takes-the-stride",
    "On CUDA, max_norm takes an embedding's first stride for the length of its rows",
    "Of a transposed weight it limits one element a row. If it has gaps, it writes those.",
    'x = torch.full((2, 2), 4.0, device="cuda").t()\n'
    'torch.embedding_renorm_(x, torch.tensor([0], device="cuda"), 1.0, 2.0)',
    upstream(195208, "pull"),
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)
STRIDE_AS_WIDTH.swaps(
    mutating,
    lambda machine, call: _renorms(machine, call) and _has_other_width(call.tensors["self"]),
)(_renormed)
