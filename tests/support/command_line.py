"""Runs zerodim as a user does, and reads what it leaves behind."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests" / "samples"
ZERODIM = [sys.executable, "-m", "zerodim.conformance"]
ONE_CELL = ["--target", "cpu", "--op", "fill_", "--dtype", "float16"]

PATIENCE = 900
"""Seconds. It only keeps a broken run from hanging the tests."""

WRONG_ONE = "if type(value) is int and value == 1: value = 2"
WRONG_VALUE = "fill.wrong-value.fill.every-element@cpu"
CRASH = "fill.crash.safety.no-crash@cpu"


def run(command, cwd, **variables):
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    inherited.pop("CI", None)
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=inherited | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    done.said = done.stdout + done.stderr
    assert "Traceback" not in done.said, done.said
    return done


def zerodim(cwd, *words, **variables):
    return run([*ZERODIM, *words], cwd, **variables)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def break_fill(folder, fault):
    """Writes a module that runs `fault` before Tensor.fill_, and returns the flags to load it."""
    (folder / "broken.py").write_text(
        "import glob, itertools, os, time, torch\n"
        "calls = itertools.count(1)\n"
        "real = torch.Tensor.fill_\n"
        "def fill_(self, value):\n"
        f"{textwrap.indent(textwrap.dedent(fault), '    ')}\n"
        "    return real(self, value)\n"
        "torch.Tensor.fill_ = fill_\n"
    )
    return ["--import", "broken"]


def results_in(folder, name="zerodim-report"):
    return json.loads((folder / name / "results.json").read_text())


def with_status(results, status):
    return {each["id"]: each for each in results["findings"] if each["status"] == status}


def new_by_prefix(results):
    """The new findings, by their ids without the part that stands for the condition."""
    found = with_status(results, "new")
    by_prefix = {re.sub(r"\.[0-9a-f]{6}@", "@", name): each for name, each in found.items()}
    assert len(by_prefix) == len(found), list(found)
    return by_prefix


def substance(results):
    """All that must not depend on how the work was shared out."""
    cells = [{**cell, "seconds": 0} for cell in results["cells"]]
    return results["summary"], cells, results["findings"], results["rules"]
