"""Defects of vmap's batching rules."""

import math
from collections.abc import Sequence
from functools import partial

from zerodim.conformance.known.arithmetic import in_the_common_dtype
from zerodim.conformance.known.decompositions import computed_in, given_number
from zerodim.conformance.known.registry import HIGH, LOW, MEDIUM, OLDEST_OF_LAYERS, Deviation
from zerodim.reference.allowed import ANYTHING, Element, one_of
from zerodim.reference.arithmetic.binary import read_as
from zerodim.reference.laws import witnesses
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import INT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.products import Pairs, scaled_sum
from zerodim.reference.operations.spacings import evenly, powers
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import cast_allowed, near
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import common_dtype
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, tensors_among

_of_vmap = partial(Deviation, targets=("vmap",), tried_from=OLDEST_OF_LAYERS)

SCALAR_CONVERTED = _of_vmap(
    "batched-scalar-converted",
    "Under vmap, a scalar factor or divisor is converted to the tensor's dtype",
    "Eager reads it in a wider one. So 300 / int8(5) gives 8.8.",
    "x = torch.tensor(0.001, dtype=torch.float16)\ntorch.mul(x, 100000.0)",
    severity=HIGH,
)


SCALAR_CONVERTED.swaps(
    read_as, lambda machine, *_: machine.operation in ("mul", "div", "floor_divide")
)(in_the_common_dtype)


def _tensors(machine: Machine) -> list[Tensor]:
    return tensors_among(machine.operands)


def _divides_an_integer(machine: Machine, number: Number, dtype: DType) -> bool:
    is_given = any(number is given_number(machine, position) for position in (0, 1))
    if machine.operation != "div" or type(number) is not int or not is_given:
        return False
    return any(
        tensor.dtype.is_integer and not tensor.shape and tensor.dtype.wrap(number) != number
        for tensor in _tensors(machine)[:1]
    )


@SCALAR_CONVERTED.swaps(cast, _divides_an_integer)
def _wrapped_first(machine: Machine, number: int, dtype: DType) -> Element:
    return cast.right(machine, _tensors(machine)[0].dtype.wrap(number), dtype)


ENDS_KEEP_THEIR_DTYPE = _of_vmap(
    "batched-ends-keep-their-dtype",
    "Under vmap, linspace and logspace take their step in the dtype of their ends",
    "It rounds or wraps there, or has no kernel.",
    "x = torch.tensor(2048.0, dtype=torch.bfloat16)\ntorch.linspace(4, x, 5, dtype=torch.int64)",
    severity=MEDIUM,
)


def _has_a_tensor_end(
    machine: Machine, start: Number, end: Number, count: int, dtype: DType
) -> bool:
    is_finite = math.isfinite(count * (end - start).real)
    return bool(_tensors(machine)) and not dtype.is_complex and is_finite


@ENDS_KEEP_THEIR_DTYPE.swaps(evenly, _has_a_tensor_end)
def _in_the_dtype_of_the_ends(
    machine: Machine, start: Number, end: Number, count: int, dtype: DType
) -> list[Element]:
    own = min((tensor.dtype for tensor in _tensors(machine)), key=lambda held: held.size)
    first, last = (as_scalar(machine, given) for given in machine.operands[:2])
    distance = last - first
    gap = own.wrap(distance) if own.is_integer and type(distance) is int else end - start
    multiples = [at * gap.real for at in range(count)]
    if dtype.is_integer and type(gap) is int:
        multiples = [INT64.wrap(int(multiple)) for multiple in multiples]
    points = [start.real + multiple / max(count - 1, 1) for multiple in multiples]
    return computed_in((own if own.is_inexact else machine.default_dtype).form, points, dtype)


def _complex_ends(machine: Machine) -> list[DType]:
    return [tensor.dtype for tensor in _tensors(machine) if tensor.dtype.is_complex]


@ENDS_KEEP_THEIR_DTYPE.swaps(
    powers,
    lambda machine, start, end, count, dtype, base: dtype.is_float and _complex_ends(machine),
)
def _as_complex_powers(
    machine: Machine, start: Number, end: Number, count: int, dtype: DType, base: float
) -> list[Element]:
    points = powers.right(machine, start, end, count, _complex_ends(machine)[0], base)
    if ANYTHING in points:
        return powers.right(machine, start, end, count, dtype, base)
    return [cast_allowed(machine, point, dtype) for point in points]


SCALES_PROMOTE = _of_vmap(
    "batched-scalar-promotes",
    "Under vmap, `alpha`, `beta` or an end of a range promotes the result",
    "The batching rule computes with them as with operands. Eager converts them to the dtype.",
    "x = torch.tensor([[3]])\ny = torch.tensor([[2]])\nz = torch.tensor([[1]])\n"
    "torch.addmm(x, y, z, beta=2.5)",
    severity=MEDIUM,
)


