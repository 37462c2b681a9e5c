"""The baselines that zerodim ships."""

import pytest

from zerodim.conformance.engine import replays
from zerodim.conformance.executor.catalogue import COMPILERS, TARGETS
from zerodim.conformance.executor.protocol import NEEDS_CUDA
from zerodim.conformance.stored import baseline

SHIPPED = sorted(path.stem for path in baseline.SHIPPED.glob("*.toml"))


def test_every_target_has_one_but_cpu_and_cuda():
    assert set(SHIPPED) == set(TARGETS) - {"cpu", "cuda"}


@pytest.mark.parametrize("target", SHIPPED)
def test_each_entry_has_a_reason(target):
    entries = baseline.entries_of((baseline.SHIPPED / f"{target}.toml").read_text(), target)
    assert entries
    for entry in entries:
        assert entry.target == target
        assert len(entry.reason) > 20
        assert not entry.reason.startswith("Not reviewed")


@pytest.mark.parametrize("target", [name for name in SHIPPED if name not in COMPILERS])
def test_each_entry_still_fails_as_listed(rig_for, target):
    rig = rig_for(target)
    entries = baseline.in_force(target, rig.facts.torch, "", "")
    for entry in entries:
        outcome, notices = replays.replay(entry, rig)
        assert notices == []
        assert outcome == "fails" or rig.verdict(entry.case).reason == NEEDS_CUDA, entry.id
