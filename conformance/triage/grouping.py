"""Sorts a run's new failures into findings. The smallest is examined first, whoever met it."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from zerodim.conformance.conditions.narrowing import as_seen
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.conformance.triage.findings import bare_finding, describe
from zerodim.conformance.triage.inner_calls import inner_call
from zerodim.conformance.triage.probing import OutOfTime, condition_of
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reports.causes import origin_of
from zerodim.reports.clusters import distinct
from zerodim.reports.columns import reach_of
from zerodim.reports.conditions import Condition, Traits, meets
from zerodim.reports.results import FATAL, Finding, Notice, Outcome, Reach, Symptom

RunnerOf = Callable[[str], Runner | None]
"""Opens a target by its name, if that can be done here."""

_MOST_EXAMINED = 400
"""For each target. Any further failures are described as they were seen."""
_LEAST_SECONDS = 30
_FOR_CONDITIONS, _FOR_SHRINKING = 0.65, 0.8
"""How much of the time may have passed when each stage ends. The rest is for repros and reports."""

Group = tuple[str, str, str, str]
"""Failures that have not been examined make one finding for each target, rule, way and origin."""


def allowance(searched: float) -> float:
    """The seconds that triage may take, after a search of so many."""
    least = os.environ.get("ZERODIM_TRIAGE_SECONDS", "")
    return max(int(least) if least.isdecimal() else _LEAST_SECONDS, 2 * searched)


class Triage:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._smallest: dict[tuple[object, ...], PackedFailure] = {}
        self._reach: dict[tuple[object, ...], list[Reach]] = defaultdict(list)
        self._waiting: list[tuple[object, ...]] = []
        self.examined: list[Finding] = []
        """The findings whose conditions have been found, without their counts."""
        self._shrunk: dict[Group, tuple[Failure, Traits]] = {}

    def add(self, failures: Iterable[PackedFailure]) -> None:
        for failure in failures:
            key = failure.key
            if key not in self._smallest:
                self._waiting.append(key)
            self._smallest[key] = min(self._smallest.get(key, failure), failure, key=_order)
            self._reach[key] = reach_of([*self._reach[key], failure.reach])

    def examine(
        self,
        runner_of: RunnerOf,
        seconds: float = math.inf,
        on_progress: Callable[[], object] = lambda: None,
    ) -> list[Finding]:
        """Makes a finding for each failure that belongs to none yet, and returns those.

        What there is no time for is only shrunk, and at the worst reported as it was seen.
        """
        waiting = sorted((self._smallest[key] for key in self._waiting), key=_order)
        waiting = [failure for failure in waiting if not _is_costly(failure)]
        self._waiting, before, started = [], len(self.examined), time.monotonic()
        with suppress(OutOfTime):
            for failure in waiting:
                if len(self._examined_on(failure.cell.target)) < _MOST_EXAMINED:
                    self._place(failure, runner_of, started + _FOR_CONDITIONS * seconds)
                    on_progress()
        deadline = started + _FOR_SHRINKING * seconds
        for failure in takewhile(lambda _: time.monotonic() < deadline, waiting):
            is_due = _group_of(failure) not in self._shrunk and self._place_of(failure) is None
            if is_due and (runner := runner_of(failure.cell.target)):
                self._shrink(failure, runner, runner.target.shrinks_new, deadline)
        return self.examined[before:]

    def _place(self, failure: PackedFailure, runner_of: RunnerOf, deadline: float) -> None:
        # Shrinking can arrive at another cause. The next try may then not shrink into that.
        for shrinks in (True, True, False):
            if time.monotonic() >= deadline:
                raise OutOfTime
            if self._place_of(failure) is None and (runner := runner_of(failure.cell.target)):
                self.examined.append(self._examine(failure, runner, shrinks, deadline))

    def _examined_on(self, target: str) -> list[Finding]:
        return [finding for finding in self.examined if finding.target == target]

    def _place_of(self, failure: PackedFailure) -> int | None:
        for place, finding in enumerate(self.examined):
            if finding.target == failure.cell.target and failure.signature.belongs_to(finding):
                return place
        return None

    def _shrink(
        self, packed: PackedFailure, runner: Runner, tries: int, deadline: float
    ) -> Failure:
        symptom, way = packed.signature.symptom, packed.signature.ways[0]
        earlier = self._examined_on(packed.cell.target)

        def is_same(candidate: Failure) -> bool:
            signature = runner.classify(candidate).signature
            if signature is None or any(map(signature.belongs_to, earlier)):
                return False
            return signature.fits(symptom, way, {})

        failure = shrunk(runner, packed.judged_by(runner.judge), is_same, tries, deadline)
        signature = runner.classify(failure).signature or packed.signature
        self._shrunk[_group_of(packed)] = failure, signature.traits
        return failure

    def _examine(
        self, packed: PackedFailure, runner: Runner, shrinks: bool, deadline: float
    ) -> Finding:
        symptom, way = packed.signature.symptom, packed.signature.ways[0]
        earlier = self._examined_on(packed.cell.target)
        failure = self._shrink(
            packed, runner, runner.target.shrinks_new if shrinks else 0, deadline
        )
        suspected = {
            other.signature.traits["ops"]
            for other in self._smallest.values()
            if other.facts == packed.facts and other.signature.fits(symptom, way, {})
        }
        # Two operators of a user have no code in common that zerodim knows of.
        is_users = "::" in packed.cell.op
        suspected = set() if is_users else {op for op in suspected if "::" not in op}
        alike = [other.condition for other in earlier if (other.kind, other.way) == (symptom, way)]
        condition = condition_of(runner, failure, way, suspected, alike, deadline)
        del self._shrunk[_group_of(packed)]
        finding = self._described(packed, failure, way, condition)
        inner = inner_call(runner, failure)
        finding.inner_call = {} if meets(inner, condition) else inner
        finding.eager_cpu = runner.on_eager_cpu(failure)
        finding.stage = runner.first_wrong_stage(failure, finding.eager_cpu)
        if symptom not in FATAL:
            finding.output = runner.executor.printed_by(failure.case)
        return finding

    def _described(
        self, packed: PackedFailure, failure: Failure, way: str, condition: Condition
    ) -> Finding:
        finding = bare_finding(
            packed.signature.id_prefix, Outcome.NEW, packed.cell, packed.facts, failure
        )
        finding.way, finding.condition, finding.rank = way, condition, packed.rank
        describe(finding, failure, target_of(packed.facts), self._options)
        return finding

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
        elif _group_of(first) in self._shrunk:
            failure, traits = self._shrunk[_group_of(first)]
            finding = self._described(first, failure, way, as_seen([*seen, traits]))
        else:
            finding = self._as_seen(first, way, as_seen(seen))
        return replace(finding, examined=False)

    def _as_seen(self, packed: PackedFailure, way: str, condition: Condition) -> Finding:
        failure = packed.judged_by(Judge(target_of(packed.facts)))
        return self._described(packed, failure, way, condition)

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


def _is_costly(failure: PackedFailure) -> bool:
    return failure.signature.symptom == Symptom.HANG or failure.is_stray


def _group_of(failure: PackedFailure) -> Group:
    id_prefix, symptom, (way, *_), traits, *_ = failure.signature
    if failure.is_stray:
        return failure.cell.target, "", way, ""
    return failure.cell.target, id_prefix, way, origin_of(symptom, traits["ops"])


def _order(failure: PackedFailure) -> tuple[object, ...]:
    return failure.signature.alternative is not None, failure.rank, failure.cell