@SCALES_PROMOTE.swaps(
    common_dtype, lambda machine, *_: machine.operation in ("addmm", "addmv", "addbmm", "baddbmm")
)
def _with_the_scales(machine: Machine, values: Sequence[Tensor | Number], output: Output) -> DType:
    scales = (scale for scale in machine.operands[3:] if scale is not output.tensor)
    return result_type(machine, [*values, *(as_scalar(machine, scale) for scale in scales)])


def _wrapped_addends(
    machine: Machine, addend: Number, pairs: Pairs, beta: Number | None, alpha: Number, dtype: DType
) -> set[int]:
    """A whole `beta` scales an integer, which may wrap, before `alpha` promotes it."""
    first = machine.operands[0]
    if not (dtype.is_float and type(first) is Tensor and first.dtype.is_integer):
        return set()
    if beta is None or not float(beta.real).is_integer():
        return set()
    sources = (int(x.real) for x in memory.read(machine, first))
    scaled = (int(beta.real) * x for x in sources if round_to(x, dtype.form) == addend)
    return {first.dtype.wrap(x) for x in scaled if first.dtype.wrap(x) != x}


@SCALES_PROMOTE.swaps(scaled_sum, _wrapped_addends)
def _scaled_as_an_integer(
    machine: Machine, addend: Number, pairs: Pairs, beta: Number | None, alpha: Number, dtype: DType
) -> Element:
    wrapped = sorted(_wrapped_addends(machine, addend, pairs, beta, alpha, dtype))
    terms = [(addend, beta), *((round_to(x, dtype.form), 1.0) for x in wrapped)]
    return one_of(scaled_sum.right(machine, x, pairs, scale, alpha, dtype) for x, scale in terms)


NOT_LINED_UP = _of_vmap(
    "batched-operands-not-broadcast",
    "Under vmap, the batch of one operand is lined up with a dimension of another",
    "That mixes the lanes where the sizes happen to agree. Elsewhere the rule raises, or indexes a "
    "dimension that the operand lacks.",
    "x = torch.tensor([9.0, 5.0, 7.0, 3.0])[1:]  # input\ny = torch.tensor(2.0)  # input\n"
    "torch.ops.aten.mse_loss(x, y)",
    severity=LOW,
)
_LANES = 3


def _is_as_long_as_the_batch(_: Machine, call: BoundCall, given: Number, dtype: DType) -> bool:
    shapes = sorted(tensor.shape for tensor in call.tensors.values())
    is_mean = call.operator.name == "mse_loss" and call.arguments.get("reduction", 1) == 1
    return is_mean and dtype.is_float and shapes == [(), (_LANES,)]


@NOT_LINED_UP.swaps(as_plainly, _is_as_long_as_the_batch)
def _against_every_lane(
    machine: Machine, call: BoundCall, given: witnesses.Witnessed, dtype: DType
) -> Element:
    """The target fills the other two lanes with ones."""
    (own,), row = sorted((memory.read_reals(machine, x) for x in call.tensors.values()), key=len)
    mean = sum((x - y) * (x - y) for x, y in zip(row, (1, own, 1), strict=True)) / _LANES
    return near(mean, 0, dtype, places=witnesses.EPSILONS) if math.isfinite(mean) else given


FACTOR_PROMOTES = _of_vmap(
    "batched-factor-promotes",
    "Under vmap, a zero-dim operand of addcmul or addcdiv promotes as if it had dimensions",
    "Eager keeps the dtype of the operands that have dimensions.",
    "x = torch.tensor(0.5, dtype=torch.float64)  # input\n"
    "y = torch.tensor([2.0])  # input\n"
    "torch.addcmul(x, y, y)",
    severity=MEDIUM,
)


@FACTOR_PROMOTES.swaps(common_dtype, lambda machine, *_: machine.operation.startswith("addc"))
def _as_if_of_one_rank(machine: Machine, values: Sequence[Tensor], output: Output) -> DType:
    return result_type(machine, [value.restride((), (), 0) for value in values])


LANES_MIXED = _of_vmap(
    "batched-loss-mixes-its-lanes",
    "Under vmap, the gradient of binary_cross_entropy takes a zero-dim operand from other lanes",
    "Its batch meets the input's last dimension, if they have one size. Otherwise the call raises.",
    "x = torch.tensor(1.0)  # input\n"
    "y = torch.tensor([0.5, 0.25, 0.125, 0.5, 0.25, 0.125]).view(2, 3)  # input\n"
    "z = torch.tensor(0.75)  # input\n"
    "torch.ops.aten.binary_cross_entropy_backward.default(x, y, z, None, 1)",
    undefined=True,
    severity=MEDIUM,
)


def _meets_the_batch(machine: Machine, call: BoundCall, *others: object) -> bool:
    """What the other lanes hold is not part of the case."""
    if call.operator.name != "binary_cross_entropy_backward":
        return False
    return not call.tensors["target"].shape and call.tensors["self"].numel > 1


LANES_MIXED.gives(as_plainly, ANYTHING, _meets_the_batch)
