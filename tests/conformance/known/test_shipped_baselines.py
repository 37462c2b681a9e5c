"""The baseline that zerodim ships."""

from dataclasses import replace

import pytest
from report_samples import finding

from zerodim.conformance.executor.protocol import NEEDS_ANOTHER_BUILD
from zerodim.conformance.run import replays
from zerodim.conformance.run.findings import due_for_a_try
from zerodim.conformance.stored import baseline
from zerodim.conformance.targets.catalogue import BUILT_IN, offered

ENTRIES = baseline.parse(baseline.read(baseline.SHIPPED), "shipped").entries
TARGETS = sorted({target for entry in ENTRIES for target in entry.targets})


def test_it_has_entries_for_every_target_but_the_hardware():
    assert set(TARGETS) == {*offered(), "inductor@cuda"} - {"cpu", "cuda", "mps"}
    assert all(baseline.in_force(target, "2.13").entries for target in TARGETS)
    assert baseline.in_force("cpu", "2.13").entries == ()


def test_each_defect_has_one_reason_of_its_own_and_no_broad_entry():
    reasons = {(entry.name, entry.reason) for entry in ENTRIES}
    assert len(reasons) == len(dict(reasons)) == len(set(dict(reasons).values()))
    assert all(len(reason) > 20 and "Not reviewed" not in reason for _, reason in reasons)
    assert not any(entry.is_broad for entry in ENTRIES)


@pytest.mark.parametrize(
    "target", [name for name in TARGETS if not BUILT_IN[name.partition("@")[0]].compiles]
)
def test_each_entry_still_fails_as_listed(examiner_for, target):
    examiner = examiner_for(target)
    for entry in baseline.in_force(target, examiner.facts.torch).entries:
        assert replays.replay(entry, examiner) == (False, [])
        verdict = examiner.verdict(entry.case)
        assert verdict.faults or verdict.reason == NEEDS_ANOTHER_BUILD, entry.name


def test_a_compiler_is_spared_the_shipped_cases_and_not_the_users(examiner_for, monkeypatch):
    examiner = examiner_for("aot_eager")
    own = 'format = 2\n[[entry]]\nid = "a@aot_eager"\nsymptom = "crash"\ncase = "torch.ones(1)"'
    monkeypatch.setattr(examiner, "baseline", baseline.in_force("aot_eager", "2.13", own, "mine"))
    assert [each.name for each in replays.entries_to_replay(examiner)] == ["a"]
    assert len(replays.entries_to_replay(examiner, with_shipped=True)) > 10


def test_a_compiler_tries_every_new_repro_and_only_so_many_others():
    def tried(target, status, profile="ci"):
        found = [finding(target=target, status=status, repro_source="pass") for _ in range(40)]
        untried = (replace(each, confirmation="unconfirmed") for each in found)
        return len(due_for_a_try(untried, profile))

    assert tried("inductor", "new") == tried("cpu", "known") == 40
    assert tried("inductor", "known") == tried("inductor@cuda", "baselined") == 24
    assert tried("inductor", "new", "smoke") == tried("cpu", "known", "smoke") == 40
    assert tried("inductor", "known", "smoke") == 4
