"""A run that is stopped leaves a valid partial report and no process."""

import errno
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from command_line import (
    ONE_CELL,
    PATIENCE,
    WRONG_ONE,
    ZERODIM,
    break_fill,
    results_in,
    run,
    substance,
    wait_until,
    zerodim,
)
from examining import server_in
from in_process import collected
from report_samples import finding, run_of

from zerodim.conformance.runner import client
from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reports import output, storage

# The first cell runs. A kernel of the second says that it was reached, and then hangs.
STALL = """
if self.dtype == torch.int32 and not os.path.exists("stalled"):
    with open("stalling", "w") as file:
        file.write(str(os.getppid()))
    os.rename("stalling", "stalled")
    time.sleep(1e6)
"""


def processes_in(folder):
    """Everything that a run starts inherits its working directory."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            found += [int(link.parent.name)] * (link.readlink() == folder)
    return found


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


@pytest.fixture
def stalled(tmp_path):
    started = []

    def start(*flags, fault=STALL, cell=ONE_CELL):
        command = [*ZERODIM, "run", *cell, "--dtype=int32", *break_fill(tmp_path, fault)]
        started.append(
            subprocess.Popen(
                [*command, *flags],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
                # A shell starts background jobs with Ctrl-C ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        wait_until((tmp_path / "stalled").exists)
        wait_until((tmp_path / "zerodim-report" / "summary.md").exists)
        return started[0]

    yield start
    started[0].kill()


def assert_partial(process, folder, status, reason):
    said, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == status and "Traceback" not in said, said
    results = storage.load(folder / "zerodim-report")
    assert reason in " ".join(results.run.incomplete)
    assert results.environments
    wait_until(lambda: not processes_in(folder))
    return results


def test_ctrl_c(stalled, tmp_path):
    process = stalled("-n", "2", "--record")
    os.killpg(process.pid, signal.SIGINT)
    assert_partial(process, tmp_path, 3, "stopped by SIGINT")
    assert run([*ZERODIM, "judge", "zerodim-report", "--out", "again"], tmp_path).returncode == 3


def test_sigterm(stalled, tmp_path):
    process = stalled("-n", "0")
    process.terminate()
    assert assert_partial(process, tmp_path, 3, "stopped by SIGTERM").summary["cases"] > 100


def test_a_controller_that_is_killed_outright(stalled, tmp_path):
    process = stalled("-n", "0")
    process.kill()
    assert_partial(process, tmp_path, -signal.SIGKILL, "did not end")


@pytest.mark.slow
def test_a_killed_worker(stalled, tmp_path):
    process = stalled("-n", "2", "--op=full")
    worker = parent_of(int((tmp_path / "stalled").read_text()))
    assert parent_of(worker) == process.pid
    os.kill(worker, signal.SIGKILL)
    results = assert_partial(process, tmp_path, 3, "worker 'gw")
    assert results.summary["cases"] > 100


def test_a_disk_that_fills_during_the_run_is_said_plainly(tmp_path):
    script = f"""
import pathlib, sys
from zerodim.conformance.commands import cli
def full(self, data):
    raise OSError({errno.ENOSPC}, "No space left on device")
