"""`make bench`: zerodim's speed and memory, each beside its yardstick from the same run."""

import argparse
import gc
import io
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, redirect_stderr
from importlib.util import find_spec
from itertools import chain, product
from pathlib import Path

from compilers import compilers
from first_finding import first_finding
from measuring import ZERODIM, peak_mebibytes, printed_and_cpu_seconds, row, timed, wall_seconds

from zerodim.conformance.commands import cli
from zerodim.conformance.engine.fast_path import GridScreen
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.pacing import batches
from zerodim.conformance.plan.planner import CellKey, CellPlan, cell_order
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.targets.budgets import BUDGETS, Cost
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.training import OPTIMIZERS
from zerodim.reports import output
from zerodim.reports.results import JUDGED
from zerodim.strategies.feeding import generated_feeds
from zerodim.strategies.fuzz import fuzzed_cases
from zerodim.strategies.grids import fuzzed_grids, matrix_grids
from zerodim.strategies.matrix import matrix_cases

YARDSTICKS = Path(__file__).with_name("yardsticks.py")
CI = BUDGETS[Cost.KERNEL, "ci"]
GENERATORS = {
    "Matrix": (
        lambda op, context: matrix_cases(op, context, CI.matrix),
        lambda op, context: matrix_grids(op, context, CI.rows, CI.matrix),
    ),
    "Fuzzed": (
        lambda op, context: fuzzed_cases(op, context, CI.fuzzed, 0),
        lambda op, context: fuzzed_grids(op, context, CI.fuzzed_rows, CI.fuzzed, 0),
    ),
}


def judged(runner, cell, cases):
    tally, found = Tally(cell, runner.judge, runner.baseline), []
    for batch in batches(cases):
        for case, (observation, verdict) in zip(batch, runner.observed(batch), strict=True):
            tally.add(case, observation, verdict)
            if verdict.outcome in JUDGED:
                found.append(case)
    tally.rule_counts()
    return found


def throughput(runner, one_by_one, grids, cells):
    """Distinct judged cases and CPU seconds, by path. Telling duplicates apart is not timed."""
    cases, seconds = Counter(), Counter()
    for op, dtype in cells:
        cell = CellKey("cpu", op, dtype)
        context = CellPlan(cell, runner.target, Options()).context
        screen, in_grids = GridScreen(runner, DTYPES[dtype]), set()
        with timed(seconds, "plain"):
            plain = judged(runner, cell, one_by_one(op, context))
        with timed(seconds, "grids"):
            own_grids = list(grids(op, context))
        for grid in own_grids:
            with timed(seconds, "grids"):
                handed_on = judged(runner, cell, screen.suspects(grid))
            in_grids.update(map(repr, chain(handed_on, screen.cleared_cases(grid))))
        distinct = set(map(repr, plain))
        cases.update(plain=len(distinct), grids=len(in_grids - distinct))
    return cases, seconds


def yardstick(name):
    command = [sys.executable, str(YARDSTICKS), name]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def speed(step):
    plain = yardstick("given")
    gc.set_threshold(20_000)  # As in a run.
    with closing(Server()) as server:
        runner = Runner(server, "cpu")
        unmodelled = {OPTIMIZERS, *generated_feeds(SNAPSHOT)}
        everything = [
            (op, dtype)
            for op, dtype in cell_order(SNAPSHOT)
            if dtype in runner.facts.dtypes and op not in unmodelled
        ]
        scopes = {
            "`full`": [cell for cell in everything if cell[0] == "full"],
            f"one cell in {step}": everything[::step],
        }
        for (kind, generators), (scope, cells) in product(GENERATORS.items(), scopes.items()):
            cases, seconds = throughput(runner, *generators, cells)
            rate = cases.total() / seconds.total()
            by_path = {path: cases[path] / seconds[path] for path in cases}
            row(
                f"{kind} cases per CPU second, {scope}",
                f"{rate:,.0f} ({cases['grids'] / cases.total():.0%} in grids at "
                f"{by_path['grids']:,.0f}, the others at {by_path['plain']:,.0f})",
                f"{plain:,.0f} for a plain `@given` test",
                f"{rate / plain:.1f}×, and {by_path['plain'] / plain:.1f}× one by one",
            )
    bare = yardstick("bare")
    row(
        "The limit: bare PyTorch calls per CPU second, `full`",
        f"{bare:,.0f}",
        "the same",
        f"{bare / plain:.0f}×",
    )


