"""Decompositions and batching rules that compute in another dtype than the kernel does."""

import cmath
import math
from collections.abc import Sequence

from zerodim.conformance.known.elements import may_give
from zerodim.conformance.known.lowered_arithmetic import as_integer
from zerodim.conformance.known.registry import LOW, MEDIUM, OLDEST_OF_LAYERS, Deviation
from zerodim.reference.allowed import NOT_FINITE, Element, Near, one_of, sample
from zerodim.reference.arithmetic.basic import add, wrapped_to
from zerodim.reference.arithmetic.formulas import Term, product_of
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, NUMBERS, STANDARD, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE, SINGLE, FloatFormat
from zerodim.reference.operations.blends import lerp_dtype, with_term
from zerodim.reference.operations.copies import to
from zerodim.reference.operations.products import Pairs, scaled_sum, scales_of
from zerodim.reference.operations.reductions import cast_first
from zerodim.reference.operations.searching import compared_in
from zerodim.reference.operations.spacings import evenly
from zerodim.reference.operations.thresholds import bound_of
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.conversion import cast, checked, is_narrow_float
from zerodim.reference.semantics.elementwise import converted, refuse_to_resize
from zerodim.reference.semantics.promotion import dtype_of_number, result_type
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, unwrapped

SEARCH_CONVERTS = Deviation(
    "search-converts-otherwise",
    "isin, bucketize and searchsorted compare a scalar in another dtype than eager",
    "A number becomes a tensor of the default dtype, and a zero-dim tensor promotes as if it had "
    "dimensions. Some calls fail where that dtype does not hold the number.",
    "x = torch.tensor([0.1], dtype=torch.float16)  # input\ntorch.isin(0.1, x)",
    examples={
        "vmap": "x = torch.tensor([255], dtype=torch.uint8)\n"
        "y = torch.tensor(2049, dtype=torch.int32)\ntorch.searchsorted(x, y)"
    },
    targets=("decomp", "export", "inductor", "vmap"),
    device="cpu",
    tried_from=OLDEST_OF_LAYERS,
    severity=MEDIUM,
)
_DECOMP = ("decomp",)
_DECOMPOSING = ("decomp", "export", "inductor")
_SEARCHES = ("isin", "bucketize")


def _dtype_as_tensor(machine: Machine, value: Tensor | Number) -> DType:
    if type(value) is Tensor:
        return value.dtype
    return machine.default_dtype if machine.operation == "isin" else dtype_of_number(machine, value)


def _is_decomposed_search(machine: Machine, values: Tensor | Number, among: Value) -> bool:
    is_scalar = type(values) is not Tensor or not values.shape
    return machine.operation in _SEARCHES and is_scalar and type(among) is Tensor


def _is_batched_search(machine: Machine, values: Tensor | Number, among: Value) -> bool:
    if type(values) is Tensor:
        return machine.operation != "isin" and not values.shape
    # From 2.16 a number is batched as a tensor too.
    return machine.operation != "isin" and machine.edition.release >= (2, 16)


@SEARCH_CONVERTS.swaps(compared_in, _is_decomposed_search, on=_DECOMPOSING)
def _with_a_dimension(machine: Machine, values: Tensor | Number, among: Tensor) -> DType:
    shape = (1,) if among.shape else ()
    operands = Tensor(_dtype_as_tensor(machine, values), 0, shape, shape), among
    if not {operand.dtype for operand in operands} <= set(STANDARD):
        # These do not promote, and patterns have the errors.
        return compared_in.right(machine, values, among)
    return result_type(machine, operands)


@SEARCH_CONVERTS.swaps(compared_in, _is_batched_search, on=("vmap",))
def _as_a_batch(machine: Machine, values: Tensor | Number, among: Tensor) -> DType:
    is_float = type(values) is float
    return _with_a_dimension(machine, Tensor(FLOAT64, 0, (), ()) if is_float else values, among)


def given_number(machine: Machine, position: int) -> Number | None:
    operand = machine.operands[position] if position < len(machine.operands) else None
    number = unwrapped(operand)
    return number if isinstance(number, NUMBERS) else None


def _is_searched_number(machine: Machine, number: Number, dtype: DType) -> bool:
    return machine.operation in _SEARCHES and number is given_number(machine, 0)


