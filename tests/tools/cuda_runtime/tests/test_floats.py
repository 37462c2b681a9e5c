"""Float arithmetic and comparison, against MPFR and the ISA's text."""

import itertools
import operator
from math import inf, isnan, nan

import pytest

from cuda_runtime.tests.floats import BF16, F16, F32, F64, MODES, shown

ARITIES = {"add": 2, "sub": 2, "mul": 2, "fma": 3, "div": 2, "sqrt": 1, "rcp": 1}
FORMS = [
    *itertools.product(ARITIES, [F32, F64], MODES),
    *itertools.product(["add", "sub", "mul", "fma"], [F16, BF16], ["rn"]),
]
TINY = 2.0**-149


@pytest.mark.parametrize("name, kind, mode", FORMS, ids=str)
def test_arithmetic_is_correctly_rounded(gpu, name, kind, mode):
    arity = ARITIES[name]
    rows = list(itertools.product(kind.edges()[:: 2 if arity == 3 else 1], repeat=arity))
    rows += zip(*(kind.samples(60, seed) for seed in range(arity)), strict=True)
    context = kind.context(mode)
    function = (lambda x: context.div(1.0, x)) if name == "rcp" else getattr(context, name)
    expected = [function(*map(kind.value, row)) for row in rows]
    assert kind.shown(gpu.apply(f"{name}.{mode}.{kind}", rows, kind.bits)) == shown(expected)


@pytest.mark.parametrize(
    "opcode, kind, operands, expected",
    [
        # The product is a tie, which an addend too small for a double's sum breaks.
        ("fma.rn.bf16", BF16, (1.5, 1 + 2**-7, -(2.0**-100)), 1.5 + 2**-7),
        ("add.f32", F32, (TINY, TINY), 2 * TINY),
        ("add.ftz.f32", F32, (TINY, 2.0**-126), 2.0**-126),
        ("mul.ftz.f32", F32, (-(2.0**-100), 2.0**-30), -0.0),
        ("mul.ftz.f16", F16, (2.0**-24, 1024), 0.0),
        ("add.sat.f32", F32, (0.75, 0.5), 1.0),
        ("add.sat.f32", F32, (0.25, 0.5), 0.75),
        ("sub.sat.f32", F32, (0.25, 0.5), 0.0),
        ("mul.sat.f32", F32, (inf, 0.0), 0.0),
        ("neg.f32", F32, (0.0,), -0.0),
        ("neg.ftz.f32", F32, (TINY,), -0.0),
        ("abs.f64", F64, (-0.0,), 0.0),
        ("abs.bf16", BF16, (-inf,), inf),
        ("copysign.f32", F32, (-0.0, 3.0), -3.0),
        ("copysign.f64", F64, (1.0, -3.0), 3.0),
        ("min.f32", F32, (2.0, -3.0), -3.0),
        ("max.f16", F16, (2.0, -3.0), 2.0),
        ("min.f32", F32, (0.0, -0.0), -0.0),
        ("min.f32", F32, (-0.0, 0.0), -0.0),
        ("max.f64", F64, (-0.0, 0.0), 0.0),
        ("max.f64", F64, (0.0, -0.0), 0.0),
        ("min.f32", F32, (nan, 2.0), 2.0),
        ("max.f32", F32, (2.0, nan), 2.0),
        ("max.f64", F64, (nan, nan), nan),
        ("max.NaN.f32", F32, (2.0, nan), nan),
        ("max.ftz.f32", F32, (TINY, -1.0), 0.0),
    ],
    ids=str,
)
def test_what_the_isa_says_of_a_special_case(gpu, opcode, kind, operands, expected):
    results = gpu.apply(opcode, [list(map(kind.raw, operands))], kind.bits)
    assert kind.shown(results) == shown([expected])


def test_a_nan_below_64_bits_is_the_canonical_one(gpu):
    assert gpu.apply("add.f32", [(0xFFC00001, 0)], 32) == [0x7FFFFFFF]
    assert gpu.apply("mul.f16", [(0x7C00, 0)], 16) == [0x7FFF]


