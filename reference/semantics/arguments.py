"""Reading the arguments that many operations share."""

from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule, standard
from zerodim.reference.semantics import gradients, layout, memory
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.tensor import Tensor, Value, is_sequence

SIZES = Rule("argument.size", "No size is negative.", standard("A size counts elements."))
RESIZED_ORDER = Latitude(
    "argument.resized-order",
    "A resized output, or a new elementwise result, is contiguous or has its dimensions in the "
    "order of an operand's. Storage that an output gains and does not write holds any values.",
    observed(
        "Its strides are not promised, and elementwise operations keep their operands' memory "
        "format."
    ),
)
OVERLAP = Latitude(
    "argument.overlap",
    "If an output overlaps itself, or an operand other than exactly, the call may raise, and "
    "otherwise the elements written are unspecified.",
    observed(
        "The order of reads and writes is open, and PyTorch detects only the simple overlaps."
    ),
)


def plain_integer(given: Value) -> Value:
    """A NumPy integer counts as a Python one wherever a size or an index is taken."""
    return given.value if type(given) is NumpyScalar and type(given.value) is int else given


def integers(given: Value) -> Shape:
    """Takes `f(2, 3)` and `f((2, 3))` alike, as `given` or as its only member."""
    if type(given) is tuple and len(given) == 1 and is_sequence(given[0]):
        given = given[0]
    if is_sequence(given):
        sizes = [size for size in map(plain_integer, given) if type(size) is int]
        if len(sizes) == len(given):
            return tuple(sizes)
    raise NotModelled("sizes or dimensions that are not a sequence of integers")


def shape_of(given: Value) -> Shape:
    shape = integers(given)
    if shape and min(shape) < 0:
        raise Refusal(SIZES, Cause.SHAPE, f"{shape} has a negative size")
    return shape


@rule(
    "argument.dim",
    "A dimension counts from either end. A zero-dim tensor takes 0 and -1, as if it had one.",
    observed("maybe_wrap_dim in c10/core/WrapDimMinimal.h."),
)
def wrap_dim(machine: Machine, dim: int, rank: int) -> int:
    rank = max(rank, 1)
    if not -rank <= dim < rank:
        raise Refusal(wrap_dim, Cause.INDEX, f"dimension {dim} is out of range")
    return dim % rank


def distinct_dims(machine: Machine, dims: Value, rank: int) -> list[int]:
    wrapped = [wrap_dim(machine, dim, rank) for dim in integers((dims,))]
    if len(set(wrapped)) < len(wrapped):
        raise Refusal(wrap_dim, Cause.INDEX, "a dimension is named twice")
    return wrapped


@rule(
    "argument.expanded-output",
    "An operation that can write different values refuses an expanded output.",
    documented("The warning in the documentation of Tensor.expand."),
)
def refuse_expanded(machine: Machine, output: Tensor, operands: Sequence[Value]) -> None:
    machine.reject(refuse_expanded, Cause.OVERLAP, "the output is an expanded view")
    guard_operands(machine, output, operands)


def guard_overlap(machine: Machine, output: Tensor, operands: Sequence[Value]) -> None:
    if output.is_expanded:
        refuse_expanded(machine, output, operands)
        return
    if output.overlaps_itself and (
        output.is_lazy or any(getattr(other, "shape", ()) for other in operands)
    ):
        allow_overlap(machine)
    guard_operands(machine, output, operands)


def guard_operands(machine: Machine, output: Tensor, operands: Sequence[Value]) -> None:
    for other in operands:
        if type(other) is Tensor and shares_bytes(output, other):
            same_signs = (other.conj, other.neg) == (output.conj, output.neg)
            if output.overlaps_itself or not (same_signs and other.covers_the_same(output)):
                allow_overlap(machine)


def allow_overlap(machine: Machine) -> None:
    if machine.takes(OVERLAP):
        machine.reject(OVERLAP, Cause.OVERLAP, "the output overlaps an operand")
    machine.tainted = True


def shares_bytes(left: Tensor, right: Tensor) -> bool:
    if left.storage != right.storage:
        return False
    unit = max(left.dtype.size, right.dtype.size)
    touched = {offset * left.dtype.size // unit for offset in left.footprint}
    return any(offset * right.dtype.size // unit in touched for offset in right.footprint)


@rule(
    "argument.out",
    "An `out=` tensor of another shape is resized, between () and (1,) too, and becomes "
    "dense from its offset. One of the right shape keeps its strides.",
    documented("The out= contract in PyTorch's developer FAQ."),
)
def resize_output(
    machine: Machine, out: Tensor, shape: Shape, operands: Sequence[Tensor] = ()
) -> Tensor:
    gradients.begin_write(machine, out)
    if out.shape == shape:
        return out
    resized = out.restride(shape, result_strides(machine, shape, operands))
    storage = machine.storages[out.storage]
    size = out.dtype.size
    held = memory.capacity(machine, out)
    needed = out.offset + resized.numel if resized.numel else 0
    if needed > held:
        if not isinstance(storage.data, bytes) or needed > layout.MAX_ELEMENTS:
            raise NotModelled("resizing a storage this large")
        machine.storages[out.storage] = storage._replace(data=storage.data.ljust(needed * size))
        machine.apply(RESIZED_ORDER)
        memory.spread(machine, resized, range(held, needed), ANYTHING)
    return machine.rebind(out, resized)


def result_strides(machine: Machine, shape: Shape, operands: Sequence[Tensor]) -> Shape:
    for model in operands:
        # glu halves one dimension of its operand, and keeps their order.
        is_alike = model.shape == shape or machine.operation == "glu"
        is_permuted = len(shape) > 1 and is_alike and not model.is_contiguous
        if is_permuted and machine.takes(RESIZED_ORDER):
            order = sorted(range(len(shape)), key=lambda dim: (model.strides[dim], -dim))
            return layout.strides_in_order(shape, order)
    return layout.contiguous_strides(shape)
