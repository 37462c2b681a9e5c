"""Defects in copying to and from conjugate and negative views."""

from zerodim.conformance.known.registry import (
    CPU_ONLY,
    CUDA_AS_INTERPRETED,
    CUDA_AS_RUN,
    HIGH,
    LOW,
    MEDIUM,
    SHARED_AS_RUN,
    X86,
    Deviation,
)
from zerodim.reference.allowed import Element, transform
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    BOOL,
    COMPLEX32,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    STANDARD,
    DType,
    Number,
)
from zerodim.reference.operations.copies import copied, copy_elements, copy_into, duplicate
from zerodim.reference.semantics import layout, memory
from zerodim.reference.tensor import Tensor

_NEGATABLE = frozenset((*STANDARD, COMPLEX32)) - {BOOL}


def _no_kernel(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    raise Refusal(copy_into, Cause.UNSUPPORTED, "the kernel that flips the signs lacks the dtype")


def _fails_after_casting(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    """The CPU casts in one pass, and flips the signs in a second."""
    if tensor.on_cpu and tensor.dtype is not source.dtype:
        copy_elements(machine, *(side._replace(conj=False, neg=False) for side in (tensor, source)))
        machine.keeps_writes = True
    _no_kernel(machine, tensor, source)


def _on_one_device(tensor: Tensor, source: Tensor) -> bool:
    return tensor.on_cpu == source.on_cpu and tensor.numel > 0


def _same_dense_layout(tensor: Tensor, source: Tensor) -> bool:
    source = source.broadcast_to(tensor.shape)
    return tensor.is_dense and layout.same_strides(tensor.shape, tensor.strides, source.strides)


HALF_COPY_SIGN = Deviation(
    "half-copy-ignores-negation",
    "A copy between float32 and float16 ignores that one side is a negative view",
    "Every element gets the wrong sign. Other dtypes are right: these two have a fast path for "
    "equal, dense layouts. `z.conj().imag` is such a view.",
    "torch.zeros(1, dtype=torch.float16)._neg_view().copy_(torch.tensor([1.0]))",
    searched=True,
    site=CPU_ONLY,
    processors=X86,
    severity=MEDIUM,
)


def _takes_fast_path(_: Machine, element: Number, tensor: Tensor, source: Tensor) -> bool:
    return (
        tensor.neg != source.neg
        and {tensor.dtype, source.dtype} == {FLOAT16, FLOAT32}
        and tensor.shape == source.shape
        and _same_dense_layout(tensor, source)
    )


@HALF_COPY_SIGN.swaps(copied, _takes_fast_path)
def _wrong_sign(machine: Machine, element: Number, tensor: Tensor, source: Tensor) -> Element:
    return transform(copied.right(machine, element, tensor, source), lambda value: -value)


NEGATES_LAST = Deviation(
    "copy-negates-after-casting",
    "A copy from a negative view casts the stored value, and negates it in the new dtype",
    "It raises for bool, float8 and the wide unsigned dtypes, an integer zero becomes -0.0, and "
    "an integer that wraps gets the wrong sign. `to` gives the right answers.",
    "torch.zeros(2, dtype=torch.bool).copy_(torch.ones(2)._neg_view())",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


def _casts_a_negative_view(_: Machine, tensor: Tensor, source: Tensor) -> bool:
    return source.neg and source.dtype is not tensor.dtype and _on_one_device(tensor, source)


@NEGATES_LAST.swaps(copy_into, _casts_a_negative_view)
def _cast_then_negate(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    if tensor.dtype not in _NEGATABLE:
        _fails_after_casting(machine, tensor, source)
    copy_into(machine, tensor._replace(neg=not tensor.neg), source._replace(neg=False))


def _flips_both(tensor: Tensor, source: Tensor) -> bool:
    return tensor.conj != source.conj and tensor.neg != source.neg


COMPLEX32_BOTH_FLIPS = Deviation(
    "complex32-copy-flips-both",
    "A copy into complex32 raises if it must both conjugate and negate",
    "It can do either alone, and both for the other complex dtypes.",
    "z = torch.zeros(2, dtype=torch.complex32).conj()\nz.copy_(torch.ones(2)._neg_view())",
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)
COMPLEX32_BOTH_FLIPS.swaps(
    copy_into,
    lambda _, tensor, source: (
        tensor.dtype is COMPLEX32 and _on_one_device(tensor, source) and _flips_both(tensor, source)
    ),
)(_fails_after_casting)


CONJUGATE_REFUSED = Deviation(
    "cuda-conjugate-copy-refused",
    "On CUDA, a copy into a conjugate view raises for some dtypes of the source",
    "The CPU takes them. The kernel is chosen by the source's dtype: float8 and the wide unsigned "
    "dtypes have none, and only complex64 and complex128 have one that also negates.",
    "z = torch.zeros(2, dtype=torch.complex64).conj()\n"
    "z.copy_(torch.tensor([1.0, 2.0], dtype=torch.float8_e5m2))",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _source_lacks_a_kernel(_: Machine, tensor: Tensor, source: Tensor) -> bool:
    takes = (COMPLEX64, COMPLEX128) if _flips_both(tensor, source) else (*STANDARD, COMPLEX32)
    conjugates = tensor.conj != source.conj and _on_one_device(tensor, source)
    return conjugates and source.dtype not in takes


CONJUGATE_REFUSED.swaps(copy_into, _source_lacks_a_kernel)(_no_kernel)


CONJUGATE_ZERO = Deviation(
    "cuda-conjugate-copy-zero-sign",
    "On CUDA, a real tensor copied into a conjugate view shows the imaginary part -0.0",
    "The CPU, and fill_, give 0.0. The kernel is chosen by the source's dtype, and so is a plain "
    "copy.",
    "torch.zeros(2, dtype=torch.complex64).conj().copy_(torch.ones(2))",
    searched=True,
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _real_into_conjugate(_: Machine, tensor: Tensor, source: Tensor) -> bool:
    return tensor.conj and not source.dtype.is_complex and _on_one_device(tensor, source)


@CONJUGATE_ZERO.swaps(copy_into, _real_into_conjugate)
def _without_conjugating(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    copy_into(machine, tensor._replace(conj=False), source)


_TEMPORARY = (
    "A copy that changes the dtype or the layout between the devices goes through "
    "temporaries, which are given the bits of the two tensors whatever they hold."
)
TRANSFER_FAILS = Deviation(
    "cuda-transfer-of-view-fails",
    "A copy between the CPU and CUDA raises or asserts for some conjugate and negative views",
    f"On one device it works. {_TEMPORARY} A real one cannot be conjugate.",
    'z = torch.tensor([1 + 2j], device="cpu").conj()\ntorch.zeros(1, device="cuda").copy_(z)',
    searched=True,
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)
TRANSFER_FLIPS = Deviation(
    "cuda-transfer-flips-twice",
    "A copy between the CPU and CUDA can lose the signs of a conjugate or negative view",
    f"{_TEMPORARY} Making the temporary has flipped the signs already.",
    'z = torch.tensor([1 + 2j], device="cpu").conj()\n'
    'torch.tensor([0j], dtype=torch.complex128, device="cuda").conj().copy_(z)',
    searched=True,
    site=CUDA_AS_RUN,
    severity=HIGH,
)


def _carrier(tensor: Tensor, source: Tensor) -> DType:
    """The dtype that crosses, since the CPU's side does the casting."""
    return tensor.dtype if source.on_cpu else source.dtype


def _needs_temporaries(_: Machine, tensor: Tensor, source: Tensor) -> bool:
    flagged = tensor.is_lazy or source.is_lazy
    crosses = flagged and tensor.on_cpu != source.on_cpu and tensor.numel > 0
    return crosses and not (tensor.dtype is source.dtype and _same_dense_layout(tensor, source))


def _failure(tensor: Tensor, source: Tensor) -> Cause | None:
    carrier = _carrier(tensor, source)
    if (tensor.conj or source.conj) and not carrier.is_complex:
        return Cause.ASSERTION
    if tensor.neg != source.neg and carrier not in _NEGATABLE:
        return Cause.UNSUPPORTED
    return Cause.UNSUPPORTED if carrier is COMPLEX32 and tensor.conj and tensor.neg else None


@TRANSFER_FAILS.swaps(
    copy_into, lambda _, *pair: _needs_temporaries(_, *pair) and _failure(*pair) is not None
)
def _temporary_refuses(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    cause = _failure(tensor, source)
    assert cause
    if cause is Cause.UNSUPPORTED and source.on_cpu and tensor.is_contiguous:
        # The elements have arrived by the time that they are to be negated.
        copy_elements(machine, tensor, source)
        machine.keeps_writes = True
    raise Refusal(copy_into, cause, "the temporary's dtype cannot take the bit")


@TRANSFER_FLIPS.swaps(
    copy_into, lambda _, *pair: _needs_temporaries(_, *pair) and _failure(*pair) is None
)
def _through_temporaries(machine: Machine, tensor: Tensor, source: Tensor) -> None:
    carrier, sent = _carrier(tensor, source), source.broadcast_to(tensor.shape)
    if carrier is not source.dtype or not sent.is_contiguous:
        resolved = duplicate(machine, sent, carrier, source.on_cpu)
        sent = resolved._replace(conj=source.conj, neg=source.neg)
    received = memory.allocate(machine, carrier, tensor.shape, tensor.on_cpu)
    received = received._replace(conj=tensor.conj, neg=tensor.neg)
    copy_elements(machine, received, sent)
    copy_into(machine, tensor, received)
