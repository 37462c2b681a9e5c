"""Defects of the operations that compare their elements with a scalar."""

from collections import defaultdict

from zerodim.conformance.known.registry import (
    INTENDED,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import one_of, sample
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import WIDEST, DType, Number
from zerodim.reference.operations.searching import compared_in
from zerodim.reference.operations.thresholds import bound_of, replace_low
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.arguments import refuse_expanded
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.promotion import dtype_of_number, promote_types
from zerodim.reference.signature import Output, Scalar
from zerodim.reference.tensor import Tensor, Value

THRESHOLD_CAST = Deviation(
    "threshold-cast-to-integer",
    "threshold of integers truncates its threshold",
    "-1 is above -1.5, as `>` says too, and yet it is replaced.",
    "torch.threshold(torch.tensor([-1]), -1.5, 7)",
    upstream(118642),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


@THRESHOLD_CAST.swaps(
    bound_of, lambda _, number, dtype: dtype.is_integer and type(number) is not int
)
def _in_the_dtype(machine: Machine, number: Number, dtype: DType) -> float:
    return sample(checked(machine, number, dtype)).real


ISIN_BY_SIZE = Deviation(
    "isin-depends-on-size",
    "isin of a number or a zero-dim tensor promotes otherwise from ten test elements up",
    "0.1 is in a float32 tensor of one 0.1, and not in one of 67. The path for many elements joins "
    "the operands, as if both had dimensions.",
    "torch.isin(0.1, torch.full((67,), 0.1))",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


def _sorts(machine: Machine, values: Tensor | Number, among: Value) -> bool:
    count = values.numel if type(values) is Tensor else 1
    is_many = type(among) is Tensor and among.numel >= int(10 * count**0.145)
    # On CUDA, the path for few elements gives the operand a dimension too.
    is_joined = is_many or (type(among) is Tensor and follows_cuda(machine, among.on_cpu))
    return machine.operation == "isin" and is_joined


@ISIN_BY_SIZE.swaps(compared_in, _sorts)
def _as_if_joined(machine: Machine, values: Tensor | Number, among: Tensor) -> DType:
    if type(values) is Tensor:
        return promote_types(machine, values.dtype, among.dtype)
    is_inexact = type(values) in (float, complex)
    own = WIDEST[type(values)] if is_inexact else dtype_of_number(machine, values)
    return promote_types(machine, own, among.dtype)


EXPANDED_TAKEN = Deviation(
    "threshold-takes-an-expanded-output",
    "threshold, and nan_to_num_ of integers, take an expanded output",
    "hardtanh_ and nan_to_num_ of floats refuse one. In place it is harmless, since a second "
    "write changes nothing. An expanded `out=` keeps only one of the results.",
    "torch.threshold_(torch.ones(1).expand(3), 2, 5)",
    upstream(43419, "pull"),
    site=SHARED_AS_RUN,
    severity=INTENDED,
)


def _skips_the_check(machine: Machine, output: Tensor, operands: list[Value]) -> bool:
    is_in_place = any(operand is output for operand in machine.operands[:1])
    is_self_copy = is_in_place and not output.dtype.is_inexact
    if machine.operation == "nan_to_num":
        return is_self_copy
    return machine.operation in ("threshold", "threshold_backward")


EXPANDED_TAKEN.gives(refuse_expanded, None, _skips_the_check)


@EXPANDED_TAKEN.swaps(
    replace_low,
    lambda _, input, threshold, value, out: (
        out.tensor and out.tensor.is_expanded and out.tensor.shape == input.shape
    ),
)
def _any_one_stays(
    machine: Machine, input: Tensor, threshold: Scalar, value: Scalar, out: Output
) -> Tensor:
    """Threads race to write the results that share a place."""
    apart = replace_low.right(machine, input, threshold, value, Output())
    result = replace_low.right(machine, input, threshold, value, out)
    rivals = defaultdict(list)
    for offset, element in zip(result.offsets, memory.expected(machine, apart), strict=True):
        rivals[offset].append(cast_allowed(machine, element, result.dtype))
    memory.store(machine, result, list(rivals), list(map(one_of, rivals.values())))
    return result
