"""Rounding and encodings, against three libraries that share no code with the reference."""

import math
import random
import struct
from fractions import Fraction
from functools import cache
from itertools import pairwise

import gfloat
import gfloat.formats
import gmpy2
import ml_dtypes
import numpy as np
import pytest

from zerodim.reference.editions import edition_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import fast, formats
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.numeric.encoding import decode, encode
from zerodim.reference.numeric.rounding import last_place, round_exactly
from zerodim.reference.semantics.conversion import nearest

# Precision, and the exponents of the smallest and the largest number, from each specification.
PARAMETERS = {
    "float64": (53, -1074, 1023),
    "float32": (24, -149, 127),
    "float16": (11, -24, 15),
    "bfloat16": (8, -133, 127),
    "float8_e5m2": (3, -16, 15),
    "float8_e4m3fn": (4, -9, 8),
    "float8_e5m2fnuz": (3, -17, 15),
    "float8_e4m3fnuz": (4, -10, 7),
    "float8_e8m0fnu": (1, -127, 127),
    "float8_e5m3fnu": (4, -17, 16),
}
LARGEST_BELOW_NAN = {"float8_e4m3fn": 448.0, "float8_e5m3fnu": 114688.0}


def gfloat_format(name, precision, bias, signed, nans):
    return gfloat.FormatInfo(
        name,
        8,
        precision,
        bias=bias,
        is_signed=signed,
        domain=gfloat.Domain.Finite,
        has_nz=False,
        num_high_nans=nans,
        has_subnormals=True,
        is_twos_complement=False,
    )


GFLOAT = {
    formats.HALF: gfloat.formats.format_info_binary16,
    formats.BRAIN: gfloat.formats.format_info_bfloat16,
    formats.E5M2: gfloat.formats.format_info_ocp_e5m2,
    formats.E4M3FN: gfloat.formats.format_info_ocp_e4m3,
    formats.E8M0FNU: gfloat.formats.format_info_ocp_e8m0,
    formats.E5M2FNUZ: gfloat_format("e5m2fnuz", 3, 16, signed=True, nans=0),
    formats.E4M3FNUZ: gfloat_format("e4m3fnuz", 4, 8, signed=True, nans=0),
    formats.E5M3FNU: gfloat_format("e5m3fnu", 4, 15, signed=False, nans=1),
}
SATURATING = (formats.E4M3FN, formats.E5M3FNU)
NARROW = [form for form in formats.FORMATS if form.bits <= 16]
# ml_dtypes has no e5m3fnu, and leaves float16 to NumPy.
ML_DTYPES = {
    form: np.float16 if form is formats.HALF else getattr(ml_dtypes, form.name)
    for form in NARROW
    if form is not formats.E5M3FNU
}


def each_of(forms):
    return pytest.mark.parametrize("form", list(forms), ids=repr)


def differences(inputs, ours, theirs):
    """repr tells the zeros apart, and holds all NaNs equal."""
    return [
        row
        for row in zip(inputs, ours, map(float, theirs), strict=True)
        if (row[1] != row[2] or not row[1]) and repr(row[1]) != repr(row[2])
    ]


@cache
def every_value(form):
    return gfloat.decode_ndarray(GFLOAT[form], np.arange(1 << form.bits)).tolist()


@cache
def midpoints(form):
    """Between neighbours, also from zero to the smallest and from the largest to the next."""
    values = sorted({0.0} | {value for value in every_value(form) if 0 < value < math.inf})
    values.append(2 * values[-1] - values[-2] if form.has_zero else 2 * values[-1])
    return [(low + high) / 2 for low, high in pairwise(values)]


@cache
def boundaries(form):
    """Every value, and every midpoint with the doubles on either side of it."""
    middles = np.array(midpoints(form))
    near = np.concatenate([middles, np.nextafter(middles, 0), np.nextafter(middles, np.inf)])
    points = [*every_value(form), *near.tolist(), 1e300, 5e-324]
    return points + (-near).tolist() if form.sign_bits else points


@cache
def rounded_boundaries(form):
    return [round_exactly(number, form) for number in boundaries(form)]


def by_mpfr(numbers, form):
    precision, lowest, highest = PARAMETERS[form.name]
    limit = LARGEST_BELOW_NAN.get(form.name, math.inf)
    exact = [gmpy2.mpq(number) if 0 < abs(number) < math.inf else number for number in numbers]
    with gmpy2.context(precision=precision, emin=lowest + 1, emax=highest + 1, subnormalize=True):
        rounded = [float(gmpy2.mpfr(number)) for number in exact]
    return [math.copysign(math.inf, each) if abs(each) > limit else each for each in rounded]


def converted(numbers, form, version="2.11"):
    machine = Machine(edition_of(version), "cpu", FLOAT32)
    return [nearest.right(machine, number, form) for number in numbers]


def by_ml_dtypes(numbers, form):
    with np.errstate(all="ignore"):
        return np.array(numbers).astype(ML_DTYPES[form]).astype(np.float64).tolist()


@each_of(NARROW)
def test_every_pattern_decodes_as_gfloat_says_and_encodes_back(form):
    codes = range(1 << form.bits)
    values = [decode(code, form) for code in codes]
    assert differences(codes, values, every_value(form)) == []
    assert all(encode(values[code], form) == code for code in codes if not math.isnan(values[code]))
    assert math.isnan(every_value(form)[encode(math.nan, form)])


