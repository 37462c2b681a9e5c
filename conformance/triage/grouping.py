"""Sorts a run's new failures into findings. The smallest is examined first, whoever met it."""

import math
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from zerodim.conformance.conditions.narrowing import as_seen
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.plan.options import Options
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.examination import Cause, Examination, Task, described
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.conformance.triage.pool import InProcess, Pool
from zerodim.reference.errors import CannotFinish
from zerodim.reports.causes import origin_of
from zerodim.reports.clusters import distinct
from zerodim.reports.columns import reach_of
from zerodim.reports.conditions import Condition
from zerodim.reports.results import Finding, Notice, Reach, Symptom

_MOST_EXAMINED = 400
"""For each target. Any further failures are described as they were seen."""
_MOST_TRIES = 3
_LEAST_SECONDS = 30
_FOR_CONDITIONS, _FOR_SHRINKING, _FOR_ENDING = 0.65, 0.8, 0.85
"""How much of the time may have passed when each stage ends. The rest is for repros and reports."""

Key = tuple[object, ...]
Group = tuple[str, str, str, str]
"""Failures that have not been examined make one finding for each target, rule, way and origin."""


def allowance(searched: float) -> float:
    """The seconds that triage may take, after a search of so many."""
    least = os.environ.get("ZERODIM_TRIAGE_SECONDS", "")
    return max(int(least) if least.isdecimal() else _LEAST_SECONDS, 2 * searched)


