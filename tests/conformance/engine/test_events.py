"""Events cross from a worker as typed data, and nothing that a worker sends is run."""

import pickle
import time
from types import SimpleNamespace

import pytest
from examining import case_of

from zerodim.conformance.commands.relay import Relay
from zerodim.conformance.engine.assessment import Assessment
from zerodim.conformance.engine.collector import Collector
from zerodim.conformance.engine.events import Broke, Loaded, Planned, decoded, encoded
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.protocol import Raised, Snapshot
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey
from zerodim.reference.case import Step
from zerodim.reports import storage

CASE = case_of("x = torch.ones(2)\nx.fill_(-0.0)")
OBSERVATION = [Snapshot(0, Raised("RuntimeError", "no file \udcff"), {})]


@pytest.fixture
def judged(cpu):
    tally = Tally(CellKey("cpu", "fill_", "float32"), cpu.judge, cpu.baseline)
    assert tally.add(CASE, OBSERVATION, cpu.judge.judge(CASE, OBSERVATION)) == "new"
    return Assessment(Options()).summary_of(tally)


def results_after(sent, folder, server=None, **options):
    relay = Relay(Collector(Options(out=str(folder), **options), time.monotonic()))
    relay.collector.add(Planned(["item"]))
    relay.pytest_runtest_logreport(
        SimpleNamespace(nodeid="suite.py::test_zerodim_suite[item]", zerodim=sent)
    )
    relay.collector.examine(lambda: server, 1)
    relay.collector.finish()
    return storage.load(folder)


def test_events_arrive_as_they_were_sent(judged):
    events = [judged, Loaded({"/odd/\udcff.py": "1"}), Broke("\udcff")]
    assert decoded(encoded(events)) == events
    assert repr(decoded(encoded(events))[0].failures[0].unpacked()) == repr((CASE, OBSERVATION))


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    results = results_after(pickle.dumps([Touch()]), tmp_path / "out")
    assert "item: a worker sent what is no list of events" in " ".join(results.run.incomplete)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (b'[{"type":"Run"}]', "Invalid value 'Run'"),
        (b'[{"type":"Planned","items":[1]}]', "Expected `str`, got `int`"),
        (b'[{"type":"CellJudged"}]', "missing required field `cell`"),
        (b"[{", "Expecting property name"),
    ],
)
def test_a_malformed_message_makes_the_run_incomplete(sent, cause, tmp_path):
    results = results_after(sent, tmp_path)
    assert results.exit_status == 3 and cause in " ".join(results.run.incomplete)


def test_a_failure_holds_only_a_case_of_known_calls(judged):
    (failure,) = judged.failures
    failure.pack(CASE._replace(steps=(Step("print", ("hello",)),)), OBSERVATION)
    with pytest.raises(ValueError, match="unknown call 'print'"):
        decoded(encoded([judged]))


@pytest.mark.parametrize("remote", [False, True])
def test_the_controller_runs_no_repro_of_a_remote_worker(judged, remote, server, tmp_path):
    assessment = Assessment(Options())
    assessment.add(judged)
    judged.examined = assessment.triage.findings()
    judged.examined[0].repro_source = f"open({str(tmp_path / 'ran')!r}, 'w')"
    results_after(encoded([judged]), tmp_path / "out", server, remote=remote)
    assert (tmp_path / "ran").exists() != remote
