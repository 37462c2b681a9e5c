"""Losses, and their backward operators."""

import math
from collections.abc import Callable, Sequence
from itertools import takewhile

from zerodim.reference.formulas.activations import log_sigmoid, sigmoid
from zerodim.reference.formulas.arrays import (
    Array,
    NoFormula,
    each,
    integers,
    mean,
    norm,
    single,
    square,
    total,
)
from zerodim.reference.formulas.functions import INF, exp, log, sqrt
from zerodim.reference.formulas.intervals import Interval, clamp, greatest, least, where
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

LOSS = Rule(
    "formula.loss",
    "A loss gives what its documented formula may give, with its weights, its ignored class and "
    "its reduction. Its backward operator gives the gradient times the derivative of that.",
    documented("The page of each loss in torch.nn."),
)

NONE, MEAN, SUM = range(3)
Values = Sequence[Interval]


def reduced(losses: Array, reduction: int) -> Array:
    if reduction not in (NONE, MEAN, SUM):
        raise NoFormula
    if reduction == NONE:
        return losses
    return single(mean(losses.items) if reduction == MEAN else total(losses.items))


def _backward(slopes: Array, grad_output: Array, reduction: int) -> Array:
    if reduction not in (NONE, MEAN, SUM):
        raise NoFormula
    count = len(slopes.items) if reduction == MEAN else 1
    grads = grad_output.broadcast_to(slopes.shape)
    return each(lambda slope, grad: slope * grad / count, slopes, grads)


def _weighted(losses: Array, weight: Array | None) -> Array:
    return losses if weight is None else each(Interval.__mul__, losses, weight)


def _hinge(x: Interval) -> Interval:
    return clamp(x, 0, INF)


def _gaps(input: Array, target: Array) -> Array:
    return each(Interval.__sub__, input, target)


def mse(input: Array, target: Array, reduction: int = MEAN) -> Array:
    return reduced(each(square, _gaps(input, target)), reduction)


def mse_backward(grad_output: Array, input: Array, target: Array, reduction: int) -> Array:
    return _backward(each(lambda gap: 2 * gap, _gaps(input, target)), grad_output, reduction)


def l1(input: Array, target: Array, reduction: int = MEAN) -> Array:
    return reduced(each(abs, _gaps(input, target)), reduction)


def smooth_l1(input: Array, target: Array, reduction: int = MEAN, beta: float = 1) -> Array:
    def loss(gap: Interval) -> Interval:
        return where(abs(gap) < beta, 0.5 * square(gap) / beta, abs(gap) - 0.5 * gap.of(beta))

    return reduced(each(loss, _gaps(input, target)), reduction)


def smooth_l1_backward(
    grad_output: Array, input: Array, target: Array, reduction: int, beta: float
) -> Array:
    def slope(gap: Interval) -> Interval:
        if beta:
            return clamp(gap / beta, -1, 1)
        # It is l1_loss then, and any slope between the two serves at its corner.
        return where(gap > 0, gap.of(1), where(gap < 0, gap.of(-1), gap.of(1).or_also(-1)))

    if beta < 0:
        raise NoFormula
    return _backward(each(slope, _gaps(input, target)), grad_output, reduction)


def huber(input: Array, target: Array, reduction: int = MEAN, delta: float = 1) -> Array:
    def loss(gap: Interval) -> Interval:
        return where(abs(gap) < delta, 0.5 * square(gap), delta * (abs(gap) - 0.5 * gap.of(delta)))

    return reduced(each(loss, _gaps(input, target)), reduction)


def huber_backward(
    grad_output: Array, input: Array, target: Array, reduction: int, delta: float
) -> Array:
    if delta <= 0:
        raise NoFormula
    slopes = each(lambda gap: clamp(gap / delta, -1, 1) * delta, _gaps(input, target))
    return _backward(slopes, grad_output, reduction)


def _require_probabilities(*arrays: Array) -> None:
    if not all(0 <= item.value <= 1 for array in arrays for item in array.items):
        raise NoFormula


def binary_cross_entropy(
    input: Array, target: Array, weight: Array | None = None, reduction: int = MEAN
) -> Array:
    def loss(x: Interval, y: Interval) -> Interval:
        return -(y * clamp(log(x), -100, 0) + (1 - y) * clamp(log(abs(1 - x)), -100, INF))

    _require_probabilities(input, target)
    losses = each(loss, input, target.broadcast_to(input.shape))
    return reduced(_weighted(losses, weight), reduction)


