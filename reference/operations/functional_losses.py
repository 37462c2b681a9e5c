"""The losses of torch.nn.functional, which name their reduction where an operator numbers it."""

from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.operators.declaring import wrapper
from zerodim.reference.operators.wrapping import as_itself, as_operator, composite, ruled_out
from zerodim.reference.rules import documented, rule
from zerodim.reference.semantics import layout
from zerodim.reference.semantics.elementwise import BROADCASTS
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Ints, Scalar
from zerodim.reference.tensor import Tensor, Value

_REDUCTIONS = ("none", "mean", "sum")
"""In the order of the operators' numbers."""

Legacy = bool | None
"""`size_average` and `reduce`."""


@rule(
    "function.reduction",
    "A loss of torch.nn.functional gives what its operator gives with that reduction: `none`, "
    "`mean` or `sum`. `size_average` and `reduce` override it, and any other word is refused.",
    documented("The page of each loss in torch.nn."),
)
def number_of(
    machine: Machine, reduction: str, size_average: Legacy = None, reduce: Legacy = None
) -> int:
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction == "elementwise_mean":
        ruled_out(machine, "elementwise_mean is an old name of mean")
        reduction = "mean"
    if reduction not in _REDUCTIONS:
        raise Refusal(number_of, Cause.ANY, f"there is no reduction {reduction!r}")
    return _REDUCTIONS.index(reduction)


def _of_gaps(
    machine: Machine,
    name: str,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None,
    how: int,
    **options: Scalar,
) -> Value:
    if weight is not None:
        numbers = {key: as_scalar(machine, value) for key, value in options.items()}
        tensors = {"input": input, "target": target, "weight": weight}
        return as_itself(machine, None, reduction=_REDUCTIONS[how], **tensors, **numbers)
    shape = layout.broadcast(input.shape, target.shape)
    if shape is None:
        raise Refusal(BROADCASTS, Cause.SHAPE, "the operands do not broadcast together")
    # Broadcast first, a zero-dim operand counts in full towards the result's dtype.
    operands = input.broadcast_to(shape), target.broadcast_to(shape)
    return as_operator(machine, name, *operands, how, **options)


def _plain_gaps(name: str) -> None:
    @wrapper(f"F.{name}", name)
    def loss(
        machine: Machine,
        input: Tensor,
        target: Tensor,
        size_average: Legacy = None,
        reduce: Legacy = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
    ) -> Value:
        how = number_of(machine, reduction, size_average, reduce)
        return _of_gaps(machine, name, input, target, weight, how)


def _without_options(name: str) -> None:
    @wrapper(f"F.{name}", name)
    def loss(
        machine: Machine,
        input: Tensor,
        target: Tensor,
        size_average: Legacy = None,
        reduce: Legacy = None,
        reduction: str = "mean",
    ) -> Value:
        how = number_of(machine, reduction, size_average, reduce)
        return as_operator(machine, name, input, target, how)


def _of_pairs(name: str) -> None:
    @wrapper(f"F.{name}", name)
    def loss(
        machine: Machine,
        input1: Tensor,
        input2: Tensor,
        target: Tensor,
        margin: Scalar = 0,
        size_average: Legacy = None,
        reduce: Legacy = None,
        reduction: str = "mean",
    ) -> Value:
        how = number_of(machine, reduction, size_average, reduce)
        return as_operator(machine, name, input1, input2, target, margin, how)


_plain_gaps("l1_loss")
_plain_gaps("mse_loss")
_without_options("soft_margin_loss")
_without_options("multilabel_margin_loss")
_of_pairs("margin_ranking_loss")
_of_pairs("cosine_embedding_loss")


@wrapper("F.smooth_l1_loss", "smooth_l1_loss")
def smooth_l1_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
    beta: Scalar = 1.0,
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    if as_scalar(machine, beta) == 0:
        return _of_gaps(machine, "l1_loss", input, target, None, how)
    return _of_gaps(machine, "smooth_l1_loss", input, target, None, how, beta=beta)


@wrapper("F.huber_loss", "huber_loss")
def huber_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: Scalar = 1.0,
    weight: Tensor | None = None,
) -> Value:
    how = number_of(machine, reduction)
    return _of_gaps(machine, "huber_loss", input, target, weight, how, delta=delta)


