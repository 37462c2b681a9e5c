"""Defects of the lazy device."""

import cmath
from collections import Counter
from collections.abc import Sequence
from functools import partial

from zerodim.conformance.known.compilers import (
    exceed_the_dtype,
    summed_over_repeats,
    wrapped_bounds,
)
from zerodim.conformance.known.decompositions import given_number
from zerodim.conformance.known.elements import also_gives
from zerodim.conformance.known.functions import by_formula
from zerodim.conformance.known.registry import LOW, MEDIUM, OLDEST_OF_LAYERS, Deviation, upstream
from zerodim.conformance.known.rewrites import overflows_as_complex
from zerodim.reference.allowed import NOT_FINITE, Element, Near, one_of, sample
from zerodim.reference.arithmetic import basic, quotients
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.laws.pointwise import ElementRow
from zerodim.reference.laws.witnesses import size_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import COMPLEX128, FLOAT64, INT64, DType, Number
from zerodim.reference.operations.assignment import assigned_element
from zerodim.reference.operations.choosing import scalar_bounds
from zerodim.reference.operations.fills import fill_element, write, zero
from zerodim.reference.operations.powers import power_by_number
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Implemented
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import cast, is_narrow_float
from zerodim.reference.semantics.elementwise import common_dtype, converted
from zerodim.reference.semantics.indexing import Selector, select
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.signature import Output
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Tensor, expect_tensor, flattened, tensors_among

_of_lazy = partial(Deviation, targets=("lazy",), tried_from=OLDEST_OF_LAYERS)

NUMBER_AS_TENSOR = _of_lazy(
    "lazy-number-becomes-a-tensor",
    "The lazy device turns a number into a zero-dim tensor of 64 bits",
    "So an operation computes in another dtype than the common one, and a number from 2**63 up is "
    "a uint64 that cannot be promoted.",
    "x = torch.tensor(5, dtype=torch.int8)\ntorch.gt(x, 2**24)",
    severity=MEDIUM,
)
_ARITHMETIC = ("add", "sub", "rsub", "mul", "div", "remainder")
_DIVISIONS = (quotients.trunc_divide, quotients.floor_divide, quotients.remainder)
_HOLDERS = {int: INT64, float: FLOAT64, complex: COMPLEX128}


def _as_tensors(values: Sequence[Tensor | Number]) -> list[Tensor | Number]:
    return [Tensor(_HOLDERS[type(x)], 0, (), ()) if type(x) in _HOLDERS else x for x in values]


@NUMBER_AS_TENSOR.swaps(common_dtype, lambda machine, *_: machine.operation in COMPARISONS.values())
def _compared_with_a_tensor(
    machine: Machine, values: Sequence[Tensor | Number], output: Output
) -> DType:
    return result_type(machine, _as_tensors(values))


def _is_a_real_operand(machine: Machine, number: Number, dtype: DType) -> bool:
    is_given = any(number is given_number(machine, position) for position in (0, 1))
    if "_foreach_" in machine.spelling:
        is_given = any(number is item for item in flattened(machine.operands[1:2]))
    is_held = type(number) is int if dtype.is_integer else dtype.is_float and not number.imag
    return is_given and is_held and machine.operation in _ARITHMETIC


@NUMBER_AS_TENSOR.swaps(cast, _is_a_real_operand)
def _in_64_bits(machine: Machine, number: Number, dtype: DType) -> Element:
    return cast.right(machine, number, INT64 if dtype.is_integer else FLOAT64)


def _divides_in_int64(division: Implemented[..., Element]) -> None:
    @NUMBER_AS_TENSOR.swaps(division, lambda _, left, right, dtype: dtype.is_integer)
    def twin(machine: Machine, left: int, right: int, dtype: DType) -> Element:
        return cast_allowed(machine, division.right(machine, left, right, INT64), dtype)


for _division in _DIVISIONS:
    _divides_in_int64(_division)


def _has_integers_and_a_float(machine: Machine) -> bool:
    """Such a call computes in float64, where eager computes in the default dtype."""
    given = list(flattened(machine.operands[:2]))
    tensors = tensors_among(given)
    numbers = [given_number(machine, 0), given_number(machine, 1)]
    return (
        machine.operation in _ARITHMETIC
        and float in map(type, given if "_foreach_" in machine.spelling else numbers)
        and any(tensor.dtype.is_integer or tensor.dtype.is_bool for tensor in tensors)
    )


NUMBER_AS_TENSOR.gives(
    common_dtype,
    FLOAT64,
    lambda machine, _, output: (
        _has_integers_and_a_float(machine) and output.tensor and output.tensor.dtype is FLOAT64
    ),
)


@NUMBER_AS_TENSOR.swaps(converted, lambda machine, *_: _has_integers_and_a_float(machine))
def _read_in_float64(machine: Machine, tensor: Tensor, dtype: DType, shape: Shape) -> list[Element]:
    return converted.right(machine, tensor, FLOAT64, shape)


def _computes_in_float64(kernel: Implemented[..., Element]) -> None:
    @NUMBER_AS_TENSOR.swaps(kernel, lambda machine, *_: _has_integers_and_a_float(machine))
    def twin(machine: Machine, left: float, right: float, dtype: DType, *alpha: float) -> Element:
        return cast_allowed(machine, kernel.right(machine, left, right, FLOAT64, *alpha), dtype)