def start_up():
    check = [*ZERODIM, "check", "torch.full((2,), 1.5)"]
    pairs = [
        (wall_seconds(check), wall_seconds([sys.executable, "-c", "import torch"]))
        for _ in range(5)
    ]
    ours, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    row(
        "`zerodim check` of one line",
        f"{ours:.2f} s",
        f"{bare:.2f} s for `import torch`",
        f"{ours / bare:.2f}×",
    )


def memory():
    usual, seconds = peak_mebibytes("run", "--target=cpu")
    longer, _ = peak_mebibytes("run", "--target=cpu", "--time", f"{10 * seconds:.0f}s")
    row(
        f"Peak memory of one process over {10 * seconds:.0f} s",
        f"{longer:.0f} MiB",
        f"{usual:.0f} MiB for `smoke`, {seconds:.0f} s",
        f"{longer / usual:.2f}×",
    )


def trace():
    script = str(Path(__file__).with_name("training.py"))
    bare = statistics.median(wall_seconds([sys.executable, script, "20"]) for _ in range(3))
    (usual, seconds), (longer, _) = (
        peak_mebibytes("trace", script, steps) for steps in ("20", "200")
    )
    row(
        "`zerodim trace` of 20 training steps",
        f"{seconds:.1f} s",
        f"{bare:.1f} s untraced",
        f"{seconds / bare:.2f}×",
    )
    row(
        "Its peak memory over 200 steps",
        f"{longer:.0f} MiB",
        f"{usual:.0f} MiB over 20",
        f"{longer / usual:.2f}×",
    )


def language_model(backends=("none", "aot_eager", "inductor")):
    if not find_spec("transformers"):
        row("`zerodim trace` of a small Llama", "not run: Transformers is not installed", "", "")
        return
    script = str(Path(__file__).with_name("language_model.py"))
    for backend in backends:
        with tempfile.TemporaryDirectory() as out:
            words = [script, "llama", backend]
            # The first run fills the compiler's cache for both.
            _, (printed, bare) = (printed_and_cpu_seconds([sys.executable, *words]) for _ in "12")
            traced, seconds = printed_and_cpu_seconds([*ZERODIM, "trace", "--out", out, *words])
        assert traced.startswith(printed), "tracing has changed the results"
        share = re.search(r"zero-dim tensor: (\S+)", traced)[1]
        row(
            f"`zerodim trace` of a small Llama's training step and `generate`, compiler {backend}",
            f"{seconds:.1f} CPU seconds, judging {share} of the distinct calls with a scalar",
            f"{bare:.1f} untraced",
            f"{seconds / bare:.2f}×",
        )


def refusals():
    from test_pasted_text import REFUSED

    def seconds_to_refuse(text):
        started = time.process_time()
        with redirect_stderr(io.StringIO()):
            assert cli.main(["check", "--target", "cpu", "--", text]) == 2
        return time.process_time() - started

    slowest = max(map(seconds_to_refuse, REFUSED))
    row(f"The slowest of {len(REFUSED)} refusals by `check`", f"{slowest:.2f} s", "", "")


def report():
    from browsing import launched
    from playwright.sync_api import sync_playwright
    from report_samples import large

    painted = """new Promise(done =>
        requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        output.write(large(targets=8, findings=2000), Path(folder))
        page = launched(playwright).new_page()
        times = []
        for _ in range(5):
            page.goto(Path(folder, "index.html").as_uri())
            times.append(page.evaluate(painted) / 1000)
    row("Opening a report of 2,000 findings", f"{statistics.median(times):.2f} s", "", "")


def main():
    folders = ("support", "conformance/snippets")
    sys.path += [str(Path(__file__).parents[2] / folder) for folder in folders]
    parts = {"speed": lambda: speed(arguments.step), "check": start_up, "memory": memory}
    parts["first-finding"] = lambda: first_finding(arguments.faults, arguments.seed)
    parts |= {"refusals": refusals, "report": report, "trace": trace, "compilers": compilers}
    parts["language-model"] = language_model
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--step", type=int, default=5, metavar="N", help="time one cell in N")
    parser.add_argument("--faults", type=int, default=21, metavar="N", help="how many to plant")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="draws those faults")
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n")
    print("| Measure | zerodim | Beside | Ratio |\n|---|---|---|---|")
    for name in arguments.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
