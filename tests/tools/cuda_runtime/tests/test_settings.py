"""What PTX leaves open: each setting gives a result that the ISA permits, and the bits say when."""

import itertools
from fractions import Fraction
from math import inf, isfinite, nan, ulp

import gmpy2
import pytest

from cuda_runtime.tests.floats import BF16, F16, F32, F64, shown

SKEW, FUSION = 1, 2
MPFR = {"rsqrt": "rec_sqrt", "ex2": "exp2", "lg2": "log2"}
TINY = 2.0**-149


def under_each(gpu, setting, body, rows, bits):
    """The results of one decoded kernel under each value of a setting, and the open bits."""
    kernel = gpu.compile(body)
    results, open_bits = [], set()
    for value in (-1, 0, 1) if setting == "skew" else (0, 1, 2):
        setattr(gpu, setting, value)
        gpu.open_bits = 0
        results.append(gpu.run(kernel, rows, bits))
        open_bits.add(gpu.open_bits)
    assert len(open_bits) == 1
    return results, open_bits.pop()


@pytest.mark.parametrize(
    "name, kind",
    [
        *itertools.product(["rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh"], [F32]),
        *[("rsqrt", F64), ("ex2", F16), ("tanh", BF16)],
    ],
    ids=str,
)
def test_skew_gives_the_floats_around_the_true_result(gpu, name, kind):
    raws = [kind.raw(each) for each in (0.1, 0.7, 1.0, 1.9, 3.0, 4.0, 9.5, -0.3, -2.0, -15.5)]
    body = f"{name}.approx.{kind} d, a;"
    results, open_bits = under_each(gpu, "skew", body, [(each,) for each in raws], kind.bits)
    for mode, result in zip(["rm", "rn", "rp"], results, strict=True):
        context = kind.context(mode)
        values = [kind.value(each) for each in raws]
        if name == "rcp":
            expected = [context.div(1.0, each) for each in values]
        else:
            expected = map(getattr(context, MPFR.get(name, name)), values)
        assert kind.shown(result) == shown(expected), mode
    assert open_bits == SKEW


@pytest.mark.parametrize(
    "opcode, expected",
    [
        ("rcp.approx.f32", [-0.0, -inf, inf, 0.0, nan]),
        ("sqrt.approx.f32", [nan, -0.0, 0.0, inf, nan]),
        ("rsqrt.approx.f32", [nan, -inf, inf, 0.0, nan]),
        ("sin.approx.f32", [nan, -0.0, 0.0, nan, nan]),
        ("cos.approx.f32", [nan, 1.0, 1.0, nan, nan]),
        ("lg2.approx.f32", [nan, -inf, -inf, inf, nan]),
        ("ex2.approx.f32", [0.0, 1.0, 1.0, inf, nan]),
        ("tanh.approx.f32", [-1.0, -0.0, 0.0, 1.0, nan]),
        ("rsqrt.approx.f64", [nan, -inf, inf, 0.0, nan]),
        ("rcp.approx.ftz.f64", [-0.0, -inf, inf, 0.0, nan]),
        ("rsqrt.approx.ftz.f64", [nan, -inf, inf, 0.0, nan]),
    ],
)
def test_the_isas_table_of_special_cases_is_never_skewed(gpu, opcode, expected):
    kind = F64 if opcode.endswith("64") else F32
    rows = [(kind.raw(each),) for each in (-inf, -0.0, 0.0, inf, nan)]
    results, open_bits = under_each(gpu, "skew", f"{opcode} d, a;", rows, kind.bits)
    assert ([kind.shown(each) for each in results], open_bits) == ([shown(expected)] * 3, 0)


@pytest.mark.parametrize(
    "instruction, operands, expected",
    [
        ("tanh.approx.f32 d, a;", [TINY], TINY),
        ("rcp.approx.ftz.f32 d, a;", [-TINY], -inf),
        ("ex2.approx.ftz.f32 d, a;", [-140.5], 0.0),
        ("ex2.approx.f32 d, a;", [-200.5], 0.0),
        ("ex2.approx.f32 d, a;", [200.5], inf),
        ("div.approx.f32 d, a, b;", [2.0**127, -(2.0**127)], -0.0),
        ("div.approx.f32 d, a, b;", [inf, 2.0**127], nan),
        ("div.full.f32 d, a, b;", [2.0**127, -(2.0**127)], -1.0),
        ("div.full.f32 d, a, b;", [0.0, 3.0], 0.0),
        ("div.full.f32 d, a, b;", [-1.0, 0.0], -inf),
    ],
)
def test_a_result_at_the_edge_of_the_range_is_not_skewed(gpu, instruction, operands, expected):
    results, open_bits = under_each(gpu, "skew", instruction, [[*map(F32.raw, operands)]], 32)
    assert ([F32.shown(each) for each in results], open_bits) == ([shown([expected])] * 3, 0)


def test_the_gross_reciprocal_of_a_double_has_only_an_upper_word(gpu):
    rows = [(F64.raw(3.0) | 0xFFFF_FFFF,), (F64.raw(nan),)]
    results, _ = under_each(gpu, "skew", "rcp.approx.ftz.f64 d, a;", rows, 64)
    assert results == [
        [third << 32, 0x7FFF_FFFF << 32] for third in (0x3FD55555,) * 2 + (0x3FD55556,)
    ]


