"""Makes findings of compiled functions that differ from their own Python."""

import hashlib
import math

from zerodim.conformance.executor.protocol import Raised, SeenTensor, Snapshot
from zerodim.conformance.tracer.log import Compared, Difference, Shown
from zerodim.reference.allowed import identical
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.programs.choices import PASSES_ON
from zerodim.reference.semantics import layout
from zerodim.reports.results import Basis, Cell, Finding, Outcome, Reach, Symptom

FAMILY = "program"


def cell_for(compared: Compared) -> Cell:
    differs, facts = compared.difference is not None, compared.facts
    return Cell(
        target=facts.target,
        torch=facts.torch,
        op=compared.call,
        dtype=compared.dtype,
        counts={Outcome.NEW if differs else Outcome.PASS: 1},
        passes={} if differs else {Basis.AGREEMENT: 1},
        returned=not (compared.difference and type(compared.difference.seen) is Raised),
    )


def symptom_of(difference: Difference) -> Symptom:
    due, seen = difference.due, difference.seen
    if type(seen) is not Shown:
        return Symptom.SPURIOUS_ERROR
    if type(due) is not Shown:
        return Symptom.MISSING_ERROR
    if due.dtype != seen.dtype:
        return Symptom.WRONG_DTYPE
    return Symptom.WRONG_VALUE if due.shape == seen.shape else Symptom.WRONG_SHAPE


def finding_for(compared: Compared, difference: Difference) -> Finding:
    """It has no repro but the script, as the fault may lie in how the function's text was read."""
    kind, facts = symptom_of(difference), compared.facts
    # Without the call's outline, and so the same for every call of the function.
    digest = hashlib.sha256(compared.source.rpartition("\n")[0].encode()).hexdigest()[:6]
    return Finding(
        id=f"{FAMILY}.{kind}.{PASSES_ON.id}.{digest}@{facts.target}",
        status=Outcome.NEW,
        kind=kind,
        op=compared.call,
        dtype=compared.dtype,
        target=facts.target,
        torch=facts.torch,
        count=1,
        reach=[Reach(compared.call, compared.dtype, 1)],
        case=compared.source,
        title=f"{compared.call} changes what a function does",
        family=FAMILY,
        rule=PASSES_ON.id,
        expected=f"{_in_words(difference, difference.due)}, as without a compiler",
        observed=_in_words(difference, difference.seen),
        error=seen.whole or seen.message if type(seen := difference.seen) is Raised else "",
        eager_cpu="right",
        rank=[compared.number],
    )


def _in_words(difference: Difference, shown: Shown | Raised) -> str:
    if isinstance(shown, Raised):
        return f"it raises {shown.summary}"
    kind, path = symptom_of(difference), difference.path
    if kind == Symptom.WRONG_DTYPE:
        return f"{path} is of {shown.dtype}"
    if kind == Symptom.WRONG_SHAPE:
        return f"{path} has shape {shown.shape}"
    if kind != Symptom.WRONG_VALUE:
        return "it returns"
    strides = layout.contiguous_strides(shown.shape)
    index = [
        difference.position // step % size for size, step in zip(shown.shape, strides, strict=True)
    ]
    return f"{path}{index or ''} is {shown.element!r}"


def with_eagers_element(snapshot: Snapshot, difference: Difference) -> Snapshot | None:
    """A graph's snapshot, with eager's element in place of the one that differs from it."""
    due, seen = difference.due, difference.seen
    if type(due) is not Shown or type(seen) is not Shown or seen.dtype not in DTYPES:
        return None
    dtype, wanted, found = DTYPES[seen.dtype], due.element, seen.element
    start = difference.position * dtype.size

    def changed(output: object) -> SeenTensor | None:
        if type(output) is not SeenTensor or output[:2] != seen[:2] or None in (wanted, found):
            return None
        data = output.data
        if not isinstance(data, bytes) or len(data) != math.prod(seen.shape) * dtype.size:
            return None
        assert wanted is not None and found is not None
        if not identical(dtype.unpack(data[start : start + dtype.size]), found):
            return None
        return output._replace(data=data[:start] + dtype.pack(wanted) + data[start + dtype.size :])

    if last := changed(snapshot.result):
        return snapshot._replace(result=last)
    others = snapshot.others or {}
    found_at = ((at, other) for at, output in others.items() if (other := changed(output)))
    pair = next(found_at, None)
    return snapshot._replace(others={**others, pair[0]: pair[1]}) if pair else None
