"""Assembles results from judged cases, for `run`, `judge`, `trace` and `check` alike."""

from collections import Counter
from collections.abc import Iterable, Mapping

from zerodim.conformance.engine.events import CellJudged
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import Pattern
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.triage.findings import bare_finding, describe
from zerodim.conformance.triage.grouping import Triage
from zerodim.conformance.triage.pool import RunnerOf
from zerodim.conformance.triage.shrinking import shrunk
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.rules import RULES
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Finding, OperatorUse, Outcome, Results, RuleUse
from zerodim.strategies.programs import PROGRAMS


class Assessment:
    """A cell's cases go into a tally, the tally becomes an event, and events add up to results.

    In a run the first two happen in a worker. Without `runner_of`, no case is run again.
    """

    def __init__(self, options: Options, runner_of: RunnerOf = lambda target: None) -> None:
        self._options, self._runner_of = options, runner_of
        self.triage = Triage(options)
        self._open: dict[CellKey, Tally] = {}
        self._best_rank: dict[tuple[str, Outcome], list[int]] = {}
        self._total = Accumulator()
        self._rule_cases: Counter[str] = Counter()

    def tally(self, cell: CellKey, judge: Judge, baseline: Baseline) -> Tally:
        """The cell's own, until `close` is called."""
        if cell not in self._open:
            self._open[cell] = Tally(cell, judge, baseline)
        return self._open[cell]

    def close(self) -> None:
        for tally in self._open.values():
            self.add(self.summary_of(tally))
        self._open.clear()

    def summary_of(self, tally: Tally) -> CellJudged:
        return CellJudged(
            cell=tally.as_cell(),
            findings=[self._listed_finding(tally, *key) for key in tally.listed],
            rules=tally.rule_counts(),
            failures=list(tally.new.values()),
        )

    def _listed_finding(self, tally: Tally, name: str, status: Outcome) -> Finding:
        """The cell's share of it. Only the smallest example so far is shrunk and described."""
        rank, failure = tally.listed[name, status]
        finding = bare_finding(name, status, tally.cell, tally.judge.facts, failure)
        finding.reach = [tally.reach_of(name, status)]
        finding.count = finding.reach[0].count
        best = self._best_rank.get((finding.id, status))
        if best is None or rank < best:
            finding.rank = self._best_rank[finding.id, status] = rank
            pattern = classify(failure, tally.judge, tally.baseline).pattern
            if runner := self._runner_of(finding.target):
                failure = _shrunk_within(runner, failure, name, pattern)
                finding.eager_cpu = runner.on_eager_cpu(failure)
            describe(finding, failure, tally.judge.target, self._options, pattern)
        return finding

    def add(self, judged: CellJudged) -> None:
        self.include(Results(cells=[judged.cell], findings=judged.findings))
        self._rule_cases.update(judged.rules)
        self.triage.add(judged.failures)
        self.triage.examined += judged.examined

    def include(self, part: Results) -> None:
        self._total.add(part)

    def results(self) -> Results:
        """Of all that has been added so far."""
        self.close()
        total = Accumulator()
        total.add(self._total.results())
        total.add(Results(findings=self.triage.findings(), notices=self.triage.notices()))
        results = total.results()
        results.rules = rule_uses(self._rule_cases)
        return results


def rule_uses(cases: Mapping[str, int]) -> list[RuleUse]:
    return [
        RuleUse(name, rule.statement, str(rule.ground), rule.kind, cases.get(name, 0), rule.note)
        for name, rule in sorted(RULES.items())
    ]


def _shrunk_within(runner: Runner, failure: Failure, name: str, pattern: Pattern | None) -> Failure:
    def is_same(candidate: Failure) -> bool:
        as_plain = len(candidate.deviations) <= len(failure.deviations)
        found = runner.classify(candidate)
        return as_plain and name in found.names and found.pattern is pattern

    return shrunk(runner, failure, is_same, runner.target.shrinks_known)


def operator_catalogue(catalogue: Catalogue) -> list[OperatorUse]:
    found = []
    for name, op in sorted(catalogue.ops.items()):
        cells = "" if op.tier == "left out" else catalogue.cell_name(name)
        found.append(OperatorUse(name, op.tier, "" if op.tier == "modelled" else op.detail, cells))
    return found


def families_of(ops: Iterable[str], catalogue: Catalogue) -> dict[str, str]:
    own = {form.op.name: form.op.family for form in catalogue.forms.values()}
    own |= {
        name: f"lawful: {op.detail}" for name, op in catalogue.generated.items() if op.is_lawful
    }
    own |= dict.fromkeys(PROGRAMS, "program")
    return {op: "lists" if op.startswith("_foreach_") else own.get(op, op) for op in sorted({*ops})}