def test_the_halves_of_a_pair_are_computed_apart(gpu):
    # (1, -2) + (2, 1) is (3, -1).
    assert gpu.apply("add.f16x2", [(0x3C00_C000, 0x4000_3C00)], 32) == [0x4200_BC00]


def test_a_rounding_mode_ends_with_its_instruction(gpu):
    body = "add.rp.f64 d, a, b; add.f64 f, a, b;"
    one = F64.raw(1.0)
    assert gpu.pairs(body, [(one, F64.raw(2.0**-80))]) == [(one + 1, one)]


def test_the_hosts_flushing_does_not_reach_a_kernel_and_is_kept(gpu):
    import torch

    smallest = 5e-324
    try:
        assert torch.set_flush_denormal(True)
        results = gpu.apply("add.f64", [(1, 1)])
        on_host = smallest + smallest
    finally:
        torch.set_flush_denormal(False)
    assert (results, on_host) == ([2], 0)


@pytest.mark.parametrize("kind", [F16, F32, F64], ids=str)
@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_only_an_unordered_comparison_holds_for_nan(gpu, kind, name):
    rows = list(itertools.product(kind.edges(), repeat=2))
    body = f"""setp.{name}.{kind} p, a, b; selp.b64 d, 1, 0, p;
               setp.{name}u.{kind} p, a, b; selp.b64 f, 1, 0, p;"""
    values = [(kind.value(a), kind.value(b)) for a, b in rows]
    holds = getattr(operator, name)
    expected = [(0, 1) if isnan(x) or isnan(y) else (holds(x, y),) * 2 for x, y in values]
    assert gpu.pairs(body, rows) == expected


@pytest.mark.parametrize(
    "test, expected",
    [
        ("setp.num.f32 p, a, a", [1, 1, 1, 1, 0]),
        ("setp.nan.f32 p, a, a", [0, 0, 0, 0, 1]),
        ("setp.eq.ftz.f32 p, a, 0f00000000", [1, 1, 0, 0, 0]),
        ("testp.finite.f32 p, a", [1, 1, 1, 0, 0]),
        ("testp.infinite.f32 p, a", [0, 0, 0, 1, 0]),
        ("testp.number.f32 p, a", [1, 1, 1, 1, 0]),
        ("testp.notanumber.f32 p, a", [0, 0, 0, 0, 1]),
        ("testp.normal.f32 p, a", [1, 0, 1, 0, 0]),
        ("testp.subnormal.f32 p, a", [0, 1, 0, 0, 0]),
    ],
)
def test_the_classes_of_a_float(gpu, test, expected):
    rows = [(F32.raw(each),) for each in (-0.0, TINY, 1.0, -inf, nan)]
    assert gpu.run(f"{test}; selp.b64 d, 1, 0, p;", rows) == expected


@pytest.mark.parametrize("name", ["and", "or", "xor"])
def test_setp_combines_the_comparison_and_its_negation_with_a_predicate(gpu, name):
    rows = list(itertools.product([0, 1], repeat=2))
    body = f"""setp.eq.u32 q, b, 0; setp.eq.{name}.u32 p|q, a, 1, !q;
               selp.b64 d, 1, 0, p; selp.b64 f, 1, 0, q;"""
    combine = getattr(operator, f"__{name}__")
    assert gpu.pairs(body, rows) == [(combine(a, b), combine(1 - a, b)) for a, b in rows]


def test_setp_on_pairs_gives_the_lower_half_first(gpu):
    body = "setp.lt.f16x2 p|q, a, b; selp.b64 d, 1, 0, p; selp.b64 f, 1, 0, q;"
    assert gpu.pairs(body, [(0x3C00_0000, 0x0000_3C00), (0, 0x3C00_3C00)]) == [(1, 0), (1, 1)]
