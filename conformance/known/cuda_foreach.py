"""Defects of the fast path that `_foreach_` operators have on CUDA."""

import cmath
import math

from zerodim.conformance.known.registry import (
    CUDA_AS_INTERPRETED,
    CUDA_AS_RUN,
    LOW,
    MEDIUM,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, sample
from zerodim.reference.arithmetic.binary import Binary, prepare, run
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, INT64, NUMBERS, STANDARD, DType, Number
from zerodim.reference.operations.powers import power_by_number
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.lists import for_member
from zerodim.reference.operators.op import Apply
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import checked
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Keywords, Tensor, Value, expect_tensor

POWERS_UNPROMOTED = Deviation(
    "cuda-foreach-pow-keeps-the-dtype",
    "On CUDA, _foreach_pow of a number and a list converts the number to the list's dtype",
    "torch.pow promotes, so 0.5 to an integer power is a float. The fast path looks only at the "
    "tensors.",
    "torch._foreach_pow(0.5, [torch.tensor([2])])",
    searched=True,
    site=CUDA_AS_RUN,
    severity=MEDIUM,
)


@POWERS_UNPROMOTED.swaps(
    for_member,
    lambda machine, apply, row, _: machine.operation == "pow" and type(row[0]) is not Tensor,
)
def _in_the_lists_dtype(machine: Machine, apply: Apply, row: list[Value], _: Keywords) -> Value:
    base, exponent = row[0], expect_tensor(row[1])
    assert isinstance(base, NUMBERS)
    if exponent.dtype.is_bool or exponent.dtype not in STANDARD:
        raise Refusal(for_member, Cause.UNSUPPORTED, "the fast path has no such kernel")
    return apply(machine, sample(checked(machine, base, widened(exponent.dtype))), exponent)


LIST_SCALAR_CHECKED = Deviation(
    "cuda-foreach-checks-its-number",
    "On CUDA, _foreach_add and its kin refuse a number that the members' dtype cannot hold",
    "add, sub, mul and div take it, and so do the same lists where they miss the fast path. "
    "_foreach_div also refuses a number whose reciprocal does not fit.",
    "torch._foreach_sub([torch.tensor([5], dtype=torch.int16)], 2**24)",
    searched=True,
    site=CUDA_AS_RUN,
    severity=LOW,
)


@LIST_SCALAR_CHECKED.swaps(
    for_member,
    lambda machine, apply, row, _: (
        machine.operation in ("add", "sub", "mul", "div", "clamp", "maximum", "minimum")
        and isinstance(row[-1], NUMBERS)
    ),
)
def _checked_first(machine: Machine, apply: Apply, row: list[Value], options: Keywords) -> Value:
    number, dtype = row[-1], widened(expect_tensor(row[0]).dtype)
    assert isinstance(number, NUMBERS)
    if machine.operation == "div":
        # It multiplies by the reciprocal, for which it reads an integer as an int64.
        if type(number) is int:
            checked(machine, number, INT64)
        if number and dtype.is_inexact:
            checked(machine, 1 / number, dtype)
    checked(machine, number, dtype)
    return for_member.right(machine, apply, row, options)


HOST_SCALAR_AS_NUMBER = Deviation(
    "cuda-foreach-host-tensor-is-a-number",
    "On CUDA, _foreach_mul and its kin promote a zero-dim CPU tensor as a number",
    "They call item() on it. Beside a zero-dim member the operation itself heeds its dtype, and so "
    "does the same call on the CPU.",
    'x = torch.tensor(1.0, device="cuda")\n'
    'torch._foreach_div([x], torch.tensor(2.0, dtype=torch.float64, device="cpu"))',
    upstream(113688),
    site=CUDA_AS_RUN,
    severity=LOW,
)


def _has_host_scalar(machine: Machine, apply: Apply, row: list[Value], _: Keywords) -> bool:
    member, other = row[0], row[-1]
    return (
        machine.operation in ("add", "mul", "div")
        and type(member) is Tensor
        and type(other) is Tensor
        and (other.on_cpu and not other.shape and not member.on_cpu)
    )


@HOST_SCALAR_AS_NUMBER.swaps(for_member, _has_host_scalar)
def _as_a_number(machine: Machine, apply: Apply, row: list[Value], options: Keywords) -> Value:
    return for_member(machine, apply, [row[0], as_scalar(machine, row[1])], options)


HOST_SCALAR_REFUSED = Deviation(
    "cuda-foreach-add-refuses-host-tensor",
    "On CUDA, _foreach_add with `alpha` refuses a zero-dim CPU tensor of the members' dtype",
    "add takes it, and so does the same call without `alpha`, or with a tensor of another dtype.",
    'x = torch.tensor([5.0], device="cuda")\n'
    'torch._foreach_add([x], torch.tensor(1.0, device="cpu"), alpha=2)',
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _shared_scalar(machine: Machine, row: list[Value]) -> Tensor | None:
    """The one tensor for all members, if it has their dtype and so takes the fast path."""
    if len(machine.operands) < 2 or type(machine.operands[1]) is not Tensor:
        return None
    member, shared = row[:2]
    if type(member) is Tensor and type(shared) is Tensor and member.dtype is shared.dtype:
        return None if member.on_cpu else shared
    return None


def _adds_from_host(machine: Machine, apply: Apply, row: list[Value], options: Keywords) -> bool:
    is_by_tensor = bool(options) or machine.spelling.endswith(".Tensor")
    scalar = _shared_scalar(machine, row) if machine.operation == "add" and is_by_tensor else None
    return bool(scalar and scalar.on_cpu)


HOST_SCALAR_REFUSED.refuses(for_member, Cause.DEVICE, _adds_from_host)


TIMES_ONE = Deviation(
    "cuda-foreach-scales-its-tensor",
    "On CUDA, _foreach_mul and _foreach_div turn an infinite complex factor or divisor into NaN",
    "mul and div keep the infinity. The fast path first multiplies the tensor by 1 + 0j.",
    'torch._foreach_div([torch.tensor([5 + 0j])], torch.tensor(complex("inf")))',
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _by_infinity(machine: Machine, apply: Apply, row: list[Value], options: Keywords) -> bool:
    member, other = row[0], row[-1]
    if not (machine.operation in ("mul", "div") and type(member) is type(other) is Tensor):
        return False
    is_fast = other.dtype is member.dtype and other.shape in ((), member.shape) and not other.on_cpu
    is_complex = is_fast and other.dtype.is_complex
    return is_complex and not all(map(cmath.isfinite, memory.read(machine, other)))


@TIMES_ONE.swaps(for_member, _by_infinity)
def _times_one(machine: Machine, apply: Apply, row: list[Tensor], options: Keywords) -> Value:
    member, other = row
    scaled = [(1 + 0j) * element for element in memory.read(machine, other)]
    return apply(machine, member, memory.create(machine, other.dtype, other.shape, False, scaled))


NO_SHORTCUTS = Deviation(
    "cuda-foreach-pow-has-no-shortcuts",
    "On CUDA, _foreach_pow of complex tensors by the number 1 changes them",
    "pow gives the base itself. The fast path takes exp(log(base)), and so is also wrong for the "
    "number 0 wherever a tensor exponent is.",
    "torch._foreach_pow([torch.tensor([5 + 0j], dtype=torch.complex128)], 1)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _by_zero_or_one(machine: Machine, base: Number, exponent: Number, dtype: DType) -> bool:
    return "_foreach_" in machine.spelling and dtype.is_complex and exponent in (0, 1)


NO_SHORTCUTS.swaps(power_by_number, _by_zero_or_one)(power)


BOOL_DIFFERENCE = Deviation(
    "cuda-foreach-subtracts-bools",
    "On CUDA, _foreach_sub of two lists of bools answers if it is given a bool `alpha`",
    "Bools cannot be subtracted, and the same call without `alpha` says so.",
    "x = torch.tensor([True])\ntorch._foreach_sub([x], [x], alpha=True)",
    site=CUDA_AS_INTERPRETED,
    severity=LOW,
)


def _subtracts_bools(machine: Machine, apply: Apply, row: list[Value], options: Keywords) -> bool:
    of_bools = all(type(member) is Tensor and member.dtype is BOOL for member in row)
    return machine.operation == "sub" and of_bools and type(options.get("alpha")) is bool


@BOOL_DIFFERENCE.swaps(for_member, _subtracts_bools)
def _as_integers(machine: Machine, apply: Apply, row: list[Tensor], options: Keywords) -> Value:
    kernel = Binary(lambda _, left, right, dtype: left != (options["alpha"] and right), [BOOL])
    output = Output(row[0], in_place=True) if "_foreach_sub_" in machine.spelling else Output()
    return run(machine, kernel, prepare(machine, kernel, row[0], row[1], output))


LOWEST = Deviation(
    "cuda-foreach-max-of-minus-infinity",
    "On CUDA, _foreach_max of nothing but -inf gives the lowest finite number",
    "max gives -inf. The fast path starts from the lowest finite number.",
    'torch._foreach_max([torch.tensor([float("-inf")])])',
    site=CUDA_AS_INTERPRETED,
    severity=MEDIUM,
)


@LOWEST.swaps(
    as_plainly,
    lambda machine, call, given, _: (
        "_foreach_max" in machine.spelling and given.centre == -math.inf
    ),
)
def _lowest(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    return -dtype.form.largest
