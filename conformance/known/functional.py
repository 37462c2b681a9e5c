"""Defects that the functions of torch.nn.functional show."""

import math
from collections.abc import Sequence

from zerodim.conformance.known.elements import also_gives
from zerodim.conformance.known.programs import Rewritten, rewrites, without_option
from zerodim.conformance.known.registry import (
    HIGH,
    LOW,
    OLDEST_OF_LAYERS,
    SHARED_AS_INTERPRETED,
    Deviation,
    upstream,
)
from zerodim.reference.allowed import Element
from zerodim.reference.case import Step
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import ElementRow
from zerodim.reference.machine import Machine
from zerodim.reference.numeric import ieee
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.bounds import near
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Tensor, Value, flattened, tensors_among

SOFTSIGN_WRAPS = Deviation(
    "softsign-wraps-integers",
    "softsign of an integer at the end of its dtype's range has the wrong sign, or is infinite",
    "The result is a float between -1 and 1. The divisor |x| + 1 is computed in the integer dtype.",
    "F.softsign(torch.tensor([127], dtype=torch.int8))",
    searched=True,
    site=SHARED_AS_INTERPRETED,
    severity=LOW,
)


@also_gives(SOFTSIGN_WRAPS, ("F.softsign",))
def _by_wrapped_divisor(
    call: BoundCall, row: ElementRow, right: float, dtype: DType
) -> list[Element]:
    own, x = call.tensors["input"].dtype, row[0]
    if not (own.is_integer and isinstance(x, int) and abs(x) >= own.highest):
        return []
    quotient = ieee.divide(float(x), float(own.wrap(abs(x) + 1)))
    return [near(quotient, 0, dtype, places=2) if math.isfinite(quotient) else quotient]


_MULTILABEL = ("multilabel_margin_loss", "multilabel_margin_loss_forward")

PADDING_COUNTS = Deviation(
    "multilabel-margin-counts-padding",
    "Decomposed multilabel_margin_loss takes the labels from the first -1 on for class 0",
    "They are padding, and the kernel stops there. The loss of a sample with fewer labels than "
    "classes is too large.",
    "x = torch.tensor([[1.0, -1.0, 0.5]])  # input\n"
    "y = torch.tensor([[2, -1, -1]])  # input\nF.multilabel_margin_loss(x, y)",
    upstream(185464),
    targets=("decomp", "aot_eager", "export", "inductor"),
    tried_from=OLDEST_OF_LAYERS,
    fixed=(2, 14),
    severity=HIGH,
)


def _is_padded(machine: Machine, call: BoundCall, output: Output) -> bool:
    return call.operator.name in _MULTILABEL and -1 in memory.read(machine, call.tensors["target"])


@PADDING_COUNTS.swaps(lawful, _is_padded)
def _with_padding(machine: Machine, call: BoundCall, output: Output) -> Value:
    input, reduction = call.tensors["self"], call.integer("reduction", 1)
    scores, labels = (memory.read_reals(machine, call.tensors[name]) for name in ("self", "target"))
    result, count, losses = lawful.right(machine, call, output), (input.shape or (1,))[-1], []
    for start in range(0, len(scores), count):
        row, given = scores[start:][:count], [*labels[start:][:count], -1]
        own = [int(label) for label in given[: given.index(-1)]]
        others = [score for at, score in enumerate(row) if at not in own]
        taken = [*own, *[0] * (count - len(own))]
        losses.append(sum(max(1 - row[at] + x, 0) for at in taken for x in others) / count)
    if reduction:
        losses = [sum(losses) / (len(losses) if reduction == 1 else 1)]
    loss = tensors_among(flattened([result]))[0]
    if all(map(math.isfinite, losses)):
        error = loss.dtype.form.epsilon * (len(scores) + count * max(map(abs, scores)))
        elements = [near(value, error * max(value, 1), loss.dtype) for value in losses]
        memory.store(machine, loss, loss.offsets, elements)
    return result


ONE_SAMPLE = Deviation(
    "margin-loss-of-one-sample-is-a-vector",
    "Unreduced, the decompositions of the multi-class margin losses give one sample shape (1,)",
    "The loss of an input without a batch dimension is zero-dim, as documented and as in eager.",
    "x = torch.tensor([1.0, -1.0, 0.5])  # input\n"
    'y = torch.tensor(2)  # input\nF.multi_margin_loss(x, y, reduction="none")',
    searched=True,
    targets=("decomp", "meta", "fake-cuda", "aot_eager", "export", "inductor"),
    tried_from=OLDEST_OF_LAYERS,
    severity=LOW,
)


def _is_one_sample(
    machine: Machine, call: BoundCall, dtype: DType, shape: Shape, *_: object
) -> bool:
    is_margin = call.operator.name in (*_MULTILABEL, "multi_margin_loss")
    is_unreduced = call.arguments.get("reduction") == 0
    return is_margin and is_unreduced and not shape and len(call.tensors["self"].shape) == 1


@ONE_SAMPLE.swaps(delivered, _is_one_sample)
def _as_a_vector(
    machine: Machine,
    call: BoundCall,
    dtype: DType,
    shape: Shape,
    elements: Sequence[Element],
    output: Output,
) -> Tensor:
    return delivered.right(machine, call, dtype, (1,), elements, output)


WEIGHT_DROPPED = Deviation(
    "l1-loss-drops-its-weight",
    "A traced `F.l1_loss` ignores its `weight`",
    "It hands every argument but that one to __torch_function__, which tracing goes through.",
    "x = torch.tensor([1.0, 3.0])  # input\ny = torch.tensor([0.0, 0.0])  # input\n"
    "z = torch.tensor([1.0, 3.0])  # input\nF.l1_loss(x, y, weight=z)",
    upstream(193003, "pull"),
    targets=("aot_eager", "export", "inductor"),
    severity=HIGH,
)


def _unweighted(_: Rewritten, step: Step) -> Step | None:
    is_weighted = step.call == "F.l1_loss" and "weight" in dict(step.kwargs)
    return without_option(step, "weight") if is_weighted else None


rewrites(WEIGHT_DROPPED, _unweighted)