@wrapper("F.nll_loss", "nll_loss_nd")
def nll_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    ignore_index: int = -100,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    return as_operator(machine, "nll_loss_nd", input, target, weight, how, ignore_index)


@wrapper("F.cross_entropy", "cross_entropy_loss")
def cross_entropy(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    ignore_index: int = -100,
    reduce: Legacy = None,
    reduction: str = "mean",
    label_smoothing: Scalar = 0.0,
) -> Value:
    options = number_of(machine, reduction, size_average, reduce), ignore_index, label_smoothing
    return as_operator(machine, "cross_entropy_loss", input, target, weight, *options)


def _require_one_shape(machine: Machine, input: Tensor, target: Tensor) -> None:
    if input.shape != target.shape:
        ruled_out(machine, "the target has another shape than the input")


@wrapper("F.binary_cross_entropy", "binary_cross_entropy")
def binary_cross_entropy(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    _require_one_shape(machine, input, target)
    return as_operator(machine, "binary_cross_entropy", input, target, weight, how)


@wrapper("F.binary_cross_entropy_with_logits", "binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Value:
    options = weight, pos_weight, number_of(machine, reduction, size_average, reduce)
    _require_one_shape(machine, input, target)
    return as_operator(machine, "binary_cross_entropy_with_logits", input, target, *options)


@wrapper("F.kl_div", "kl_div")
def kl_div(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Value:
    if reduction != "batchmean":
        how = number_of(machine, reduction, size_average, reduce)
        return as_operator(machine, "kl_div", input, target, how, log_target=log_target)
    if size_average is not None or reduce is not None:
        raise NotModelled("batchmean together with `size_average` or `reduce`")
    return as_itself(
        machine, input=input, target=target, reduction=reduction, log_target=log_target
    )


@wrapper("F.poisson_nll_loss", "poisson_nll_loss")
def poisson_nll_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: Legacy = None,
    eps: Scalar = 1e-8,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    return as_operator(machine, "poisson_nll_loss", input, target, log_input, full, eps, how)


@wrapper("F.hinge_embedding_loss", "hinge_embedding_loss")
def hinge_embedding_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    margin: Scalar = 1.0,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    return as_operator(machine, "hinge_embedding_loss", input, target, margin, how)


@wrapper("F.multi_margin_loss", "multi_margin_loss")
def multi_margin_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: Scalar = 1.0,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    how = number_of(machine, reduction, size_average, reduce)
    if weight is not None and len(weight.shape) != 1:
        ruled_out(machine, "the weight is no vector")
    return as_operator(machine, "multi_margin_loss", input, target, p, margin, weight, how)


@wrapper("F.triplet_margin_loss", "triplet_margin_loss")
def triplet_margin_loss(
    machine: Machine,
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Scalar = 1.0,
    p: Scalar = 2,
    eps: Scalar = 1e-6,
    swap: bool = False,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    options = margin, p, eps, swap, number_of(machine, reduction, size_average, reduce)
    if as_scalar(machine, margin).real <= 0:
        ruled_out(machine, "the margin is not positive")
    return as_operator(machine, "triplet_margin_loss", anchor, positive, negative, *options)


@wrapper("F.triplet_margin_with_distance_loss", "triplet_margin_loss")
def triplet_margin_with_distance_loss(
    machine: Machine,
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Value:
    operands = anchor, positive, negative
    return triplet_margin_loss(machine, *operands, margin, swap=swap, reduction=reduction)


@wrapper("F.ctc_loss", "ctc_loss")
def ctc_loss(
    machine: Machine,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Ints,
    target_lengths: Tensor | Ints,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Value:
    operands = log_probs, targets, input_lengths, target_lengths
    how = number_of(machine, reduction)
    return as_operator(machine, "ctc_loss", *operands, blank, how, zero_infinity)


@composite("gaussian_nll_loss")
def gaussian_nll_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Value:
    return as_itself(
        machine, input=input, target=target, var=var, full=full, eps=eps, reduction=reduction
    )


@composite("multilabel_soft_margin_loss")
def multilabel_soft_margin_loss(
    machine: Machine,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: Legacy = None,
    reduce: Legacy = None,
    reduction: str = "mean",
) -> Value:
    if size_average is not None or reduce is not None:
        reduction = _REDUCTIONS[number_of(machine, reduction, size_average, reduce)]
    return as_itself(machine, input=input, target=target, weight=weight, reduction=reduction)
