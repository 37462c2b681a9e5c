"""`make bench`: zerodim's speed and memory, each beside its yardstick from the same run."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from zerodim.conformance.engine.plan import CellKey, cell_order, context_of
from zerodim.conformance.engine.rig import Rig
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.options import Options
from zerodim.conformance.profiles import PROFILES
from zerodim.reports.results import JUDGED
from zerodim.strategies.fuzz import fuzzed_cases
from zerodim.strategies.matrix import matrix_cases

ZERODIM = [sys.executable, "-m", "zerodim.conformance"]
YARDSTICKS = Path(__file__).with_name("yardsticks.py")
GENERATORS = {
    "Matrix": lambda op, context: matrix_cases(op, context, PROFILES["ci"].matrix),
    "Fuzzed": lambda op, context: fuzzed_cases(op, context, PROFILES["nightly"].fuzzed, 0),
}


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def throughput(generate, cells):
    """Distinct judged cases per CPU second, the executor and its import of torch included."""
    started, counting, count = cpu_seconds(), 0.0, 0
    with closing(Server()) as server:
        rig = Rig(server, "cpu")
        for op, dtype in cells:
            cell = CellKey("cpu", op, dtype)
            if dtype not in rig.facts.dtypes:
                continue
            cases, tally, judged = (
                generate(op, context_of(cell, rig.facts, Options())),
                Tally(cell),
                [],
            )
            while batch := list(islice(cases, 256)):
                for case, verdict in zip(batch, rig.verdicts(batch), strict=True):
                    tally.add(case, verdict)
                    if verdict.outcome in JUDGED:
                        judged.append(case)
            before = time.process_time()
            count += len(set(map(repr, judged)))
            counting += time.process_time() - before
        # A process is only counted once it has been waited for.
        rig.executor.close()
    return count / (cpu_seconds() - started - counting)


def yardstick(name):
    command = [sys.executable, str(YARDSTICKS), name]
    return float(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def descendants(pid):
    found = [pid]
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                found += descendants(int(child))
    return found


def peak_mebibytes(*arguments):
    """The largest resident size of any one process of a run, and the run's wall time."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryDirectory() as out:
        command = [*ZERODIM, "run", "--target", "cpu", "--out", out, *arguments]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            for pid in descendants(process.pid):
                with suppress(OSError, IndexError):
                    status = Path(f"/proc/{pid}/status").read_text()
                    peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
            time.sleep(0.25)
    return peak / 1024, time.monotonic() - started


def wall_seconds(command):
    started = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def row(measure, ours, beside, ratio):
    print(f"| {measure} | {ours} | {beside} | {ratio} |", flush=True)


def speed():
    plain = yardstick("given")
    everything = list(cell_order())[::5]
    fills = [(op, dtype) for op, dtype in cell_order() if op == "full"]
    for kind, generate in GENERATORS.items():
        for scope, cells in (("`full`", fills), ("every fifth cell", everything)):
            rate = throughput(generate, cells)
            row(
                f"{kind} cases per CPU second, {scope}",
                f"{rate:,.0f}",
                f"{plain:,.0f} for a plain `@given` test",
                f"{rate / plain:.1f}×",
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
    usual, seconds = peak_mebibytes()
    longer, _ = peak_mebibytes("--time", f"{10 * seconds:.0f}s")
    row(
        f"Peak memory of one process over {10 * seconds:.0f} s",
        f"{longer:.0f} MiB",
        f"{usual:.0f} MiB for `smoke`, {seconds:.0f} s",
        f"{longer / usual:.2f}×",
    )


def main():
    parts = {"speed": speed, "check": start_up, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    chosen = parser.parse_args().only or parts
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start\n")
    print("| Measure | zerodim | Beside | Ratio |\n|---|---|---|---|")
    for name in chosen:
        parts[name]()


if __name__ == "__main__":
    main()
