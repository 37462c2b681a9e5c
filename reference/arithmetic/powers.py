"""Powers."""

import cmath
import math
from fractions import Fraction

from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    NOT_FINITE,
    Element,
    Parts,
    from_parts,
    one_of,
)
from zerodim.reference.arithmetic.complexes import ZERO
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.rules import Evidence, Latitude, documented, observed, rule, standard
from zerodim.reference.semantics.bounds import around, near
from zerodim.reference.semantics.devices import follows_cuda, step_is_on_cpu

POW_BOUND = Latitude(
    "arithmetic.pow-bound",
    "A real power is within 1 ULP of the rounded result, unless C prescribes it. A complex power "
    "is within 4 epsilons of its norm for each unit of |exponent| * (|log base| + 1), and is "
    "unspecified only if that leaves no digit. One that overflows, or has an operand that is not "
    "finite, is not finite, unless it may tend to zero or the base is 1.",
    standard(
        "Vector libraries promise 1 ULP. A complex power is exp(exponent * log base), and exp "
        "magnifies the error of the product."
    ),
)
CUDA_POW_BOUND = Latitude(
    "cuda.pow-bound",
    "On CUDA, a real power is within 2 ULP in float64. In float32 it is within 4 ULP, and one more "
    "for each factor of 2**11 by which it is far from 1.",
    documented(
        "The errors of powf, pow and rsqrt in the CUDA Programming Guide's tables. powf takes its "
        "logarithm with approximate instructions, whose error PTX leaves open and the exponent "
        "magnifies: with the least favourable ones, 1.7**100 is off by 10 ULP."
    ),
    Evidence.INTERPRETED,
)

NEGATIVE_POWER = Latitude(
    "arithmetic.negative-power",
    "An integer to a negative power raises, or is truncated: to 0 unless the base is 1 or -1.",
    observed("PyTorch raises for a number, as NumPy does for all, and truncates for a tensor."),
)

_CUDA_PLACES = {FLOAT32: 4, FLOAT64: 2}


@rule(
    "arithmetic.pow",
    "pow follows C for zeros, ones, infinities and negative bases. Any complex number to the "
    "power 0 is 1, and a complex zero to a power with a positive real part is 0. Integer powers "
    "wrap.",
    standard("Annex F of the C standard, and the complex powers of Python and NumPy."),
)
def power(machine: Machine, base: Number, exponent: Number, dtype: DType) -> Element:
    if dtype.is_complex:
        return _complex_power(machine, base, exponent, dtype)
    if dtype.is_bool:
        return base or not exponent
    base, exponent = base.real, exponent.real
    if dtype.is_integer:
        if exponent < 0:
            return base ** (exponent % 2) if abs(base) == 1 else 0
        return dtype.wrap(pow(int(base), int(exponent), 1 << 64))
    exact = ieee.power(base, exponent)
    prescribed = (
        not (math.isfinite(base) and math.isfinite(exponent)) or abs(base) in (0, 1) or not exponent
    )
    if prescribed or not math.isfinite(exact):
        return round_to(exact, dtype.form)
    machine.apply(POW_BOUND)
    places = 1
    if dtype in _CUDA_PLACES and follows_cuda(machine, step_is_on_cpu(machine)):
        machine.apply(CUDA_POW_BOUND)
        places = _CUDA_PLACES[dtype]
        if dtype is FLOAT32:
            places += min(abs(math.frexp(exact)[1]), 149) // 11
    rounded = round_to(exact, dtype.form)
    return near(rounded if math.isfinite(rounded) else exact, 0, dtype, places)


def growth_of(logarithm: complex, exponent: complex) -> float:
    """How much a complex power magnifies the rounding of its base's logarithm."""
    return (abs(exponent.real) + abs(exponent.imag)) * (abs(logarithm) + 1) + 1


def _complex_power(machine: Machine, base: complex, exponent: complex, dtype: DType) -> Element:
    machine.apply(POW_BOUND)
    if not exponent:
        return Parts(1.0, EITHER_ZERO)
    if not base and cmath.isfinite(exponent):
        return ZERO if exponent.real > 0 else NOT_FINITE
    logarithm = cmath.log(base) if base else complex(-math.inf, 0)
    # The logarithm of the power's norm.
    rate = exponent.real * logarithm.real - (exponent.imag and exponent.imag * logarithm.imag)
    if not (cmath.isfinite(base) and cmath.isfinite(exponent)):
        limits = [Parts(1.0, EITHER_ZERO)] if base == 1 else [] if rate > -math.inf else [ZERO]
        return one_of([*limits, NOT_FINITE])
    form = dtype.form
    growth = growth_of(logarithm, exponent)
    error, highest = 4 * form.epsilon * growth, math.log(form.largest)
    if growth < form.largest and rate - error > highest + 1:
        return NOT_FINITE
    if growth < form.largest and rate + error < math.log(form.smallest) - 1:
        return ZERO
    if error > 0.1:
        return ANYTHING
    phase = (exponent * logarithm).imag
    if rate + error < highest - 1:
        result = cmath.rect(math.exp(rate), phase)
        return near(result, error * abs(result) + 2 * form.smallest, dtype)
    norm = Fraction(math.exp(rate / 2)) ** 2
    parts = (norm * Fraction(function(phase)) for function in (math.cos, math.sin))
    finite = from_parts(*(around(part, norm * Fraction(error), form) for part in parts))
    return one_of([finite, NOT_FINITE]) if rate + error > highest else finite
