"""Decides whether a failure is known, baselined or new. Nothing else excuses one."""

from typing import NamedTuple

from zerodim.conformance.conditions.missed_errors import unchecked_ends
from zerodim.conformance.conditions.signatures import signature_of
from zerodim.conformance.conditions.wrong_results import errors_in, has_stray_writes
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import Pattern, patterns_of
from zerodim.conformance.stored.baseline import Baseline
from zerodim.reports.causes import FailureSignature
from zerodim.reports.conditions import allows, meets
from zerodim.reports.results import Outcome, Symptom


class Classified(NamedTuple):
    status: Outcome
    names: tuple[str, ...] = ()
    """Of the known defects, or of the baseline's entry."""
    pattern: Pattern | None = None
    """The defect's pattern, or the entry, that covers it."""
    signature: FailureSignature | None = None
    """Only a new failure has one."""


def classify(failure: Failure, judge: Judge, baseline: Baseline) -> Classified:
    if failure.deviations:
        return Classified(Outcome.KNOWN, failure.deviations)
    signature = signature_of(failure.case, failure, judge)
    if entry := baseline.covering(signature):
        return Classified(Outcome.BASELINED, (entry.name,), entry)
    for deviation, pattern in patterns_of(judge.facts.target, judge.facts.torch):
        if not signature.fits(pattern.symptom, pattern.way, pattern.condition, directly=True):
            continue
        if pattern.symptom == Symptom.MISSING_ERROR:
            is_covered = _lacks_only_the_check(pattern, failure, judge, signature)
        else:
            is_covered = _gives_no_more(pattern, failure)
        if is_covered:
            return Classified(Outcome.KNOWN, (deviation.id,), pattern)
    if stage := failure.snapshot.inherited:
        # PyTorch's front end was seen to give the same outcome without the backend.
        return Classified(Outcome.KNOWN, (f"{signature.symptom}-in-{stage.replace('_', '-')}",))
    return Classified(Outcome.NEW, signature=signature)


def _gives_no_more(pattern: Pattern, failure: Failure) -> bool:
    if not pattern.gives:
        return not has_stray_writes(failure)
    return any(
        all(allows("gives", pattern.gives, error) for error in errors_in(seen))
        for seen in (failure, failure.underlying)
        if seen and seen.mismatch.kind == pattern.symptom
    )


def _lacks_only_the_check(
    pattern: Pattern, failure: Failure, judge: Judge, signature: FailureSignature
) -> bool:
    gives = list(pattern.gives)
    # The call may have a known wrong result as well.
    for _, other in patterns_of(judge.facts.target, judge.facts.torch):
        if other.symptom != Symptom.MISSING_ERROR and meets(signature.traits, other.condition):
            gives += other.gives
    for end in unchecked_ends(failure, judge, gives):
        errors = errors_in(failure._replace(right=end))
        if all(gives and allows("gives", gives, error) for error in errors):
            return True
    return False
