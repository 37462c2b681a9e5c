"""`zerodim trace` on scripts in the shapes of public reports. A comment names a line's defect."""

import re
import subprocess
import sys

import pytest
from command_line import SAMPLES, ZERODIM, results_in, zerodim

from zerodim.conformance.commands import cli

ALWAYS = ("adamw_in_bfloat16", "compiled_expand", "crash_late_in_a_loop", "sound_caught_errors")
SCRIPTS = [
    pytest.param(script, marks=() if script.stem in ALWAYS else pytest.mark.slow, id=script.stem)
    for script in sorted((SAMPLES / "scripts").glob("*.py"))
]


def defects_in(script):
    lines = enumerate(script.read_text().splitlines(), 1)
    marks = ((re.search(r"  # ([a-z0-9-]+)$", line), number) for number, line in lines)
    return {mark[1]: [f"{script}:{number}"] for mark, number in marks if mark}


def ran(command, folder):
    return subprocess.run(
        [*command, "--an-argument", "-m"], cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_gets_its_verdict_and_runs_as_it_would_alone(script, tmp_path):
    wanted, traced = defects_in(script), ran([*ZERODIM, "trace", "--strict", script], tmp_path)
    results = results_in(tmp_path)
    found = {
        "new" if each["status"] == "new" else each["id"].partition("@")[0]: each["sites"]
        for each in results["findings"]
    }
    assert (found, traced.returncode) == (wanted, int(bool(wanted))), traced.stdout + traced.stderr
    assert all(each["confirmation"] == "confirmed" for each in results["findings"] if each["repro"])
    if not wanted:
        alone = ran([sys.executable, script], tmp_path)
        assert traced.stdout.startswith(alone.stdout) and alone.stdout
        assert f"ended with exit status {alone.returncode}" in traced.stdout
        assert results["summary"]["pass"]


def test_judging_nothing_is_no_pass_and_a_traceback_is_the_scripts_own(tmp_path):
    (tmp_path / "idle.py").write_text("import sys\nraise ValueError(sys.argv[1:])\n")
    traced = ran([*ZERODIM, "trace", "-m", "idle"], tmp_path)
    assert traced.returncode == 3 and "no call that could be judged" in traced.stdout
    assert traced.stderr == ran([sys.executable, "-m", "idle"], tmp_path).stderr


def test_a_missing_script_is_bad_input(tmp_path):
    done = zerodim(tmp_path, "trace", "absent.py")
    assert done.returncode == 2 and "cannot read absent.py" in done.said


def test_check_runs_nothing_and_points_to_trace(tmp_path, capsys):
    assert cli.main(["check", f"def f(): pass\nopen('{tmp_path}/made', 'w')"]) == 2
    assert "zerodim trace" in capsys.readouterr().err and not list(tmp_path.iterdir())
