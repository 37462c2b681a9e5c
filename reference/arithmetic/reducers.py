"""What each reduction makes of one group of elements."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from zerodim.reference.allowed import EITHER_ZERO, Element, admits, from_parts, one_of, parts_of
from zerodim.reference.arithmetic import complexes
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.rules import Latitude, documented, rule, standard
from zerodim.reference.semantics.bounds import around, near
from zerodim.reference.semantics.conversion import cast

SUM_ORDER = Latitude(
    "reduce.sum-order",
    "A float sum that is not exact is within one epsilon of the magnitudes for each term, and a "
    "sum of zero has either sign. It may also overflow if its terms of one sign do, and be NaN if "
    "those of both signs do. In a complex mean, a component that is not finite may make the other "
    "NaN.",
    standard("IEEE 754 leaves the order of a reduction's additions open."),
)
FIRST_NAN = Latitude(
    "reduce.which-nan",
    "The position of an extreme may be that of any NaN.",
    documented("Only ties between equal values are said to go to the first."),
)

ZERO_TIE = Latitude(
    "choose.zero-tie",
    "Between 0.0 and -0.0, maximum, minimum, fmax, fmin, clamp, relu and the reductions to an "
    "extreme may give either.",
    standard("C's fmax and fmin leave it open, and instructions differ."),
)

Reducer = Callable[[Machine, list[Number], DType], Element]


def total(machine: Machine, elements: Sequence[Number], dtype: DType, divisor: int = 1) -> Element:
    if not dtype.is_inexact:
        return cast(machine, sum(elements), dtype)
    if dtype.is_complex:
        real = _real_total(machine, [element.real for element in elements], dtype.real, divisor)
        imag = _real_total(machine, [element.imag for element in elements], dtype.real, divisor)
        return from_parts(real, imag)
    return _real_total(machine, [element.real for element in elements], dtype, divisor)


def _real_total(machine: Machine, elements: list[float], dtype: DType, divisor: int) -> Element:
    machine.apply(SUM_ORDER)
    form, finite = dtype.form, list(filter(math.isfinite, elements))
    magnitude = sum(map(abs, finite))
    if len(finite) < len(elements) or (len(elements) > 1 and magnitude > form.largest / 2):
        return _extreme_sum(elements, form, divisor)
    exact_sum = math.fsum(elements)
    exact = len(elements) == 1 or (
        all(4 * element % 1 == 0 for element in elements) and 2 * magnitude * form.epsilon <= 1
    )
    if exact and divisor == 1:
        return round_to(exact_sum, form) or EITHER_ZERO
    return near(
        exact_sum / divisor, len(elements) * form.epsilon * magnitude / divisor, dtype, places=1
    )


def _extreme_sum(elements: list[float], form: FloatFormat, divisor: int) -> Element:
    finite = [Fraction(element) for element in elements if math.isfinite(element)]
    error = len(elements) * Fraction(form.epsilon) * sum(map(abs, finite))
    overflows = [
        sign * math.inf
        for sign in (1, -1)
        if len(finite) > 1
        and sign * sum(number for number in finite if sign * number > 0) + error > form.largest
    ]
    if special := [element for element in elements if not math.isfinite(element)]:
        return one_of(sum(special, start) for start in (0.0, *overflows))
    right = around(Fraction(sum(finite), divisor), error / divisor + Fraction(form.smallest), form)
    return one_of([right, *overflows, math.nan] if len(overflows) > 1 else [right, *overflows])


@rule(
    "reduce.mean",
    "mean is the sum divided by the count, and NaN for no elements.",
    documented("The documentation of torch.mean."),
)
def mean_of(machine: Machine, elements: list[Number], dtype: DType) -> Element:
    if not elements:
        # The documentation promises NaN, and one NaN component makes a complex number that.
        return from_parts(math.nan, one_of([math.nan, 0.0])) if dtype.is_complex else math.nan
    mean = total(machine, elements, dtype, len(elements))
    if not dtype.is_complex:
        return mean
    real, imag = parts_of(mean)
    return from_parts(_beside(real, imag), _beside(imag, real))


def _beside(part: Element, other: Element) -> Element:
    """A complex division by the count multiplies the other component by zero."""
    spoils = any(admits(other, special) for special in (math.inf, -math.inf, math.nan))
    return one_of([part, math.nan]) if spoils else part


def product(machine: Machine, elements: list[Number], dtype: DType) -> Element:
    if len(elements) != 1:
        return formula(machine, [Term(elements)], dtype, keeps_zero_sign=True)
    # Even a product of one factor may start from 1 + 0j.
    if dtype.is_complex:
        return complexes.product(machine, 1 + 0j, elements[0], dtype)
    return cast(machine, elements[0], dtype)


def extreme(choose: Callable[..., Number]) -> Reducer:
    def reducer(machine: Machine, elements: list[Number], dtype: DType) -> Element:
        best = next((element for element in elements if element != element), None) or choose(
            elements
        )
        if best == 0 and dtype.is_float:
            machine.apply(ZERO_TIE)
        return one_of(element for element in elements if element == best) if best == best else best

    return reducer


def position(choose: Callable[..., Number]) -> Reducer:
    def reducer(machine: Machine, elements: list[Number], dtype: DType) -> Element:
        nans = [at for at, element in enumerate(elements) if element != element]
        if nans[1:]:
            machine.apply(FIRST_NAN)
        return one_of(nans) if nans else elements.index(choose(elements))

    return reducer
