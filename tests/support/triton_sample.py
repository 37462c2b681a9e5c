"""A small recording of `inductor@cuda` on interpreted kernels, judged with no CUDA build.

After changing what it holds, run `make cuda-kernels` once and then record it again:

    .venv/bin/python tests/support/triton_sample.py .cuda-kernels/env/stand-in/python
"""

import sys

from examining import case_of
from recorded import Sample

from zerodim.conformance.known.registry import DEVIATIONS
from zerodim.conformance.stored.files import stored_case

TARGET = "inductor@cuda"
TRITON = Sample("inductor-cuda-2.10", TARGET)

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
"""Beside the examples: each snippet, and the deviations that it shows."""


def cells_of(runner):
    sources = [*(each.example for each in OWN_DEVIATIONS.values()), *CREDITED]
    shown = (stored_case(pattern.source, name) for name, pattern in OWN_PATTERNS)
    # A batch for each, so that no two share a graph.
    return [(("sequence", "float32"), [case]) for case in (*map(case_of, sources), *shown)]


if __name__ == "__main__":
    TRITON.record(sys.argv[1], cells_of)
