import json

import pytest
from command_line import SAMPLES
from report_samples import awkward, showcase

from zerodim.reference.errors import BadInput
from zerodim.reports.results import Results
from zerodim.reports.storage import from_json, load, to_text

SAMPLE = SAMPLES / "results-format-1.json"


def to_json(results):
    return json.loads(to_text(results).encode("ascii"))


@pytest.mark.parametrize("results", [Results(), showcase(), awkward()])
def test_results_survive_a_round_trip(results):
    assert from_json(to_json(results), "memory") == results


def test_the_public_fields_are_there():
    data = to_json(showcase())
    assert data["format"] == 1
    assert data["summary"]["cases"] == 391
    assert [problem["status"] for problem in data["problems"]] == ["new", "baselined", "known"]
    promised = {"id", "status", "kind", "op", "target", "count", "case", "repro"}
    assert all(promised <= finding.keys() for finding in data["findings"])


def test_the_stored_sample_of_format_1_still_reads():
    results = load(SAMPLE)
    assert results.summary == json.loads(SAMPLE.read_text())["summary"]
    rounding, stray, _ = results.findings
    assert rounding.elements[0].expected_bits == ["3c01"]
    assert [slot.offset for slot in stray.storage if slot.wrong] == [17, 18]
    assert results.environments[1].not_run == "no GPU is visible"
    assert results.exit_status == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor_reads_the_same(tmp_path, encoding):
    text = SAMPLE.read_text().replace("\n", "\r\n")
    (tmp_path / "results.json").write_bytes(text.encode(encoding))
    assert load(tmp_path) == load(SAMPLE)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.update(format=2), "format 2 is newer than this zerodim reads"),
        (lambda data: data.update(format="1"), "there is no format number"),
        (lambda data: data.pop("findings"), "findings is missing"),
        (lambda data: data["findings"][1].pop("case"), "field `case` - at `$.findings[1]`"),
        (lambda data: data["findings"][2].update(kind="odd"), "'odd' - at `$.findings[2].kind`"),
        (lambda data: data["findings"][0].update(status="ok"), "'ok' - at `$.findings[0].status`"),
        (
            lambda data: data["findings"][0]["reach"][1].update(count=True),
            "got `bool` - at `$.findings[0].reach[1].count`",
        ),
        (
            lambda data: data["cells"][3]["counts"].update(fine=1),
            "'fine' - at `key` in `$.cells[3].counts`",
        ),
        (lambda data: data["cells"][3]["counts"].update(new=-1), "cells[3]: a count"),
        (lambda data: data.update(cells={}), "got `object` - at `$.cells`"),
        (lambda data: data["run"].update(shards=[3]), "run.shards: expected numbers from 1 to 1"),
        (lambda data: data["run"].update(seconds=float("nan")), "run.seconds: expected a finite"),
    ],
)
def test_damage_is_named_by_file_entry_and_cause(damage, message):
    data = to_json(showcase())
    damage(data)
    with pytest.raises(BadInput, match=r"^old/results\.json: ") as caught:
        from_json(data, "old/results.json")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read results: No such file"),
        (b"", "line 1, column 1: damaged JSON"),
        (b'{"format": 1,\n "cells": [', "line 2, column 12: damaged JSON"),
        (b"\x80\x81\x82\x83", "not readable as JSON"),
        (b"[1, 2]", "not zerodim results"),
    ],
)
def test_a_file_that_is_not_results_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(BadInput, match=rf"results\.json: {message}"):
        load(tmp_path)


def test_a_field_added_later_is_ignored():
    data = to_json(showcase())
    data["findings"][0]["added_later"] = [1]
    assert from_json(data, "memory") == showcase()
