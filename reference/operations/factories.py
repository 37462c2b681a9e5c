"""New tensors of one value."""

from collections.abc import Callable

from zerodim.reference.allowed import ANYTHING
from zerodim.reference.case import Symbol
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import PACKED_QUANTIZED, DType, Number
from zerodim.reference.operations.fills import FILLABLE, fill_number, zero
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Evidence, Latitude, Rule, agreement, documented, observed, rule
from zerodim.reference.semantics import gradients, layout, memory, support
from zerodim.reference.semantics.arguments import resize_output, shape_of
from zerodim.reference.semantics.conversion import relaxed
from zerodim.reference.semantics.devices import follows_cuda, is_cpu
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.promotion import dtype_of_number
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Ints, Placement, Scalar, TensorOptions, tensor_options
from zerodim.reference.tensor import Keywords, Tensor, Value

FULL = Rule(
    "factory.full",
    "A factory gives a contiguous tensor of the size asked for, filled as fill_ fills it. Without "
    "a dtype, `full` takes that of its number, and the others the default dtype.",
    documented("The documentation of torch.full, torch.zeros and torch.ones."),
)
INHERITS = Rule(
    "factory.inherit",
    "The _like and new_ forms take dtype and device from the model tensor unless told otherwise, "
    "and share no storage with it.",
    documented("The documentation of torch.full_like and Tensor.new_full."),
)
SCALAR_TENSOR = Rule(
    "factory.scalar-tensor",
    "scalar_tensor gives a zero-dim tensor, of the default dtype unless told. It is relaxed.",
    agreement("pytorch/pytorch#158537."),
)
CUDA_SCALAR_TENSOR = Rule(
    "cuda.scalar-tensor",
    "On CUDA, scalar_tensor is a fill, and so is checked. So is any assigned number, where the "
    "release calls a fill.",
    observed("TensorFactories.cpp takes the relaxed path only for the CPU."),
    Evidence.HOST_CODE,
)
EMPTY = Latitude(
    "factory.empty",
    "The elements of `empty` are unspecified until they are written.",
    documented("The documentation of torch.empty."),
)

Filler = Callable[[Machine, Tensor], object]


@rule(
    "factory.needs-scale",
    "A factory cleanly refuses a quantized dtype, unless a model tensor gives the scale.",
    observed("A quantized element means nothing without a scale and a zero point."),
)
def refuse_quantized(machine: Machine, dtype: DType) -> None:
    raise Refusal(refuse_quantized, Cause.UNSUPPORTED, f"{dtype.name} needs a scale")


@rule(
    "factory.memory-format",
    "A _like form keeps the strides of a dense model, or lays the result out as `memory_format` "
    "says. channels_last needs four dimensions, and channels_last_3d five.",
    documented("The documentation of torch.memory_format."),
)
def strides_like(machine: Machine, model: Tensor, memory_format: Symbol | None) -> Shape | None:
    name = memory_format.name if memory_format else "preserve_format"
    if name == "preserve_format":
        return model.strides if model.is_dense else None
    if name == "contiguous_format":
        return layout.contiguous_strides(model.shape)
    if len(model.shape) != {"channels_last": 4, "channels_last_3d": 5}.get(name):
        raise Refusal(strides_like, Cause.RANK, f"{name} does not suit this many dimensions")
    return layout.channels_last_strides(model.shape)


def make(
    machine: Machine,
    filler: Filler,
    shape: Shape,
    dtype: DType,
    on_cpu: bool,
    requires_grad: bool,
    strides: Shape | None = None,
    quantization: tuple[float, int] | None = None,
) -> Tensor:
    if (dtype.is_quantized or dtype in PACKED_QUANTIZED) and quantization is None:
        if filler is _leave_unspecified:
            # `empty` writes no element, so it gives a tensor that is still waiting for a scale.
            raise NotModelled("a quantized tensor without a scale")
        refuse_quantized(machine, dtype)
    tensor = memory.allocate(machine, dtype, shape, on_cpu, strides)
    if quantization:
        support.optional(machine)
        tensor = tensor._replace(quantization=quantization)
    filler(machine, tensor)
    return gradients.make_leaf(machine, tensor) if requires_grad else tensor


def from_size(
    machine: Machine, filler: Filler, size: Value, inferred: DType, options: TensorOptions
) -> Tensor:
    dtype, device, requires_grad, out, memory_format = options
    if memory_format:
        raise NotModelled(f"{machine.operation} with `memory_format`")
    machine.layout_promised = True
    shape = shape_of(size)
    if out is None:
        on_cpu = is_cpu(machine, device)
        return make(machine, filler, shape, dtype or inferred, on_cpu, requires_grad)
    if dtype not in (None, out.dtype):
        machine.reject(FULL, Cause.DTYPE, "`dtype` is not that of `out`")
    if device is not None and is_cpu(machine, device) != out.on_cpu:
        machine.reject(FULL, Cause.DEVICE, "`device` is not that of `out`")
    out = resize_output(machine, out, shape)
    filler(machine, out)
    return gradients.make_leaf(machine, out) if requires_grad else out


