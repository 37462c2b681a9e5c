"""Baselines: what an entry covers, what an update changes, and files as people save them."""

from dataclasses import replace
from functools import partial

import pytest
from command_line import (
    CRASH,
    ONE_CELL,
    SAMPLES,
    WRONG_ONE,
    WRONG_VALUE,
    break_fill,
    new_by_prefix,
    results_in,
    with_status,
)
from in_process import zerodim

from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline_update import update
from zerodim.reference.errors import BadInput
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports.causes import FailureSignature
from zerodim.reports.results import Cell, Finding, Reach, Results, Run

OLD, SAMPLE = ((SAMPLES / f"baseline-format-{number}.toml").read_text() for number in (1, 2))
ONE = {"ops": "fill_", "dtypes": "float16", "value": "one", "size": "2"}


def entries_in(path):
    return baseline.parse(baseline.read(path), path.name).entries


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "b.toml"
    path.write_text(SAMPLE)
    return path


def signature(way="gross", symptom="wrong-value", **traits):
    return FailureSignature(WRONG_VALUE.partition("@")[0], symptom, (way,), ONE | traits)


def test_format_1_keeps_its_ids_and_gets_the_conditions_of_its_cases():
    first, second = baseline.parse(OLD, "b.toml").entries
    assert f"{first.name}@{first.targets[0]}" == WRONG_VALUE
    assert first.condition == {"ops": ["fill_"], "dtypes": ["float16"], "value": ["one"]}
    assert first.covers(signature(size="67"))
    assert not first.covers(signature(value="NaN")) and not first.covers(signature(ops="full"))
    assert (second.condition["value"], second.condition["type"]) == (["one"], ["bool"])
    cells = second.cells(SNAPSHOT)
    assert ("masked_fill_", "int8") in cells and ("fill_", "uint8") not in cells
    covered = [second.applies_to("cpu", version) for version in ("2.3.1", "2.4.1", "2.7", "2.8.0")]
    assert covered == [False, True, True, False]
    assert not first.applies_to("lazy", "2.13")


def test_format_2_covers_a_condition_and_a_way_of_failing():
    held = baseline.parse(SAMPLE, "b.toml")
    first, second, third = held.entries
    assert first.covers(signature()) and first.covers(signature(size="67", layout="strided"))
    others = (
        signature("sign"),
        signature(size="1"),
        signature(value="zero"),
        signature(dtypes="int8"),
        signature(ops="full"),
    )
    assert not any(map(first.covers, others))
    refusal = partial(signature, "RuntimeError: True is no number", "spurious-error", type="bool")
    assert second.covers(refusal(layout="offset")) and not second.covers(refusal(layout="expanded"))
    assert second.applies_to("lazy", "2.7") and third.reason == second.reason
    assert ("fill_", "int8") in held.kernels_of("cpu") and not held.kernels_of("lazy")


@pytest.mark.parametrize(
    "data",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r\n").encode("utf-16"),
        SAMPLE.replace("\n", "\n    ").encode(),
        f"```toml\n{SAMPLE}```\n".encode(),
    ],
    ids=["BOM and CRLF", "UTF-16", "indented", "fenced"],
)
def test_a_saved_file_reads_as_a_clean_one(file, data):
    def content():
        return [repr({**vars(entry), "source": ""}) for entry in entries_in(file)]

    clean = content()
    file.write_bytes(data)
    assert content() == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "b.toml: format 3 is newer"),
        ("format = 2", "", "b.toml: not a zerodim baseline"),
        ('"2.4"', '"2.4', "b.toml: damaged TOML: .* line 28"),
        ("[[entry]]", "[[entries]]", "b.toml: unknown key 'entries'; did you mean 'entry'"),
        ("reason =", "reson =", "b.toml, entry 1 .*did you mean 'reason'"),
        ('"half"', '"flaot16"', "entry 1 .*did you mean 'float16'"),
        ('"masked_*"', '"maskd_*"', "entry 3 .*unknown operation"),
        ('"crash"', '"crashes"', "entry 3 .*did you mean 'crash'"),
        ('"2.8"', "2.8", "entry 2 .*fixed must be a string"),
        ('"2.8"', '"2.4"', "entry 2 .*later release"),
        ('symptom = "wrong-value"', "", "entry 1 .*lacks symptom"),
        ('"gross"', '"gros"', "entry 1 .*did you mean 'gross'"),
        ('"2 or more"', '"lots"', "entry 1 .*size must be such as"),
        ('"one"', '"won"', "entry 1 .*unknown value"),
        ('"not expanded"', '"not expanded", "offset"', "entry 2 .*before every value"),
        ('target = "cpu"', "", "kernels 1: it lacks target"),
        ('["half"]', "[]", "entry 1 .*one or more names"),
        ("x.fill_(1)", "open('x', 'w')", "entry 1 .*case, line 2: .*the name 'open'"),
        ("@cpu", "", "entry 1 .*ends in @"),
    ],
)
def test_a_damaged_file_is_named_with_the_entry_and_the_cause(file, old, new, message):
    file.write_text(SAMPLE.replace(old, new))
    with pytest.raises(BadInput, match=message):
        entries_in(file)


