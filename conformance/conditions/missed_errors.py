"""What a call that should have raised gives if only its check is missing."""

import cmath
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, product

from zerodim.conformance.conditions.analysis import roles_of
from zerodim.conformance.executor import protocol
from zerodim.conformance.executor.protocol import Result, SeenTensor, Shows
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.machines import Quick, SearchMachine
from zerodim.conformance.judge.sizes import differs_only_in_size
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.known.registry import twins_of
from zerodim.reference.allowed import ANYTHING, NOT_FINITE, Element, Near, one_of, sample
from zerodim.reference.case import NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import (
    COMPLEX128,
    DTYPES,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NUMBERS,
    DType,
    Kind,
    Number,
)
from zerodim.reference.operators.calling import run
from zerodim.reference.operators.op import Form
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Implemented, Latitude, Rule
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.arguments import resize_output
from zerodim.reference.semantics.bounds import cast_allowed
from zerodim.reference.semantics.conversion import cast, fits
from zerodim.reference.semantics.elementwise import OUTPUTS, operand_of
from zerodim.reference.semantics.promotion import dtype_of_number, result_type
from zerodim.reference.semantics.wrapped import Caller
from zerodim.reference.tensor import Keywords, Tensor, Value, expect_tensor, is_list_or_tuple

MOVED = "elements of its operands"
"""For a pattern's `gives`, where the call has no answer in any dtype but computes nothing."""
UNDEFINED = "undefined elements"
"""And where it reaches undefined behaviour."""

Overflow = Callable[[float, DType], int]
"""What becomes of a float that an integer dtype cannot hold."""


def _wrapped(number: float, dtype: DType) -> int:
    return dtype.wrap(int(number)) if math.isfinite(number) else 0


def _saturated(number: float, dtype: DType, through: DType | None = None) -> int:
    limits = through or dtype
    return _wrapped(min(max(number, limits.lowest), limits.highest), dtype)


def _as_on_x86(number: float, dtype: DType) -> int:
    register = INT64 if dtype.highest > INT32.highest else INT32
    is_held = register.lowest <= number <= register.highest
    return _wrapped(number if is_held else register.lowest, dtype)


_OVERFLOWS: tuple[Overflow, ...] = (
    _as_on_x86,
    _wrapped,
    _saturated,
    partial(_saturated, through=INT32),
)
_WIDE = (INT64, FLOAT32, FLOAT64, COMPLEX128)