def binary_cross_entropy_backward(
    grad_output: Array,
    input: Array,
    target: Array,
    weight: Array | None = None,
    reduction: int = MEAN,
) -> Array:
    """The documentation does not say how the gradient is kept finite at 0 and 1."""
    if not all(1e-6 < x.value < 1 - 1e-6 for x in input.items):
        raise NoFormula
    slopes = each(lambda x, y: (x - y) / (x * (1 - x)), input, target.broadcast_to(input.shape))
    return _backward(_weighted(slopes, weight), grad_output, reduction)


def binary_cross_entropy_with_logits(
    input: Array,
    target: Array,
    weight: Array | None = None,
    pos_weight: Array | None = None,
    reduction: int = MEAN,
) -> Array:
    def loss(x: Interval, y: Interval, positive: Interval | float = 1) -> Interval:
        # The logarithm of 1 - sigmoid(x) is that of sigmoid(x), less x.
        return (1 - y) * x - ((positive - y.of(1)) * y + 1) * log_sigmoid(x)

    losses = each(loss, input, target, *filter(None, [pos_weight]))
    return reduced(_weighted(losses, weight), reduction)


def kl_div(input: Array, target: Array, reduction: int = MEAN, log_target: bool = False) -> Array:
    def loss(x: Interval, y: Interval) -> Interval:
        if log_target:
            return exp(y) * (y - x)
        return (y if y.value == 0 else y * log(y)) - y * x

    return reduced(each(loss, input, target), reduction)


def soft_margin(input: Array, target: Array, reduction: int = MEAN) -> Array:
    losses = each(lambda x, y: log(1 + exp(-y * x)), input, target.broadcast_to(input.shape))
    return reduced(losses, reduction)


def soft_margin_backward(grad_output: Array, input: Array, target: Array, reduction: int) -> Array:
    if any((x * y).size > 10 for x in input.items for y in target.items):
        # The derivative is a quotient of exponentials, which can overflow.
        raise NoFormula
    slopes = each(lambda x, y: -y * sigmoid(-y * x), input, target)
    return _backward(slopes, grad_output, reduction)


def _by_sign(label: Interval, similar: Interval, different: Interval) -> Interval:
    if abs(label.value) != 1:
        raise NoFormula
    return similar if label.value > 0 else different


def hinge_embedding(input: Array, target: Array, margin: float = 1, reduction: int = MEAN) -> Array:
    losses = each(lambda x, y: _by_sign(y, x, _hinge(margin - x)), input, target)
    return reduced(losses, reduction)


def margin_ranking(
    input1: Array, input2: Array, target: Array, margin: float = 0, reduction: int = MEAN
) -> Array:
    losses = each(lambda gap, y: _hinge(-y * gap + margin), _gaps(input1, input2), target)
    return reduced(losses, reduction)


def cosine_embedding(
    input1: Array, input2: Array, target: Array, margin: float = 0, reduction: int = MEAN
) -> Array:
    if input1.shape != input2.shape or input1.shape[:-1] != target.shape:
        raise NoFormula
    losses = []
    for x, y, label in zip(input1.slices(-1), input2.slices(-1), target.items, strict=True):
        # The kernel adds 1e-12 to each squared norm, which the documentation leaves out.
        squares = [total(list(map(square, own))).widened(1e-12) for own in (x, y)]
        cosine = total(list(map(Interval.__mul__, x, y))) / sqrt(squares[0] * squares[1])
        losses.append(_by_sign(label, 1 - cosine, _hinge(cosine - margin)))
    return reduced(Array(target.shape, losses), reduction)


def poisson_nll(
    input: Array, target: Array, log_input: bool, full: bool, eps: float, reduction: int
) -> Array:
    def loss(x: Interval, y: Interval) -> Interval:
        plain = exp(x) - y * x if log_input else x - y * log(x + eps)
        is_above_one = y > 1
        if not full or is_above_one is False:
            return plain
        return where(is_above_one, plain + (y * log(y) - y + 0.5 * log(2 * math.pi * y)), plain)

    return reduced(each(loss, input, target), reduction)


def triplet_margin(
    anchor: Array,
    positive: Array,
    negative: Array,
    margin: float = 1,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = MEAN,
) -> Array:
    def distances(one: Array, other: Array) -> Array:
        return _gaps(one, other).reduced(-1, lambda gaps: norm([gap + eps for gap in gaps], p))

    if not anchor.shape == positive.shape == negative.shape:
        raise NoFormula
    far = distances(anchor, negative)
    if swap:
        far = each(lambda *both: least(both), far, distances(positive, negative))
    losses = each(lambda near, away: _hinge(margin + near - away), distances(anchor, positive), far)
    return reduced(losses, reduction)


