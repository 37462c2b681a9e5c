"""What the tests of targets share."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from zerodim.conformance.conditions.signatures import signature_of
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.runner.client import script_failures
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.inputs import hoisted
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.triage import findings
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reports.results import Finding, Outcome
from zerodim.strategies.feed import Builder, Context
from zerodim.strategies.ways import every_way

HERE = Path(__file__).parent


@contextmanager
def server_in(folder: Path) -> Iterator[Server]:
    """An executor that finds modules in `folder`, as a user's finds them where it is started."""
    before = Path.cwd()
    os.chdir(folder)
    try:
        server = Server()
    finally:
        os.chdir(before)
    with closing(server):
        yield server


def case_of(source: str) -> Case:
    return hoisted(parse(source, "the test").case)[0]


def finding_of(runner: Runner, case: Case) -> Finding:
    """The case's last failure, with its repro, which has not been run."""
    failure, target = runner.verdict(case).failures[-1], runner.target
    name = (
        failure.deviations[-1]
        if failure.deviations
        else signature_of(case, failure, runner.judge).id_prefix
    )
    status, cell = (
        Outcome.KNOWN if failure.deviations else Outcome.NEW,
        CellKey(target.facts.target, "", ""),
    )
    finding = findings.bare_finding(name, status, cell, target.facts, failure)
    findings.describe(finding, failure, target, Options())
    return finding


def zerodim(*words: str, cwd: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "zerodim.conformance", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def judge_for(facts):
    return Judge(target_of(facts))


def plan_of(runner, op, dtype, **options):
    return CellPlan(CellKey(runner.facts.target, op, dtype), runner.target, Options(**options))


def in_every_way(op, tensor, *others):
    """A case for each form of the operation that takes these arguments."""
    context = Context(DTYPES[tensor.dtype])
    for way in every_way(op).points(context).common:
        case = Builder(context)
        way.write(case, tensor, *others)
        if case.steps:
            yield Case(tuple(case.inputs), tuple(case.steps))


def fails_afresh(runner, script):
    return next(script_failures(runner.executor.server, [script]))


def loss_in(verdict):
    """Why the case was not judged, if that is a finding."""
    assert (verdict.outcome, verdict.failures[-1].mismatch.kind) == ("new", "lost-coverage")
    return verdict.failures[-1].snapshot.result.reason