pathlib.Path.write_bytes = full
sys.exit(cli.main(sys.argv[1:]))
"""
    done = run([sys.executable, "-c", script, "run", *ONE_CELL, "-n", "0"], tmp_path)
    assert done.returncode == 3
    assert "the disk is full" in done.stderr and "Passed" not in done.stdout
    assert not list((tmp_path / "zerodim-report").iterdir())


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = pty.openpty()
    process = subprocess.Popen(
        [*ZERODIM, "run", *ONE_CELL, "-n", "0"],
        cwd=tmp_path,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "TERM": "xterm", "COLUMNS": "100"},
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while piece := reader.read(4096):
            shown += piece
    assert process.wait() == 0
    cases = results_in(tmp_path)["summary"]["cases"]
    bar, _, summary = shown.decode().rpartition("\x1b[?25h")
    assert "2 of 2 items" in bar and f"{cases:,} cases" in bar and "Passed" in summary


@pytest.mark.slow
def test_a_resumed_run_ends_as_an_unbroken_one(stalled, tmp_path):
    cell = ["--target=cpu", "--op=constant_", "--dtype=float16", "--profile=ci"]
    process = stalled("-n", "0", fault=f"{WRONG_ONE}\n{STALL}", cell=cell)
    journal = tmp_path / "zerodim-report" / "unfinished.jsonl"
    assert b'"item":"cpu-constant_-float16"' in journal.read_bytes()
    process.kill()
    process.communicate(timeout=PATIENCE)
    zerodim(tmp_path, "run", *cell, "--dtype=int32", "--import=broken", "-n0", "--out=whole")
    unbroken = substance(results_in(tmp_path, "whole"))
    with journal.open("ab") as file:
        file.write(b'[{"type":"cut short')
    refused = zerodim(tmp_path, "run", "--resume", "--seed=5")
    assert refused.returncode == 2 and "--seed differs" in refused.said
    assert zerodim(tmp_path, "run", "--resume", "-n", "2").returncode == 1
    assert substance(results_in(tmp_path)) == unbroken
    assert not journal.exists()
    again = zerodim(tmp_path, "run", "--resume")
    assert again.returncode == 2 and "no unfinished run" in again.said
    assert substance(results_in(tmp_path)) == unbroken


def test_an_update_that_is_stopped_waits_for_the_resumed_run(tmp_path):
    def killed():
        raise CannotFinish("the executor was killed")

    def interrupted():
        raise KeyboardInterrupt

    break_fill(tmp_path, WRONG_ONE)
    # With one dtype, a finding has no other to be varied in.
    (tmp_path / "narrow.py").write_text(
        "import broken\nfrom zerodim.conformance import Backend\n"
        "backend = Backend('cpu:0', dtypes=['float32'], ops=['fill_'])\n"
    )
    baseline, folder = tmp_path / "b.toml", tmp_path / "out"
    flags = {"target": ["narrow:backend"], "op": ["fill_"], "dtype": ["float32", "int8"]}
    flags |= {"baseline": str(baseline), "update-baseline": True, "out": str(folder)}
    resume = {"resume": True, "out": str(folder)}
    with server_in(tmp_path) as server:
        for given, items, server_of in [
            (flags, 2, None),
            (resume, None, interrupted),
            (resume, None, killed),
        ]:
            stopped = collected(server, given, items, server_of)
            assert stopped.status == 3 and "--resume" in stopped.summary
            assert not baseline.exists()
        assert collected(server, resume).status == 0
    assert 'value = ["one"]' in baseline.read_text()
    assert not (folder / "unfinished.jsonl").exists()


KERNELS = """
import os, pathlib, torch
OFFSET = int(pathlib.Path("offset.txt").read_text()) + int(os.environ.get("ACME_OFFSET", 0))
real = torch.Tensor.zero_
def zero_(self):
    import late
    pathlib.Path("table.txt").read_text()
    pathlib.Path("calls.txt").write_text(str(os.getpid()))
    pathlib.Path("calls.txt").read_text()
    return real(self).add_(OFFSET) if OFFSET else real(self)
torch.Tensor.zero_ = zero_
"""


def test_a_run_is_resumed_only_on_what_it_tested(tmp_path, monkeypatch):
    files = {"kernels.py": KERNELS, "acme.py": "device = 'cpu:0'", "late.py": "", "offset.txt": "0"}
    files["table.txt"] = "first read inside a kernel"
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    flags = {"target": ["acme:device"], "import": ["kernels"], "op": ["zero_"]}
    with server_in(tmp_path) as server:
        collected(server, flags | {"dtype": ["float32", "int8"]}, items=2)
        for name, text in files.items():
            (tmp_path / name).write_text(text + "\n")
            refused = collected(server, {"resume": True})
            assert refused.status == 2 and f"changed ({tmp_path / name})" in refused.error
            (tmp_path / name).write_text(text)
        monkeypatch.setenv("ACME_OFFSET", "1")
        assert "changed ($ACME_OFFSET)" in collected(server, {"resume": True}).error
        monkeypatch.delenv("ACME_OFFSET")
        monkeypatch.setenv("NOT_READ_BY_IT", "1")
        (tmp_path / "calls.txt").write_text("the kernel's own output is no setting")
        assert collected(server, {"resume": True}).status == 0


def test_an_import_that_hangs_is_named(tmp_path, monkeypatch):
    (tmp_path / "stuck.py").write_text("import time\ntime.sleep(1e6)\n")
    monkeypatch.setattr(client, "IMPORT_TIMEOUT", 1.0)
    with server_in(tmp_path) as server, pytest.raises(BadInput, match="importing stuck hangs"):
        client.Executor(server, "cpu", ["stuck"])


@pytest.mark.parametrize("full", [False, True])
def test_output_that_nobody_takes_changes_no_verdict(tmp_path, full):
    output.write(run_of(finding()), tmp_path)
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full" if full else writer, "wb") as sink:
        done = subprocess.run([*ZERODIM, "report", tmp_path], stdout=sink, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == b"zerodim: the output is cut short: No space left on device\n" * full
