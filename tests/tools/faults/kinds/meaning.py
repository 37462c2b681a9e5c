"""Rank, promotion, extraction, devices, gradients and old contents."""

from faults.registry import fault, is_float, is_integer, number_in, of, torch


def zero_dim(operand):
    return isinstance(operand, torch.Tensor) and not operand.dim()


def dimensioned(operand):
    return isinstance(operand, torch.Tensor) and operand.dim()


@fault("rank", "full", lambda size, v, **_: not size)
def full_of_no_sizes_has_one_dimension(sound, size, value, **options):
    return sound([1], value, **options)


@fault("rank", "sum.dim_IntList", lambda x, d, keepdim=False, **_: keepdim and not x.dim())
def sum_keeps_a_dimension_that_is_not_there(sound, x, dim, keepdim, **options):
    return sound(x, dim, keepdim, **options).reshape(1)


@fault("rank", "fill_.Tensor", lambda x, v: v.shape == (1,))
def fill_accepts_a_one_element_vector(sound, x, value):
    return sound(x, value[0])


@fault("rank", "nonzero", lambda x: not x.dim())
def nonzero_of_zero_dim_has_a_column(sound, x):
    return sound(x.reshape(1))


@fault("rank", "cumsum", lambda x, dim, **_: not x.dim() and dim == -1)
def cumsum_refuses_minus_one_for_zero_dim(sound, x, dim, **options):
    raise IndexError("Dimension out of range: the tensor has no dimensions")


@fault("rank", "add_.Tensor", lambda x, y, **_: not x.dim() and dimensioned(y) and y.shape == (1,))
def in_place_add_squeezes_its_operand(sound, x, other, **options):
    return sound(x, other[0], **options)


@fault("rank", "gather", lambda x, d, i, **_: not i.dim())
def gather_with_zero_dim_index_has_a_dimension(sound, x, dim, index, **options):
    return sound(x, dim, index, **options).reshape(1)


@fault(
    "promotion",
    "mul.Tensor",
    lambda x, y: of(x, "float32") and x.dim() and zero_dim(y) and of(y, "float64"),
)
def zero_dim_double_widens_the_product(sound, x, other):
    return sound(x.double(), other)


@fault(
    "promotion",
    "sub.Tensor",
    lambda x, y, **_: of(x, "int64") and not x.dim() and of(y, "int8", "int16") and y.dim(),
)
def zero_dim_on_the_left_decides_the_dtype(sound, x, other, **options):
    return sound(x, other.long(), **options)


@fault("promotion", "full", lambda s, v, dtype=None, **_: dtype is None and type(v) is bool)
def full_infers_int64_from_bool(sound, size, value, **options):
    return sound(size, int(value), **options)


@fault(
    "promotion",
    "div.Tensor",
    lambda x, y: is_integer(x) and type(y) is int and torch.get_default_dtype() != torch.float32,
)
def integer_div_ignores_the_default_dtype(sound, x, other):
    return sound(x.float(), other)


@fault("promotion", "mul_.Tensor", lambda x, y: is_integer(x) and type(y) is float and y in (1, 2))
def in_place_mul_accepts_a_whole_float(sound, x, other):
    return sound(x, int(other))


@fault("promotion", "lt.Scalar", lambda x, v: is_integer(x) and type(v) is float and abs(v) < 100)
def lt_casts_the_scalar_to_the_tensor(sound, x, value):
    return sound(x, int(value))


@fault(
    "promotion",
    "where.self",
    lambda c, x, y: of(x, "float16") and x.dim() and of(y, "float32") and not y.dim(),
)
def where_promotes_by_dtype_alone(sound, condition, x, other):
    return sound(condition, x.float(), other)


@fault("extraction", "_local_scalar_dense", lambda x: of(x, "uint32"))
def item_reads_uint32_as_signed(sound, x):
    return sound(x.view(torch.int32))


@fault("extraction", "_local_scalar_dense", lambda x: of(x, "float8_e4m3fnuz"))
def item_mistakes_the_float8_format(sound, x):
    return sound(x.view(torch.float8_e4m3fn))


@fault(
    "extraction", "_local_scalar_dense", lambda x: of(x, "bfloat16") and 0 < abs(x.item()) < 1e-38
)
def item_flushes_bfloat16_subnormals(sound, x):
    return sound(x) * 0


