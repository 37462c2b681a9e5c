"""Sorts a run's new mismatches by cause. The least is examined first, whichever worker met it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from zerodim.conformance.conditions.narrowing import as_seen
from zerodim.conformance.conditions.signatures import Sign
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.plain_calls import plain_call
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Examiner
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.failures import Example, Identity, Sighting
from zerodim.conformance.triage.findings import bare_finding, describe, shrunk
from zerodim.conformance.triage.probing import condition_of
from zerodim.reference.case import Case
from zerodim.reports.causes import distinct
from zerodim.reports.columns import Place
from zerodim.reports.conditions import Condition
from zerodim.reports.results import FATAL, Finding, Notice, Outcome, Reach, Symptom

_MOST_CAUSES = 400
"""For each target. Any further mismatches are described as they were seen."""


def _fits(cause: Finding, sign: Sign) -> bool:
    return sign.fits(cause.kind, cause.way, cause.condition)


def _explains(cause: Finding, sighting: Sighting) -> bool:
    return cause.target == sighting.cell.target and _fits(cause, sighting.sign)


class Inquiry:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._least: dict[tuple[object, ...], Sighting] = {}
        self._reach: dict[tuple[object, ...], Counter[Place]] = defaultdict(Counter)
        self._unexamined: list[tuple[object, ...]] = []
        self.causes: list[Finding] = []
        """Without their counts."""

    def add(self, sightings: Iterable[Sighting]) -> None:
        for each in sightings:
            held = self._least.setdefault(key := each.key, each)
            self._unexamined += [key] * (held is each)
            self._least[key] = min(held, each, key=_order)
            self._reach[key][each.cell.op, each.cell.dtype] += each.count

    def examine(self, examiner_of: Callable[[str], Examiner | None]) -> list[Finding]:
        """Finds a cause for each mismatch that has none yet, and returns those."""
        waiting = sorted(map(self._least.__getitem__, self._unexamined), key=_order)
        self._unexamined, known = [], len(self.causes)
        for sighting in waiting:
            target = sighting.cell.target
            count = sum(cause.target == target for cause in self.causes)
            is_costly = sighting.sign.symptom == Symptom.HANG or sighting.is_stray
            # A smaller case can have another cause. Then the next try may not shrink into that.
            for shrinks in () if is_costly or count >= _MOST_CAUSES else (True, True, False):
                if not any(_explains(cause, sighting) for cause in self.causes):
                    examiner = examiner_of(target)
                    self.causes += [self._examined(sighting, examiner, shrinks)] if examiner else []
        return self.causes[known:]

    def _examined(self, sighting: Sighting, examiner: Examiner, shrinks: bool) -> Finding:
        own, judge = sighting.sign, examiner.judge
        way = own.ways[0]
        earlier = [cause for cause in self.causes if cause.target == sighting.cell.target]

        def is_same(case: Case, fault: Failure) -> bool:
            sign = examiner.classify(case, fault).sign
            if sign is None or any(_fits(cause, sign) for cause in earlier):
                return False
            return sign.fits(own.symptom, way, {})

        example = shrunk(
            examiner, _example(sighting, judge), is_same, examiner.target.shrinks_new * shrinks
        )
        suspected = {
            each.sign.traits["ops"]
            for each in self._least.values()
            if each.facts == sighting.facts and each.sign.fits(own.symptom, way, {})
        }
        alike = [
            cause.condition for cause in earlier if (cause.kind, cause.way) == (own.symptom, way)
        ]
        condition = condition_of(examiner, example, way, suspected, alike)
        finding = self._described(sighting, example, way, condition)
        finding.eager_cpu = examiner.on_eager_cpu(example.case, example.fault)
        finding.stage = examiner.first_wrong_stage(example.case, example.fault, finding.eager_cpu)
        if own.symptom not in FATAL:
            finding.output = examiner.executor.printed_by(example.case)
        return finding

    def _described(
        self, sighting: Sighting, example: Example, way: str, condition: Condition
    ) -> Finding:
        target, identity = target_of(sighting.facts), Identity(sighting.sign.stem, Outcome.NEW)
        finding = bare_finding(identity, sighting.cell, target, example)
        finding.way, finding.condition = way, condition
        describe(target, self._options, finding, example)
        return finding

    def findings(self) -> list[Finding]:
        """Mismatches that have no cause yet make one finding for each rule and way of failing."""
        explained: dict[int, list[Sighting]] = defaultdict(list)
        rest: dict[tuple[str, ...], list[Sighting]] = defaultdict(list)
        for each in sorted(self._least.values(), key=_order):
            if self._is_forgiven(each):
                continue
            at = next((at for at, cause in enumerate(self.causes) if _explains(cause, each)), None)
            stem = "" if each.is_stray else each.sign.stem
            (
                rest[each.cell.target, stem, each.sign.ways[0]] if at is None else explained[at]
            ).append(each)
        found = []
        for at, group in explained.items():
            finding = self.causes[at]
            if not finding.case:
                finding = self._as_seen(group[0], finding.way, finding.condition)
            found.append(self._counted(finding, group))
        for (_, stem, way), group in rest.items():
            condition = as_seen([each.sign.traits for each in group])
            condition = condition if stem else {"ops": condition["ops"]}
            found.append(self._counted(self._as_seen(group[0], way, condition), group))
        return distinct(found)

    def _as_seen(self, sighting: Sighting, way: str, condition: Condition) -> Finding:
        judge = Judge(target_of(sighting.facts))
        return self._described(sighting, _example(sighting, judge), way, condition)

    def _counted(self, finding: Finding, group: Sequence[Sighting]) -> Finding:
        counts: Counter[Place] = Counter()
        for each in group:
            counts.update(self._reach[each.key])
        reach = [Reach(*place, count) for place, count in sorted(counts.items())]
        return replace(finding, count=counts.total(), reach=reach)

    def _is_forgiven(self, sighting: Sighting) -> bool:
        """One stray death may be the machine's doing."""
        if not sighting.is_stray:
            return False
        strays = (
            each for each in self._least.values() if each.is_stray and each.facts == sighting.facts
        )
        return sum(self._reach[each.key].total() for each in strays) < 2

    def notices(self) -> list[Notice]:
        return [
            Notice(
                "stray-death",
                f"{each.cell.op}[{each.cell.dtype}]",
                each.cell.target,
                f"a {each.sign.ways[0]}. A second would have been a finding.",
            )
            for each in self._least.values()
            if self._is_forgiven(each)
        ]


def _order(sighting: Sighting) -> tuple[object, ...]:
    return sighting.sign.beneath is not None, sighting.rank, sighting.cell


def _example(sighting: Sighting, judge: Judge) -> Example:
    case, observation = sighting.unpacked()
    if sighting.sign.symptom == Symptom.LOST_COVERAGE:
        # The baseline that listed the kernel is not always at hand.
        judge.due.kernels.update(filter(None, [plain_call(case, judge.catalogue)]))
    return Example(case, judge.judge(case, observation).faults[-1], sighting.rank)
