"""Defects of losses and norms, which show with an operand or an output of an unusual form."""

import math
from collections.abc import Sequence

from zerodim.conformance.known.registry import LOW, SHARED_AS_INTERPRETED, Deviation
from zerodim.reference.allowed import NOT_FINITE, Element, one_of
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas.functions import exp
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.losses import MEAN
from zerodim.reference.formulas.values import bounded
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import rows_of
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import NUMBERS, UINT8, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor

CONTIGUOUS_OUTPUT = Deviation(
    "loss-wants-a-contiguous-output",
    "The gradients of nll_loss2d and multi_margin_loss refuse an output that is not contiguous",
    "An output of the right shape may have any strides. The other losses take it.",
    "x, label, out = torch.ones(3), torch.tensor(1), torch.ones(6)[::2]\n"
    "torch.ops.aten.multi_margin_loss_backward(x[0], x, label, 1, 1, grad_input=out)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _has_strided_output(machine: Machine, call: BoundCall, *others: object) -> bool:
    output = others[-1]
    assert isinstance(output, Output)
    names = "multi_margin_loss_backward", "nll_loss2d_backward"
    if call.operator.name not in names or output.tensor is None:
        return False
    return not layout.is_contiguous(output.tensor.shape, output.tensor.strides)


CONTIGUOUS_OUTPUT.refuses(delivered, Cause.ARGUMENT, _has_strided_output)

UNSIGNED_TARGET = Deviation(
    "soft-margin-negates-an-unsigned-target",
    "The gradient of soft_margin_loss is wrong for a uint8 target",
    "The loss itself is right. The gradient negates the target in its own dtype, so 1 becomes 255.",
    "x, target = torch.tensor([0.5]), torch.tensor([1], dtype=torch.uint8)\n"
    "torch.ops.aten.soft_margin_loss_backward(x, x, target, 0)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _has_unsigned_target(machine: Machine, call: BoundCall, dtype: DType, *others: object) -> bool:
    is_named = call.operator.name == "soft_margin_loss_backward"
    return is_named and call.tensors["target"].dtype is UINT8 and dtype.is_float


@UNSIGNED_TARGET.swaps(delivered, _has_unsigned_target)
def _with_a_wrapped_sign(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: layout.Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    count = call.tensors["self"].numel if call.arguments["reduction"] == MEAN else 1
    wrong = []
    for row in rows_of(machine, call):
        gradient, x, target = (Interval.rounded(number.real, dtype.form) for number in row)
        z = exp(x * (-int(row[2].real) % 256))
        wrong.append(-target * z / (z + 1) * gradient / count)
    found = [bounded(interval, dtype.form) for interval in wrong]
    predicted = [NOT_FINITE if element is None else element for element in found]
    return delivered.right(machine, call, dtype, shape, predicted, output)


ZERO_DIM_NORM = Deviation(
    "zero-dim-norm-leaves-the-range",
    "The norm of a zero-dim tensor along a dimension overflows or underflows",
    "It is the magnitude, as it is for shape (1,) and without `dim`. Only those skip the power.",
    "torch.linalg.vector_norm(torch.tensor(1e30), 2, 0)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _by_the_power(machine: Machine, call: BoundCall, *others: object) -> list[Element]:
    """What the root of the power is, if that has left the range of normal numbers."""
    input, order = call.tensors.get("self"), call.arguments.get("p", call.arguments.get("ord", 2))
    is_norm = call.operator.name in ("norm", "linalg_norm", "linalg_vector_norm")
    if not (is_norm and input and not input.shape and call.arguments.get("dim") not in (None, [])):
        return []
    order = order.real if isinstance(order, NUMBERS) else 2
    if not (input.dtype.is_inexact and order):
        return []
    form = working(input.dtype.form)
    power = round_to(ieee.power(float(abs(memory.item(machine, input))), float(order)), form)
    if form.smallest_normal <= power <= form.largest:
        return []
    root = ieee.power(power, 1 / order)
    return [
        near(root, 4 * input.dtype.form.epsilon * root, input.dtype.real)
        if 0 < root < math.inf
        else root
    ]


@ZERO_DIM_NORM.swaps(as_plainly, _by_the_power)
def _through_the_power(
    machine: Machine, call: BoundCall, given: Witnessed, dtype: DType
) -> Element:
    return one_of(_by_the_power(machine, call))
