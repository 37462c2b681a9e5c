"""`zerodim trace` on scripts in the shapes of public reports. A comment names a line's defect."""

import re
import subprocess
import sys

import pytest
from command_line import PATIENCE, SAMPLES, ZERODIM, results_in, wait_until
from report_samples import finding, run_of

from zerodim.conformance.commands import cli
from zerodim.reports import output

ALWAYS = (
    *("adamw_in_bfloat16", "compiled_unfold", "crash_late_in_a_loop", "sound_caught_errors"),
    "compiled_rounded_size",
)
SCRIPTS = [
    pytest.param(script, marks=() if script.stem in ALWAYS else pytest.mark.slow, id=script.stem)
    for script in sorted((SAMPLES / "scripts").glob("*.py"))
]


def defects_in(script):
    lines = enumerate(script.read_text().splitlines(), 1)
    marks = ((re.search(r"  # ([a-z0-9-]+)$", line), number) for number, line in lines)
    return {(mark[1], f"{script}:{number}") for mark, number in marks if mark}


def ran(command, folder):
    return subprocess.run(
        [*command, "--an-argument", "-m"], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_gets_its_verdict_and_runs_as_it_would_alone(script, tmp_path):
    wanted, traced = defects_in(script), ran([*ZERODIM, "trace", "--strict", script], tmp_path)
    results = results_in(tmp_path)
    found = {
        ("new" if each["status"] == "new" else each["id"].partition("@")[0], site)
        for each in results["findings"]
        for site in each["sites"] or [""]
    }
    assert found == wanted, traced.stdout + traced.stderr
    assert all(each["confirmation"] == "confirmed" for each in results["findings"] if each["repro"])
    if wanted:
        assert traced.returncode == 1
    else:
        alone = ran([sys.executable, script], tmp_path)
        assert traced.returncode == (3 if alone.returncode else 0)
        assert traced.stdout.startswith(alone.stdout) and alone.stdout
        assert f"ended with exit status {alone.returncode}" in traced.stdout
        assert results["summary"]["pass"]


def test_judging_nothing_is_no_pass_and_a_traceback_is_the_scripts_own(tmp_path):
    (tmp_path / "idle.py").write_text("import sys\nraise ValueError(sys.argv[1:])\n")
    traced = ran([*ZERODIM, "trace", "-m", "idle"], tmp_path)
    assert traced.returncode == 3 and "no call that could be judged" in traced.stdout
    assert traced.stderr == ran([sys.executable, "-m", "idle"], tmp_path).stderr


BOUNDED = "from zerodim.conformance.tracer import repeats\nrepeats._ALL = 3\n"
FULL_DISK = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))\n"
MORE = "for size in range(3): torch.ones(size)\n"
CAUGHT = """
for make in (lambda: x.to("xpu:99"), lambda: x.new_full((2,), 3, device="xla")):
    try:
        make()
    except Exception:
        pass
"""
SMALL_DISK = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))\n"
OWN_KERNEL = """
library = torch.library.Library("aten", "IMPL")
library.impl("neg", lambda x: x.clone(), "CPU")
torch.neg(x + 1)
"""
KNOWN = "(1e-5 / torch.tensor([1e-6], dtype=torch.half))\n"


@pytest.mark.parametrize(
    ("flags", "rest", "status", "words"),
    [
        ([], "import no_such_module", 3, "ended with ModuleNotFoundError"),
        ([], "x.fill_(torch.ones(2))", 0, "Judged: 3 of 3 calls in scope: 100%"),
        ([], FULL_DISK + MORE, 3, "the tracer could not write its records"),
        ([], BOUNDED + MORE, 3, "Judged: 3 of 4 calls in scope: 75%"),
        ([], KNOWN + "assert False", 0, "1 known defect"),
        ([], "torch.zeros(2, device='cuda:99')", 3, "1 call for a device that is not there"),
        ([], CAUGHT, 0, "2 calls for a device that is not there"),
        (["--strict"], KNOWN + "import no_such_module", 1, "no judged call explains"),
    ],
    ids=[
        "unexplained",
        "right refusal",
        "full disk",
        "bound",
        "explained",
        "no device",
        "caught",
        "finding",
    ],
)
def test_a_trace_passes_only_if_it_saw_the_end(flags, rest, status, words, tmp_path, capsys):
    (script := tmp_path / "script.py").write_text(f"import torch\nx = torch.zeros(2)\n{rest}")
    assert cli.main(["trace", *flags, f"--out={tmp_path / 'out'}", str(script)]) == status
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("rest", "status", "words"),
    [
        (SMALL_DISK + "x = x.long()\nfor _ in range(500): x // 7", 0, "calls that repeat others"),
        (OWN_KERNEL, 3, "seemed wrong, and was right in a fresh process"),
        pytest.param("import torch._inductor.lowering", 0, "1 of 1 call", marks=pytest.mark.slow),
    ],
    ids=["bounded log", "wrong only in the script", "imports"],
)
def test_what_is_written_down_and_believed(rest, status, words, tmp_path, capsys):
    (script := tmp_path / "script.py").write_text(f"import torch\nx = torch.zeros(2)\n{rest}")
    assert cli.main(["trace", f"--out={tmp_path / 'out'}", str(script)]) == status
    assert words in capsys.readouterr().out


def test_a_killed_trace_leaves_neither_its_script_nor_an_earlier_verdict(tmp_path):
    (tmp_path / "waits.py").write_text("import time, torch\ntorch.ones(1)\ntime.sleep(2000)")
    output.write(run_of(finding()), tmp_path / "zerodim-report")
    with subprocess.Popen(
        [*ZERODIM, "trace", "waits.py"], cwd=tmp_path, stdout=subprocess.PIPE
    ) as process:
        wait_until(lambda: not (tmp_path / "zerodim-report" / "results.json").exists())
        process.kill()
        # The pipe stays open for as long as the script lives.
        assert process.communicate(timeout=PATIENCE)[0] == b""


def test_check_runs_nothing_and_points_to_trace(tmp_path, capsys):
    assert cli.main(["check", f"def f(): pass\nopen('{tmp_path}/made', 'w')"]) == 2
    assert "zerodim trace" in capsys.readouterr().err and not list(tmp_path.iterdir())
