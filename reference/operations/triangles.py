"""Zeroing all but a triangle or a diagonal: triu, tril, and nn.init's eye_ and dirac_."""

from itertools import compress

from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import COMPLEX32, STANDARD
from zerodim.reference.operations.fills import constant_, write, zeros_
from zerodim.reference.operations.views import diagonal
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented, rule
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.arguments import allow_overlap
from zerodim.reference.semantics.results import deliver
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

IDENTITIES = Rule(
    "fill.identity",
    "nn.init.eye_ makes a matrix the identity. dirac_ zeroes a tensor of three to five dimensions, "
    "but for a 1 at the centre of each channel's own filter in each group.",
    documented("The documentation of torch.nn.init."),
)


@rule(
    "fill.triangle",
    "triu zeroes the elements below a diagonal of each matrix, and tril those above it. The others "
    "keep their bits.",
    documented("The documentation of torch.triu and torch.tril."),
)
def cleared(machine: Machine, tensor: Tensor, offset: int, upper: bool) -> list[bool]:
    rows, columns = tensor.shape[-2:]
    gaps = (at % columns - at // columns % rows for at in range(tensor.numel))
    return [gap < offset if upper else gap > offset for gap in gaps]


def _declare(name: str, upper: bool) -> None:
    @handwritten(name, "diagonal", cleared, number_first=False)
    def triangle(machine: Machine, input: Tensor, diagonal: int = 0, *, out: Output) -> Tensor:
        if len(input.shape) < 2:
            raise Refusal(cleared, Cause.RANK, "there is no matrix in fewer than two dimensions")
        support.require(machine, input.dtype, (*STANDARD, COMPLEX32))
        zero = input.dtype.unpack(bytes(input.dtype.size))
        gone = cleared(machine, input, diagonal, upper)
        if not out.in_place:
            pairs = zip(gone, memory.expected(machine, input), strict=True)
            elements = [zero if is_gone else element for is_gone, element in pairs]
            return deliver(machine, out, [input], input.shape, input.dtype, elements)
        gradients.begin_write(machine, input)
        if input.overlaps_itself:
            allow_overlap(machine)
            gone = [True] * input.numel
        write(machine, input, list(compress(input.offsets, gone)), zero)
        return input


_declare("triu", upper=True)
_declare("tril", upper=False)


@handwritten("constant_", "fill", IDENTITIES, "torch.nn.init.eye_", tags=Tag.FILL)
def eye_(machine: Machine, tensor: Tensor) -> Tensor:
    if len(tensor.shape) != 2:
        raise Refusal(IDENTITIES, Cause.RANK, "the tensor is no matrix")
    support.require(machine, tensor.dtype, STANDARD)
    if tensor.overlaps_itself:
        allow_overlap(machine)
    constant_(machine, diagonal(machine, zeros_(machine, tensor)), 1)
    return tensor


@handwritten("constant_", "fill", IDENTITIES, "torch.nn.init.dirac_", tags=Tag.FILL)
def dirac_(machine: Machine, tensor: Tensor, groups: int = 1) -> Tensor:
    if not 3 <= len(tensor.shape) <= 5:
        raise Refusal(IDENTITIES, Cause.RANK, "the tensor has not three to five dimensions")
    outputs, inputs, *window = tensor.shape
    if groups < 1 or outputs % groups or (outputs and inputs and 0 in window):
        raise Refusal(IDENTITIES, Cause.ANY, "the groups do not divide the filters, or have none")
    zeros_(machine, tensor)
    for output in range(outputs):
        if (channel := output % (outputs // groups)) < inputs:
            place = output, channel, *(size // 2 for size in window)
            offset = tensor.offset + sum(map(int.__mul__, place, tensor.strides))
            constant_(machine, tensor.restride((), (), offset), 1)
    return tensor
