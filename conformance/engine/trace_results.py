"""Judges the calls of a traced script, and makes findings of those that are wrong."""

import os
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cache

from zerodim.conformance.engine import trace_functions
from zerodim.conformance.engine.assessment import Assessment, families_of
from zerodim.conformance.engine.tally import cell_of
from zerodim.conformance.engine.trace_cases import UNCONFIRMED, CaseJudge, Judged
from zerodim.conformance.engine.tracing import Trace
from zerodim.conformance.executor.processes import Server, ending_of
from zerodim.conformance.executor.protocol import Died, Raised, SeenTensor
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.runner.runner import Runner, environment_of
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.tracer.log import COMPILE, EXPORT, Compared, Difference, Recorded
from zerodim.conformance.triage.findings import confirm
from zerodim.conformance.triage.grouping import allowance
from zerodim.conformance.triage.pool import InProcess
from zerodim.reference.errors import BadInput
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.rules import NO_CRASH
from zerodim.reports.causes import FailureSignature
from zerodim.reports.columns import cause_id
from zerodim.reports.results import Finding, Notice, Outcome, Results, Symptom
from zerodim.reports.text import counted, listed, natural_order

_ERRORS = (Symptom.SPURIOUS_ERROR, Symptom.INTERNAL_ASSERTION, Symptom.WRONG_ERROR)


class TraceJudge:
    def __init__(self, trace: Trace, options: Options, server: Server) -> None:
        self._trace, self._options, self._server = trace, options, server
        self._skipped = trace.skipped.copy()
        self._sites: dict[tuple[str, str], set[str]] = defaultdict(set)
        """By target and the name of a known defect, or the id of a function's finding."""
        self._new: list[tuple[str, FailureSignature, str]] = []
        self._runner = cache(self._open)
        self._cases = CaseJudge(server, self._runner)
        self._assessment = Assessment(options, self._runner)
        self._graphs: dict[int, list[Judged]] = defaultdict(list)
        """By the number of the compiled function's call."""
        self._doubts: dict[str, str] = {}
        """By its line, what seemed wrong and could not be shown again."""
        self.judged_numbers: set[int] = set()
        self.judged_origins: set[str] = set()
        self._endings: set[str] = set()
        """The errors and deaths that the judged calls met."""

    def results(self) -> Results:
        started = time.monotonic()
        compared = {function.number for function in self._trace.functions}
        for recorded in self._trace.calls:
            is_graph = recorded.begun.facts.style == "compiled"
            # The comparison with its Python speaks for a graph that has no verdict.
            if judged := self._judged(recorded, is_graph and recorded.begun.number in compared):
                if is_graph:
                    self._graphs[recorded.begun.number].append(judged)
                # A graph may not be what the user wrote, so it can only fail.
                if judged.verdict.failures or not is_graph:
                    self._count(recorded, judged)
        for function in self._trace.functions:
            self._add_function(function)
        self._assessment.close()
        here = InProcess(self._runner, self._options)
        self._assessment.triage.examine(here, allowance(time.monotonic() - started))
        for judge in self._cases.judges.values():
            self._assessment.include(Results(environments=[environment_of(judge.target, ())]))
        results = self._assessment.results()
        results.findings = [*self._unrecorded_crash(), *map(self._located, results.findings)]
        confirm(results.findings, self._server)
        results.findings = [finding for finding in results.findings if self._stands(finding)]
        results.notices = self._notices()
        results.families = families_of((cell.op for cell in results.cells), SNAPSHOT)
        whole = results.families.keys() & {COMPILE, EXPORT}
        results.families |= dict.fromkeys(sorted(whole), trace_functions.FAMILY)
        return results

    def gaps(self, results: Results) -> list[str]:
        """Why the trace cannot pass, whatever became of the calls that were judged."""
        trace = self._trace
        found = [trace.shortfall] if trace.shortfall else []
        found += [
            f"{what} at {site} seemed wrong, and was right in a fresh process"
            for site, what in self._doubts.items()
        ]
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

    def _judged(self, recorded: Recorded, is_quiet: bool = False) -> Judged | None:
        begun = recorded.begun
        judged = self._cases.judged(begun, recorded.snapshot)
        if not isinstance(judged, str):
            return judged
        if not is_quiet:
            self._skipped[judged, begun.case.steps[-1].call] += 1
            if judged == UNCONFIRMED:
                self._doubts[_shortened(begun.site)] = op_of(begun.case.steps[-1]).name
        return None

    def _stands(self, finding: Finding) -> bool:
        """A new finding whose repro passes is more likely a fault of the tracer's."""
        if finding.status == Outcome.NEW and finding.confirmation == "flaky":
            self._doubts[listed(finding.sites)] = finding.op
            return False
        return True

    def _add_function(self, function: Compared) -> None:
        inner = [(call, judged) for call in function.inner if (judged := self._judged(call))]
        difference, graphs = function.difference, self._graphs[function.number]
        if difference and type(difference.seen) is Raised:
            self._endings.add(difference.seen.summary)
        if difference and any(_explains(graph, difference) for graph in graphs):
            return
        if difference and any(self._admits_both(function, graph, difference) for graph in graphs):
            function = function._replace(difference=None)
        elif difference and (reason := _doubt_about_eager(difference, inner)):
            self._skipped[reason, function.call] += 1
            return
        for call, judged in inner:
            # A compiler may well be right where eager is not.
            if function.is_identical or not judged.verdict.failures:
                self._count(call, judged)
        self.judged_numbers.add(function.number)
        self._cases.judge_for(function.facts)
        part = Results(cells=[trace_functions.cell_for(function)])
        if difference := function.difference:
            part.findings.append(finding := trace_functions.finding_for(function, difference))
            sites = filter(None, (difference.site, function.site))
            self._sites[finding.target, cause_id(finding)].update(sites)
        self._assessment.include(part)

    def _admits_both(self, function: Compared, graph: Judged, difference: Difference) -> bool:
        """Whether the reference lets the graph give eager's element too."""
        other = trace_functions.with_eagers_element(graph.observation[-1], difference)
        if other is None or graph.verdict.outcome != Outcome.PASS:
            return False
        judged = self._cases.judge_for(function.facts).judge(graph.case, [other])
        return judged.outcome == Outcome.PASS

    def _count(self, recorded: Recorded, judged: Judged) -> None:
        begun, (case, observation, verdict) = recorded.begun, judged
        facts, judge = begun.facts, self._cases.judge_for(begun.facts)
        cell = cell_of(facts.target, case, observation)
        self._assessment.tally(cell, judge, Baseline()).add(case, observation, verdict)
        self.judged_numbers.update(filter(None, (begun.number, recorded.part_of)))
        if begun.origin and verdict.outcome != Outcome.UNSPECIFIED:
            self.judged_origins.add(begun.origin)
        if type(ending := recorded.snapshot.result) is Raised:
            self._endings.add(ending.summary)
        elif type(ending) is Died:
            self._endings.add(ending.how)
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
        if call not in SNAPSHOT.forms and call != COMPILE:
            return []
        facts = next((judge.facts for judge in self._cases.judges.values()), None)
        target, torch = (facts.target, facts.torch) if facts else ("cpu", "")
        op = call if call == COMPILE else SNAPSHOT.forms[call].op.name
        how = ending_of(self._trace.status)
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
        # A function that is not judged hides all its calls, so it comes first.
        ordered = sorted(
            by_reason.items(),
            key=lambda pair: (pair[1].keys().isdisjoint((COMPILE, EXPORT)), -pair[1].total()),
        )
        return [
            Notice(
                "not-judged",
                f"{counted(calls.total(), 'call')} {reason}",
                "",
                listed([name for name, _ in calls.most_common()], 5),
            )
            for reason, calls in ordered
        ]


