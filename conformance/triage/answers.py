"""What a failure gave, in the terms in which failures of two operations are compared."""

from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.operators.declaring import HANDWRITTEN
from zerodim.reports.causes import WrongAnswer

_FAMILIES = {form.op.name: form.op.family for form in HANDWRITTEN.values()}


def family_of(op: str) -> str:
    return _FAMILIES.get(op, "")


def answer_of(failure: Failure, op: str) -> WrongAnswer:
    mismatch, marks = failure.mismatch, set[object]()
    if wrong := mismatch.elements:
        first = wrong.positions[0]
        marks.add(repr((wrong.allowed(failure.right, first), wrong.seen(first))))
        # What a skipped write leaves is arbitrary, so only the places can tell.
        if len(wrong.positions) < wrong.view.numel:
            marks.add((wrong.view.numel, first, len(wrong.positions)))
    elif mismatch.variable >= 0:
        marks.add(repr((mismatch.expected, mismatch.observed)))
    return WrongAnswer(op, family_of(op), frozenset(marks))
