"""Operations that ExecuTorch's passes and kernels compute in another way than eager."""

import math
from collections.abc import Sequence
from functools import partial

from zerodim.conformance.known.decompositions import given_number
from zerodim.conformance.known.lowered_arithmetic import as_integer
from zerodim.conformance.known.onnx_constants import is_a_given_float, through_float32
from zerodim.conformance.known.programs import Rewritten, amends, name_of, rewrites
from zerodim.conformance.known.registry import HIGH, LOW, MEDIUM, OLDEST_OF_LAYERS, Deviation
from zerodim.reference.allowed import Element, identical, sample, within
from zerodim.reference.arithmetic.accumulation import combined
from zerodim.reference.arithmetic.formulas import Term
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.arithmetic.quotients import floor_divide, remainder, trunc_divide, truncated
from zerodim.reference.case import (
    Argument,
    Step,
    Symbol,
    TensorInput,
    rewrite_step,
    tensors_of,
)
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, FLOAT64, INT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import SINGLE
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import common_dtype
from zerodim.reference.semantics.promotion import dtype_of_number, promote_types
from zerodim.reference.signature import Output
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Tensor, expect_tensor, tensors_among, unwrapped

_of_executorch = partial(Deviation, targets=("executorch",), tried_from=OLDEST_OF_LAYERS)
_OF_TWO_TENSORS = ("add", "sub", "mul", "div")
"""Those whose overload for a number is replaced."""

NONZERO_TRANSPOSED = _of_executorch(
    "executorch-nonzero-is-transposed",
    "ExecuTorch's nonzero has its indices in the wrong order",
    "The result is planned in column order and written in row order.",
    "x = torch.tensor([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])  # input\nx.nonzero()",
    severity=HIGH,
)


@amends(NONZERO_TRANSPOSED, "nonzero")
def _in_column_order(machine: Machine, steps: list[Step]) -> None:
    result = machine.variables[-1]
    if name_of(steps[-1]) == "nonzero" and type(result) is Tensor and len(result.shape) == 2:
        transposed = result.restride(result.shape[::-1], result.strides[::-1])
        memory.store(machine, transposed, transposed.offsets, memory.read(machine, result))


REPEATS_ITS_SOURCE = _of_executorch(
    "executorch-scatter-add-of-zero-dim",
    "ExecuTorch's scatter_add into a zero-dim tensor repeats the first element of its source",
    "It adds that element once for each index, and none of the others.",
    "x = torch.tensor(8)  # input\ny = torch.tensor([0, 0, 0])  # input\n"
    "z = torch.tensor([-7, 100, 5])  # input\nx.scatter_add_(0, y, z)",
    severity=MEDIUM,
)


@REPEATS_ITS_SOURCE.swaps(
    combined,
    lambda machine, *_: machine.operation == "scatter_add" and not machine.operands[0].shape,
)
def _with_the_first(
    machine: Machine, how: str, own: list[Number], values: list[Term], dtype: DType
) -> Element:
    return combined.right(machine, how, own, values[:1] * len(values), dtype)


SWAPS_OPERANDS = _of_executorch(
    "executorch-swaps-operands",
    "ExecuTorch moves a scalar on the left of add to the right",
    "`alpha` then multiplies the scalar, and not the tensor.",
    "x = torch.tensor([1.0, 2.0])  # input\ntorch.add(3, x, alpha=2)",
    severity=HIGH,
)


def _swapped(program: Rewritten, step: Step) -> Step | None:
    if name_of(step) != "add" or "alpha" not in dict(step.kwargs):
        return None
    left = program.given_for(step.args[0])
    is_scalar = program.is_number(left) or (type(left) is TensorInput and not left.shape)
    return step._replace(args=step.args[::-1]) if is_scalar else None


rewrites(SWAPS_OPERANDS, _swapped)

ROUNDS_THE_DIVISOR = _of_executorch(
    "executorch-rounds-the-divisor",
    "ExecuTorch rounds the number in a floor division",
    "It becomes a float32 tensor, and is then rounded to a narrower dividend's dtype. Eager keeps "
    "a double for float64, and a float32 for the 16-bit floats.",
    "x = torch.tensor([5.0], dtype=torch.float16)  # input\ntorch.floor_divide(x, 0.1)",
    severity=MEDIUM,
)


def _is_the_divisor(machine: Machine, number: Number, dtype: DType) -> bool:
    is_given = machine.operation == "floor_divide" and number is given_number(machine, 1)
    return is_given and type(machine.operands[0]) is Tensor and machine.operands[0].dtype.is_float


