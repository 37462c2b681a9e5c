"""What the compilers and exporters give for the cases of their known defects, as recordings.

They have the wrong results and the missed errors. An error needs none to be forged. After changing
a case, record its targets again. `onnx` and `executorch` need their extras:

    .venv/bin/python tests/support/patterns_sample.py inductor onnx
"""

import sys

from examining import case_of
from recorded import Sample

from zerodim.conformance.known.registry import DEVIATIONS, patterns_of
from zerodim.conformance.stored.files import stored_case

TARGETS = ("aot_eager", "export", "onnx", "executorch", "inductor")
SAMPLES = {target: Sample(f"compilers-2.13/{target}", target) for target in TARGETS}
RELEASE = "2.13"


def shown_on(target):
    """Each case with its defect, and with its pattern unless a twin predicts it."""
    for deviation in DEVIATIONS.values():
        is_current = deviation.since <= (2, 13) < (deviation.fixed or (3, 0))
        if target in deviation.targets and is_current and deviation.device != "cuda":
            yield deviation, None, case_of(deviation.example_on(target))
    for deviation, pattern in patterns_of(target, RELEASE):
        if pattern.gives or pattern.symptom == "missing-error":
            yield deviation, pattern, stored_case(pattern.source, deviation.id)


def cells_of(runner):
    # A batch for each, so that no two share a graph.
    return [(("sequence", "float32"), [case]) for *_, case in shown_on(runner.facts.target)]


if __name__ == "__main__":
    for target in sys.argv[1:] or TARGETS:
        SAMPLES[target].record(None, cells_of)
