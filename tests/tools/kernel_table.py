"""Prints `conformance/known/kernels.json` from the results of runs. See `make kernels`."""

import json
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from zerodim.reference.editions import NEWEST, release_of, spell


def spans(releases):
    """Each stretch of releases that follow one another. One that reaches the newest stays open."""
    for _, stretch in groupby(enumerate(sorted(releases)), key=lambda each: each[1][1] - each[0]):
        minors = [release for _, release in stretch]
        yield spell(minors[0]) + ("" if minors[-1] == NEWEST else f" to {spell(minors[-1])}")


def implemented(run):
    """A run that held a cell to an earlier table has a finding where that table was wrong."""
    lost = (each for each in run["findings"] if each["kind"] == "lost-coverage")
    partial = {(reach["op"], reach["dtype"]) for each in lost for reach in each["reach"]}
    own = (cell for cell in run["cells"] if cell.get("has_kernel"))
    return (cell for cell in own if (cell["op"], cell["dtype"]) not in partial)


def table_of(cells):
    releases = defaultdict(set)
    for cell in cells:
        releases[cell["target"], cell["op"], cell["dtype"]].add(release_of(cell["torch"]))
    table = defaultdict(lambda: defaultdict(dict))
    for (target, op, dtype), seen in sorted(releases.items()):
        for span in spans(seen):
            ops = table[target][span]
            ops[op] = f"{ops.get(op, '')} {dtype}".lstrip()
    return table


if __name__ == "__main__":
    runs = (json.loads(Path(folder, "results.json").read_bytes()) for folder in sys.argv[1:])
    print(json.dumps(table_of(cell for run in runs for cell in implemented(run)), indent=1))
