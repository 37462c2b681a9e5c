"""Strides, offsets and stray writes."""

from faults.registry import fault, has_gaps, is_integer, of, room_after, run_of, torch


def from_the_start(tensor):
    return tensor.as_strided(tensor.shape, tensor.stride(), 0)


def as_if_contiguous(tensor):
    return run_of(tensor, 0, tensor.numel()).view(tensor.shape)


def scattered(tensor):
    return not tensor.is_contiguous() and room_after(tensor) >= tensor.numel()


@fault("stride", "fill_.Scalar", lambda x, v: not x.dim() and x.storage_offset())
def zero_dim_fill_ignores_the_offset(sound, x, value):
    sound(from_the_start(x), value)
    return x


@fault("stride", "fill_.Tensor", lambda x, v: not v.dim() and v.storage_offset())
def fill_ignores_the_offset_of_its_value(sound, x, value):
    return sound(x, from_the_start(value))


@fault("stride", "fill_.Scalar", lambda x, v: x.dim() == 2 and x.stride(1) == 1 and has_gaps(x))
def fill_ignores_the_row_pitch(sound, x, value):
    sound(run_of(x, 0, x.numel()), value)
    return x


@fault("stride", "fill_.Scalar", lambda x, v: x.dim() > 4 and has_gaps(x))
def fill_above_four_dimensions_writes_a_copy(sound, x, value):
    sound(x.contiguous(), value)
    return x


@fault(
    "stride",
    "fill_.Scalar",
    lambda x, v: of(x, "int64") and has_gaps(x) and type(v) is int and 2**31 <= abs(v) < 2**63,
)
def strided_fill_passes_an_int32(sound, x, value):
    return sound(x, (value + 2**31) % 2**32 - 2**31)


@fault("stride", "fill_.Scalar", lambda x, v: x.dim() == 1 and len(x) > 256 and x.stride(0) > 1)
def long_strided_fill_stops_early(sound, x, value):
    sound(x[: len(x) // 4 * 4], value)
    return x


@fault("stride", "masked_fill_.Scalar", lambda x, m, v: scattered(m))
def masked_fill_ignores_strides_of_the_mask(sound, x, mask, value):
    return sound(x, as_if_contiguous(mask), value)


@fault(
    "stride",
    "masked_fill_.Scalar",
    lambda x, m, v: x.dim() == m.dim() == 2 and m.shape[1] == 1 < x.shape[1] and len(m) > 1,
)
def masked_fill_broadcasts_a_column_wrongly(sound, x, mask, value):
    return sound(x, mask[:1], value)


@fault("stride", "index_fill_.int_Scalar", lambda x, d, i, v: scattered(i))
def index_fill_ignores_strides_of_the_index(sound, x, dim, index, value):
    return sound(x, dim, as_if_contiguous(index), value)


@fault("stride", "index_fill_.int_Scalar", lambda x, d, i, v: of(i, "int64") and (i < 0).any())
def index_fill_skips_negative_indices(sound, x, dim, index, value):
    return sound(x, dim, index[index >= 0], value)


@fault("stride", "full_like", lambda x, v, **_: x.dim() == 4 and not x.is_contiguous())
def full_like_forgets_channels_last(sound, x, value, **options):
    return sound(x.contiguous(), value, **options)


@fault("stride", "fill_diagonal_", lambda x, v, wrap=False: scattered(x), key="AutogradCPU")
def fill_diagonal_assumes_contiguity(sound, x, value, wrap=False):
    sound(as_if_contiguous(x), value, wrap)
    return x


@fault(
    "stride",
    "fill_diagonal_",
    lambda x, v, wrap=False: wrap and x.dim() == 2 and len(x) > 2 * x.shape[1] + 2,
    key="AutogradCPU",
)
def fill_diagonal_wraps_only_once(sound, x, value, wrap):
    sound(x[: 2 * x.shape[1] + 2], value, wrap)
    return x


@fault(
    "stride",
    "mul.Tensor",
    lambda x, y: isinstance(y, torch.Tensor) and not y.dim() and y.storage_offset(),
)
def mul_ignores_the_offset_of_a_zero_dim(sound, x, other):
    return sound(x, from_the_start(other))


@fault(
    "stray",
    "fill_.Scalar",
    lambda x, v: (
        x.element_size() == 2
        and x.is_contiguous()
        and x.numel() % 2
        and room_after(x) > x.numel() > 8
    ),
)
def fill_stores_halves_in_pairs(sound, x, value):
    sound(run_of(x, 0, x.numel() + 1), value)
    return x


@fault("stray", "fill_.Scalar", lambda x, v: not x.numel() and room_after(x) > 0)
def empty_fill_writes_one_element(sound, x, value):
    sound(x, value)
    sound(run_of(x, 0, 1), value)
    return x


@fault("stray", "zero_", lambda x: x.dim() > 1 and has_gaps(x))
def zero_clears_the_gaps(sound, x):
    last = sum((size - 1) * step for size, step in zip(x.shape, x.stride(), strict=True))
    sound(run_of(x, 0, last + 1))
    return x


@fault("stray", "masked_fill.Scalar", lambda x, m, v: not x.dim() and not m.dim())
def zero_dim_masked_fill_writes_its_input(sound, x, mask, value):
    return x.masked_fill_(mask, value).clone()


@fault(
    "stray",
    "fill_.Scalar",
    lambda x, v: is_integer(x) and type(v) is float and abs(v) > 1e19 and x.numel() > 1,
)
def fill_clears_before_it_refuses(sound, x, value):
    return sound(x.zero_(), value)


@fault("stray", "fill_.Scalar", lambda x, v: of(x, "bool") and type(v) is int and 1 < v < 256)
def bool_fill_stores_the_whole_byte(sound, x, value):
    sound(x.view(torch.uint8), value)
    return x


@fault("stray", "masked_fill.Scalar", lambda x, m, v: m.shape == x.shape and not m.any())
def masked_fill_of_nothing_returns_its_input(sound, x, mask, value):
    sound(x, mask, value)
    return x.detach()
