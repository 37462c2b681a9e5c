"""Lawful operators whose forms disagree, or that write what they should only read."""

import math
from collections.abc import Sequence

from zerodim.conformance.known.elements import also_gives
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_RUN,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, Near, one_of
from zerodim.reference.arithmetic.powers import power
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import ElementRow
from zerodim.reference.laws.whole import as_plainly
from zerodim.reference.laws.witnesses import Witnessed, margin, size_of
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import FLOAT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.lists import for_member
from zerodim.reference.operators.op import Apply, Style
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value

COV_CLEARS = Deviation(
    "cov-clears-its-input",
    "cov of one weighted observation overwrites its input with zeros",
    "cov only reads its input. A special case for one observation zeroes a view of it.",
    "torch.cov(torch.tensor(5.0), fweights=torch.tensor(2))",
    searched=True,
    since=(2, 11),
    site=CPU_ONLY,
    severity=HIGH,
)


@COV_CLEARS.swaps(
    lawful,
    lambda _, call, output: (
        call.operator.name == "cov"
        and len(call.tensors) == 2
        and call.tensors["self"].shape[-1:] in ((), (1,))
    ),
)
def _clearing(machine: Machine, call: BoundCall, output: Output) -> Value:
    result, input = lawful.right(machine, call, output), call.tensors["self"]
    memory.spread(machine, input, input.footprint, cast(machine, 0, input.dtype))
    return result


