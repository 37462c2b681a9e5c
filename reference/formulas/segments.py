"""Operators that start from a number, or pad with one."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise, product

from zerodim.reference.formulas import intervals
from zerodim.reference.formulas.arrays import Array, NoFormula, integers, total
from zerodim.reference.formulas.intervals import Interval, greatest, least
from zerodim.reference.formulas.table import Over, Result, declare
from zerodim.reference.numeric.dtypes import INT64
from zerodim.reference.rules import Rule, documented, observed

SEGMENT = Rule(
    "formula.segment",
    "segment_reduce reduces `initial`, if that is given, and then the elements of each segment. A "
    "mean divides by the segment's length, unless that is 0. The backward operator gives the "
    "gradient times the derivative of that.",
    observed("PyTorch's tests of it, and its page, which calls `initial` the initial value."),
)
PADDING = Rule(
    "formula.padding",
    "_pad_enum in constant mode and _pad_packed_sequence put their number where no element goes.",
    documented("The pages of torch.nn.functional.pad and pad_packed_sequence, which call them."),
)

Values = Sequence[Interval]
_CONSTANT = 3
"""In ATen's enum of padding modes."""
_REDUCERS: dict[str, Callable[[Values], Interval]] = {
    "max": greatest,
    "mean": total,
    "min": least,
    "prod": lambda numbers: intervals.product(*numbers),
    "sum": total,
}


def _segments(data: Array, lengths: Array | None, offsets: Array | None, axis: int) -> list[slice]:
    given = offsets or lengths
    if not (given and len(given.shape) == 1 and axis == 0 and data.shape and data.items):
        raise NoFormula
    numbers = integers(given.items)
    ends = numbers if offsets else list(accumulate(numbers, initial=0))
    if ends != sorted(ends) or ends[:1] + ends[-1:] != [0, data.shape[0]]:
        raise NoFormula
    return [slice(*own) for own in pairwise(ends)]


def segment_reduce(
    data: Array,
    reduce: str,
    lengths: Array | None = None,
    offsets: Array | None = None,
    axis: int = 0,
    initial: float | None = None,
    **_: object,
) -> Array:
    def reduced(numbers: Values) -> Interval:
        terms = numbers if initial is None else [data.items[0].of(initial), *numbers]
        if not terms or reduce not in _REDUCERS:
            raise NoFormula
        return _REDUCERS[reduce](terms) / (max(len(numbers), 1) if reduce == "mean" else 1)

    segments = _segments(data, lengths, offsets, axis)
    found = [reduced(column[own]) for own in segments for column in data.slices(0)]
    return Array((len(segments), *data.shape[1:]), found)


def segment_reduce_backward(
    grad_output: Array,
    output: Array,
    data: Array,
    reduce: str,
    lengths: Array | None = None,
    offsets: Array | None = None,
    axis: int = 0,
    initial: float | None = None,
) -> Array:
    def slopes(numbers: Values, result: Interval) -> Values:
        if reduce in ("sum", "mean"):
            return [x.of(1) / (len(numbers) if reduce == "mean" else 1) for x in numbers]
        if reduce == "prod":
            start = result.of(1 if initial is None else initial)
            return [
                result / x
                if x.value
                else intervals.product(start, *numbers[:at], *numbers[at + 1 :])
                for at, x in enumerate(numbers)
            ]
        if reduce not in _REDUCERS or sum(x.value == result.value for x in numbers) > 1:
            raise NoFormula
        return [x.of(x.value == result.value) for x in numbers]

    segments = _segments(data, lengths, offsets, axis)
    if not grad_output.shape == output.shape == (len(segments), *data.shape[1:]):
        raise NoFormula
    columns = zip(grad_output.slices(0), output.slices(0), strict=True)
    return data.along(
        0,
        lambda column: [
            own * slope
            for segment, own, result in zip(segments, *next(columns), strict=True)
            for slope in slopes(column[segment], result)
        ],
    )


def pad(input: Array, pad: Sequence[int], mode: int, value: float | None = None) -> Array:
    if mode != _CONSTANT or not input.items:
        raise NoFormula
    widths = [*pad, *[0] * (2 * len(input.shape) - len(pad))]
    sides = zip(input.shape, widths[-2::-2], widths[::-2], strict=True)
    places = [range(-before, size + after) for size, before, after in sides]
    inside = dict(zip(product(*map(range, input.shape)), input.items, strict=True))
    filler = input.items[0].of(value or 0)
    return Array(tuple(map(len, places)), [inside.get(at, filler) for at in product(*places)])


def pad_packed(
    data: Array, batch_sizes: Array, batch_first: bool, padding_value: float, total_length: int
) -> Result:
    sizes = integers(batch_sizes.items)
    is_packed = sizes == sorted(sizes, reverse=True) and data.shape == (sum(sizes),)
    if not (is_packed and data.items and sizes[-1] > 0):
        raise NoFormula
    filler, remaining = data.items[0].of(padding_value), iter(data.items)
    rows = [
        [next(remaining) if at < size else filler for at in range(sizes[0])]
        for size in sizes + [0] * (total_length - len(sizes))
    ]
    table: Sequence[Values] = list(zip(*rows, strict=True)) if batch_first else rows
    lengths = [filler.of(math.fsum(size > at for size in sizes)) for at in range(sizes[0])]
    return (
        Array((len(table), len(table[0])), [x for row in table for x in row]),
        Array((sizes[0],), lengths, dtype=INT64),
    )


declare(
    SEGMENT,
    Over.ARRAYS,
    {"_segment_reduce_backward": segment_reduce_backward, "segment_reduce": segment_reduce},
)
declare(PADDING, Over.ARRAYS, {"_pad_enum": pad, "_pad_packed_sequence": pad_packed})
