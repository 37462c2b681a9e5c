"""A small recording of `inductor@cuda` on interpreted kernels, judged with no CUDA build.

After changing what it holds, run `make cuda-kernels` once and then record it again:

    .venv/bin/python tests/support/triton_sample.py .cuda-kernels/env/stand-in/python
"""

import sys
from contextlib import closing
from functools import cache

from command_line import SAMPLES
from examining import case_of

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.run.examiner import Examiner, environment_of
from zerodim.conformance.stored.files import stored_case
from zerodim.conformance.stored.recording import Observed, Recorder, Recording, Section, Tape
from zerodim.reports.results import Results, Run

TARGET = "inductor@cuda"
FOLDER = SAMPLES / "inductor-cuda-2.10"

OWN_DEVIATIONS = {name: each for name, each in DEVIATIONS.items() if each.device == "cuda"}
OWN_PATTERNS = [
    (name, pattern)
    for name, deviation in DEVIATIONS.items()
    for pattern in deviation.patterns
    if pattern.targets == (TARGET,) or name == "copy-of-a-dynamic-integer"
]


def on_inputs(call, dtype="float32", **inputs):
    lines = (
        f"{name} = torch.tensor({values}, dtype=torch.{dtype})  # input\n"
        for name, values in inputs.items()
    )
    return "".join(lines) + call


CREDITED = {
    on_inputs("x.fill_(-0.0)", "float64", x=[1.0]): {"triton-constant-zero-is-positive"},
    on_inputs("x.fill_(y)", x=[1.0], y=-0.0): set(),
    on_inputs("-x", "float16", x=[0.0, -0.0, 1.0]): {"triton-negated-zero-is-positive"},
    on_inputs("x / y", "float64", x=[5.0, 100.0], y=[3.0, 7.0]): set(),
    on_inputs("x // 1", x=[-1e-40, 1e-40, -2.5]): {
        "floor-of-rounded-quotient",
        "triton-subnormals-flushed",
    },
    on_inputs("x // y", x=[1.0, 5.0], y=[0.1, 3.0]): {"floor-of-rounded-quotient"},
    on_inputs("torch.fmod(x, 1)", "bfloat16", x=[-1e-39, 2.5]): {"triton-subnormals-flushed"},
    on_inputs("torch.fmod(x, 1)", "float64", x=[1e-40, 1e-320]): set(),
    on_inputs("x % y", x=[1e10, 5.0, -5.0], y=[1e-20, -3.0, 3.0]): {"triton-remainder-by-quotient"},
    on_inputs("x % y", "float64", x=[1e20, 5.0], y=[3.0, 0.1]): {"triton-remainder-by-quotient"},
}
"""Beside the witnesses: each snippet, and the deviations that it shows."""


def record(python):
    sources = [*(each.witness for each in OWN_DEVIATIONS.values()), *CREDITED]
    FOLDER.mkdir(exist_ok=True)
    recorder = Recorder(FOLDER)
    with closing(Server(python)) as server:
        examiner = Examiner(server, TARGET)
        tape = Tape(examiner.facts, "sequence", "float32")
        shown = (stored_case(pattern.source, name) for name, pattern in OWN_PATTERNS)
        for case in (*map(case_of, sources), *shown):
            tape.observed(case, examiner.executor.run_one(case))
    recorder.add(tape.packed())
    recorder.write(Results(Run(profile="smoke"), [environment_of(examiner.target, ())]), "", [])


@cache
def _lines():
    return list(Recording(FOLDER))


def recorded_facts():
    return next(line.facts for line in _lines() if type(line) is Section)


def observation_of(case):
    observed = (line for line in _lines() if type(line) is Observed)
    return next(line.observation for line in observed if repr(line.case) == repr(case))


if __name__ == "__main__":
    record(sys.argv[1])
