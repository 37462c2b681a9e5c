"""Bounds on a result, and casts of elements that have more than one allowed value."""

import math

from zerodim.reference.allowed import (
    ANYTHING,
    Element,
    Loose,
    Near,
    OneOf,
    Parts,
    from_parts,
    one_of,
)
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.semantics.conversion import cast


def cast_allowed(machine: Machine, element: Element, dtype: DType) -> Element:
    """Casts every value that an element is allowed to have."""
    if not isinstance(element, Loose):
        return cast(machine, element, dtype)
    if isinstance(element, OneOf):
        return one_of(cast_allowed(machine, option, dtype) for option in element.options)
    if isinstance(element, Parts) and dtype.is_complex:
        return from_parts(
            *(cast_allowed(machine, part, dtype.real) for part in (element.real, element.imag))
        )
    if not isinstance(element, Near) or not dtype.is_inexact:
        return ANYTHING
    widened = near(element.centre, element.radius, dtype, places=1)
    return (
        from_parts(widened, 0.0) if dtype.is_complex and type(element.centre) is float else widened
    )


def near(centre: Element, radius: float, dtype: DType, places: float = 0) -> Element:
    """Within `radius` and `places` ULP of a finite number, or infinite if that may overflow."""
    form = dtype.form
    size = max(abs(centre.real), abs(centre.imag))
    radius += places * last_place(min(size, form.largest), form)
    if size + radius <= form.largest:
        return Near(centre, radius)
    if type(centre) is complex:
        return ANYTHING
    overflowed = math.copysign(math.inf, centre)
    return (
        overflowed if size - radius > form.largest else one_of([overflowed, Near(centre, radius)])
    )
