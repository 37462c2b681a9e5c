"""Kernels broken on purpose, through --import, are reported as new."""

import subprocess
import sys

import pytest
from command_line import (
    CRASH,
    ONE_CELL,
    WRONG_ONE,
    WRONG_VALUE,
    break_fill,
    new_by_prefix,
    results_in,
    run,
    with_status,
)
from in_process import zerodim


def test_known_defects_fail_only_a_strict_run(tmp_path):
    assert zerodim(tmp_path, "run", *ONE_CELL, "-n", "0").returncode == 0
    results = results_in(tmp_path)
    assert with_status(results, "known") and not with_status(results, "new")
    assert zerodim(tmp_path, "run", *ONE_CELL, "-n", "0", "--strict").returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == ["zerodim-report"]


def test_a_wrong_value_is_shown_whatever_the_gate_and_its_repro_fails_until_mended(tmp_path):
    command = ["run", *ONE_CELL, "-n", "0", *break_fill(tmp_path, WRONG_ONE)]
    assert zerodim(tmp_path, *command, "--fail-on=crash,wrong-value").returncode == 1
    assert zerodim(tmp_path, *command, "--fail-on=crash,hang").returncode == 0
    finding = new_by_prefix(results_in(tmp_path))[WRONG_VALUE]
    assert finding["confirmation"] == "confirmed"
    assert finding["case"].endswith(".fill_(1)")
    repro = [sys.executable, "-c", (tmp_path / "zerodim-report" / finding["repro"]).read_text()]
    assert subprocess.run(repro, cwd=tmp_path, capture_output=True).returncode != 0
    break_fill(tmp_path, "pass")
    assert run(repro, tmp_path).returncode == 0


def test_another_wrong_answer_where_a_deviation_applies_is_new(tmp_path):
    # PyTorch wrongly gives inf here. A kernel that gives 7 must not hide behind that.
    fault = "if self.numel() == 1 and type(value) is float and 65520 <= value < 1e38: value = 7"
    done = zerodim(tmp_path, "run", *ONE_CELL, "-n", "0", *break_fill(tmp_path, fault))
    assert done.returncode == 1
    new = with_status(results_in(tmp_path), "new")
    assert [finding["kind"] for finding in new.values()] == ["missing-error"]


def test_an_abort_is_a_finding_and_stops_only_its_own_cell(tmp_path):
    flags = break_fill(tmp_path, "if self.dtype == torch.float16: os.abort()")
    done = zerodim(tmp_path, "run", *ONE_CELL, "--dtype", "int32", "-n", "0", *flags)
    results = results_in(tmp_path)
    assert (done.returncode, results["run"]["incomplete"]) == (1, [])
    assert "SIGABRT" in new_by_prefix(results)[CRASH]["observed"]
    counts = {cell["dtype"]: cell["counts"] for cell in results["cells"]}
    assert counts["float16"]["new"] == 3 and counts["float16"]["not_run"] > 100
    assert counts["int32"]["pass"] > 100 and "not_run" not in counts["int32"]


_STALL = "open(f'stalled-{os.getpid()}', 'w').close(); time.sleep(1e6)"
# A real wait would take minutes, and a short one would depend on the machine's speed. So the
# clock moves only while a process that has stalled is alive.
_WITH_A_QUICK_CLOCK = """
import glob, os, sys, types
from zerodim.conformance.commands import cli
from zerodim.conformance.executor import processes
now = 0
def monotonic():
    global now
    now += 1000 * any(os.path.exists(f"/proc/{name[8:]}") for name in glob.glob("stalled-*"))
    return now
processes.time = types.SimpleNamespace(monotonic=monotonic)
sys.exit(cli.main(sys.argv[1:]))
"""


def stalling(folder, when):
    flags = break_fill(folder, f"if {when}: {_STALL}")
    command = [sys.executable, "-c", _WITH_A_QUICK_CLOCK, "run", *ONE_CELL, "-n", "0", *flags]
    return run(command, folder), results_in(folder)


def test_a_hang_is_a_finding(tmp_path):
    done, results = stalling(tmp_path, "value is True and self.numel() == 1")
    assert done.returncode == 1, done.said
    (finding,) = with_status(results, "new").values()
    assert finding["kind"] == "hang" and "fill_(True)" in finding["case"]


def test_a_deadlock_that_no_one_case_explains_is_a_finding(tmp_path):
    done, results = stalling(tmp_path, "next(calls) == 150")
    assert done.returncode == 1, done.said
    (finding,) = with_status(results, "new").values()
    assert finding["kind"] == "hang" and finding["count"] > 1


def test_one_stray_death_is_only_noted(tmp_path):
    done, results = stalling(tmp_path, "next(calls) == 150 and not glob.glob('stalled-*')")
    assert done.returncode == 0, done.said
    assert [notice["kind"] for notice in results["notices"]] == ["stray-death"]


@pytest.mark.parametrize("then", ["os.abort()", "value = 2"])
@pytest.mark.slow
def test_what_a_kernel_printed_is_in_the_finding(tmp_path, then):
    fault = f"if value is True: os.write(2, b'tile 7 is stuck'); {then}"
    zerodim(tmp_path, "run", *ONE_CELL, "-n", "0", *break_fill(tmp_path, fault))
    (finding,) = with_status(results_in(tmp_path), "new").values()
    assert "tile 7 is stuck" in finding["output"]


@pytest.mark.slow
def test_any_power_of_a_complex_zero_will_not_do(tmp_path):
    (tmp_path / "lax.py").write_text(
        "import torch\n"
        "sound = torch.library.get_kernel('aten::pow.Tensor_Tensor', 'CPU').call_boxed\n"
        "def power(keys, base, exponent):\n"
        "    result = sound(keys, base, exponent)\n"
        "    return result.masked_fill_((base == 0).expand(result.shape), 42)\n"
        "library = torch.library.Library('aten', 'IMPL')\n"
        "library.impl('pow.Tensor_Tensor', power, 'CPU', with_keyset=True, allow_override=True)\n"
    )
    flags = ["--target=cpu", "--op=pow", "--dtype=complex64", "--import=lax", "-n", "0"]
    assert zerodim(tmp_path, "run", *flags).returncode == 1
    assert "wrong-value" in [
        each["kind"] for each in with_status(results_in(tmp_path), "new").values()
    ]
