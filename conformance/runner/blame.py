"""Finds the first stage, from eager PyTorch to a backend, that gives a wrong outcome."""

from zerodim.conformance.executor.protocol import Died, Raised
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.targets.catalogue import BUILT_IN
from zerodim.reference.allowed import identical

STAGE_NAMES = {name: kind.stage for name, kind in BUILT_IN.items() if kind.stage}
INHERITED = "{} gives the same wrong outcome by itself, before the backend has a say."


def shares(verdict: Verdict, failure: Failure) -> bool:
    """Whether another target's verdict on the same case has the same wrong outcome."""
    theirs = [*verdict.failures, *(other.underlying for other in verdict.failures)]
    return any(_are_the_same(other, failure) for other in theirs if other)


def _are_the_same(one: Failure, other: Failure) -> bool:
    if set(one.deviations) & set(other.deviations):
        return True
    own, theirs = one.mismatch.elements, other.mismatch.elements
    if not (own and theirs):
        return _outcome(one) == _outcome(other)
    if (one.mismatch.variable, own.positions) != (other.mismatch.variable, theirs.positions):
        return False
    return all(identical(own.seen(at), theirs.seen(at)) for at in own.positions)


def _outcome(failure: Failure) -> tuple[object, ...]:
    mismatch, result = failure.mismatch, failure.snapshot.result
    ending = result.type if type(result) is Raised else type(result) is Died and result.how
    return mismatch.kind, mismatch.variable, repr(mismatch.observed), ending
