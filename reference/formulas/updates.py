"""The fused optimizers and the gradient scaler, which work on their operands in place."""

import math
from collections.abc import Callable
from functools import partial

from zerodim.reference.formulas.arrays import NoFormula, power, square
from zerodim.reference.formulas.functions import sqrt
from zerodim.reference.formulas.intervals import Interval, greatest, hull, product
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, documented

OPTIMIZER = Rule(
    "formula.optimizer",
    "A fused optimizer takes one step of its algorithm, in float32 for a 16-bit dtype. "
    "`state_steps` count that step already. Given `grad_scale`, it first divides the gradients by "
    "it in place. If `found_inf` is 1, it writes nothing. Nothing is specified if it is neither "
    "0 nor 1, or if a beta lies outside [0, 1).",
    documented(
        "The algorithms on the pages of torch.optim.Adam, AdamW, SGD and Adagrad, and the note "
        "on GradScaler in fused_adam_utils.cuh."
    ),
)
SCALER = Rule(
    "formula.gradient-scaler",
    "Unscaling multiplies each gradient by `inv_scale`, and sets `found_inf` to 1 if one was not "
    "finite. The scale backs off if `found_inf` is not 0. It grows after `growth_interval` steps "
    "without that, unless it would overflow.",
    documented("The documentation of torch.amp.GradScaler, and the comments on its two kernels."),
)

Updates = dict[str, Interval]


def _scaled(
    step: Callable[..., Updates],
    grads: Interval,
    maximize: bool,
    grad_scale: Interval | None = None,
    found_inf: Interval | None = None,
    **others: object,
) -> Updates:
    """What all the optimizers do before their `step`."""
    if found_inf and found_inf.value not in (0, 1):
        raise NoFormula
    if found_inf and found_inf.value:
        return {}
    unscaled = {"grads": grads / grad_scale} if grad_scale else {}
    grad = unscaled.get("grads", grads)
    return unscaled | step(-grad if maximize else grad, **others)


def _decayed(grad: Interval, param: Interval, weight_decay: Interval) -> Interval:
    return grad if weight_decay.value == 0 else grad + weight_decay * param


def _average(old: Interval, new: Interval, beta: Interval) -> Interval:
    """A kernel may also go from one end by the difference, which cancels."""
    average, size = beta * old + (1 - beta) * new, old.size + new.size
    if size > old.form.largest:
        return average.or_also(math.nan)
    return average.widened(old.form.epsilon * size)


def _quotient(rate: Interval, numerator: Interval, denominator: Interval) -> Interval:
    return product(rate, numerator, 1 / denominator)


def adam(
    grad: Interval,
    input: Interval,
    exp_avgs: Interval,
    exp_avg_sqs: Interval,
    state_steps: Interval,
    lr: Interval,
    beta1: Interval,
    beta2: Interval,
    weight_decay: Interval,
    eps: Interval,
    amsgrad: bool,
    max_exp_avg_sqs: Interval | None = None,
) -> Updates:
    if not all(beta.low >= 0 and beta.high < 1 for beta in (beta1, beta2)):
        raise NoFormula
    grad = _decayed(grad, input, weight_decay)
    mean, spread = _average(exp_avgs, grad, beta1), abs(_average(exp_avg_sqs, square(grad), beta2))
    moments = {"exp_avgs": mean, "exp_avg_sqs": spread}
    if amsgrad and max_exp_avg_sqs:
        peak = greatest([max_exp_avg_sqs, spread])
        # The maximum may pass over a NaN.
        spread = hull([peak, max_exp_avg_sqs]) if spread.has_nan else peak
        moments["max_exp_avg_sqs"] = spread
    first, second = (1 - power(beta, state_steps.value) for beta in (beta1, beta2))
    step = _quotient(lr / first, mean, sqrt(spread) / sqrt(second) + eps)
    return {**moments, "input": input - step}


def adamw(
    grad: Interval, input: Interval, lr: Interval, weight_decay: Interval, **others: object
) -> Updates:
    if weight_decay.value != 0:
        input = hull([input - product(lr, weight_decay, input), input * (1 - lr * weight_decay)])
    without_decay: Callable[..., Updates] = partial(adam, weight_decay=input.of(0))
    return without_decay(grad, input, lr=lr, **others)


def sgd(
    grad: Interval,
    input: Interval,
    weight_decay: Interval,
    momentum: Interval,
    lr: Interval,
    dampening: Interval,
    nesterov: bool,
    is_first_step: bool,
    momentum_buffer_list: Interval | None = None,
) -> Updates:
    grad = _decayed(grad, input, weight_decay)
    if momentum.value == 0 or momentum_buffer_list is None:
        return {"input": input - lr * grad}
    buffer = grad if is_first_step else momentum * momentum_buffer_list + (1 - dampening) * grad
    direction = grad + momentum * buffer if nesterov else buffer
    return {"input": input - lr * direction, "momentum_buffer_list": buffer}


def adagrad(
    grad: Interval,
    input: Interval,
    state_sums: Interval,
    state_steps: Interval,
    lr: Interval,
    lr_decay: Interval,
    weight_decay: Interval,
    eps: Interval,
) -> Updates:
    grad = _decayed(grad, input, weight_decay)
    squares, rate = state_sums + square(grad), lr / (1 + (state_steps - 1) * lr_decay)
    return {"input": input - _quotient(rate, grad, sqrt(squares) + eps), "state_sums": squares}


def unscale(input: Interval, found_inf: Interval, inv_scale: Interval) -> Updates:
    unscaled = {"input": input * inv_scale}
    return unscaled if math.isfinite(input.value) else {**unscaled, "found_inf": input.of(1)}


def update_scale(
    input: Interval,
    growth_tracker: int,
    found_inf: Interval,
    scale_growth_factor: Interval,
    scale_backoff_factor: Interval,
    growth_interval: int,
) -> dict[str, Interval | int]:
    if found_inf.value != 0:
        return {"input": input * scale_backoff_factor, "growth_tracker": 0}
    if growth_tracker + 1 < growth_interval:
        return {"growth_tracker": growth_tracker + 1}
    if growth_tracker + 1 > growth_interval:
        raise NoFormula
    grown = input * scale_growth_factor
    if grown.has_nan or abs(grown).low > input.form.largest:
        return {"growth_tracker": 0}
    is_near_overflow = grown.size > input.form.largest
    return {"input": hull([grown, input]) if is_near_overflow else grown, "growth_tracker": 0}


declare(
    OPTIMIZER,
    Over.UPDATES,
    {
        "_fused_adagrad_": partial(_scaled, adagrad),
        "_fused_adam_": partial(_scaled, adam),
        "_fused_adamw_": partial(_scaled, adamw),
        "_fused_sgd_": partial(_scaled, sgd),
    },
)
declare(
    SCALER,
    Over.UPDATES,
    {"_amp_foreach_non_finite_check_and_unscale_": unscale, "_amp_update_scale_": update_scale},
)
