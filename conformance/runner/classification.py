"""Decides whether a fault is known, baselined or new. Nothing else excuses one."""

from typing import NamedTuple

from zerodim.conformance.conditions.missed_errors import unchecked_ends
from zerodim.conformance.conditions.signatures import sign_of
from zerodim.conformance.conditions.wrong_results import errors_in, has_stray_writes
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import Pattern, patterns_of
from zerodim.conformance.stored.baseline import Baseline
from zerodim.reference.case import Case
from zerodim.reports.causes import Sign
from zerodim.reports.conditions import allows, meets
from zerodim.reports.results import Outcome, Symptom


class Classified(NamedTuple):
    status: Outcome
    names: tuple[str, ...] = ()
    """Of the known defects, or of the baseline's entry."""
    pattern: Pattern | None = None
    """The defect's pattern, or the entry, that covers it."""
    sign: Sign | None = None
    """Only a new fault has one."""


def classify(fault: Failure, judge: Judge, baseline: Baseline) -> Classified:
    if fault.deviations:
        return Classified(Outcome.KNOWN, fault.deviations)
    case = fault.case
    sign = sign_of(case, fault, judge)
    if entry := baseline.covering(sign):
        return Classified(Outcome.BASELINED, (entry.name,), entry)
    for deviation, pattern in patterns_of(judge.facts.target, judge.facts.torch):
        if not sign.fits(pattern.symptom, pattern.way, pattern.condition, directly=True):
            continue
        if pattern.symptom == Symptom.MISSING_ERROR:
            is_covered = _lacks_only_the_check(pattern, fault, judge, sign)
        else:
            is_covered = _gives_no_more(pattern, case, fault)
        if is_covered:
            return Classified(Outcome.KNOWN, (deviation.id,), pattern)
    if stage := fault.snapshot.inherited:
        # PyTorch's front end was seen to give the same outcome without the backend.
        return Classified(Outcome.KNOWN, (f"{sign.symptom}-in-{stage.replace('_', '-')}",))
    return Classified(Outcome.NEW, sign=sign)


def _gives_no_more(pattern: Pattern, case: Case, fault: Failure) -> bool:
    if not pattern.gives:
        return not has_stray_writes(fault)
    if fault.underlying and fault.mismatch.kind != pattern.symptom:
        fault = fault.underlying
    return all(allows("gives", pattern.gives, error) for error in errors_in(case, fault))


def _lacks_only_the_check(pattern: Pattern, fault: Failure, judge: Judge, sign: Sign) -> bool:
    gives = list(pattern.gives)
    # The call may have a known wrong result as well.
    for _, other in patterns_of(judge.facts.target, judge.facts.torch):
        if other.symptom != Symptom.MISSING_ERROR and meets(sign.traits, other.condition):
            gives += other.gives
    for end in unchecked_ends(fault, judge, gives):
        errors = errors_in(fault.case, fault._replace(right=end))
        if all(gives and allows("gives", gives, error) for error in errors):
            return True
    return False
