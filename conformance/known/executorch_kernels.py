"""Operations that ExecuTorch's passes and kernels compute in another way than eager."""

import math
from functools import partial

from zerodim.conformance.known.decompositions import given_number
from zerodim.conformance.known.programs import Rewritten, amends, name_of, rewrites
from zerodim.conformance.known.registry import HIGH, LOW, MEDIUM, OLDEST_OF_LAYERS, Deviation
from zerodim.reference.allowed import Element, identical, sample, within
from zerodim.reference.arithmetic.accumulation import combined
from zerodim.reference.arithmetic.formulas import Term
from zerodim.reference.arithmetic.quotients import floor_divide
from zerodim.reference.case import Step, Symbol, tensors_of
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, FLOAT64, DType, Number
from zerodim.reference.operations.fills import fill_element
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Tensor, expect_tensor

_of_executorch = partial(Deviation, targets=("executorch",), tried_from=OLDEST_OF_LAYERS)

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
    "ExecuTorch moves a number on the left of add to the right",
    "`alpha` then multiplies the number, and not the tensor.",
    "x = torch.tensor([1.0, 2.0])  # input\ntorch.add(3, x, alpha=2)",
    severity=HIGH,
)


def _swapped(program: Rewritten, step: Step) -> Step | None:
    is_scaled_sum = name_of(step) == "add" and "alpha" in dict(step.kwargs)
    if is_scaled_sum and program.is_number(step.args[0]):
        return step._replace(args=step.args[::-1])
    return None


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


@DROPS_THE_SIGN.swaps(fill_element, lambda _, number, tensor: identical(number, -0.0))
def _plain_zero(machine: Machine, number: Number, tensor: Tensor) -> Element:
    return fill_element.right(machine, 0.0, tensor)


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


SUMS_IN_FLOAT32 = _of_executorch(
    "executorch-sums-doubles-in-float32",
    "ExecuTorch sums a float64 tensor along a dimension in float32",
    "The sum keeps only the digits of a float32, and so does a loss that is made from one.",
    "x = torch.tensor([0.1], dtype=torch.float64)  # input\nx.sum(0)",
    severity=MEDIUM,
)
_LOSS = "multilabel_soft_margin_loss"


@amends(SUMS_IN_FLOAT32, "sum", _LOSS)
def _with_fewer_digits(machine: Machine, steps: list[Step]) -> None:
    name, result = name_of(steps[-1]), machine.variables[-1]
    if name not in ("sum", _LOSS) or type(result) is not Tensor or result.dtype is not FLOAT64:
        return
    sums = [sample(element).real for element in memory.expected(machine, result)]
    if name == "sum":
        elements = [cast.right(machine, total, FLOAT32) for total in sums]
    else:
        # Each term is rounded, and none is negative.
        error = expect_tensor(machine.operands[0]).numel * FLOAT32.form.epsilon
        elements = [within(*sorted((x * (1 - error), x * (1 + error)))) for x in sums]
    memory.store(machine, result, result.offsets, elements)
