"""A latitude is taken in one way at every size."""

import pytest
from answers import judged

from zerodim.conformance.judge.sizes import differs_only_in_size
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.numeric.dtypes import FLOAT16, INT64, UINT8

LOGSPACE = "torch.logspace(2.5, 2.5, {}, dtype=torch.int64)\n"
HALVES = "".join(
    f"{name} = torch.tensor({[0.3] * count}, dtype=torch.float16)  # input\n"
    for name, count in (("x", 1), ("y", 2))
)


@pytest.mark.parametrize("counts", [(1, 2), (2, 1)])
def test_logspace_truncates_by_size(cpu, counts):
    source = "".join(map(LOGSPACE.format, counts))
    assert judged(cpu, source) == ("known", {"logspace-truncates-by-size"})


def outcome_of(cpu, source, dtype, *results):
    case = parse(source).case
    forged = [
        snapshot._replace(result=snapshot.result._replace(data=b"".join(map(dtype.pack, own))))
        for snapshot, own in zip(cpu.executor.run_one(case), results, strict=True)
    ]
    return cpu.judge.judge(case, forged).outcome


@pytest.mark.parametrize("power", [100, 316])
def test_logspace_may_be_mended_in_either_way(cpu, power):
    source = LOGSPACE.format(1) + LOGSPACE.format(2)
    assert outcome_of(cpu, source, INT64, [power], [power] * 2) == "pass"


@pytest.mark.parametrize("one", [0.300048828125, 7])
@pytest.mark.parametrize("two", [0.300048828125, 7])
def test_a_threshold_is_rounded_at_every_size_or_at_none(cpu, one, two):
    source = HALVES + "torch.threshold(x, 0.3, 7)\ntorch.threshold(y, 0.3, 7)"
    assert outcome_of(cpu, source, FLOAT16, [one], [two] * 2) == ("pass" if one == two else "new")


@pytest.mark.parametrize("middle", [4, 5])
def test_a_call_on_which_the_branches_agree_binds_no_later_one(cpu, middle):
    source = "".join(f"torch.linspace(2.5, 7.9, {n}, dtype=torch.int64)\n" for n in (2, 3))
    assert outcome_of(cpu, source, INT64, [2, 7], [2, middle, 7]) == "pass"


def test_calls_with_other_numbers_may_take_other_branches():
    source = HALVES + "torch.threshold(x, 0.3, 7)\ntorch.threshold(y, 0.1, 7)"
    assert not differs_only_in_size(parse(source).case)


@pytest.mark.parametrize("kept", [9, 7])
def test_an_integer_threshold_may_wrap_as_a_comparison_does(cpu, kept):
    source = "x = torch.tensor([9], dtype=torch.uint8)  # input\ntorch.threshold(x, -3, 7)"
    assert outcome_of(cpu, source, UINT8, [kept]) == "pass"
    assert outcome_of(cpu, source, UINT8, [kept + 1]) == "new"
