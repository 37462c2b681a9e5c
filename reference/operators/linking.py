"""Notes a call whose model carries no slopes, so that they can be found once they are asked for."""

from collections.abc import Callable

from zerodim.reference.allowed import Loose
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.operators.binding import bind, stands_for_a_number
from zerodim.reference.operators.op import Form
from zerodim.reference.semantics import gradients, memory
from zerodim.reference.semantics.gradients import requires_grad
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Takes
from zerodim.reference.tensor import (
    History,
    Keywords,
    Link,
    Saved,
    Slope,
    Tensor,
    Value,
    tensors_among,
)

_BY_OPERANDS = {
    "self input": """
        abs acos acosh asin asinh atan atanh celu copysign cos cosh digamma elu erf erfc erfinv exp
        exp2 expm1 gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu lgamma
        linalg_vector_norm local_response_norm log log10 log1p log2 log_sigmoid logit
        mish multi_margin_loss mvlgamma nan_to_num nll_loss nll_loss_nd norm normalize pdist
        polygamma quantile reciprocal relu relu6 renorm rrelu rsqrt selu sigmoid silu sin sinh
        soft_margin_loss softmax softplus softshrink softsign sqrt square std tan tanh tanhshrink
        threshold var binary_cross_entropy cross_entropy_loss hinge_embedding_loss
        multilabel_soft_margin_loss
    """,
    "self input target": """
        binary_cross_entropy_with_logits gaussian_nll_loss huber_loss kl_div l1_loss mse_loss
        poisson_nll_loss smooth_l1_loss
    """,
    "self other": "atan2 dist hypot logaddexp special_xlog1py xlogy",
    "self input weight bias": "batch_norm group_norm instance_norm layer_norm prelu rms_norm",
    "x1 x2": "cdist cosine_similarity pairwise_distance",
    "input1 input2": "cosine_embedding_loss margin_ranking_loss",
    "anchor positive negative": "triplet_margin_loss",
    "y": "cumulative_trapezoid trapezoid",
    "input end weight": "lerp",
    "input source": "index_add",
    "input tensor1 tensor2": "addcdiv addcmul",
    "input left right": "addbmm addmm addmv addr baddbmm",
}
DIFFERENTIABLE = {
    op: frozenset(operands.split()) for operands, ops in _BY_OPERANDS.items() for op in ops.split()
}
"""By operation, the operands in which autograd takes its derivative."""
_READ_THE_SIGN = ("celu", "elu", "leaky_relu", "rrelu")
"""In place, their gradient tells from the result on which side of 0 an element was."""

Run = Callable[[list[Value], Keywords], Value]


def linked(machine: Machine, form: Form, args: list[Value], kwargs: Keywords, run: Run) -> Value:
    """Runs the call. Each element of its result then counts as a leaf, which the link leads on."""
    arguments = _arguments(machine, form, args, kwargs)
    if arguments is None:
        return run(args, kwargs)
    tensors = tensors_among((*args, *kwargs.values()))
    tracked = [tensor for tensor in tensors if requires_grad(machine, tensor)]
    plain = {id(tensor): tensor._replace(detached=True) for tensor in tracked}
    result = run(
        [plain.get(id(value), value) for value in args],
        {name: plain.get(id(value), value) for name, value in kwargs.items()},
    )
    assert type(result) is Tensor
    written = [tensor for tensor in tensors if plain.get(id(tensor), tensor) is result]
    if written:
        result = written[0]
        gradients.refuse_leaf(machine, result)
        numbers = (value for value in arguments.values() if isinstance(value, int | float))
        if form.op.name in _READ_THE_SIGN and any(number < 0 for number in numbers):
            raise NotModelled(f"the gradient of {form.op.name} in place, with a negative number")
    saved = Saved(result.dtype, result.shape, result.on_cpu, memory.expected(machine, result))
    own = machine.new_storage(result.dtype, 0)
    link = Link(form.call, arguments, len(args), saved, bool(written))
    gradients.set_history(machine, own, History(frozenset([own]), link=link))
    tangents = [{(own, position): Slope(1)} for position in range(result.numel)]
    sources = [*tracked, result._replace(storage=own, detached=False)]
    gradients.record(machine, result, result.offsets, tangents, sources, [*tensors, result])
    return result


def _arguments(
    machine: Machine, form: Form, args: list[Value], kwargs: Keywords
) -> dict[str, Saved | Value] | None:
    """None unless some operand requires grad, and the call is one of real numbers."""
    operands = DIFFERENTIABLE.get(form.op.name)
    if not (operands and any(requires_grad(machine, value) for value in (*args, *kwargs.values()))):
        return None
    call = bind(form, args, kwargs)
    arguments: dict[str, Saved | Value] = {}
    for name, value in call.arguments.items():
        parameter = call.overload.by_name[name]
        takes_tensor = Takes.TENSOR in parameter.takes
        if requires_grad(machine, value) and not (takes_tensor and name in operands):
            return None
        if type(value) is Tensor and takes_tensor:
            if name == "out" or parameter.is_output or value.dtype.is_complex:
                return None
            arguments[name] = _saved(machine, value)
            continue
        number = as_scalar(machine, value) if stands_for_a_number(value) else value
        # A norm of order 0 counts, which has no gradient. With a limit of 0, renorm is one tie.
        if isinstance(number, complex | Loose) or (name in ("p", "ord", "maxnorm") and number == 0):
            return None
        arguments[name] = number
    return arguments


def _saved(machine: Machine, tensor: Tensor) -> Saved:
    offsets = tensor.offsets if requires_grad(machine, tensor) else ()
    tangents = [gradients.tangent_at(machine, tensor, offset) for offset in offsets]
    elements = memory.expected(machine, tensor)
    return Saved(tensor.dtype, tensor.shape, tensor.on_cpu, elements, tangents)
