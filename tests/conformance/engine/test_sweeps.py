"""The exhaustive profile's inputs are whole, and all that the fast path leaves is judged."""

import math

import pytest
from examining import plan_of
from faults.detection import Bench

from zerodim.conformance.engine.fast_path import GridScreen
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.case import TensorInput
from zerodim.reference.numeric.dtypes import DTYPES, E5M2, FLOAT16, FLOAT32, FLOAT64
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Context
from zerodim.strategies.grids import Grid
from zerodim.strategies.sweeps import fill_rows, midpoints, sweeps_of


@pytest.fixture(scope="module")
def bench():
    bench = Bench()
    yield bench
    bench.close()


@pytest.mark.parametrize("name", ["float8_e4m3fnuz", "uint8", "bool", "complex64"])
def test_each_call_is_cleared_rightly_or_handed_on(bench, name):
    runner = bench.runner("cpu")
    screen = GridScreen(runner, DTYPES[name])
    for whole in sweeps_of("fill_", plan_of(runner, "fill_", name).context):
        grid = whole._replace(values=whole.values[::-1021])
        suspects, cleared = list(screen.suspects(grid)), list(screen.cleared_cases(grid))
        every = [row.spelled(value) for row in grid.candidates for value in grid.values]
        assert sorted(map(repr, suspects + cleared)) == sorted(map(repr, every))
        assert {verdict.outcome for verdict in runner.verdicts(cleared)} <= {"pass"}
    assert screen.passes.total() > 200


@pytest.mark.parametrize(
    ("fault", "value", "dtype"),
    [
        ("fill_rounds_half_ties_away", 2049.0, FLOAT16),
        (
            "fill_truncates_tensor_value_to_float8",
            TensorInput("float16", FLOAT16.pack(1.2001953125)),
            E5M2,
        ),
    ],
)
def test_a_wrong_conversion_reaches_the_judge(bench, fault, value, dtype):
    runner, grid = bench.runner("cpu", fault), Grid([value], fill_rows(dtype), 2, whole=True)
    suspects = list(GridScreen(runner, dtype).suspects(grid))
    assert {verdict.outcome for verdict in runner.verdicts(suspects)} == {"new"}
    assert list(GridScreen(bench.runner("cpu"), dtype).suspects(grid)) == []


def test_every_pattern_is_swept_with_both_carriers():
    grids = sweeps_of("fill_", Context(FLOAT32, frozenset({FLOAT16})))
    values = [value for grid in grids for value in grid.values]
    assert len({each.data for each in values if type(each) is TensorInput}) == 2**16
    # All but the 2,046 NaNs, which source text spells alike.
    assert len({repr(each) for each in values if type(each) is float}) == 2**16 - 2046 + 1


def test_midpoints_include_underflow_overflow_and_both_neighbours():
    numbers = {FLOAT64.unpack(unit) for unit in midpoints(E5M2.form, FLOAT64)}
    for tie in (2.0**-17, 1.125, -1.375, 61440.0):
        assert {tie, math.nextafter(tie, math.inf), math.nextafter(tie, -math.inf)} <= numbers


def test_a_nan_keeps_its_payload_in_source():
    case = fill_rows(FLOAT32)[1].spelled(TensorInput("float16", b"\x23\xfd"))
    assert repr(parse(source_of(case), "case").case) == repr(case)


def test_a_cell_claims_only_what_its_profile_runs(bench):
    def claim(op, **options):
        return plan_of(bench.runner("cpu"), op, "float16", **options).covered_in_full()

    assert "midpoint" in claim("fill_", profile="exhaustive")
    assert claim("fill_", profile="ci") == claim("fill_", profile="exhaustive", record=True) == ""
    assert claim("result_type", profile="ci") and not claim("result_type", profile="smoke")


def test_every_quantized_code_is_extracted_and_judged(bench):
    runner, dtype = bench.runner("cpu"), DTYPES["quint8"]
    (grid,) = sweeps_of("item", Context(dtype))
    cases = list(GridScreen(runner, dtype).suspects(grid))
    assert len({case.inputs[0].data for case in cases}) == 256
    assert {verdict.outcome for verdict in runner.verdicts(cases)} == {"pass"}
