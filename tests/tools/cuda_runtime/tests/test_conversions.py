"""cvt, against gfloat, MPFR and Python's integers."""

import itertools
import math

import gmpy2
import pytest

from cuda_runtime.tests.driver import low
from cuda_runtime.tests.floats import BF16, E4M3, E5M2, F16, F32, F64, MODES, shown

TO_WHOLE = {"rni": round, "rzi": math.trunc, "rmi": math.floor, "rpi": math.ceil}
INTEGERS = [sign + str(bits) for sign in "su" for bits in (8, 16, 32, 64)]


def range_of(name):
    bits = int(name[1:])
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if name[0] == "s" else (0, 2**bits - 1)


def clamped(value, name):
    least, most = range_of(name)
    return min(max(value, least), most)


def around_ties(narrow, wide):
    """Wide floats at and beside the middle between narrow ones, and before the overflow."""
    top = narrow.raw(narrow.info.max)
    raws = [0, 1, 2, narrow.raw(narrow.info.smallest_normal) - 1, top - 1]
    raws += [each % top for each in narrow.samples(8)]
    ties = [(narrow.value(each) + narrow.value(each + 1)) / 2 for each in raws]
    ties.append(narrow.info.max + (narrow.info.max - narrow.value(top - 1)) / 2)
    signed = [wide.raw(sign * tie) for tie in ties for sign in (1, -1)]
    return [each + step for each in signed for step in (-1, 0, 1)] + wide.edges()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "to, source", [(F32, F64), (F16, F64), (BF16, F64), (F16, F32), (BF16, F32)], ids=str
)
def test_narrowing_rounds_once(gpu, to, source, mode):
    raws = around_ties(to, source)
    results = gpu.apply(f"cvt.{mode}.{to}.{source}", [(each,) for each in raws], to.bits)
    assert to.shown(results) == shown(to.rounded(source.value(each), mode) for each in raws)


@pytest.mark.parametrize("to, source", [(F32, F16), (F32, BF16), (F64, F16), (F64, F32)], ids=str)
def test_widening_is_exact(gpu, to, source):
    raws = source.edges() + source.samples(100)
    results = gpu.apply(f"cvt.{to}.{source}", [(each,) for each in raws], to.bits)
    assert to.shown(results) == source.shown(raws)


@pytest.mark.parametrize("kind", [E4M3, E5M2], ids=str)
def test_float8_saturates_and_the_first_operand_goes_to_the_upper_byte(gpu, kind):
    raws = around_ties(kind, F32)
    results = gpu.apply(f"cvt.rn.satfinite.{kind}x2.f32", [(each, 0) for each in raws], 16)
    expected = [kind.rounded(F32.value(each), saturate=True) for each in raws]
    assert kind.shown(each >> 8 for each in results) == shown(expected)
    assert {low(each, 8) for each in results} == {0}


@pytest.mark.parametrize("kind", [E4M3, E5M2], ids=str)
def test_every_float8_widens(gpu, kind):
    results = gpu.apply(f"cvt.rn.f16x2.{kind}x2", [(n << 8 | 255 - n,) for n in range(256)], 32)
    assert F16.shown(each >> 16 for each in results) == kind.shown(range(256))
    assert F16.shown(low(each, 16) for each in results) == kind.shown(reversed(range(256)))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["s64", "u64", "s32", "u16"])
@pytest.mark.parametrize("to", [F64, F32, F16, BF16], ids=str)
def test_an_integer_is_rounded_once(gpu, to, source, mode):
    ties = [2**top + odd * 2 ** (top - to.info.precision) for top in (55, 62) for odd in (1, 3)]
    sizes = [0, 1, 257, 2049, 65519, 65520, 2**24 + 1, 2**64]
    sizes += [tie + step for tie in ties for step in (-1, 0, 1)]
    values = [clamped(sign * size, source) for size in sizes for sign in (1, -1)]
    with to.context(mode):
        expected = [gmpy2.mpfr(each) for each in values]
    results = gpu.apply(f"cvt.{mode}.{to}.{source}", [(each,) for each in values], to.bits)
    assert to.shown(results) == shown(expected)


