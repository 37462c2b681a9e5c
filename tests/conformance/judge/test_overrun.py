"""A result whose view leaves its storage is described, and its missing bytes are never read."""

import struct

from examining import case_of

from zerodim.conformance.conditions.ways import ways_of
from zerodim.conformance.executor.protocol import SeenTensor, Snapshot
from zerodim.conformance.triage.evidence import contrast
from zerodim.conformance.triage.explanation import observed_text


def doubles(shape, *stored):
    data = struct.pack(f"{len(stored)}d", *stored)
    return SeenTensor("float64", shape, (1,), 0, "cpu", False, False, False, -1, data)


def test_a_result_that_leaves_its_storage_says_so():
    assert observed_text(doubles((9,), 8.0)) == (
        "float64 tensor of shape (9,), which reaches beyond its storage"
    )


def test_a_result_that_just_fits_shows_its_elements():
    assert observed_text(doubles((2,), 8.0, 1.0)) == "tensor([8.0, 1.0], dtype=float64)"


def test_a_result_with_too_little_storage_is_a_wrong_layout(cpu):
    case = case_of("torch.full((2,), 8.0, dtype=torch.float64)")
    (failure,) = cpu.judge.judge(case, [Snapshot(0, doubles((2,), 8.0), {})]).failures
    assert ways_of(failure) == ("storage",)
    assert contrast(failure, ["t1"]) == (
        "the size in bytes of result's storage is 16",
        "the size in bytes of result's storage is 8",
    )
