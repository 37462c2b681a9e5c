"""Fake quantization, the gradients of its learnable form, and its observer."""

from typing import NamedTuple

from zerodim.reference.formulas.arrays import Array, NoFormula, each, single, total
from zerodim.reference.formulas.intervals import (
    Interval,
    clamp,
    greatest,
    hull,
    least,
    to_nearest,
    where,
)
from zerodim.reference.formulas.table import Over, Result, Written, declare
from zerodim.reference.numeric.dtypes import BOOL
from zerodim.reference.rules import Rule, documented

QUANTIZED = Rule(
    "formula.fake-quantize",
    "With a positive scale and an integer zero point, fake quantization gives "
    "(clamp(round(x / scale) + zero_point) - zero_point) * scale, and its mask says where nothing "
    "was clamped. The learnable gradients pass straight through the rounding, and those of the "
    "scale and the zero point are multiplied by grad_factor. An observer moves its range by "
    "averaging_const towards that of its input.",
    documented(
        "The page of torch.fake_quantize_per_tensor_affine, and Esser and others, Learned Step "
        "Size Quantization, which the learnable operators cite."
    ),
)


class Grid(NamedTuple):
    """A scale and a zero point for each element."""

    scales: Array
    zeros: Array
    low: int
    high: int

    def steps(self, x: Interval, scale: Interval, zero: Interval) -> Interval:
        """Kernels add the zero point before or after they round, which differs at a tie."""
        scaled = hull((x / scale, x * (1 / scale)))
        return hull((to_nearest(scaled) + zero, to_nearest(scaled + zero)))

    def is_inside(self, steps: Interval) -> Interval:
        return where(steps < self.low, steps.of(0), where(steps > self.high, steps.of(0), 1))


def _grid(
    input: Array, scale: Array | float, zero_point: Array | int, axis: int | None, *ends: int
) -> Grid:
    if not (input.items and (axis is None or 0 <= axis < len(input.shape))):
        raise NoFormula
    shape = () if axis is None else (input.shape[axis], *[1] * len(input.shape[axis + 1 :]))

    def spread(given: Array | float) -> Array:
        own = given if isinstance(given, Array) else single(input.items[0].of(given))
        if len(own.items) != (shape or (1,))[0]:
            raise NoFormula
        return Array(shape, own.items).broadcast_to(input.shape)

    grid = Grid(spread(scale), spread(zero_point), *ends)
    are_whole = all(x.value % 1 == 0 and grid.low <= x.value <= grid.high for x in grid.zeros.items)
    if not (are_whole and all(x > 0 for x in grid.scales.items)):
        raise NoFormula
    return grid


def fake_quantize(
    input: Array,
    scale: Array | float,
    zero_point: Array | int,
    quant_min: int,
    quant_max: int,
    axis: int | None = None,
    fake_quant_enabled: Array | None = None,
    grad_factor: float = 1,
) -> Result:
    grid = _grid(input, scale, zero_point, axis, quant_min, quant_max)
    if fake_quant_enabled and [x.value for x in fake_quant_enabled.items] != [1]:
        raise NoFormula
    steps = each(grid.steps, input, grid.scales, grid.zeros)
    values = each(
        lambda own, scale, zero: (clamp(own, quant_min, quant_max) - zero) * scale,
        steps,
        grid.scales,
        grid.zeros,
    )
    return values, each(grid.is_inside, steps)._replace(dtype=BOOL)


def learnable_backward(
    grad_output: Array,
    input: Array,
    scale: Array,
    zero_point: Array,
    quant_min: int,
    quant_max: int,
    axis: int | None = None,
    grad_factor: float = 1,
) -> Result:
    grid = _grid(input, scale, zero_point, axis, quant_min, quant_max)
    if grad_output.shape != input.shape:
        raise NoFormula

    def by_scale(x: Interval, scale: Interval, zero: Interval) -> Interval:
        steps = grid.steps(x, scale, zero)
        kept = clamp(steps, quant_min, quant_max) - zero
        return kept - grid.is_inside(steps) * hull((x / scale, x * (1 / scale)))

    def summed(slopes: Array) -> list[Interval]:
        terms = each(lambda own, slope: own * slope * grad_factor, grad_output, slopes)
        if axis is None:
            return [total(terms.items)]
        if len(input.shape) == 1:
            return list(terms.items)
        return list(map(total, terms.slices([at for at in range(len(input.shape)) if at != axis])))

    inside = each(grid.is_inside, each(grid.steps, input, grid.scales, grid.zeros))
    # Autograd casts these, and no document gives their dtypes.
    return (
        each(Interval.__mul__, grad_output, inside).items,
        summed(each(by_scale, input, grid.scales, grid.zeros)),
        summed(each(lambda passes, scale: (passes - 1) * scale, inside, grid.scales)),
    )


def observe(
    input: Array,
    observer_on: Array,
    fake_quant_on: Array,
    running_min: Array,
    running_max: Array,
    scale: Array,
    zero_point: Array,
    averaging_const: float,
    per_row_fake_quant: bool = False,
    **_: object,
) -> Written:
    """How a scale is chosen from the range is FBGEMM's, and is left to the witnesses."""
    if per_row_fake_quant or not input.items or [x.value for x in observer_on.items] != [1]:
        raise NoFormula

    def moved(running: Array, new: Interval) -> list[Interval]:
        return [old + averaging_const * (new - old) for old in running.items]

    low, high = moved(running_min, least(input.items)), moved(running_max, greatest(input.items))
    running = {"running_min": low, "running_max": high}
    if any(x.value for x in fake_quant_on.items):
        return Written(None, running)
    mask = each(lambda x: x.of(1), input)._replace(dtype=BOOL)
    return Written((input, mask), {**running, "scale": scale.items, "zero_point": zero_point.items})


declare(
    QUANTIZED,
    Over.ARRAYS,
    {
        """
        fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask
        fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask
        _fake_quantize_per_tensor_affine_cachemask_tensor_qparams
        _fake_quantize_learnable_per_tensor_affine _fake_quantize_learnable_per_channel_affine
        """: fake_quantize,
        """
        _fake_quantize_learnable_per_tensor_affine_backward
        _fake_quantize_learnable_per_channel_affine_backward
        """: learnable_backward,
        "fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper": observe,
    },
)
