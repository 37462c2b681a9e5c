"""Judge a recording with today's reference. It needs neither torch nor the device."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from zerodim.conformance import __version__
from zerodim.conformance.engine.assessment import Assessment, families_of, operator_catalogue
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.recording import Observed, Recording, Section, Skipped
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports import output, terminal
from zerodim.reports.coverage import gaps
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
    with output.claim(arguments.out):
        results = _results_of(Recording(arguments.recording))
        output.write(results, arguments.out)
    print(terminal.summary(results, arguments.out))
    return results.exit_status


def _results_of(recording: Recording) -> Results:
    started, header = time.monotonic(), recording.header
    imports = next((where.imports for where in header.environments if where.imports), [])
    assessment = Assessment(
        Options(imports=imports, profile=header.run.profile, seed=header.run.seed)
    )
    assessment.include(Results(environments=header.environments))
    # Only their conditions are taken. All else comes from today's reference.
    assessment.triage.examined = [replace(finding, case="") for finding in header.causes]
    line, catalogue = 1, SNAPSHOT
    try:
        for entry in recording:
            match entry:
                case Section(facts, op, dtype):
                    assessment.close()
                    origin = f"the baseline in {recording.path}"
                    held = baseline.in_force(facts.target, facts.torch, header.baseline, origin)
                    judge = Judge(target_of(facts))
                    judge.due.kernels |= held.kernels_of(facts.target)
                    tally = assessment.tally(CellKey(facts.target, op, dtype), judge, held)
                    catalogue = judge.catalogue
                case Observed(case, observation, line):
                    tally.add(case, observation, judge.judge(case, observation))
                case Skipped(count, reason):
                    tally.skip(count, reason)
        results = assessment.results()
    except _MALFORMED as error:
        cause = f"it cannot be judged ({type(error).__name__}: {error})"
        raise recording.damaged(line, cause) from None
    results.operators = operator_catalogue(catalogue)
    results.families = families_of((cell.op for cell in results.cells), catalogue)
    for environment in results.environments:
        if not environment.not_run:
            environment.notes.append(f"Judged from a recording of {header.run.started}.")
    seconds = round(time.monotonic() - started, 1)
    results.run = replace(header.run, version=__version__, seconds=seconds)
    idle = gaps(results) or ([] if results.summary["cases"] else ["no case was judged"])
    results.run.incomplete = header.run.incomplete or idle
    return results
