"""What an index expression selects."""

from typing import NamedTuple

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT32, INT64, UINT8
from zerodim.reference.rules import Latitude, Rule, documented, observed, rule, standard
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.arguments import plain_integer
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.tensor import Tensor, Value

ADVANCED = Rule(
    "index.advanced",
    "A mask selects where it is true, and a bool adds a dimension of size 1 or 0. Index tensors "
    "broadcast together, and their shape replaces the dimensions indexed, or goes first if those "
    "are not adjacent. The indices live on the CPU or with the tensor.",
    standard("NumPy's indexing rules, which PyTorch's documentation adopts."),
)
NOTHING_SELECTED = Latitude(
    "index.nothing-selected",
    "Indices need not be checked if nothing is selected, so that none is used.",
    observed("The kernels check each index as they use it."),
)


class Selector(NamedTuple):
    """An index tensor or a mask, applied from dimension `dim` of a view."""

    dim: int
    tensor: Tensor
    flag: Tensor | None = None
    """The zero-dim bool mask that the index stands for, if any."""

    @property
    def is_mask(self) -> bool:
        return self.tensor.dtype in (BOOL, UINT8)

    @property
    def dims(self) -> range:
        return range(self.dim, self.dim + (len(self.tensor.shape) if self.is_mask else 1))


def position_of(owner: Rule, index: int, size: int) -> int:
    """Where an index that is a Python number points. A negative one counts from the end."""
    if not -size <= index < size:
        raise Refusal(owner, Cause.INDEX, f"index {index} is out of range for size {size}")
    return index % size


def bounded(owner: Rule, indices: list[int], size: int, negative: bool = True) -> list[int]:
    """Where the elements of an index tensor point. Only a kernel can find one out of range."""
    for index in indices:
        if not (-size if negative else 0) <= index < size:
            reason = f"index {index} is out of range for size {size}"
            raise Refusal(owner, Cause.INDEX, reason, in_data=True)
    return [index % size for index in indices]


@rule(
    "index.basic",
    "Integers, slices, None and ... give a view. A zero-dim integer tensor counts as an integer, "
    "but a zero-dim bool or uint8 tensor as a bool. A zero-dim tensor takes no integer or slice.",
    documented("The tensor views page of PyTorch's documentation, and pytorch/pytorch#10333."),
)
def split(machine: Machine, tensor: Tensor, index: Value) -> tuple[Tensor, list[Selector]]:
    """Applies the basic indices, and returns the advanced ones."""
    given = index if type(index) is tuple else (index,)
    entries = [_normal(machine, entry, tensor.on_cpu) for entry in given]
    free = len(tensor.shape) - sum(map(_dims_used, entries))
    if free < 0:
        raise Refusal(split, Cause.INDEX, "there are more indices than dimensions")
    if sum(entry is Ellipsis for entry in entries) > 1:
        raise NotModelled("more than one ... in an index")
    pending = list(zip(tensor.shape, tensor.strides, strict=True))
    kept: list[tuple[int, int]] = []
    selectors = []
    offset = tensor.offset
    for written, entry in zip(given, entries, strict=True):
        if type(entry) is int:
            size, step = pending.pop(0)
            offset += position_of(split, entry, size) * step
        elif type(entry) is slice:
            size, step = pending.pop(0)
            chosen = range(size)[entry]
            offset += chosen.start * step
            kept.append((len(chosen), step * chosen.step))
        elif entry is None:
            kept.append((1, 1))
        elif type(entry) is bool:
            flag = memory.create(machine, INT64, (int(entry),), tensor.on_cpu, [0] if entry else [])
            is_mask = type(written) is Tensor and written.dtype is BOOL
            selectors.append(Selector(len(kept), flag, written if is_mask else None))
            kept.append((1, 1))
        else:
            if type(entry) is Tensor:
                selectors.append(Selector(len(kept), entry))
            count = free if entry is Ellipsis else _dims_used(entry)
            kept, pending = kept + pending[:count], pending[count:]
    kept += pending
    shape, strides = tuple(size for size, _ in kept), tuple(step for _, step in kept)
    return tensor.restride(shape, strides, offset), selectors