class _Unchecked(SearchMachine):
    """While it has an `overflow`, it goes on past each refusal that leaves a natural answer."""

    overflow: Overflow | None = None
    has_overflowed = has_ended = False

    def reject(self, rule: Rule, cause: Cause, reason: str, in_data: bool = False) -> None:
        # Behind these two the reference may admit any value, so they are left to `_in_dtype`.
        if self.overflow is None or cause is Cause.OVERLAP or rule is OUTPUTS:
            super().reject(rule, cause, reason, in_data)

    def may_reject(self, latitude: Latitude, cause: Cause, reason: str) -> None:
        if self.overflow is None:
            super().may_reject(latitude, cause, reason)

    def intercept(
        self, rule: Implemented[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        result = super().intercept(rule, args, kwargs)
        if rule is not cast or result is not ANYTHING or self.overflow is None:
            return result
        self.has_overflowed = True
        _, number, dtype = args
        assert isinstance(number, NUMBERS) and type(dtype) is DType
        return self.overflow(number.real, dtype)


def unchecked_ends(failure: Failure, judge: Judge, gives: Collection[str]) -> Iterator[Machine]:
    """The machine at the snapshot, for each way in which the refused step may have gone on.

    The step is taken as it stands, or computed in another dtype, and then with each known defect
    and latitude that it meets.
    """
    case, refused = failure.case, failure.snapshot.step
    first = len(failure.before.variables) - len(case.inputs)
    before = evaluate(failure.before.fork(Quick), case.steps[first:refused])
    step, later = case.steps[refused], () if judge.sees_steps else case.steps[refused + 1 :]
    # The same call at another size lacks the same check.
    repeats, later = (later, ()) if differs_only_in_size(case) else ((), later)
    twins = twins_of(judge.deviations, judge.facts.target)

    def end(call: Caller, overflow: Overflow, chosen: Collection[str]) -> _Unchecked:
        machine = before.fork(_Unchecked)
        machine.twins, machine.chosen, machine.overflow = twins, chosen, overflow
        # Behind a check, the reference may meet values that it cannot take.
        with suppress(NotModelled, ArithmeticError, LookupError, TypeError, ValueError):
            evaluate(machine, [step, *repeats], call)
            machine.overflow = None
            if not (machine.refusals or (later and machine.derailed)):
                machine.has_ended = not evaluate(machine, later).refusals
        return machine

    def ends(call: Caller) -> Iterator[Machine]:
        plain = end(call, _OVERFLOWS[0], ())
        overflows = _OVERFLOWS if plain.has_overflowed else _OVERFLOWS[:1]
        choices = [(), *((name,) for name in sorted(plain.offered))]
        others = islice(product(choices, overflows), 1, None)
        machines = chain([plain], (end(call, overflow, chosen) for chosen, overflow in others))
        return (machine for machine in machines if machine.has_ended)

    if before.refusals:
        return
    own = _dtypes_in(before.fork(Quick), failure.right.operands)
    plain = list(ends(run))
    results: Sequence[DType | None] = [None, *own]
    if plain and all(refusal.cause is Cause.OVERFLOW for refusal in failure.right.refusals):
        # A number's range has no bearing on the result's dtype.
        due = plain[0].variables[len(before.variables)]
        results = [due.dtype if type(due) is Tensor else None]
    converting = (
        ends(partial(_in_dtype, dtype, given, roles_of(step).selectors))
        for dtype, given in product(dict.fromkeys((*own, *_WIDE)), results)
    )
    is_indexed = any(refusal.cause is Cause.INDEX for refusal in failure.right.refusals)
    on_a_row = ends(_on_a_row) if is_indexed else ()
    has_answer = False
    for machine in chain(plain, on_a_row, chain.from_iterable(converting)):
        has_answer = True
        yield machine
    if Shows.KERNEL_RESULTS not in judge.target.shows:
        yield from ends(_promoting_members)
    # A target that shows no elements is still held to the kind of result.
    is_open = UNDEFINED in gives or (failure.snapshot.changed is None and not has_answer)
    if is_open or MOVED in gives:
        seen = None if later or repeats else failure.snapshot.result
        yield from ends(partial(_moving, seen, own, is_open))


def _leaves(value: Value) -> Iterator[Value]:
    if is_list_or_tuple(value):
        for part in value:
            yield from _leaves(part)
    else:
        yield value


def _dtypes_in(machine: Machine, operands: Sequence[Value]) -> list[DType]:
    """Those that the operands have or name, and the one that they promote to."""
    leaves = list(_leaves(list(operands)))
    found = [leaf.dtype if type(leaf) is Tensor else leaf for leaf in leaves]
    if numeric := [leaf for leaf in leaves if type(leaf) in (Tensor, NumpyScalar, *NUMBERS)]:
        with suppress(Refusal, NotModelled):
            found.append(result_type(machine, [operand_of(machine, leaf) for leaf in numeric]))
    return list(dict.fromkeys(dtype for dtype in found if type(dtype) is DType))


def _mapped(change: Callable[[Value], Value], value: Value) -> Value:
    if not is_list_or_tuple(value):
        return change(value)
    parts = [_mapped(change, part) for part in value]
    return parts if type(value) is list else tuple(parts)


def _elements(machine: Machine, tensor: Tensor, dtype: DType) -> list[Element]:
    return [cast_closely(machine, element, dtype) for element in memory.expected(machine, tensor)]


def cast_closely(machine: Machine, element: Element, dtype: DType) -> Element:
    """Unlike `cast_allowed`, it does not turn a bound on a float into any integer."""
    if isinstance(element, Near) and not dtype.is_inexact:
        ends = (element.centre.real + side * element.radius for side in (-1, 0, 1))
        return one_of(cast(machine, end, dtype) for end in ends)
    found = cast_allowed(machine, element, dtype)
    if found is ANYTHING and element is not ANYTHING:
        return cast(machine, sample(element), dtype)
    return found


def _write_back(machine: Machine, tensor: Tensor, elements: Sequence[Element]) -> None:
    """Of several writes to one place, any may stay. Functionalization adds up their changes."""

    def rounded(number: Number) -> Number:
        return sample(cast(machine, number, tensor.dtype))

    rivals = defaultdict(list)
    for offset, element in zip(tensor.offsets, elements, strict=True):
        rivals[offset].append(element)
    for offset, writes in rivals.items():
        if len(writes) > 1:
            old = sample(memory.expected(machine, tensor, [offset])[0])
            changes = [sample(new) - old for new in writes]
            in_steps = rounded(sum(map(rounded, changes)))
            writes += [
                cast(machine, old + total, tensor.dtype) for total in (sum(changes), in_steps)
            ]
            if tensor.dtype.is_complex and not cmath.isfinite(old + in_steps):
                # A complex sum multiplies by its `alpha`, which spreads a NaN to both components.
                writes.append(NOT_FINITE)
    memory.store(machine, tensor, list(rivals), list(map(one_of, rivals.values())))


def _converted(machine: Machine, tensor: Tensor, dtype: DType) -> Tensor:
    if not (tensor.dtype.is_numeric and dtype.is_numeric):
        raise NotModelled("a conversion of other than numbers")
    elements = _elements(machine, tensor, dtype)
    return memory.create(machine, dtype, tensor.shape, tensor.on_cpu, elements)


def _in_dtype(
    dtype: DType,
    given: DType | None,
    selectors: Sequence[int],
    form: Form,
    machine: Machine,
    args: list[Value],
    kwargs: Keywords,
) -> Value:
    """Calls it on dense copies in `dtype`, and casts a new result to `given`."""
    originals: dict[int, Tensor] = {}

    def in_dtype(operand: Value) -> Value:
        if type(operand) is Tensor:
            copy = _converted(machine, operand, dtype)
            originals[copy.storage] = operand
            return copy
        if type(operand) is NumpyScalar and dtype.is_numeric:
            return memory.create(machine, dtype, (), True, [cast(machine, operand.value, dtype)])
        if type(operand) is DType and Tag.VIEW not in form.op.tags:
            return dtype
        if isinstance(operand, NUMBERS) and dtype.is_numeric:
            is_higher = dtype_of_number(machine, operand).kind > max(dtype.kind, Kind.INTEGER)
            if is_higher or not fits(machine, operand.real, dtype):
                return cast(machine, operand, dtype)
        return operand

    operands = [
        operand if place in selectors else _mapped(in_dtype, operand)
        for place, operand in enumerate([*args, *kwargs.values()])
    ]
    args, keywords = operands[: len(args)], dict(zip(kwargs, operands[len(args) :], strict=True))
    # An operand of one element counts as zero-dim, where only that would fit.
    if _writes_its_first(form):
        args = [args[0], *map(_squeezed, args[1:])]
    if "value" in keywords:
        keywords["value"] = _squeezed(keywords["value"])
    machine.operands, writes = [*args, *keywords.values()], len(machine.written)
    is_bitwise = form.op.family == "bitwise" and dtype.is_float
    result = (
        _on_bits(dtype, form, machine, args, keywords)
        if is_bitwise
        else run(form, machine, args, keywords)
    )
    for storage, copy in {view.storage: view for view, _ in machine.written[writes:]}.items():
        if original := originals.get(storage):
            originals[storage] = original = resize_output(machine, original, copy.shape)
            elements = _elements(machine, copy._replace(dtype=dtype), original.dtype)
            _write_back(machine, original, elements)

    def handed_back(part: Value) -> Value:
        if type(part) is not Tensor:
            return part
        if part.storage in originals and Tag.VIEW not in form.op.tags:
            return originals[part.storage]
        return _converted(machine, part, given) if given and part.dtype is dtype else part

    return _mapped(handed_back, result)


def _on_bits(
    dtype: DType, form: Form, machine: Machine, args: list[Value], kwargs: Keywords
) -> Value:
    """A bitwise operation on floats, which are all of `dtype`."""
    bits = DTYPES[f"int{8 * dtype.size}"]

    def as_bits(operand: Value) -> Value:
        if type(operand) is Tensor:
            return operand._replace(dtype=bits)
        if not isinstance(operand, NUMBERS):
            raise NotModelled("an operand that is neither a tensor nor a number")
        return bits.unpack(dtype.pack(sample(cast(machine, operand, dtype))))

    keywords = {name: as_bits(operand) for name, operand in kwargs.items()}
    result = run(form, machine, list(map(as_bits, args)), keywords)
    return expect_tensor(result)._replace(dtype=dtype)


def _on_a_row(form: Form, machine: Machine, args: list[Value], kwargs: Keywords) -> Value:
    """A zero-dim tensor is indexed as if it had one dimension."""
    first, *others = args
    if type(first) is not Tensor or first.shape:
        raise NotModelled("a first operand with dimensions")
    return _squeezed(run(form, machine, [first.restride((1,), (1,)), *others], kwargs))


def _promoting_members(form: Form, machine: Machine, args: list[Value], kwargs: Keywords) -> Value:
    """Each member of a list is promoted with its own number. It says nothing of the elements."""
    if form.member is None or form.in_place or len(args) != 2:
        raise NotModelled("a call that does not pair tensors with numbers")
    tensors, numbers = args
    if not (is_list_or_tuple(tensors) and is_list_or_tuple(numbers)):
        raise NotModelled("a call that does not pair tensors with numbers")
    results: list[Value] = []
    for tensor, number in zip(map(expect_tensor, tensors), numbers, strict=True):
        dtype = result_type(machine, [tensor, operand_of(machine, number)])
        results.append(memory.allocate(machine, dtype, tensor.shape, tensor.on_cpu))
    return tuple(results)


def _writes_its_first(form: Form) -> bool:
    return form.in_place or form.op.name.endswith("_") or form.op.name == "setitem"


def _squeezed(operand: Value) -> Value:
    return operand.restride((), ()) if type(operand) is Tensor and operand.numel == 1 else operand


def _moving(
    seen: Result,
    dtypes: Collection[DType],
    is_open: bool,
    form: Form,
    machine: Machine,
    args: list[Value],
    kwargs: Keywords,
) -> Value:
    """Each element that it gives or writes is zero or one of the operands'."""
    leaves = list(_leaves([*args, *kwargs.values()]))
    rank = max([1, *(len(leaf.shape) for leaf in leaves if type(leaf) is Tensor)])
    if Tag.VIEW in form.op.tags:
        rank = len(args[1] if is_list_or_tuple(args[1]) else args[1:])

    def like(part: Result) -> Value:
        if protocol.is_sequence(part):
            return list(map(like, part)) if type(part) is list else tuple(map(like, part))
        allowed = (*dtypes, INT64)
        if (
            type(part) is not SeenTensor
            or DTYPES.get(part.dtype) not in allowed
            or len(part.shape) > rank
        ):
            raise NotModelled("a result that is unlike the operands")
        return memory.allocate(machine, DTYPES[part.dtype], part.shape, part.device == "cpu")

    result = args[0] if _writes_its_first(form) else kwargs.get("out") or like(seen)
    for tensor in map(expect_tensor, _leaves(result)):
        allowed = ANYTHING if is_open else _one_of_the_operands(machine, leaves, tensor.dtype)
        memory.spread(machine, tensor, tensor.footprint, allowed)
    return None if form.call == "[]=" else result


def _one_of_the_operands(machine: Machine, operands: Sequence[Value], dtype: DType) -> Element:
    found = [
        cast(machine, number, dtype) for number in (0, *operands) if isinstance(number, NUMBERS)
    ]
    for tensor in operands:
        if type(tensor) is Tensor:
            found += _elements(machine, tensor, dtype)
    return one_of(found)
