"""Elementwise formulas of three operands: lerp, addcmul and addcdiv."""

import math
from collections.abc import Sequence
from functools import partial

from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import ARITHMETIC, INEXACT, INT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics.coefficients import coefficient, narrow_or_wide, widened
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.elementwise import (
    Operand,
    common_dtype,
    elementwise,
    may_want_exact_output,
    operand_of,
    runs_on_cpu,
)
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Either, Output, Scalar
from zerodim.reference.tensor import Tensor, tensors_among

INTEGER_QUOTIENT = Rule(
    "formula.addcdiv-of-integers",
    "addcdiv refuses to divide one integer or bool tensor by another.",
    documented("The warning in the documentation of torch.addcdiv."),
)
CUDA_VALUE = Rule(
    "cuda.integer-value",
    "On CUDA, addcmul of integers checks its value against int64, whatever their width.",
    observed("The kernel takes it in its accumulating type."),
    Evidence.HOST_CODE,
)
MIXED_LERP = Latitude(
    "formula.lerp-dtypes",
    "lerp may refuse an end, or a weight with dimensions, of another dtype than its start.",
    observed("PyTorch does, although addcmul promotes."),
)
HOST_OPERAND = Latitude(
    "formula.host-operand",
    "On a device, lerp, addcmul and addcdiv may refuse a zero-dim CPU tensor, or else "
    "read it in their own precision.",
    observed("CUDA's kernels take one only as lerp's weight and as the last factor of addcmul."),
)
_TRAITS = Tag.POINTWISE | Tag.ROUNDS


def _operands(
    machine: Machine, tensors: Sequence[Tensor], dtype: DType, on_cpu: bool
) -> list[Operand]:
    return [
        Operand(tensor, dtype)
        if on_cpu or not tensor.on_cpu
        else _from_host(machine, tensor, dtype)
        for tensor in tensors
    ]


def _from_host(machine: Machine, tensor: Tensor, dtype: DType) -> Operand:
    if machine.takes(HOST_OPERAND):
        machine.reject(HOST_OPERAND, Cause.DEVICE, "an operand is on the CPU")
    return Operand(tensor, widened(dtype))


@rule(
    "formula.lerp",
    "lerp gives start + weight * (end - start), or end - (end - start) * (1 - weight). float16 and "
    "bfloat16 compute in float32.",
    documented("The documentation of torch.lerp, and pytorch/pytorch#18871."),
)
def interpolated(
    machine: Machine, start: Number, end: Number, weight: Number, dtype: DType
) -> Element:
    if not dtype.is_inexact:
        return formula(machine, [Term((start,)), Term((weight, end - start))], dtype)
    inner, rest = working(dtype.form), 1 - weight
    terms = [Term((start,)), Term((weight, end)), Term((-weight, start))]
    if not math.hypot(weight.real, weight.imag) < 0.5:
        terms = [Term((end,)), Term((-rest, end)), Term((rest, start))]
        if rest:
            # The bound of either formula must cover the other's.
            terms += [Term((start,)), Term((-start,))]
    allowed = formula(machine, terms, dtype, inner)
    if dtype.is_complex:
        reach = sum(abs(part) for point in (start, end) for part in (point.real, point.imag))
        return ANYTHING if inner.largest < 2 * reach < math.inf else allowed
    start, end, weight, rest = start.real, end.real, weight.real, rest.real
    gap = round_to(end - start, inner)
    extremes = start + round_to(weight * gap, inner), end - round_to(rest * gap, inner)
    return one_of([allowed, *(extreme for extreme in extremes if not math.isfinite(extreme))])


@rule(
    "formula.lerp-weight",
    "lerp takes a zero-dim weight of any dtype, and promotes it like an operand.",
    agreement("A number and its zero-dim tensor must agree (pytorch/pytorch#141117)."),
)
def lerp_dtype(machine: Machine, start: Tensor, end: Tensor, weight: Either, out: Output) -> DType:
    weights = tensors_among([weight])
    dimensioned = [tensor for tensor in weights if tensor.shape]
    if any(other.dtype is not start.dtype for other in (end, *dimensioned)):
        machine.may_reject(MIXED_LERP, Cause.DTYPE, "the dtypes differ")
    return common_dtype(machine, [start, end, *weights], out)


@handwritten("lerp", "arithmetic", interpolated, number_first=False, tags=_TRAITS)
def lerp(machine: Machine, input: Tensor, end: Tensor, weight: Either, *, out: Output) -> Tensor:
    share = operand_of(machine, weight)
    tensors = tensors_among((input, end, share))
    on_cpu, dtype = runs_on_cpu(machine, tensors, out), lerp_dtype(machine, input, end, share, out)
    admit(machine, dtype, INEXACT, (), (*tensors, out.tensor))
    operands = _operands(machine, tensors, dtype, on_cpu)
    if type(share) is not Tensor:
        operands.append(Operand(coefficient(machine, share, widened(dtype)), widened(dtype)))
    elif share.shape:
        may_want_exact_output(machine, out.tensor, dtype)
    elif share.dtype is not dtype:
        operands[-1] = Operand(share, narrow_or_wide(machine, dtype, narrow_first=True))
    element = partial(interpolated, machine, dtype=dtype)
    return elementwise(machine, element, operands, dtype, on_cpu, out)


@rule(
    "formula.addc",
    "addcmul gives input + value * tensor1 * tensor2, and addcdiv divides by tensor2. The three "
    "tensors promote. float16 and bfloat16 compute in float32, and integers wrap.",
    documented("The documentation of torch.addcmul and torch.addcdiv."),
)
def with_term(machine: Machine, addend: Number, term: Term, dtype: DType) -> Element:
    inner = working(dtype.form) if dtype.is_inexact else None
    return formula(machine, [Term((addend,)), term], dtype, inner, keeps_zero_sign=True)


def _declare(name: str, divides: bool, tags: Tag) -> None:
    @handwritten(name, "arithmetic", with_term, number_first=False, tags=tags)
    def added(
        machine: Machine,
        input: Tensor,
        tensor1: Tensor,
        tensor2: Tensor,
        *,
        value: Scalar = 1,
        out: Output,
    ) -> Tensor:
        tensors, number = (input, tensor1, tensor2), as_scalar(machine, value)
        if divides and not (tensor1.dtype.is_inexact or tensor2.dtype.is_inexact):
            raise Refusal(INTEGER_QUOTIENT, Cause.ANY, "both operands of the division are integers")
        on_cpu, dtype = runs_on_cpu(machine, tensors, out), common_dtype(machine, tensors, out)
        admit(machine, dtype, ARITHMETIC, (), (*tensors, out.tensor))
        operands = _operands(machine, tensors, dtype, on_cpu)
        in_int64 = dtype.is_integer and follows_cuda(machine, on_cpu)
        if in_int64:
            machine.apply(CUDA_VALUE)
        scale = coefficient(machine, number, INT64 if in_int64 else widened(dtype))

        def element(addend: Number, left: Number, right: Number) -> Element:
            term = Term((scale, left), right) if divides else Term((scale, left, right))
            return with_term(machine, addend, term, dtype)

        return elementwise(machine, element, operands, dtype, on_cpu, out)


_declare("addcmul", divides=False, tags=_TRAITS | Tag.MONOTONE)
_declare("addcdiv", divides=True, tags=_TRAITS)
