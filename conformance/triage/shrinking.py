"""Makes a failing case smaller. It works on the case, so matrix and fuzzed cases shrink alike."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import count, islice, takewhile

from zerodim.conformance.conditions.analysis import StepAnalysis
from zerodim.conformance.conditions.trainings import simpler_trainings
from zerodim.conformance.executor.protocol import DEVICE_ASSERTION
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.judge.wrappings import kind_in, refitted, wrapped, wrapped_alike
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.reference.case import (
    Argument,
    Case,
    NumpyScalar,
    TensorInput,
    key_of,
    leaves_of,
    references,
    renumber,
    rewrite_steps,
    tensors_of,
    wrappings_of,
)
from zerodim.reference.numeric.dtypes import DTYPES, Number
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.source.printer import source_of
from zerodim.reference.training import TRAIN
from zerodim.reports.results import Symptom
from zerodim.strategies.boundaries import held_by

_MOST_TRIES = {Symptom.CRASH: 12, Symptom.HANG: 0}
_AFTER_AN_ASSERTION = 4


def shrunk(
    runner: Runner,
    failure: Failure,
    is_same: Callable[[Failure], bool],
    budget: int,
    deadline: float = math.inf,
) -> Failure:
    kind, judge = failure.mismatch.kind, runner.judge

    def same_failure(case: Case) -> Failure | None:
        if not makes_sense(case, judge.edition, judge.device_type, catalogue=judge.catalogue):
            return None
        found = runner.verdict(case).failures
        return next((one for one in found if one.mismatch.kind == kind and is_same(one)), None)

    tries = affordable(failure, min(budget, _MOST_TRIES.get(kind, budget)))
    return shrink(failure, same_failure, tries, deadline)


def affordable(failure: Failure, budget: int) -> int:
    """Each assertion on a GPU costs a context."""
    is_costly = DEVICE_ASSERTION in str(failure.snapshot.result)
    return min(budget, _AFTER_AN_ASSERTION) if is_costly else budget


def shrink(
    failure: Failure,
    same_failure: Callable[[Case], Failure | None],
    budget: int,
    deadline: float = math.inf,
) -> Failure:
    """`same_failure` runs a candidate, at most `budget` times."""
    tried = {key_of(failure.case)}
    while budget > 0:
        weight = _weight(failure.case)
        candidates = map(refitted, _candidates(failure))
        for candidate in takewhile(lambda _: time.monotonic() < deadline, candidates):
            key = key_of(candidate)
            if key in tried or _weight(candidate) >= weight:
                continue
            tried.add(key)
            budget -= 1
            found = same_failure(candidate)
            failure = found or failure
            if found or not budget:
                break
        else:
            break
    return failure


def _weight(case: Case) -> tuple[int, ...]:
    stored = sum(map(_bulk, tensors_of(case)))
    integers = sum(abs(leaf) for leaf in leaves_of(case.steps) if type(leaf) is int)
    kind = kind_in(case)
    wraps = sum(1 + kind.wrappings.index(name) for name, *_ in wrappings_of(case)) if kind else 0
    return len(case.steps), len(case.earlier), wraps, stored, len(source_of(case)), integers


def _bulk(given: TensorInput) -> int:
    """An expanded tensor stores less than the plain one of its shape, and is no simpler."""
    return max(buffers.length(given.data), math.prod(given.shape) * DTYPES[given.dtype].size)


def _candidates(failure: Failure) -> Iterator[Case]:
    case = failure.case
    if failure.step.call == TRAIN:
        # Other numbers could make the run too ill-conditioned for its bound.
        yield from simpler_trainings(StepAnalysis(case, failure.before))
        return
    yield _pruned(failure.case_so_far)
    for position in reversed(range(len(case.steps) - 1)):
        yield from _without_step(case, position)
    for call in range(len(case.earlier)):
        yield case._replace(earlier=case.earlier[:call] + case.earlier[call + 1 :])
    yield case._replace(default_dtype="float32")
    yield case._replace(dynamic=False)
    yield from _with_plainer_wrappings(case)
    if not case.earlier:
        yield from _with_smaller_tensors(case, failure)
    for position, step in enumerate(case.steps):
        for at, (name, _) in enumerate(step.kwargs):
            if name not in ("device", "dtype"):
                lighter = step._replace(kwargs=step.kwargs[:at] + step.kwargs[at + 1 :])
                steps = (*case.steps[:position], lighter, *case.steps[position + 1 :])
                yield _pruned(case._replace(steps=steps))
    for position, leaf in enumerate(leaves_of(case.steps)):
        for simpler in _simpler_numbers(leaf):
            yield _with_leaf(case, position, simpler)


def _with_plainer_wrappings(case: Case) -> Iterator[Case]:
    kind = kind_in(case)
    if kind is None:
        return
    yield from filter(None, (wrapped_alike(case, kind, name) for name in kind.wrappings))
    for at, given in enumerate(case.inputs):
        if type(given) is TensorInput and given.wrapping:
            yield from (wrapped(case, {at: other}) for other in (None, *kind.wrappings_for(given)))


def _without_step(case: Case, position: int) -> Iterator[Case]:
    """Later steps use the dropped step's first operand instead of its result."""
    gone = len(case.inputs) + position
    operands = references(case.steps[position])
    later = case.steps[position + 1 :]
    if operands or gone not in references(later):
        numbers = {old: old - (old > gone) for old in range(gone + len(later) + 1)}
        numbers[gone] = operands[0] if operands else 0
        steps = (*case.steps[:position], *(renumber(step, numbers) for step in later))
        yield _pruned(case._replace(steps=steps))


