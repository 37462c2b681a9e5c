"""Baselines: what an entry covers, what an update changes, and files as people save them."""

import pytest
from command_line import (
    CRASH,
    ONE_CELL,
    SAMPLES,
    WRONG_ONE,
    WRONG_VALUE,
    break_fill,
    results_in,
    with_status,
    zerodim,
)

from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline_update import update
from zerodim.reference.errors import BadInput
from zerodim.reports.results import Cell, Finding, Reach, Results, Run

SAMPLE = (SAMPLES / "baseline-format-1.toml").read_text()


def entries_in(path):
    return baseline.entries_of(baseline.read(path), path.name)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "b.toml"
    path.write_text(SAMPLE)
    return path


def test_the_stored_sample_reads(file):
    first, second = entries_in(file)
    assert (first.id, first.target, first.dtypes) == (WRONG_VALUE, "cpu", ("float16",))
    assert first.lists("fill_", "float16")
    assert not first.lists("full", "float16") and not first.lists("fill_", "float32")
    assert second.lists("masked_fill_", "int8") and not second.lists("fill_", "uint8")
    covered = [second.applies_to("cpu", version) for version in ("2.3.1", "2.4.1", "2.7", "2.8.0")]
    assert covered == [False, True, True, False]
    assert not first.applies_to("lazy", "2.13")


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
        ("format = 1", "format = 2", "b.toml: format 2 is newer"),
        ("format = 1", "", "b.toml: not a zerodim baseline"),
        ('"2.4"', '"2.4', "b.toml: damaged TOML: .* line 23"),
        ("[[entry]]", "[[entries]]", "b.toml: unknown key 'entries'; did you mean 'entry'"),
        ("reason =", "reson =", "b.toml, entry 1 .*did you mean 'reason'"),
        ('"half"', '"flaot16"', "entry 1 .*did you mean 'float16'"),
        ('"masked_*"', '"maskd_*"', "entry 2 .*unknown operation"),
        ('"crash"', '"crashes"', "entry 2 .*did you mean 'crash'"),
        ('"2.8"', "2.8", "entry 2 .*fixed must be a string"),
        ('"2.8"', '"2.4"', "entry 2 .*later release"),
        ('dtypes = ["half"]', "", "entry 1 .*lacks dtypes"),
        ('["half"]', "[]", "entry 1 .*one or more names"),
        ("x.fill_(1)", "open('x', 'w')", "entry 1 .*case, line 2: .*the name 'open'"),
        ("@cpu", "", "entry 1 .*ends in @"),
    ],
)
def test_a_damaged_file_is_named_with_the_entry_and_the_cause(file, old, new, message):
    file.write_text(SAMPLE.replace(old, new))
    with pytest.raises(BadInput, match=message):
        entries_in(file)


def test_a_shipped_baseline_is_loaded_for_its_target_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "SHIPPED", tmp_path)
    (tmp_path / "lazy.toml").write_text(SAMPLE.replace("fill.every-element@cpu", "any@lazy"))
    assert [entry.symptom for entry in baseline.in_force("lazy", "2.13", "", "")] == ["wrong-value"]
    assert baseline.in_force("cpu", "2.13", "", "") == []


def test_every_shipped_entry_reads_and_has_a_reason():
    entries = [entry for path in baseline.SHIPPED.glob("*.toml") for entry in entries_in(path)]
    assert [each.place for each in entries if each.reason[:12] in ("", "Not reviewed")] == []


def results_of(*findings, dtype="float16", **run):
    return Results(Run(**run), [], [Cell("cpu", "2.13", "fill_", dtype, {"pass": 1})], [*findings])


def found(name, status, dtype):
    case, reach = "torch.zeros(3).fill_(7)", [Reach("fill_", dtype, 1)]
    return Finding(name, status, "wrong-value", "fill_", dtype, "cpu", "2.13", 1, case, reach=reach)


def test_an_update_adds_and_widens_and_keeps_what_people_wrote(file):
    wider, other = found(WRONG_VALUE, "new", "int8"), found("other@cpu", "new", "bool")
    assert "1 added, 1 widened" in update(str(file), results_of(wider, other), {})
    assert file.read_text().startswith(SAMPLE.replace('["half"]', '["half", "int8"]'))
    assert entries_in(file)[2].lists("fill_", "bool")


def test_an_update_replaces_a_case_that_no_longer_shows_the_finding(file):
    still = found(WRONG_VALUE, "baselined", "float16")
    update(str(file), results_of(still), {f"{file}, entry 1": "passes"})
    entry = entries_in(file)[0]
    assert (entry.source.strip(), entry.reason) == (still.case, "The half kernel adds one.")


def test_an_update_removes_a_mended_entry_and_no_comment_of_the_next(file):
    update(str(file), results_of(), {f"{file}, entry 1": "passes"})
    assert [entry.id for entry in entries_in(file)] == [CRASH]
    assert file.read_text().endswith(SAMPLE[SAMPLE.index("# Only the old") :])


@pytest.mark.parametrize(
    "partial", [{"dtype": "int8"}, {"shard_count": 2}, {"incomplete": ["stopped"]}]
)
def test_a_partial_run_removes_nothing(file, partial):
    update(str(file), results_of(**partial), {f"{file}, entry 1": "passes"})
    assert file.read_text() == SAMPLE


def test_an_entry_covers_only_its_own_cells(file, tmp_path):
    flags = [*ONE_CELL, "--dtype=int32", "--baseline=b.toml", *break_fill(tmp_path, WRONG_ONE)]
    assert zerodim(tmp_path, "run", *flags, "-n", "0").returncode == 1
    results = results_in(tmp_path)
    old, new = (with_status(results, status)[WRONG_VALUE] for status in ("baselined", "new"))
    assert (old["dtype"], old["reason"]) == ("float16", "The half kernel adds one.")
    assert (new["dtype"], results["notices"]) == ("int32", [])
    assert results["summary"]["baselined"] == old["count"]


def test_entries_are_replayed_outside_the_selection(file, tmp_path):
    file.write_text(SAMPLE.replace('fixed = "2.8"', ""))
    flags = ["--op=zero_", "--dtype=bool", *break_fill(tmp_path, "if value is True: value = 0")]
    done = zerodim(tmp_path, "run", "--target=cpu", "--baseline=b.toml", "-n", "0", *flags)
    notices = {each["subject"]: each["kind"] for each in results_in(tmp_path)["notices"]}
    assert notices == {WRONG_VALUE: "baseline-passes", CRASH: "baseline-differs"}
    assert done.returncode == 0


def test_a_baselined_crash_does_not_hide_the_rest_of_its_cell(tmp_path):
    crash = "if type(value) is complex: os.abort()"
    gate = ["run", *ONE_CELL, "-n", "0", "--baseline=new.toml", *break_fill(tmp_path, crash)]
    assert zerodim(tmp_path, *gate, "--update-baseline").returncode == 0
    assert [entry.id for entry in entries_in(tmp_path / "new.toml")] == [CRASH]
    break_fill(tmp_path, f"{crash}\n{WRONG_ONE}")
    assert zerodim(tmp_path, *gate).returncode == 1
    results = results_in(tmp_path)
    assert list(with_status(results, "new")) == [WRONG_VALUE]
    assert results["summary"]["pass"] > 2 * results["summary"]["not_run"] > 0
