"""Integer and bit instructions, against the ISA's definitions on Python's unbounded integers."""

import itertools
import math
import operator
from fractions import Fraction

import pytest

from cuda_runtime.tests.driver import low

TYPES = ["s16", "u16", "s32", "u32", "s64", "u64"]
PATTERN = 0x9E37_79B9_7F4A_7C15


def values_of(name):
    bits = int(name[1:])
    raws = [0, 1, 7, -7, -1, 2 ** (bits - 1), 2 ** (bits - 1) - 1, PATTERN]
    raws = [low(each, bits) for each in raws]
    return [each - (each >> (bits - 1) << bits) if name[0] == "s" else each for each in raws]


def check(gpu, opcode, rows, bits, definition):
    assert gpu.apply(opcode, rows, bits) == [low(definition(*row), bits) for row in rows], opcode


def quotient(a, b):
    return math.trunc(Fraction(a, b))


def from_bits(bits):
    return sum(bit << at for at, bit in enumerate(bits))


@pytest.mark.parametrize("name", TYPES)
def test_arithmetic_wraps_and_division_truncates(gpu, name):
    bits = int(name[1:])
    pairs = list(itertools.product(values_of(name), repeat=2))
    for opcode, definition in {"add": operator.add, "sub": operator.sub, "min": min}.items():
        check(gpu, f"{opcode}.{name}", pairs, bits, definition)
    check(gpu, f"max.{name}", pairs, bits, max)
    pairs = [(a, b) for a, b in pairs if b]
    check(gpu, f"div.{name}", pairs, bits, quotient)
    check(gpu, f"rem.{name}", pairs, bits, lambda a, b: a - b * quotient(a, b))
    if name[0] == "s":
        check(gpu, f"neg.{name}", [(a,) for a in values_of(name)], bits, operator.neg)
        check(gpu, f"abs.{name}", [(a,) for a in values_of(name)], bits, abs)


@pytest.mark.parametrize("name", TYPES)
def test_each_part_of_a_product(gpu, name):
    bits = int(name[1:])
    pairs = list(itertools.product(values_of(name), repeat=2))
    triples = [(*pair, PATTERN) for pair in pairs]
    check(gpu, f"mul.lo.{name}", pairs, bits, operator.mul)
    check(gpu, f"mul.hi.{name}", pairs, bits, lambda a, b: a * b >> bits)
    check(gpu, f"mad.hi.{name}", triples, bits, lambda a, b, c: (a * b >> bits) + c)
    if bits < 64:
        check(gpu, f"mul.wide.{name}", pairs, 2 * bits, operator.mul)
        check(gpu, f"mad.wide.{name}", triples, 2 * bits, lambda a, b, c: a * b + c)


@pytest.mark.parametrize("name", TYPES)
def test_comparison_follows_the_sign_of_the_type(gpu, name):
    pairs = list(itertools.product(values_of(name), repeat=2))
    for relation in "eq", "ne", "lt", "le", "gt", "ge":
        holds = getattr(operator, relation)
        body = f"setp.{relation}.{name} p, a, b; selp.b32 d, 1, 0, p; "
        body += f"set.{relation}.u32.{name} f, a, b;"
        expected = [(1, 0xFFFF_FFFF) if holds(*pair) else (0, 0) for pair in pairs]
        assert gpu.pairs(body, pairs, 32) == expected, relation


def test_what_overflowed_a_register_is_gone(gpu):
    body = "add.u32 a, a, 1; setp.eq.u32 p, a, 0; selp.b64 d, 1, 0, p; shr.u32 f, a, 1;"
    assert gpu.pairs(body, [(0xFFFF_FFFF,)], 32) == [(1, 0)]


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", ["add", "sub", "mad"])
def test_the_carry_joins_two_words(gpu, name, bits):
    rows = list(itertools.product([0, 1, 2**bits - 1, low(PATTERN, bits)], repeat=4))
    if name == "mad":
        body = f"mad.lo.cc.u{bits} d, a, b, c; madc.hi.u{bits} f, a, b, e;"
        wholes = [a * b + (e << bits | c) for a, b, c, e in rows]
    else:
        body = f"{name}.cc.u{bits} d, a, c; {name}c.u{bits} f, b, e;"
        wholes = [getattr(operator, name)(b << bits | a, e << bits | c) for a, b, c, e in rows]
    assert gpu.pairs(body, rows, bits) == [(low(x, bits), low(x >> bits, bits)) for x in wholes]


