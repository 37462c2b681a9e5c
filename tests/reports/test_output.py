import errno
import json
import os
from pathlib import Path

import pytest
from report_samples import awkward, finding, run_of, showcase

from zerodim.reference.errors import BadInput, CannotFinish
from zerodim.reports import output
from zerodim.reports.merge import merge
from zerodim.reports.page_data import _state
from zerodim.reports.results import Cell, Results
from zerodim.reports.storage import load

TOP_FILES = {"results.json", "index.html", "junit.xml", "summary.md", "manifest.json"}


def contents(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_a_report_holds_every_file_that_its_findings_name(tmp_path):
    results = showcase()
    output.prepare(tmp_path / "deep" / "report")
    output.write(results, tmp_path / "deep" / "report")
    files = contents(tmp_path / "deep" / "report")
    assert load(tmp_path / "deep" / "report") == results
    named = {path for entry in results.findings for path in (entry.repro, entry.draft)}
    assert files.keys() == TOP_FILES | named
    assert all(files[entry.repro].decode() == entry.repro_source for entry in results.findings)


def test_names_are_safe_and_distinct(tmp_path):
    ids = ["a.b@cuda:0", "a.b@cuda.0", "A.B@cuda:0", "/up/@cpu", "torch@", "x" * 400 + "@cpu"]
    results = merge([run_of(*map(finding, ids)), run_of(finding(ids[0]), torch="2.16.0+cu130")])
    results.findings += awkward().findings
    output.write(results, tmp_path)
    repros = [Path(entry.repro) for entry in results.findings]
    assert len({str(path).lower() for path in repros}) == len(results.findings) == 9
    assert all(path.parent == Path("repros") and (tmp_path / path).is_file() for path in repros)
    assert not any(path.stem.isidentifier() or ":" in path.name for path in repros)


def test_a_second_run_removes_its_own_stale_files_and_no_others(tmp_path):
    first = showcase()
    output.write(first, tmp_path)
    theirs = {
        "corpus.jsonl": b"{}",
        "recording.jsonl.xz": b"xz",
        "repros/copy.py": (tmp_path / first.findings[0].repro).read_bytes(),
        first.findings[1].draft: b"a draft that someone has worked on",
    }
    for name, data in theirs.items():
        (tmp_path / name).write_bytes(data)
    output.prepare(tmp_path)
    output.write(run_of(), tmp_path)
    assert {
        name: data for name, data in contents(tmp_path).items() if name not in TOP_FILES
    } == theirs


def test_an_edited_repro_is_kept_and_the_new_one_goes_beside_it(tmp_path):
    results = run_of(finding())
    output.write(results, tmp_path)
    edited = tmp_path / results.findings[0].repro
    edited.write_text("my notes")
    for _ in range(2):
        output.write(results, tmp_path)
    assert edited.read_text() == "my notes"
    assert results.findings[0].repro.endswith(".2.py")
    assert len(list(edited.parent.iterdir())) == 2


@pytest.mark.parametrize("name", [*sorted(TOP_FILES), "repros"])
def test_a_foreign_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("a page about zerodim")
    for attempt in (output.prepare, lambda directory: output.write(showcase(), directory)):
        with pytest.raises(BadInput, match=f"{name}, which zerodim did not write"):
            attempt(tmp_path)
    assert contents(tmp_path) == {name: b"a page about zerodim"}


@pytest.mark.parametrize("path", ["file", "file/below"])
def test_a_file_in_place_of_the_folder_is_said_before_the_run(tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match=r"cannot write the report to .*not a (folder|directory)"):
        output.prepare(tmp_path / path)


def test_an_unwritable_folder_is_said_before_the_run(tmp_path, monkeypatch):
    def refuse(**_):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    # Permission bits would not stop the tests where they run as root.
    monkeypatch.setattr(output.tempfile, "TemporaryFile", refuse)
    with pytest.raises(BadInput, match="permission denied"):
        output.prepare(tmp_path)


@pytest.mark.parametrize("writes_that_fit", range(7))
def test_a_full_disk_leaves_whole_files_and_the_next_run_recovers(
    tmp_path, monkeypatch, writes_that_fit
):
    output.write(showcase(), tmp_path)
    write_bytes, room = Path.write_bytes, iter(range(writes_that_fit))

    def fill_up(path, data):
        if next(room, None) is None:
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, data)

    with monkeypatch.context() as patch, pytest.raises(CannotFinish, match="the disk is full"):
        patch.setattr(Path, "write_bytes", fill_up)
        output.write(run_of(finding()), tmp_path)
    assert len(load(tmp_path).findings) == (1 if writes_that_fit else 3)
    assert (tmp_path / "index.html").read_text(encoding="utf-8").endswith("</html>")
    output.write(run_of(), tmp_path)
    assert contents(tmp_path).keys() == TOP_FILES


def test_results_of_a_run_that_never_started_still_render(tmp_path):
    output.write(Results(), tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["summary"]["cases"] == 0
    assert "Incomplete: no case was judged" in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize(
    ("counts", "state"),
    [({"pass": 2, "unsupported": 5}, "unsupported"), ({"pass": 50, "unsupported": 2}, "pass")],
)
def test_a_mostly_unsupported_cell_is_not_shown_as_passed(counts, state):
    assert _state(Cell("cpu", "2.13.0", "add", "uint16", counts)) == state
