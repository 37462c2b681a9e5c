"""The laws of a pointwise operator: each element is what the operator gives for it alone."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from zerodim.reference.allowed import (
    ANYTHING,
    Element,
    Loose,
    identical,
    one_of,
    sample,
)
from zerodim.reference.arithmetic.reducers import ZERO_TIE
from zerodim.reference.case import Case, Ref, TensorInput, tensors_of
from zerodim.reference.laws import accuracy, cancellation, corrections
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.true_values import true_dtype, true_value
from zerodim.reference.laws.witnesses import (
    EPSILONS,
    REFUSES_ALIKE,
    Path,
    Witnessed,
    answers,
    case_of,
    has_parts,
    no_opinion,
    refusal_of,
)
from zerodim.reference.machine import Answer, Cause, Machine, Refusal, Refused, Silent
from zerodim.reference.numeric.dtypes import DTYPES, NUMBERS, STANDARD, DType, Number
from zerodim.reference.operators.binding import BoundCall, first_fit
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, agreement, documented, observed, rule
from zerodim.reference.semantics import layout, memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.elementwise import BROADCASTS
from zerodim.reference.semantics.promotion import result_type
from zerodim.reference.signature import Output, Takes
from zerodim.reference.tensor import Tensor, Value

MOST_ROWS = 512
"""Distinct combinations of elements that one call is judged on: the first and the last."""

UNPROMOTED = Latitude(
    "law.unpromoted",
    "A pointwise operator may refuse operands of several dtypes, or a number, where it takes "
    "tensors of the dtype that they promote to. It then does so at every size.",
    observed("heaviside does, and some operators limit what a number may be."),
)

ElementRow = tuple[Number, ...]
"""One element of each tensor."""


class Alone(NamedTuple):
    """The witnesses of a call's rows, and their answers."""

    cases: Sequence[Case]
    answers: Sequence[Answer]

    @property
    def failure(self) -> Refused | Silent | None:
        return next(
            (answer for answer in self.answers if isinstance(answer, Refused | Silent)), None
        )


def rows_of(machine: Machine, call: BoundCall) -> list[ElementRow]:
    shape = _shape_of(call)
    columns = (memory.read(machine, tensor.broadcast_to(shape)) for tensor in call.tensors.values())
    return list(zip(*columns, strict=True))


def _shape_of(call: BoundCall) -> layout.Shape:
    shape = layout.broadcast((), *(tensor.shape for tensor in call.tensors.values()))
    if shape is None:
        raise Refusal(BROADCASTS, Cause.SHAPE, "the operands do not broadcast together")
    return shape