@pytest.mark.parametrize("form", ["approx", "full"])
def test_an_approximate_quotient_is_within_two_last_places(gpu, form):
    values = [abs(F32.value(each)) for each in F32.samples(60)] + [2 - 2**-23, 1 - 2**-24]
    values = [each for each in values if isfinite(each) and 2.0**-60 < each < 2.0**60]
    pairs = list(itertools.product(values, repeat=2))
    rows = [(F32.raw(a), F32.raw(b)) for a, b in pairs]
    results, open_bits = under_each(gpu, "skew", f"div.{form}.f32 d, a, b;", rows, 32)
    errors = [
        (F32.value(each) - a / b) / (ulp(a / b) * 2**29)
        for result in results
        for (a, b), each in zip(pairs, result, strict=True)
    ]
    assert -2 <= min(errors) < -1 and 1 < max(errors) <= 2
    assert open_bits == SKEW


@pytest.mark.parametrize("opcode", ["div.s32", "rem.u16", "div.u64"])
def test_an_integer_division_by_zero_differs_under_each_skew(gpu, opcode):
    results, open_bits = under_each(gpu, "skew", f"{opcode} d, a, b;", [(7, 0)], 8)
    assert (len({each[0] for each in results}), open_bits) == (3, SKEW)
    assert under_each(gpu, "skew", f"{opcode} d, a, b;", [(7, 4)], 8)[1] == 0


# a * a is 1 + 2^-11 + 2^-24, whose last term a float drops. b is what is left.
A, B, DROPPED = 1 + 2**-12, 1 + 2**-11, 2.0**-24
SQUARE = "mul.f32 %r1, a, a;"


@pytest.mark.parametrize(
    "body, fused",
    [
        (f"{SQUARE} sub.f32 d, %r1, b;", DROPPED),
        (f"{SQUARE} sub.f32 d, b, %r1;", -DROPPED),
        (f"{SQUARE} sub.f32 %r1, %r1, b; mov.b32 d, %r1;", DROPPED),
        ("mul.f32 a, a, a; sub.f32 d, a, b;", DROPPED),
        (f"{SQUARE} neg.f32 %r2, %r1; add.f32 d, %r2, b;", -DROPPED),
        (f"{SQUARE} mov.b32 %r2, %r1; neg.f32 %r3, %r2; neg.f32 c, %r3; sub.f32 d, c, b;", DROPPED),
        ("mul.rn.f32 %r1, a, a; sub.f32 d, %r1, b;", 0.0),
        (f"{SQUARE} sub.rn.f32 d, %r1, b;", 0.0),
        (f"{SQUARE} abs.f32 %r2, %r1; sub.f32 d, %r2, b;", 0.0),
        (f"{SQUARE} mov.b32 %r1, b; sub.f32 d, %r1, b;", 0.0),
        (f"{SQUARE} ld.global.v2.u64 {{c, %r1}}, [row]; sub.f32 d, %r1, b;", 0.0),
        ("mul.f32 %r1, b, 0f3F800000; sub.f32 d, %r1, b;", 0.0),
    ],
)
def test_a_product_is_fused_only_where_ptxas_may(gpu, body, fused):
    results, open_bits = under_each(gpu, "fusion", body, [(F32.raw(A), F32.raw(B))], 32)
    assert [F32.value(each[0]) for each in results] == [0.0, fused, fused]
    assert open_bits == (FUSION if fused else 0)


@pytest.mark.parametrize("kind", [F16, F32, F64], ids=str)
def test_the_setting_chooses_between_two_products(gpu, kind):
    row = [kind.raw(each) for each in (1.1, 1.3, 1.7, 0.83)]
    a, b, c, e = (Fraction(kind.value(each)) for each in row)

    def rounded(value):
        with kind.context():
            return Fraction(float(gmpy2.mpfr(gmpy2.mpq(value))))

    differences = [rounded(a * b) - rounded(c * e), a * b - rounded(c * e), rounded(a * b) - c * e]
    expected = [rounded(each) for each in differences]
    body = f"mul.{kind} %r1, a, b; mul.{kind} %r2, c, e; sub.{kind} d, %r1, %r2;"
    results, _ = under_each(gpu, "fusion", body, [row], kind.bits)
    assert len(set(expected)) == 3
    assert [kind.value(each[0]) for each in results] == expected


def test_fusion_does_not_depend_on_which_branch_ran_first(gpu):
    body = f"setp.eq.u32 p, c, 0; mov.b32 %r1, b; @p bra SUM; {SQUARE} SUM: sub.f32 d, %r1, b;"
    gpu.fusion = 1
    results = gpu.run(body, [(F32.raw(A), F32.raw(B), c) for c in (0, 1, 0)], 32)
    assert [F32.value(each) for each in results] == [0.0, DROPPED, 0.0]


def test_the_open_bits_collect_over_launches(gpu):
    gpu.apply("div.s32", [(1, 0)])
    gpu.run(f"{SQUARE} sub.f32 d, %r1, b;", [(F32.raw(A), F32.raw(B))])
    gpu.apply("add.s32", [(1, 0)])
    assert gpu.open_bits == SKEW | FUSION


def test_the_settings_start_from_the_environment(start, monkeypatch):
    monkeypatch.setenv("PTX_SKEW", "-1")
    monkeypatch.setenv("PTX_FUSE", "2")
    runtime = start()
    assert (runtime.skew, runtime.fusion) == (-1, 2)