@SEARCH_CONVERTS.swaps(cast, _is_searched_number, on=_DECOMPOSING)
def _through_a_tensor(machine: Machine, number: Number, dtype: DType) -> Element:
    held = sample(cast.right(machine, number, _dtype_as_tensor(machine, number)))
    return cast.right(machine, held, dtype)


SKIPS_ITS_CAST = Deviation(
    "reduction-skips-its-cast",
    "A decomposed reduction or scan casts its result, and not its input",
    "It computes in float32. Eager casts each element to `dtype` first, where it can overflow.",
    "x = torch.tensor([1e5, 1e-3])\nx.prod(0, dtype=torch.float16)",
    targets=("decomp",),
    tried_from=OLDEST_OF_LAYERS,
    severity=MEDIUM,
)


def _reduces_to_a_narrow_float(machine: Machine, input: Tensor, dtype: DType) -> bool:
    is_narrow = dtype.is_float and dtype.size < FLOAT32.size and input.dtype is not dtype
    return is_narrow and machine.operation in ("sum", "prod", "cumsum", "cumprod")


@SKIPS_ITS_CAST.swaps(cast_first, _reduces_to_a_narrow_float)
def _to_float32(machine: Machine, input: Tensor, dtype: DType) -> Tensor:
    return to(machine, input, dtype=FLOAT32)


THROUGH_DEFAULT_DTYPE = Deviation(
    "bound-through-the-default-dtype",
    "A decomposition takes a scalar through the default dtype, or through a real one",
    "linspace and threshold of integers lose digits, and a zero-dim end of linspace or logspace "
    "loses its imaginary part.",
    "x = torch.tensor(1j)  # input\ntorch.linspace(x, 4, 5, dtype=torch.complex64)",
    targets=("decomp", "export", "inductor"),
    device="cpu",
    tried_from=OLDEST_OF_LAYERS,
    severity=MEDIUM,
)
_OF_EXPORTS = ("decomp", "export")


def _is_a_complex_end(machine: Machine, value: Value) -> bool:
    is_complex = type(value) is Tensor and value.dtype.is_complex
    return is_complex and machine.operation in ("linspace", "logspace")


@THROUGH_DEFAULT_DTYPE.swaps(as_scalar, _is_a_complex_end)
def _real_part(machine: Machine, value: Tensor) -> float:
    return as_scalar.right(machine, value).real


@THROUGH_DEFAULT_DTYPE.swaps(
    bound_of, lambda _, number, dtype: dtype.is_integer and type(number) is float, on=_OF_EXPORTS
)
def _as_an_operand(machine: Machine, number: float, dtype: DType) -> float:
    return round_to(number, machine.default_dtype.form)


def _replaces_integers(machine: Machine, number: Number, dtype: DType) -> bool:
    is_float = type(number) is float and math.isfinite(number)
    return machine.operation == "threshold" and dtype.is_integer and is_float


@THROUGH_DEFAULT_DTYPE.swaps(checked, _replaces_integers, on=_OF_EXPORTS)
def _rounded_first(machine: Machine, number: float, dtype: DType) -> Element:
    checked.right(machine, number, dtype)
    return as_integer(round_to(number, machine.default_dtype.form), dtype)


def computed_in(form: FloatFormat, points: Sequence[float], dtype: DType) -> list[Element]:
    """The points of a real linspace, if its steps are rounded to the format."""
    error = 8 * form.epsilon * max(map(abs, points), default=0) + len(points) * form.smallest
    if dtype.is_float:
        return [near(point, error, dtype, places=1) for point in points]
    if dtype.is_bool:
        return [bool(point) for point in points]
    return [_integer_near(point, error, dtype) for point in points]


def _integer_near(point: float, error: float, dtype: DType) -> Element:
    options = [as_integer(point + side * error, dtype) for side in (-1, 1)]
    if error > 0.5 and dtype.lowest <= point <= dtype.highest:
        options.append(Near(int(point), error + 1))
    return one_of(options)


def _has_whole_points(_: Machine, start: Number, end: Number, count: int, dtype: DType) -> bool:
    return not dtype.is_inexact and math.isfinite(count * (end - start).real)


@THROUGH_DEFAULT_DTYPE.swaps(evenly, _has_whole_points, on=_DECOMP)
def _in_the_default_dtype(
    machine: Machine, start: Number, end: Number, count: int, dtype: DType
) -> list[Element]:
    points = [(start + at * (end - start) / max(count - 1, 1)).real for at in range(count)]
    return computed_in(machine.default_dtype.form, points, dtype)


