"""The ways in which a kind of tensor can meet one case, made by wrapping its inputs."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import cycle, islice
from random import Random

from zerodim.conformance.judge.wrappings import subject_of, wrapped, wrapped_alike
from zerodim.conformance.plan import variants
from zerodim.conformance.snippets.effort import Limited
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.kind import Kind
from zerodim.reference.case import (
    Argument,
    Case,
    Ref,
    Slice,
    Step,
    TensorInput,
    Wrapping,
    references,
    renumber,
    tensors_of,
    wrappings_of,
)
from zerodim.reference.numeric.dtypes import DTYPES, DType
from zerodim.reference.operators.catalogue import Catalogue
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.tensors import dense, retiled, tame
from zerodim.strategies.wrapped_calls import row_reductions

_SHAPES: tuple[Shape, ...] = ((), (1,), (3,), (4,), (1, 1), (1, 3), (3, 2), (4, 3), (3, 1, 2))
"""Those that two ranks share evenly, unevenly and not at all."""
_MOST_BYTES = 320
_TRIES = 4
_NORMS = ("norm", "linalg_norm", "linalg_vector_norm")
_REDUCTIONS = (".sum()", ".sum()", ".mean()", ".amax()", "torch.linalg.vector_norm")


def is_for_kinds(op: str, catalogue: Catalogue) -> bool:
    """Of the hundreds of lawful operators, a kind gets only some unless `--op` asks for others."""
    lawful = catalogue.generated.get(op)
    if lawful is None:
        return True
    is_central = bool(lawful.tags & (Tag.POINTWISE | Tag.REDUCTION)) or op in _NORMS
    return is_central and not re.match(r"_|special_|.*_backward$", op)


class WrappedCases:
    """Each case draws its own lots, so that a change to a feed moves none of the others."""

    def __init__(self, kind: Kind, seed: object, catalogue: Catalogue) -> None:
        self._kind, self._seed, self._catalogue = kind, seed, catalogue
        self._random = Random()

    def _draw_for(self, case: Case) -> None:
        outline = [(given.dtype, given.shape, given.data[:32]) for given in tensors_of(case)]
        self._random.seed(f"{self._seed} {outline} {case.steps}")

    def told(self, cases: Iterable[Case], is_main: bool) -> Iterator[Case]:
        """Telling calls, in each wrapping and with a scalar as a tensor.

        Those of a main operation also follow a reduction and a slice. Where a case takes two
        ranks, any other gets only the plainest wrapping and one more.
        """
        first, *others = self._kind.wrappings
        is_cheap = self._kind.cost is not Cost.COLLECTIVE
        for case in cases:
            self._draw_for(case)
            names = others if is_main or is_cheap else self._random.sample(others, 1)
            found = [self._alike(case, name) for name in (first, *names)]
            if held := variants.as_zero_dim(case, self._catalogue):
                found += [self._alike(held, name) for name in (first, *names)[not is_main :]]
            if is_main and (subject := subject_of(case)) is not None:
                name = self._kind.wrappings[:2][-1]
                laters = _as_results(case, subject, partial(self._kind.keeps, name))
                found += [self._alike(later, name) for later in laters]
            if self._kind.runs_plain_cases:
                found.append(case)
            yield from filter(None, found)

    def along_rows(self, op: str, dtype: DType) -> Iterator[Case]:
        for case in row_reductions(op, dtype) if self._kind.pads_rows else ():
            yield from filter(None, (self._alike(case, name) for name in self._kind.wrappings))

    def at_the_limit(self, plainest: Case | None, dtype: DType) -> Iterator[Case]:
        """With an integer that no double holds, and from 2**63 up no int64."""
        if plainest and dtype.is_integer and dtype.size == 8:
            case = variants.with_scalar(plainest, int(dtype.highest) - 2**20)
            yield from self.told([case], is_main=False) if case else ()

    def varied(self, cases: Iterable[Case], count: int) -> Iterator[Case]:
        """Each case in `count` ways, which the seed chooses."""
        for case in cases:
            if self._kind.runs_plain_cases and _is_small(case):
                yield case
            self._draw_for(case)
            if not tensors_of(case):
                case = self._with_held_scalar(case)
            names = cycle(self._random.sample(self._kind.wrappings, len(self._kind.wrappings)))
            tries = (self._variant(case, name) for name in islice(names, count * _TRIES))
            yield from islice(filter(None, tries), count) if tensors_of(case) else ()

    def _with_held_scalar(self, case: Case) -> Case:
        return variants.as_zero_dim(case, self._catalogue) or case

    def _alike(self, case: Case, name: str) -> Case | None:
        other = wrapped_alike(case, type(self._kind), name)
        return other and self._sensible(other)

    def _variant(self, case: Case, name: str) -> Case | None:
        random = self._random
        if random.random() < 0.25:
            case = self._with_held_scalar(case)
        subject = subject_of(case)
        assert subject is not None
        keeps_shape = (
            _is_small(case) and self._wrapping(case, subject, name) and random.random() < 0.7
        )
        if not keeps_shape:
            case = self._fitted(case, subject, name)
        if random.random() < 0.3:
            case = _with_zeros(case, subject)
        if not _is_small(case) or not self._wrapping(case, subject, name):
            return None
        lot, zero_dim = random.random(), _zero_dim_inputs(case)
        if lot < 0.3 and zero_dim and self._kind.keeps(name, ()):
            subject = random.choice(zero_dim)
            case = self._after_a_reduction(case, subject)
        elif lot > 0.85 and self._kind.keeps(name, _tensor_at(case, subject).shape):
            case = self._through_a_view(case, subject)
        elif lot > 0.77:
            case = variants.after_another_scalar(case, random) or case
        wrappings = {at: self._beside(case, at, subject, name) for at in range(len(case.inputs))}
        if random.random() < 0.9 or not any(wrappings.values()):
            wrappings[subject] = self._wrapping(case, subject, name)
        return self._sensible(wrapped(case, wrappings), may_raise=bool(keeps_shape))

    def _beside(self, case: Case, at: int, subject: int, name: str) -> Wrapping | None:
        """The wrapping of another operand: the subject's, another, or none."""
        given, lot = case.inputs[at], self._random.random()
        if at == subject or type(given) is not TensorInput:
            return None
        may_be_plain = self._kind.takes_dense_operands or not given.shape
        if may_be_plain and lot < (0.3 if given.shape else 0.5):
            return None
        others: list[Wrapping | None] = [*self._kind.wrappings_for(given)] or [None]
        # Nested operands in two layouts have two shapes.
        return (
            (lot < 0.8 or (self._kind.pads_rows and given.shape)) and self._wrapping(case, at, name)
        ) or self._random.choice(others)

    def _wrapping(self, case: Case, at: int, name: str) -> Wrapping | None:
        given = case.inputs[at]
        found = self._kind.wrappings_for(given) if type(given) is TensorInput else ()
        return next((wrapping for wrapping in found if wrapping.name == name), None)

    def _fitted(self, case: Case, subject: int, name: str) -> Case:
        others = (
            _reshaped(case, subject, shape) for shape in self._random.sample(_SHAPES, len(_SHAPES))
        )
        return next((other for other in others if self._wrapping(other, subject, name)), case)

    def _after_a_reduction(self, case: Case, at: int) -> Case:
        """That is where most zero-dim tensors of a kind come from."""
        dtype = DTYPES[_tensor_at(case, at).dtype]
        call = self._random.choice(_REDUCTIONS) if dtype.is_float else ".sum()"
        source = tame(dtype, dense(*self._random.choice(_SHAPES[1:])))
        return _made_by(case, at, source, call)

    def _through_a_view(self, case: Case, at: int) -> Case:
        given = _tensor_at(case, at)
        keys: list[tuple[Shape, Argument]] = [((3, *given.shape), 1), ((2, *given.shape), -1)]
        if given.shape:
            length, *rest = given.shape
            keys += [((length + 2, *rest), Slice(1, length + 1))] * 2
            keys.append(((2 * length, *rest), Slice(None, None, 2)))
            keys.append(((*given.shape, 2), (..., 0)))
        shape, key = self._random.choice(keys)
        return _made_by(case, at, retiled(given, shape), "[]", key)

    def _sensible(self, case: Case, may_raise: bool = True) -> Case | None:
        """None unless the reference follows it to its last step, as far as it can say unaided."""
        wrappings = wrappings_of(case)
        is_lawful = any(self._catalogue.forms[step.call].op.is_lawful for step in case.steps)
        if is_lawful and all(wrapping.cuts is None for wrapping in wrappings):
            return case if wrappings else None
        machine = wrappings and makes_sense(case, catalogue=self._catalogue, kind=Limited)
        if not machine or (machine.refusals and not (may_raise or is_lawful)):
            return None
        return case if len(machine.variables) >= len(case.inputs) + len(case.steps) - 1 else None


