"""Inductor from a cold cache, beside a loop that compiles one program for each case."""

import os
import tempfile
from collections import Counter
from contextlib import closing
from itertools import islice
from unittest import mock

from measuring import row, timed

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.reports.results import JUDGED

_ONE_BY_ONE = 8


def compilers():
    seconds = Counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache),
        closing(Server()) as server,
    ):
        runner = Runner(server, "inductor")
        # Inductor's first compilation probes the C++ compiler, which neither side pays for.
        runner.verdict(parse("x = torch.ones(2)  # input\nx + 1").case)
        cell = CellKey("inductor", "merging", "float32")
        with timed(seconds, "together"):
            cases = list(CellPlan(cell, runner.target, Options(profile="ci")).first_cases())
            judged = sum(verdict.outcome in JUDGED for verdict in runner.verdicts(cases))
        programs = [case for case in cases if not case.earlier]
        with timed(seconds, "alone"):
            for case in islice(programs, 0, None, len(programs) // _ONE_BY_ONE + 1):
                seconds["count"] += runner.verdict(case).outcome in JUDGED
    plain = seconds["count"] / seconds["alone"]
    for name, count in (("cases", judged), ("programs", len(programs))):
        rate = count / seconds["together"]
        row(
            f"Inductor's {name} per CPU second",
            f"{rate:.1f}",
            f"{plain:.2f} one by one",
            f"{rate / plain:.0f}×",
        )
