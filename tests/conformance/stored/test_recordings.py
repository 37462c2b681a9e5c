"""Recordings and the corpus."""

import json
import lzma
import re
import shutil
import struct
import sys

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
    run,
    zerodim,
)

from zerodim.conformance.commands import cli
from zerodim.conformance.executor.protocol import Died, Ending, NotRun, Obstacle
from zerodim.conformance.stored import corpus, recording, values
from zerodim.reference.errors import BadInput

RECORDING = SAMPLES / "recording-format-1.jsonl.xz"
CORPUS = (SAMPLES / "corpus-format-1.jsonl").read_text()
NO_TRIP = "float64 does not survive a round trip to the device: TypeError: unsupported"
NO_GPU = "the call needs a real CUDA device"
MEBIBYTE = json.dumps(values.encode(bytes(1 << 20)))


@pytest.mark.slow
def test_judging_a_recording_repeats_the_run_without_torch(tmp_path):
    flags = break_fill(tmp_path, f"{WRONG_ONE}\nif type(value) is complex: os.abort()")
    zerodim(tmp_path, "run", *ONE_CELL, "--op=zero_", "-n", "0", "--record", *flags)
    script = (
        "import sys; sys.modules['torch'] = sys.modules['numpy'] = None\n"
        "from zerodim.conformance.commands import cli; sys.exit(cli.main(sys.argv[1:]))"
    )
    done = run([sys.executable, "-c", script, "judge", "zerodim-report", "--out=again"], tmp_path)
    assert done.returncode == 1, done.said
    live, again = results_in(tmp_path), results_in(tmp_path, "again")
    assert (again["summary"], again["rules"]) == (live["summary"], live["rules"])
    assert live["summary"]["not_run"] > 0
    for ours, theirs in zip(again["findings"], live["findings"], strict=True):
        assert (ours["id"], ours["reach"]) == (theirs["id"], theirs["reach"])
        assert (tmp_path / "again" / ours["repro"]).exists()


def test_the_stored_recording_is_judged(tmp_path):
    assert cli.main(["judge", str(RECORDING), "--out", str(tmp_path / "out")]) == 1
    results = results_in(tmp_path, "out")
    assert results["summary"]["cases"] == 655
    assert list(new_by_prefix(results)) == [WRONG_VALUE]


def test_the_released_samples_are_written_back_with_the_same_tags():
    tags = re.compile(r'\["([A-Z]\w+)",')
    lines = ['["()",["Repeat",["()",["()",["b","00"],3]]],["Setting",1,2]]']  # Too rare for them.
    for path in (RECORDING, SAMPLES / "cuda-host-2.11/recording.jsonl.xz"):
        with lzma.open(path, "rt") as file:
            lines += [f'["()",{line[1:]}' for line in file if line.startswith("[")]
    by_tags = {tuple(tags.findall(line)): line for line in lines}
    for found, line in by_tags.items():
        again = json.dumps(values.encode(values.decode(json.loads(line))))
        assert tuple(tags.findall(again)) == found
    added_since = {"Lambda", "Local", "Wrapping"}
    assert set().union(*by_tags) == set(values.RECORDS) - added_since


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        (["Died", "SIGFPE", "said"], Died("SIGFPE", "said")),
        (["Died", "hang", ""], Died(Ending.HANG)),
        (["Died", "loss of the device", ""], Died(Ending.LOST_DEVICE)),
        (["Died", "hang that no one case explains", ""], Died(Ending.HANG, is_stray=True)),
        (["NotRun", "why", False, None, False], NotRun("why", Obstacle.LIMIT)),
        (["NotRun", "why", True, None, False], NotRun("why", Obstacle.TARGETS_FAULT)),
        (["NotRun", "why", False, None, True], NotRun("why", Obstacle.DECLINED)),
        (["NotRun", NO_TRIP, False, None, True], NotRun(NO_TRIP, Obstacle.DTYPE_DECLINED)),
        (["NotRun", NO_TRIP, True, None, False], NotRun(NO_TRIP, Obstacle.TARGETS_FAULT)),
        (["NotRun", NO_GPU, False, None, False], NotRun(NO_GPU, Obstacle.BUILD)),
    ],
)
def test_format_1_has_deaths_and_reasons_in_words(stored, value):
    assert (values.decode(stored), values.encode(value)) == (value, stored)


def test_the_released_facts_are_written_back_as_they_were():
    with lzma.open(SAMPLES / "cuda-host-2.11/recording.jsonl.xz") as file:
        stored = json.loads(file.readlines(1 << 20)[1])["facts"]
    assert stored.items() <= recording.facts_as_json(recording.facts_from(stored)).items()