def from_model(
    machine: Machine, filler: Filler, model: Tensor, size: Value, options: Keywords
) -> Tensor:
    dtype, device, requires_grad, out, memory_format = tensor_options(options)
    if out:
        raise NotModelled(f"{machine.operation} with `out`")
    dtype, on_cpu = dtype or model.dtype, is_cpu(machine, device, model.on_cpu)
    if size is not None:
        machine.layout_promised = True
        return make(machine, filler, shape_of(size), dtype, on_cpu, requires_grad)
    strides = strides_like(machine, model, memory_format)
    machine.layout_promised = strides is not None and not model.quantization
    if model.quantization and dtype is not model.dtype:
        raise NotModelled("another dtype for a quantized model")
    shape = model.shape
    return make(machine, filler, shape, dtype, on_cpu, requires_grad, strides, model.quantization)


def dtype_told(options: TensorOptions) -> DType | None:
    return options.dtype or (options.out.dtype if options.out else None)


def _with(number: Number) -> Filler:
    return lambda machine, tensor: fill_number(machine, tensor, number)


@handwritten("full", "factory", FULL, tags=Tag.POINTWISE | Tag.FACTORY)
def full(machine: Machine, size: Ints, fill_value: Scalar, **options: Value) -> Tensor:
    number, told = as_scalar(machine, fill_value), tensor_options(options)
    return from_size(machine, _with(number), size, dtype_told(told) or infer(machine, number), told)


@rule(
    "factory.inferred-dtype",
    "A bool gives bool, an integer int64, a float the default dtype and a complex number the "
    "complex dtype of that width.",
    documented("The documentation of torch.set_default_dtype."),
)
def infer(machine: Machine, number: Number) -> DType:
    return dtype_of_number(machine, 0 if type(number) is int else number)


@handwritten("full_like", "factory", INHERITS, tags=Tag.POINTWISE | Tag.FACTORY)
def full_like(machine: Machine, input: Tensor, fill_value: Scalar, **options: Value) -> Tensor:
    return from_model(machine, _with(as_scalar(machine, fill_value)), input, None, options)


@handwritten("new_full", "factory", INHERITS, tags=Tag.POINTWISE | Tag.FACTORY)
def new_full(
    machine: Machine, model: Tensor, size: Ints, fill_value: Scalar, **options: Value
) -> Tensor:
    return from_model(machine, _with(as_scalar(machine, fill_value)), model, size, options)


def _leave_unspecified(machine: Machine, tensor: Tensor) -> None:
    machine.apply(EMPTY)
    memory.spread(machine, tensor, tensor.footprint, ANYTHING)


def _declare(name: str, filler: Filler) -> None:
    @handwritten(name, "factory", FULL, tags=Tag.POINTWISE | Tag.FACTORY)
    def plain(machine: Machine, *sizes: Ints, size: Ints | None = None, **options: Value) -> Tensor:
        if sizes and size is not None:
            raise NotModelled("sizes both by position and as `size`")
        return from_size(
            machine, filler, sizes or size, machine.default_dtype, tensor_options(options)
        )

    @handwritten(f"{name}_like", "factory", INHERITS, tags=Tag.POINTWISE | Tag.FACTORY)
    def like(machine: Machine, input: Tensor, **options: Value) -> Tensor:
        return from_model(machine, filler, input, None, options)

    @handwritten(f"new_{name}", "factory", INHERITS, tags=Tag.POINTWISE | Tag.FACTORY)
    def new(
        machine: Machine, model: Tensor, *sizes: Ints, size: Ints = (), **options: Value
    ) -> Tensor:
        return from_model(machine, filler, model, sizes or size, options)


_declare("zeros", zero)
_declare("ones", _with(1))
_declare("empty", _leave_unspecified)


@handwritten("scalar_tensor", "factory", SCALAR_TENSOR, tags=Tag.POINTWISE | Tag.FACTORY)
def scalar_tensor(
    machine: Machine,
    s: Scalar,
    *,
    dtype: DType | None = None,
    device: Placement = None,
    requires_grad: bool = False,
) -> Tensor:
    number = as_scalar(machine, s)

    def filler(machine: Machine, tensor: Tensor) -> None:
        if follows_cuda(machine, tensor.on_cpu):
            machine.apply(CUDA_SCALAR_TENSOR)
            fill_number(machine, tensor, number)
        else:
            support.require(machine, tensor.dtype, FILLABLE)
            memory.spread(machine, tensor, (0,), relaxed(machine, number, tensor.dtype))

    dtype = dtype or machine.default_dtype
    return make(machine, filler, (), dtype, is_cpu(machine, device), requires_grad)