def test_dot_products_extend_each_operand_by_its_own_type(gpu):
    assert gpu.apply("dp4a.s32.u32", [(0xFF02_0304, 0xFF01_0101, 1000)], 32) == [1000 - 255 + 9]
    assert gpu.apply("dp2a.hi.u32.s32", [(0x0002_0003, 0xFF05_0909, 0)], 32) == [15 - 2]


@pytest.mark.parametrize("name", TYPES)
def test_a_shift_is_clamped_to_the_width(gpu, name):
    bits = int(name[1:])
    rows = list(itertools.product(values_of(name), [0, 1, bits - 1, bits, 64, 65, 1 << 16]))
    check(gpu, f"shr.{name}", rows, bits, operator.rshift)
    check(gpu, f"shl.b{bits}", rows, bits, operator.lshift)


@pytest.mark.parametrize("mode", ["wrap", "clamp"])
def test_a_funnel_shift(gpu, mode):
    rows = [(0x89AB_CDEF, 0x1234_5678, by) for by in (0, 1, 31, 32, 33, 255)]
    amount = (lambda c: c & 31) if mode == "wrap" else (lambda c: min(c, 32))
    check(gpu, f"shf.l.{mode}.b32", rows, 32, lambda a, b, c: b << amount(c) | a >> 32 - amount(c))
    check(gpu, f"shf.r.{mode}.b32", rows, 32, lambda a, b, c: b << 32 - amount(c) | a >> amount(c))


@pytest.mark.parametrize("bits", [32, 64])
def test_logic_and_counting(gpu, bits):
    values = values_of(f"u{bits}")
    for name in "and", "or", "xor":
        pairs = list(itertools.product(values, repeat=2))
        check(gpu, f"{name}.b{bits}", pairs, bits, getattr(operator, f"__{name}__"))
    rows = [(each,) for each in values]
    check(gpu, f"not.b{bits}", rows, bits, operator.invert)
    check(gpu, f"brev.b{bits}", rows, bits, lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    check(gpu, f"popc.b{bits}", rows, 32, int.bit_count)
    check(gpu, f"clz.b{bits}", rows, 32, lambda a: f"{a:0{bits}b}1".index("1"))
    check(gpu, f"bfind.u{bits}", rows, 32, lambda a: a.bit_length() - 1)
    check(gpu, f"bfind.shiftamt.u{bits}", rows, 32, lambda a: f"{a:0{bits}b}".find("1"))
    assert gpu.apply(f"bfind.s{bits}", [(-1,), (-8,), (8,)], 32) == [0xFFFF_FFFF, 2, 3]


@pytest.mark.parametrize("name", ["s32", "u32", "s64", "u64"])
def test_bit_fields(gpu, name):
    bits = int(name[1:])
    places = list(itertools.product([0, 1, 5, 31, 32, 63, 64, 255, 257], repeat=2))

    def extract(a, start, length):
        start, length = start & 255, length & 255
        fill = a >> min(start + length - 1, bits - 1) & 1 if name[0] == "s" and length else 0
        inside = range(min(length, bits - start))
        return from_bits(a >> start + i & 1 if i in inside else fill for i in range(bits))

    def insert(a, b, start, length):
        field = range(start & 255, (start & 255) + (length & 255))
        return from_bits((a >> i - field.start if i in field else b >> i) & 1 for i in range(bits))

    rows = [(low(a, bits), *place) for a in (PATTERN, ~PATTERN) for place in places]
    check(gpu, f"bfe.{name}", rows, bits, extract)
    check(gpu, f"bfi.b{bits}", [(PATTERN, ~PATTERN >> 3, *each) for each in places], bits, insert)


def test_prmt_picks_bytes_or_spreads_their_signs(gpu):
    rows = [(0x3382_1100, 0xF766_5544, picks) for picks in (0x3210, 0x0527, 0xFA98, 0xFFFF_4444)]
    assert gpu.apply("prmt.b32", rows, 32) == [0x3382_1100, 0x0055_82F7, 0xFFFF_0000, 0x4444_4444]


def test_lop3_of_the_isas_three_constants_is_its_table(gpu):
    assert gpu.apply("lop3.b32", [(0xF0, 0xCC, 0xAA, n) for n in range(256)], 8) == [*range(256)]


def test_mov_packs_and_unpacks_from_the_lowest_bits(gpu):
    assert gpu.run("mov.b64 d, {a, b};", [(-1, 2)]) == [0x2_FFFF_FFFF]
    assert gpu.pairs("mov.b64 {d, _, _, f}, a;", [(PATTERN,)], 16) == [(0x7C15, 0x9E37)]
