"""Fewer cases, for the targets on which each one is expensive."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from random import Random

from zerodim.conformance.executor.protocol import Facts
from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.plan import variants
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.reference.case import (
    Argument,
    Case,
    NumpyScalar,
    TensorInput,
    forward_of,
    leaves_of,
    tensors_of,
)
from zerodim.reference.editions import edition_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import DTYPES, STANDARD
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.semantics import buffers
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import feeds_of
from zerodim.strategies.matrix import matrix_cases
from zerodim.strategies.programs import refilled
from zerodim.strategies.telling import answer_of, telling_calls

_VARIANTS = (
    variants.as_constant,
    variants.as_argument,
    variants.as_constant,
    variants.called_again,
    variants.on_a_temporary,
    variants.as_constant,
    variants.as_zero_dim,
    variants.with_a_folded_scalar,
)
_HISTORIES = (variants.as_negative_zero, variants.as_double_again)
_CHANGES = (
    variants.Change(),
    variants.Change(int),
    variants.Change(shift=0.25),
    variants.Change(dynamic=True),
)
_MOST_BYTES = 1 << 13
_HOME = "float32"


def sampled_cells(cells: Sequence[tuple[str, str]], count: int) -> set[tuple[str, str]]:
    """`count` dtypes of each operation, mostly standard ones, and each dtype at least once."""
    by_op: dict[str, list[str]] = {}
    for op, dtype in cells:
        by_op.setdefault(op, []).append(dtype)
    chosen = set()
    for op, dtypes in by_op.items():
        # Each operation draws on its own, so that adding one moves no other.
        random = Random(op)
        rank = {name: random.random() * (1 if DTYPES[name] in STANDARD else 4) for name in DTYPES}
        chosen |= {(op, dtype) for dtype in sorted(dtypes, key=rank.__getitem__)[:count]}
        if _HOME in dtypes and (count > 1 or _weight(op) > 2):
            chosen.add((op, _HOME))
    first_of = {dtype: (op, dtype) for op, dtype in reversed(cells)}
    return chosen | set(first_of.values())


def _weight(op: str) -> float:
    return sum(feed.weight for feed in feeds_of(op, DTYPES[_HOME]))


def for_a_compiler(
    pool: Iterable[Case], count: int, seed: object, catalogue: Catalogue
) -> Iterator[Case]:
    """`count` cases of the pool, each in some variant. A larger count gives these and more."""
    # Each case draws its own lot, so that a change to the pool moves few of those chosen.
    lots = {zlib.crc32(f"{seed} {case}".encode()): case for case in pool if _is_small(case)}
    plain = islice((lot for lot in sorted(lots) if _is_plain(lots[lot], catalogue)), 1)
    for lot in list(dict.fromkeys([*plain, *sorted(lots)]))[:count]:
        yield _VARIANTS[lot % len(_VARIANTS)](lots[lot], catalogue) or lots[lot]


def histories(op: str, context: Context) -> Iterator[Case]:
    """Each kind of second call, on the plainest case that allows it, in the plainest dtype."""
    if context.dtype.name == _HOME:
        plainest = [case for case in matrix_cases(op, context, 12) if _is_small(case)]
        yield from chain.from_iterable(
            islice(filter(None, (variant(case, context.catalogue) for case in plainest)), 1)
            for variant in _HISTORIES
        )


def changing_numbers(op: str, context: Context, ways: int) -> Iterator[Case]:
    """Each scalar of the cell's calls in turn, as an argument that differs from call to call.

    With one way, an alias or an in-place form counts as its operation, and a model is needed.
    """
    catalogue, telling = context.catalogue, telling_calls(op, context.dtype.name)
    pool = matrix_cases(op, context, 12) if context.dtype.name == _HOME else ()
    plain = (case for case in pool if _is_small(case) and _is_plain(case, catalogue, ways > 1))
    met = set()
    for at, case in enumerate(chain(telling, plain)):
        for name, place in variants.scalar_places(case, catalogue).items():
            if name not in met or (ways > 1 and at < len(telling)):
                made = (
                    variants.with_a_changing_number(case, place, change, catalogue)
                    for change in _CHANGES
                )
                for program in islice(filter(None, made), ways):
                    met.add(name)
                    yield program


def with_other_contents(cases: Iterable[Case], tries: int, seed: object) -> Iterator[Case]:
    """After each case, more calls of what it compiles to. Each has a right answer of its own."""
    for case in cases:
        yield case
        is_plain = not case.earlier and forward_of(case) is case and _is_small(case)
        is_listed = all(step.call in SNAPSHOT.forms for step in case.steps)
        if not (tries and is_plain and is_listed and (answer := answer_of(case))):
            continue
        random, met = Random(f"{seed} {case.steps}"), {"", answer}
        for _ in range(tries):
            inputs = tuple(
                refilled(given, random) if _holds_operands(given, case) else given
                for given in case.inputs
            )
            if (answer := answer_of(case._replace(inputs=inputs))) not in met:
                met.add(answer)
                yield case._replace(inputs=inputs, earlier=(case.inputs,))


def _holds_operands(given: Argument, case: Case) -> bool:
    """Integers beside floats are mostly indices, which must stay in range."""
    if type(given) is not TensorInput or DTYPES[given.dtype] not in STANDARD:
        return False
    return not DTYPES[given.dtype].is_integer or given.dtype == tensors_of(case)[0].dtype


def with_dynamic_shapes(programs: Iterable[Case]) -> Iterator[Case]:
    """An exporter has no automatic dynamism, and makes a constant of any float argument."""
    for case in programs:
        if float not in map(type, case.inputs):
            yield case._replace(dynamic=True)


def thinned(programs: Iterable[Case], step: int, seed: object) -> Iterator[Case]:
    """Of those that need several graphs, for other numbers or a backward pass, one in `step`."""
    for case in programs:
        is_cheap = not case.earlier and forward_of(case) is case
        if is_cheap or zlib.crc32(f"{seed} {case}".encode()) % step == 0:
            yield case


def _is_plain(case: Case, catalogue: Catalogue, may_be_lawful: bool = False) -> bool:
    """As people write it: no odd view, no NumPy scalar, and no error."""
    if any(
        given.conj or given.neg or 0 in (*given.strides, *given.shape) for given in tensors_of(case)
    ):
        return False
    machine = NumpyScalar not in map(type, leaves_of(case.steps)) and makes_sense(
        case, catalogue=catalogue
    )
    if not machine or machine.optional:
        return False
    return not machine.refusals or (may_be_lawful and machine.tainted)


def _is_small(case: Case) -> bool:
    return all(buffers.length(given.data) <= _MOST_BYTES for given in tensors_of(case))


def sparing_the_device(cases: Iterable[Case], dtype: str, facts: Facts) -> Iterator[Case]:
    """An index out of range costs a GPU its context, and so the run a new process.

    The check does not depend on the dtype, so each operation keeps one such case in one dtype.
    """
    allowed = int(dtype == _HOME)
    for case in cases:
        if _has_bad_index(case, facts):
            allowed -= 1
            if allowed < 0:
                continue
        yield case


def _has_bad_index(case: Case, facts: Facts) -> bool:
    indices = (given for given in case.inputs[1:] if type(given) is TensorInput)
    simple = len(case.steps) < 2 and case.steps[0].call not in ("[]", "[]=")
    if simple and not any(given.dtype in ("int64", "int32") for given in indices):
        return False
    try:
        catalogue = Catalogue.for_build(facts.operators)
        machine = evaluated(case, edition_of(facts.torch), facts.device_type, catalogue)
    except NotModelled:
        return False
    return any(refusal.in_data for refusal in machine.refusals)
