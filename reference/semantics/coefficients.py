"""The scalars that scale or bound an operation, and take no part in promotion."""

from zerodim.reference.allowed import sample
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import COMPLEX32, COMPLEX64, FLOAT32, DType, Number
from zerodim.reference.rules import Latitude, documented, observed, rule
from zerodim.reference.semantics.conversion import cast, checked, fits, is_narrow_float

NARROW = Latitude(
    "coefficient.narrow",
    "Beside float16 or bfloat16, a threshold, the `alpha` or `beta` of a sum of products and a "
    "zero-dim weight of lerp may be converted to that dtype, or to float32.",
    observed("Kernels differ in this, by operation, device and release."),
)
OTHER_CATEGORY = Latitude(
    "coefficient.other-category",
    "A coefficient of a higher category than the result, or a bool for another dtype, may be "
    "refused or converted.",
    documented("The documentation asks for an integer beside integers. addr checks that."),
)
IDLE = Latitude(
    "coefficient.idle",
    "A coefficient that does not fit need not be refused if there is no element to apply it to.",
    observed("Kernels return early then."),
)


def widened(dtype: DType) -> DType:
    """The dtype in which a kernel computes."""
    return FLOAT32 if is_narrow_float(dtype) else COMPLEX64 if dtype is COMPLEX32 else dtype


@rule(
    "coefficient.checked",
    "`value`, `weight`, `alpha` and `beta` take no part in promotion. Each is checked against the "
    "dtype that the kernel computes in, at every size.",
    documented("The documentation of torch.addcmul, torch.addmm and torch.lerp."),
)
def coefficient(machine: Machine, number: Number, dtype: DType, is_used: bool = True) -> Number:
    suits = {complex: dtype.is_complex, float: dtype.is_inexact, bool: dtype.is_bool}
    if not suits.get(type(number), True) and machine.takes(OTHER_CATEGORY):
        machine.reject(OTHER_CATEGORY, Cause.DTYPE, f"{number!r} does not suit {dtype.name}")
    if (
        not is_used
        and (number.imag or not fits(machine, number.real, dtype))
        and machine.takes(IDLE)
    ):
        return sample(cast(machine, number, dtype))
    return sample(checked(machine, number, dtype))


def narrow_or_wide(machine: Machine, dtype: DType, narrow_first: bool = False) -> DType:
    if widened(dtype) is dtype or narrow_first != machine.takes(NARROW):
        return dtype
    return widened(dtype)
