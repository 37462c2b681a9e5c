"""A recording under `tests/samples`, by which tests judge a target that they do not run."""

from contextlib import closing
from functools import cached_property

from command_line import SAMPLES
from examining import judge_for

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.runner.runner import Runner, environment_of
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored.recording import (
    CellRecording,
    Observed,
    Recording,
    RecordingWriter,
    Section,
)
from zerodim.reports.results import Results, Run


class Sample:
    def __init__(self, name, target):
        self.folder, self.target = SAMPLES / name, target

    def record(self, python, cells_of):
        """`cells_of` takes the runner, and gives pairs of a cell and a batch of its cases."""
        self.folder.mkdir(parents=True, exist_ok=True)
        recorder = RecordingWriter(self.folder)
        with closing(Server(python)) as server:
            runner = Runner(server, self.target)
            for (op, dtype), cases in cells_of(runner):
                recorded = CellRecording(runner.facts, op, dtype)
                for case, (observation, _) in zip(cases, runner.observed(cases), strict=True):
                    recorded.observed(case, observation)
                recorder.add(recorded.packed())
        environment = environment_of(runner.target, ())
        recorder.write(Results(Run(profile="smoke"), [environment]), "", [])

    @cached_property
    def _lines(self):
        return list(Recording(self.folder))

    @cached_property
    def facts(self):
        return next(line.facts for line in self._lines if type(line) is Section)

    @cached_property
    def observed(self):
        return {repr(line.case): line for line in self._lines if type(line) is Observed}

    def observation_of(self, case):
        return self.observed[repr(case)].observation

    def judged(self, source):
        """The recorded observation of a snippet, and today's verdict on it."""
        case = parse(source).case
        observation = self.observation_of(case)
        return observation, judge_for(self.facts).judge(case, observation)


def given(values, dtype, device="cuda"):
    return f"torch.tensor({values}, dtype=torch.{dtype}, device='{device}')"


def summed_up(verdict):
    """The deviations credited, or else the outcome."""
    names = {name for failure in verdict.failures for name in failure.deviations}
    return " ".join(sorted(names)) if verdict.outcome == "known" else verdict.outcome
