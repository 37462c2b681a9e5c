"""Time and memory, of a process and of all that it starts."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

ZERODIM = [sys.executable, "-m", "zerodim.conformance"]


def cpu_seconds():
    """Of this process and all below it, living or not."""
    ticks = 0
    for pid in descendants(os.getpid())[1:]:
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15]))
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def timed(seconds, path):
    started = cpu_seconds()
    yield
    seconds[path] += cpu_seconds() - started


def descendants(pid):
    found = [pid]
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                found += descendants(int(child))
    return found


def peak_mebibytes(verb, *arguments):
    """The largest resident size of any one process of a run, and the run's wall time."""
    started, peak = time.monotonic(), 0
    with tempfile.TemporaryDirectory() as out:
        command = [*ZERODIM, verb, "--out", out, *arguments]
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


def printed_and_cpu_seconds(command):
    """Of a command that must succeed, with every process that it has waited for."""
    before = os.times()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return printed, sum(os.times()[2:4]) - sum(before[2:4])


def row(measure, ours, beside, ratio):
    print(f"| {measure} | {ours} | {beside} | {ratio} |", flush=True)