UNREDUCED = Deviation(
    "loss-function-forgets-its-mean",
    "torch.kl_div and other losses in the torch module do not reduce unless they are told to",
    "Their schemas, and so torch.ops.aten, default to the mean, which is zero-dim. The Python "
    "bindings read that default as 0, which means no reduction.",
    "torch.hinge_embedding_loss(torch.ones(2), torch.ones(2))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


@UNREDUCED.swaps(
    lawful,
    lambda _, call, output: (
        call.style is Style.FUNCTION
        and "reduction" not in call.arguments
        and "reduction" in call.overload.by_name
    ),
)
def _unreduced(machine: Machine, call: BoundCall, output: Output) -> Value:
    return lawful.right(machine, call.with_arguments(reduction=0), output)


GELU_OUTPUT = Deviation(
    "gelu-loses-a-strided-output",
    "gelu of a contiguous tensor writes nothing to an output that is not contiguous",
    "It returns that output as it was. oneDNN writes to a copy, which is never copied back.",
    "torch.ops.aten.gelu.out(torch.ones(2), out=torch.zeros(4)[::2])",
    tried_from=(2, 8),
    site=CPU_ONLY,
    by_chance=True,
    severity=HIGH,
)


def _goes_to_onednn(machine: Machine, call: BoundCall, dtype: DType, *others: object) -> bool:
    shape, _, output = others
    assert isinstance(output, Output)
    if call.operator.name not in ("gelu", "gelu_backward") or output.tensor is None:
        return False
    out, input = output.tensor, call.tensors["self"]
    is_strided = out.shape == shape and not layout.is_dense(out.shape, out.strides)
    is_plain = layout.is_contiguous(input.shape, input.strides) and dtype is not FLOAT64
    return is_strided and is_plain and call.arguments.get("approximate", "none") == "none"


@GELU_OUTPUT.swaps(delivered, _goes_to_onednn)
def _left_as_it_was(machine: Machine, call: BoundCall, *others: object) -> Tensor | None:
    output = others[-1]
    assert isinstance(output, Output)
    return output.tensor


LOSS_GRADIENT = Deviation(
    "loss-gradient-takes-the-outputs-shape",
    "binary_cross_entropy_backward takes its shape from the output",
    "An output of another shape is resized. Here it keeps its own.",
    "x, out = torch.full((1,), 0.5), torch.zeros(())\n"
    "torch.ops.aten.binary_cross_entropy_backward.grad_input(x[0], x, x, None, 1, grad_input=out)",
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)


@LOSS_GRADIENT.swaps(
    delivered,
    lambda _, call, dtype, shape, elements, output: (
        call.operator.name == "binary_cross_entropy_backward"
        and output.tensor is not None
        and output.tensor.shape != shape
    ),
)
def _in_its_own_shape(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    """The gradients are written in a row. Whatever else the output holds is only scaled."""
    out = output.tensor
    assert out is not None
    if len(elements) != out.numel and out.dtype is dtype:
        weights = memory.read(machine, call.tensors["weight"]) if "weight" in call.tensors else [1]
        count = max(len(elements), 1) if call.arguments.get("reduction", 1) == 1 else 1

        def scaled(old: Number) -> Element:
            products = (round_to((old * weight).real / count, dtype.form) for weight in weights)
            return one_of(near(x, 0, dtype, 2) if math.isfinite(x) else x for x in products)

        places = (offset - out.offset for offset in out.offsets)
        elements = [
            elements[place] if place < len(elements) else scaled(old)
            for place, old in zip(places, memory.read(machine, out), strict=True)
        ]
    return delivered.right(machine, call, dtype, out.shape, elements, output)


FREQUENCIES = Deviation(
    "fftfreq-keeps-its-outputs-shape",
    "fftfreq and rfftfreq do not resize an output that has the right number of elements",
    "An output of another shape is resized. Here it keeps its own, and fftfreq raises if that is "
    "zero-dim.",
    "torch.fft.rfftfreq(1, out=torch.tensor(7.0))",
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@FREQUENCIES.swaps(
    delivered,
    lambda _, call, dtype, shape, elements, output: (
        call.operator.name.endswith("fftfreq")
        and output.tensor is not None
        and (output.tensor.shape != shape and output.tensor.numel == len(elements))
    ),
)
def _unresized(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    out = output.tensor
    assert out is not None
    if call.operator.name == "fft_fftfreq" and not out.shape:
        memory.spread(machine, out, out.footprint, cast(machine, 0, out.dtype))
        machine.keeps_writes = True
        raise Refusal(delivered, Cause.ANY, FREQUENCIES.title)
    return delivered.right(machine, call, dtype, out.shape, elements, output)


FOREACH_NORM = Deviation(
    "foreach-norm-refuses-order",
    "_foreach_norm refuses a bool, a complex number or an integer from 2**63 up as its order",
    "norm takes them, and the two calls must agree.",
    "torch._foreach_norm([torch.ones(2)], True)",
    searched=True,
    since=(2, 11),
    since_on_cuda=(2, 10),
    site=SHARED_AS_RUN,
    severity=INTENDED,
)
FOREACH_NORM.refuses(
    for_member,
    Cause.DTYPE,
    lambda machine, apply, row, *_: (
        machine.operation == "norm"
        and (type(row[-1]) in (bool, complex) or (type(row[-1]) is int and row[-1] >= 2**63))
    ),
)


LDEXP = Deviation(
    "ldexp-precision-depends-on-rank",
    "ldexp takes its power of two in the dtype of a float exponent, unless that is zero-dim",
    "The result then has only the digits and the range of that dtype, however wide its own is.",
    "torch.ldexp(torch.tensor([1.0], dtype=torch.float64), torch.tensor([200.0]))",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@also_gives(LDEXP, ["ldexp"])
def _by_a_narrow_power(
    call: BoundCall, row: ElementRow, right: Number, dtype: DType
) -> list[Element]:
    own, (x, exponent) = call.tensors["other"].dtype, row
    if dtype.is_complex:
        if dtype.real is not FLOAT64 or not (own.is_inexact and size_of(exponent) < 1000):
            return []
        precise = x * 2.0**exponent
        return [Near(precise, margin(precise, own) * max(size_of(exponent), 1))]
    if not (dtype.is_float and own.is_float) or own is dtype:
        return []
    power = round_to(ieee.power(2.0, exponent.real), own.form)
    product = round_to(x.real * power, dtype.form)
    if not (power and math.isfinite(product)):
        return [product]
    return [Near(product, max(abs(x) * margin(power, own), margin(product, dtype)))]


ADDS_A_NUMBER = Deviation(
    "foreach-add-reads-a-number",
    "_foreach_add reads a zero-dim tensor as a number, unless it is given `alpha`",
    "The result has another dtype than that of add, or of the same call with alpha=1. Python's "
    "binding tries the Scalar overload first.",
    "torch._foreach_add([torch.tensor(5, dtype=torch.uint8)], torch.tensor(100))",
    upstream(111157),
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


@ADDS_A_NUMBER.swaps(
    for_member,
    lambda machine, apply, row, options: (
        machine.operation == "add"
        and not options
        and type(machine.operands[1]) is type(row[1]) is Tensor
    ),
)
def _as_a_number(
    machine: Machine, apply: Apply, row: list[Value], options: dict[str, Value]
) -> Value:
    return for_member(machine, apply, [row[0], as_scalar(machine, row[1])], options)


POWSUM = Deviation(
    "powsum-of-zero-dim-skips-its-cast",
    "linalg._powsum with a real dtype keeps the imaginary part of a zero-dim tensor only",
    "Shape (1,) is cast to the dtype first. vector_norm refuses both.",
    "torch.linalg._powsum(torch.tensor(3 + 4j), 2, [-1], True, dtype=torch.float64)",
    searched=True,
    since=(2, 11),
    site=CPU_ONLY,
    severity=LOW,
)


@POWSUM.swaps(
    as_plainly,
    lambda _, call, *rest: (
        call.operator.name == "linalg__powsum"
        and call.tensors["self"].dtype.is_complex
        and not call.tensors["self"].shape
    ),
)
def _of_the_norm(machine: Machine, call: BoundCall, given: Witnessed, dtype: DType) -> Element:
    size = size_of(memory.item(machine, call.tensors["self"]))
    order = as_scalar.right(machine, call.arguments.get("ord", 2))
    return power(machine, size, float(order.real), dtype.real)