def _samples(input: Array, target: Array) -> list[tuple[list[Interval], int]]:
    """The scores of each sample, and its class."""
    scores = input.slices(_class_dim(input))
    if len(scores) != len(target.items) or not all(scores):
        raise NoFormula
    return list(zip(scores, integers(target.items), strict=True))


def _class_dim(input: Array) -> int:
    return 1 if len(input.shape) > 1 else 0


def _weight_of(label: int, weight: Array | None, scores: Values) -> Interval:
    if not 0 <= label < len(scores) or (weight and len(weight.items) != len(scores)):
        raise NoFormula
    return weight.items[label] if weight else scores[0].of(1)


def _by_sample(input: Array, rows: Sequence[Values]) -> Array:
    remaining = iter(rows)
    return input.along(_class_dim(input), lambda _: next(remaining))


def _margins(scores: Values, label: int, margin: float) -> list[Interval]:
    return [
        score.of(0) if at == label else margin - scores[label] + score
        for at, score in enumerate(scores)
    ]


def multi_margin(
    input: Array,
    target: Array,
    p: float = 1,
    margin: float = 1,
    weight: Array | None = None,
    reduction: int = MEAN,
) -> Array:
    if p not in (1, 2):
        raise NoFormula
    losses = []
    for scores, label in _samples(input, target):
        own, hinges = (
            _weight_of(label, weight, scores),
            map(_hinge, _margins(scores, label, margin)),
        )
        losses.append(mean([own * (square(hinge) if p == 2 else hinge) for hinge in hinges]))
    return reduced(Array(target.shape, losses), reduction)


def multi_margin_backward(
    grad_output: Array,
    input: Array,
    target: Array,
    p: float,
    margin: float,
    weight: Array | None = None,
    reduction: int = MEAN,
) -> Array:
    if p not in (1, 2) or reduction not in (NONE, MEAN, SUM):
        raise NoFormula
    samples, rows = _samples(input, target), []
    grads = grad_output.broadcast_to((len(samples),)).items
    for (scores, label), grad in zip(samples, grads, strict=True):
        count = len(scores) * (len(samples) if reduction == MEAN else 1)
        scale = _weight_of(label, weight, scores) * grad / count
        margins = _margins(scores, label, margin)
        slopes = [where(x > 0, 2 * x * scale if p == 2 else scale, 0) for x in margins]
        slopes[label] = -total(slopes)
        rows.append(slopes)
    return _by_sample(input, rows)


def _labels(given: Values) -> list[int]:
    return list(takewhile(lambda label: label >= 0, integers(given)))


def _label_margins(input: Array, target: Array) -> list[dict[tuple[int, int], Interval]]:
    """For each sample, by pair of a label and another class."""
    if not input.items or input.shape != target.shape:
        raise NoFormula
    found = []
    for scores, given in zip(input.slices(-1), target.slices(-1), strict=True):
        labels = _labels(given)
        if len(set(labels)) < len(labels):
            raise NoFormula
        others = [at for at in range(len(scores)) if at not in labels]
        found.append({(own, at): 1 - scores[own] + scores[at] for own in labels for at in others})
    return found


def multilabel_margin(input: Array, target: Array, reduction: int = MEAN) -> tuple[Array, Array]:
    classes = (input.shape or (1,))[-1]
    samples = (list(map(_hinge, margins.values())) for margins in _label_margins(input, target))
    losses = [total([input.items[0].of(0), *hinges]) / classes for hinges in samples]
    is_target = target.along(
        -1, lambda given: [given[0].of(float(at in _labels(given))) for at in range(classes)]
    )
    return reduced(Array(input.shape[:-1], losses), reduction), is_target


def multilabel_margin_backward(
    grad_output: Array, input: Array, target: Array, reduction: int, is_target: Array
) -> Array:
    samples, rows = _label_margins(input, target), []
    classes = len(input.items) // len(samples)
    if reduction not in (NONE, MEAN, SUM) or len(is_target.items) != len(input.items):
        raise NoFormula
    grads = grad_output.broadcast_to((len(samples),)).items
    for margins, grad, flags in zip(samples, grads, is_target.slices(-1), strict=True):
        if any((flags[own].value, flags[at].value) != (1, 0) for own, at in margins):
            raise NoFormula
        scale = grad / (classes * (len(samples) if reduction == MEAN else 1))
        terms = [[grad.of(0)] for _ in range(classes)]
        for (own, at), margin in margins.items():
            terms[own].append(where(margin > 0, -scale, 0))
            terms[at].append(where(margin > 0, scale, 0))
        rows.append(list(map(total, terms)))
    remaining = iter(rows)
    return input.along(-1, lambda _: next(remaining))