@ROUNDS_THE_DIVISOR.swaps(cast, _is_the_divisor)
def _through_float32(machine: Machine, number: Number, dtype: DType) -> Element:
    single = sample(cast.right(machine, number, FLOAT32))
    return cast.right(machine, single, expect_tensor(machine.operands[0]).dtype)


NUMBER_STAYS_WIDE = _of_executorch(
    "executorch-number-stays-wide",
    "ExecuTorch does not wrap an integer that the tensor's dtype cannot hold",
    "Comparisons, remainders and floor division use it as it is, where eager wraps it.",
    "x = torch.tensor([5], dtype=torch.uint8)  # input\ntorch.fmod(x, -3)",
    severity=MEDIUM,
)
_UNWRAPPED = (*COMPARISONS.values(), "fmod", "remainder", "floor_divide")


def _in_int64(program: Rewritten, step: Step) -> Step | None:
    are_numbers = [program.is_number(argument) for argument in step.args]
    if name_of(step) not in _UNWRAPPED or are_numbers != [False, True]:
        return None
    dtypes = {DTYPES[given.dtype] for given in tensors_of(program.case)}
    if not dtypes or not all(dtype.is_integer for dtype in dtypes):
        return None
    wide = program.add(Step(".to()", (step.args[0], Symbol("int64"))))
    return Step(f"torch.{name_of(step)}", (wide, step.args[1]))


rewrites(NUMBER_STAYS_WIDE, _in_int64)

DROPS_THE_SIGN = _of_executorch(
    "executorch-drops-the-sign-of-zero",
    "ExecuTorch writes 0.0 for the scalar -0.0",
    "Eager keeps the sign, which decides that of a later product or quotient.",
    "x = torch.tensor([1.0, 1.0])  # input\nx.fill_(-0.0)",
    severity=LOW,
)


def _with_plain_zeros(program: Rewritten, step: Step) -> Step | None:
    """An operand of arithmetic is stored as a tensor, with its sign."""

    def stored(leaf: Argument) -> Argument:
        number = unwrapped(program.given_for(leaf))
        return 0.0 if type(number) is float and identical(number, -0.0) else leaf

    plain = step if name_of(step) in _OF_TWO_TENSORS else rewrite_step(step, stored)
    return plain if repr(plain) != repr(step) else None


rewrites(DROPS_THE_SIGN, _with_plain_zeros)

NUMBER_AS_A_TENSOR = _of_executorch(
    "executorch-number-becomes-a-tensor",
    "In ExecuTorch, a number in arithmetic becomes a float32 or int64 tensor",
    "A float is rounded before it meets a float64 tensor, and a narrower zero-dim tensor is "
    "promoted, so that an int8 100 plus 100 is 200.",
    "x = torch.tensor([5.0], dtype=torch.float64)  # input\nx + 0.1",
    severity=HIGH,
)
NUMBER_AS_A_TENSOR.swaps(
    cast,
    lambda machine, *others: (
        machine.operation in (*_OF_TWO_TENSORS, "addcmul", "addcdiv")
        and is_a_given_float(machine, *others)
    ),
)(through_float32)


def _meets_a_zero_dim(machine: Machine, values: Sequence[Tensor | Number], _: Output) -> bool:
    tensors = tensors_among(values)
    return machine.operation in _OF_TWO_TENSORS and len(tensors) == 1 and not tensors[0].shape


@NUMBER_AS_A_TENSOR.swaps(common_dtype, _meets_a_zero_dim)
def _of_two_zero_dims(machine: Machine, values: Sequence[Tensor | Number], _: Output) -> DType:
    dtypes = [x.dtype if isinstance(x, Tensor) else dtype_of_number(machine, x) for x in values]
    return promote_types(machine, *dtypes)


def _with_rounded_terms(_: Rewritten, step: Step) -> Step | None:
    """The function multiplies by `alpha` and adds `k`."""
    options = tuple(
        (
            name,
            round_to(value, SINGLE) if name in ("alpha", "k") and type(value) is float else value,
        )
        for name, value in step.kwargs
    )
    return step._replace(kwargs=options) if step.call == "F.local_response_norm" else None


rewrites(NUMBER_AS_A_TENSOR, _with_rounded_terms)

