"""The baselines that zerodim ships."""

import pytest

from zerodim.conformance.executor.protocol import NEEDS_ANOTHER_BUILD
from zerodim.conformance.run import replays
from zerodim.conformance.stored import baseline
from zerodim.conformance.targets.target import BUILT_IN

SHIPPED = sorted(path.stem for path in baseline.SHIPPED.glob("*.toml"))


def test_every_target_has_one_but_the_hardware():
    assert set(SHIPPED) == set(BUILT_IN) - {"cpu", "cuda", "mps"}


@pytest.mark.parametrize("target", SHIPPED)
def test_each_entry_has_a_reason(target):
    entries = baseline.entries_of((baseline.SHIPPED / f"{target}.toml").read_text(), target)
    assert entries
    for entry in entries:
        assert entry.target == target
        assert len(entry.reason) > 20
        assert not entry.reason.startswith("Not reviewed")


@pytest.mark.parametrize("target", [name for name in SHIPPED if not BUILT_IN[name].compiles])
def test_each_entry_still_fails_as_listed(examiner_for, target):
    examiner = examiner_for(target)
    entries = baseline.in_force(target, examiner.facts.torch, "", "")
    for entry in entries:
        is_outdated, notices = replays.replay(entry, examiner)
        assert notices == []
        verdict = examiner.verdict(entry.case)
        assert not is_outdated
        assert verdict.faults or verdict.reason == NEEDS_ANOTHER_BUILD, entry.id
