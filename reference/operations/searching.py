"""Looking values up: isin, searchsorted and bucketize."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

from zerodim.reference.allowed import ANYTHING, Element, Loose, Near, sample
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT32, INT64, ORDERED, DType, Kind, Number
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import memory, support
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import require_same_device
from zerodim.reference.semantics.elementwise import operand_of
from zerodim.reference.semantics.indexing import bounded
from zerodim.reference.semantics.promotion import dtype_of_number, result_type
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Either, Output
from zerodim.reference.tensor import Tensor, tensors_among

MEMBERSHIP = Rule(
    "search.isin",
    "isin tells of each element whether it equals a test element. A number gives a zero-dim "
    "result.",
    documented("The documentation of torch.isin."),
)
POSITIONS = Rule(
    "search.sorted",
    "searchsorted and bucketize count the boundaries below each value, or on the right side those "
    "not above it. NaN goes last. A number or a zero-dim value needs boundaries of one dimension.",
    documented("The documentation of each, and NumPy's order for NaN."),
)
BROKEN_PROMISE = Latitude(
    "search.broken-promise",
    "Boundaries that are not in order, or hold NaN, give any position. With `assume_unique`, "
    "repeated elements give any answer.",
    documented("The documentation asks for increasing boundaries, and for unique elements."),
)
NUMBER_AND_OUTPUT = Latitude(
    "search.number-and-output",
    "bucketize of a number may refuse `out=`.",
    observed("Python's binding does, although that of searchsorted takes it."),
)
HOST_VALUE = Latitude(
    "search.host-value",
    "A search on a device may refuse a zero-dim CPU tensor.",
    observed("searchsorted does. isin does unless it has few test elements."),
)


@rule(
    "search.common-dtype",
    "A search compares in the dtype in which `==` would, however many elements there are.",
    agreement("It must agree with the comparisons, and with itself at every size."),
)
def compared_in(machine: Machine, values: Tensor | Number, among: Tensor | Number) -> DType:
    return result_type(machine, (values, among))


def _prepared(
    machine: Machine, values: Tensor | Number, among: Tensor | Number
) -> tuple[DType, list[Tensor]]:
    """The common dtype, and the tensors with the one that decides the device first."""
    tensors = tensors_among((values, among))
    if not tensors:
        raise Refusal(MEMBERSHIP, Cause.ARGUMENT, "neither operand is a tensor")
    tensors.sort(key=lambda tensor: tensor.on_cpu)
    if tensors[-1].on_cpu and not tensors[0].on_cpu and not tensors[-1].shape:
        machine.may_reject(HOST_VALUE, Cause.DEVICE, "an operand is on the CPU")
    else:
        require_same_device(machine, tensors[0], tensors[-1])
    if machine.operation == "isin" and not getattr(values, "numel", 1):
        # There is nothing to compare, and so no dtype to do it in.
        return BOOL, tensors
    dtype = compared_in(machine, values, among)
    admit(machine, dtype, ORDERED, (), tensors)
    return dtype, tensors


def _read(machine: Machine, value: Tensor | Number, dtype: DType) -> list[Number]:
    given = memory.read(machine, value) if type(value) is Tensor else [value]
    elements = machine.each(lambda number: cast(machine, number, dtype), given)
    machine.tainted |= any(isinstance(element, Loose) for element in elements)
    return [0] * len(elements) if machine.tainted else list(map(sample, elements))


@handwritten("isin", "comparison", MEMBERSHIP)
def isin(
    machine: Machine,
    elements: Either,
    test_elements: Either,
    *,
    assume_unique: bool = False,
    invert: bool = False,
    out: Output,
) -> Tensor:
    operands = [operand_of(machine, operand) for operand in (elements, test_elements)]
    for operand in operands:
        own = operand.dtype if type(operand) is Tensor else dtype_of_number(machine, operand)
        support.require(machine, own, ORDERED)
    dtype, tensors = _prepared(machine, *operands)
    values, tests = (_read(machine, operand, dtype) for operand in operands)
    known = {test for test in tests if test == test}
    answers: list[Element] = [(value in known) != invert for value in values]
    if assume_unique and any(len(set(group)) < len(group) for group in (values, tests)):
        machine.apply(BROKEN_PROMISE)
        answers = [ANYTHING] * len(values)
    return deliver(machine, out, tensors, getattr(operands[0], "shape", ()), BOOL, answers)


def _positions(
    machine: Machine, row: Sequence[float], values: Sequence[float], right: bool
) -> list[Element]:
    if not all(one <= other for one, other in pairwise((*row, *row[-1:]))):
        machine.apply(BROKEN_PROMISE)
        middle = (len(row) + 1) // 2
        return [Near(middle, middle)] * len(values)
    search = bisect_right if right else bisect_left
    return [search(row, value) if value == value else len(row) for value in values]


@handwritten("searchsorted", "comparison", POSITIONS, number_first=False)
def searchsorted(
    machine: Machine,
    sorted_sequence: Tensor,
    input: Either,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    out: Output,
) -> Tensor:
    if side not in (None, "left", "right") or (side == "left" and right):
        raise Refusal(POSITIONS, Cause.ARGUMENT, "`side` is unknown, or contradicts `right`")
    value, sizes = operand_of(machine, input), sorted_sequence.shape
    shape = getattr(value, "shape", ())
    if not sizes or (sizes[1:] and (len(shape), shape[:-1]) != (len(sizes), sizes[:-1])):
        raise Refusal(POSITIONS, Cause.RANK, "the boundaries' dimensions do not suit the values'")
    dtype, tensors = _prepared(machine, value, sorted_sequence)
    if dtype.kind is Kind.COMPLEX and math.prod(shape):
        raise Refusal(POSITIONS, Cause.UNSUPPORTED, "complex numbers have no order")
    values, bounds = (
        [number.real for number in _read(machine, operand, dtype)]
        for operand in (value, sorted_sequence)
    )
    order = _order(machine, sorted_sequence, sorter)
    answers, length = [], sizes[-1]
    for at in range(count := math.prod(sizes[:-1]) if values else 0):
        row = [bounds[at * length + place] for place in order[at * length : (at + 1) * length]]
        share = values[at * len(values) // count : (at + 1) * len(values) // count]
        answers += _positions(machine, row, share, right or side == "right")
    return deliver(machine, out, tensors, shape, INT32 if out_int32 else INT64, answers)


def _order(machine: Machine, sequence: Tensor, sorter: Tensor | None) -> list[int]:
    length = sequence.shape[-1]
    if sorter is None:
        return [at % length for at in range(sequence.numel)]
    require_same_device(machine, sequence, sorter)
    if sorter.shape != sequence.shape or sorter.dtype is not INT64:
        raise Refusal(POSITIONS, Cause.ANY, "`sorter` is not int64 in the boundaries' shape")
    return bounded(POSITIONS, memory.indices(machine, sorter), length, negative=False)


@handwritten("bucketize", "comparison", POSITIONS)
def bucketize(
    machine: Machine,
    input: Either,
    boundaries: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    out: Output,
) -> Tensor:
    if len(boundaries.shape) != 1:
        raise Refusal(POSITIONS, Cause.RANK, "the boundaries are not of one dimension")
    if out.tensor is not None and type(input) is not Tensor:
        machine.may_reject(NUMBER_AND_OUTPUT, Cause.ARGUMENT, "`out=` takes no number")
    return searchsorted(machine, boundaries, input, out_int32=out_int32, right=right, out=out)