def _normal(machine: Machine, entry: Value, on_cpu: bool) -> Value:
    entry = plain_integer(entry)
    if type(entry) is list and all(type(part) in (int, bool) for part in entry):
        dtype = BOOL if entry and all(type(part) is bool for part in entry) else INT64
        return memory.create(machine, dtype, (len(entry),), on_cpu, [dtype.wrap(n) for n in entry])
    if type(entry) is slice:
        parts = [plain_integer(part) for part in (entry.start, entry.stop, entry.step)]
        entry = slice(*parts)
        if any(type(part) not in (int, type(None)) for part in parts):
            raise NotModelled("a slice of other than integers")
        if entry.step is not None and entry.step <= 0:
            raise Refusal(split, Cause.ARGUMENT, "a slice's step must be positive")
    elif type(entry) is Tensor:
        if not entry.shape and (entry.dtype.is_integer or entry.dtype.is_bool):
            (value,) = memory.indices(machine, entry)
            return bool(value) if entry.dtype in (BOOL, UINT8) else value
        if entry.dtype not in (INT64, INT32, BOOL, UINT8):
            raise Refusal(ADVANCED, Cause.INDEX, f"an index of {entry.dtype.name}")
    elif not (entry is None or entry is Ellipsis or type(entry) in (int, bool)):
        raise NotModelled(f"an index of type {type(entry).__name__}")
    return entry


def _dims_used(entry: Value) -> int:
    if type(entry) is Tensor:
        return len(Selector(0, entry).dims)
    return int(type(entry) in (int, slice))


def select(machine: Machine, view: Tensor, selectors: list[Selector]) -> tuple[Shape, list[int]]:
    """The shape of the selection, and the offset of each of its elements."""
    machine.apply(ADVANCED)
    if view.on_cpu and not all(selector.tensor.on_cpu for selector in selectors):
        machine.reject(ADVANCED, Cause.DEVICE, "an index is on another device")
    unused = not view.numel or any(not selector.tensor.numel for selector in selectors)
    picks = [_steps(machine, view, selector, unused) for selector in selectors]
    picked = layout.broadcast(*(shape for shape, _ in picks))
    if picked is None:
        raise Refusal(ADVANCED, Cause.INDEX, "the indices do not broadcast together")
    columns = []
    for shape, steps in picks:
        strides = layout.broadcast_strides(shape, layout.contiguous_strides(shape), picked)
        columns.append([steps[position] for position in layout.offsets(picked, strides, 0)])
    middle = [sum(row) for row in zip(*columns, strict=True)]
    used = [dim for selector in selectors for dim in selector.dims]
    place = used[0] if used[-1] - used[0] + 1 == len(used) else 0
    others = [dim for dim in range(len(view.shape)) if dim not in used]
    shape, strides = (tuple(of[dim] for dim in others) for of in (view.shape, view.strides))
    outer = layout.offsets(shape[:place], strides[:place], view.offset)
    inner = layout.offsets(shape[place:], strides[place:], 0)
    if outer and middle and inner and unused:
        raise Refusal(ADVANCED, Cause.INDEX, "an empty dimension has no element to index")
    offsets = [first + second + third for first in outer for second in middle for third in inner]
    return (*shape[:place], *picked, *shape[place:]), offsets


def _steps(
    machine: Machine, view: Tensor, selector: Selector, unused: bool
) -> tuple[Shape, list[int]]:
    values = memory.indices(machine, selector.tensor)
    dims = slice(selector.dims.start, selector.dims.stop)
    if not selector.is_mask:
        if unused and machine.takes(NOTHING_SELECTED):
            return selector.tensor.shape, values
        indices = bounded(ADVANCED, values, view.shape[selector.dim])
        return selector.tensor.shape, [index * view.strides[selector.dim] for index in indices]
    if selector.tensor.shape != view.shape[dims]:
        raise Refusal(ADVANCED, Cause.INDEX, "the mask's shape is not the tensor's")
    stored = layout.offsets(view.shape[dims], view.strides[dims], 0)
    steps = [step for step, chosen in zip(stored, values, strict=True) if chosen]
    return (len(steps),), steps
