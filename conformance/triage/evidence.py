"""Sets expected against observed for one failure: as text, as bits and as a picture of storage."""

from collections.abc import Sequence

from zerodim.conformance.executor.protocol import NotRun, Raised
from zerodim.conformance.judge.elements import written_test
from zerodim.conformance.judge.mismatch import Aspect
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.repro.assertions import (
    broken_part,
    probe_source,
    same_computation,
    witness_source,
)
from zerodim.conformance.targets.target import Target
from zerodim.conformance.triage.explanation import expectation, observed_text, result_of
from zerodim.reference.allowed import Loose
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.semantics import buffers, layout
from zerodim.reference.source import literals
from zerodim.reference.source.description import describe
from zerodim.reference.training import TRAIN
from zerodim.reports.results import Slot, Symptom, WrongElement

_ELEMENTS = 4
_SLOTS = 48
_IN_WORDS = {
    Aspect.DTYPE: "the dtype of {name}",
    Aspect.SHAPE: "the shape of {name}",
    Aspect.DEVICE: "the device of {name}",
    Aspect.STRIDE: "stride {dim} of {name}",
    Aspect.OFFSET: "the storage offset of {name}",
    Aspect.STORAGE_SIZE: "the size in bytes of {name}'s storage",
}
"""The other aspects are plain enough as source."""


def contrast(failure: Failure, names: Sequence[str]) -> tuple[str, str]:
    """What was expected, and what was observed."""
    mismatch = failure.mismatch
    if (
        type(failure.snapshot.result) is NotRun
        and failure.underlying
        and failure.underlying.mismatch.elements
    ):
        expected, observed = contrast(failure.underlying, names)
        return expected, f"{failure.snapshot.result.reason}, with {observed}"
    if mismatch.elements:
        first = elements(failure, names)[0]
        more = len(mismatch.elements.positions) - 1
        others = f", and {more} more differ" if more else ""
        return f"{first.where} = {first.expected}", f"{first.where} = {first.observed}{others}"
    if mismatch.variable >= 0:
        return _contrast_of_probe(failure, _subject(failure, names), names)
    result = result_of(failure.snapshot, failure.case)
    observed = observed_text(result)
    if mismatch.kind == Symptom.MISSING_ERROR:
        observed = "raises nothing" if result is None else f"raises nothing, and gives {observed}"
    return expectation(failure.right, failure.step), observed


def disagreeing_calls(failure: Failure, names: Sequence[str], target: Target) -> list[str]:
    """The other call and the failing one, if nothing but their disagreement shows a fault."""
    wrong, case, device = failure.mismatch.elements, failure.case, target.facts.device
    if wrong is None or failure.step.call == TRAIN:
        return []
    own, first = literals.step_source(failure.step, names, device), wrong.positions[0]
    expected = broken_part(wrong.allowed(failure.right, first), wrong.seen(first))
    if isinstance(expected, Witnessed):
        if expected.of_target or target.is_eager_cpu:
            return [witness_source(expected, device), own]
        return [
            f"{witness_source(expected, 'cpu')} on eager CPU",
            f"{own} on {target.facts.target}",
        ]
    if (earlier := same_computation(failure)) is not None:
        return [literals.step_source(case.steps[earlier - len(case.inputs)], names, device), own]
    return []


def _subject(failure: Failure, names: Sequence[str]) -> str:
    variable = failure.mismatch.variable
    is_result = variable == len(failure.case.inputs) + failure.snapshot.step
    return failure.mismatch.probe.part_of("result" if is_result else names[variable])


def _contrast_of_probe(failure: Failure, name: str, names: Sequence[str]) -> tuple[str, str]:
    _, _, probe, expected, observed, _ = failure.mismatch
    if probe.other is not None:
        shares = f"{name} shares its storage with {names[probe.other]}"
        does_not = f"{name} does not share its storage with {names[probe.other]}"
        return (shares, does_not) if expected else (does_not, shares)
    if failure.step.call == TRAIN and isinstance(expected, Loose):
        return (
            f"{name} is {expected!r}, as in the plain run. Either run may be the wrong one",
            f"{name} is {observed_text(observed)}",
        )
    if probe.aspect in _IN_WORDS:
        asked = _IN_WORDS[probe.aspect].format(name=name, dim=probe.dim)
    else:
        asked = probe_source(probe, name, names)
    return (
        f"{asked} is {describe(failure.right, expected)}",
        f"{asked} is {observed_text(observed)}",
    )


def whole_error(failure: Failure) -> str:
    """Nothing, if its first line is all of it."""
    result = failure.snapshot.result
    if type(result) is not Raised:
        return ""
    text = (result.whole or result.message).strip()
    return f"{result.type}: {text}" if "\n" in text or (text and result.whole) else ""


def elements(failure: Failure, names: Sequence[str]) -> list[WrongElement]:
    wrong = failure.mismatch.elements
    if wrong is None:
        return []
    dtype, found = wrong.view.dtype, []
    for position in wrong.positions[:_ELEMENTS]:
        observed = wrong.seen(position)
        expected = broken_part(wrong.allowed(failure.right, position), observed)
        expected = expected.centre if isinstance(expected, Witnessed) else expected
        bits = [] if isinstance(expected, Loose) else _bits(dtype, expected)
        where = _place(failure, wrong.view.shape, names, position)
        found.append(
            WrongElement(
                where, repr(expected), repr(observed), bits, _bits(dtype, observed), _fields(dtype)
            )
        )
    return found


def _place(failure: Failure, shape: layout.Shape, names: Sequence[str], position: int) -> str:
    variable, name = failure.mismatch.variable, _subject(failure, names)
    if variable < len(failure.case.inputs):
        tensor = failure.right.tensor(variable)
        if not (tensor.is_contiguous and tensor.offset == 0 and tensor.numel == shape[0]):
            return f"storage of {name}, element {position}"
        shape = tensor.shape
    return f"{name}{list(layout.unravel(position, shape))}" if shape else name


def _bits(dtype: DType, element: Number) -> list[str]:
    data = dtype.pack(element)
    size = dtype.size // 2 if dtype.is_complex else dtype.size
    return [data[start : start + size][::-1].hex() for start in range(0, len(data), size)]


def _fields(dtype: DType) -> list[int]:
    if not dtype.is_inexact:
        return [8 * dtype.size]
    return [dtype.form.sign_bits, dtype.form.exponent_bits, dtype.form.mantissa_bits]


def storage_picture(failure: Failure) -> list[Slot]:
    """The elements around the first wrong one, if a write strayed or was missed."""
    wrong = failure.mismatch.elements
    if wrong is None or wrong.view.storage >= len(failure.before.storages):
        return []
    view = wrong.view
    first = max(wrong.positions[0] - _SLOTS // 2, 0)
    held = buffers.length(failure.before.storages[view.storage].data) // view.dtype.size
    positions = [
        at for at in range(first, min(first + _SLOTS, view.numel)) if view.offsets[at] < held
    ]
    was_written = written_test(failure.right, view)
    slots = [
        Slot(
            offset=view.offsets[at],
            before=repr(wrong.allowed(failure.before, at)),
            expected=repr(wrong.allowed(failure.right, at)),
            observed=repr(wrong.seen(at)),
            written=was_written(view.offsets[at]),
            wrong=at in wrong.positions,
        )
        for at in positions
    ]
    misplaced = any(
        slot.wrong and (not slot.written or slot.observed == slot.before) for slot in slots
    )
    return slots if misplaced and view.numel > 1 else []