@pytest.mark.parametrize("mode", TO_WHOLE)
@pytest.mark.parametrize("source", [F32, F64], ids=str)
def test_a_float_is_clamped_to_an_integers_range(gpu, source, mode):
    sizes = [0.0, 0.5, 1.5, 2.5, 2.75, 127.5, 255.5, 2.0**31, 2.0**32, 2.0**63, 2.0**64, 1e30]
    raws = [source.raw(sign * size) for size in sizes for sign in (1, -1)]
    raws += [source.raw(2.0**power) - 1 for power in (31, 63, 64)]
    wholes = [TO_WHOLE[mode](source.value(each)) for each in raws] + [2**99, -(2**99)]
    rows = [(each,) for each in (*raws, source.raw(math.inf), source.raw(-math.inf))]
    for to in INTEGERS:
        bits = int(to[1:])
        expected = [low(clamped(each, to), bits) for each in wholes]
        assert gpu.apply(f"cvt.{mode}.{to}.{source}", rows, bits) == expected, to


@pytest.mark.parametrize(
    "to, source, expected",
    [
        ("s32", F32, 0),
        ("u16", F16, 0),
        ("s64", F32, 1 << 63),
        ("u64", F32, 1 << 63),
        ("s32", F64, 1 << 31),
        ("u32", F64, 1 << 31),
    ],
    ids=str,
)
def test_nan_becomes_zero_unless_either_type_has_64_bits(gpu, to, source, expected):
    assert gpu.apply(f"cvt.rzi.{to}.{source}", [(source.raw(math.nan),)], int(to[1:])) == [expected]


@pytest.mark.parametrize("mode", TO_WHOLE)
@pytest.mark.parametrize("kind", [F16, F32, F64], ids=str)
def test_rounding_to_a_whole_float_keeps_the_sign(gpu, kind, mode):
    values = [sign * size for size in (0.0, 0.25, 0.5, 1.5, 2.5, 2.75) for sign in (1, -1)]
    results = gpu.apply(f"cvt.{mode}.{kind}.{kind}", [(kind.raw(x),) for x in values], kind.bits)
    assert kind.shown(results) == shown(math.copysign(TO_WHOLE[mode](x), x) for x in values)


@pytest.mark.parametrize(
    "opcode, operands, bits, expected",
    [
        ("cvt.ftz.f64.f32", (0x8000_0001,), 64, 1 << 63),
        ("cvt.rn.ftz.f32.f64", (F64.raw(2.0**-127),), 32, 0),
        ("cvt.rn.ftz.f16.f32", (F32.raw(2.0**-24),), 16, 1),
        ("cvt.rpi.s32.f32", (1,), 32, 1),
        ("cvt.rpi.ftz.s32.f32", (1,), 32, 0),
        ("cvt.sat.f32.f32", (F32.raw(1.5),), 32, F32.raw(1.0)),
        ("cvt.sat.f32.f32", (F32.raw(math.nan),), 32, 0),
        ("cvt.rn.satfinite.f16.f32", (F32.raw(-1e9),), 16, 0xFBFF),
        ("cvt.rn.bf16x2.f32", (F32.raw(1.0), F32.raw(-2.0)), 32, 0x3F80_C000),
    ],
)
def test_a_modifier(gpu, opcode, operands, bits, expected):
    assert gpu.apply(opcode, [operands], bits) == [expected]


def test_integers_are_extended_by_the_source_and_then_chopped_or_saturated(gpu):
    for to, source in itertools.product(INTEGERS, repeat=2):
        values = [clamped(each, source) for each in (-(2**64), -129, -1, 0, 128, 70000, 2**64)]
        rows = [(low(each, int(source[1:])),) for each in values]
        bits = int(to[1:])
        body = f"cvt.{to}.{source} d, a; cvt.sat.{to}.{source} f, a;"
        expected = [(low(each, bits), low(clamped(each, to), bits)) for each in values]
        assert gpu.pairs(body, rows, bits) == expected, body
