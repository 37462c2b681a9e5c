"""The command line: spellings that work, and mistakes that get status 2 and cost nothing."""

import shlex
import shutil

import pytest
from command_line import SAMPLES, zerodim
from report_samples import finding, run_of

from zerodim.conformance.commands import cli
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.plan.options import options_from
from zerodim.conformance.targets.catalogue import offered
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.rules import RULES
from zerodim.reports import output
from zerodim.strategies.feeding import all_feeds

MISTAKES = {
    "": "usage: zerodim",
    "runn": "did you mean 'run'?",
    "run --targt cpu": "did you mean '--target'?",
    "run cpu": "unexpected argument 'cpu'",
    "run --op maskedfill_": "did you mean 'masked_fill_'?",
    "run --dtype flaot16": "did you mean 'float16'?",
    "run --profile nighty": "did you mean 'nightly'?",
    "run --shard 0/2": "I from 1 to N",
    "run --shard 3/2": "I from 1 to N",
    "run --time soon": "not a duration",
    "run --time 0": "not a duration",
    "run --seed 1.5": "not an integer",
    "run -n many": "neither a number nor auto",
    "run -n 100000": "more than the limit",
    "run -n 2 --tx popen": "exclude each other",
    "run --python ./missing": "no such program",
    "run --baseline missing.toml": "cannot read the baseline missing.toml",
    "run --update-baseline": "needs --baseline",
    "run --update-baseline --baseline missing/b.toml": "cannot write the baseline",
    "run --out file": "it is not a folder",
    "run --out file/report": "cannot write the report to file/report",
    "judge missing": "cannot read the recording",
    "judge file": "not a zerodim recording",
    "judge cut.jsonl.xz": "it is cut short",
    "report missing": "cannot read results",
    "diff zerodim-report missing": "cannot read results",
    "check missing.py": "cannot read missing.py",
    "trace": "needs a SCRIPT",
    "trace missing.py": "cannot read missing.py",
    "trace -m missing": "No module named missing",
    "trace -m json.missing": "No module named json.missing",
    "trace .": "can't find '__main__' module",
    "trace cut.jsonl.xz": "cannot run cut.jsonl.xz",
    "trace --python true file": "cannot run the tracer",
    "list rule": "did you mean 'rules'?",
}


@pytest.fixture
def earlier_run_is_kept(tmp_path):
    folder = tmp_path / "zerodim-report"
    output.write(run_of(finding()), folder)
    shutil.copy(SAMPLES / "recording-format-1.jsonl.xz", folder / "recording.jsonl.xz")
    (folder / "unfinished.jsonl").write_text('{"generator":"zerodim"}\n')

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    yield
    assert contents() == before


@pytest.mark.usefixtures("earlier_run_is_kept")
@pytest.mark.parametrize(("words", "message"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_explained(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    recording = (SAMPLES / "recording-format-1.jsonl.xz").read_bytes()
    (tmp_path / "cut.jsonl.xz").write_bytes(recording[:-20])
    assert cli.main(shlex.split(words)) == 2
    assert message in capsys.readouterr().err


@pytest.mark.usefixtures("earlier_run_is_kept")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--target cpuu -n 2", "did you mean 'cpu'?"),
        ("--import missing -n 0", "cannot import missing"),
        ("--tx popen//python=./missing", "cannot start the workers of --tx"),
    ],
)
def test_a_mistake_that_only_a_worker_can_see_is_explained(words, message, tmp_path):
    done = zerodim(tmp_path, "run", "--op=zero_", *words.split())
    assert done.returncode == 2 and message in done.stderr


def test_names_may_be_spelled_as_people_spell_them():
    flags = {"dtype": ["half", "torch.float16,FLOAT16,"], "op": ["torch.full*", "Tensor.fill_"]}
    options = options_from({**flags, "profile": "CI", "time": "1h30m"})
    assert (options.dtypes, options.ops) == (["float16"], ["full*", "fill_"])
    assert (options.profile, options.seconds) == ("ci", 5400)


LISTS = {
    "rules": RULES,
    "ops": {*all_feeds(SNAPSHOT), *SNAPSHOT.operators},
    "dtypes": DTYPES,
    "targets": offered(),
}


@pytest.mark.parametrize(("subject", "names"), [*LISTS.items(), ("deviations", DEVIATIONS)])
def test_a_list_starts_one_line_with_each_name(subject, names, capsys):
    assert cli.main(["list", subject]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert sorted(line.split()[0] for line in lines if line[0] != " ") == sorted(names)
