"""A result whose view leaves its storage is described, and its missing bytes are never read."""

import struct

from zerodim.conformance.executor.protocol import SeenTensor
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
