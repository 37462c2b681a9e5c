"""`make faults`: what `smoke`, `ci` and OpInfo's inputs each make of every fault."""

import argparse
import gc
import json
import subprocess
import sys
import time
from collections import Counter
from fnmatch import fnmatchcase
from itertools import islice

import faults.kinds  # noqa: F401
from faults import pairs, programs
from faults.detection import Bench
from faults.registry import FAULTS
from faults.rewrites import REWRITES
from zerodim.reference.source.printer import source_of
from zerodim.reports.clusters import problems

MOST_PROBLEMS = 3
SMOKE_SHARE = 0.9
UNRELATED = (
    ("fill_int64_through_double", "masked_fill_truncates_to_bfloat16"),
    ("fill_skips_the_vector_tail", "remainder_by_power_of_two_keeps_sign"),
    ("fill_limit_is_off_by_one", "item_mistakes_the_float8_format"),
    ("index_fill_drops_the_last_index", "masked_fill_ignores_strides_of_the_mask"),
    ("add_of_zero_is_skipped", "zero_dim_double_widens_the_product"),
    ("fill_flushes_subnormals", "index_fill_reads_the_stride_of_a_zero_dim"),
    ("nonzero_of_zero_dim_has_a_column", "fill_gradient_is_a_mean"),
    ("zero_clears_the_gaps", "pad_takes_negative_zero_for_the_default"),
)
_ROW = "{:<46} {:<11} {:<7} {:<7} {:<9} {}"


def opinfo_results(names):
    command = [sys.executable, "-m", "faults.opinfo", *names]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def run_control(bench, chosen):
    bench.run_control(bench.cells("cpu"))
    if ops := {fault.kernel.partition(".")[0] for fault in chosen if fault.target == "meta"}:
        bench.run_control([cell for cell in bench.cells("meta") if cell.op in ops])
    print("control:", ", ".join(f"{count} {name}" for name, count in bench.control.most_common()))
    for case, _ in bench.false_alarms[:5]:
        print(source_of(case))
    return ["the control has findings"] if bench.false_alarms else []


def measure(bench, chosen, exposed):
    """Prints the table, and returns what falls short."""
    print(_ROW.format("fault", "family", "smoke", "ci", "defects", "OpInfo"))
    shortfalls, counts, by_ci = [], {}, 0
    for fault in chosen:
        findings = bench.smoke_findings(fault)
        found = problems(findings)
        count = counts[fault.name] = len(found)
        alike = max(Counter((each.kind, each.lead.way) for each in found).values(), default=0)
        in_ci = bench.first_detection(fault, "ci", bench.ci_order(fault, findings)) is not None
        by_ci += in_ci
        words = ["caught" if caught else "MISSED" for caught in (count, in_ci)]
        opinfo = "" if exposed is None else "exposed" if fault.name in exposed else "missed"
        print(_ROW.format(fault.name, fault.family, *words, count or "", opinfo), flush=True)
        shortfalls += [] if in_ci else [f"ci misses {fault.name}"]
        shortfalls += [f"{fault.name} has {alike} problems of one way"] * (alike > MOST_PROBLEMS)
    for pair in UNRELATED:
        if all(counts.get(name) for name in pair):
            together = len(problems(bench.smoke_findings(*(FAULTS[name] for name in pair))))
            apart = sum(counts[name] for name in pair)
            print(f"{' + '.join(pair)}: {together} problems together, {apart} apart")
            shortfalls += [f"{' and '.join(pair)} read as {together}"] * (
                not 2 <= together <= apart
            )
    by_smoke = sum(map(bool, counts.values()))
    print(f"Of {len(chosen)} faults, smoke catches {by_smoke} and ci {by_ci}.")
    return shortfalls + ["smoke catches under 90%"] * (by_smoke < SMOKE_SHARE * len(chosen))


def main():
    parser = argparse.ArgumentParser(prog="python -m faults", description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help="names or families of faults")
    parser.add_argument("--list", action="store_true", help="list the faults and run nothing")
    parser.add_argument("--no-opinfo", action="store_true", help="leave out OpInfo's column")
    parser.add_argument(
        "--only", choices=("singles", "pairs", "rewrites"), help="leave out the other tables"
    )
    parser.add_argument("--draw", type=int, default=0, metavar="N", help="the seed of the pairs")
    arguments = parser.parse_args()
    chosen = [
        fault
        for fault in FAULTS.values()
        if any(fnmatchcase(fault.name, glob) or fault.family == glob for glob in arguments.globs)
    ]
    rewrites = [
        name for name in REWRITES if any(fnmatchcase(name, glob) for glob in arguments.globs)
    ]
    chosen = [] if arguments.only == "rewrites" else chosen
    if not (chosen or rewrites):
        parser.error("no fault has such a name or family")
    if arguments.list:
        for fault in chosen:
            print(f"{fault.name:<46} {fault.family:<11} aten::{fault.kernel} ({fault.key})")
        print(*(f"{name:<46} rewrite" for name in rewrites), sep="\n")
        return 0
    started = time.monotonic()
    wants_opinfo = chosen and not arguments.no_opinfo and arguments.only != "pairs"
    opinfo = opinfo_results([fault.name for fault in chosen]) if wants_opinfo else None
    gc.set_threshold(20_000)
    bench = Bench()
    try:
        shortfalls = run_control(bench, chosen) if chosen else []
        # Every collection would otherwise walk all the cases that the control has kept.
        gc.freeze()
        if rewrites and arguments.only in (None, "rewrites"):
            shortfalls += programs.measure(bench.server, rewrites)
        if chosen and arguments.only != "pairs":
            shortfalls += measure(bench, chosen, opinfo and opinfo["exposed"])
        if chosen and arguments.only != "singles":
            drawn = pairs.drawn(bench, chosen, arguments.draw)
            shortfalls += pairs.measure(bench, islice(drawn, pairs.PAIRS))
    finally:
        bench.close()
    if opinfo:
        print(f"OpInfo's inputs ({opinfo['calls']} calls) expose {len(opinfo['exposed'])}.")
    print(*shortfalls, f"{time.monotonic() - started:.0f} s", sep="\n")
    return int(bool(shortfalls))


if __name__ == "__main__":
    sys.exit(main())
