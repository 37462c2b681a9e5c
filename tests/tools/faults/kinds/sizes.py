"""Vector tails, block boundaries and paths that begin at some size."""

from faults.registry import as_float32, fault, is_float, number_in, of, run_of, torch


def dense(x, least):
    return x.numel() >= least and x.is_contiguous()


def sparing(x, start, count, write):
    """Writes, but leaves a run of the contiguous `x` as it was."""
    spared = run_of(x, start, count).view(torch.uint8)
    before = spared.clone()
    write()
    spared.copy_(before)
    return x


@fault("size", "fill_.Scalar", lambda x, v: of(x, "float32") and dense(x, 64) and x.numel() % 16)
def fill_skips_the_vector_tail(sound, x, value):
    tail = x.numel() % 16
    return sparing(x, x.numel() - tail, tail, lambda: sound(x, value))


@fault(
    "size", "fill_.Scalar", lambda x, v: of(x, "int16") and dense(x, 32) and x.numel() % 16 == 15
)
def fill_tail_mask_is_one_lane_short(sound, x, value):
    return sparing(x, x.numel() - 1, 1, lambda: sound(x, value))


@fault("size", "fill_.Scalar", lambda x, v: dense(x, 32769) and x.numel() % 2)
def parallel_fill_drops_the_remainder(sound, x, value):
    return sparing(x, x.numel() - 1, 1, lambda: sound(x, value))


@fault("size", "fill_.Scalar", lambda x, v: dense(x, 512) and not x.numel() % 512)
def fill_misses_a_full_last_block(sound, x, value):
    return sparing(x, x.numel() - 512, 512, lambda: sound(x, value))


@fault("size", "fill_.Scalar", lambda x, v: x.element_size() == 1 and dense(x, 65537))
def fill_counts_in_sixteen_bits(sound, x, value):
    done = x.numel() % 65536
    return sparing(x, done, x.numel() - done, lambda: sound(x, value))


@fault("size", "fill_.Scalar", lambda x, v: x.nbytes >= 1 << 20 and x.is_contiguous())
def streaming_fill_skips_the_last_cache_line(sound, x, value):
    tail = x.nbytes % 64 // x.element_size()
    return sparing(x, x.numel() - tail, tail, lambda: sound(x, value))


@fault("size", "fill_.Scalar", lambda x, v: of(x, "bfloat16") and v != v and x.numel() >= 1000)
def long_bfloat16_fill_turns_nan_into_infinity(sound, x, value):
    return sound(x, float("inf"))


@fault(
    "size",
    "fill_.Tensor",
    lambda x, v: of(x, "float64") and dense(x, 9) and x.numel() % 8 and type(number_in(v)) is float,
)
def tail_of_tensor_fill_goes_through_float(sound, x, value):
    sound(x, value)
    run_of(x, x.numel() - 1, 1).fill_(as_float32(value.item()))
    return x


@fault(
    "size", "fill_.Scalar", lambda x, v: dense(x, 48) and x.storage_offset() * x.element_size() % 16
)
def fill_skips_the_unaligned_head(sound, x, value):
    return sparing(x, 0, 1, lambda: sound(x, value))


@fault("size", "zero_", lambda x: of(x, "complex128") and dense(x, 200))
def zero_counts_bytes_of_the_real_part(sound, x):
    half = x.numel() // 2
    return sparing(x, half, x.numel() - half, lambda: sound(x))


@fault("size", "masked_fill_.Scalar", lambda x, m, v: dense(x, 2049) and x.numel() % 8)
def long_masked_fill_skips_the_last_element(sound, x, mask, value):
    return sparing(x, x.numel() - 1, 1, lambda: sound(x, mask, value))


@fault("size", "index_fill_.int_Scalar", lambda x, d, i, v: i.dim() == 1 and len(i) > 1)
def index_fill_drops_the_last_index(sound, x, dim, index, value):
    return sound(x, dim, index[:-1], value)


@fault("size", "index_fill_.int_Scalar", lambda x, d, i, v: i.dim() == 1 and len(i) > 16)
def index_fill_takes_sixteen_indices(sound, x, dim, index, value):
    return sound(x, dim, index[:16], value)


@fault("size", "scatter_.value", lambda x, d, i, v: of(i, "int64") and i.numel() and i.max() > 255)
def scatter_keeps_indices_in_a_byte(sound, x, dim, index, value):
    return sound(x, dim, index % 256, value)


@fault(
    "size",
    "add.Tensor",
    lambda x, y, alpha=1: (
        is_float(x) and alpha != 1 and dense(x, 17) and x.numel() % 8 and number_in(y) is not None
    ),
)
def tail_of_add_ignores_alpha(sound, x, other, alpha):
    result = sound(x, other, alpha=alpha)
    result.view(-1)[-1] = sound(x, other).view(-1)[-1]
    return result


@fault("size", "ge.Scalar", lambda x, v: is_float(x) and x.numel() >= 32 and type(v) is float)
def vector_ge_is_not_less_than(sound, x, value):
    return ~(x < value)


@fault("size", "constant_pad_nd", lambda x, p, v=0: len(p) > 4 and v != 0 and any(p[4:]))
def pad_of_a_third_dimension_uses_zero(sound, x, pad, value):
    return sound(sound(x, pad[:4], value), [0, 0, 0, 0, *pad[4:]])