def _explains(graph: Judged, difference: Difference) -> bool:
    """Whether a graph's own failure is the one that its function shows."""
    is_error = type(difference.seen) is Raised
    return any((kind in _ERRORS) == is_error for kind in _grave_symptoms(graph))


def _grave_symptoms(judged: Judged) -> set[Symptom]:
    """A last place is within the tolerance of a comparison."""
    return {failure.mismatch.kind for failure in judged.verdict.failures} - {Symptom.ROUNDING}


def _doubt_about_eager(difference: Difference, inner: list[tuple[Recorded, Judged]]) -> str:
    """Why the eager run is no standard, if it is not."""
    calls = [] if type(difference.seen) is Raised else [judged for _, judged in inner]
    if any(map(_grave_symptoms, calls)):
        return "of a function that meets a defect without a compiler too"
    if any(map(_has_undefined_integers, calls)):
        return "of a function whose result is unspecified"
    return ""


def _has_undefined_integers(judged: Judged) -> bool:
    """As a cast of NaN gives. An unspecified float is mostly one that the reference gave up on."""
    result = judged.observation[-1].result
    is_integer = type(result) is SeenTensor and "int" in result.dtype
    is_modelled = not op_of(judged.case.steps[-1]).is_lawful
    return is_integer and is_modelled and judged.verdict.outcome == Outcome.UNSPECIFIED


def _shortened(site: str) -> str:
    return site.removeprefix(os.getcwd() + os.sep)
