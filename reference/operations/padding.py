"""Constant padding."""

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import Number
from zerodim.reference.operations.copies import copy_elements
from zerodim.reference.operations.fills import fill_number
from zerodim.reference.operations.selective import UNUSED_VALUE
from zerodim.reference.operations.views import narrow, select
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import layout, memory, support
from zerodim.reference.semantics.arguments import integers
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.semantics.wrapped import PADS_ROWS, split
from zerodim.reference.signature import Ints, Scalar
from zerodim.reference.tensor import Tensor, Value

PADS = Rule(
    "pad.constant",
    "Each pair of amounts pads one dimension, from the last backwards, with the value as a fill "
    "converts it. A negative amount crops.",
    observed(
        "The documentation of torch.nn.functional.pad mentions neither cropping nor conversion."
    ),
)
REAL_ONLY = Latitude(
    "pad.real-value",
    "F.pad may refuse a complex value.",
    documented("Its signature declares a float."),
)


@handwritten("constant_pad_nd", "pad", PADS)
def constant_pad_nd(machine: Machine, input: Tensor, pad: Ints, value: Scalar = 0) -> Tensor:
    return _pad(machine, input, integers(pad), as_scalar(machine, value))


@rule(
    "pad.value",
    "F.pad writes the same value as constant_pad_nd, and 0 if it is given none.",
    agreement("F.pad calls constant_pad_nd, so the two must agree."),
)
def pad_value(machine: Machine, value: Value, tensor: Tensor) -> Number:
    number = 0 if value is None else as_scalar(machine, value)
    if type(number) is complex and machine.takes(REAL_ONLY):
        cause = Cause.OVERFLOW if type(value) is Tensor else Cause.ARGUMENT
        raise Refusal(REAL_ONLY, cause, "the value is complex")
    return number


@handwritten("pad", "pad", PADS, "F.pad")
def functional_pad(
    machine: Machine, input: Tensor, pad: Ints, mode: str = "constant", value: Scalar | None = None
) -> Tensor:
    if mode != "constant":
        raise NotModelled(f"padding in mode {mode!r}")
    return _pad(machine, input, integers(pad), pad_value(machine, value, input))


def _pad(machine: Machine, tensor: Tensor, amounts: tuple[int, ...], number: Number) -> Tensor:
    if len(amounts) % 2 or len(amounts) > 2 * len(tensor.shape):
        raise Refusal(PADS, Cause.RANK, "the amounts are not one pair for each padded dimension")
    pairs = [*zip(amounts[::2], amounts[1::2], strict=True)]
    pairs = [*[(0, 0)] * (len(tensor.shape) - len(pairs)), *reversed(pairs)]
    sizes = list(zip(tensor.shape, pairs, strict=True))
    kept = tuple(size + min(before, 0) + min(after, 0) for size, (before, after) in sizes)
    if kept and min(kept) < 0:
        raise Refusal(PADS, Cause.SHAPE, "more is cropped than there is")
    shape = tuple(size + before + after for size, (before, after) in sizes)
    result = memory.allocate(machine, tensor.dtype, shape, tensor.on_cpu)
    result = result._replace(quantization=tensor.quantization)
    if any(amount > 0 for amount in amounts) or machine.takes(UNUSED_VALUE):
        fill_number(machine, result, number)
    elif not tensor.dtype.is_numeric:
        support.optional(machine)
    source = _window(tensor, kept, [-before for before, _ in pairs])
    copy_elements(machine, _window(result, kept, [before for before, _ in pairs]), source)
    return result


def _window(tensor: Tensor, shape: tuple[int, ...], starts: list[int]) -> Tensor:
    skipped = sum(max(start, 0) * step for start, step in zip(starts, tensor.strides, strict=True))
    return tensor.restride(shape, tensor.strides, tensor.offset + skipped)


PADS_SEQUENCES = Rule(
    "pad.sequences",
    "pad_sequence stacks tensors that differ in their first size, in the first one's dtype, and "
    "pads them as F.pad would. It refuses a zero-dim tensor, which has no length.",
    documented("The documentation of torch.nn.utils.rnn.pad_sequence."),
)


@handwritten(
    "pad_sequence",
    "pad",
    PADS_SEQUENCES,
    "torch.nn.utils.rnn.pad_sequence",
    operators=["pad_sequence"],
)
def pad_sequence(
    machine: Machine,
    sequences: list[Tensor],
    batch_first: bool = False,
    padding_value: Scalar = 0.0,
    padding_side: str = "right",
) -> Tensor:
    if not sequences or padding_side not in ("left", "right"):
        raise Refusal(PADS_SEQUENCES, Cause.ANY, "the list is empty, or the side is unknown")
    first = sequences[0]
    number = pad_value(machine, padding_value, first)
    if not all(sequence.shape for sequence in sequences):
        raise Refusal(PADS_SEQUENCES, Cause.ANY, "a sequence is zero-dim")
    sizes = len(sequences), max(sequence.shape[0] for sequence in sequences)
    shape = (*(sizes if batch_first else sizes[::-1]), *first.shape[1:])
    result = fill_number(
        machine, memory.allocate(machine, first.dtype, shape, first.on_cpu), number
    )
    for at, sequence in enumerate(sequences):
        start = sizes[1] - sequence.shape[0] if padding_side == "left" else 0
        place = narrow(
            machine, select(machine, result, int(not batch_first), at), 0, start, sequence.shape[0]
        )
        if layout.broadcast(place.shape, sequence.shape) != place.shape:
            raise Refusal(PADS_SEQUENCES, Cause.SHAPE, "the other dimensions differ")
        copy_elements(machine, place, sequence)
    return result


@rule(
    "pad.nested",
    "to_padded_tensor stacks the rows of a nested tensor, and pads them as F.pad would.",
    documented("The documentation of torch.nested.to_padded_tensor."),
)
def nested_padding(machine: Machine, value: Value, tensor: Tensor) -> Number:
    as_scalar(machine, value)  # It has no default, so None is refused.
    return pad_value.right(machine, value, tensor)


@handwritten(
    PADS_ROWS, "pad", nested_padding, "torch.nested.to_padded_tensor", ".to_padded_tensor()"
)
def to_padded_tensor(
    machine: Machine, input: Tensor, padding: Scalar, output_size: Ints | None = None
) -> Tensor:
    rows = split(machine, input)
    if not rows:
        raise NotModelled("to_padded_tensor of a tensor that is not nested")
    shape = (len(rows), max(row.shape[0] for row in rows), *input.shape[1:])
    if output_size is not None:
        wanted = integers(output_size)
        if (*wanted[:1], *wanted[2:]) != (shape[0], *shape[2:]) or wanted[1:2] < shape[1:2]:
            raise NotModelled("an output size that does more than lengthen the rows")
        shape = wanted
    result = memory.allocate(machine, input.dtype, shape, input.on_cpu)
    number = nested_padding(machine, padding, input)
    if result.numel > input.numel or machine.takes(UNUSED_VALUE):
        fill_number(machine, result, number)
    for at, row in enumerate(rows):
        place = narrow(machine, select(machine, result, 0, at), 0, 0, row.shape[0])
        copy_elements(machine, place, row)
    return result
