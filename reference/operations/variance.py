"""var, with a bound that is built from those of its parts."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial

from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT64, STANDARD, DType, Kind, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operations.reductions import reduce
from zerodim.reference.operators.declaring import model
from zerodim.reference.rules import Latitude, documented, observed, rule, standard
from zerodim.reference.semantics.bounds import between
from zerodim.reference.semantics.conversion import cast, checked
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

BOUND = Latitude(
    "reduce.variance-bound",
    "In var of n elements, the mean may be off by n epsilons of the largest, and the sum of "
    "squares by one epsilon for each operation. The correction may be rounded to the working "
    "precision, which is float32 for a 16-bit dtype. The variances of a complex tensor's parts may "
    "be rounded apart. Where a step may overflow, the result need not be finite.",
    standard("IEEE 754 rounds each step, be it of two passes or of Welford's one."),
)
IN_OUTPUT = Latitude(
    "reduce.variance-in-output",
    "var may cast its input to the precision of its output first.",
    observed("The kernels do, as those of sum and mean must."),
)


@rule(
    "reduce.variance",
    "var is the sum of the squared distances from the mean, divided by max(0, n - correction). The "
    "correction is 1, or 0 with unbiased=False. The result is real, and NaN if an element is not "
    "finite. Integers and bools are refused.",
    documented("The formula in the documentation of torch.var."),
)
def variance_of(
    machine: Machine, elements: list[Number], dtype: DType, correction: float
) -> Element:
    parts = [[number.real for number in elements], [number.imag for number in elements]]
    columns = [[sample(cast(machine, x, dtype)).real for x in part] for part in parts]
    if not all(math.isfinite(x) for column in columns for x in column):
        return math.nan
    machine.apply(BOUND)
    count, form = len(elements), working(dtype.form)
    sums = [_squares(column, form) for column in columns if any(column)]
    least, greatest = (sum((ends[side] for ends in sums), Fraction(0)) for side in (0, 1))
    divisors = (count - correction, count - round_to(correction, form))
    allowed = [
        _quotient(least, greatest, divisor, dtype.form, len(sums) > 1) for divisor in divisors
    ]
    if not count or math.isnan(correction):
        # The formula takes the mean of nothing, or the greater of 0 and NaN.
        allowed.append(math.nan)
    if count * greatest > form.largest:
        # A square is weighted by a count when two partial sums are merged.
        allowed.append(math.nan if math.inf in divisors else math.inf)
    if count > 1 and any(sum(map(abs, column)) > form.largest for column in columns):
        allowed += [math.inf, -math.inf, math.nan]
    return one_of(allowed)


def _squares(numbers: Sequence[float], form: FloatFormat) -> tuple[Fraction, Fraction]:
    """The least and the greatest that the sum of squared distances may come to."""
    count, exact = len(numbers), list(map(Fraction, numbers))
    if count < 2:
        return Fraction(0), Fraction(0)
    epsilon, underflow = Fraction(form.epsilon), count * Fraction(form.smallest)
    mean = sum(exact, Fraction(0)) / count
    error = count * epsilon * max(map(abs, exact)) + underflow
    distances = [abs(x - mean) for x in exact]
    least = sum(max(distance - error, Fraction(0)) ** 2 for distance in distances)
    greatest = sum((distance + error) ** 2 for distance in distances)
    # A subtraction and a square, the additions, and then the divisor and the division.
    rounding = (count + 4) * epsilon
    low, high = least * (1 - rounding) - underflow, greatest * (1 + rounding) + underflow
    return max(low, Fraction(0)), high


def _quotient(
    least: Fraction, greatest: Fraction, divisor: float, form: FloatFormat, is_in_parts: bool
) -> Element:
    if divisor == math.inf:
        return 0.0
    if not divisor > 0:
        # By zero, a sum of zero gives NaN, and any other gives infinity.
        return one_of(math.inf if end else math.nan for end in (least, greatest))
    low, high = least / Fraction(divisor), greatest / Fraction(divisor)
    # A complex variance may be the sum of two real ones, each rounded to the dtype.
    error = high * Fraction(form.epsilon) + Fraction(form.smallest) if is_in_parts else 0
    return between(max(low - error, Fraction(0)), high + error, form)


@model("var", "reduction", variance_of)
def var(
    machine: Machine,
    input: Tensor,
    dim: list[int] | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    correction: Number | None = None,
    *,
    out: Output,
) -> Tensor:
    admit(machine, input.dtype, STANDARD, (Kind.BOOL, Kind.INTEGER), (out.tensor,))
    lost = sample(checked(machine, unbiased if correction is None else correction, FLOAT64)).real
    dtype, wanted = input.dtype.real, (out.tensor or input).dtype
    if wanted.is_inexact and wanted.real is not dtype and machine.takes(IN_OUTPUT):
        dtype = wanted.real
    reducer = partial(variance_of, correction=lost)
    return reduce(machine, reducer, input, dim, keepdim, dtype, out.tensor)
