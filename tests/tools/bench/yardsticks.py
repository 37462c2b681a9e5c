"""Prints calls per CPU second of what zerodim is measured against. Import time is left out."""

import sys
import time
import warnings
from contextlib import suppress

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from zerodim.conformance.executor.calling import prepare
from zerodim.conformance.executor.host import HostMemory
from zerodim.conformance.executor.protocol import Shows
from zerodim.conformance.executor.scene import Scene
from zerodim.reference.numeric.dtypes import DTYPES, STANDARD
from zerodim.strategies.feed import Context
from zerodim.strategies.matrix import matrix_cases


def plain_given():
    calls = []

    @settings(max_examples=3000, database=None, deadline=None, derandomize=True)
    @given(
        st.sampled_from([torch.float16, torch.float32, torch.float64]),
        st.floats(-6e4, 6e4),
        st.lists(st.integers(0, 4), max_size=3),
    )
    def test_full(dtype, value, shape):
        calls.append(None)
        expected = torch.tensor(value, dtype=dtype).expand(shape)
        assert torch.equal(torch.full(shape, value, dtype=dtype), expected)

    started = time.process_time()
    test_full()
    return len(calls) / (time.process_time() - started)


def bare_calls():
    """The matrix's own one-step cases of `full`, with their arguments built beforehand."""
    available = frozenset(dtype for name, dtype in DTYPES.items() if hasattr(torch, name))
    calls = [
        prepare(case.steps[0], Scene(HostMemory(), case.inputs, "cpu", Shows.ALL).variables, "cpu")
        for dtype in STANDARD
        for case in matrix_cases("full", Context(dtype, available), 200)
        if len(case.steps) == 1
    ]
    torch.set_num_threads(1)
    started = time.process_time()
    for function, arguments in calls:
        with suppress(Exception):
            function(*arguments)
    return len(calls) / (time.process_time() - started)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print({"given": plain_given, "bare": bare_calls}[sys.argv[1]]())
