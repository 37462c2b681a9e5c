"""Makes cases of a script's calls on wrapped tensors. Those of a DTensor are joined from ranks."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

from zerodim.conformance.executor.protocol import Raised, Result, SeenTensor, Snapshot
from zerodim.conformance.known.ranks import REDUCERS
from zerodim.conformance.tracer.log import Begun, Held, Share
from zerodim.reference.case import Case, TensorInput, Terms, Wrapping
from zerodim.reference.numeric.dtypes import DTYPES, DType, Number
from zerodim.reference.semantics import buffers, layout
from zerodim.strategies.boundaries import held_by


class _LeftOut(Exception):
    """Its text follows a count of calls in the summary."""


def joined(
    records: Iterable[Share | tuple[str, str]],
) -> tuple[list[tuple[Begun, Snapshot]], Counter[tuple[str, str]]]:
    """The calls, and those that are left out by reason and call."""
    groups, skipped, alone = defaultdict(list), Counter[tuple[str, str]](), count()
    for record in records:
        if type(record) is Share:
            key = (record.site, record.turn, record.steps[-1].call)
            groups[key if record.ranks > 1 else next(alone)].append(record)
        else:
            skipped[str(record[0]), str(record[1])] += 1
    calls = []
    for number, shares in enumerate(groups.values(), 1):
        try:
            case, snapshot = _call_of(sorted(shares, key=lambda share: share.rank))
            calls.append((Begun(case, shares[0].facts, shares[0].site, -number), snapshot))
        except _LeftOut as reason:
            skipped[str(reason), shares[0].steps[-1].call] += 1
    return calls, skipped


def _call_of(shares: Sequence[Share]) -> tuple[Case, Snapshot]:
    first = shares[0]
    if [share.rank for share in shares] != list(range(first.ranks)):
        raise _LeftOut("not seen on every rank")
    inputs = [_tensors([share.before for share in shares], share.rank) for share in shares]
    cases = [
        Case(own, share.steps, share.default_dtype)
        for own, share in zip(inputs, shares, strict=True)
    ]
    if len(set(map(repr, cases))) > 1:
        raise _LeftOut("whose operands differ between ranks")
    last, results = len(first.steps) - 1, [share.result for share in shares]
    if errors := [result for result in results if type(result) is Raised]:
        return cases[0], Snapshot(last, errors[0], None)
    snapshots = []
    for share in shares:
        after = enumerate(_tensors([other.after for other in shares], share.rank))
        changed = {at: now.data for at, now in after if now.data != inputs[0][at].data}
        snapshots.append(Snapshot(last, _result(results, share.rank), changed))
    other = next(([seen] for seen in snapshots if repr(seen) != repr(snapshots[0])), None)
    return cases[0], snapshots[0]._replace(other_rank=other)


def _tensors(by_rank: Sequence[Sequence[Held]], rank: int) -> tuple[TensorInput, ...]:
    return tuple(_whole(parts, rank) for parts in zip(*by_rank, strict=True))


def _result(by_rank: Sequence[object], rank: int) -> Result:
    own = by_rank[rank]
    if type(own) is Held:
        whole = _whole([part for part in by_rank if type(part) is Held], rank)
        if own.stated_dtype not in ("", whole.dtype):
            return Raised(
                "RuntimeError", "the DTensor states another dtype than its full tensor has"
            )
        looks = whole.dtype, whole.shape, None, None, "cpu", False, False, None, None
        return SeenTensor(*looks, whole.data)
    if type(own) is list or type(own) is tuple:
        members = zip(*(part for part in by_rank if isinstance(part, list | tuple)), strict=False)
        return type(own)(_result(parts, rank) for parts in members)
    return own  # type: ignore[return-value]


def _whole(parts: Sequence[Held], rank: int) -> TensorInput:
    """As `full_tensor` would give it on that rank."""
    own, reduction = parts[rank].tensor, parts[rank].reduction
    if own.dtype not in DTYPES:
        raise _LeftOut("with arguments that the reference does not model")
    if reduction and len(parts) == 1:
        return own._replace(wrapping=Wrapping("Replicate"))
    if reduction:
        return _reduced([part.tensor for part in parts], reduction)
    if own.wrapping and own.wrapping.name.startswith("Shard"):
        return _concatenated([part.tensor for part in parts], int(own.wrapping.name[6:-1]))
    return own


def _concatenated(shards: Sequence[TensorInput], dim: int) -> TensorInput:
    shape = list(shards[0].shape)
    shape[dim] = sum(shard.shape[dim] for shard in shards if 0 not in shard.shape)
    blocks, data = math.prod(shape[:dim]), bytearray()
    for block in range(blocks):
        for shard in shards:
            length = buffers.length(shard.data) // blocks
            data += _bytes(shard)[block * length : (block + 1) * length]
    if len(data) != math.prod(shape) * DTYPES[shards[0].dtype].size:
        raise _LeftOut("whose shards do not fit together")
    strides = layout.contiguous_strides(tuple(shape))
    return shards[0]._replace(data=bytes(data), shape=tuple(shape), strides=strides)


def _reduced(terms: Sequence[TensorInput], reduction: str) -> TensorInput:
    dtype = DTYPES[terms[0].dtype]
    if len(terms) != 2 or reduction not in REDUCERS or terms[0].shape != terms[1].shape:
        raise _LeftOut("on a partial tensor of more than two ranks")
    first, second = map(_bytes, terms)
    columns = (map(dtype.unpack, buffers.units_of(data, dtype.size)) for data in (first, second))
    elements = (_element(dtype, reduction, *pair) for pair in zip(*columns, strict=True))
    # A repro holds any other pending reduction as one of these two.
    name = "Partial(max)" if reduction in ("max", "min") else "Partial(sum)"
    wrapping = Wrapping(name, terms=Terms(reduction, first, second))
    return terms[0]._replace(data=b"".join(map(dtype.pack, elements)), wrapping=wrapping)


def _element(dtype: DType, reduction: str, one: Number, other: Number) -> Number:
    """Rounded at each step at which PyTorch rounds."""

    def held(number: Number) -> Number:
        element = dtype.wrap(int(number.real)) if dtype.is_integer else held_by(dtype, number)
        if element is None:
            raise _LeftOut("on a partial tensor whose terms overflow")
        return element

    if reduction == "norm":
        return held(math.sqrt(held(held(one * one) + held(other * other)).real))
    return held(REDUCERS[reduction](one, other))


def _bytes(tensor: TensorInput) -> bytes:
    assert isinstance(tensor.data, bytes), "a traced tensor is small"
    return tensor.data
