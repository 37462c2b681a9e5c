"""Two faults in one cell: a baseline of the first must hold on any seed, and hide nothing else."""

import tempfile
import time
from itertools import permutations
from pathlib import Path
from random import Random
from typing import NamedTuple

from faults.registry import Fault
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.session import events_of_run
from zerodim.conformance.plan.options import options_from
from zerodim.conformance.plan.planner import CellKey

PAIRS = 40
SHARE = 0.9
_OTHER_SEEDS = (1, 2, 3)
_ROW = "{:<46} {:<46} {:<24} {:<8} {}"


class Pair(NamedTuple):
    first: Fault
    second: Fault
    cell: CellKey


def drawn(bench, chosen, seed=0):
    """At random among the faults of one operation, each with a cell where `smoke` shows both."""
    random = Random(seed)
    candidates = [
        (first, second)
        for first, second in permutations((each for each in chosen if each.family != "hang"), 2)
        if (first.target, _operation(first)) == (second.target, _operation(second))
    ]
    random.shuffle(candidates)
    for first, second in candidates:
        cells = sorted(bench.meeting[first.name].keys() & bench.meeting[second.name].keys())
        random.shuffle(cells)
        cells.sort(key=lambda cell: cell.op.rstrip("_") != _operation(first))
        for cell in cells[:3]:
            if all(bench.first_detection(each, "smoke", [cell]) for each in (first, second)):
                yield Pair(first, second, cell)
                break


def _operation(fault):
    return fault.kernel.partition(".")[0].rstrip("_")


def statuses(server, pair):
    """Of `ci` on the other seeds with the first fault baselined, and then with the second too."""
    with tempfile.TemporaryDirectory() as folder:
        shared = {
            **dict(zip(("target", "op", "dtype"), ([name] for name in pair.cell), strict=True)),
            "profile": "ci",
            "baseline": str(Path(folder, "baseline.toml")),
            "out": str(Path(folder, "report")),
        }

        def run(seed, *faults, updating=False):
            names = [f"faults.planted.{fault.name}" for fault in faults]
            own = {"seed": str(seed), "import": names, "update-baseline": updating}
            collector = Collector(options_from(shared | own), time.monotonic())
            for event in events_of_run(collector.options, server, collector.started):
                collector.add(event)
            collector.examine(lambda: server, 1)
            collector.finish()
            return collector.status

        run(0, pair.first, updating=True)
        alone = [run(seed, pair.first) for seed in _OTHER_SEEDS]
        return alone, run(_OTHER_SEEDS[0], pair.first, pair.second)


def measure(bench, pairs):
    """Prints the table, and returns what falls short."""
    print(_ROW.format("baselined", "added", "cell", "green", "then"))
    held = []
    for pair in pairs:
        alone, together = statuses(bench.server, pair)
        held.append(not any(alone) and together == 1)
        cell, green = f"{pair.cell.op}[{pair.cell.dtype}]", f"{alone.count(0)} of {len(alone)}"
        then = "red" if together == 1 else "NOT RED"
        print(_ROW.format(pair.first.name, pair.second.name, cell, green, then), flush=True)
    print(f"Of {len(held)} pairs, {sum(held)} are green on each other seed, and then red.")
    return ["under 90% of the pairs hold"] * (sum(held) < SHARE * len(held))
