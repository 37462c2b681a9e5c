import argparse

import pytest
from report_samples import finding, run_of

from zerodim.conformance.commands import diff, report
from zerodim.reference.errors import BadInput
from zerodim.reports import output
from zerodim.reports.storage import load


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output.write(run_of(ops=["add"], shards=[1], shard_count=2), "one")
    output.write(run_of(ops=["fill_"], shards=[2], shard_count=2), "two")
    output.write(run_of(finding(), torch="2.16.0"), "newer")


def call(command, *arguments):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    return command.execute(parser.parse_args(arguments))


def test_report_renders_a_folder_again_from_its_results_alone(tmp_path):
    page = tmp_path / "newer" / "index.html"
    page.unlink()
    assert call(report, "newer") == 1
    assert "1 new defect" in page.read_text(encoding="utf-8")


def test_report_merges_shards_and_misses_an_absent_one(capsys):
    assert call(report, "one", "two/results.json") == 0
    assert load("zerodim-report").summary["cases"] == 160
    assert call(report, "one", "--out", "partial") == 3
    assert "Incomplete: missing shard 2/2" in capsys.readouterr().out


def test_report_does_not_count_a_folder_twice_or_replace_an_input():
    with pytest.raises(BadInput, match="counted twice"):
        call(report, "newer", "newer")
    with pytest.raises(BadInput, match="would replace its own input"):
        call(report, "one", "two", "--out", "two")


def test_diff_fails_only_if_something_broke(capsys):
    assert call(diff, "two", "newer") == 1
    assert "1 broke, 0 fixed" in capsys.readouterr().out
    assert call(diff, "newer", "two") == 0
    assert "0 broke, 1 fixed" in capsys.readouterr().out