def by_element(machine: Machine, call: BoundCall, output: Output) -> Value:
    ones = tuple(sample(cast(machine, 1, tensor.dtype)) for tensor in call.tensors.values())
    if layout.broadcast((), *(tensor.shape for tensor in call.tensors.values())) is None:
        # The target may object to the dtypes first.
        refused = _witnesses(machine, call, [ones]).failure
        if type(refused) is Refused:
            machine.reject(REFUSES_ALIKE, Cause.ANY, f"a plainer call raises {refused.message}")
    shape, rows = _shape_of(call), rows_of(machine, call)
    keys = [tuple(map(id, row)) for row in rows]
    distinct = list(dict(zip(keys, rows, strict=True)).items())
    if len(distinct) > MOST_ROWS:
        distinct[MOST_ROWS // 2 : -MOST_ROWS // 2] = []
    # An empty call still has a dtype.
    asked = [row for _, row in distinct] or [ones]
    if machine.tainted:
        raise no_opinion(machine)
    alone = _witnesses(machine, call, asked)
    if failure := alone.failure:
        raise refusal_of(machine, failure if rows else Silent())
    first = alone.answers[0]
    if first is None:
        return None
    is_several = type(first) is tuple
    own_answers, results = accuracy.own_answers(machine, alone.cases), []
    for at in range(len(first) if type(first) is tuple else 1):
        allowed = []
        for row, witness, answer, own in zip(asked, *alone, own_answers, strict=True):
            part = answer[at] if is_several and has_parts(answer) else answer
            if type(part) is Ref and output.tensor is None:
                return list(call.tensors.values())[part.number]
            part = tensors_of(witness)[part.number] if type(part) is Ref else part
            if type(part) is not TensorInput or math.prod(part.shape) != 1:
                raise no_opinion(machine)
            dtype, path = DTYPES[part.dtype], (at,) if is_several else ()
            if Tag.FORMULA in call.op.tags:
                dtype = true_dtype(machine, call, at, dtype)
            if dtype.name == part.dtype:
                allowed.append(_element(machine, call, row, witness, path, part, own))
            else:
                # The witness is wrong itself, so only the formula is left.
                true = true_value(machine, call, row, dtype, at)
                allowed.append(ANYTHING if true is None else true)
        by_key = dict(zip((key for key, _ in distinct), allowed, strict=False))
        elements = [by_key.get(key, ANYTHING) for key in keys]
        results.append(delivered(machine, call, dtype, shape, elements, output))
    return tuple(results) if is_several else results[0]


def _element(
    machine: Machine,
    call: BoundCall,
    row: ElementRow,
    witness: Case,
    path: Path,
    on_cpu: TensorInput,
    own: Answer,
) -> Element:
    """`on_cpu` is at `path` in the CPU's answer to the witness, and `own` is a device's answer."""
    dtype = DTYPES[on_cpu.dtype]
    true = true_value(machine, call, row, dtype, path[0] if path else 0)
    if true is None:
        allow = partial(_allowed, machine, call, row, dtype)
        return accuracy.allowed_elements(machine, call, witness, path, (on_cpu, own), allow)[0]
    (given,) = accuracy.own_elements(machine, witness, path, on_cpu, own)
    allowed = as_true(machine, call, row, true, dtype)
    return accuracy.true_and_alike(
        true, allowed, given, lambda alone: as_alone(machine, call, row, alone, dtype)
    )


@rule(
    "formula.true-value",
    "Each element is what the operator's formula allows, on every target. It also agrees with "
    "the target's plainer calls of that operator.",
    documented("The rules that begin with `formula.` give each formula's source."),
)
def as_true(
    machine: Machine, call: BoundCall, row: ElementRow, true: Element, dtype: DType
) -> Element:
    return true


@rule(
    "law.elements-agree",
    "Each element of a pointwise result is what the operator gives for its operands alone, in "
    f"tensors of shape (1,): to within {EPSILONS} epsilons of its magnitude, or the least normal "
    "number. Integers, the sign of a real zero, infinities and NaN are exact. A complex value that "
    "is not finite may be any such value.",
    agreement("A pointwise operator is a function of its elements, at any size and in any form."),
)
def as_alone(
    machine: Machine, call: BoundCall, row: ElementRow, given: Witnessed, dtype: DType
) -> Element:
    if Tag.EXTREME in call.op.tags and dtype.is_float and given.centre == 0:
        machine.apply(ZERO_TIE)
        return one_of((given, -given.centre))
    return cancellation.widened(machine, call, row, given, dtype)


def _allowed(
    machine: Machine, call: BoundCall, row: ElementRow, dtype: DType, given: Witnessed
) -> Element:
    allowed = as_alone(machine, call, row, given, dtype)
    if given.of_target:
        return allowed
    defined = corrections.defined_values(machine, call, row, given.centre, dtype)
    return one_of([allowed, *defined]) if defined else allowed


def _witnesses(machine: Machine, call: BoundCall, rows: Sequence[ElementRow]) -> Alone:
    promoted = as_promoted(machine, call, rows)
    if promoted is None or promoted.failure:
        return _as_given(machine, call, rows)
    if (
        machine.takes(UNPROMOTED)
        and type((own := _as_given(machine, call, rows)).failure) is Refused
    ):
        return own
    return promoted


def _as_given(machine: Machine, call: BoundCall, rows: Sequence[ElementRow]) -> Alone:
    """A zero-dim operand stays so where its rank counts in promotion, or may be demanded."""
    tensors = list(call.tensors.values())
    ranks = [min(len(tensor.shape), 1) for tensor in tensors]
    if not any(ranks):
        is_mixed = len({tensor.dtype for tensor in tensors}) > 1
        ranks = [int(is_mixed or name in call.leading) for name in call.tensors]
    return _asked(machine, call, [tensor.dtype for tensor in tensors], ranks, rows)


@rule(
    "law.promoted",
    "Where the dtype that a pointwise operator's operands promote to holds them exactly, a number, "
    "a zero-dim tensor and a tensor of another dtype give the result, and its dtype, that tensors "
    "of that dtype give.",
    agreement("The type promotion section of the torch.dtype documentation. The calls must agree."),
)
def as_promoted(machine: Machine, call: BoundCall, rows: Sequence[ElementRow]) -> Alone | None:
    plain = _of_tensors(call)
    given = (call.arguments[name] for name in plain.tensors)
    operands = [operand for operand in given if isinstance(operand, Tensor | Number)]
    kinds = {
        (operand.dtype, not operand.shape) if type(operand) is Tensor else None
        for operand in operands
    }
    if len(kinds) < 2 or Tag.UNPROMOTED in call.op.tags:
        return None
    dtypes = {tensor.dtype for tensor in call.tensors.values()}
    if not dtypes <= set(STANDARD):
        return None
    common = result_type(machine, operands)
    if common not in STANDARD or not (call.operator.is_aten or dtypes == {common}):
        return None
    held = []
    for row in rows:
        own = iter(row)
        numbers = [next(own) if type(operand) is Tensor else operand for operand in operands]
        elements = [cast(machine, number, common) for number in numbers]
        held.append(tuple(map(sample, elements)))
        if any(isinstance(element, Loose) for element in elements):
            return None
        if not all(map(identical, numbers, held[-1])):
            return None
    return _asked(machine, plain, [common] * len(operands), [1] * len(operands), held)


def _of_tensors(call: BoundCall) -> BoundCall:
    """In the overload that takes tensors for the most of its numbers."""
    found, names = call, [parameter.name for parameter in call.overload.parameters]
    model = next(iter(call.tensors.values()))
    for overload in call.operator.functional:
        if [parameter.name for parameter in overload.parameters] == names:
            arguments = dict(call.arguments)
            for parameter in overload.parameters:
                if (
                    Takes.TENSOR in parameter.takes
                    and type(arguments.get(parameter.name)) in NUMBERS
                ):
                    arguments[parameter.name] = model
            other = first_fit(call.op, [overload], [], arguments)
            if other and len(other.tensors) > len(found.tensors):
                found = other
    return found


def _asked(
    machine: Machine,
    call: BoundCall,
    dtypes: Sequence[DType],
    ranks: Sequence[int],
    rows: Sequence[ElementRow],
) -> Alone:
    _, steps, default, *_ = case_of(machine, call, lambda _: TensorInput("", b""))
    cases = [
        Case(
            tuple(
                TensorInput(dtype.name, dtype.pack(element), (1,) * rank, (1,) * rank)
                for element, dtype, rank in zip(row, dtypes, ranks, strict=True)
            ),
            steps,
            default,
        )
        for row in rows
    ]
    return Alone(cases, answers(machine, cases))
