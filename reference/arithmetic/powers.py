"""Powers."""

import cmath
import math

from zerodim.reference.allowed import ANYTHING, Element
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.rules import Evidence, Latitude, rule
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.devices import follows_cuda, step_is_on_cpu

POW_BOUND = Latitude(
    "arithmetic.pow-bound",
    "A real power is within 1 ULP of the rounded result, unless C prescribes it. A complex power "
    "is within 4 epsilons of its norm for each unit of |exponent| * (|log base| + 1), and is "
    "unspecified if that leaves no digit or an operand is zero, extreme or not finite.",
    "Vector libraries promise 1 ULP. A complex power is exp(exponent * log base), and exp "
    "magnifies the error of the product.",
)
CUDA_POW_BOUND = Latitude(
    "cuda.pow-bound",
    "On CUDA, a real power is within 4 ULP in float32 and 2 ULP in float64.",
    "The errors of powf, pow and rsqrt in the CUDA Programming Guide's tables.",
    Evidence.SOURCE,
)

_CUDA_PLACES = {FLOAT32: 4, FLOAT64: 2}


@rule(
    "arithmetic.pow",
    "pow follows C for zeros, ones, infinities and negative bases. Integer powers wrap; a negative "
    "exponent in a tensor gives 0 unless the base is 1 or -1, and as a number it raises.",
    "Annex F of the C standard, and the documentation of torch.pow.",
)
def power(machine: Machine, base: Element, exponent: Element, dtype: DType) -> Element:
    if dtype.is_complex:
        return _complex_power(machine, base, exponent, dtype)
    if dtype.is_bool:
        return base or not exponent
    if dtype.is_integer:
        if exponent < 0:
            return base ** (exponent % 2) if abs(base) == 1 else 0
        return dtype.wrap(pow(base, exponent, 1 << 64))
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
    rounded = round_to(exact, dtype.form)
    return near(rounded if math.isfinite(rounded) else exact, 0, dtype, places)


def _complex_power(machine: Machine, base: complex, exponent: complex, dtype: DType) -> Element:
    machine.apply(POW_BOUND)
    form = dtype.form
    size = max(abs(base.real), abs(base.imag))
    moderate = form.largest**-0.25 < size < form.largest**0.25
    if not (moderate and cmath.isfinite(base) and cmath.isfinite(exponent)):
        return ANYTHING
    logarithm = cmath.log(base)
    growth = (abs(exponent.real) + abs(exponent.imag)) * (abs(logarithm) + 1) + 1
    error = 4 * form.epsilon * growth
    if error > 0.1 or abs((exponent * logarithm).real) > math.log(form.largest) - 2:
        return ANYTHING
    result = cmath.exp(exponent * logarithm)
    return near(result, error * abs(result) + 2 * form.smallest, dtype)