def _pruned(case: Case) -> Case:
    """Without the inputs that no step uses."""
    used = set(references(case.steps))
    kept = [number for number in range(len(case.inputs)) if number in used]
    order = [*kept, *range(len(case.inputs), len(case.inputs) + len(case.steps))]
    numbers = {old: new for new, old in enumerate(order)}
    inputs, *earlier = (tuple(call[at] for at in kept) for call in (case.inputs, *case.earlier))
    steps = tuple(renumber(step, numbers) for step in case.steps)
    return case._replace(inputs=inputs, steps=steps, earlier=tuple(earlier))


def _with_smaller_tensors(case: Case, failure: Failure) -> Iterator[Case]:
    tensors = {
        at: given
        for at, given in enumerate(case.inputs)
        if type(given) is TensorInput and isinstance(given.data, bytes)
    }
    wrong = failure.mismatch.elements.positions[0] if failure.mismatch.elements else 0
    # Tensors of one shape change together, as a mask must go on matching what it selects from.
    for shape in dict.fromkeys(given.shape for given in tensors.values()):
        size = math.prod(shape)
        lengths = [length for length in _smaller_integers(size) if 0 < length < size]
        shapes: list[layout.Shape] = [(), *((length,) for length in lengths), (size,), shape]
        for wanted in shapes:
            for start in dict.fromkeys((wrong, 0)):
                changed = {
                    at: _dense(given, wanted, start)
                    for at, given in tensors.items()
                    if given.shape == shape
                }
                yield case._replace(
                    inputs=tuple(changed.get(at, given) for at, given in enumerate(case.inputs))
                )
    for at, given in tensors.items():
        for simpler in _plainer(given):
            yield case._replace(inputs=(*case.inputs[:at], simpler, *case.inputs[at + 1 :]))


def _dense(given: TensorInput, shape: layout.Shape, start: int) -> TensorInput:
    offsets = layout.offsets(given.shape, given.strides, given.offset)
    if not offsets and 0 not in shape:
        return given
    size = DTYPES[given.dtype].size
    shown = buffers.gather(given.data, size, offsets)
    assert isinstance(shown, bytes)
    first = start % max(len(offsets), 1) * size
    data = (shown[first:] + shown[:first])[: math.prod(shape) * size]
    return given._replace(
        data=data, shape=shape, strides=layout.contiguous_strides(shape), offset=0
    )


def _plainer(given: TensorInput) -> Iterator[TensorInput]:
    yield given._replace(conj=False)
    yield given._replace(neg=False)
    dtype = DTYPES[given.dtype]
    if isinstance(given.data, bytes) and given.data:
        first = dtype.unpack(given.data[: dtype.size])
        simpler = (0, 1, *_simpler_numbers(first)) if dtype.is_numeric else ()
        for element in (first, *(held_by(dtype, number) for number in simpler)):
            if element is not None:
                yield given._replace(data=dtype.pack(element) * (len(given.data) // dtype.size))


def _smaller_integers(number: int) -> list[int]:
    power = 1 << max(number.bit_length() - 1, 0)
    return sorted({1, 2, 3, number // 2, power, power + 1, number * 3 // 4, number - 1})


def _simpler_numbers(leaf: Argument) -> Iterator[Number]:
    if type(leaf) is NumpyScalar:
        yield leaf.value
    elif type(leaf) is complex:
        yield from (leaf.real, 1 + 2j)
        yield from (complex(part, leaf.imag) for part in islice(_simpler_numbers(leaf.real), 6))
        yield from (complex(leaf.real, part) for part in islice(_simpler_numbers(leaf.imag), 6))
    elif type(leaf) is int:
        sign = -1 if leaf < 0 else 1
        yield from (
            sign * smaller for smaller in _smaller_integers(abs(leaf)) if smaller < abs(leaf)
        )
    elif type(leaf) is float:
        yield from (1.0, 2.0, -1.0, 1e5)
        if math.isfinite(leaf):
            yield from (float(f"{leaf:.{digits}g}") for digits in (1, 2, 4, 8, 12))


def _with_leaf(case: Case, position: int, value: Argument) -> Case:
    positions = count()
    return case._replace(
        steps=rewrite_steps(case.steps, lambda leaf: value if next(positions) == position else leaf)
    )
