"""How a gamma or a beta sample moves with its shape, if its quantile stays."""

from collections.abc import Callable

from mpmath import mpf

from zerodim.reference.formulas.functions import as_double, mp
from zerodim.reference.formulas.intervals import Interval
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, observed

SHARE = 0.01
TAIL = 0.001
LEAST_SHAPE, MOST_SHAPE = 0.01, 1000

SAMPLE = Rule(
    "formula.sample-gradient",
    "The gradient of a gamma or Dirichlet sample is that of its quantile by the shape, to within "
    f"{SHARE:.0%}. That holds for shapes from {LEAST_SHAPE} to {MOST_SHAPE}, and for a sample "
    f"with more than {TAIL} of the distribution on either side.",
    observed(
        "The kernels are fitted approximations. PyTorch's own tests hold them to 0.05% and 0.5% "
        "on drawn samples."
    ),
)


def _of_quantile(level: Callable[[mpf], mpf], shape: Interval, density: mpf) -> Interval | None:
    step = mp.ldexp(shape.value, -24)
    below, above = level(shape.value - step), level(shape.value + step)
    if not TAIL < below < 1 - TAIL:
        return None
    true = as_double((below - above) / (2 * step) / density)
    return Interval.rounded(true, shape.form, SHARE / shape.form.epsilon)


def _gamma(shape: Interval, sample: Interval) -> Interval | None:
    x = mp.mpf(sample.value)
    if not (LEAST_SHAPE <= shape.value <= MOST_SHAPE and 1e-30 < x < 2 * MOST_SHAPE):
        return None
    density = x ** (shape.value - 1) * mp.exp(-x) / mp.gamma(shape.value)
    return _of_quantile(lambda own: mp.gammainc(own, 0, x, regularized=True), shape, density)


def _dirichlet(sample: Interval, shape: Interval, total: Interval) -> Interval | None:
    x, other = mp.mpf(sample.value), total.value - shape.value
    if not (
        all(LEAST_SHAPE <= own <= MOST_SHAPE for own in (shape.value, other)) and 1e-30 < x < 1
    ):
        return None
    # The operator also divides by 1 - x.
    density = x ** (shape.value - 1) * (1 - x) ** other / mp.beta(shape.value, other)
    return _of_quantile(lambda own: mp.betainc(own, other, 0, x, regularized=True), shape, density)


declare(SAMPLE, Over.REALS, {"_dirichlet_grad": _dirichlet, "_standard_gamma_grad": _gamma})
