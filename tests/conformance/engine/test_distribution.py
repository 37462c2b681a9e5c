"""However the work is shared out, the results are the same."""

import re
import socket
import subprocess
import sys

import pytest
from command_line import (
    ONE_CELL,
    ROOT,
    WRONG_ONE,
    break_fill,
    results_in,
    run,
    substance,
    with_status,
    zerodim,
)

CHOICE = ["--target=cpu", "--op=fill_,zero_", "--dtype=half,int32", "--import=broken"]
PYTEST_CHOICE = [flag.replace("--", "--zerodim-") for flag in CHOICE]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    break_fill(folder, WRONG_ONE)
    assert zerodim(folder, "run", *CHOICE, "-n", "0").returncode == 1
    return results_in(folder)


def test_shards_merge_into_the_whole_and_a_missing_one_is_incomplete(alone, tmp_path):
    break_fill(tmp_path, WRONG_ONE)
    for shard in "12":
        zerodim(tmp_path, "run", *CHOICE, "-n", "0", "--shard", f"{shard}/2", "--out", shard)
    assert zerodim(tmp_path, "report", "1", "2").returncode == 1
    assert substance(results_in(tmp_path)) == substance(alone)
    half = zerodim(tmp_path, "report", "1", "--out", "half")
    assert half.returncode == 3 and "missing shard 2/2" in half.said


@pytest.fixture
def remote(tmp_path):
    """An execnet server on loopback, working in a folder of its own."""
    folder = tmp_path / "remote"
    folder.mkdir()
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        script = (
            "import socket, execnet.script.socketserver as server\n"
            "from execnet.gateway_base import get_execmodel\n"
            "server.execmodel = get_execmodel('thread')\n"
            f"server.exec_from_one_connection(socket.socket(fileno={listener.fileno()}))"
        )
        server = subprocess.Popen(
            [sys.executable, "-c", script], cwd=folder, pass_fds=[listener.fileno()]
        )
        yield folder, f"socket=127.0.0.1:{listener.getsockname()[1]}//chdir=."
    server.kill()
    server.wait()


@pytest.mark.slow
def test_a_remote_worker_needs_no_shared_folder(alone, remote, tmp_path):
    folder, spec = remote
    break_fill(folder, WRONG_ONE)
    local = tmp_path / "local"
    local.mkdir()
    (name, finding), *others = with_status(alone, "new").items()
    (local / "baseline.toml").write_text(
        f"format = 1\n[[entry]]\nid = '{name}'\nsymptom = '{finding['kind']}'\n"
        f"ops = ['fill_']\ndtypes = ['*']\ncase = '''\n{finding['case']}'''\n"
    )
    done = zerodim(local, "run", *CHOICE, "--tx", spec, "--baseline", "baseline.toml", "--record")
    assert (done.returncode, others) == (0, []), done.said
    assert (local / "zerodim-report" / "recording.jsonl.xz").exists()
    assert not (folder / "zerodim-report").exists()
    remotely = substance(results_in(local))
    assert name in with_status(results_in(local), "baselined")
    break_fill(local, WRONG_ONE)
    zerodim(local, "run", *CHOICE, "-n", "0", "--baseline", "baseline.toml", "--record")
    assert substance(results_in(local)) == remotely


@pytest.mark.slow
def test_plain_pytest_in_the_checkout_equals_zerodim_run(alone, tmp_path):
    break_fill(tmp_path, WRONG_ONE)
    command = [sys.executable, "-m", "pytest", "conformance", "-n", "2", "-p", "no:cacheprovider"]
    command += ["--hypothesis-profile=zerodim-smoke", f"--zerodim-out={tmp_path / 'out'}"]
    done = run([*command, *PYTEST_CHOICE], ROOT, PYTHONPATH=str(tmp_path), CI="1")
    assert done.returncode == 1, done.said
    assert substance(results_in(tmp_path, "out")) == substance(alone)


@pytest.mark.slow
def test_a_fresh_seed_is_printed_and_shared_by_all_workers(tmp_path):
    choice = ["run", "--target=cpu", "--op=new_full", "--dtype=half,bfloat16", "--profile=nightly"]
    first = zerodim(tmp_path, *choice, "-n", "2", "--out", "first", CI="1")
    seed = re.match(r"Seed: (\d+)", first.stdout)[1]
    zerodim(tmp_path, *choice, "-n", "0", "--out", "again", "--seed", seed)
    assert results_in(tmp_path, "first")["run"]["seed"] == int(seed) != 0
    assert substance(results_in(tmp_path, "first")) == substance(results_in(tmp_path, "again"))


@pytest.mark.slow
def test_time_adds_rounds_until_it_is_up(tmp_path):
    """On a clock that ticks when it is read, so that the machine's speed has no part in it."""
    script = """
import itertools, sys, types
from zerodim.conformance.commands import cli, run
from zerodim.conformance.engine import collector
from zerodim.conformance.plan import pacing
from zerodim.conformance.engine import session
ticks = itertools.count()
for module in (run, collector, pacing, session):
    module.time = types.SimpleNamespace(monotonic=lambda: next(ticks) / 10)
sys.exit(cli.main(sys.argv[1:]))
"""
    assert zerodim(tmp_path, "run", *ONE_CELL, "-n", "0", "--out", "plain").returncode == 0
    done = run([sys.executable, "-c", script, "run", *ONE_CELL, "-n0", "--time=6s"], tmp_path)
    results = results_in(tmp_path)
    assert (done.returncode, results["run"]["incomplete"]) == (0, [])
    assert 6 <= results["run"]["seconds"] < 9
    assert results["summary"]["cases"] > results_in(tmp_path, "plain")["summary"]["cases"]


@pytest.mark.slow
def test_workers_and_ci_change_nothing_and_each_finding_is_confirmed_once(alone, tmp_path):
    break_fill(tmp_path, WRONG_ONE)
    with open(tmp_path / "broken.py", "a") as module:
        module.write(
            "import traceback\n"
            "if any(frame.filename == 'repro.py' for frame in traceback.extract_stack()):\n"
            "    open(f'repro-{os.getpid()}', 'w').close()\n"
        )
    assert zerodim(tmp_path, "run", *CHOICE, "-n", "2", CI="1").returncode == 1
    assert substance(results_in(tmp_path)) == substance(alone)
    findings = results_in(tmp_path)["findings"]
    assert {each["confirmation"] for each in findings} == {"confirmed"}
    assert len(list(tmp_path.glob("repro-*"))) == len(findings)


def test_too_little_time_still_reaches_every_cell_and_is_no_pass(alone, tmp_path):
    break_fill(tmp_path, "pass")
    done = zerodim(tmp_path, "run", *CHOICE, "-n", "0", "--time", "0.01s")
    assert done.returncode == 3 and "--time" in done.said
    cells = results_in(tmp_path)["cells"]
    assert len(cells) == len(alone["cells"])
    assert all(cell["counts"] and cell["reason"] == "cut short by --time" for cell in cells)
