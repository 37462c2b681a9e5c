"""Defects of the operations that add many terms: products, index_add and mean."""

import cmath
from collections.abc import Sequence

from zerodim.conformance.known.cuda_operators import in_the_vectors_dtype
from zerodim.conformance.known.registry import (
    CPU_ONLY,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_READ,
    SHARED_AS_RUN,
    X86,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element, Loose, one_of
from zerodim.reference.arithmetic.complexes import quotient
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import FLOAT32, DType, Number
from zerodim.reference.operations.copies import duplicate, to
from zerodim.reference.operations.products import Factors, Pairs, added, scaled_sum
from zerodim.reference.operations.reductions import cast_first
from zerodim.reference.operations.scattering import places_in, scattered
from zerodim.reference.programs.choices import admit_also
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.arguments import resize_output
from zerodim.reference.semantics.conversion import is_narrow_float
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.semantics.results import staging
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value

ADDBMM_RESIZES = Deviation(
    "addbmm-resizes-its-input",
    "addbmm_ resizes an input that broadcasts",
    "A call in place never changes the shape: addmm_ and baddbmm_ raise.",
    "x = torch.ones(())\nx.addbmm_(torch.ones(1, 2, 1), torch.ones(1, 1, 2), beta=0)",
    searched=True,
    site=SHARED_AS_READ,
    severity=LOW,
)


@ADDBMM_RESIZES.swaps(
    added, lambda machine, input, factors, out: machine.operation == "addbmm" and out.in_place
)
def _resized(machine: Machine, input: Tensor, factors: Factors, _: Output) -> Tensor:
    copy = duplicate(machine, input, input.dtype, input.on_cpu)
    factors = _unchecked(factors, input.dtype)
    with staging(machine, Output(input)):
        result = added.right(machine, copy, factors, Output(input))
    if result.shape != input.shape:
        # The input is copied over itself, so any of its elements may be the one that is added.
        for offset in copy.offsets:
            addend = copy.restride((), (), offset)
            other = added.right(machine, addend, factors, Output())
            admit_also(machine, result, memory.expected(machine, other))
    return result


ADDBMM_CASTS = Deviation(
    "addbmm-casts-to-its-output",
    "addbmm casts its input to the dtype of `out=`, however much that loses",
    "A float cannot be cast to an integer output, and addmm raises. Without batches, it checks "
    "no dtype at all.",
    "x = torch.ones(0, 1, 1)\n"
    "torch.addbmm(torch.tensor(2.5), x, x, beta=1, out=torch.zeros(1, 1, dtype=torch.int64))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


@ADDBMM_CASTS.swaps(
    added,
    lambda machine, input, factors, out: (
        machine.operation == "addbmm" and (out.tensor or not factors.batches[0].shape[0])
    ),
)
def _in_the_outputs_dtype(machine: Machine, input: Tensor, factors: Factors, out: Output) -> Tensor:
    input = to(machine, input, dtype=(out.tensor or input).dtype)
    return added.right(machine, input, _unchecked(factors, input.dtype), out)


def _unchecked(factors: Factors, dtype: DType) -> Factors:
    if factors.batches[0].shape[0]:
        return factors
    return factors._replace(batches=[batch._replace(dtype=dtype) for batch in factors.batches])


NAN_ALPHA = Deviation(
    "large-product-ignores-nan-alpha",
    "addmm and its kin take an `alpha` of NaN for 1, once the matrices are large enough",
    "Small matrices give NaN. It was seen with MKL on an AMD processor, from 4 by 4 in complex64 "
    "and at 16 by 16 in float32.",
    'x = torch.ones(16, 16)\ntorch.addmm(x, x, x, alpha=float("nan"))',
    searched=True,
    processors=X86,
    site=CPU_ONLY,
    by_chance=True,
    severity=LOW,
)


def _passes_for_one(alpha: Number) -> bool:
    parts = (alpha.real, 1), (alpha.imag, 0)
    return cmath.isnan(alpha) and all(part != part or part == due for part, due in parts)


@NAN_ALPHA.swaps(scaled_sum, lambda _, addend, pairs, beta, alpha, dtype: _passes_for_one(alpha))
def _unscaled(
    machine: Machine, addend: Number, pairs: Pairs, beta: Number | None, alpha: Number, dtype: DType
) -> Element:
    scales = alpha, type(alpha)(1)
    return one_of(scaled_sum.right(machine, addend, pairs, beta, scale, dtype) for scale in scales)


ADDMV_OF_NOTHING = Deviation(
    "addmv-of-nothing-keeps-the-input-shape",
    "addmv with an empty matrix does not broadcast its input",
    "The result has one element for each row. A zero-dim input gives a zero-dim result instead.",
    "torch.addmv(torch.tensor(1.0), torch.ones(2, 0), torch.ones(0))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=MEDIUM,
)


@ADDMV_OF_NOTHING.swaps(
    added,
    lambda machine, input, factors, out: (
        machine.operation == "addmv" and not factors.batches[0].numel and input.numel == 1
    ),
)
def _in_the_inputs_shape(machine: Machine, input: Tensor, factors: Factors, out: Output) -> Tensor:
    batches, sizes = factors.batches, ((1, 1, 0), (1, 0, 1))
    empty = [batch.restride(size, (1, 1, 1)) for batch, size in zip(batches, sizes, strict=True)]
    if out.tensor is not None and not out.in_place:
        # It has been given the right shape by then, and so the room for that.
        out = Output(resize_output(machine, out.tensor, batches[0].shape[1:2]))
    return added.right(machine, input, Factors(empty, lambda *_: input.shape, factors.scales), out)


ADDR_PROMOTES = Deviation(
    "addr-promotes-a-zero-dim",
    "addr promotes a zero-dim input as if it had dimensions",
    "A zero-dim float64 leaves a float32 result float32, as in `input + torch.outer(a, b)`. addr "
    "expands it first.",
    "torch.addr(torch.tensor(1.0, dtype=torch.float64), torch.ones(1), torch.ones(1))",
    searched=True,
    site=SHARED_AS_RUN,
    severity=LOW,
)


@ADDR_PROMOTES.swaps(result_type, lambda machine, operands: machine.operation == "addr")
def _expanded_first(machine: Machine, operands: Sequence[Tensor]) -> DType:
    return result_type.right(machine, [operand.restride((1,), (0,)) for operand in operands])


MEAN_SPOILS = Deviation(
    "scatter-mean-divides-every-element",
    "scatter_reduce with a complex mean changes elements that no index names",
    "It divides them by 1, which turns an infinity into NaN and loses the signs of zeros.",
    'x = torch.tensor([1j, complex(float("inf"), 1)])\n'
    'x.scatter_reduce(0, torch.tensor([0]), x[:1], "mean")',
    searched=True,
    site=SHARED_AS_READ,
    severity=LOW,
)


@MEAN_SPOILS.swaps(
    scattered,
    lambda _, tensor, dim, index, value, how, *rest: how == "mean" and tensor.dtype.is_complex,
)
def _divided_by_one(
    machine: Machine, tensor: Tensor, dim: int, index: Tensor, value: Value, how: str, *rest: bool
) -> Tensor:
    scattered.right(machine, tensor, dim, index, value, how, *rest)
    elements = [
        element if isinstance(element, Loose) else quotient(machine, element, 1 + 0j, tensor.dtype)
        for element in memory.expected(machine, tensor)
    ]
    memory.store(machine, tensor, tensor.offsets, elements)
    return tensor


ADDS_TO_NOTHING = Deviation(
    "index-add-to-nothing",
    "index_add takes any index for a tensor without elements",
    "Every index is out of range for a dimension of size 0, and a vector refuses it.",
    "torch.ones(2, 0).index_add(1, torch.tensor([0]), torch.ones(2, 1))",
    searched=True,
    site=CPU_ONLY,
    severity=LOW,
)


ADDS_TO_NOTHING.gives(places_in, [], lambda _, index, shape, dim: len(shape) > 1 and 0 in shape)


MEAN_UNCAST = Deviation(
    "mean-skips-its-cast",
    "mean with a dtype of float16 or bfloat16 casts its input to float32 instead",
    "The input is documented to be cast to the dtype, as that of sum is. So the mean of 1e5 and "
    "-5e4 is finite where their sum is not. The source says that this is for accuracy.",
    "torch.tensor([1e5, -5e4]).mean(dtype=torch.float16)",
    searched=True,
    site=CPU_ONLY,
    severity=INTENDED,
)


@MEAN_UNCAST.swaps(
    cast_first, lambda machine, input, dtype: machine.operation == "mean" and is_narrow_float(dtype)
)
def _to_float32(machine: Machine, input: Tensor, dtype: DType) -> Tensor:
    return cast_first.right(machine, input, FLOAT32)


ADDMV_CASTS = Deviation(
    "addmv-casts-its-input",
    "addmv casts its input to the dtype of the vector, however much that loses",
    "A float input and integer factors give integers. addmm refuses such operands.",
    "x = torch.ones(1, 1, dtype=torch.int64)\ntorch.addmv(torch.tensor(2.5), x, x[0])",
    upstream(101106),
    fixed=(2, 12),
    site=CPU_ONLY,
    severity=LOW,
)


ADDMV_CASTS.swaps(added, lambda machine, *_: machine.operation == "addmv")(in_the_vectors_dtype)
