"""Holds a user's operator to the reference function that the user has declared for it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from zerodim.reference.allowed import NOT_FINITE, Element, Near, one_of, sample
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.case import Case, Ref, TensorInput, leaves_of, rewrite_steps, tensors_of
from zerodim.reference.laws import accuracy
from zerodim.reference.laws.outputs import delivered
from zerodim.reference.laws.pointwise import as_true
from zerodim.reference.laws.whole import plain_input
from zerodim.reference.laws.witnesses import (
    EPSILONS,
    Path,
    answers,
    case_of,
    elements_of,
    has_parts,
    is_fake,
    size_of,
)
from zerodim.reference.machine import Answer, Cause, Machine, Refusal, Refused, Silent
from zerodim.reference.numeric.dtypes import BFLOAT16, DTYPES, FLOAT32, FLOAT64, DType, Number
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, Rule, agreement, observed
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Value

BY_REFERENCE = Rule(
    "law.reference",
    "Where a user's reference function answers on the CPU, the operator gives its dtypes, shapes "
    f"and integers. A float lies within {accuracy.WIDE_EPSILONS} epsilons of the greatest element "
    f"of the result, in the precision that it is computed in, and {EPSILONS} of its own in a "
    "16-bit dtype. A number -0.0 that the reference only copies keeps its sign.",
    agreement("The user has declared that the two must agree."),
)
OTHER_STEPS = Latitude(
    "law.reference-steps",
    "An element may also be what the reference gives in a wider dtype, or lie between the two. It "
    "may differ by as much as a few epsilons in one operand change the reference. That takes it "
    "across a jump, as in rounding, only if a number of the call is no power of two, or an element "
    "has more than 8 bits. If a number is beyond the result's dtype, an infinity and NaN may "
    "stand for each other.",
    observed("A kernel orders and rounds its steps as it likes, and may use a reciprocal."),
)
DECLINES = Latitude(
    "law.declines",
    "A user's operator may refuse a call that its reference answers, unless its plainer calls "
    "answer. "
    "With or without a reference, it may ask for contiguous operands. Such a case is unsupported.",
    observed("A kernel may have constraints that a plain function lacks."),
)

_MARK = 0.3125
"""Every float dtype holds it."""


def by_reference(
    machine: Machine, call: BoundCall, output: Output, laws: Callable[[], Value]
) -> Value:
    """`laws` judge a call that the reference does not answer."""
    own = case_of(machine, call, lambda tensor: plain_input(machine, tensor))
    first, *later = own.steps
    witness = own._replace(steps=(first._replace(call=f"reference_of({first.call})"), *later))
    (answer,) = [Silent()] if machine.tainted else answers(machine, [witness])
    if isinstance(answer, Refused | Silent) or _is_outside_the_kernel(machine, own):
        return laws()
    machine.apply(BY_REFERENCE)
    machine.apply(as_true)
    if machine.takes(DECLINES):
        try:
            laws()
        except Refusal:
            machine.tainted = False
            raise Refusal(DECLINES, Cause.ANY, "the operator does not take this call") from None

    def result(part: Answer, path: Path) -> Value:
        if has_parts(part):
            parts = [result(item, (*path, at)) for at, item in enumerate(part)]
            return parts if type(part) is list else tuple(parts)
        if type(part) is Ref:
            return call.every_tensor[part.number]
        given = _boxed(part)
        if type(given) is not TensorInput:
            return part
        elements = _elements(machine, witness, path, given)
        for at in _copies_of_negative_zero(machine, witness, path, given):
            elements[at] = -0.0
        if type(part) is float:
            return elements[0]
        return delivered(machine, call, DTYPES[given.dtype], given.shape, elements, output)

    return result(answer, ())


def _is_outside_the_kernel(machine: Machine, call: Case) -> bool:
    """A fake kernel need not foresee a call that the CPU's refuses, if the CPU has one."""
    if not is_fake(machine):
        return False
    (real,) = answers(machine, [call])
    return type(real) is Refused and "Could not run" not in real.message


def _boxed(answer: Answer) -> Answer:
    """With a zero-dim tensor for each float."""
    if has_parts(answer):
        return list(map(_boxed, answer))
    return TensorInput(FLOAT64.name, FLOAT64.pack(answer)) if type(answer) is float else answer


def _columns(
    machine: Machine, cases: Sequence[Case], path: Path, given: TensorInput
) -> Iterator[list[Number]]:
    """What the reference has for each case in place of `given`, or else that itself."""
    for answer in answers(machine, cases):
        other = accuracy.tensor_at(_boxed(answer), path, given) or given
        yield _cast(machine, elements_of(other), DTYPES[given.dtype])