def results_of(*findings, dtype="float16", **run):
    cell = Cell("cpu", "2.13", "fill_", dtype, {"pass": 1}, has_kernel=True)
    return Results(Run(**run), [], [cell], [*findings])


def found(name, status, dtype, value="one"):
    case, reach = "torch.zeros(3).fill_(7)", [Reach("fill_", dtype, 1)]
    finding = Finding(name, status, "wrong-value", "fill_", dtype, "cpu", "2.13", 1, case)
    condition = {"ops": ["fill_"], "dtypes": [dtype], "value": [value], "size": ["2 or more"]}
    known = {"family": "fill", "rule": "fill.every-element", "way": "gross", "reach": reach}
    return replace(finding, condition=condition, **known)


def updated(file, results, outdated=False):
    return update(str(file), results, [(f"{file}, entry 1", "cpu")] * outdated)


def test_an_update_adds_and_widens_and_keeps_what_people_wrote(file):
    wider, other = found("wider@cpu", "new", "int8"), found("other@cpu", "new", "bool", "zero")
    said = updated(file, results_of(wider, other, dtype="int32"))
    assert "1 added, 1 kernels noted, 1 widened" in said
    text = file.read_text()
    assert text.startswith(SAMPLE.replace('["half"]', '["half", "int8"]'))
    assert entries_in(file)[3].covers(signature(dtypes="bool", value="zero"))
    assert ("fill_", "int32") in baseline.parse(text, "b.toml").kernels_of("cpu")


def test_an_update_replaces_a_case_that_no_longer_shows_the_finding(file):
    still = found(f"{entries_in(file)[0].name}@cpu", "baselined", "float16")
    updated(file, results_of(still), outdated=True)
    entry = entries_in(file)[0]
    assert (entry.source.strip(), entry.reason) == (still.case, "The half kernel adds one.")


@pytest.mark.parametrize(
    "text", [OLD, OLD.replace("format = 1", "format = 2").replace("ops =", "broad = true\nops =")]
)
def test_an_update_writes_down_the_conditions_that_were_implied(file, text):
    file.write_text(text)
    implied = [entry.condition for entry in entries_in(file)]
    assert "2 upgraded" in updated(file, results_of())
    assert [entry.condition for entry in entries_in(file)] == implied
    assert "broad" not in file.read_text() and "value" in implied[0]


def test_an_update_removes_a_mended_entry_and_no_comment_of_the_next(file):
    updated(file, results_of(), outdated=True)
    assert [entry.name for entry in entries_in(file)] == ["no-bools"] * 2
    assert file.read_text().endswith(SAMPLE[SAMPLE.index("# Two faces") :])


@pytest.mark.parametrize("part", [{"dtype": "int8"}, {"incomplete": ["stopped"]}])
def test_a_partial_run_removes_nothing(file, part):
    updated(file, results_of(**part), outdated=True)
    assert file.read_text() == SAMPLE


def test_an_entry_of_format_1_covers_only_its_own_cells(file, tmp_path):
    file.write_text(OLD)
    flags = [*ONE_CELL, "--dtype=int32", "--baseline=b.toml", *break_fill(tmp_path, WRONG_ONE)]
    assert zerodim(tmp_path, "run", *flags, "-n", "0").returncode == 1
    results = results_in(tmp_path)
    old, new = with_status(results, "baselined")[WRONG_VALUE], new_by_prefix(results)[WRONG_VALUE]
    assert (old["dtype"], old["reason"]) == ("float16", "The half kernel adds one.")
    assert new["dtype"] == "int32"
    assert results["summary"]["baselined"] == old["count"]


def test_entries_are_replayed_outside_the_selection(file, tmp_path):
    file.write_text(OLD.replace('fixed = "2.8"', ""))
    flags = ["--op=zero_", "--dtype=bool", *break_fill(tmp_path, "if value is True: value = 0")]
    done = zerodim(tmp_path, "run", "--target=cpu", "--baseline=b.toml", "-n", "0", *flags)
    notices = {each["subject"]: each["kind"] for each in results_in(tmp_path)["notices"]}
    assert notices == {WRONG_VALUE: "baseline-passes", CRASH: "baseline-differs"}
    assert done.returncode == 0


@pytest.mark.slow
def test_a_baselined_crash_does_not_hide_the_rest_of_its_cell(tmp_path):
    crash = "if type(value) is complex: os.abort()"
    gate = ["run", *ONE_CELL, "-n", "0", "--baseline=new.toml", *break_fill(tmp_path, crash)]
    assert zerodim(tmp_path, *gate, "--update-baseline").returncode == 0
    assert [entry.symptom for entry in entries_in(tmp_path / "new.toml")] == ["crash"]
    break_fill(tmp_path, f"{crash}\n{WRONG_ONE}")
    assert zerodim(tmp_path, *gate).returncode == 1
    results = results_in(tmp_path)
    assert list(new_by_prefix(results)) == [WRONG_VALUE]
    assert results["summary"]["pass"] > 2 * results["summary"]["not_run"] > 0
