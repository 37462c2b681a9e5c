"""A run that judged less than it should have is not green."""

import command_line
from command_line import ONE_CELL, break_fill, results_in, with_status
from in_process import zerodim

from zerodim.reports.output import claim

FILLS = ["run", "--op=fill_", "-n", "0"]
UNSUPPORTED = """raise NotImplementedError('"fill_cpu" not implemented for this dtype')"""


def on_backend(folder, arguments, *flags):
    (folder / "mine.py").write_text(
        f"import torch\nfrom zerodim.conformance import Backend\nbackend = Backend({arguments})\n"
    )
    return zerodim(folder, *FILLS, "--target=mine:backend", *flags)


def symptoms(folder):
    return {each["kind"] for each in with_status(results_in(folder), "new").values()}


def test_a_transfer_that_corrupts_fails(tmp_path):
    transfer = "t.clone() if t.dtype == torch.bool else torch.zeros_like(t)"
    done = on_backend(tmp_path, f"'cpu', to_device=lambda t: {transfer}", "--dtype=float32,bool")
    assert done.returncode in (1, 3) and symptoms(tmp_path) == {"lost-coverage"}


def test_a_declaration_that_matches_nothing_is_refused(tmp_path):
    done = on_backend(tmp_path, "'cpu', ops=['fill_', 'maskd_fill*']", "--dtype=float32")
    assert done.returncode == 2 and "maskd_fill*" in done.said


def test_a_declared_operation_that_has_no_case_is_no_pass(tmp_path):
    declared = "'cpu:0', ops=['fill_', 'detach', 'backward'], dtypes=['int8']"
    done = on_backend(tmp_path, declared, "--op=backward", "--dtype=int8")
    assert done.returncode == 3 and "declares backward, which went unjudged" in done.said
    assert "detach" not in done.said


def test_a_declared_dtype_must_judge_something_and_an_undeclared_one_need_not(tmp_path):
    flags = break_fill(tmp_path, f"if self.dtype == torch.uint16: {UNSUPPORTED}")
    flags.append("--dtype=float32,uint16")
    assert on_backend(tmp_path, "'cpu:0', dtypes=['float32']", *flags).returncode == 0
    done = on_backend(tmp_path, "'cpu:0', dtypes=['float32', 'uint16']", *flags)
    assert done.returncode != 0 and "uint16" in done.said


def without_eq(folder, dtype):
    """The reference does not require eq of float8, although every release has it."""
    (folder / "lacking.py").write_text(
        "import torch\nsound = torch.eq\ndef eq(x, *rest, **named):\n"
        f"    if getattr(x, 'dtype', None) == torch.{dtype}: {UNSUPPORTED}\n"
        "    return sound(x, *rest, **named)\ntorch.eq = eq\n"
    )
    return ["run", "--op=eq", "--dtype=float8_e5m2", "--import=lacking", "-n", "0"]


def test_a_kernel_of_the_release_may_not_turn_unsupported(tmp_path):
    assert zerodim(tmp_path, *without_eq(tmp_path, "float8_e5m2"), "--target=cpu").returncode == 1
    assert symptoms(tmp_path) == {"lost-coverage"}


def test_a_kernel_that_the_baseline_saw_may_not_turn_unsupported(tmp_path):
    command = [*without_eq(tmp_path, "bits8"), "--target=cpu:0"]
    assert zerodim(tmp_path, *command, "--baseline=b.toml", "--update-baseline").returncode == 0
    without_eq(tmp_path, "float8_e5m2")
    assert zerodim(tmp_path, *command, "--baseline=b.toml").returncode == 1
    assert symptoms(tmp_path) == {"lost-coverage"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with claim(tmp_path / "zerodim-report"):
        done = command_line.zerodim(tmp_path, "run", *ONE_CELL, "-n", "0")
    assert done.returncode == 2 and "another zerodim" in done.said
