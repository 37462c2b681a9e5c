"""What the tests of targets share."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from zerodim.conformance.engine import findings
from zerodim.conformance.engine.rig import Rig
from zerodim.conformance.engine.tally import Example, identities
from zerodim.conformance.executor.processes import Server
from zerodim.reference.case import Case
from zerodim.reference.source.inputs import hoisted
from zerodim.reference.source.parser import parse
from zerodim.reports.results import Finding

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


def finding_of(rig: Rig, case: Case) -> Finding:
    """The case's last fault, with its repro, which has not been run."""
    *_, (identity, fault) = identities(case, rig.verdict(case), rig.facts.target)
    finding = Finding(identity.id, identity.status, "", "", "", rig.facts.target, "", 1, "")
    findings.describe(finding, identity, Example(case, fault, []), rig.facts, [])
    return finding


def zerodim(*words: str, cwd: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "zerodim.conformance", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
