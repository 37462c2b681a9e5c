"""Says what is wrong with each result and element, so that a pattern can allow just that."""

import cmath
import math
from collections.abc import Iterator
from itertools import pairwise

from zerodim.conformance.conditions.missed_errors import cast_closely
from zerodim.conformance.conditions.ways import ways_of
from zerodim.conformance.executor import protocol
from zerodim.conformance.executor.protocol import Result, SeenTensor
from zerodim.conformance.judge.comparison import compare_elements, compare_value
from zerodim.conformance.judge.elements import (
    WrongElements,
    element_at,
    is_adjacent,
    old_element,
    overruns,
    whole_storage,
)
from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.judge.mismatch import Aspect
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.allowed import ANYTHING, Element, admits, identical, sample
from zerodim.reference.case import Contents
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple
from zerodim.reports.conditions import BOTH
from zerodim.reports.results import Symptom

OTHER = "another value"


def errors_in(failure: Failure) -> Iterator[str]:
    """Such as `dtype int64`, `shape (1,)` or `NaN`. An element can fit several words."""
    right, snapshot = failure.right, failure.snapshot
    if failure.mismatch.elements:
        yield from _in_elements(failure, failure.mismatch.elements)
    if failure.mismatch.kind == Symptom.WRONG_LAYOUT and ways_of(failure) == ("aliasing",):
        yield "an alias"
    if failure.mismatch.probe.aspect is Aspect.QUARTILE:
        yield OTHER
    if right.refusals:
        return
    # The judge stops at the first mismatch, and there may be worse behind it.
    results = {**(snapshot.others or {}), len(right.variables) - 1: snapshot.result}
    for variable, seen in results.items():
        yield from _in_result(failure, right.variables[variable], seen)
    for variable, data in (snapshot.changed or {}).items():
        view = right.tensor(variable)
        view = whole_storage(right, view) if variable < len(failure.case.inputs) else view
        if mismatch := compare_elements(right, variable, view, data):
            yield from (
                _in_elements(failure, mismatch.elements) if mismatch.elements else ["resized"]
            )


def has_stray_writes(failure: Failure) -> bool:
    """Whether a call that raised left an input neither as it was nor as it was due to be."""

    def differs(machine: Machine, variable: int, data: Contents) -> bool:
        view = whole_storage(machine, machine.tensor(variable))
        # `out=` may have been resized before the call raised.
        held = data[: view.numel * view.dtype.size] if isinstance(data, bytes) else data
        return compare_elements(machine, variable, view, held) is not None

    return any(
        differs(failure.before, variable, data) and differs(failure.right, variable, data)
        for variable, data in (failure.snapshot.changed or {}).items()
        if variable < len(failure.case.inputs)
    )


def _in_result(failure: Failure, due: Value, seen: Result) -> Iterator[str]:
    are_alike = type(seen) is type(due)
    if are_alike and is_list_or_tuple(due) and protocol.is_sequence(seen) and len(due) == len(seen):
        for due_part, seen_part in zip(due, seen, strict=True):
            yield from _in_result(failure, due_part, seen_part)
    elif type(due) is Tensor and type(seen) is SeenTensor:
        if seen.dtype != due.dtype.name:
            yield f"dtype {seen.dtype}"
        if seen.shape != due.shape:
            shape = f"shape {seen.shape}"
            yield BOTH.join((shape, "a misstated shape")) if _misstates(due, seen) else shape
        if seen.data is not None:
            yield from _in_tensor(failure, due, seen)
    elif compare_value(failure.right, -1, due, seen):
        yield OTHER


def _misstates(due: Tensor, seen: SeenTensor) -> bool:
    """Whether it hands over as many elements as are due, and states a shape of another size."""
    is_whole = isinstance(seen.data, bytes) and len(seen.data) == due.numel * due.dtype.size
    return is_whole and seen.dtype == due.dtype.name and math.prod(seen.shape) != due.numel