@fault("extraction", "_local_scalar_dense", lambda x: x.dim() and x.storage_offset())
def item_of_a_slice_ignores_the_offset(sound, x):
    return sound(x.as_strided((), (), 0))


@fault(
    "extraction",
    "is_nonzero",
    lambda x: x.is_complex() and x.numel() == 1,
    key="AutogradCPU",
)
def truth_looks_at_the_real_part(sound, x):
    return bool(x.item().real)


@fault("extraction", "is_nonzero", lambda x: of(x, "float64") and x.numel() == 1, key="AutogradCPU")
def truth_of_a_double_goes_through_float(sound, x):
    return sound(x.float())


@fault("device", "new_full", lambda x, size, v, **_: not size, key="AutogradMeta")
def zero_dim_new_full_lands_on_the_cpu(sound, x, size, value, **options):
    return torch.zeros((), dtype=sound(x, size, value, **options).dtype)


@fault(
    "device",
    "mul.Tensor",
    lambda x, y: zero_dim(x) and x.is_cpu and zero_dim(y),
    key="AutogradMeta",
)
def product_follows_a_cpu_scalar_on_the_left(sound, x, other):
    return torch.zeros((), dtype=sound(x, other).dtype)


@fault("device", "fill_.Tensor", lambda x, v: v.is_cpu, key="AutogradMeta")
def fill_refuses_a_cpu_value(sound, x, value):
    raise RuntimeError("Expected all tensors to be on the same device")


def scaled(value, factor):
    """The same value, whose gradient is multiplied by `factor`."""
    twin = value.clone()
    if twin.requires_grad:
        twin.register_hook(lambda gradient: gradient * factor)
    return twin


@fault("gradient", "fill_.Tensor", lambda x, v: v.requires_grad and x.numel(), key="AutogradCPU")
def fill_gradient_is_a_mean(sound, x, value):
    return sound(x, scaled(value, 1 / x.numel()))


@fault("gradient", "masked_fill.Tensor", lambda x, m, v: v.requires_grad, key="AutogradCPU")
def masked_fill_value_gets_no_gradient(sound, x, mask, value):
    return sound(x, mask, scaled(value, 0))


@fault(
    "gradient",
    "index_fill.int_Tensor",
    lambda x, d, i, v: v.requires_grad and i.numel() > len(i.unique()),
    key="AutogradCPU",
)
def index_fill_gradient_counts_repeats(sound, x, dim, index, value):
    return sound(x, dim, index, scaled(value, index.numel() / len(index.unique())))


@fault(
    "gradient",
    "fill_.Scalar",
    lambda x, v: x.requires_grad and x.is_leaf and not x.dim(),
    key="AutogradCPU",
)
def zero_dim_leaf_may_be_filled(sound, x, value):
    sound(x.detach(), value)
    return x


@fault("gradient", "zero_", lambda x: not x.requires_grad, key="AutogradCPU")
def zero_leaves_the_version_alone(sound, x):
    sound(x.data)
    return x


@fault(
    "deviation",
    "floor_divide",
    lambda x, y: of(x, "int64") and repr(number_in(y)) == "-1" and (x == -(2**63)).any(),
)
def overflowing_quotient_spoils_its_neighbours(sound, x, other):
    return torch.ones_like(x)


@fault(
    "promotion", "add.Tensor", lambda x, y, **_: is_float(x) and type(y) is complex and not y.imag
)
def add_takes_a_real_complex_for_a_float(sound, x, other, **options):
    return sound(x, other.real, **options)


@fault("contents", "masked_fill_.Scalar", lambda x, m, v: is_float(x) and not x.isfinite().all())
def masked_fill_lets_the_old_nan_through(sound, x, mask, value):
    """As a blend by multiplication does."""
    spoiled = mask & ~x.isfinite()
    return sound(sound(x, mask, value), spoiled, float("nan"))


@fault("contents", "index_fill_.int_Scalar", lambda x, d, i, v: is_float(x) and x.isnan().any())
def index_fill_keeps_the_old_nan(sound, x, dim, index, value):
    held = x.isnan()
    return sound(x, dim, index, value).masked_fill_(held, float("nan"))
