"""Which faults an earlier case may have caused, on a target that keeps state between cases."""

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

    def suspects(self, fault: Failure) -> bool:
        """Whether the fault only counts if it recurs in a fresh process."""
        if fault.mismatch.kind == Symptom.INTERNAL_ASSERTION:
            # A scalar that cannot be hashed stays in a cache, and asserts again when evicted.
            return not (_has_unhashable(fault) and _signature(fault) in self._recurred)
        # After another case's `x / y`, `y / x` can give that quotient.
        return bool(fault.mismatch.elements) or "ZeroDivision" in str(fault.snapshot.result)

    def note_recurrence(self, fault: Failure) -> None:
        if fault.mismatch.kind == Symptom.INTERNAL_ASSERTION:
            self._recurred.add(_signature(fault))


def _signature(fault: Failure) -> tuple[str, Result]:
    return fault.right.operation, fault.snapshot.result


def _has_unhashable(fault: Failure) -> bool:
    values = fault.right.variables
    return any(type(value) is Tensor and value.dtype in _UNHASHABLE for value in values)