def _in_tensor(failure: Failure, due: Tensor, seen: SeenTensor) -> Iterator[str]:
    is_short = overruns(seen) and not _misstates(due, seen)
    if not isinstance(seen.data, bytes) or seen.dtype not in DTYPES or is_short:
        yield "more than its storage" if is_short else OTHER
        return
    view = Tensor(DTYPES[seen.dtype], 0, (), (), conj=seen.conj, neg=seen.neg)
    shown = [element_at(view, seen.data, at) for at in range(len(seen.data) // view.dtype.size)]
    allowed, machine = memory.expected(failure.right, due), failure.right.fork(Quick)

    def is_right(one: Element, element: Number) -> bool:
        """In either dtype."""
        if view.dtype is due.dtype or one is ANYTHING:
            return admits(one, element)
        converted, as_seen = (
            cast(machine, element, due.dtype),
            cast_closely(machine, one, view.dtype),
        )
        # Nearly any number would do for True.
        is_telling = converted is not ANYTHING and not due.dtype.is_bool
        is_right_as_due = is_telling and admits(one, sample(converted))
        return is_right_as_due or (as_seen is not ANYTHING and admits(as_seen, element))

    if len(shown) == len(allowed):
        for offset, one, element in zip(due.offsets, allowed, shown, strict=True):
            if is_right(one, element):
                continue
            if view.dtype is not due.dtype and _has_overflowed(sample(one), element, view.dtype):
                yield "an overflow of that dtype"
            else:
                old = old_element(failure.before, due, offset)
                yield _error(sample(one), element, old, due.dtype)
    elif not all(any(is_right(one, element) for one in allowed) for element in shown):
        begins_right = all(map(is_right, allowed, shown))
        yield _surplus(shown, len(allowed)) if begins_right else OTHER


def _has_overflowed(right: Number, seen: Number, dtype: DType) -> bool:
    """Whether the right value is beyond an integer dtype, and has become one of its ends."""
    ends = (dtype.lowest, dtype.highest) if dtype.is_integer else ()
    return seen in ends and not dtype.lowest <= right.real <= dtype.highest


def _surplus(elements: list[Number], due: int) -> str:
    if not any(elements[due:]):
        return "more zeros"
    steps = [later - earlier for earlier, later in pairwise(elements)]
    goes_on = due > 1 and all(cmath.isclose(step, steps[0], rel_tol=0.01) for step in steps)
    return "more steps" if goes_on else OTHER


def _in_elements(failure: Failure, wrong: WrongElements) -> Iterator[str]:
    for at in wrong.positions:
        old = old_element(failure.before, wrong.view, wrong.view.offsets[at])
        yield _error(
            sample(wrong.allowed(failure.right, at)), wrong.seen(at), old, wrong.view.dtype
        )


def _error(right: Number, seen: Number, old: Element | None, dtype: DType) -> str:
    parts = (right.real, seen.real), (right.imag, seen.imag)
    differing = [(due, given) for due, given in parts if not identical(due, given)]
    words = {
        "a zero of the other sign": all(due == given == 0 for due, given in differing),
        "the other sign": all(due == -given for due, given in differing),
        "the next value": dtype.is_inexact and is_adjacent(right, seen, dtype),
        "its float32": _is_through_float32(right, seen, dtype),
        "the old value": old is not None and identical(sample(old), seen),
        "zero": all(given == 0 for _, given in differing),
        "zero for the lowest integer": dtype.is_integer and (right, seen) == (dtype.lowest, 0),
        "the lowest integer": dtype.is_integer and seen == dtype.lowest,
        "twice the value": bool(right) and cmath.isclose(seen, 2 * right, rel_tol=1e-6),
        "one": seen == 1,
        "a bool of 2": dtype.is_bool and seen == 2,
        "minus one": seen == -1,
        "NaN": cmath.isnan(seen),
        "infinity": cmath.isinf(seen),
    }
    return BOTH.join(word for word, fits in words.items() if fits) or OTHER


def _is_through_float32(right: Number, seen: Number, dtype: DType) -> bool:
    if dtype.is_complex:
        return False
    rounded = round_to(right.real, SINGLE)
    if dtype.is_integer and rounded > dtype.highest:
        return seen in (dtype.lowest, dtype.highest)
    return rounded == seen != right
