"""Sorts a run's new failures into findings. The smallest is examined first, whoever met it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from zerodim.conformance.conditions.narrowing import as_seen
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.failures import PackedFailure
from zerodim.conformance.triage.findings import bare_finding, describe
from zerodim.conformance.triage.inner_calls import inner_call
from zerodim.conformance.triage.probing import condition_of
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reports.clusters import distinct
from zerodim.reports.columns import reach_of
from zerodim.reports.conditions import Condition, meets
from zerodim.reports.results import FATAL, Finding, Notice, Outcome, Reach, Symptom

RunnerOf = Callable[[str], Runner | None]
"""Opens a target by its name, if that can be done here."""

_MOST_EXAMINED = 400
"""For each target. Any further failures are described as they were seen."""


class Triage:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._smallest: dict[tuple[object, ...], PackedFailure] = {}
        self._reach: dict[tuple[object, ...], list[Reach]] = defaultdict(list)
        self._waiting: list[tuple[object, ...]] = []
        self.examined: list[Finding] = []
        """The findings whose conditions have been found, without their counts."""

    def add(self, failures: Iterable[PackedFailure]) -> None:
        for failure in failures:
            key = failure.key
            if key not in self._smallest:
                self._waiting.append(key)
            self._smallest[key] = min(self._smallest.get(key, failure), failure, key=_order)
            self._reach[key] = reach_of([*self._reach[key], failure.reach])

    def examine(self, runner_of: RunnerOf) -> list[Finding]:
        """Makes a finding for each failure that belongs to none yet, and returns those."""
        waiting = sorted((self._smallest[key] for key in self._waiting), key=_order)
        self._waiting, before = [], len(self.examined)
        for failure in waiting:
            target = failure.cell.target
            is_costly = failure.signature.symptom == Symptom.HANG or failure.is_stray
            if is_costly or len(self._examined_on(target)) >= _MOST_EXAMINED:
                continue
            # Shrinking can arrive at another cause. The next try may then not shrink into that.
            for shrinks in (True, True, False):
                if self._place_of(failure) is None and (runner := runner_of(target)):
                    self.examined.append(self._examine(failure, runner, shrinks))
        return self.examined[before:]

    def _examined_on(self, target: str) -> list[Finding]:
        return [finding for finding in self.examined if finding.target == target]

    def _place_of(self, failure: PackedFailure) -> int | None:
        for place, finding in enumerate(self.examined):
            if finding.target == failure.cell.target and failure.signature.belongs_to(finding):
                return place
        return None

    def _examine(self, packed: PackedFailure, runner: Runner, shrinks: bool) -> Finding:
        symptom, way = packed.signature.symptom, packed.signature.ways[0]
        earlier = self._examined_on(packed.cell.target)

        def is_same(candidate: Failure) -> bool:
            signature = runner.classify(candidate).signature
            if signature is None or any(map(signature.belongs_to, earlier)):
                return False
            return signature.fits(symptom, way, {})

        budget = runner.target.shrinks_new if shrinks else 0
        failure = shrunk(runner, packed.judged_by(runner.judge), is_same, budget)
        suspected = {
            other.signature.traits["ops"]
            for other in self._smallest.values()
            if other.facts == packed.facts and other.signature.fits(symptom, way, {})
        }
        alike = [other.condition for other in earlier if (other.kind, other.way) == (symptom, way)]
        condition = condition_of(runner, failure, way, suspected, alike)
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
        """Failures that have not been examined make one finding for each rule and way."""
        explained: dict[int, list[PackedFailure]] = defaultdict(list)
        rest: dict[tuple[str, ...], list[PackedFailure]] = defaultdict(list)
        for failure in sorted(self._smallest.values(), key=_order):
            if self._is_forgiven(failure):
                continue
            if (place := self._place_of(failure)) is not None:
                explained[place].append(failure)
            else:
                id_prefix = "" if failure.is_stray else failure.signature.id_prefix
                rest[failure.cell.target, id_prefix, failure.signature.ways[0]].append(failure)
        found = []
        for place, group in explained.items():
            finding = self.examined[place]
            if not finding.case:
                finding = self._as_seen(group[0], finding.way, finding.condition)
            found.append(self._counted(finding, group))
        for (_, _, way), group in rest.items():
            condition = as_seen([failure.signature.traits for failure in group])
            if group[0].is_stray:
                condition = {"ops": condition["ops"]}
            found.append(self._counted(self._as_seen(group[0], way, condition), group))
        return distinct(found)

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


def _order(failure: PackedFailure) -> tuple[object, ...]:
    return failure.signature.alternative is not None, failure.rank, failure.cell