FLOOR_DIVIDES_ZEROS = _of_executorch(
    "executorch-floor-divides-zeros",
    "ExecuTorch's floor division of floats has no care for zeros",
    "A zero quotient has the divisor's sign, and a zero divisor gives an infinity with the "
    "dividend's sign, even for 0 // 0.",
    "x = torch.tensor([-0.0])  # input\nx // 1",
    severity=LOW,
)


def _divides_a_zero(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return dtype.is_float and left == 0 and abs(right) > 0


@FLOOR_DIVIDES_ZEROS.swaps(floor_divide, _divides_a_zero)
def _with_the_divisors_sign(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    return math.copysign(0, right)


QUOTIENT_NOT_WHOLE = _of_executorch(
    "executorch-floor-quotient-is-not-whole",
    "ExecuTorch's floor division of floats can give a fraction",
    "It computes (x - fmod(x, y)) / y, and does not round that to a whole number.",
    "x = torch.tensor([44.0], dtype=torch.float64)  # input\n"
    "y = torch.tensor([0.1], dtype=torch.float64)  # input\nx // y",
    severity=MEDIUM,
)


def _of_ordinary_floats(_: Machine, left: float, right: float, dtype: DType) -> bool:
    return dtype.is_float and all(0 < abs(number) < math.inf for number in (left, right))


@QUOTIENT_NOT_WHOLE.swaps(floor_divide, _of_ordinary_floats)
def _unrounded(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    form, rest = working(dtype.form), math.fmod(left, right)
    quotient = round_to(ieee.divide(round_to(left - rest, form), right), form)
    is_below = rest and (rest < 0) != (right < 0)
    return round_to(round_to(quotient - 1, form) if is_below else quotient, dtype.form)


QUOTIENT_THROUGH_DOUBLE = _of_executorch(
    "executorch-quotient-through-double",
    "ExecuTorch takes a truncated quotient of integers through a double",
    "One beyond 2**53 loses its last digits.",
    'x = torch.tensor([2**63 - 1])  # input\ntorch.div(x, 3, rounding_mode="trunc")',
    severity=MEDIUM,
)


@QUOTIENT_THROUGH_DOUBLE.swaps(trunc_divide, lambda _, left, right, dtype: dtype is INT64)
def _as_a_double(machine: Machine, left: int, right: int, dtype: DType) -> Element:
    return as_integer(float(truncated(left, right)), dtype)


REMAINDER_IN_FLOAT32 = _of_executorch(
    "executorch-remainder-in-float32",
    "ExecuTorch keeps a float64 remainder in a float32",
    "It has only the digits of a float32, and can reach the divisor or have the wrong sign.",
    "x = torch.tensor([5.0], dtype=torch.float64)  # input\n"
    "y = torch.tensor([0.1], dtype=torch.float64)  # input\nx % y",
    severity=MEDIUM,
)


@REMAINDER_IN_FLOAT32.swaps(remainder, lambda _, left, right, dtype: dtype is FLOAT64)
def _in_a_float(machine: Machine, left: float, right: float, dtype: DType) -> Element:
    rest = round_to(ieee.fmod(left, right), SINGLE)
    return round_to(rest + right, SINGLE) if rest and (left < 0) != (right < 0) else rest


SUMS_IN_FLOAT32 = _of_executorch(
    "executorch-sums-doubles-in-float32",
    "ExecuTorch sums a float64 or int64 tensor along a dimension in float32",
    "The sum keeps only the digits of a float32, and so does a loss that is made from one.",
    "x = torch.tensor([0.1], dtype=torch.float64)  # input\nx.sum(0)",
    severity=MEDIUM,
)
_LOSS = "multilabel_soft_margin_loss"
_WIDE = (FLOAT64, INT64)


@amends(SUMS_IN_FLOAT32, "sum", _LOSS)
def _with_fewer_digits(machine: Machine, steps: list[Step]) -> None:
    name, result = name_of(steps[-1]), machine.variables[-1]
    if name not in ("sum", _LOSS) or type(result) is not Tensor or result.dtype not in _WIDE:
        return
    sums = [sample(element).real for element in memory.expected(machine, result)]
    if result.dtype is INT64:
        elements = [as_integer(round_to(total, SINGLE), INT64) for total in sums]
    elif name == "sum":
        elements = [cast.right(machine, total, FLOAT32) for total in sums]
    else:
        # Each term is rounded, and none is negative.
        error = expect_tensor(machine.operands[0]).numel * FLOAT32.form.epsilon
        elements = [within(*sorted((x * (1 - error), x * (1 + error)))) for x in sums]
    memory.store(machine, result, result.offsets, elements)
