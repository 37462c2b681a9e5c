"""The exhaustive profile's inputs are whole, and its fast path agrees with the judge."""

import math

import pytest

from faults.detection import Bench
from zerodim.conformance.engine import plan
from zerodim.conformance.engine.screening import Screen
from zerodim.conformance.options import Options
from zerodim.reference.numeric.dtypes import DTYPES, E5M2, FLOAT16, FLOAT32, FLOAT64
from zerodim.reference.source.parser import parse
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Context
from zerodim.strategies.sweeps import Sweep, midpoints, patterns, sweeps_of


@pytest.fixture(scope="module")
def bench():
    bench = Bench()
    yield bench
    bench.close()


def thinned(op, name, available):
    for sweep in sweeps_of(op, Context(DTYPES[name], available)):
        step = (
            3
            if sweep.source.size == 1 and op != "fill_"
            else 61
            if len(sweep.units) < 4096
            else 2039
        )
        yield sweep._replace(units=sweep.units[::-step])


@pytest.mark.parametrize(
    ("op", "name"),
    [
        *(("fill_", name) for name in ("float8_e4m3fnuz", "uint8", "bool", "complex64", "qint8")),
        *(("item", "bfloat16"), ("int", "float8_e5m2"), ("bool", "float8_e4m3fn")),
    ],
)
def test_the_screen_clears_what_the_judge_passes_and_nothing_else(bench, op, name):
    rig = bench.rig("cpu")
    screen, cleared = Screen(rig.executor), 0
    for sweep in thinned(op, name, frozenset(DTYPES.get(each) for each in rig.facts.dtypes)):
        found = [each for each in screen.outcomes(sweep) if each[2]]
        verdicts = rig.verdicts([sweep.case(unit, length) for unit, length, _ in found])
        assert [verdict.outcome for verdict in verdicts] == [outcome for *_, outcome in found]
        cleared += len(found)
    assert cleared > 20


@pytest.mark.parametrize(
    ("fault", "sweep"),
    [
        (
            "fill_rounds_half_ties_away",
            Sweep(".fill_()", FLOAT64, (FLOAT64.pack(2049.0),), True, FLOAT16),
        ),
        (
            "fill_truncates_tensor_value_to_float8",
            Sweep(".fill_()", FLOAT16, (FLOAT16.pack(1.2001953125),), False, E5M2),
        ),
        ("item_flushes_bfloat16_subnormals", Sweep(".item()", DTYPES["bfloat16"], (b"\1\0",))),
    ],
)
def test_a_wrong_conversion_reaches_the_judge(bench, fault, sweep):
    rig = bench.rig("cpu", fault)
    suspects = list(Screen(rig.executor).suspects([sweep]))
    assert {verdict.outcome for verdict in rig.verdicts(suspects)} == {"new"}
    assert list(Screen(bench.rig("cpu").executor).suspects([sweep])) == []


def test_every_pattern_is_swept_with_both_carriers():
    sweeps = [each for each in sweeps_of("fill_", Context(FLOAT32)) if each.source is FLOAT16]
    for as_number in (True, False):
        units = {unit for each in sweeps if each.as_number == as_number for unit in each.units}
        assert len(units) == 2**16


def test_midpoints_include_underflow_overflow_and_both_neighbours():
    numbers = {FLOAT64.unpack(unit) for unit in midpoints(E5M2.form, FLOAT64)}
    for tie in (2.0**-17, 1.125, -1.375, 61440.0):
        assert {tie, math.nextafter(tie, math.inf), math.nextafter(tie, -math.inf)} <= numbers


def test_a_nan_keeps_its_payload_in_source():
    sweep = Sweep(".fill_()", FLOAT16, patterns(FLOAT16), False, FLOAT32)
    case = sweep.case(b"\x23\xfd", 3)
    assert repr(parse(source_of(case), "case").case) == repr(case)


def test_a_cell_claims_only_what_its_profile_runs(bench):
    facts = bench.rig("cpu").facts

    def claim(op, **options):
        return plan.covered_in_full(plan.CellKey("cpu", op, "float16"), facts, Options(**options))

    assert "midpoint" in claim("fill_", profile="exhaustive")
    assert claim("fill_", profile="ci") == claim("fill_", profile="exhaustive", record=True) == ""
    assert claim("result_type", profile="ci") and not claim("result_type", profile="smoke")


def test_every_quantized_code_is_extracted_and_judged(bench):
    rig = bench.rig("cpu")
    cases = list(Screen(rig.executor).suspects(sweeps_of("item", Context(DTYPES["quint8"]))))
    assert len({case.inputs[0].data for case in cases}) == 256
    assert {verdict.outcome for verdict in rig.verdicts(cases)} == {"pass"}
