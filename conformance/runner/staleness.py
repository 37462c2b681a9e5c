"""Which failures an earlier case may have caused, on a target that keeps state between cases."""

from zerodim.conformance.executor.protocol import Result
from zerodim.conformance.judge.verdict import Failure
from zerodim.reference.numeric.dtypes import BCOMPLEX32, COMPLEX32, FLOAT8
from zerodim.reference.tensor import Tensor
from zerodim.reports.results import Symptom

_UNHASHABLE = frozenset((COMPLEX32, BCOMPLEX32, *FLOAT8))


class Staleness:
    """For one batch of cases."""

    def __init__(self) -> None:
        self._recurred: set[tuple[str, Result]] = set()

    def suspects(self, failure: Failure) -> bool:
        """Whether the failure only counts if it recurs in a fresh process."""
        if failure.mismatch.kind == Symptom.INTERNAL_ASSERTION:
            # A scalar that cannot be hashed stays in a cache, and asserts again when evicted.
            return not (_has_unhashable(failure) and _signature(failure) in self._recurred)
        # After another case's `x / y`, `y / x` can give that quotient.
        return bool(failure.mismatch.elements) or "ZeroDivision" in str(failure.snapshot.result)

    def note_recurrence(self, failure: Failure) -> None:
        if failure.mismatch.kind == Symptom.INTERNAL_ASSERTION:
            self._recurred.add(_signature(failure))


def _signature(failure: Failure) -> tuple[str, Result]:
    return failure.right.operation, failure.snapshot.result


def _has_unhashable(failure: Failure) -> bool:
    values = failure.right.variables
    return any(type(value) is Tensor and value.dtype in _UNHASHABLE for value in values)