def _copies_of_negative_zero(
    machine: Machine, witness: Case, path: Path, given: TensorInput
) -> list[int]:
    """Where the reference only passes that number on. The sign of any other zero is open."""
    steps = rewrite_steps(witness.steps, lambda leaf: _MARK if repr(leaf) == "-0.0" else leaf)
    if steps == witness.steps:
        return []
    (marked,) = _columns(machine, [witness._replace(steps=steps)], path, given)
    pairs = enumerate(zip(elements_of(given), marked, strict=True))
    return [at for at, (element, mark) in pairs if repr(element) == "-0.0" and mark == _MARK]


def _share(dtype: DType) -> float:
    return max(accuracy.WIDE_EPSILONS * working(dtype.form).epsilon, EPSILONS * dtype.form.epsilon)


def _is_finite(number: Number) -> bool:
    return math.isfinite(size_of(number))


def _elements(machine: Machine, witness: Case, path: Path, given: TensorInput) -> list[Element]:
    dtype, centres = DTYPES[given.dtype], elements_of(given)
    least = share = 0.0
    if dtype.is_inexact:
        greatest = max(map(size_of, filter(_is_finite, centres)), default=0.0)
        least = accuracy.WIDE_EPSILONS * working(dtype.form).epsilon * greatest
        least = max(least, dtype.form.smallest_normal)
        # A float8 has so few digits that several epsilons would admit anything.
        share = EPSILONS * dtype.form.epsilon if dtype.real.size > 1 else 0.0

    def radius_at(centre: Number) -> float:
        return max(least, share * size_of(centre)) if _is_finite(centre) else least

    if is_fake(machine) or not machine.takes(OTHER_STEPS):
        return [_near(centre, radius_at(centre)) for centre in centres]
    wider = [accuracy.widened(witness, precision) for precision in (FLOAT32, FLOAT64)]
    nudged = _nudged(machine, witness, _share(dtype if dtype.is_inexact else FLOAT32))
    columns, may_jump = _columns(machine, [*wider, *nudged], path, given), not _is_exact(witness)
    may_overflow = dtype.is_inexact and not all(
        abs(number) <= dtype.form.largest for number in _numbers(witness)
    )

    def allowed(centre: Number, *row: Number) -> Element:
        wide, moved = row[: len(wider)], row[len(wider) :]
        radius = radius_at(centre)
        if dtype.is_inexact:
            gaps = [_gap(centre, other) for other in moved]
            # A jump lies on one side only.
            radius += sum(map(min, gaps[::2], gaps[1::2])) + max(_gap(centre, x) for x in wide)
        options = dict.fromkeys((centre, *wide, *(moved if may_jump else ())))
        if may_overflow and not _is_finite(centre):
            options |= dict.fromkeys(_cast(machine, (math.nan, math.inf, -math.inf), dtype))
        return one_of(_near(option, radius) for option in options)

    return list(map(cache(allowed), centres, *columns))


def _cast(machine: Machine, numbers: Sequence[Number], dtype: DType) -> list[Number]:
    if dtype.is_float:
        return [round_to(number.real, dtype.form) for number in numbers]
    return [sample(cast(machine, number, dtype)) for number in numbers]


def _near(centre: Number, radius: float) -> Element:
    if type(centre) is complex and not _is_finite(centre):
        return NOT_FINITE
    return Near(centre, radius) if radius and _is_finite(centre) else centre


def _gap(one: Number, other: Number) -> float:
    gap = size_of(one - other)
    return gap if math.isfinite(gap) else 0.0


def _numbers(witness: Case) -> list[float]:
    """The floats among its arguments, and in its tensors of one element."""
    alone = (given for given in tensors_of(witness) if math.prod(given.shape) == 1)
    stored = (elements_of(given)[given.offset] for given in alone)
    return [number for number in (*leaves_of(witness.steps), *stored) if type(number) is float]


def _is_exact(witness: Case) -> bool:
    """Whether its products and quotients need no rounding, so that a tie is one in any kernel."""
    factors = [math.frexp(abs(number))[0] for number in _numbers(witness)]
    elements = (x for given in tensors_of(witness) for x in elements_of(given) if type(x) is float)
    return set(factors) <= {0, 0.5} and all(round_to(x, BFLOAT16.form) == x for x in elements)


def _nudged(machine: Machine, witness: Case, least: float) -> Iterator[Case]:
    """For each inexact operand, with some elements moved up and some down, and the other way."""
    for number, given in enumerate(tensors_of(witness)):
        dtype = DTYPES[given.dtype]
        if dtype.is_inexact:
            stored = elements_of(given._replace(conj=False, neg=False))
            for share in (sign * max(least, _share(dtype)) for sign in (1, -1)):
                # Counted in threes, so that the elements of a view with gaps differ too.
                moved = [x * (1 + (share if at % 3 else -share)) for at, x in enumerate(stored)]
                inputs = list(witness.inputs)
                data = b"".join(map(dtype.pack, _cast(machine, moved, dtype)))
                inputs[number] = given._replace(data=data)
                yield witness._replace(inputs=tuple(inputs))
