"""Bounds what crashes and hangs may cost a cell, since each needs a new process or a long wait."""

from collections import Counter

from zerodim.conformance.executor.protocol import Died
from zerodim.conformance.judge.verdict import Verdict
from zerodim.reference.case import Case, TensorInput, rewrite_steps
from zerodim.reports.results import Outcome, Symptom

MOST_NEW = 3
_MOST_ALIKE = 2
_BASELINED_BUDGET = 60
_COST = {Symptom.CRASH: 1, Symptom.HANG: 10}


class CrashBudget:
    """A few new deaths stop a cell. After others it skips only their look-alikes."""

    def __init__(self, accepts_new: bool = False) -> None:
        self.skipped: Counter[str] = Counter()
        self._accepts_new = accepts_new
        self._new = 0
        self._spent = 0
        self._fatal: Counter[str] = Counter()
        self._survivors: list[Case] = []
        self._survived: set[str] = set()

    @property
    def is_spent(self) -> bool:
        return self._new >= MOST_NEW or self._spent >= _BASELINED_BUDGET

    def note(self, case: Case, verdict: Verdict, outcome: Outcome) -> bool:
        """Whether the case died in a way that no twin predicts."""
        cost = verdict.outcome == Outcome.NEW and _COST.get(verdict.failures[-1].mismatch.kind)
        if not cost:
            # Most cells have no death, so outlines are only worked out once there is one.
            if len(self._survivors) < 4096:
                self._survivors.append(case)
            return False
        if outcome == Outcome.NEW and not self._accepts_new:
            # A hang that has been confirmed took two long waits.
            death = verdict.failures[-1].snapshot.result
            self._new += 1 if type(death) is Died and death.is_stray else cost
        else:
            self._spent += cost
            self._fatal[_outline(case)] += 1
        return True

    def worth_running(self, cases: list[Case]) -> list[Case]:
        kept: list[Case]
        if self._new >= MOST_NEW:
            kept, reason = [], f"this operation and dtype had a hang, or {MOST_NEW} crashes"
        elif self._spent >= _BASELINED_BUDGET:
            kept, reason = [], "there were too many known or baselined crashes or hangs"
        elif self._fatal:
            self._survived.update(map(_outline, self._survivors))
            self._survivors.clear()
            doomed = {key for key, count in self._fatal.items() if count >= _MOST_ALIKE}
            doomed -= self._survived
            kept = [case for case in cases if _outline(case) not in doomed]
            reason = "like cases that end in a known or baselined crash or hang"
        else:
            return cases
        if len(kept) < len(cases):
            self.skipped[reason] += len(cases) - len(kept)
        return kept


def _outline(case: Case) -> str:
    """The calls, the types of their arguments, and roughly the inputs' shapes."""
    steps = rewrite_steps(case.steps, lambda leaf: type(leaf).__name__)
    inputs = [
        (len(given.shape), 0 in given.shape) if type(given) is TensorInput else type(given).__name__
        for given in case.inputs
    ]
    return repr((steps, inputs))
