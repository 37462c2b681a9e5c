"""What the compilers and exporters give for the cases of their known defects, as a recording.

It has the wrong results. An error needs none to be forged. After changing a case, record it again
in an environment with both extras:

    .venv/bin/python tests/support/patterns_sample.py
"""

from contextlib import closing
from functools import cache

from command_line import SAMPLES
from examining import case_of, judge_for

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.known.registry import DEVIATIONS, patterns_of
from zerodim.conformance.runner.runner import Examiner, environment_of
from zerodim.conformance.stored.files import stored_case
from zerodim.conformance.stored.recording import Observed, Recorder, Recording, Section, Tape
from zerodim.reports.results import Results, Run

FOLDER = SAMPLES / "compilers-2.13"
TARGETS = ("aot_eager", "export", "onnx", "executorch", "inductor")
RELEASE = "2.13"


def shown_on(target):
    """Each case with its defect, and with its pattern unless a twin predicts it."""
    for deviation in DEVIATIONS.values():
        is_current = deviation.since <= (2, 13) < (deviation.fixed or (3, 0))
        if target in deviation.targets and is_current and deviation.device != "cuda":
            yield deviation, None, case_of(deviation.example_on(target))
    for deviation, pattern in patterns_of(target, RELEASE):
        if pattern.gives:
            yield deviation, pattern, stored_case(pattern.source, deviation.id)


def record():
    FOLDER.mkdir(exist_ok=True)
    recorder, environments = Recorder(FOLDER), []
    with closing(Server()) as server:
        for target in TARGETS:
            examiner = Examiner(server, target)
            tape, cases = Tape(examiner.facts, "sequence", "float32"), [*shown_on(target)]
            for _, _, case in cases:
                tape.observed(case, examiner.executor.run_one(case))
            recorder.add(tape.packed())
            environments.append(environment_of(examiner.target, ()))
    recorder.write(Results(Run(profile="smoke"), environments), "", [])


@cache
def recorded(target):
    """The judge, and by case the observations."""
    judge, observations, is_open = None, {}, False
    for line in Recording(FOLDER):
        if type(line) is Section and (is_open := line.facts.target == target):
            judge = judge_for(line.facts)
        elif type(line) is Observed and is_open:
            observations[repr(line.case)] = line.observation
    return judge, observations


if __name__ == "__main__":
    record()
