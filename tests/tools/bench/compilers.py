"""Inductor's whole `smoke` from an empty cache, beside a loop that compiles for each case."""

import json
import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random
from unittest import mock

from measuring import ZERODIM, row, timed, wall_seconds

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellPlan, cells_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.reports.results import JUDGED

_ONE_BY_ONE = 24


def compilers():
    judged, wall = _whole_run()
    # Each core counts as busy throughout, so that waiting for the last item is charged too.
    cores = len(os.sched_getaffinity(0))
    rate, plain = judged / (wall * cores), _rate_one_by_one()
    row(f"Inductor's `smoke` from an empty cache, on {cores} cores", f"{wall:.0f} s", "", "")
    row(
        "Its cases a second and core",
        f"{rate:.1f}",
        f"{plain:.2f} one by one",
        f"{rate / plain:.0f}×",
    )


def _whole_run():
    with (
        tempfile.TemporaryDirectory() as cache,
        tempfile.TemporaryDirectory() as out,
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache),
    ):
        wall = wall_seconds([*ZERODIM, "run", "--target", "inductor", "--out", out])
        summary = json.loads(Path(out, "results.json").read_text())["summary"]
    return sum(summary[outcome] for outcome in JUDGED), wall


def _rate_one_by_one():
    """Of cases that are drawn evenly from the same run."""
    seconds = Counter()
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=cache),
        closing(Server()) as server,
    ):
        runner, options = Runner(server, "inductor"), Options()
        plans = (
            CellPlan(cell, runner.target, options) for cell in cells_of(options, runner.target)
        )
        cases = [case._replace(earlier=()) for plan in plans for case in plan.first_cases()]
        # Inductor's first compilation probes the C++ compiler, which the loop is not charged for.
        runner.verdict(parse("x = torch.ones(2)  # input\nx + 1").case)
        with timed(seconds, "alone"):
            drawn = Random(0).sample(cases, _ONE_BY_ONE)
            judged = sum(runner.verdict(case).outcome in JUDGED for case in drawn)
    return judged / seconds["alone"]
