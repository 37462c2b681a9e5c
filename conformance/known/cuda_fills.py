"""Defects of fills and assignment on CUDA."""

import math

from zerodim.conformance.known.registry import (
    CUDA_AS_INTERPRETED,
    CUDA_AS_RUN,
    INTENDED,
    LOW,
    MEDIUM,
    Deviation,
)
from zerodim.reference.allowed import one_of
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import STANDARD, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.operations.assignment import assigned_element, through_mask
from zerodim.reference.operations.fills import zero
from zerodim.reference.operations.random_fills import count_trials
from zerodim.reference.operations.selective import selected_element
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.indexing import Selector
from zerodim.reference.signature import Scalar
from zerodim.reference.tensor import Tensor, flattened, tensors_among

FOREACH_ZERO = Deviation(
    "cuda-foreach-zero-dtypes",
    "On CUDA, _foreach_zero_ refuses complex32, float8 and the wide unsigned dtypes",
    "zero_ takes them, and so does the same call once a strided view in the list keeps it from "
    "its fast path.",
    "torch._foreach_zero_([torch.tensor([1], dtype=torch.uint16)])",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _on_fast_path(machine: Machine, tensor: Tensor) -> bool:
    if machine.operation != "_foreach_zero_" or tensor.dtype in STANDARD:
        return False
    return all(
        member.dtype is tensor.dtype and member.is_dense and not member.on_cpu
        for member in tensors_among(flattened(machine.operands))
    )


FOREACH_ZERO.refuses(zero, Cause.UNSUPPORTED, _on_fast_path)


_QUANTIZED = "q = torch.quantize_per_tensor(torch.tensor([1.0, 2.0]), 0.5, 0, torch.qint8)\n"
_LEFT_ON_CPU = "The number is put in a CPU tensor, which the kernel does not take. fill_ works."

QUANTIZED_ELEMENT = Deviation(
    "cuda-quantized-element",
    "On CUDA, assigning a number to one element of a quantized tensor raises about devices",
    _LEFT_ON_CPU,
    _QUANTIZED + "q[0] = 2",
    searched=True,
    fixed=(2, 15),
    site=CUDA_AS_RUN,
    severity=LOW,
)
QUANTIZED_INDEX = Deviation(
    "cuda-quantized-index",
    "On CUDA, assigning a number to a quantized tensor through an index raises about devices",
    _LEFT_ON_CPU,
    _QUANTIZED + "q[[0]] = 2",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _one_element(_: Machine, number: Number, view: Tensor, selectors: list[Selector]) -> bool:
    return view.dtype.is_quantized and not (selectors or view.shape)


def _by_index_put(_: Machine, number: Number, view: Tensor, selectors: list[Selector]) -> bool:
    by_masked_fill = [(selector.is_mask, selector.tensor.on_cpu) for selector in selectors] == [
        (True, False)
    ]
    return view.dtype.is_quantized and bool(selectors) and not by_masked_fill


CPU_DESTINATION = Deviation(
    "cuda-masked-fill-value",
    "masked_fill refuses a zero-dim CUDA value for a CPU tensor",
    "fill_, index_fill_ and assignment take it, and masked_fill takes the reverse.",
    'x = torch.zeros(2, device="cpu")\n'
    'x.masked_fill_(torch.tensor(True, device="cpu"), torch.tensor(2.0, device="cuda"))',
    searched=True,
    site=CUDA_AS_RUN,
    severity=INTENDED,
)


def _value_from_cuda(machine: Machine, value: Scalar, tensor: Tensor) -> bool:
    from_cuda = type(value) is Tensor and not value.on_cpu
    return from_cuda and tensor.on_cpu and machine.operation.startswith("masked_fill")


CPU_DESTINATION.refuses(selected_element, Cause.DEVICE, _value_from_cuda)
QUANTIZED_INDEX.refuses(assigned_element, Cause.DEVICE, _by_index_put)
QUANTIZED_ELEMENT.refuses(assigned_element, Cause.DEVICE, _one_element)


HOST_MASK = Deviation(
    "cuda-host-mask-needs-dtype",
    "On CUDA, assigning a CPU value through a CPU mask needs the tensor's own dtype",
    "With the mask on the device, or with everything on the CPU, the value is converted.",
    'x = torch.zeros(2, device="cuda")\n'
    'x[torch.tensor([True, False], device="cpu")] = torch.tensor(2, device="cpu")',
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


HOST_MASK.refuses(
    through_mask,
    Cause.DTYPE,
    lambda _, view, mask, value: mask.on_cpu and mask.shape and value.dtype is not view.dtype,
)


RARE_SUCCESS = Deviation(
    "cuda-geometric-loses-a-small-chance",
    "On CUDA, geometric_ fills with -inf if p is below 3e-8",
    "It divides by the logarithm of 1 - p, which it takes in float32 for all but a float64 tensor. "
    "The CPU's counts are right. A somewhat greater p loses most of its digits there.",
    "torch.ones(2).geometric_(1e-9)",
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


def _is_rare(machine: Machine, tensor: Tensor, p: float) -> bool:
    return tensor.dtype.is_float and tensor.dtype.size in (2, 4) and p < 1e-5


@RARE_SUCCESS.swaps(count_trials, _is_rare)
def _by_one_less_the_chance(machine: Machine, tensor: Tensor, p: float) -> Tensor:
    kept = 1 - round_to(1 - p, SINGLE)
    count_trials.right(machine, tensor, kept or p)
    if not kept:
        machine.ranked = {}
        memory.spread(machine, tensor, tensor.footprint, one_of([-math.inf, math.nan]))
    return tensor
