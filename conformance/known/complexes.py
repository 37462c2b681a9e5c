"""Defects in complex arithmetic."""

import cmath
from collections.abc import Iterable

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    X86,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import (
    ANYTHING,
    EITHER_ZERO,
    Element,
    admits,
    from_parts,
    one_of,
    parts_of,
)
from zerodim.reference.arithmetic import basic, complexes
from zerodim.reference.arithmetic.precision import computed, working
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.operations.selective import keep_the_others
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor

COMPLEX_ADD = Deviation(
    "complex-add-multiplies",
    "Complex add and sub multiply their second operand by 1 + 0j",
    "An infinite or NaN component spreads NaN to the other one, and a zero can lose its sign. "
    "Addition is by component, and swapping the operands gives another answer.",
    "torch.tensor(3 + 0j) + torch.tensor(complex(float('inf'), 0))",
    upstream(82510),
    site=SHARED_AS_INTERPRETED,
    severity=MEDIUM,
)


@COMPLEX_ADD.swaps(
    basic.add, lambda _, left, right, dtype, alpha=1: dtype.is_complex and alpha in (1, -1)
)
def _add_product(
    machine: Machine, left: complex, right: complex, dtype: DType, alpha: Number = 1
) -> Element:
    options = []
    for zero in (0.0, -0.0):
        real = alpha.real * right.real - zero * right.imag
        imag = alpha.real * right.imag + zero * right.real
        parts = left.real + real, left.imag + imag
        options.append(from_parts(*(computed(machine, part, dtype.form) for part in parts)))
    return one_of(options)


COMPLEX_NEG = Deviation(
    "complex-neg-loses-zero-sign",
    "Complex negation subtracts from zero, so a zero component never becomes -0.0",
    "The sign of a zero picks the side of a branch cut. Real negation keeps it, and until 2.16 so "
    "does the tail of the same loop. A negative view is read and written through this kernel.",
    "-torch.full((64,), 1 + 0j)",
    vectorized=True,
    searched=True,
    site=CPU_ONLY,
    processors=X86,
    severity=LOW,
)


def _from_zero(element: Number) -> complex:
    return complex(0 - element.real, 0 - element.imag)


@COMPLEX_NEG.swaps(basic.negate, lambda _, element, dtype: dtype.is_complex)
def _subtract_from_zero(machine: Machine, element: complex, dtype: DType) -> Element:
    return one_of([-element, _from_zero(element)])


@COMPLEX_NEG.swaps(
    memory.into_view,
    lambda _, element, tensor: tensor.neg and tensor.dtype.is_complex and element is not ANYTHING,
)
def _store_from_zero(machine: Machine, element: Number, tensor: Tensor) -> Element:
    stored = memory.into_view.right(machine, element, tensor)
    real, imag = parts_of(stored)
    # A conjugate is taken before the subtraction or after it, so its zero has either sign.
    lost = [0.0, -0.0] if tensor.conj else [0.0]
    return from_parts(
        one_of([real, 0.0]) if admits(real, -0.0) else real,
        one_of([imag, *lost]) if any(admits(imag, -zero) for zero in lost) else imag,
    )


@COMPLEX_NEG.swaps(
    memory.out_of_view, lambda _, element, tensor: tensor.neg and tensor.dtype.is_complex
)
def _show_from_zero(machine: Machine, element: complex, tensor: Tensor) -> Element:
    wrong = _from_zero(element).conjugate() if tensor.conj else _from_zero(element)
    return wrong if tensor.numel == 1 else one_of([tensor.toggle(element), wrong])


@COMPLEX_NEG.swaps(keep_the_others, lambda _, tensor: tensor.neg and tensor.dtype.is_complex)
def _write_all_back(machine: Machine, tensor: Tensor) -> None:
    stored = memory.read(machine, tensor._replace(conj=False, neg=False))
    memory.store(machine, tensor, tensor.offsets, list(map(tensor.toggle, stored)))


COMPLEX_QUOTIENT = Deviation(
    "complex-quotient-out-of-range",
    "A complex quotient of huge or tiny operands is infinite, NaN or zero, although it fits",
    "The kernel scales by the reciprocal of the divisor's size, which overflows for a subnormal "
    "divisor. Near the largest number, intermediate sums overflow. C's division avoids both.",
    "torch.tensor(1e-40 + 0j) / torch.tensor(1e-40 + 0j)",
    upstream(92539, "pull"),
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)


def scaled_quotients(left: complex, right: complex, form: FloatFormat) -> list[complex]:
    """Smith's method as the kernels have it, with its products fused or not."""
    if not right:
        return [complex(ieee.divide(left.real, 0.0), ieee.divide(left.imag, 0.0))]
    if not abs(right.real) >= abs(right.imag):
        left, right = complex(left.imag, -left.real), complex(right.imag, -right.real)
    ratio, found = round_to(ieee.divide(right.imag, right.real), form), []

    def fused(addend: float, factor: float) -> float:
        return round_to(ieee.multiply_add(factor, ratio, addend), form)

    def unfused(addend: float, factor: float) -> float:
        return round_to(addend + round_to(factor * ratio, form), form)

    for plus in (fused, unfused):
        scale = round_to(ieee.divide(1, plus(right.real, right.imag)), form)
        parts = plus(left.real, left.imag), plus(left.imag, -left.real)
        found.append(complex(*(round_to(part * scale, form) for part in parts)))
    return found


def up_to_zero_signs(options: Iterable[complex]) -> Element:
    return one_of(from_parts(z.real or EITHER_ZERO, z.imag or EITHER_ZERO) for z in options)


def is_extreme(left: complex, right: complex, dtype: DType) -> bool:
    """Whether a quotient of a finite number leaves the range on the way."""
    is_defined = dtype.is_complex and right and cmath.isfinite(left) and not cmath.isnan(right)
    return bool(is_defined) and not complexes.is_moderate(left, right, working(dtype.form))


@COMPLEX_QUOTIENT.swaps(basic.divide, lambda _, *operands: is_extreme(*operands))
def _by_scaling(machine: Machine, left: complex, right: complex, dtype: DType) -> Element:
    return up_to_zero_signs(scaled_quotients(left, right, working(dtype.form)))


def times_reciprocal(machine: Machine, left: complex, right: complex, dtype: DType) -> Element:
    inverses = scaled_quotients(1 + 0j, right, working(dtype.form))
    return one_of(complexes.product(machine, left, inverse, dtype) for inverse in inverses)
