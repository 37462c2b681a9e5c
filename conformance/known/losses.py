"""Defects of losses and norms, which show with an operand or an output of an unusual form."""

import math

from zerodim.conformance.known.registry import CPU_ONLY, LOW, SHARED_AS_INTERPRETED, Deviation
from zerodim.reference.allowed import Element, Near, one_of
from zerodim.reference.arithmetic.basic import wrapped_to
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.formulas.losses import MEAN, SUM
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import rows_of
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT16, INT64, NUMBERS, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.copies import to
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Value

CONTIGUOUS_OUTPUT = Deviation(
    "loss-wants-a-contiguous-output",
    "The gradients of nll_loss2d and of two margin losses refuse an output that is not contiguous",
    "An output of the right shape may have any strides. The other losses take it.",
    "x, label, out = torch.ones(3), torch.tensor(1), torch.ones(6)[::2]\n"
    "torch.ops.aten.multi_margin_loss_backward(x[0], x, label, 1, 1, grad_input=out)",
    tried_from=(2, 8),
    site=CPU_ONLY,
    severity=LOW,
)


def _has_strided_output(machine: Machine, call: BoundCall, *others: object) -> bool:
    output = others[-1]
    assert isinstance(output, Output)
    names = "multi_margin_loss_backward", "multilabel_margin_loss_backward", "nll_loss2d_backward"
    if call.operator.name not in names or output.tensor is None:
        return False
    return not layout.is_contiguous(output.tensor.shape, output.tensor.strides)


CONTIGUOUS_OUTPUT.refuses(delivered, Cause.ARGUMENT, _has_strided_output)

LIKE_THE_INPUT = Deviation(
    "loss-is-made-like-its-input",
    "Without an output, some losses refuse an input that the target broadcasts or promotes",
    "With `out=` the same call returns. Without it, the result is made in the input's own shape "
    "and dtype, and so cannot hold what the operands give together.",
    "x, target = torch.tensor(1), torch.ones(2)\n"
    "torch.ops.aten.huber_loss.out(x, target, 0, 0.5, out=torch.ones(2))",
    tried_from=(2, 8),
    site=CPU_ONLY,
    severity=LOW,
)
_MADE_LIKE_THE_INPUT = (
    *("huber_loss", "huber_loss_backward", "smooth_l1_loss_backward"),
    *("soft_margin_loss", "soft_margin_loss_backward"),
    *("binary_cross_entropy", "binary_cross_entropy_backward"),
)


def _has_a_lesser_input(machine: Machine, call: BoundCall, output: Output) -> bool:
    if call.operator.name not in _MADE_LIKE_THE_INPUT or output.tensor is None:
        return False
    input, target = call.tensors["self"], call.tensors["target"]
    shape = layout.broadcast(input.shape, target.shape)
    return shape is not None and (input.shape, input.dtype) != (shape, output.tensor.dtype)


@LIKE_THE_INPUT.swaps(lawful, _has_a_lesser_input)
def _as_if_promoted(machine: Machine, call: BoundCall, output: Output) -> Value:
    assert output.tensor is not None
    input = to(machine, call.tensors["self"], dtype=output.tensor.dtype)
    shape = layout.broadcast(input.shape, call.tensors["target"].shape) or ()
    call = call.with_arguments(self=input.broadcast_to(shape))
    is_mean = call.arguments.get("reduction") == MEAN
    if "backward" in call.operator.name and is_mean and input.numel == 1:
        # The gradient of a mean counts the elements of the input as it was given.
        call = call.with_arguments(reduction=SUM)
    return lawful.right(machine, call, output)


NEGATIVE_BETA = Deviation(
    "smooth-l1-gradient-of-negative-beta",
    "With a negative beta, the sign of smooth_l1_loss's gradient depends on the layout",
    "The loss refuses such a beta. Its gradient does not, and its two loops test the bounds in "
    "another order.",
    "x, out = torch.ones(64), torch.ones(128)[::2]\n"
    "torch.ops.aten.smooth_l1_loss_backward(x, x, x * 0, 0, -2.0, grad_input=out)",
    tried_from=(2, 8),
    vectorized=True,
    site=CPU_ONLY,
    severity=LOW,
)