SCALAR_PROMOTES = Deviation(
    "scalar-promotes-the-result",
    "A scalar of a higher category promotes a traced result",
    "Eager converts it to the dtype, or has no kernel. It happens to the weight of lerp, the ends "
    "of logspace, and `alpha` and `beta` of integer products.",
    "x = torch.tensor([[16]])  # input\ny = torch.tensor([[2]])  # input\n"
    "z = torch.tensor([[-1]])  # input\nx.addmm(y, z, alpha=2.5)",
    examples={"decomp": "x = torch.tensor([4])\ny = torch.tensor([7])\ntorch.lerp(x, y, 0.5)"},
    targets=("decomp", "inductor"),
    device="cpu",
    tried_from=OLDEST_OF_LAYERS,
    severity=MEDIUM,
)


@SCALAR_PROMOTES.swaps(
    lerp_dtype, lambda _, start, end, weight, out: type(weight) in (float, complex), on=_DECOMP
)
def _with_the_weight(
    machine: Machine, start: Tensor, end: Tensor, weight: Number, out: Output
) -> DType:
    return result_type(machine, (start, end, weight))


def _has_fractions(_: Machine, numbers: Sequence[Number], dtype: DType, is_used: bool) -> bool:
    return dtype.is_integer and float in map(type, numbers) and complex not in map(type, numbers)


@SCALAR_PROMOTES.swaps(scales_of, _has_fractions, on=("inductor",))
def _unconverted(
    machine: Machine, numbers: Sequence[Number], dtype: DType, is_used: bool
) -> list[Number]:
    return list(numbers)


def _is_scaled_by_a_float(
    _: Machine, addend: Number, pairs: Pairs, beta: Number | None, alpha: Number, dtype: DType
) -> bool:
    return dtype.is_integer and float in (type(beta), type(alpha))


@SCALAR_PROMOTES.swaps(scaled_sum, _is_scaled_by_a_float, on=("inductor",))
def _scaled_in_float32(
    machine: Machine,
    addend: int,
    pairs: Sequence[tuple[int, int]],
    beta: float | None,
    alpha: float,
    dtype: DType,
) -> Element:
    product = dtype.wrap(sum(left * right for left, right in pairs))
    terms = (round_to(alpha * product, SINGLE), round_to((beta or 0) * addend, SINGLE))
    return as_integer(round_to(sum(terms), SINGLE), dtype)


VALUE_APART = Deviation(
    "value-multiplied-apart",
    "Dynamo rewrites addcmul and addcdiv with a `value` into a product and a sum",
    "The value is neither converted to the dtype nor checked. It can promote the result, and "
    "integers are then computed in floats.",
    "x = torch.tensor([2**24 + 1])  # input\ny = torch.tensor([0])  # input\n"
    "z = torch.tensor([0])  # input\nx.addcmul_(y, z, value=2.0)",
    targets=("aot_eager", "inductor"),
    tried_from=OLDEST_OF_LAYERS,
    severity=MEDIUM,
)


def _has_a_value(machine: Machine, addend: Number, term: Term, dtype: DType) -> bool:
    return dtype.is_integer and any(
        type(operand) is not Tensor or not operand.shape for operand in machine.operands[3:]
    )


@VALUE_APART.swaps(with_term, _has_a_value)
def _in_floats(machine: Machine, addend: int, term: Term, dtype: DType) -> Element:
    value, product = machine.operands[3], wrapped_to(product_of(term.factors[1:]), dtype)
    forms = {SINGLE, DOUBLE}
    if type(value) is Tensor and value.dtype.is_inexact:
        forms.add(value.dtype.form)
    scale, sums = as_scalar.right(machine, value).real, list[float]()
    for form in forms:
        scaled = round_to(scale, form) * round_to(product, form)
        # The product may be fused with the sum, or rounded first.
        sums += [
            round_to(x + round_to(addend, form), form) for x in (scaled, round_to(scaled, form))
        ]
    return one_of(as_integer(total, dtype) for total in sums)


