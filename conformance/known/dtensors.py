"""Defects of DTensor. Most come of a rank that takes its own part for the whole."""

from collections.abc import Callable, Mapping
from functools import partial

from zerodim.conformance.known.ranks import (
    RANKS,
    REDUCES_BY,
    are_alike,
    merged,
    partials_of,
    pending_of,
    reduced,
    shard_of,
    sharded_dim,
    with_parts,
)
from zerodim.conformance.known.registry import HIGH, INTENDED, OLDEST_OF_KINDS, Deviation, upstream
from zerodim.conformance.known.wrapped import (
    Call,
    instead,
    overwrite,
    tensors_in,
    views_are_copies,
)
from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.numeric.dtypes import FLOAT32, NUMBERS, DType
from zerodim.reference.operators.tags import Tag
from zerodim.reference.programs.choices import branch
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor, Value

_ON = ("dtensor",)
_REDUCES_THE_DIVISOR = (2, 13)
_NOT_LINEAR = ("threshold", "div", "add", "sub", "to", "cumsum", "linalg__powsum")
_READERS = (
    "item",
    "int",
    "float",
    "complex",
    "bool",
    "index",
    *("tensor", "scalar_tensor", "arange", "range", "linspace", "logspace"),
)


PART_AS_NUMBER = Deviation(
    "dtensor-number-is-one-part",
    "A Partial DTensor that is read as a number gives the rank's own part",
    "item() does not communicate, by design, and a zero-dim tensor that stands for a scalar is "
    "read likewise. So `torch.full((), d.sum())` differs from rank to rank. Call "
    "full_tensor() first.",
    "x = torch.tensor([1.0, 2.0, 4.0])  # input as Shard(0)\nx.sum().item()",
    upstream(144054),
    severity=INTENDED,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _read_as_numbers(call: Call) -> list[Tensor]:
    has_subject = tensors_in(call.args[:1]) and call.op not in _READERS
    operands = call.tensors[1:] if has_subject else call.tensors
    return [tensor for tensor in operands if tensor.numel == 1 and pending_of(call, tensor)]


@instead(PART_AS_NUMBER, _read_as_numbers)
def _own_part_as_number(call: Call) -> Value:
    return _either_part(call, _read_as_numbers(call))


def _either_part(call: Call, numbers: list[Tensor]) -> Value:
    local = [with_parts(call, rank, numbers) for rank in RANKS]
    first, second = results = list(map(Call.outcome, local))
    kept = max(local, key=lambda own: bool(own.machine.refusals))
    if not kept.machine.refusals:
        if isinstance(first, NUMBERS) and isinstance(second, NUMBERS):
            first = one_of([first, second])
        for own, theirs in zip(*map(Call.outputs, local, results), strict=False):
            if are_alike(own, theirs):
                columns = map(memory.expected, (kept.machine, local[1].machine), (own, theirs))
                overwrite(kept.machine, own, list(map(one_of, zip(*columns, strict=True))))
    vars(call.machine).update(vars(kept.machine))
    return first


def _on_each_part(deviation: Deviation, when: Callable[[Call], object]) -> None:
    @instead(deviation, lambda call: partials_of(call) and when(call))
    def twin(call: Call) -> Value:
        partials, machine = partials_of(call), call.machine
        if call.op == "div" and machine.edition.release >= _REDUCES_THE_DIVISOR:
            partials = [x for x in partials if x in tensors_in(call.args[:1])] or partials
        reductions = dict.fromkeys(pending_of(call, tensor) for tensor in partials)
        local = [with_parts(call, rank, partials) for rank in RANKS]
        if deviation.severity is INTENDED and call.op in ("add", "sub"):
            local = [_with_halves(call, own) for own in local]

        def merge(whole: Tensor, *parts: Element) -> Element:
            return one_of(reduced(machine, name, whole.dtype, *parts) for name in reductions)

        return merged(call, local, merge)


def _with_halves(call: Call, local: Call) -> Call:
    """A term of a sum that is not partial is made so, and each rank takes half of it."""

    def half(tensor: Tensor) -> Tensor:
        if tensor not in call.tensors[:2] or not tensor.dtype.is_inexact:
            return tensor
        halves = [
            cast(local.machine, x / 2, tensor.dtype) for x in memory.read(local.machine, tensor)
        ]
        return memory.create(local.machine, tensor.dtype, tensor.shape, True, halves)

    return local.with_operands(local.machine, half)


def _adds_a_number(call: Call) -> bool:
    return call.op in ("add", "sub", "rsub") and len(partials_of(call)) == 1


def _is_linear(call: Call) -> bool:
    partials = partials_of(call)
    if not all(pending_of(call, tensor) in ("sum", "avg", "norm") for tensor in partials):
        return False
    if call.op in ("mul", "div"):
        is_true = "rounding_mode" not in call.kwargs and partials[0] in tensors_in(call.args[:1])
        return call.op == "mul" or is_true
    if call.op in ("to", "tensor", "as_tensor"):
        return all(part.is_inexact for part in call.machine.operands if type(part) is DType)
    return call.op in ("neg", "sum", "mean") or (
        call.op in ("add", "sub") and len(call.tensors) > 1
    )


def _fills(call: Call) -> bool:
    return call.op in ("fill_", "fill", "constant_", "masked_fill_", "setitem", "copy_")


_on_each_part(
    Deviation(
        "dtensor-fills-each-part",
        "A fill of a Partial DTensor writes the value on every rank",
        "The tensor stays Partial, so on two ranks it then stands for twice the value.",
        "x = torch.arange(1.0, 13).reshape(4, 3)  # input as Shard(0)\nx.sum().fill_(3)",
        severity=HIGH,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    _fills,
)
_on_each_part(
    Deviation(
        "dtensor-adds-to-each-part",
        "A scalar that is added to a Partial DTensor is added on every rank",
        "On two ranks, `d.sum() + 10` is greater by 20, and `norm + eps` is no better.",
        "x = torch.tensor([1.0, 2.0])  # input as Shard(0)\nx.sum() + 10",
        upstream(163193),
        severity=HIGH,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
        fixed=(2, 11),
    ),
    _adds_a_number,
)
_on_each_part(
    Deviation(
        "dtensor-parts-round-apart",
        "A linear call on a Partial DTensor rounds and overflows on each rank",
        "Putting off the reduction is what Partial is for. Terms of opposite signs then make NaN "
        "of an infinity, and a zero can lose its sign.",
        "x = torch.tensor([1.0])  # input as Partial(sum)\nx + torch.tensor(0.001)",
        severity=INTENDED,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    _is_linear,
)
_on_each_part(
    Deviation(
        "dtensor-part-taken-for-whole",
        "A call that is not linear is made on each part of a Partial DTensor",
        "The pending reduction does not commute with the call, so it must come first.",
        "x = torch.tensor([200, 200])  # input as Partial(max)\nx.to(torch.int8)",
        severity=HIGH,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
    ),
    lambda call: call.op in _NOT_LINEAR and not _is_linear(call),
)
_on_each_part(
    Deviation(
        "dtensor-reduces-each-part",
        "A reduction of a Partial DTensor is made on each part, whatever it is waiting for",
        "The maximum of a pending sum is then the sum of two maxima.",
        "x = torch.tensor([1.0, 2.0])  # input as Partial(sum)\nx.max()",
        upstream(165962, "pull"),
        severity=HIGH,
        targets=_ON,
        tried_from=OLDEST_OF_KINDS,
        fixed=(2, 10),
    ),
    lambda call: (Tag.REDUCTION in call.form.op.tags or "norm" in call.op) and not _is_linear(call),
)


MIXES_REDUCTIONS = Deviation(
    "dtensor-mixes-two-reductions",
    "A sum of a Partial(max) and a Partial(sum) DTensor takes a rank's part of the maximum",
    "One of the two pending reductions is never made.",
    "x = torch.tensor([5.0])  # input as Partial(max)\n"
    "y = torch.tensor(56.0)  # input as Partial(sum)\n"
    "x + y",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 9),
)


def _maxima_beside_sums(call: Call) -> list[Tensor]:
    pending = {tensor: pending_of(call, tensor) for tensor in call.tensors}
    is_mixed = call.op in ("add", "sub") and "sum" in pending.values()
    return [tensor for tensor, reduction in pending.items() if is_mixed and reduction == "max"]


@instead(MIXES_REDUCTIONS, _maxima_beside_sums)
def _own_part_of_maximum(call: Call) -> Value:
    return _either_part(call, _maxima_beside_sums(call))


DIVIDES_INTEGERS = Deviation(
    "dtensor-integers-are-divided",
    "An integer operand beside a Partial(sum) DTensor is taken as float32",
    "To make it partial too, each rank divides it by the number of ranks. A sum of integers is "
    "then a float.",
    "x = torch.tensor([1, 2])  # input as Shard(0)\nx.sum() + torch.tensor(10)",
    upstream(163291, "pull"),
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _divided(call: Call) -> list[Tensor]:
    is_sum = call.op in ("add", "sub") and partials_of(call)
    return [
        x for x in call.tensors[:2] if is_sum and not (x.dtype.is_inexact or pending_of(call, x))
    ]


@instead(DIVIDES_INTEGERS, _divided)
def _as_floats(call: Call) -> Value:
    machine, integers = call.machine, _divided(call)[0]
    elements = [cast(machine, element, FLOAT32) for element in memory.read(machine, integers)]
    floats = memory.create(machine, FLOAT32, integers.shape, True, elements)
    return call.with_operand(machine, integers, floats).run()


SUMS_A_MAXIMUM = Deviation(
    "dtensor-sums-a-maximum",
    "A Partial(max) DTensor that has to be sharded is summed",
    "It is reduced and scattered in one step, which adds its parts.",
    "x = torch.tensor([-1.0, -2.0])  # input as Partial(max)\n"
    "y = torch.tensor([3.0, 4.0])  # input as Shard(0)\n"
    "y * x",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 9),
)


def _maxima(call: Call) -> list[Tensor]:
    return [
        x
        for x in partials_of(call)
        if x.shape and pending_of(call, x) == "max" and call.tensors[1:]
    ]


@instead(SUMS_A_MAXIMUM, _maxima)
def _summed_instead(call: Call) -> Value:
    """It may be any one of the operands, or all of them."""
    machine, maxima = call.machine, _maxima(call)
    local = [with_parts(call, rank, maxima) for rank in RANKS]

    def summed(tensor: Tensor) -> Tensor:
        at = call.tensors.index(tensor)
        parts = zip(*(memory.expected(own.machine, own.tensors[at]) for own in local), strict=True)
        sums = [reduced(machine, "sum", tensor.dtype, *pair) for pair in parts]
        return memory.create(machine, tensor.dtype, tensor.shape, True, sums)

    sums = {tensor: summed(tensor) for tensor in maxima}
    choices = [*({tensor: sums[tensor]} for tensor in maxima), sums]
    others = [call.with_operands(branch(machine), partial(_swapped, own)) for own in choices]
    return merged(call, others, lambda _, *options: one_of(options))


def _swapped(replacements: Mapping[Tensor, Tensor], tensor: Tensor) -> Tensor:
    return replacements.get(tensor, tensor)


def _shards_of(call: Call) -> list[Call]:
    """Nothing, unless it reduces or scans a sharded input."""
    if Tag.REDUCTION not in call.form.op.tags or not call.tensors:
        return []
    whole = call.tensors[0]
    if (dim := sharded_dim(call.wrapping_of(whole))) is None:
        return []
    shards = [shard_of(call.machine, whole, dim, rank) for rank in RANKS]
    return [call.with_operand(branch(call.machine), whole, shard) for shard in shards]


SHARD_DROPS_NAN = Deviation(
    "dtensor-extreme-drops-nan",
    "The maximum or minimum of a sharded DTensor can miss a NaN",
    "The rank that holds it gives NaN, and the reduction across ranks keeps the other's number.",
    'x = torch.tensor([5.0, float("nan")])  # input as Shard(0)\nx.amax()',
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _seeks_an_extreme_of_nan(call: Call) -> bool:
    if call.op not in ("amax", "amin", "max", "min") or not _shards_of(call):
        return False
    return any(x != x for x in memory.read(branch(call.machine), call.tensors[0]))


@instead(SHARD_DROPS_NAN, _seeks_an_extreme_of_nan)
def _without_nan(call: Call) -> Value:
    def merge(whole: Tensor, *parts: Element) -> Element:
        if any(sample(part) != sample(part) for part in parts):
            return one_of(parts)
        return reduced(call.machine, REDUCES_BY[call.op], whole.dtype, *parts)

    return merged(call, _shards_of(call), merge)


MEAN_OF_MEANS = Deviation(
    "dtensor-mean-of-means",
    "The mean of an unevenly sharded DTensor is the mean of the ranks' means",
    "A shorter shard counts as much as a longer one, and an empty one gives NaN.",
    "x = torch.tensor([8.0, 16.0, 32.0])  # input as Shard(0)\nx.mean()",
    upstream(162692),
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 10),
)


@instead(MEAN_OF_MEANS, lambda call: call.op == "mean" and _shards_of(call))
def _mean_of_means(call: Call) -> Value:
    def merge(whole: Tensor, *parts: Element) -> Element:
        return reduced(call.machine, "avg", whole.dtype, *parts)

    return merged(call, _shards_of(call), merge)


LOCAL_INDEX = Deviation(
    "dtensor-index-within-shard",
    "max and min along a sharded dimension give an index within a shard",
    "The indices are reduced as the values are, without the offset of their shard.",
    "x = torch.tensor([8.0, 16.0, 32.0])  # input as Shard(0)\ntorch.max(x, 0)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 11),
)


@instead(LOCAL_INDEX, lambda call: call.op in ("max", "min") and _shards_of(call))
def _index_within_shard(call: Call) -> Value:
    def merge(whole: Tensor, *parts: Element) -> Element:
        return reduced(call.machine, call.op, whole.dtype, *parts)

    return merged(call, _shards_of(call), merge)


LOCAL_SCAN = Deviation(
    "dtensor-scans-each-shard",
    "cumsum along a sharded dimension that is counted from the end starts anew on each rank",
    "The negative dimension is compared with the sharded one as it is, so nothing is gathered.",
    "x = torch.tensor([1.0, 2.0, 4.0])  # input as Shard(0)\nx.cumsum(-1)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 14),
)


@instead(LOCAL_SCAN, lambda call: call.op in ("cumsum", "cumprod") and _shards_of(call))
def _scan_of_each_shard(call: Call) -> Value:
    local, dim = _shards_of(call), sharded_dim(call.wrapping_of(call.tensors[0])) or 0
    parts, result = list(map(Call.outcome, local)), call.run()
    for rank, own, part in zip(RANKS, local, parts, strict=True):
        if type(result) is Tensor and type(part) is Tensor and not call.machine.refusals:
            place = shard_of(call.machine, result, dim, rank)
            overwrite(call.machine, place, memory.expected(own.machine, part))
    return result


LOCAL_EYE = Deviation(
    "dtensor-eye-by-shard",
    "nn.init.eye_ gives each shard a diagonal of its own",
    "The ranks do not know where their shards begin, so the ones are in the wrong places.",
    "x = torch.zeros(3, 3)  # input as Shard(1)\ntorch.nn.init.eye_(x)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    since=(2, 13),
    fixed=(2, 14),
)


@instead(LOCAL_EYE, lambda call: call.form.call.endswith("init.eye_") and call.tensors)
def _eye_of_each_shard(call: Call) -> Value:
    whole, result = call.tensors[0], call.run()
    dim = sharded_dim(call.wrapping_of(whole))
    if dim is not None and not call.machine.refusals:
        for rank in RANKS:
            call.with_operand(call.machine, whole, shard_of(call.machine, whole, dim, rank)).run()
    return result


def _crosses_shards(call: Call, variable: int) -> bool:
    """Whether it is a view that leaves out a part of the sharded dimension, or all of it."""
    first = call.lineage(variable)[-1]
    dim, whole = sharded_dim(call.wrapping_at(first)), call.machine.variables[first]
    view = call.machine.tensor(variable)
    if dim is None or type(whole) is not Tensor or view.storage != whole.storage:
        return False
    reached = {layout.unravel(offset, whole.shape)[dim] for offset in view.offsets}
    return len(reached) < whole.shape[dim] or whole.shape[dim] == 1


SLICE_IS_A_COPY = Deviation(
    "dtensor-slice-is-a-copy",
    "A slice of a DTensor along its sharded dimension is a copy, so a write to it is lost",
    "The tensor is gathered first, and the result is a view of that. Nothing says so.",
    "x = torch.arange(1.0, 13).reshape(4, 3)  # input as Shard(0)\nx[1:3].fill_(7)",
    upstream(139735),
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)
views_are_copies(SLICE_IS_A_COPY, _crosses_shards)

WRITES_A_COPY = Deviation(
    "dtensor-writes-a-copy",
    "An in-place call that needs a Partial DTensor reduced leaves it as it was",
    "The call is made on a redistributed copy. Later releases refuse it.",
    "x = torch.tensor([1.0, 2.0])  # input as Partial(sum)\nx.clamp_(max=0)",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 10),
)


def _written(call: Call) -> list[Tensor]:
    writes = call.form.in_place or call.op.endswith("_") or call.op in ("random", "setitem")
    return tensors_in(call.args[:1]) if writes else []


def _unwritten(deviation: Deviation, lost: Callable[[Call], list[Tensor]]) -> None:
    @instead(deviation, lost)
    def twin(call: Call) -> Value:
        machine = call.machine
        before = {tensor.storage: machine.storages[tensor.storage] for tensor in lost(call)}
        result = call.run()
        for number, storage in before.items():
            machine.storages[number] = storage
        machine.ranked = {}
        return result


def _assigned_across_shards(call: Call) -> list[Tensor]:
    """An assignment through an integer or a slice takes that view first."""
    is_basic = call.op == "setitem" and not any(x.shape for x in tensors_in(call.args[1:2]))
    return [x for x in _written(call) if is_basic and call.origin_of(x).startswith("Shard")]


_unwritten(WRITES_A_COPY, lambda call: [x for x in _written(call) if pending_of(call, x)])
_unwritten(SLICE_IS_A_COPY, _assigned_across_shards)


@instead(WRITES_A_COPY, lambda call: call.op == "gaussian_nll_loss" and partials_of(call))
def _unclamped_variance(call: Call) -> Value:
    """The loss clamps a copy of the variance in place."""
    return call._replace(kwargs={**call.kwargs, "eps": 0.0}).run()


RELABELS = Deviation(
    "dtensor-in-place-relabels",
    "An in-place call without a strategy of its own leaves each rank's old part, marked as whole",
    "It goes through a decomposition, whose placement is given to the tensor without its result.",
    "x = torch.tensor([1.0, 2.0])  # input as Partial(sum)\n"
    "y = torch.tensor([True, False])  # input as Replicate\n"
    "x.masked_fill_(y, torch.tensor(5.0))",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    since=(2, 13),
)
_DECOMPOSED = ("masked_fill_", "index_add", "scatter_add", "random", "addmv", "hardswish")


def _relabelled(call: Call) -> list[Tensor]:
    is_decomposed = call.op in _DECOMPOSED
    is_mixed = len({call.wrapping_of(tensor) for tensor in call.tensors if tensor.shape}) > 1
    return [x for x in _written(call)[:1] if is_decomposed and (is_mixed or pending_of(call, x))]


@instead(RELABELS, _relabelled)
def _old_parts(call: Call) -> Value:
    (written,), machine = _relabelled(call), call.machine
    partials = [written] if pending_of(call, written) else []
    local = [with_parts(call, rank, partials) for rank in RANKS]
    first, second = (memory.expected(own.machine, own.tensors[0]) for own in local)
    elements = list(map(one_of, zip(first, second, strict=True)))
    if elements and any(call.origin_of(tensor).startswith("Shard") for tensor in call.tensors[1:]):
        # Each part is then taken for a shard, so its elements move.
        elements = [one_of(elements)] * len(elements)
    return machine.rebind(
        written, memory.create(machine, written.dtype, written.shape, True, elements)
    )


STALE_SCALAR = Deviation(
    "dtensor-reuses-a-scalar",
    "A call that redistributes its DTensor gets the scalar of an earlier such call",
    "The cached plan holds the arguments, and its key leaves the scalar out.",
    "x = torch.tensor([1.0, 2.0])  # input as Partial(sum)\nx * 3\nx * 5",
    upstream(153603),
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
    fixed=(2, 9),
)


def _with_earlier_numbers(call: Call) -> Call | None:
    step = next((step for step in call.earlier if step.call == call.form.call), None)
    if step is None or (len(step.args), {*dict(step.kwargs)}) != (len(call.args), {*call.kwargs}):
        return None
    pairs = zip(step.args, call.args, strict=True)
    args = [old if isinstance(old, NUMBERS) else new for old, new in pairs]
    kwargs = {name: old for name, old in step.kwargs if isinstance(old, NUMBERS)}
    return call._replace(args=args, kwargs={**call.kwargs, **kwargs})


@instead(STALE_SCALAR, _with_earlier_numbers)
def _earlier_scalar(call: Call) -> Value:
    return (_with_earlier_numbers(call) or call).run()
