"""Judges the calls of a traced script, and makes findings of those that are wrong."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache

from zerodim.conformance.engine.assessment import Assessment, families_of
from zerodim.conformance.engine.tally import cell_of
from zerodim.conformance.engine.tracing import Trace
from zerodim.conformance.executor.processes import Server, ending_of
from zerodim.conformance.executor.protocol import Died, Facts, Raised, Snapshot
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Verdict
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.blame import shares
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.runner.runner import Runner, environment_of
from zerodim.conformance.runner.witnesses import on_eager_cpu
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.targets.catalogue import BUILT_IN, target_of
from zerodim.conformance.tracer.log import Begun
from zerodim.conformance.triage.findings import confirm
from zerodim.reference.case import key_of, tensors_of
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.rules import NO_CRASH
from zerodim.reports.causes import FailureSignature
from zerodim.reports.columns import cause_id
from zerodim.reports.results import JUDGED, Finding, Notice, Outcome, Results, Symptom
from zerodim.reports.text import counted, listed, natural_order

_UNMODELLED = "with arguments that the reference does not model"


class TraceJudge:
    def __init__(self, trace: Trace, options: Options, server: Server) -> None:
        self._trace, self._server = trace, server
        self._skipped, self._run_on_cpu = trace.skipped.copy(), on_eager_cpu(server, ())
        self._judges: dict[str, Judge] = {}
        self._sites: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By target and the name of a known defect."""
        self._new: list[tuple[str, FailureSignature, str]] = []
        self._runner = cache(self._open)
        self._assessment = Assessment(options, self._runner)
        self._numbers: set[int] = set()
        self._endings: set[str] = set()
        """Of the calls that were judged, and the errors and deaths that those met."""

    @property
    def judged_calls(self) -> int:
        return len(self._numbers)

    def results(self) -> Results:
        verdicts: dict[object, tuple[Snapshot, Verdict] | None] = {}
        for begun, snapshot in self._trace.calls:
            key = begun.facts.target, key_of(begun.case), repr(snapshot)
            if key not in verdicts:
                verdicts[key] = self._judged(begun, snapshot)
            if judged := verdicts[key]:
                self._count(begun, *judged)
            else:
                self._skipped[_UNMODELLED, begun.case.steps[-1].call] += 1
        self._assessment.close()
        self._assessment.triage.examine(self._runner)
        results = self._assessment.results()
        results.findings = [*self._unrecorded_crash(), *map(self._located, results.findings)]
        confirm(results.findings, self._server)
        results.notices = self._notices()
        results.families = families_of((cell.op for cell in results.cells), SNAPSHOT)
        return results

    def gaps(self, results: Results) -> list[str]:
        """Why the trace cannot pass, whatever became of the calls that were judged."""
        trace = self._trace
        found = [trace.shortfall] if trace.shortfall else []
        if trace.was_stopped:
            return [*found, f"the script was stopped by {ending_of(trace.status)}"]
        if not (results.summary["cases"] or results.findings):
            found.append("the script made no call that could be judged")
        ending = trace.error or ending_of(trace.status)
        # This is how a script says that it got a wrong value.
        is_complaint = trace.status > 0 and ending.startswith(("AssertionError", "exit status"))
        is_explained = ending in self._endings or (is_complaint and results.findings)
        if trace.status and not (is_explained or self._unrecorded_crash()):
            found.append(f"no judged call explains why the script ended with {ending}")
        return found

    def _open(self, target: str) -> Runner | None:
        """None for what only the script can set up, such as a backend of its own."""
        with suppress(BadInput):
            if not target.startswith("script:"):
                return Runner(self._server, target)
        return None

    def _judge_for(self, facts: Facts) -> Judge:
        if facts.target not in self._judges:
            judge = self._judges[facts.target] = Judge(target_of(facts))
            judge.run_on_cpu, judge.due.kernels = self._run_on_cpu, set()
            self._assessment.include(Results(environments=[environment_of(judge.target, ())]))
        return self._judges[facts.target]

    def _judged(self, begun: Begun, snapshot: Snapshot) -> tuple[Snapshot, Verdict] | None:
        case, judge = begun.case, self._judge_for(begun.facts)
        if any(given.dtype not in DTYPES for given in tensors_of(case)):
            return None
        if not makes_sense(case, judge.edition, judge.device_type, judge.ask):
            return None
        verdict = judge.judge(case, [snapshot])
        if verdict.outcome != Outcome.NEW:
            return (snapshot, verdict) if verdict.outcome in JUDGED else None
        if type(snapshot.result) is Raised and snapshot.result.type == "TypeError":
            # A slip in the script, which PyTorch's own parser of arguments has caught.
            return None
        if begun.facts.style == "compiled" and begun.facts.target.partition("@")[0] not in BUILT_IN:
            runner = self._runner(snapshot.stages[0])
            if runner and shares(runner.verdict(case), verdict.failures[-1]):
                snapshot = snapshot._replace(inherited=snapshot.stages[0])
                verdict = judge.judge(case, [snapshot])
        return snapshot._replace(witnesses=verdict.witnesses), verdict

    def _count(self, begun: Begun, snapshot: Snapshot, verdict: Verdict) -> None:
        case, facts, judge = begun.case, begun.facts, self._judge_for(begun.facts)
        cell = cell_of(facts.target, case, [snapshot])
        self._assessment.tally(cell, judge, Baseline()).add(case, [snapshot], verdict)
        self._numbers.add(begun.number)
        if type(snapshot.result) is Raised:
            self._endings.add(snapshot.result.summary)
        elif type(snapshot.result) is Died:
            self._endings.add(snapshot.result.how)
        for failure in verdict.failures:
            found = classify(failure, judge, Baseline())
            if found.signature:
                self._new.append((facts.target, found.signature, begun.site))
            for name in found.names:
                self._sites[facts.target, name].add(begun.site)

    def _located(self, finding: Finding) -> Finding:
        sites = self._sites[finding.target, cause_id(finding)] | {
            site
            for target, signature, site in self._new
            if (target, finding.status) == (finding.target, Outcome.NEW)
            and signature.belongs_to(finding)
        }
        # A backend that the script defines cannot be called from another script.
        source = "" if finding.target.startswith("script:") else finding.repro_source
        return replace(
            finding,
            sites=sorted(map(_shortened, sites), key=natural_order),
            command="",
            repro_source=source,
        )

    def _unrecorded_crash(self) -> list[Finding]:
        """In a call that repeats others, is too large, or lies outside the scope."""
        call, _, site = self._trace.died_in.partition(" at ")
        if call not in SNAPSHOT.forms:
            return []
        facts = next((judge.facts for judge in self._judges.values()), None)
        target, torch = (facts.target, facts.torch) if facts else ("cpu", "")
        op, how = SNAPSHOT.forms[call].op.name, ending_of(self._trace.status)
        finding = Finding(
            id=f"{op}.crash.{NO_CRASH.id}@{target}",
            status=Outcome.NEW,
            kind=Symptom.CRASH,
            op=op,
            dtype="unknown",
            target=target,
            torch=torch,
            count=1,
            case=f"# {call}, whose operands were not recorded",
            title=f"Crash ({how}) in {op}",
            rule=NO_CRASH.id,
            observed=f"the process ends: {how}",
            sites=[_shortened(site)],
        )
        return [finding]

    def _notices(self) -> list[Notice]:
        by_reason: dict[str, Counter[str]] = defaultdict(Counter)
        for (reason, call), count in self._skipped.items():
            by_reason[reason][call.removesuffix("()")] += count
        ordered = sorted(by_reason.items(), key=lambda pair: -pair[1].total())
        return [
            Notice(
                "not-judged",
                f"{counted(calls.total(), 'call')} {reason}",
                "",
                listed([name for name, _ in calls.most_common()], 5),
            )
            for reason, calls in ordered
        ]


def _shortened(site: str) -> str:
    return site.removeprefix(os.getcwd() + os.sep)
