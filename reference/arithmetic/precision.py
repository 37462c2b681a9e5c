"""The precision in which a kernel computes."""

from zerodim.reference.allowed import Element, one_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat
from zerodim.reference.numeric.rounding import Real
from zerodim.reference.rules import Latitude, documented

THROUGH_FLOAT32 = Latitude(
    "arithmetic.through-float32",
    "A float16, bfloat16 or complex32 result may be rounded to float32 first. That matters only "
    "where an operand, such as a scalar, has more digits than the dtype.",
    documented("The numerical accuracy notes: such dtypes are computed in single precision."),
)


def working(form: FloatFormat) -> FloatFormat:
    return DOUBLE if form is DOUBLE else SINGLE


def intermediate_forms(form: FloatFormat) -> tuple[FloatFormat, ...]:
    """A partial result is rounded to the format, or a narrow one stays in float32."""
    return (form,) if form is working(form) else (form, working(form))


def computed(machine: Machine, number: Real, form: FloatFormat) -> Element:
    """The exact result of one operation, rounded."""
    once = round_to(number, form)
    if form.bits >= 32 or once == number or once != once:
        return once
    twice = round_to(round_to(number, SINGLE), form)
    if once == twice:
        return once
    machine.apply(THROUGH_FLOAT32)
    return one_of([once, twice])
