"""Defects of the kernels that CUDA builds compile at run time."""

from collections.abc import Callable

from zerodim.conformance.known.registry import (
    CUDA_AS_INTERPRETED,
    CUDA_AS_READ,
    HIGH,
    MEDIUM,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import (
    COMPLEX32,
    E5M2,
    E8M0FNU,
    FLOAT8,
    UINT16,
    UINT32,
    UINT64,
    DType,
    Number,
)
from zerodim.reference.operations.copies import copied, copy_into
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import converted
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, tensors_among

READS_ZERO = Deviation(
    "cuda-nvrtc-reads-zero",
    "On CUDA, kernels compiled by NVRTC read a uint16, uint32, uint64 or float8 operand as 0",
    "The CPU converts the operand, and so do CUDA's other kernels. The fetch_and_cast that NVRTC "
    "is given lacks these dtypes, and ends in `return dest_t(0)` behind an assertion that is "
    "compiled out. It reaches most special functions, and some complex arithmetic. The store has "
    "the same gap, so a conjugate complex32 view copied into such a tensor writes nothing.",
    "x = torch.tensor([1 + 2j])\n"
    "x.lerp(torch.tensor([5 + 0j]), torch.tensor(1, dtype=torch.uint16))",
    upstream(173636),
    fixed=(2, 11),
    site=CUDA_AS_INTERPRETED,
    severity=HIGH,
)
TRAPS = Deviation(
    "cuda-nvrtc-traps-on-float8",
    "On CUDA, kernels compiled by NVRTC lose the GPU if they must convert a float8 operand",
    "They should convert it, or raise. The cast that NVRTC is given has gained the wide unsigned "
    "dtypes, and now ends in a trap for any other.",
    "x = torch.tensor([1 + 2j])\n"
    "x.lerp(torch.tensor([5 + 0j]), torch.tensor(1.0, dtype=torch.float8_e5m2))",
    upstream(174303, "pull"),
    since=(2, 11),
    site=CUDA_AS_READ,
    severity=MEDIUM,
)

_UNREAD = frozenset((UINT16, UINT32, UINT64, *FLOAT8))

_IN_ANY_COMPLEX = ("lerp", "addcmul", "addcdiv")
_IN_COMPLEX32 = ("mul", "div", "pow")
_LAWFUL_IN_COMPLEX = (
    *("logaddexp", "logaddexp2", "logical_and", "logical_or", "logical_xor"),
    *("sigmoid_backward", "tanh_backward"),
)
_SHORT_NAMES = ("digamma", "erfc", "erfinv", "exp2", "i0", "polygamma", "sinc")
_SPECIAL = (
    *_SHORT_NAMES,
    *("airy_ai", "entr", "erfcx", "gammaln", "i0e", "i1", "i1e", "log_ndtr", "ndtri", "psi"),
    *("laguerre_polynomial_l", "legendre_polynomial_p", "spherical_bessel_j0", "zeta"),
    *(f"bessel_{kind}" for kind in ("j0", "j1", "y0", "y1")),
    *(f"modified_bessel_{kind}" for kind in ("i0", "i1", "k0", "k1")),
    *(f"scaled_modified_bessel_{kind}" for kind in ("k0", "k1")),
    *(f"hermite_polynomial_{kind}" for kind in ("h", "he")),
    *(f"{shift}chebyshev_polynomial_{kind}" for shift in ("", "shifted_") for kind in "tuvw"),
)
_LAWFUL = frozenset((*_SHORT_NAMES, "gcd", "lcm", "lgamma", *(f"special_{n}" for n in _SPECIAL)))


def _is_unread(tensor: Tensor) -> bool:
    """The host converts a zero-dim operand that is on the CPU."""
    return tensor.dtype in _UNREAD and not tensor.on_cpu


def _in_modelled_call(machine: Machine, tensor: Tensor, dtype: DType, shape: Shape) -> bool:
    if machine.operation in _IN_COMPLEX32:
        return _is_unread(tensor) and dtype is COMPLEX32
    return _is_unread(tensor) and dtype.is_complex and machine.operation in _IN_ANY_COMPLEX


@READS_ZERO.swaps(converted, _in_modelled_call)
def _as_zeros(machine: Machine, tensor: Tensor, dtype: DType, shape: Shape) -> list[Element]:
    return [cast(machine, 0, dtype)] * tensor.broadcast_to(shape).numel


def _in_lawful_call(machine: Machine, call: BoundCall, output: Output) -> bool:
    name, tensors = call.operator.name, call.tensors.values()
    is_complex = any(tensor.dtype.is_complex for tensor in tensors)
    is_compiled = name in _LAWFUL or (is_complex and name in _LAWFUL_IN_COMPLEX)
    return is_compiled and any(map(_is_unread, tensors))


@READS_ZERO.swaps(lawful, _in_lawful_call)
def _of_zeros(machine: Machine, call: BoundCall, output: Output) -> Value:
    zeros = {
        name: memory.allocate(machine, _with_a_zero(tensor.dtype), tensor.shape, tensor.on_cpu)
        for name, tensor in call.tensors.items()
        if _is_unread(tensor)
    }
    return lawful.right(machine, call.with_arguments(**zeros), output)


def _with_a_zero(dtype: DType) -> DType:
    return E5M2 if dtype is E8M0FNU else dtype


def _negates_into_complex(_: Machine, element: Number, tensor: Tensor, source: Tensor) -> bool:
    negates = tensor.neg != source.neg and tensor.dtype.is_complex
    return negates and _is_unread(source) and not tensor.on_cpu


READS_ZERO.gives(copied, 0j, _negates_into_complex)


def _conjugates_complex32(_: Machine, tensor: Tensor, source: Tensor) -> bool:
    conjugates = source.conj and source.dtype is COMPLEX32 and not source.on_cpu
    return conjugates and _is_unread(tensor)


READS_ZERO.gives(copy_into, None, _conjugates_complex32)


def _on_float8(reaches: Callable[..., bool]) -> Callable[..., bool]:
    def when(machine: Machine, *arguments: Value) -> bool:
        operands = tensors_among(machine.operands)
        return any(operand.dtype in FLOAT8 for operand in operands) and reaches(machine, *arguments)

    return when


TRAPS.refuses(converted, Cause.LOST_DEVICE, _on_float8(_in_modelled_call))
TRAPS.refuses(lawful, Cause.LOST_DEVICE, _on_float8(_in_lawful_call))
TRAPS.refuses(copied, Cause.LOST_DEVICE, _on_float8(_negates_into_complex))
TRAPS.refuses(copy_into, Cause.LOST_DEVICE, _on_float8(_conjugates_complex32))