PLAINER_FORMULA = Deviation(
    "plainer-formula",
    "An operator is replaced by its textbook formula",
    "That overflows, cancels or spreads a NaN where the kernel does not.",
    "x = torch.tensor([30.0])  # input\ny = torch.tensor([1.0])  # input\n"
    "torch.ops.aten.soft_margin_loss_backward(y, x, y, 0)",
    targets=("decomp",),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


@may_give(PLAINER_FORMULA, ("sigmoid", "special_expit"), on=_DECOMP)
def _by_an_infinite_power(alone: Number, dtype: DType, x: Number) -> list[Element] | None:
    return [NOT_FINITE] if dtype.is_complex and not -x.real < math.log(dtype.form.largest) else None


@PLAINER_FORMULA.swaps(
    as_plainly,
    lambda _, call, given, dtype: (
        call.operator.name == "soft_margin_loss_backward" and dtype.is_float
    ),
    on=_DECOMP,
)
def _by_sigmoid_less_one(
    machine: Machine, call: BoundCall, given: Witnessed, dtype: DType
) -> Element:
    """The difference is only as exact as a number near 1."""
    factors = (memory.read(machine, call.tensors[name]) for name in ("grad_output", "target"))
    scale = math.prod(max(filter(math.isfinite, map(abs, x)), default=0) for x in factors)
    return one_of((given, Near(given.centre, scale * dtype.form.epsilon)))


@PLAINER_FORMULA.swaps(
    cast_first,
    lambda machine, input, dtype: machine.operation == "cumprod" and dtype.is_complex,
    on=_DECOMP,
)
def _times_ones(machine: Machine, input: Tensor, dtype: DType) -> Tensor:
    """Each product is filled up with factors of 1 + 0j, which make NaN of an infinity."""
    elements = memory.read(machine, cast_first.right(machine, input, dtype))
    spoilt = [x if cmath.isfinite(x) else complex(math.nan, math.nan) for x in elements]
    return memory.create(machine, dtype, input.shape, input.on_cpu, spoilt)


MULTIPLIES_TWICE = Deviation(
    "alpha-multiplies-twice",
    "A decomposed complex sum with `alpha` multiplies once too often",
    "The operand is multiplied, and then added by a kernel that multiplies it by one again. That "
    "makes NaN of an infinity, and changes the sign of a zero.",
    "x = torch.tensor(3)\ny = torch.tensor(1e308 + 1j, dtype=torch.complex128)\n"
    "torch.add(x, y, alpha=2)",
    targets=("decomp",),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


def _scales_to_infinity(
    machine: Machine, left: Number, right: Number, dtype: DType, alpha: Number = 1
) -> bool:
    if not dtype.is_complex or not machine.operands[2:]:
        return False
    scaled = alpha * right
    return not all(abs(part) <= dtype.form.largest for part in (scaled.real, scaled.imag))


MULTIPLIES_TWICE.gives(add, NOT_FINITE, _scales_to_infinity)


RESIZED_IN_PLACE = Deviation(
    "decomposition-resizes-in-place",
    "A decomposed in-place operation grows a zero-dim view, and overwrites what lies behind it",
    "Eager refuses a result that does not fit. The decomposition treats the tensor as an `out=`.",
    "x = torch.tensor([1.0, 8.0, 8.0]).as_strided((), (), 0)  # input\n"
    "y = torch.tensor([2.0, 3.0])  # input\n"
    "x.add_(y)",
    targets=("decomp",),
    tried_from=OLDEST_OF_LAYERS,
    fixed=(2, 14),
    severity=MEDIUM,
)
RESIZED_IN_PLACE.gives(refuse_to_resize, None, lambda _, out, shape: out.numel < math.prod(shape))

WIDE_FACTOR = Deviation(
    "decomposed-factor-stays-wide",
    "Decomposed addcmul and addcdiv do not round a zero-dim operand to a 16-bit result's dtype",
    "Eager casts every operand to that dtype first. The decomposition casts them to float32.",
    "x = torch.tensor([0.3], dtype=torch.bfloat16)  # input\n"
    "y = torch.tensor(-1.2375, dtype=torch.float64)  # input\n"
    "z = torch.tensor([2.5], dtype=torch.bfloat16)  # input\n"
    "torch.addcmul(x, y, z, value=0.3)",
    targets=("decomp",),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


@WIDE_FACTOR.swaps(
    converted,
    lambda machine, _, dtype, shape: (
        machine.operation.startswith("addc") and is_narrow_float(dtype)
    ),
)
def _in_float32(
    machine: Machine, tensor: Tensor, dtype: DType, shape: tuple[int, ...]
) -> list[Element]:
    return converted.right(machine, tensor, FLOAT32, shape)
