"""Addition, multiplication, true division and negation."""

from zerodim.reference.allowed import Element, from_parts, one_of
from zerodim.reference.arithmetic import complexes
from zerodim.reference.arithmetic.precision import computed, intermediate_forms
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.rules import Latitude, rule, standard

FUSED = Latitude(
    "arithmetic.fused",
    "With `alpha`, the product may be rounded before it is added, or not.",
    standard(
        "C lets a compiler contract the two, and vector loops do. The results can be far apart."
    ),
)


def wrapped_to(number: Number, dtype: DType) -> int:
    """The exact result of an operation on integers or bools, as the dtype holds it."""
    return bool(number) if dtype.is_bool else dtype.wrap(int(number.real))


@rule(
    "arithmetic.add",
    "add gives left + alpha * right, correctly rounded, by component if complex. Integers wrap, "
    "and bools add as `or`. sub negates alpha, and rsub swaps the operands of sub.",
    standard("IEEE 754, and the documentation of torch.add and torch.sub."),
)
def add(machine: Machine, left: Number, right: Number, dtype: DType, alpha: Number = 1) -> Element:
    if not dtype.is_inexact:
        return wrapped_to(left + alpha * right, dtype)
    form = dtype.form
    if alpha == 1 or alpha == -1:
        sign = alpha.real
        real = computed(machine, left.real + sign * right.real, form)
        if not dtype.is_complex:
            return real
        return from_parts(real, computed(machine, left.imag + sign * right.imag, form))
    if dtype.is_complex:
        return complexes.product(machine, complex(alpha), right, dtype, left)
    machine.apply(FUSED)
    fused = computed(machine, ieee.multiply_add(alpha.real, right.real, left.real), form)
    products = (round_to(alpha.real * right.real, inner) for inner in intermediate_forms(form))
    unfused = [computed(machine, left.real + product, form) for product in products]
    return one_of([fused, *unfused])


@rule(
    "arithmetic.mul",
    "mul gives the correctly rounded product. Integers wrap, and bools multiply as `and`.",
    standard("IEEE 754, and the documentation of torch.mul."),
)
def multiply(machine: Machine, left: Number, right: Number, dtype: DType) -> Element:
    if dtype.is_complex:
        return complexes.product(machine, left, right, dtype)
    if dtype.is_float:
        return computed(machine, left.real * right.real, dtype.form)
    return wrapped_to(left * right, dtype)


@rule(
    "arithmetic.div",
    "True division gives the correctly rounded quotient. Integers become the default dtype first.",
    standard("IEEE 754, and the documentation of torch.div."),
)
def divide(machine: Machine, left: Number, right: Number, dtype: DType) -> Element:
    if not dtype.is_complex:
        return computed(machine, ieee.divide(left.real, right.real), dtype.form)
    return complexes.quotient(machine, left, right, dtype)


@rule(
    "arithmetic.neg",
    "neg flips the sign of each component, of zeros too. Integers wrap, and bool is refused.",
    standard("IEEE 754: negation flips the sign bit and nothing else."),
)
def negate(machine: Machine, element: Number, dtype: DType) -> Number:
    return -element if dtype.is_inexact else wrapped_to(-element, dtype)
