"""A finding has a condition, and a baseline entry covers that and no more."""

from command_line import SAMPLES, break_fill, results_in, with_status
from in_process import zerodim

from zerodim.conformance.stored import baseline

FILLS = ["run", "--target=cpu", "--op=fill_", "-n", "0"]
GATE = [*FILLS, "--dtype=float32", "--baseline=b.toml"]
THREE = "if self.shape == (3,): real(self, value); value = 77"
MANY = "if self.numel() > 3: real(self, value); value = -5"
LOST_SIGN = "if repr(value) == '-0.0' and self.numel() > 1: value = 0.0"


def new_in(folder):
    return list(with_status(results_in(folder), "new").values())


def test_a_condition_keeps_what_the_failure_needs_and_covers_no_other_way(tmp_path):
    flags = [*GATE, "--dtype=float64", *break_fill(tmp_path, LOST_SIGN)]
    assert zerodim(tmp_path, *flags, "--update-baseline").returncode == 0
    (finding,) = [found for found in results_in(tmp_path)["findings"] if found["status"] != "known"]
    condition = finding["condition"]
    assert (finding["way"], condition["value"]) == ("sign", ["-0.0"])
    assert condition["size"] == ["2 or more"] and {"fill_", "constant_"} <= {*condition["ops"]}
    assert "layout" not in condition
    assert finding["title"].startswith("`x.fill_(-0.0)` gives 0.0 instead of -0.0 when there are 2")
    break_fill(tmp_path, LOST_SIGN.replace("= 0.0", "= 99.0"))
    assert zerodim(tmp_path, *flags).returncode == 1
    assert [found["way"] for found in new_in(tmp_path)] == ["gross"]


def test_two_causes_in_one_cell_are_two_findings(tmp_path):
    strided = "if self.dim() == 1 and self.stride(0) > 1 and repr(value) == '1': value = 2"
    nan = "if type(value) is float and value != value: value = 5"
    zerodim(tmp_path, *FILLS, "--dtype=float32", *break_fill(tmp_path, f"{strided}\n{nan}"))
    findings = results_in(tmp_path)["findings"]
    assert len({each["id"] for each in findings}) == len(findings)
    assert sorted(each["condition"]["value"] for each in new_in(tmp_path)) == [["NaN"], ["one"]]


def test_an_entry_holds_on_other_seeds_and_hides_nothing_else(tmp_path):
    flags = [*GATE, *break_fill(tmp_path, THREE)]
    assert zerodim(tmp_path, *flags, "--update-baseline").returncode == 0
    assert 'size = ["3"]' in (tmp_path / "b.toml").read_text()
    assert zerodim(tmp_path, *flags, "--seed=5").returncode == 0
    break_fill(tmp_path, f"{THREE}\n{MANY}")
    assert zerodim(tmp_path, *flags, "--fail-on=wrong-value").returncode == 1
    assert with_status(results_in(tmp_path), "baselined") and len(new_in(tmp_path)) == 1


def test_format_1_hides_no_second_fault_and_is_upgraded_with_its_words(tmp_path):
    path = tmp_path / "b.toml"
    path.write_text(before := (SAMPLES / "baseline-format-1.toml").read_text())
    one = "if type(value) is int and value == 1 and self.dtype == torch.half: value = 2"
    flags = [*FILLS, "--dtype=float16", "--baseline=b.toml", *break_fill(tmp_path, one)]
    assert zerodim(tmp_path, *flags).returncode == 0
    break_fill(tmp_path, f"{one}\nif type(value) is int and value == 0: value = 2")
    assert zerodim(tmp_path, *flags).returncode == 1
    break_fill(tmp_path, one)
    assert zerodim(tmp_path, *flags, "--update-baseline").returncode == 0
    after = path.read_text()
    kept = (line for line in before.splitlines() if line.startswith(("#", "reason", "link", "id")))
    assert "format = 2" in after and "# and no other" in after
    assert [line for line in kept if line not in after] == []
    assert baseline.parse(after, "b.toml").entries[0].condition["value"] == ["one"]
    assert zerodim(tmp_path, *flags, "--seed=3").returncode == 0


def test_no_known_defect_hides_a_fill_that_does_nothing(tmp_path):
    (tmp_path / "idle.py").write_text(
        "import torch._decomp, torch._refs\n"
        "for each in (torch.ops.aten.masked_fill_.Scalar, torch.ops.aten.masked_fill_.Tensor):\n"
        "    torch._decomp.decomposition_table[each] = lambda tensor, mask, value: tensor\n"
    )
    flags = ["--target=decomp", "--op=masked_fill_", "--dtype=float32", "--import=idle", "-n", "0"]
    assert zerodim(tmp_path, "run", *flags, "--fail-on=wrong-value").returncode == 1
