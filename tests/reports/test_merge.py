from copy import deepcopy
from dataclasses import replace
from itertools import permutations

import pytest
from report_samples import OPS, TORCH, finding, run_of

from zerodim.reference.errors import BadInput
from zerodim.reports.merge import Accumulator, merge
from zerodim.reports.results import Environment, Notice, Results, RuleUse, Run


def total(parts):
    accumulator = Accumulator()
    for part in parts:
        accumulator.add(part)
    return accumulator.results()


def shard(number, *findings, count=3, **settings):
    ops = OPS[number - 1 :: count]
    return run_of(*findings, ops=ops, shards=[number], shard_count=count, **settings)


def test_parts_add_up_the_same_in_any_order():
    parts = [
        run_of(finding(rank=[2], case="a")),
        run_of(finding(rank=[1], case="b", observed="one")),
        run_of(finding(ops=["full"], rank=[1], case="b", confirmation="confirmed")),
        run_of(finding(status="baselined")),
    ]
    for number, part in enumerate(parts):
        part.cells[0].seconds = 0.1 * (number + 1)
        part.cells[0].reason = f"reason {number}"
        part.rules = [RuleUse("rule", "wording" if number == 2 else "", "", cases=5)]
        part.environments[0].notes = [f"note {number % 2}"]
        part.notices = [Notice("not-modelled", "float6", "cpu", "unknown to the reference")]
    untouched = deepcopy(parts)

    results = total(parts)
    assert all(total(order) == results for order in permutations(parts))
    assert parts == untouched
    new, baselined = results.findings
    assert (new.count, new.case, new.confirmation, baselined.count) == (3, "b", "confirmed", 1)
    assert [(part.op, part.count) for part in new.reach] == [("fill_", 2), ("full", 1)]
    assert results.summary["cases"] == 4 * 401
    assert results.rules == [RuleUse("rule", "wording", "", cases=20)]
    assert [environment.notes for environment in results.environments] == [["note 0", "note 1"]]
    assert len(results.notices) == 1


def test_a_total_that_was_handed_out_is_not_shared_with_the_next():
    accumulator = Accumulator()
    accumulator.add(run_of(finding()))
    first = accumulator.results()
    first.findings[0].repro = "changed"
    accumulator.add(run_of(finding()))
    assert (first.findings[0].count, accumulator.results().findings[0].repro) == (1, "")


def test_all_shards_together_equal_one_run():
    merged = merge([shard(3), shard(1), shard(2, finding())])
    whole = merge([run_of(finding())])
    assert (merged.cells, merged.findings) == (whole.cells, whole.findings)
    assert (merged.run.shards, merged.exit_status) == ([1, 2, 3], 1)


def test_a_missing_shard_makes_a_merge_incomplete_until_it_is_added():
    assert shard(1).exit_status == 0
    partial = merge([shard(1), shard(3)])
    assert partial.run.incomplete == ["missing shard 2/3 of cpu on torch 2.13.0"]
    assert partial.exit_status == 3
    assert merge([partial, shard(2)]).exit_status == 0


def test_a_shard_is_missed_for_each_target_separately():
    merged = merge([shard(1, count=2), shard(2, count=2), shard(1, count=2, target="meta")])
    assert merged.run.incomplete == ["missing shard 2/2 of meta on torch 2.13.0"]
    assert merge([merged]).run.incomplete == merged.run.incomplete


def test_a_shard_without_cells_is_not_missing():
    empty = Results(Run("0.1.0", "ci", shards=[2], shard_count=2))
    assert merge([shard(1, count=2), empty]).run.incomplete == []


def test_an_interrupted_shard_keeps_the_merge_incomplete():
    merged = merge([shard(1, incomplete=["interrupted"]), shard(2), shard(3)])
    assert merged.run.incomplete == ["interrupted"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (shard(1), "a and b both hold shard 1/3 of cpu on torch 2.13.0"),
        (shard(2, count=2), "the number of shards is 3 in one and 2 in the other"),
        (shard(2, seed=7), "the seed is 0 in one and 7 in the other"),
        (shard(2, profile="smoke"), "the profile is 'ci' in one and 'smoke' in the other"),
        (shard(2, version="0.2.0"), "the zerodim version is"),
        (shard(2, baseline="0a1b"), "the baseline's digest is"),
        (shard(2, strict=True), "the --strict is"),
        (shard(2, fail_on=["crash"]), "the --fail-on is"),
        (shard(2, hypothesis="6.136.0"), "the version of Hypothesis is"),
        (replace(shard(2), environments=[Environment("cpu", TORCH, imports=["k"])]), "--import"),
    ],
)
def test_shards_that_do_not_belong_together_are_refused(other, message):
    with pytest.raises(BadInput, match=message):
        merge([shard(1), other], ["a", "b"])


def test_nightly_shards_may_each_have_their_own_seed():
    merged = merge([shard(number, profile="nightly", seed=number) for number in (1, 2, 3)])
    assert merged.environments[0].notes == ["Run with profile nightly and seed 1, 2, 3."]


def test_releases_and_targets_stand_side_by_side():
    without_gpu = run_of(finding())
    without_gpu.environments.append(Environment("cuda", TORCH, not_run="no GPU"))
    merged = merge([without_gpu, run_of(finding(), torch="2.16.0"), run_of(target="cuda")])
    assert [(entry.torch, entry.count) for entry in merged.findings] == [(TORCH, 1), ("2.16.0", 1)]
    assert [environment.not_run for environment in merged.environments] == ["", "", ""]


def test_a_baseline_entry_passes_only_if_no_shard_shows_it():
    accepted = finding(status="baselined")
    hopeful = shard(1)
    hopeful.notices = [Notice("baseline-passes", accepted.id, "cpu", "it now passes")]
    assert merge([hopeful, shard(2, accepted), shard(3)]).notices == []
    older_release = run_of(accepted, torch="2.8.0")
    assert len(merge([hopeful, shard(2), shard(3), older_release]).notices) == 1


def test_results_without_a_case_are_not_a_pass():
    assert merge([Results()]).exit_status == 3