def _tensor_at(case: Case, at: int) -> TensorInput:
    given = case.inputs[at]
    assert type(given) is TensorInput
    return given


def _zero_dim_inputs(case: Case) -> list[int]:
    return [
        at
        for at, given in enumerate(case.inputs)
        if type(given) is TensorInput
        and not (given.shape or given.requires_grad)
        and DTYPES[given.dtype].is_numeric
    ]


def _is_small(case: Case) -> bool:
    return all(
        type(given.data) is bytes and len(given.data) <= _MOST_BYTES for given in tensors_of(case)
    )


def _reshaped(case: Case, subject: int, shape: Shape) -> Case:
    """Tensors of the subject's shape change with it, as a mask must go on matching."""
    own = _tensor_at(case, subject).shape
    inputs = tuple(
        retiled(given, shape)
        if type(given) is TensorInput and given.shape == own and (own or at == subject)
        else given
        for at, given in enumerate(case.inputs)
    )
    return case._replace(inputs=inputs)


def _as_results(case: Case, subject: int, is_kept: Callable[[Shape], bool]) -> Iterator[Case]:
    """The subject is what a reduction gives, or a slice that two ranks would share."""
    source = tame(DTYPES[_tensor_at(case, subject).dtype], dense(4, 3))
    for call in dict.fromkeys(_REDUCTIONS) if is_kept(()) else ():
        yield _made_by(_reshaped(case, subject, ()), subject, source, call)
    if is_kept((2, 3)):
        yield _made_by(_reshaped(case, subject, (2, 3)), subject, source, "[]", Slice(1, 3))


def _with_zeros(case: Case, at: int) -> Case:
    """Every other element, from the first, is one that a sparse tensor leaves out."""
    given = retiled(_tensor_at(case, at))
    if type(given.data) is not bytes:
        return case
    size = DTYPES[given.dtype].size
    units = (given.data[start : start + size] for start in range(0, len(given.data), size))
    data = b"".join(unit if place % 2 else bytes(size) for place, unit in enumerate(units))
    inputs = (*case.inputs[:at], given._replace(data=data), *case.inputs[at + 1 :])
    return case._replace(inputs=inputs)


def _made_by(case: Case, at: int, source: TensorInput, call: str, *arguments: Argument) -> Case:
    """A first step makes the operand, from an input that takes its place."""
    count = len(case.inputs)
    numbers = {old: count if old == at else old + (old >= count) for old in references(case.steps)}
    steps = (Step(call, (Ref(at), *arguments)), *(renumber(step, numbers) for step in case.steps))
    return case._replace(inputs=(*case.inputs[:at], source, *case.inputs[at + 1 :]), steps=steps)
