"""Matrix products that are scaled and added: addmm and its kin."""

import cmath
import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

from zerodim.reference.allowed import Element, one_of, sample
from zerodim.reference.arithmetic.binary import admit
from zerodim.reference.arithmetic.formulas import Term, formula
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import BOOL, STANDARD, DType, Number
from zerodim.reference.operations.views import unsqueeze
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, documented, observed, rule, standard
from zerodim.reference.semantics import layout, support
from zerodim.reference.semantics.coefficients import coefficient, narrow_or_wide
from zerodim.reference.semantics.devices import require_same_device
from zerodim.reference.semantics.elementwise import Operand, column_of, common_dtype, runs_on_cpu
from zerodim.reference.semantics.results import deliver, staging
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output, Scalar
from zerodim.reference.tensor import Tensor

_MOST_PRODUCTS = 1 << 16

ZERO_FACTOR = Latitude(
    "formula.zero-factor",
    "Products that `alpha` makes zero, and an input whose `beta` only rounds to zero, may be "
    "left out, and with them their infinities and NaNs.",
    standard("BLAS does not read the matrices then."),
)
ONE_DTYPE = Latitude(
    "formula.product-dtypes",
    "A matrix product, other than addr, may refuse operands of several dtypes.",
    observed("PyTorch does, although addr promotes."),
)

Pairs = Sequence[tuple[Number, Number]]
ShapeOf = Callable[[int, int, int], layout.Shape]
"""From the numbers of batches, rows and columns to the shape of the result."""


class Factors(NamedTuple):
    batches: Sequence[Tensor]
    shape_of: ShapeOf
    scales: Sequence[Scalar]
    """`beta` and `alpha`."""


@rule(
    "formula.product",
    "addmm, addmv, addr, addbmm and baddbmm give beta * input + alpha * the product. The input "
    "broadcasts, from zero-dim too. If beta is 0 it is not read, so its NaNs do not spread.",
    documented("The documentation of torch.addmm."),
)
def scaled_sum(
    machine: Machine, addend: Number, pairs: Pairs, beta: Number | None, alpha: Number, dtype: DType
) -> Element:
    """`beta` is None if it was given as zero."""
    own = [] if beta is None else [Term((beta, addend))]
    ways = [[Term((alpha, *pair)) for pair in pairs]]
    if alpha == 0:
        ways.append([])
    if not cmath.isfinite(alpha):
        # It matters then whether the sum is scaled, or each term.
        ways.append([Term((alpha, sum(left * right for left, right in pairs)))])
    choices = product([own, []] if beta == 0 else [own], ways)
    if beta == 0 or alpha == 0:
        machine.apply(ZERO_FACTOR)
    return one_of(formula(machine, [*first, *rest], dtype) for first, rest in choices)


@rule(
    "formula.product-scales",
    "`beta` and `alpha` are coefficients of the common dtype, whichever kernel the sizes select.",
    documented("The documentation of torch.addmm."),
)
def scales_of(
    machine: Machine, numbers: Sequence[Number], dtype: DType, is_used: bool
) -> list[Number]:
    own = narrow_or_wide(machine, dtype)
    return [coefficient(machine, number, own, is_used) for number in numbers]


def _dtype_and_device(machine: Machine, tensors: Sequence[Tensor], out: Output) -> DType:
    if machine.operation == "addr":
        runs_on_cpu(machine, tensors, out)
    else:
        if len({tensor.dtype for tensor in tensors}) > 1:
            machine.may_reject(ONE_DTYPE, Cause.DTYPE, "the dtypes differ")
        for other in tensors[1:]:
            require_same_device(machine, tensors[0], other)
    dtype = common_dtype(machine, tensors, out)
    # cuBLAS and its like multiply no integers.
    lacks_kernel = dtype is BOOL or not all(
        tensor.dtype.is_inexact or tensor.on_cpu for tensor in tensors
    )
    if lacks_kernel and machine.operation != "addr":
        support.optional(machine)
    admit(machine, dtype, STANDARD, (), tensors)
    return dtype


@rule(
    "formula.product-shape",
    "The result has the shape of the product, also if that has no terms. In place, so must the "
    "input.",
    documented("The documentation of torch.addmm and torch.addmv."),
)
def added(machine: Machine, input: Tensor, factors: Factors, out: Output) -> Tensor:
    batches, shape_of, scales = factors
    (count, rows, inner), (others, depth, columns) = (batch.shape for batch in batches)
    shape, numbers = shape_of(count, rows, columns), [as_scalar(machine, scale) for scale in scales]
    dtype = _dtype_and_device(machine, [input, *batches], out)
    if (count, inner) != (others, depth) or layout.broadcast(input.shape, shape) != shape:
        raise Refusal(scaled_sum, Cause.SHAPE, "the sizes do not go together")
    if max(count * inner, 1) * math.prod(shape) > _MOST_PRODUCTS:
        raise NotModelled(f"a matrix product of more than the limit of {_MOST_PRODUCTS} terms")
    beta, alpha = scales_of(machine, numbers, dtype, bool(count * rows * inner * columns))
    addends, left, right = (
        list(map(sample, column_of(machine, Operand(tensor, dtype), size)))
        for tensor, size in ((input, shape), *((batch, batch.shape) for batch in batches))
    )
    groups = [[at] for at in range(count)] if len(shape) == 3 else [list(range(count))]
    elements = []
    places = product(groups, range(rows), range(columns))
    for addend, (group, row, column) in zip(addends, places, strict=True):
        pairs = [
            (left[(at * rows + row) * inner + step], right[(at * inner + step) * columns + column])
            for at in group
            for step in range(inner)
        ]
        factor = beta if numbers[0] else None
        elements.append(scaled_sum(machine, addend, pairs, factor, alpha, dtype))
    operands = [input, *batches] if input.on_cpu == batches[0].on_cpu else [*batches, input]
    return deliver(machine, out, operands, shape, dtype, elements)


def _declare(name: str, added_dims: Sequence[Sequence[int]], shape_of: ShapeOf) -> None:
    """With `added_dims`, each factor becomes a batch of matrices."""

    @handwritten(name, "arithmetic", scaled_sum, number_first=False, tags=Tag.ROUNDS)
    def with_product(
        machine: Machine,
        input: Tensor,
        left: Tensor,
        right: Tensor,
        *,
        beta: Scalar = 1,
        alpha: Scalar = 1,
        out: Output,
    ) -> Tensor:
        batches = []
        for factor, dims in zip((left, right), added_dims, strict=True):
            if len(factor.shape) + len(dims) != 3:
                raise Refusal(scaled_sum, Cause.RANK, "a factor has another number of dimensions")
            for dim in dims:
                factor = unsqueeze(machine, factor, dim)
            batches.append(factor)
        with staging(machine, out):
            return added(machine, input, Factors(batches, shape_of, (beta, alpha)), out)


_declare("addmm", ([0], [0]), lambda _, rows, columns: (rows, columns))
_declare("addmv", ([0], [0, 2]), lambda _, rows, columns: (rows,))
_declare("addr", ([0, 2], [0, 0]), lambda _, rows, columns: (rows, columns))
_declare("addbmm", ([], []), lambda _, rows, columns: (rows, columns))
_declare("baddbmm", ([], []), lambda *sizes: sizes)
