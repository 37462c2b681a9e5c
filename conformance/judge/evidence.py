"""Sets expected against observed for one fault: as text, as bits and as a picture of storage."""

import re
from collections.abc import Sequence

from zerodim.conformance.executor.protocol import NotRun, Raised
from zerodim.conformance.judge.elements import element_at, written_test
from zerodim.conformance.judge.explanation import expectation, observed_text
from zerodim.conformance.judge.mismatch import WrongElements
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.allowed import Loose
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.semantics import buffers, layout, memory
from zerodim.reference.source.description import describe
from zerodim.reports.results import Element, Slot, Symptom

_ELEMENTS = 4
_SLOTS = 48
_PROBES = {
    r"(.+)\.dtype": r"the dtype of \1",
    r"tuple\((.+)\.shape\)": r"the shape of \1",
    r"(.+)\.device\.type": r"the device of \1",
    r"(.+)\.stride\((\d+)\)": r"stride \2 of \1",
    r"(.+)\.storage_offset\(\)": r"the storage offset of \1",
    r"(.+)\.untyped_storage\(\)\.nbytes\(\)": r"the size in bytes of \1's storage",
    r"\((.+?)\.untyped_storage.* == (.+?)\.untyped_storage.*": r"\1 shares its storage with \2",
}


def contrast(case: Case, fault: Failure, names: Sequence[str]) -> tuple[str, str]:
    """What was expected, and what was observed."""
    mismatch = fault.mismatch
    if type(fault.snapshot.result) is NotRun and fault.beneath and fault.beneath.mismatch.elements:
        expected, observed = contrast(case, fault.beneath, names)
        return expected, f"{fault.snapshot.result.reason}, with {observed}"
    if mismatch.elements:
        first = elements(case, fault, names)[0]
        more = len(mismatch.elements.positions) - 1
        others = f", and {more} more differ" if more else ""
        return f"{first.where} = {first.expected}", f"{first.where} = {first.observed}{others}"
    if mismatch.variable >= 0:
        is_result = mismatch.variable == len(case.inputs) + fault.snapshot.step
        asked = _in_words(mismatch.probe).format(
            "result" if is_result else names[mismatch.variable], names=names
        )
        if shared := re.fullmatch(r"(.+) shares its storage with (.+)", asked):
            both = f"{shared[1]} does not share its storage with {shared[2]}", asked
            return both[mismatch.expected], both[mismatch.observed]
        return (
            f"{asked} is {describe(fault.right, mismatch.expected)}",
            f"{asked} is {observed_text(mismatch.observed)}",
        )
    result = fault.snapshot.result
    observed = observed_text(result)
    if mismatch.kind == Symptom.MISSING_ERROR:
        observed = "raises nothing" + f", and gives {observed}" * (result is not None)
    return expectation(fault.right, case.steps[fault.snapshot.step]), observed


def _in_words(probe: str) -> str:
    for source, words in _PROBES.items():
        if match := re.fullmatch(source, probe):
            return match.expand(words)
    return probe


def whole_error(fault: Failure) -> str:
    """Nothing, if its first line is all of it."""
    result = fault.snapshot.result
    text = (result.whole or result.message).strip() if type(result) is Raised else ""
    return f"{result.type}: {text}" if "\n" in text or (text and result.whole) else ""


def elements(case: Case, fault: Failure, names: Sequence[str]) -> list[Element]:
    wrong = fault.mismatch.elements
    if wrong is None:
        return []
    view, dtype = wrong.view, wrong.view.dtype
    found = []
    for position in wrong.positions[:_ELEMENTS]:
        (expected,) = memory.expected(fault.right, view, [view.offsets[position]])
        observed = element_at(view, wrong.observed, position)
        bits = [] if isinstance(expected, Loose) else _bits(dtype, expected)
        where = _place(case, fault, names, position)
        found.append(
            Element(
                where, repr(expected), repr(observed), bits, _bits(dtype, observed), _fields(dtype)
            )
        )
    return found


def _place(case: Case, fault: Failure, names: Sequence[str], position: int) -> str:
    mismatch = fault.mismatch
    assert mismatch.elements is not None
    shape = mismatch.elements.view.shape
    name = mismatch.probe.format(names[mismatch.variable])
    if mismatch.variable == len(case.inputs) + fault.snapshot.step:
        name = mismatch.probe.format("result")
    elif mismatch.variable < len(case.inputs):
        tensor = fault.right.variables[mismatch.variable]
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


def storage_picture(fault: Failure) -> list[Slot]:
    """The elements around the first wrong one, if a write strayed or was missed."""
    wrong = fault.mismatch.elements
    if wrong is None or wrong.view.storage >= len(fault.before.storages):
        return []
    view = wrong.view
    first = max(wrong.positions[0] - _SLOTS // 2, 0)
    held = buffers.length(fault.before.storages[view.storage].data) // view.dtype.size
    positions = [
        at for at in range(first, min(first + _SLOTS, view.numel)) if view.offsets[at] < held
    ]
    slots = _slots(fault, wrong, positions)
    misplaced = any(
        slot.wrong and (not slot.written or slot.observed == slot.before) for slot in slots
    )
    return slots if misplaced and view.numel > 1 else []


def _slots(fault: Failure, wrong: WrongElements, positions: list[int]) -> list[Slot]:
    view = wrong.view
    offsets = [view.offsets[position] for position in positions]
    before, expected = (
        memory.expected(machine, view, offsets) for machine in (fault.before, fault.right)
    )
    was_written = written_test(fault.right, view)
    return [
        Slot(
            offset,
            repr(old),
            repr(new),
            repr(element_at(view, wrong.observed, position)),
            was_written(offset),
            position in wrong.positions,
        )
        for position, offset, old, new in zip(positions, offsets, before, expected, strict=True)
    ]