for _kernel in (basic.add, basic.multiply, basic.divide, *_DIVISIONS):
    _computes_in_float64(_kernel)


POWER_OF_TENSORS = _of_lazy(
    "lazy-power-of-two-tensors",
    "A lazy complex power by a number takes the kernel for two tensors",
    "That rounds even a first power, and differs at zero.",
    "x = torch.tensor(100000 + 1j)\nx.pow_(1)",
    severity=LOW,
)


POWER_OF_TENSORS.swaps(power_by_number, lambda _, base, exponent, dtype: dtype.is_complex)(power)


EXPAND_UNDONE = _of_lazy(
    "lazy-expand-undone",
    "A lazy write through an expanded view subtracts the old value once for each repeat",
    "That leaves a wrong value, and bool does not allow it.",
    "x = torch.ones(1)\nx.expand(2).zero_()",
    upstream(197448),
    severity=MEDIUM,
)


@EXPAND_UNDONE.swaps(zero, lambda _, tensor: tensor.is_expanded and tensor.dtype.is_numeric)
def _summed_over_repeats(machine: Machine, tensor: Tensor) -> Tensor:
    summed = summed_over_repeats(machine, 0, tensor)
    if overflows_as_complex(machine, 0, tensor):
        summed = one_of((summed, NOT_FINITE))
    write(machine, tensor, tensor.footprint, summed)
    return tensor


def _assigns_to_expanded(machine: Machine, *_: object) -> bool:
    tensor = expect_tensor(machine.operands[0])
    return tensor.is_expanded and tensor.dtype.is_numeric


@EXPAND_UNDONE.swaps(assigned_element, _assigns_to_expanded)
def _summed_over_selected(
    machine: Machine, number: Number, view: Tensor, selectors: list[Selector]
) -> Element:
    tensor = expect_tensor(machine.operands[0])
    new = sample(assigned_element.right(machine, number, view, selectors))
    counts = Counter(select(machine, view, selectors)[1] if selectors else view.offsets)

    def rounded(value: Number) -> Number:
        return sample(cast(machine, value, view.dtype))

    totals: list[Element] = []
    for offset, old in dict(zip(tensor.offsets, memory.read(machine, tensor), strict=True)).items():
        total = rounded(old + rounded(counts[offset] * rounded(new - old)))
        summed = NOT_FINITE if view.dtype.is_complex and not cmath.isfinite(total) else total
        if counts[offset]:
            totals.append(summed)
        else:
            # An element that is not assigned is still subtracted from itself.
            memory.spread(machine, tensor, [offset], one_of((old, summed)))
    return one_of(totals or [new])


def _sums_inexactly(_: Machine, number: Number, tensor: Tensor) -> bool:
    is_wide = tensor.dtype.is_inexact and not is_narrow_float(tensor.dtype.real)
    return is_wide and tensor.is_expanded and tensor.numel > 4 * len(set(tensor.offsets))


@EXPAND_UNDONE.swaps(fill_element, _sums_inexactly)
def _rounded_at_each_repeat(machine: Machine, number: Number, tensor: Tensor) -> Element:
    new = sample(fill_element.right(machine, number, tensor))
    repeats, totals = tensor.numel // len(set(tensor.offsets)), list[Element]()
    for old in set(memory.read(machine, tensor)):
        change = repeats * (new - old)
        total = sample(cast(machine, old + change, tensor.dtype))
        error = (repeats * size_of(change) + size_of(old)) * tensor.dtype.form.epsilon
        totals.append(Near(total, error) if cmath.isfinite(total + error) else total)
    return one_of(totals)


BOUND_WRAPS = _of_lazy(
    "lazy-bound-wraps",
    "An integer bound of a lazy clamp wraps around to the tensor's dtype",
    "Eager raises, or ignores a bound that cannot bind.",
    "x = torch.tensor([0], dtype=torch.int16)\ntorch.clamp(x, max=35000)",
    severity=MEDIUM,
)


def _cannot_bind(machine: Machine, bounds: Sequence[float | None], dtype: DType) -> bool:
    if not exceed_the_dtype(machine, bounds, dtype):
        return False
    low, high = bounds
    return (low is None or low <= dtype.highest) and (high is None or high >= dtype.lowest)


BOUND_WRAPS.swaps(scalar_bounds, _cannot_bind)(wrapped_bounds)


SILU_STEPS = _of_lazy(
    "lazy-silu-gradient-in-float32",
    "The lazy gradient of silu takes its steps in the input's dtype, though the result is wider",
    "Eager promotes the input to the gradient's float64 first.",
    "x = torch.tensor(-0.7, dtype=torch.float64)\n"
    "torch.ops.aten.silu_backward(x, torch.tensor(0.3))",
    severity=LOW,
)


@also_gives(SILU_STEPS, ("silu_backward",))
def _in_the_inputs_dtype(
    call: BoundCall, row: ElementRow, true: float, dtype: DType
) -> list[Element] | None:
    own = call.tensors["self"].dtype
    if not (own.is_float and dtype.is_float and own.size < dtype.size):
        return None
    return by_formula("silu_backward", [number.real for number in row], dtype, own.form)
