"""Reads how a snippet's tensors are wrapped: from a mark, or from the call that wraps them."""

import ast
import re
from collections.abc import Iterator, Mapping
from itertools import accumulate, islice

from zerodim.conformance.judge.wrappings import wrapped, wrapped_alike
from zerodim.conformance.snippets.inputs import frozen_at, splits
from zerodim.conformance.targets.catalogue import kinds
from zerodim.conformance.targets.kind import Kind
from zerodim.reference.case import (
    Argument,
    Case,
    TensorInput,
    Wrapping,
    key_of,
    renumber,
    tensors_of,
)
from zerodim.reference.errors import NotModelled
from zerodim.reference.tensor import Tensor, Value
from zerodim.strategies.tensors import retiled

SPARSE_METHODS = {
    **dict.fromkeys((".to_sparse()", ".to_sparse_coo()"), Wrapping("COO")),
    ".to_sparse_csr()": Wrapping("CSR"),
    ".to_sparse_csc()": Wrapping("CSC"),
}
NESTING = ("torch.nested.nested_tensor", "torch.nested.as_nested_tensor")
DISTRIBUTED_SETUP = ("init_device_mesh", "init_process_group", "destroy_process_group")

_CUTS = " cut at "
_MOST_SPLITS = 3


def marked(given: Argument, text: str) -> TensorInput:
    """`text` is as the printer writes a wrapping."""
    name, _, listed = text.partition(_CUTS)
    if listed and not re.fullmatch(r"\[(\d{1,9}(, ?\d{1,9})*)?\]", listed):
        raise NotModelled(f"the cuts {listed}; write them as in [1, 3]")
    cuts = tuple(map(int, re.findall(r"\d+", listed))) if listed else None
    return _wrapped_as(given, Wrapping(name, cuts))


def _wrapped_as(given: Argument, wrapping: Wrapping) -> TensorInput:
    kind = next((kind for kind in kinds() if wrapping.name in kind.wrappings), None)
    if kind is None:
        names = ", ".join(name for kind in kinds() for name in kind.wrappings)
        raise NotModelled(f"the wrapping {wrapping.name!r}; there are {names}")
    if kind.pads_rows and wrapping.cuts is None:
        raise NotModelled(f"{wrapping} that are not cut; write `{wrapping}{_CUTS}[1]`")
    is_plain = type(given) is TensorInput and not (given.conj or given.neg)
    if not (is_plain and type(given) is TensorInput and kind.can_wrap(given, wrapping)):
        raise NotModelled(f"wrapping this as {wrapping}")
    return retiled(given)._replace(wrapping=wrapping)


def nesting(rows: list[Value], is_jagged: bool) -> Wrapping:
    tensors = [row for row in rows if type(row) is Tensor and row.shape]
    if not rows or tensors != rows or len({(row.dtype, row.shape[1:]) for row in tensors}) > 1:
        raise NotModelled("a nested tensor whose rows differ in more than their length")
    cuts = tuple(accumulate(row.shape[0] for row in tensors[:-1]))
    return Wrapping("jagged rows" if is_jagged else "strided rows", cuts)


def placement(call: ast.Call) -> Wrapping:
    """Of a call of `distribute_tensor`. The mesh is always the target's own."""
    named = [keyword.value for keyword in call.keywords if keyword.arg == "placements"]
    listed = [*call.args[2:], *named]
    text = ", ".join(ast.unparse(node) for node in listed) or "[Replicate()]"
    found = re.fullmatch(r"[\[(](?:[\w.]+\.)?(?:Replicate\(\)|Shard\((?:dim=)?(\d)\)),?[\])]", text)
    if not found:
        raise NotModelled("a placement other than one Replicate() or Shard(n)")
    return Wrapping(f"Shard({found[1]})" if found[1] else "Replicate")


def with_wrapped_inputs(
    case: Case, wrappings: Mapping[int, Wrapping]
) -> tuple[Case, dict[int, int]]:
    """Each of these variables becomes an input, in place of its step. Gives the new numbers too."""
    count = len(case.inputs)
    kept = [at for at in range(count, count + len(case.steps)) if at not in wrappings]
    numbers = {old: new for new, old in enumerate([*range(count), *wrappings, *kept])}
    inputs = (_wrapped_as(frozen_at(case, at), wrapping) for at, wrapping in wrappings.items())
    steps = tuple(renumber(case.steps[at - count], numbers) for at in kept)
    return case._replace(inputs=(*case.inputs, *inputs), steps=steps), numbers


def ways_to_wrap(case: Case, kind: Kind) -> Iterator[tuple[Case, int]]:
    """For a snippet of plain tensors. Each way comes with how many steps made its inputs."""
    usable = (
        (split._replace(steps=tuple(step._replace(hidden=False) for step in split.steps)), count)
        for split, count in splits(case)
        if tensors_of(split) and not any(given.conj or given.neg for given in tensors_of(split))
    )
    met = set()
    for split, count in islice(usable, _MOST_SPLITS):
        for way in _wrappings_of(split, kind):
            if key_of(way) not in met:
                met.add(key_of(way))
                yield way, count
    if kind.runs_plain_cases or not met:
        yield case, 0


def _wrappings_of(case: Case, kind: Kind) -> Iterator[Case]:
    """In each wrapping, with the zero-dim operands plain, and then with those wrapped too."""
    for name in kind.wrappings:
        if alike := wrapped_alike(case, type(kind), name):
            yield alike
            others = {
                at: found[0]
                for at, given in enumerate(alike.inputs)
                if type(given) is TensorInput
                and not given.wrapping
                and (found := kind.wrappings_for(given))
            }
            yield wrapped(alike, others)
