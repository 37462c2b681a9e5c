"""The last places in which a quotient on CUDA may differ from the right one."""

import math

from zerodim.reference.allowed import Element, alternatives, one_of, sample
from zerodim.reference.arithmetic import basic, complexes, precision, quotients
from zerodim.reference.arithmetic.binary import Binary, Call, run
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import COMPLEX32, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import FloatFormat
from zerodim.reference.numeric.rounding import last_place
from zerodim.reference.rules import Evidence, Latitude, documented, observed, rule
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor

RECIPROCAL = Latitude(
    "cuda.divide-by-reciprocal",
    "On CUDA, a quotient by a CPU scalar may be computed from the product with its reciprocal, "
    "where that is within 2 ULP of the right answer, or within the bound of a complex quotient. "
    "The reciprocal may be that of the scalar before it is rounded to the dtype.",
    observed(
        "BinaryDivTrueKernel.cu and its siblings accept the loss of a bit (pytorch/pytorch#191495)."
    ),
    Evidence.INTERPRETED,
)
NARROW_FLOOR = Latitude(
    "cuda.narrow-floor",
    "On CUDA, a float16 or bfloat16 floor quotient may be rounded to the dtype before Python's "
    "algorithm makes its last correction. It matters where the dtype no longer counts in ones.",
    observed("div_floor_floating in c10/util/generic_math.h, which keeps its floor in the dtype."),
    Evidence.INTERPRETED,
)


def on_cuda(machine: Machine, kernel: Binary, call: Call) -> Tensor:
    dtype, divisor = call.dtype, call.right
    if dtype is COMPLEX32 or (type(divisor) is Tensor and not divisor.on_cpu):
        return run(machine, kernel, call, lambda *pair: _divided(machine, kernel, dtype, *pair))
    if type(divisor) is Tensor:
        divisor = 1 if divisor.shape else memory.item(machine, divisor)

    def compute(left: Number, right: Number) -> Element:
        return by_host_scalar(machine, kernel, dtype, left, right, divisor)

    # An identity of its own, since the same divisor on the device need not give the same bits.
    return run(machine, kernel, call, compute, (kernel.element, by_host_scalar))


def _divided(
    machine: Machine, kernel: Binary, dtype: DType, left: Number, right: Number
) -> Element:
    answer = kernel.element(machine, left, right, dtype)
    if kernel.element is not quotients.floor_divide or dtype.size >= 4 or not right:
        return answer
    machine.apply(NARROW_FLOOR)
    left, right = left.real, right.real
    working, rest = precision.working(dtype.form), ieee.fmod(left, right)
    quotient = round_to(round_to(left - rest, working) / right, working)
    return one_of([answer, quotients.floor_of(quotient, rest, left, right, working, dtype.form)])


@rule(
    "cuda.host-divisor",
    "On CUDA, a divisor that is a CPU scalar gives the same quotient as on the CPU.",
    documented("The documentation of torch.div names no device."),
    Evidence.INTERPRETED,
)
def by_host_scalar(
    machine: Machine, kernel: Binary, dtype: DType, left: Number, right: Number, unrounded: Number
) -> Element:
    machine.apply(RECIPROCAL)
    answer = _divided(machine, kernel, dtype, left, right)
    if dtype.is_complex:
        if unrounded == right:
            return answer
        return one_of(
            complexes.bounded_quotient(machine, left, complex(divisor), dtype)
            for divisor in (right, unrounded)
        )
    divisors = [right.real]
    if kernel.element is basic.divide:
        divisors.append(float(unrounded.real))
    options = [sample(option).real for option in alternatives(answer)]
    close = (
        product
        for divisor in divisors
        for product in from_reciprocal(kernel, dtype, left.real, right.real, divisor)
        if any(_within_two_places(product, option, dtype.form) for option in options)
    )
    return one_of([answer, *close])


def reciprocal(divisor: float, dtype: DType) -> float:
    return round_to(ieee.divide(1, divisor), precision.working(dtype.form))


def from_reciprocal(
    kernel: Binary, dtype: DType, left: float, right: float, inverted: float
) -> list[float]:
    """`inverted` is the divisor, before or after it is rounded."""
    inverse = reciprocal(inverted, dtype)
    form, working = dtype.form, precision.working(dtype.form)
    if kernel.element is quotients.floor_divide and right:
        rest = ieee.fmod(left, right)
        whole = round_to(left - rest, working)
        quotient = round_to(whole * inverse, working)
        floors = [quotients.floor_of(quotient, rest, left, right, working, form)]
        if rest and (right < 0) != (rest < 0):
            # The assembler may fuse the product with the step down.
            fused = round_to(ieee.multiply_add(whole, inverse, -1), working)
            floors.append(quotients.floor_of(fused, 0, left, right, working, form))
        return floors
    product = round_to(left * inverse, working)
    truncates = kernel.element is quotients.trunc_divide
    return [round_to(ieee.truncate(product) if truncates else product, form)]


def _within_two_places(one: float, other: float, form: FloatFormat) -> bool:
    if math.isnan(one) or math.isnan(other):
        return False
    # Infinity is one place past the largest number, so it is near only to what is near that.
    sizes = [min(abs(number), form.largest) for number in (one, other)]
    places = 2 - (math.isinf(one) != math.isinf(other))
    same_sign = math.copysign(1, one) == math.copysign(1, other)
    return same_sign and abs(sizes[0] - sizes[1]) <= places * last_place(max(sizes), form)
