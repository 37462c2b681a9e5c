"""Lawful operators whose forms disagree, or that write what they should only read."""

from collections.abc import Sequence

from zerodim.conformance.known.lanes import may_give
from zerodim.conformance.known.powers import SHORTCUTS
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    HIGH,
    INTENDED,
    LOW,
    SHARED_AS_READ,
    Deviation,
)
from zerodim.reference.allowed import ANYTHING, Element, Near
from zerodim.reference.forms import Style, for_member
from zerodim.reference.laws.forms import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.witnesses import Call, margin, size_of
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import FLOAT64, DType
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.layout import Shape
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
def _clearing(machine: Machine, call: Call, output: Output) -> Value:
    result, input = lawful.right(machine, call, output), call.tensors["self"]
    memory.spread(machine, input, input.footprint, cast(machine, 0, input.dtype))
    return result


UNREDUCED = Deviation(
    "loss-function-forgets-its-mean",
    "torch.kl_div and other losses in the torch module do not reduce unless they are told to",
    "Their schemas, and so torch.ops.aten, default to the mean, which is zero-dim. The Python "
    "bindings read that default as 0, which means no reduction.",
    "torch.hinge_embedding_loss(torch.ones(2), torch.ones(2))",
    site=SHARED_AS_READ,
    severity=LOW,
)


@UNREDUCED.swaps(
    lawful,
    lambda _, call, output: (
        call.style is Style.FUNCTION
        and "reduction" not in call.arguments
        and "int reduction=" in call.overload.text
    ),
)
def _unreduced(machine: Machine, call: Call, output: Output) -> Value:
    return lawful.right(
        machine, call._replace(arguments={**call.arguments, "reduction": 0}), output
    )


KEEPS_SHAPE = Deviation(
    "output-keeps-its-shape",
    "linspace, logspace and range leave a zero-dim output zero-dim",
    "An output of another shape is resized. These compare only the numbers of elements, and "
    "binary_cross_entropy_backward takes its shape from the output.",
    "torch.linspace(0, 1, 1, out=torch.zeros(()))",
    site=CPU_ONLY,
    severity=LOW,
)
_RANGES = ("linspace", "logspace", "range")


@KEEPS_SHAPE.swaps(
    delivered,
    lambda _, call, dtype, shape, elements, output: (
        output.tensor is not None
        and output.tensor.shape != shape
        and (
            call.operator.name == "binary_cross_entropy_backward"
            or (call.operator.name in _RANGES and output.tensor.numel == len(elements))
        )
    ),
)
def _in_its_own_shape(
    machine: Machine,
    call: Call,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    assert output.tensor is not None
    if call.operator.name not in _RANGES:
        elements = [ANYTHING] * output.tensor.numel
    return delivered.right(machine, call, dtype, output.tensor.shape, elements, output)


@may_give(SHORTCUTS, ["float_power"])
def _one(alone: complex, dtype: DType, base: complex, exponent: complex) -> list[Element] | None:
    return [1 + 0j] if dtype.is_complex and (base == 1 or exponent == 0) else None


FOREACH_NORM = Deviation(
    "foreach-norm-refuses-order",
    "_foreach_norm refuses a bool, a complex number or an integer from 2**63 up as its order",
    "norm takes them, and the two calls must agree.",
    "torch._foreach_norm([torch.ones(2)], True)",
    since=(2, 11),
    site=SHARED_AS_READ,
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
    "ldexp takes the power of a float32 exponent in float64 only if the exponent is zero-dim",
    "With shape (1,), a float64 result has the digits of a float32.",
    "x = torch.tensor(1.0, dtype=torch.float64)\ntorch.ldexp(x, torch.tensor(1e-5))",
    site=CPU_ONLY,
    severity=LOW,
)


@may_give(LDEXP, ["ldexp"])
def _in_double(alone: complex, dtype: DType, x: complex, exponent: complex) -> list[Element] | None:
    if dtype.real is not FLOAT64 or not size_of(exponent) < 1000:
        return None
    precise = x * 2.0**exponent
    return [Near(precise, margin(precise, dtype) * max(size_of(exponent), 1))]
