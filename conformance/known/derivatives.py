"""Defects in derivatives: those that backward gives, and the tangents of forward mode."""

import math

from zerodim.conformance.known.registry import (
    HIGH,
    INTENDED,
    LOW,
    SHARED_AS_INTERPRETED,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import sample
from zerodim.reference.formulas.arrays import Array
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import COMPLEX128, FLOAT32, FLOAT64, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operations.autograd import differentiate
from zerodim.reference.operations.derivatives import Partial, by_differences, by_operator
from zerodim.reference.operations.forward_mode import tangent_dtype
from zerodim.reference.semantics import gradients, layout
from zerodim.reference.tensor import Applied, Link, Slope, Tensor, tensors_among, unwrapped

WIDE_TANGENT = Deviation(
    "zero-dim-tangent-becomes-double",
    "In forward mode, arithmetic on a zero-dim tensor and a Python float gives a float64 tangent",
    "A tangent has the dtype of its result. The number's own tangent is a zero-dim float64 zero, "
    "which has lost the mark that keeps a number out of promotion.",
    "x = torch.tensor(3.0)\ntorch.func.jvp(lambda v: v * 0.25, (x,), (torch.tensor(1.0),))",
    upstream(160513),
    site=SHARED_AS_INTERPRETED,
    severity=HIGH,
)


_OF_ONE_SAMPLE = {"F.gaussian_nll_loss": 0, "F.triplet_margin_with_distance_loss": 1}
"""These do such arithmetic in Python, for operands of this rank."""


def _widens(machine: Machine, call: Applied) -> bool:
    if call.spelling in _OF_ONE_SAMPLE:
        ranks = (len(tensor.shape) for tensor in tensors_among(call.operands))
        return max(ranks) == _OF_ONE_SAMPLE[call.spelling]
    kinds = [type(unwrapped(operand)) for operand in call.operands]
    is_zero_dim = type(call.result) is Tensor and not call.result.shape
    has_number = kinds[:2] != [Tensor, Tensor] and not {float, complex}.isdisjoint(kinds)
    is_dual = gradients.requires_grad(machine, call.result)
    return call.op in ("add", "sub", "mul", "div") and is_zero_dim and has_number and is_dual


@WIDE_TANGENT.swaps(
    tangent_dtype, lambda machine, _, calls: any(_widens(machine, call) for call in calls)
)
def _in_double(machine: Machine, result: Tensor, calls: list[Applied]) -> DType:
    return COMPLEX128 if result.dtype.is_complex else FLOAT64


UNCLAMPED_NORM = Deviation(
    "cosine-gradient-ignores-eps",
    "Where a norm is below eps, the gradient of cosine_similarity is not that of its value",
    "The divisor is the constant eps there. It is clamped out of autograd's sight, so the gradient "
    "still has the term that comes from the norm.",
    "x = torch.tensor([0.5, 0.25], requires_grad=True)\n"
    "F.cosine_similarity(x, torch.tensor([3.0, 4.0]), 0, 2.0).backward()\nx.grad",
    upstream(31378, "pull"),
    site=SHARED_AS_INTERPRETED,
    severity=INTENDED,
)


@UNCLAMPED_NORM.swaps(
    by_differences, lambda machine, link, _: machine.forms[link.call].op.name == "cosine_similarity"
)
def _with_the_norms_term(machine: Machine, link: Link, name: str) -> list[Partial]:
    own, dim, eps = (
        link.tracked[name],
        link.arguments.get("dim", 1),
        link.arguments.get("eps", 1e-8),
    )
    shape = layout.broadcast(*(operand.shape for operand in link.operands))
    assert shape is not None and isinstance(dim, int) and isinstance(eps, int | float)
    strides = layout.broadcast_strides(own.shape, layout.contiguous_strides(own.shape), shape)
    places, extra = layout.offsets(shape, strides, 0), dict[tuple[int, int], float]()
    for output, line in enumerate(Array(shape, ()).positions(dim)):
        numbers = [(places[at], sample(own.elements[places[at]]).real) for at in line]
        length = math.hypot(*(x for _, x in numbers))
        for at, x in numbers if 0 < length < eps else ():
            term = -sample(link.result.elements[output]).real * x / (length * eps)
            extra[output, at] = extra.get((output, at), 0) + term
    found = []
    for output, at, slope in by_differences.right(machine, link, name):
        (value, error), term = gradients.slope_of(slope), extra.get((output, at), 0)
        found.append(Partial(output, at, Slope(value + term, error)))
    return found


RENORM_TANGENT = Deviation(
    "renorm-tangent-stays-float32",
    "The tangent of renorm is float32 for a 16-bit tensor",
    "A tangent has the dtype of its result. This one keeps the dtype in which the norms are taken.",
    "x = torch.ones(2, 2, dtype=torch.bfloat16)\n"
    "torch.func.jvp(lambda v: torch.renorm(v, 2, 0, 0.5), (x,), (x + 1,))",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)
RENORM_TANGENT.gives(
    tangent_dtype,
    FLOAT32,
    lambda _, result, calls: result.dtype.size == 2 and any(call.op == "renorm" for call in calls),
)


BOOL_BASE = Deviation(
    "power-of-bool-has-no-derivative",
    "The derivative of a power whose base is a Python bool trips an internal assertion",
    "True ** x is 1 ** x, which has the derivative 0. The formula takes the logarithm of the base, "
    "which no bool has.",
    "x = torch.tensor(2.0, requires_grad=True)\n(True ** x).backward()",
    upstream(182283),
    fixed=(2, 14),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _has_a_bool_base(machine: Machine, result: Tensor, *_: object) -> bool:
    trail = gradients.history_of(machine, result).trail
    return any(step.op == "pow" and step.kinds[0] is bool for step in trail)


BOOL_BASE.refuses(differentiate, Cause.ASSERTION, _has_a_bool_base)
BOOL_BASE.refuses(tangent_dtype, Cause.ASSERTION, _has_a_bool_base)


CELU_IN_FLOAT32 = Deviation(
    "celu-gradient-alpha-in-float32",
    "The float64 gradient of celu divides by alpha rounded to float32",
    "It is exp(x / alpha), and is right to only eight digits. The value takes alpha in full.",
    "x = torch.tensor(-1.25, dtype=torch.float64, requires_grad=True)\n"
    "F.celu(x, 0.3).backward()\nx.grad",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _is_wide_celu(machine: Machine, link: Link, name: str) -> bool:
    return machine.forms[link.call].op.name == "celu" and link.result.dtype is FLOAT64


@CELU_IN_FLOAT32.swaps(by_operator, _is_wide_celu)
def _as_elu(machine: Machine, link: Link, name: str) -> list[Partial]:
    alpha = link.arguments.get("alpha", 1)
    assert isinstance(alpha, int | float)
    scales = {"alpha": alpha, "input_scale": ieee.divide(1.0, round_to(alpha, FLOAT32.form))}
    as_elu = link._replace(call="torch.ops.aten.elu", arguments={**link.arguments, **scales})
    return by_operator.right(machine, as_elu, name)


NORM_TANGENT = Deviation(
    "norm-tangent-keeps-its-dimensions",
    "In forward mode, aten.norm without `dim` raises for a tensor with dimensions",
    "The result is zero-dim, and so is its tangent. This one has a 1 for each reduced dimension.",
    "x = torch.tensor([3.0, 4.0])\n"
    "torch.func.jvp(lambda v: torch.ops.aten.norm.Scalar(v, 2), (x,), (x + 1,))",
    upstream(191787),
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


def _is_whole_norm(machine: Machine, call: Applied) -> bool:
    if not call.spelling.startswith("torch.ops.aten.norm") or list in map(type, call.operands):
        return False
    operand = call.operands[0]
    return (
        type(operand) is Tensor
        and bool(operand.shape)
        and gradients.requires_grad(machine, operand)
    )


NORM_TANGENT.refuses(
    tangent_dtype,
    Cause.SHAPE,
    lambda machine, _, calls: any(_is_whole_norm(machine, call) for call in calls),
)
