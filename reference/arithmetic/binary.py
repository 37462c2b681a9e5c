"""How an operation on two operands finds its dtype and reads its scalars."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from zerodim.reference.allowed import Element
from zerodim.reference.arithmetic.basic import add, multiply
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, COMPLEX32, FLOAT32, DType, Kind, Number
from zerodim.reference.rules import Evidence, Latitude, Rule, documented, observed, rule
from zerodim.reference.semantics import support
from zerodim.reference.semantics.coefficients import widened
from zerodim.reference.semantics.conversion import is_narrow_float
from zerodim.reference.semantics.devices import follows_cuda
from zerodim.reference.semantics.elementwise import (
    Operand,
    Partials,
    common_dtype,
    elementwise,
    operand_of,
    runs_on_cpu,
)
from zerodim.reference.signature import Either, Output, Scalar
from zerodim.reference.tensor import Tensor, Value, tensors_among

CATEGORIES = Rule(
    "arithmetic.categories",
    "Ordering, rounded quotients and remainders refuse complex numbers, bitwise operations refuse "
    "floats, and subtraction and negation refuse bools.",
    documented("They have no meaning there, and the documentation of each says what it takes."),
)
CUDA_HOST_SCALAR = Rule(
    "cuda.host-scalar",
    "On CUDA, a float16, bfloat16 or complex32 operation reads these in float32 or complex64 if "
    "they are CPU scalars: either operand of add and mul, alpha, a divisor, and a complex32 "
    "dividend.",
    observed(
        "opmath_gpu_kernel_with_scalars in Loops.cuh, and the kernels in BinaryDivTrueKernel.cu "
        "and its siblings."
    ),
    Evidence.INTERPRETED,
)
CUDA_FUSED = Latitude(
    "cuda.fused-by-kernel",
    "On CUDA, a complex product, or a sum with `alpha`, may give one allowed value for a CPU "
    "scalar and another for the same scalar on the device.",
    documented(
        "They are two kernels, and the PTX ISA leaves it to the assembler which of their products "
        "it fuses with a sum."
    ),
    Evidence.INTERPRETED,
)


class Binary(NamedTuple):
    element: Callable[..., Element]
    """From the machine, two elements and the common dtype to an element of the result."""
    required: Container[DType]
    refused: Container[Kind] = ()
    partials: Partials | None = None
    to_float: bool = False
    """Whether integers and bools become the default dtype."""
    to_bool: bool = False
    wide: tuple[int, ...] = ()
    """The positions at which a narrow float kernel reads a scalar as float32."""
    wide_on_cuda: tuple[int, ...] = ()
    repeatable: bool = True
    """Whether a number and its tensor must agree even where the result has latitude."""


class Call(NamedTuple):
    """Two operands with their common dtype and device."""

    left: Tensor | Number
    right: Tensor | Number
    dtype: DType
    on_cpu: bool
    output: Output


def prepare(machine: Machine, kernel: Binary, left: Scalar, right: Scalar, output: Output) -> Call:
    operands = operand_of(machine, left), operand_of(machine, right)
    on_cpu, dtype = runs_on_cpu(machine, operands, output), common_dtype(machine, operands, output)
    if kernel.to_float and dtype.kind < Kind.FLOAT:
        dtype = machine.default_dtype
    admit(machine, dtype, kernel.required, kernel.refused, (*operands, output.tensor))
    return Call(*operands, dtype, on_cpu, output)


def admit(
    machine: Machine,
    dtype: DType,
    required: Container[DType],
    refused: Container[Kind] = (),
    values: Sequence[Value] = (),
) -> None:
    if dtype.kind in refused or not dtype.is_numeric:
        machine.reject(CATEGORIES, Cause.DTYPE, f"the operation does not take {dtype.name}")
        raise Refusal(CATEGORIES, Cause.UNSUPPORTED, f"there is no kernel for {dtype.name}")
    support.require(machine, dtype, required)
    for tensor in tensors_among(values):
        support.require(machine, tensor.dtype, support.CASTABLE)


def run(
    machine: Machine,
    kernel: Binary,
    call: Call,
    compute: Callable[..., Element] | None = None,
    identity: object = None,
) -> Tensor:
    dtype, element = call.dtype, kernel.element
    dtypes = (dtype, dtype)
    if is_narrow_float(dtype) or dtype is COMPLEX32:
        dtypes = (read_as(machine, kernel, call, 0), read_as(machine, kernel, call, 1))
    identity = identity or element
    may_fuse = dtype.is_complex if element is multiply else element is add and dtype.is_inexact
    if may_fuse and follows_cuda(machine, call.on_cpu):
        machine.apply(CUDA_FUSED)
        identity = (
            identity,
            *(type(operand) is not Tensor or operand.on_cpu for operand in call[:2]),
        )
    return elementwise(
        machine,
        compute or (lambda left, right: element(machine, left, right, dtype)),
        (Operand(call.left, dtypes[0]), Operand(call.right, dtypes[1])),
        BOOL if kernel.to_bool else dtype,
        call.on_cpu,
        call.output,
        kernel.partials,
        identity if kernel.repeatable else None,
    )


@rule(
    "arithmetic.scalar-precision",
    "An operand is cast to the common dtype unchecked, in comparisons too. But for float16 and "
    "bfloat16, a scalar divisor, or a scalar factor on either side, is read as float32.",
    observed(
        "The wrap is intended (pytorch/pytorch#78881). The kernels keep a scalar's precision on "
        "purpose, and a product must not depend on the order of its factors."
    ),
)
def read_as(machine: Machine, kernel: Binary, call: Call, position: int) -> DType:
    value = call.right if position else call.left
    tensor = value if type(value) is Tensor else None
    if (tensor and tensor.dtype is call.dtype) or not (kernel.wide or kernel.wide_on_cuda):
        return call.dtype
    if follows_cuda(machine, call.on_cpu):
        machine.apply(CUDA_HOST_SCALAR)
        if not tensor or tensor.on_cpu:
            wide = position in kernel.wide_on_cuda or call.dtype is COMPLEX32
            return widened(call.dtype) if wide else call.dtype
        if machine.device != "cuda":
            # Another device may do with its own zero-dim tensors what CUDA's kernels do.
            return call.dtype
    if position not in kernel.wide or call.dtype is COMPLEX32:
        return call.dtype
    return call.dtype if tensor and tensor.shape else FLOAT32


def plain(kernel: Binary) -> Callable[..., Tensor]:
    """The whole operation, for a kernel that needs no more than its element function."""

    def apply(machine: Machine, input: Either, other: Either, *, out: Output) -> Tensor:
        return run(machine, kernel, prepare(machine, kernel, input, other, out))

    return apply
