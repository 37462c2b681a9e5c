"""`make cuda`: as much as fits into ten minutes on a GPU, packed into one archive.

It installs nothing. Arguments go to each `zerodim run`.
"""

import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

ARCHIVE = Path("zerodim-cuda.tar.xz")
MOST_BYTES = 16 << 20
SECONDS = 545
"""For all runs. The rest of the ten minutes is for the last report and the archive."""
GRACE = 15
"""A run that is told to stop still writes its report."""


class Stage(NamedTuple):
    out: str
    flags: str
    fewest_seconds: int
    most_seconds: int
    gates: bool = True


STAGES = (
    # Only smoke is recorded, since ci could fill the archive.
    Stage("zerodim-cuda-report", "--target cuda --profile smoke --record", 0, 200),
    Stage("zerodim-cuda-ci-report", "--target cuda --profile ci", 0, 330),
    # Its defects are listed from one smoke on torch 2.10. These cells are more, so some are new.
    Stage(
        "zerodim-cuda-inductor-report",
        "--target inductor@cuda --op fill_,full,masked_fill,setitem,add,mul,div,clamp,where",
        60,
        180,
        gates=False,
    ),
)
MEANINGS = {0: "nothing new", 1: "new findings", 2: "could not start", 3: "incomplete"}


def run_stage(stage, seconds, arguments):
    command = [sys.executable, "-m", "zerodim.conformance", "run", *stage.flags.split()]
    with subprocess.Popen([*command, "--out", stage.out, *arguments]) as process:
        for limit, stop in ((seconds, process.terminate), (GRACE, process.kill)):
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired:
                stop()
    return process.returncode if process.returncode in MEANINGS else 3


def run_stages(arguments, run=run_stage, clock=time.monotonic):
    """The status of each stage that there was time for."""
    deadline, statuses = clock() + SECONDS, {}
    for stage in STAGES:
        left = deadline - clock()
        if left >= stage.fewest_seconds and 2 not in statuses.values():
            statuses[stage] = run(stage, min(left, stage.most_seconds), arguments)
    return statuses


def exit_status(statuses):
    gating = [status for stage, status in statuses.items() if stage.gates]
    return next((status for status in (2, 1, 3) if status in gating), 0)


def pack(folders, most_bytes=MOST_BYTES):
    """Returns the files left out: first the pages that `zerodim report` can render again."""
    files = [path for folder in folders for path in Path(folder).rglob("*") if path.is_file()]
    files.sort(key=lambda path: (path.name != "index.html", -path.stat().st_size))
    for count in range(len(files) + 1):
        with tarfile.open(ARCHIVE, "w:xz", preset=3) as archive:
            for path in sorted(files[count:]):
                archive.add(path)
        if ARCHIVE.stat().st_size < most_bytes:
            break
    return files[:count]


def main():
    workers, *arguments = sys.argv[1:]
    if workers == "auto":
        # xdist would count physical cores. Each worker holds a CUDA context.
        workers = str(min(len(os.sched_getaffinity(0)), 16))
    statuses = run_stages(["-n", workers, *arguments])
    for stage in STAGES:
        verdict = MEANINGS.get(statuses.get(stage), "not run")
        print(f"{stage.out}: {verdict}{'' if stage.gates else ' (not part of the exit status)'}")
    written = [stage.out for stage, status in statuses.items() if status != 2]
    if written:
        for path in pack(written):
            print(f"Left out of the archive, for its size: {path}")
        print(f"Archive: {ARCHIVE} ({ARCHIVE.stat().st_size / 2**20:.1f} MiB)")
    return exit_status(statuses)


if __name__ == "__main__":
    sys.exit(main())
