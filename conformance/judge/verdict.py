"""What the judge says of a case."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from zerodim.conformance.executor.protocol import (
    Died,
    NotRun,
    Observation,
    Obstacle,
    Raised,
    Snapshot,
    WitnessResult,
)
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.reference.case import Case, Step
from zerodim.reference.machine import Machine
from zerodim.reference.rules import CLEAN_REFUSAL, NO_CRASH, UNTOUCHED, Rule
from zerodim.reference.semantics.devices import RUN_TIME_FACT
from zerodim.reports.results import Basis, Outcome, Symptom

BROKEN_BY = {
    Symptom.CRASH: NO_CRASH,
    Symptom.HANG: NO_CRASH,
    Symptom.INTERNAL_ASSERTION: CLEAN_REFUSAL,
    Symptom.STRAY_WRITE: UNTOUCHED,
    Symptom.WRONG_DEVICE: RUN_TIME_FACT,
}
"""The symptoms that break a rule of their own, whatever the operation."""


class Failure(NamedTuple):
    """A snapshot that the reference does not allow."""

    case: Case
    mismatch: Mismatch
    snapshot: Snapshot
    before: Machine
    right: Machine
    rule: Rule
    deviations: tuple[str, ...] = ()
    """The smallest set that predicts the observation; empty if none does."""
    underlying: "Failure | None" = None
    """What else is wrong, where a latitude or a deviation would excuse this mismatch."""

    @property
    def step(self) -> Step:
        return self.case.steps[self.snapshot.step]

    @property
    def case_so_far(self) -> Case:
        """Without the steps after the wrong one."""
        return self.case._replace(steps=self.case.steps[: self.snapshot.step + 1])

    @property
    def is_stray(self) -> bool:
        return type(self.snapshot.result) is Died and self.snapshot.result.is_stray


class Verdict(NamedTuple):
    outcome: Outcome
    failures: Sequence[Failure] = ()
    """Those that deviations explain, and last the new one, if the outcome is `new`."""
    rules: Iterable[Rule] = ()
    reason: str = ""
    """For people: why the case is unsupported or was not run."""
    obstacle: Obstacle | None = None
    witnesses: tuple[WitnessResult, ...] = ()
    """The results of witnesses that the verdict rests on."""
    basis: Basis | None = None
    """What a pass has seen to be right."""


def has_returned(observation: Observation) -> bool:
    if isinstance(observation, NotRun):
        return False
    return type(observation[-1].result) not in (Raised, Died)