def _by_class(
    input: Array,
    target: Array,
    weight: Array | None,
    reduction: int,
    ignore_index: int,
    loss: Callable[[Values, int], Interval],
) -> tuple[Array, Interval]:
    """The losses, and the total weight. A mean is over the weights of the classes that count."""
    losses, weights = [], []
    for scores, label in _samples(input, target):
        is_ignored, zero = label == ignore_index, scores[0].of(0)
        weights.append(zero if is_ignored else _weight_of(label, weight, scores))
        losses.append(zero if is_ignored else loss(scores, label))
    whole = total(weights)
    if reduction == MEAN:
        return single(total(losses) / whole), whole
    return reduced(Array(input.without(_class_dim(input)), losses), reduction), whole


def nll_forward(
    input: Array,
    target: Array,
    weight: Array | None = None,
    reduction: int = MEAN,
    ignore_index: int = -100,
) -> tuple[Array, Array | None]:
    def loss(scores: Values, label: int) -> Interval:
        return -_weight_of(label, weight, scores) * scores[label]

    losses, whole = _by_class(input, target, weight, reduction, ignore_index, loss)
    return losses, None if reduction == NONE else single(whole)


def nll_backward(
    grad_output: Array,
    input: Array,
    target: Array,
    weight: Array | None,
    reduction: int,
    ignore_index: int,
    total_weight: Array,
) -> Array:
    if reduction not in (NONE, MEAN, SUM) or len(total_weight.items) != 1:
        raise NoFormula
    grads, rows = grad_output.broadcast_to(target.shape).items, []
    for (scores, label), grad in zip(_samples(input, target), grads, strict=True):
        slopes = [grad.of(0)] * len(scores)
        if label != ignore_index:
            scale = grad / total_weight.items[0] if reduction == MEAN else grad
            slopes[label % len(scores)] = -_weight_of(label, weight, scores) * scale
        rows.append(slopes)
    return _by_sample(input, rows)


def _log_softmax(scores: Values) -> Values:
    shifted = [score - greatest(scores) for score in scores]
    whole = log(total(list(map(exp, shifted))))
    return [score - whole for score in shifted]


def cross_entropy(
    input: Array,
    target: Array,
    weight: Array | None = None,
    reduction: int = MEAN,
    ignore_index: int = -100,
    label_smoothing: float = 0,
) -> Array:
    def against(scores: Values, shares: Sequence[Interval | float]) -> Interval:
        smoothing, terms = scores[0].of(label_smoothing), []
        for label, (logarithm, share) in enumerate(zip(_log_softmax(scores), shares, strict=True)):
            smoothed = (1 - smoothing) * share + smoothing / len(scores)
            terms.append(-_weight_of(label, weight, scores) * smoothed * logarithm)
        return total(terms)

    def loss(scores: Values, label: int) -> Interval:
        return against(scores, [float(at == label) for at in range(len(scores))])

    if not (input.items and 0 <= label_smoothing <= 1):
        raise NoFormula
    if target.shape != input.shape:
        return _by_class(input, target, weight, reduction, ignore_index, loss)[0]
    dim = _class_dim(input)
    losses = list(map(against, input.slices(dim), target.slices(dim)))
    return reduced(Array(input.without(dim), losses), reduction)


declare(
    LOSS,
    Over.ARRAYS,
    {
        "binary_cross_entropy": binary_cross_entropy,
        "binary_cross_entropy_backward": binary_cross_entropy_backward,
        "binary_cross_entropy_with_logits": binary_cross_entropy_with_logits,
        "cosine_embedding_loss": cosine_embedding,
        "cross_entropy_loss": cross_entropy,
        "hinge_embedding_loss": hinge_embedding,
        "huber_loss": huber,
        "huber_loss_backward": huber_backward,
        "kl_div": kl_div,
        "l1_loss": l1,
        "margin_ranking_loss": margin_ranking,
        "mse_loss": mse,
        "mse_loss_backward": mse_backward,
        "multi_margin_loss": multi_margin,
        "multi_margin_loss_backward": multi_margin_backward,
        "multilabel_margin_loss multilabel_margin_loss_forward": multilabel_margin,
        "multilabel_margin_loss_backward": multilabel_margin_backward,
        "nll_loss nll_loss_nd nll_loss2d nll_loss_forward nll_loss2d_forward": nll_forward,
        "nll_loss_backward nll_loss2d_backward": nll_backward,
        "poisson_nll_loss": poisson_nll,
        "smooth_l1_loss": smooth_l1,
        "smooth_l1_loss_backward": smooth_l1_backward,
        "soft_margin_loss": soft_margin,
        "soft_margin_loss_backward": soft_margin_backward,
        "triplet_margin_loss": triplet_margin,
    },
)
