"""Tensors from Python data."""

import math
from functools import partial, reduce

from zerodim.reference.allowed import Element
from zerodim.reference.case import TARGET, NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BFLOAT16, DTYPES, FLOAT32, NUMBERS, STANDARD, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.numeric.formats import DOUBLE
from zerodim.reference.operations.copies import duplicate, to
from zerodim.reference.operations.factories import infer, make
from zerodim.reference.operations.fills import FILLABLE, diagonals, fill_number, zero
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Rule, documented, rule, standard
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.arguments import shape_of
from zerodim.reference.semantics.conversion import cast, checked
from zerodim.reference.semantics.devices import is_cpu
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.promotion import promote_types
from zerodim.reference.semantics.quantization import dequantize, quantize
from zerodim.reference.semantics.results import into
from zerodim.reference.semantics.scalars import snapshot
from zerodim.reference.signature import Placement, tensor_options
from zerodim.reference.tensor import Tensor, Value, is_sequence, unwrapped

FROM_DATA = Rule(
    "construct.tensor",
    "A number gives a zero-dim tensor and nested sequences give their shape. A NumPy scalar or a "
    "tensor keeps its dtype unless told otherwise. A tensor is cast: `tensor` always copies and "
    "detaches it, and `as_tensor` copies only if it must.",
    documented("The documentation of torch.tensor and torch.as_tensor."),
)
IDENTITY = Rule(
    "construct.eye",
    "eye has ones on its diagonal and zeros elsewhere.",
    documented("Its documentation."),
)


@rule(
    "construct.element",
    "torch.tensor checks a number against an integer dtype, and casts it to any other. It takes "
    "an integer of any size for a float dtype, and no complex number for a real one but bool.",
    standard("Python's float() and complex(), through which torch.tensor reads numbers."),
)
def element_of(machine: Machine, value: Value, dtype: DType) -> Element:
    number = unwrapped(value)
    if type(number) is Tensor and number.numel == 1:
        number = snapshot(machine, number)
        if dtype.is_float and number.imag == 0:
            # float() takes a complex tensor without an imaginary part, though no complex number.
            number = number.real
    if not isinstance(number, NUMBERS):
        raise Refusal(element_of, Cause.ARGUMENT, f"{value!r} is not a number")
    if type(number) is complex and not (dtype.is_complex or dtype.is_bool):
        raise Refusal(element_of, Cause.DTYPE, f"{dtype.name} takes no complex number")
    if type(number) is int and dtype.is_inexact and math.isinf(round_to(number, DOUBLE)):
        raise Refusal(element_of, Cause.OVERFLOW, "the integer is too large for a float")
    return (checked if dtype.is_integer else cast)(machine, number, dtype)


def _flatten(data: Value) -> tuple[Shape, list[Value]]:
    if not is_sequence(data):
        return (), [data]
    rows = [_flatten(row) for row in data]
    if len({shape for shape, _ in rows}) > 1:
        raise Refusal(FROM_DATA, Cause.SHAPE, "the rows differ in length")
    return (len(rows), *(rows[0][0] if rows else ())), [leaf for _, row in rows for leaf in row]


def _dtype_of(machine: Machine, leaf: Value) -> DType:
    if type(leaf) is Tensor:
        return leaf.dtype
    if type(leaf) is NumpyScalar:
        return DTYPES[leaf.type]
    if not isinstance(leaf, NUMBERS):
        raise Refusal(element_of, Cause.DTYPE, f"{leaf!r} has no dtype")
    if type(leaf) is complex and machine.default_dtype is BFLOAT16:
        support.optional(machine)
    return infer(machine, leaf)


@handwritten("tensor", "construct", FROM_DATA, "torch.tensor")
def tensor(
    machine: Machine,
    data: Value,
    *,
    dtype: DType | None = None,
    device: Placement = None,
    requires_grad: bool = False,
) -> Tensor:
    if type(data) is Tensor:
        source = data._replace(detached=True)
        on_cpu = is_cpu(machine, device, data.on_cpu)
        result = duplicate(machine, source, dtype or data.dtype, on_cpu)
        return gradients.make_leaf(machine, result) if requires_grad else result
    shape, leaves = _flatten(data)
    if dtype is None:
        found = dict.fromkeys(machine.each(partial(_dtype_of, machine), leaves))
        dtype = reduce(partial(promote_types, machine), found or [machine.default_dtype])
    if dtype.is_quantized and not leaves:
        raise NotModelled("a quantized tensor without a scale")

    def filler(machine: Machine, result: Tensor) -> None:
        support.require(machine, result.dtype, FILLABLE)
        elements = machine.each(lambda leaf: element_of(machine, leaf, result.dtype), leaves)
        memory.store(machine, result, result.offsets, elements)

    machine.layout_promised = True
    return make(machine, filler, shape, dtype, is_cpu(machine, device), requires_grad)


