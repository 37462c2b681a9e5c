"""What the executor makes of the runtime's settings and skips."""

import struct

import pytest

from cuda_runtime.tests.driver import LaunchError
from zerodim.conformance.executor.protocol import SETTINGS, CannotRun, Snapshot
from zerodim.conformance.executor.stand_in import StandIn


def single(number):
    return struct.unpack("<I", struct.pack("<f", number))[0]


def observed(gpu, body, *operands):
    """The snapshot of a kernel's result, and how often the kernel ran."""
    runs = []

    def observe():
        try:
            runs.extend(gpu.run(body, [tuple(map(single, operands))], 32))
        except LaunchError:
            runs.append(None)
        return [[Snapshot(0, runs[-1], None)]]

    ((snapshot,),) = StandIn(gpu.api).with_every_setting(observe, lambda: False)
    assert (gpu.skew, gpu.fusion) == (0, 0)
    return snapshot, len(runs)


def test_an_exact_kernel_runs_once(gpu):
    assert observed(gpu, "add.f32 d, a, b;", 1, 2) == (Snapshot(0, single(3), None), 1)


def test_an_approximate_kernel_runs_under_each_skew(gpu):
    snapshot, runs = observed(gpu, "rcp.approx.f32 d, a;", 3)
    ((settings, (other,)),) = snapshot.alternatives
    assert (runs, snapshot.result, other.result) == (3, single(1 / 3), single(1 / 3) - 1)
    assert settings == tuple(each for each in SETTINGS if each.skew == -1)


def test_a_kernel_that_may_be_fused_runs_under_each_fusion(gpu):
    factor = 1 + 2**-12
    snapshot, runs = observed(gpu, "mul.f32 f, a, a; add.f32 d, f, b;", factor, -1)
    ((settings, (other,)),) = snapshot.alternatives
    assert (runs, snapshot.result, other.result) == (3, single(2**-11), single(2**-11 + 2**-24))
    assert settings == tuple(each for each in SETTINGS if each.fusion)


def test_a_missing_instruction_is_not_run(gpu):
    with pytest.raises(CannotRun, match="lacks the instruction frobnicate"):
        observed(gpu, "frobnicate.f32 d, a;", 1)