@each_of(ML_DTYPES)
def test_every_pattern_decodes_as_ml_dtypes_says(form):
    codes = np.arange(1 << form.bits).astype(f"uint{form.bits}")
    with np.errstate(all="ignore"):
        theirs = codes.view(ML_DTYPES[form]).astype(np.float64)
    assert differences(codes, [decode(code, form) for code in codes.tolist()], theirs) == []


@each_of(NARROW)
def test_every_boundary_rounds_as_mpfr_says(form):
    numbers = boundaries(form)
    assert differences(numbers, rounded_boundaries(form), by_mpfr(numbers, form)) == []


@each_of(form for form in NARROW if form.has_zero)
def test_every_boundary_converts_as_gfloat_says(form):
    numbers = boundaries(form)
    with np.errstate(all="ignore"):
        theirs = gfloat.round_ndarray(GFLOAT[form], np.array(numbers), sat=form in SATURATING)
    assert differences(numbers, converted(numbers, form), theirs) == []


@each_of(form for form in ML_DTYPES if form.has_zero and form not in SATURATING)
def test_every_boundary_converts_as_ml_dtypes_says(form):
    numbers = boundaries(form)
    assert differences(numbers, converted(numbers, form), by_ml_dtypes(numbers, form)) == []


def test_e4m3fn_saturates_where_the_libraries_give_nan():
    form = formats.E4M3FN
    numbers = [*boundaries(form), math.inf, -math.inf]
    ours = converted(numbers, form, "2.13")
    saturated = gfloat.round_ndarray(GFLOAT[form], np.array(numbers), sat=True)
    assert differences(numbers, ours, saturated) == []
    differing = differences(numbers, ours, by_ml_dtypes(numbers, form))
    assert [number for number, _, _ in differing] == [each for each in numbers if abs(each) > 464]


def test_e8m0_rounds_ties_up_where_gfloat_takes_the_even_exponent():
    form = formats.E8M0FNU
    numbers = [number for number in boundaries(form) if 2**-127 <= number <= 2**127]
    theirs = [gfloat.round_float(GFLOAT[form], number) for number in numbers]
    assert differences(numbers, converted(numbers, form), theirs) == [
        (1.5 * 2.0**power, 2.0 ** (power + 1), 2.0**power) for power in range(-127, 127, 2)
    ]


def test_e8m0_agrees_with_ml_dtypes_but_for_zero_and_negatives():
    form = formats.E8M0FNU
    numbers = [number for number in boundaries(form) if number > 0]
    assert differences(numbers, converted(numbers, form), by_ml_dtypes(numbers, form)) == []
    assert converted([0.0, -4.0], form) == [2.0**-127, 4.0]
    assert all(map(math.isnan, by_ml_dtypes([0.0, -4.0], form)))


@cache
def exact_samples(form):
    """Midpoints of the format, missed by less than a double can tell, and unrelated numbers."""
    precision, lowest, highest = PARAMETERS[form.name]
    draw = random.Random(form.name)
    numbers = []
    for _ in range(1000):
        odd = 2 * draw.getrandbits(precision) + 1
        tie = odd * Fraction(2) ** draw.randint(lowest - 1, highest - precision + 2)
        whole_tie = (odd | 1 << precision) << draw.randint(0, 70)
        numbers += [tie, tie * (1 + Fraction(1, 3**90)), tie * (1 - Fraction(1, 3**90))]
        numbers += [whole_tie - 1, whole_tie, whole_tie + 1, draw.getrandbits(1100) + 1]
        numbers += [Fraction(draw.getrandbits(80) + 1, draw.getrandbits(draw.randint(1, 160)) + 1)]
        numbers += [math.ldexp(draw.random(), draw.randint(lowest - 2, min(highest + 2, 1024)))]
    return numbers + [-number for number in numbers]


@each_of(formats.FORMATS)
def test_large_integers_and_fractions_round_as_mpfr_says(form):
    numbers = exact_samples(form)
    ours = [round_exactly(number, form) for number in numbers]
    assert differences(numbers, ours, by_mpfr(numbers, form)) == []
    assert differences(numbers, ours, [fast.round_to(number, form) for number in numbers]) == []


@pytest.mark.parametrize(("form", "letter"), [(formats.SINGLE, "<f"), (formats.DOUBLE, "<d")])
def test_wide_formats_encode_as_the_machine_does(form, letter):
    draw = random.Random(0)
    codes = [draw.getrandbits(draw.choice([form.bits, form.mantissa_bits])) for _ in range(20000)]
    for code in [0, 1, form.largest_code, form.largest_code + 1, 1 << form.bits - 1, *codes]:
        data = code.to_bytes(form.bits // 8, "little")
        (value,) = struct.unpack(letter, data)
        assert repr(decode(code, form)) == repr(fast.unpack_float(data, form)) == repr(value)
        if not math.isnan(value):
            assert (encode(value, form), fast.pack_float(value, form)) == (code, data)


@each_of(NARROW)
def test_the_fast_versions_equal_the_plain_ones(form):
    numbers = boundaries(form)
    quick = [fast.round_to(number, form) for number in numbers]
    assert differences(numbers, quick, rounded_boundaries(form)) == []
    for code, value in enumerate(every_value(form)):
        assert repr(fast.unpack_float(code.to_bytes(form.bits // 8, "little"), form)) == repr(value)
        assert int.from_bytes(fast.pack_float(value, form), "little") == encode(value, form)


@each_of(NARROW)
def test_the_last_place_is_the_gap_to_the_next_value(form):
    values = sorted({value for value in every_value(form) if 0 <= value < math.inf})
    assert all(last_place(low, form) == high - low for low, high in pairwise(values))
