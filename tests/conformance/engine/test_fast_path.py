"""Grids clear only what the judge passes, and their templates agree with the plain reference."""

from itertools import chain
from random import Random

import pytest
from examining import plan_of
from faults.detection import Bench

from zerodim.conformance.engine.fast_path import GridScreen
from zerodim.conformance.judge.row_templates import forecast, template_of
from zerodim.conformance.runner.runner import Runner
from zerodim.reference.editions import NEWEST, edition_of, spell
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, NUMERIC
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import all_feeds, generated_feeds
from zerodim.strategies.grids import fuzzed_grids, matrix_grids
from zerodim.strategies.matrix import matrix_cases

EDITION = edition_of(spell(NEWEST))
GRIDDED = [
    op
    for op in all_feeds(SNAPSHOT)
    if op not in generated_feeds(SNAPSHOT) and any(matrix_grids(op, Context(FLOAT32), 24, 0))
]


@pytest.fixture(scope="module")
def bench():
    bench = Bench()
    yield bench
    bench.close()


def screened(runner, op, name, profile="ci"):
    """The cases that the grids clear, and those that they hand to the judge."""
    screen, cleared, suspects = GridScreen(runner, DTYPES[name]), [], []
    for grid in plan_of(runner, op, name, profile=profile).first_grids():
        suspects += screen.suspects(grid)
        cleared += screen.cleared_cases(grid)
    assert screen.passes.total() == len(cleared)
    return cleared, suspects


@pytest.mark.parametrize("op", GRIDDED)
def test_kindred_rows_convert_a_value_alike(op):
    random, compared = Random(op), 0
    for dtype in random.sample(NUMERIC, 8):
        context = Context(dtype)
        for grid in chain(matrix_grids(op, context, 24, 0), fuzzed_grids(op, context, 6, 12, 0)):
            first = {}
            for template in filter(None, (template_of(r, dtype, EDITION) for r in grid.candidates)):
                model = first.setdefault(template.conversion, template)
                for value in random.choices(grid.values, k=2):
                    if (fast := forecast(model, value, EDITION)) is not None:
                        assert fast == forecast(template, value, EDITION), template.row.spelled(
                            value
                        )
                        compared += 1
    assert compared > 50


@pytest.mark.parametrize(
    "op", [op for op in GRIDDED if any(matrix_grids(op, Context(FLOAT32), 6, 0))]
)
def test_the_judge_passes_what_a_grid_clears(bench, op):
    runner, random = bench.runner("cpu"), Random(op)
    name = random.choice(["float16", "uint8", "complex64", "bool", "int64"])
    cleared = screened(runner, op, name)[0]
    sample = random.sample(cleared, min(len(cleared), 300))
    assert {verdict.outcome for verdict in runner.verdicts(sample)} == {"pass"}
    runner.executor.close()


def test_a_grid_does_not_repeat_the_matrix(bench):
    runner = bench.runner("cpu")
    cleared = list(map(repr, screened(runner, "fill_", "float32", "smoke")[0]))
    context = plan_of(runner, "fill_", "float32").context
    assert len(set(cleared)) == len(cleared) > 1000
    assert set(cleared).isdisjoint(map(repr, matrix_cases("fill_", context, 70)))


@pytest.mark.parametrize(
    ("fault", "op", "name"),
    [
        ("long_fill_takes_negative_zero_for_memset", "fill_", "float32"),
        ("fill_int64_through_double", "fill_", "int64"),
        ("fill_skips_the_vector_tail", "fill_", "float32"),
        ("fill_limit_is_off_by_one", "fill_", "int8"),
        ("masked_fill_truncates_to_bfloat16", "masked_fill_", "bfloat16"),
    ],
)
def test_a_fault_reaches_the_judge(bench, fault, op, name):
    faulty, control = bench.runner("cpu", fault), bench.runner("cpu", "control")
    assert any(each.outcome == "new" for each in faulty.verdicts(screened(faulty, op, name)[1]))
    assert all(each.outcome != "new" for each in control.verdicts(screened(control, op, name)[1]))


MISBEHAVING = """
import os, torch
sound = torch.Tensor.fill_
def fill_(x, value):
    if x.numel() > 2 and (repr(value) == "0.5" or torch.is_tensor(value) and value.dim() == 0):
        {}
    return sound(x, value)
torch.Tensor.fill_ = fill_
"""


@pytest.mark.parametrize(
    "misdeed",
    [
        "os.abort()",
        "return sound(x, value).clone()",
        "return sound(x, value).unsqueeze(0)",
        "x.untyped_storage().resize_(4096)",
        "sound(x, value); torch.is_tensor(value) and value.untyped_storage().fill_(7); return x",
        "x.untyped_storage().fill_(7)",
    ],
)
def test_more_than_the_elements_is_watched(tmp_path, monkeypatch, misdeed):
    (tmp_path / "misbehaving.py").write_text(MISBEHAVING.format(misdeed))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    bench = Bench()
    try:
        runner = Runner(bench.server, "cpu", ["misbehaving"])
        _, suspects = screened(runner, "fill_", "float32", "smoke")
        assert any(runner.verdict(case).outcome == "new" for case in suspects)
    finally:
        bench.close()