def test_values_keep_their_types_and_bits():
    nan = struct.unpack(">d", bytes.fromhex("fff8000000000123"))[0]
    value = (True, 1, 1.0, -0.0, complex(-0.0, 2), [..., None], {0: bytes(5000)}, "\ud800", 2**70)
    assert repr(values.decode(json.loads(json.dumps(values.encode(value))))) == repr(value)
    assert struct.pack(">d", values.decode(values.encode(nan))).hex() == "fff8000000000123"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":1', '"format":2', "format 2 is newer"),
        (
            '"seed":0',
            '"seed":"0"',
            "line 1: damaged recording: Expected `int`, got `str` - at `$.run.seed`",
        ),
        ('"device":"cpu"', '"device":"cpu\\")#"', "line 2: damaged recording"),
        ('".fill_()"', '"os.system"', "line 3: damaged recording: unknown call 'os.system'"),
        ('["Ref",0]', '["Ref",9]', "line 3: damaged recording: expected a variable"),
        ('["Ref",0]', '["Symbol","load"]', "line 3: damaged recording: expected a known constant"),
        ('["Ref",0]', '["Ref",0],1,2,3', "line 3: damaged recording: .fill_() with these"),
        ('["Ref",0]', '["Popen","x"]', "line 3: damaged recording: a value of no known kind"),
        ('["Ref",0]', "1", "line 3: damaged recording: it cannot be judged"),
        ('["b","0048"]', '["b",""]', "line 3: damaged recording: expected a view that lies"),
        ('["Snapshot",0', '["Snapshot",5', "line 3: damaged recording: expected snapshots"),
        ('["Case"', '{"Case"', "line 3: damaged recording"),
        ('{"end":true}\n', "", "cut short"),
        ('{"end":true}\n', '{"end":true}\n{"end":true}\n', "data follows the end"),
        pytest.param(
            '["b","0048"]',
            f'["()"{f",{MEBIBYTE}" * 65}]',
            "line 3: damaged recording: storages of more than the limit of 64 MiB",
            id="many storages",
        ),
    ],
)
def test_a_damaged_recording_is_named_with_its_line(tmp_path, capsys, old, new, message):
    text = lzma.decompress(RECORDING.read_bytes()).decode()
    (tmp_path / "r.jsonl").write_text(text.replace(old, new, 1))
    assert cli.main(["judge", str(tmp_path / "r.jsonl"), "--out", str(tmp_path / "out")]) == 2
    said = capsys.readouterr().err
    assert "r.jsonl" in said and message in said


def test_a_truncated_download_is_refused(tmp_path, capsys):
    (tmp_path / "r.xz").write_bytes(RECORDING.read_bytes()[:5000])
    assert cli.main(["judge", str(tmp_path / "r.xz"), "--out", str(tmp_path / "out")]) == 2
    assert "cut short" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "flag"), [("recording.jsonl.xz", "--record"), ("corpus.jsonl", "--profile=nightly")]
)
def test_someone_elses_file_of_the_same_name_is_left_alone(tmp_path, capsys, name, flag):
    (tmp_path / name).write_text('{"text": "mine"}\n')
    assert cli.main(["run", flag, "--out", str(tmp_path)]) == 2
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == '{"text": "mine"}\n'


@pytest.mark.slow
def test_the_corpus_is_replayed_first_and_only_grows(tmp_path):
    # No generator would think of this value.
    rare = CORPUS.replace("fill_(1)", "fill_(4242)")
    path = tmp_path / "zerodim-report" / "corpus.jsonl"
    path.parent.mkdir()
    path.write_text(rare)
    flags = break_fill(tmp_path, "if type(value) is int and value == 4242: os.abort()")
    nightly = ["run", *ONE_CELL, "-n", "0", "--profile=nightly", "--time=0.1s"]
    zerodim(tmp_path, *nightly, *flags)
    assert list(new_by_prefix(results_in(tmp_path))) == [CRASH]
    grown = path.read_text()
    assert grown.startswith(rare) and len(corpus.samples_of(grown, "corpus")) == 2
    zerodim(tmp_path, *nightly)
    assert not new_by_prefix(results_in(tmp_path))
    assert path.read_text() == grown


def test_the_stored_corpus_reads_and_damage_is_named(tmp_path):
    shutil.copy(SAMPLES / "corpus-format-1.jsonl", tmp_path / corpus.FILE_NAME)
    (sample,) = corpus.samples_of(corpus.read(tmp_path), "corpus")
    assert (sample.op, sample.dtype, sample.case.steps[0].call) == ("fill_", "float16", ".fill_()")
    for old, new, message in [
        ('"format": 1', '"format": 2', "corpus: format 2 is newer"),
        ('"op"', "op", "corpus, line 2: damaged JSON"),
        ('"op"', '"po"', "corpus, line 2: expected an object"),
        ('"fill_"', '"fil_"', "corpus, line 2: .*did you mean 'fill_'"),
        ("x.fill_", "exec", "corpus, line 2: case, line 2: .*the name 'exec'"),
    ]:
        with pytest.raises(BadInput, match=message):
            corpus.samples_of(CORPUS.replace(old, new), "corpus")
