"""Judge a recording with today's reference. It needs neither torch nor the device."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from zerodim.conformance import __version__
from zerodim.conformance.engine.tally import Tally, families_of, operator_catalogue, rule_catalogue
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.folder import claim
from zerodim.conformance.stored.recording import Observed, Recording, Section
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage.findings import Findings
from zerodim.conformance.triage.grouping import Inquiry
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports import output, terminal
from zerodim.reports.coverage import gaps
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Results

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, MemoryError)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recording", metavar="RECORDING", type=Path, help="recording.jsonl.xz, or its folder"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        default=Path(Options.out),
        help="where the report goes (default: zerodim-report)",
    )


def execute(arguments: argparse.Namespace) -> int:
    with claim(arguments.out):
        results = _Retrial(Recording(arguments.recording)).results()
        output.write(results, arguments.out)
    print(terminal.summary(results, arguments.out))
    return results.exit_status


class _Retrial:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._total = Accumulator()
        run, environments = recording.header.run, recording.header.environments
        imports = next((each.imports for each in environments if each.imports), [])
        options = Options(imports=imports, profile=run.profile, seed=run.seed)
        self._findings, self._inquiry = Findings(options), Inquiry(options)
        # Only their conditions are taken. All else comes from today's reference.
        self._inquiry.causes = [replace(each, case="") for each in recording.header.causes]
        self._cell: tuple[Section, Tally] | None = None
        self._catalogue = SNAPSHOT

    def results(self) -> Results:
        started, recording = time.monotonic(), self.recording
        self._total.add(Results(environments=recording.header.environments))
        line = 1
        try:
            for entry in recording:
                if isinstance(entry, Section):
                    judge, tally = self._open(entry)
                elif isinstance(entry, Observed):
                    line = entry.line
                    tally.add(
                        entry.case, entry.observation, judge.judge(entry.case, entry.observation)
                    )
                else:
                    tally.skip(entry.cases, entry.reason)
            self._close()
            self._total.add(
                Results(findings=self._inquiry.findings(), notices=self._inquiry.notices())
            )
        except _MALFORMED as error:
            cause = f"it cannot be judged ({type(error).__name__}: {error})"
            raise recording.damaged(line, cause) from None
        results = self._total.results()
        results.rules = rule_catalogue(results.rules)
        results.operators = operator_catalogue(self._catalogue)
        results.families = families_of((cell.op for cell in results.cells), self._catalogue)
        for environment in results.environments:
            if not environment.not_run:
                environment.notes.append(
                    f"Judged from a recording of {recording.header.run.started}."
                )
        seconds, run = round(time.monotonic() - started, 1), recording.header.run
        results.run = replace(run, version=__version__, seconds=seconds)
        idle = gaps(results) or ([] if results.summary["cases"] else ["no case was judged"])
        results.run.incomplete = run.incomplete or idle
        return results

    def _open(self, section: Section) -> tuple[Judge, Tally]:
        self._close()
        facts, recording = section.facts, self.recording
        origin = f"the baseline in {recording.path}"
        held = baseline.in_force(facts.target, facts.torch, recording.header.baseline, origin)
        judge = Judge(target_of(facts))
        self._catalogue = judge.catalogue
        judge.due.kernels |= held.kernels_of(facts.target)
        self._cell = section, Tally(CellKey(facts.target, section.op, section.dtype), judge, held)
        return judge, self._cell[1]

    def _close(self) -> None:
        if self._cell is None:
            return
        (facts, _, _), tally = self._cell
        findings = self._findings.of(tally.cell, tally.examples, target_of(facts))
        self._inquiry.add(tally.sightings.values())
        self._total.add(
            Results(cells=[tally.as_cell()], findings=findings, rules=tally.rule_counts())
        )