@handwritten("as_tensor", "construct", FROM_DATA, "torch.as_tensor")
def as_tensor(
    machine: Machine, data: Value, *, dtype: DType | None = None, device: Placement = None
) -> Tensor:
    if type(data) is Tensor:
        return to(machine, data, dtype=dtype, device=device)
    return tensor(machine, data, dtype=dtype, device=device)


@handwritten("new_tensor", "construct", FROM_DATA, ".new_tensor()")
def new_tensor(machine: Machine, model: Tensor, data: Value, **options: Value) -> Tensor:
    dtype, device, requires_grad, out, memory_format = tensor_options(options)
    if out or memory_format:
        raise NotModelled("new_tensor with `out` or `memory_format`")
    if device is None:
        device = "cpu" if model.on_cpu else TARGET
    return tensor(
        machine, data, dtype=dtype or model.dtype, device=device, requires_grad=requires_grad
    )


@handwritten("quantize_per_tensor", "construct", quantize)
def quantize_per_tensor(
    machine: Machine, input: Tensor, scale: float, zero_point: int, dtype: DType
) -> Tensor:
    if input.dtype is not FLOAT32 or not dtype.is_quantized:
        raise NotModelled(f"quantizing {input.dtype.name} to {dtype.name}")
    result = _quantized(memory.allocate_like(machine, input, dtype), scale, zero_point)
    codes = [quantize(machine, value, result) for value in memory.read(machine, input)]
    memory.store(machine, result, result.offsets, codes)
    return result


@handwritten("from_codes", "construct", quantize, "torch._make_per_tensor_quantized_tensor")
def from_codes(machine: Machine, codes: Tensor, scale: float, zero_point: int) -> Tensor:
    dtype = DTYPES.get(f"q{codes.dtype.name}")
    if dtype is None:
        raise NotModelled(f"quantized codes of {codes.dtype.name}")
    result = _quantized(memory.allocate_like(machine, codes, dtype), scale, zero_point)
    memory.store(machine, result, result.offsets, memory.read(machine, codes))
    return result


@handwritten("int_repr", "construct", quantize)
def int_repr(machine: Machine, quantized: Tensor) -> Tensor:
    if not quantized.dtype.is_quantized:
        raise Refusal(quantize, Cause.UNSUPPORTED, "the tensor is not quantized")
    codes = quantized._replace(dtype=DTYPES[quantized.dtype.name[1:]], quantization=None)
    return duplicate(machine, codes, codes.dtype, codes.on_cpu)


@handwritten("dequantize", "construct", quantize)
def dequantized(machine: Machine, quantized: Tensor, /) -> Tensor:
    if not quantized.dtype.is_quantized:
        raise NotModelled("dequantize of a tensor that is not quantized")
    values = [
        dequantize(machine, code, quantized) for code in memory.read_reals(machine, quantized)
    ]
    return memory.create(machine, FLOAT32, quantized.shape, quantized.on_cpu, values)


def _quantized(tensor: Tensor, scale: float, zero_point: int) -> Tensor:
    if not (1e-30 < scale < 1e30 and tensor.dtype.lowest <= zero_point <= tensor.dtype.highest):
        raise NotModelled("an extreme scale or a zero point out of range")
    return tensor._replace(quantization=(float(scale), zero_point))


@handwritten("eye", "construct", IDENTITY, tags=Tag.CUDA_FLOAT8)
def eye(
    machine: Machine,
    n: int,
    m: int | None = None,
    *,
    dtype: DType | None = None,
    device: Placement = None,
    out: Tensor | None = None,
) -> Tensor:
    dtype = dtype or (machine.default_dtype if out is None else out.dtype)
    shape = shape_of((n, n if m is None else m))
    support.require(machine, dtype, STANDARD)
    result = make(machine, zero, shape, dtype, is_cpu(machine, device), requires_grad=False)
    for diagonal in diagonals(machine, result, False):
        fill_number(machine, diagonal, 1)
    return into(machine, out, result)