def beta_of(call: BoundCall, operator: str = "smooth_l1_loss_backward") -> float:
    """NaN in a call of any other operator."""
    beta = call.arguments.get("beta") if call.operator.name == operator else None
    return beta if isinstance(beta, int | float) else math.nan


def gap_at(machine: Machine, call: BoundCall, given: Witnessed) -> float:
    """The input less its target at that element of a gradient, in the dtype of the kernel."""
    dtype = result_type(machine, list(call.tensors.values()))
    _, input, target = (element.real for element in rows_of(machine, call)[given.at])
    if dtype.is_integer:
        return wrapped_to(input - target, dtype)
    input, target = round_to(input, dtype.form), round_to(target, dtype.form)
    return round_to(input - target, dtype.form)


def _loops_differ(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> bool:
    """One gives -1 for a gap up to -beta, which it may round, and the other only up to 0."""
    bound = -beta_of(call)
    if bound > 0 and dtype.is_float:
        bound = max(bound, round_to(bound, dtype.form))
    return bound > 0 and 0 < gap_at(machine, call, given) <= bound


@NEGATIVE_BETA.swaps(as_plainly, _loops_differ)
def _of_either_sign(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    return one_of((given, Near(-given.centre, given.radius)))


WHOLE_MARGIN = Deviation(
    "hinge-loss-truncates-its-margin",
    "hinge_embedding_loss of integers drops the fraction of its margin",
    "With a margin of 2.5, the loss of 0 is 2.5 and not 2. The margin is filled into a tensor of "
    "the input's dtype, whatever that of the target is.",
    "torch.hinge_embedding_loss(torch.tensor([0]), torch.tensor([-1.0]), 2.5, 0)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _has_integer_input(machine: Machine, call: BoundCall, output: Output) -> bool:
    if call.operator.name != "hinge_embedding_loss":
        return False
    return call.tensors["self"].dtype.is_integer and call.tensors["target"].dtype.is_float


@WHOLE_MARGIN.swaps(lawful, _has_integer_input)
def _in_integers(machine: Machine, call: BoundCall, output: Output) -> Value:
    margin = call.arguments.get("margin", 1.0)
    assert isinstance(margin, int | float)
    target = to(machine, call.tensors["target"], dtype=INT64)
    whole = call.with_arguments(target=target, margin=math.modf(margin)[1])
    return lawful.right(machine, whole, output)


HUGE_BETA = Deviation(
    "smooth-l1-beta-in-float16",
    "smooth_l1_loss of float16 is 0 if beta is above 65504",
    "With beta=1e5, the loss of 20 is 0.002. beta is rounded to float16, which makes it infinite.",
    "x = torch.full((1,), 20.0, dtype=torch.float16)\n"
    "torch.ops.aten.smooth_l1_loss(x, x * 0, 0, 1e5)",
    tried_from=(2, 8),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _has_a_huge_beta(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> bool:
    return dtype is FLOAT16 and math.isinf(round_to(beta_of(call, "smooth_l1_loss"), FLOAT16.form))


HUGE_BETA.gives(as_plainly, 0.0, _has_a_huge_beta)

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
    """What the root of the power is, if that has left the range or has lost the number."""
    input, order = call.tensors.get("self"), call.arguments.get("p", call.arguments.get("ord", 2))
    is_norm = call.operator.name in ("norm", "linalg_norm", "linalg_vector_norm")
    if not (is_norm and input and not input.shape and call.arguments.get("dim") not in (None, [])):
        return []
    if not (input.dtype.is_inexact and isinstance(order := 2 if order is None else order, NUMBERS)):
        return []
    dtype = given if isinstance(given := call.arguments.get("dtype"), DType) else input.dtype
    form, size = working(dtype.form), float(abs(memory.item(machine, input)))
    exponent = round_to(order.real, form)
    power = round_to(ieee.power(size, exponent), form)
    if not order or (form.smallest_normal <= power <= form.largest and power != 1):
        return []
    root = ieee.power(power, round_to(ieee.divide(1.0, exponent), form))
    error = 4 * dtype.form.epsilon * root
    return [near(root, error, dtype.real) if 0 < root < math.inf else root]


@ZERO_DIM_NORM.swaps(as_plainly, _by_the_power)
def _through_the_power(
    machine: Machine, call: BoundCall, given: Witnessed, dtype: DType
) -> Element:
    return one_of(_by_the_power(machine, call))