class Triage:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._smallest: dict[Key, PackedFailure] = {}
        self._reach: dict[Key, list[Reach]] = defaultdict(list)
        self._waiting: dict[Key, PackedFailure] = {}
        self._ahead: dict[Key, tuple[Task, Examination]] = {}
        """Examined before their turn."""
        self._tries: Counter[Key] = Counter()
        self.examined: list[Finding] = []
        """The findings whose conditions have been found, without their counts."""
        self._shrunk: dict[Key, Examination] = {}

    def add(self, failures: Iterable[PackedFailure]) -> None:
        for failure in failures:
            key = failure.key
            if key not in self._smallest and not _is_costly(failure):
                self._waiting[key] = failure
            self._smallest[key] = min(self._smallest.get(key, failure), failure, key=_order)
            self._reach[key] = reach_of([*self._reach[key], failure.reach])

    @property
    def waiting(self) -> int:
        """How many failures belong to no finding yet."""
        return len(self._waiting)

    @property
    def can_be_shared(self) -> bool:
        """Whether a second process would have anything to examine."""
        return len({_group_of(failure) for failure in self._waiting.values()}) > 1

    def examine(
        self,
        pool: InProcess | Pool,
        seconds: float = math.inf,
        on_progress: Callable[[], object] = lambda: None,
    ) -> list[Finding]:
        """Makes a finding for each failure that belongs to none yet, and returns those.

        Idle processes work ahead. Their findings are taken in turn, and only if those that came
        between have no bearing on them, so the result is what one process would give.
        What there is no time for is only shrunk, and at the worst reported as it was seen.
        """
        before, started = len(self.examined), time.monotonic()
        waiting = sorted((self._smallest[key] for key in self._waiting), key=_order)
        self._waiting = {one.key: one for one in waiting if self._place_of(one) is None}
        deadlines = [started + share * seconds for share in (_FOR_CONDITIONS, _FOR_SHRINKING)]
        while self._waiting:
            while len(pool.running) < pool.size and (task := self._next(pool, *deadlines)):
                pool.start(task)
            on_progress()
            if not (pool.running and (done := pool.next_done(started + _FOR_ENDING * seconds))):
                break
            self._take(*done)
        # These have not had their turn, but each condition is sound.
        for key in list(self._waiting):
            if key in self._waiting and key in self._ahead:
                self._accept(self._ahead[key][1].finding)
        errors = [self._shrunk[key].error for key in self._waiting if key in self._shrunk]
        self._waiting, self._ahead = {}, {}
        if error := next(filter(None, errors), ""):
            raise CannotFinish(error)
        return self.examined[before:]

    def _next(self, pool: InProcess | Pool, to_vary: float, to_shrink: float) -> Task | None:
        """The smallest failure that no finding, made or in the making, is likely to explain."""
        now, busy = time.monotonic(), {_group_of(task.failure) for task in pool.running}
        counts, ahead = Counter(finding.target for finding in self.examined), list[Finding]()
        for key, failure in self._waiting.items() if now < to_shrink else ():
            target, group = failure.cell.target, _group_of(failure)
            varies = now < to_vary and counts[target] < _MOST_EXAMINED
            if key in self._ahead:
                ahead.append(self._ahead[key][1].finding)
            elif key in self._shrunk or not pool.can_open(target):
                busy.add(group)
            elif group not in busy and not any(_explains(finding, failure) for finding in ahead):
                return Task(
                    failure,
                    earlier=_causes([*self.examined, *ahead], target),
                    suspected=self._suspected(failure) if varies else set(),
                    # Shrinking can arrive at another cause. The last try therefore does none.
                    shrinks=self._tries[key] < _MOST_TRIES - 1,
                    varies=varies,
                    deadline=to_vary if varies else to_shrink,
                )
        return None

    def _suspected(self, failure: PackedFailure) -> set[str]:
        symptom, way = failure.signature.symptom, failure.signature.ways[0]
        ops = {
            other.signature.traits["ops"]
            for other in self._smallest.values()
            if other.signature.fits(symptom, way, {}) and other.facts == failure.facts
        }
        # Two operators of a user have no code in common that zerodim knows of.
        return set() if "::" in failure.cell.op else {op for op in ops if "::" not in op}

    def _take(self, task: Task, examination: Examination) -> None:
        if examination.finding.examined:
            self._ahead[task.failure.key] = task, examination
        else:
            self._shrunk[task.failure.key] = examination
        while (key := next(iter(self._waiting), None)) in self._ahead:
            task, examination = self._ahead.pop(key)
            causes = _causes(self.examined, task.failure.cell.target)
            missed = [cause for cause in causes if cause not in task.earlier]
            dropped = [cause for cause in task.earlier if cause not in causes]
            if not any(map(examination.depends_on, missed + dropped)):
                self._tries[key] += 1
                if self._tries[key] == _MOST_TRIES:
                    del self._waiting[key]
                self._accept(examination.finding)

    def _accept(self, finding: Finding) -> None:
        self.examined.append(finding)
        waiting = self._waiting.items()
        self._waiting = {key: one for key, one in waiting if not _explains(finding, one)}

    def _place_of(self, failure: PackedFailure) -> int | None:
        places = enumerate(self.examined)
        return next((place for place, finding in places if _explains(finding, failure)), None)

    def findings(self) -> list[Finding]:
        explained: dict[int, list[PackedFailure]] = defaultdict(list)
        rest: dict[Group, list[PackedFailure]] = defaultdict(list)
        for failure in sorted(self._smallest.values(), key=_order):
            if self._is_forgiven(failure):
                continue
            if (place := self._place_of(failure)) is not None:
                explained[place].append(failure)
            else:
                rest[_group_of(failure)].append(failure)
        found = []
        for place, group in explained.items():
            finding = self.examined[place]
            if not finding.case:
                finding = self._as_seen(group[0], finding.way, finding.condition)
            found.append(self._counted(finding, group))
        found += (self._counted(self._unexamined(group), group) for group in rest.values())
        return distinct(found)

    def _unexamined(self, group: Sequence[PackedFailure]) -> Finding:
        first, seen = group[0], [failure.signature.traits for failure in group]
        way = first.signature.ways[0]
        if first.is_stray:
            finding = self._as_seen(first, way, {"ops": as_seen(seen)["ops"]})
        elif first.key in self._shrunk:
            finding, traits, *_ = self._shrunk[first.key]
            finding = replace(finding, condition=as_seen([*seen, traits]))
        else:
            finding = self._as_seen(first, way, as_seen(seen))
        return replace(finding, examined=False)

    def _as_seen(self, packed: PackedFailure, way: str, condition: Condition) -> Finding:
        failure = packed.judged_by(Judge(target_of(packed.facts)))
        return described(packed, failure, way, condition, self._options)

    def _counted(self, finding: Finding, group: Sequence[PackedFailure]) -> Finding:
        reach = reach_of(part for failure in group for part in self._reach[failure.key])
        return replace(finding, count=sum(part.count for part in reach), reach=reach)

    def _is_forgiven(self, failure: PackedFailure) -> bool:
        """One stray death may be the machine's doing."""
        if not failure.is_stray:
            return False
        strays = (other for other in self._smallest.values() if other.is_stray)
        own = (stray for stray in strays if stray.facts == failure.facts)
        return sum(part.count for stray in own for part in self._reach[stray.key]) < 2

    def notices(self) -> list[Notice]:
        return [
            Notice(
                kind="stray-death",
                subject=f"{failure.cell.op}[{failure.cell.dtype}]",
                target=failure.cell.target,
                text=f"a {failure.signature.ways[0]}. A second would have been a finding.",
            )
            for failure in filter(self._is_forgiven, self._smallest.values())
        ]


def _explains(finding: Finding, failure: PackedFailure) -> bool:
    return finding.target == failure.cell.target and failure.signature.belongs_to(finding)


def _causes(findings: Iterable[Finding], target: str) -> list[Cause]:
    own = (finding for finding in findings if finding.target == target)
    return [Cause(finding.kind, finding.way, finding.condition) for finding in own]


def _is_costly(failure: PackedFailure) -> bool:
    return failure.signature.symptom == Symptom.HANG or failure.is_stray


def _group_of(failure: PackedFailure) -> Group:
    id_prefix, symptom, (way, *_), traits, *_ = failure.signature
    if failure.is_stray:
        return failure.cell.target, "", way, ""
    return failure.cell.target, id_prefix, way, origin_of(symptom, traits["ops"])


def _order(failure: PackedFailure) -> tuple[object, ...]:
    return failure.signature.alternative is not None, failure.rank, failure.cell
