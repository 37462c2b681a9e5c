"""Which cells a run has, and which cases each of them runs."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, groupby, islice
from random import Random
from typing import NamedTuple

from zerodim.conformance.executor.protocol import Facts, Shows
from zerodim.conformance.judge.plain_calls import plainest_call, plainest_call_on
from zerodim.conformance.judge.row_templates import template_of
from zerodim.conformance.judge.scope import undeclared
from zerodim.conformance.known.kernels import noted_calls, promised_by
from zerodim.conformance.plan import sampling
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.wrapping import WrappedCases, is_for_kinds
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.budgets import BUDGETS, MAIN, TRAINING, Budget, Cost
from zerodim.conformance.targets.kind import Kind
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case
from zerodim.reference.editions import edition_of
from zerodim.reference.numeric.dtypes import DTYPES, EVERY, FLOAT32, FLOAT64, STANDARD, DType
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics.wrapped import PADS_ROWS
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies import tensors
from zerodim.strategies.feed import HANDWRITTEN_FEEDS, Context
from zerodim.strategies.feeding import all_feeds, feeds_of, generated_feeds
from zerodim.strategies.fuzz import fuzzed_cases, mixed_cases
from zerodim.strategies.grids import Grid, fuzzed_grids, matrix_grids
from zerodim.strategies.matrix import matrix_cases, tried_in_full
from zerodim.strategies.programs import GRADIENTS, PROGRAMS, WITH_SYMBOLS, calls_of
from zerodim.strategies.sweeps import sweeps_of, swept
from zerodim.strategies.telling import calls_with_outputs, scalars_of, telling_calls
from zerodim.strategies.wrapped_calls import arithmetic

_PLAINEST_FIRST = ("fill_", "full", "zero_", "zeros", "tensor", "setitem", "add", "mul", "div")
_CASES_IN_A_BUNDLE = 160
_ROWS_ON_A_DEVICE = 2
_MAIN_DTYPES = ("float32", "int64")
NEEDS_COMPLEX = {("isreal", "complex64")}
"""In any real dtype its answer is a constant."""


class CellKey(NamedTuple):
    target: str
    op: str
    dtype: str


@cache
def cell_order(catalogue: Catalogue) -> dict[tuple[str, str], int]:
    """Every operation and dtype that has cases. A finding is shown by its first cell."""
    generated = generated_feeds(catalogue)
    later = sorted(all_feeds(catalogue), key=lambda op: (op in generated, op == "sequence"))
    ops = dict.fromkeys((*_PLAINEST_FIRST, *later))
    pairs = [(op, dtype.name) for op in ops for dtype in EVERY if feeds_of(op, dtype, catalogue)]
    return {pair: position for position, pair in enumerate(pairs)}


def budget_of(target: Target, options: Options) -> Budget:
    budget = target.budget(options.profile)
    if options.programs is None or not budget.programs:
        return budget
    weight = sum(
        feed.weight * len(_MAIN_DTYPES) for op in PROGRAMS for feed in HANDWRITTEN_FEEDS[op]
    )
    return budget._replace(programs=math.ceil(options.programs / weight))


def cells_of(options: Options, target: Target) -> list[CellKey]:
    """This shard's cells on one target."""
    chosen = _chosen(options, target)
    if budget_of(target, options).sample:
        sample, dtypes = _sample(options, target), target.facts.declared_dtypes or DTYPES
        chosen = [
            (op, dtype)
            for op, dtype in _chosen(options, target, is_any_listed=True)
            if (op, dtype) in sample or (dtype in dtypes and telling_calls(op, dtype))
        ]
    elif isinstance(target, Kind):
        sample = _kinds_sample(options, target)
        chosen = [cell for cell in chosen if cell in sample or telling_calls(*cell)]
    own = [
        CellKey(target.facts.target, *pair)
        for pair in chosen[options.shard - 1 :: options.shard_count]
    ]
    return _broadest_first(own) if target.time_is_short else own


def _chosen(options: Options, target: Target, is_any_listed: bool = False) -> list[tuple[str, str]]:
    facts, budget = target.facts, budget_of(target, options)
    is_lifted = options.ops or (options.dtypes and budget.listed) or budget.listed is None
    listed = facts.dtypes if is_lifted or is_any_listed else budget.listed or ()
    always = _promised(facts) | (NEEDS_COMPLEX if listed else set())
    catalogue = Catalogue.for_build(facts.operators)
    generated = generated_feeds(catalogue)
    return [
        (op, dtype)
        for op, dtype in cell_order(catalogue)
        if dtype in facts.dtypes
        and (op not in PROGRAMS or budget.programs)
        and not (op == GRADIENTS and target.exports)
        and (op != "jvp" or target.has_forward_mode)
        and (op != OPTIMIZERS or trains(options, target))
        and (op != PADS_ROWS or target.pads_rows)
        and (dtype in listed or op not in generated or (op, dtype) in always)
        and (not options.dtypes or dtype in options.dtypes)
        and options.chooses(op)
    ]


def trains(options: Options, target: Target) -> bool:
    """`smoke` has no time for training runs, unless it is asked for them."""
    has_time = options.profile != "smoke" or bool(options.ops)
    return target.trains and has_time and options.chooses(OPTIMIZERS)


def _sample(options: Options, target: Target) -> set[tuple[str, str]]:
    """The cells in which a compiler gets generated cases. Any other has only telling calls."""
    facts, budget = target.facts, budget_of(target, options)
    dtypes = facts.declared_dtypes or DTYPES
    declared = [(op, dtype) for op, dtype in _chosen(options, target) if dtype in dtypes]
    sample = sampling.sampled_cells(declared, budget.dtypes or len(DTYPES)) | _promised(facts)
    # Programs are few in all but two dtypes, and `smoke` takes only those.
    wanted = DTYPES if options.dtypes or budget.dtypes != 1 else _MAIN_DTYPES
    programs = {(op, dtype) for op, dtype in declared if op in PROGRAMS and dtype in wanted}
    return programs | {(op, dtype) for op, dtype in sample if op not in PROGRAMS}


def _kinds_sample(options: Options, kind: Kind) -> set[tuple[str, str]]:
    """The cells that a kind of tensor gets, beside those with telling calls."""
    chosen, count = _chosen(options, kind), budget_of(kind, options).dtypes
    if options.ops:
        return set(chosen)
    catalogue = Catalogue.for_build(kind.facts.operators)
    cells = [
        (op, dtype)
        for op, dtype in chosen
        if is_for_kinds(op, catalogue) and dtype in (kind.dtypes or DTYPES)
    ]
    # Two ranks have time in `smoke` for only one dtype of each sort.
    is_brief = kind.cost is Cost.COLLECTIVE and count is not None
    dtypes = (*MAIN, "uint8", "bool") if is_brief else DTYPES
    main = {(op, dtype) for op, dtype in cells if op in kind.main_ops and dtype in dtypes}
    sample = sampling.sampled_cells(cells, count or len(DTYPES))
    return main | sample | _promised(kind.facts) | NEEDS_COMPLEX


def _promised(facts: Facts) -> set[tuple[str, str]]:
    """The cells of a backend's declared operations, which no profile leaves out."""
    patterns = facts.declared_ops or ()
    cells = [
        (op, dtype)
        for op, dtype in cell_order(Catalogue.for_build(facts.operators))
        if dtype in facts.dtypes and any(fnmatchcase(op, pattern) for pattern in patterns)
    ]
    dtypes = facts.declared_dtypes or _MAIN_DTYPES
    promised = {(op, dtype) for op, dtype in cells if dtype in dtypes}
    return promised if facts.declared_dtypes else promised | sampling.sampled_cells(cells, 1)


def declared_in_vain(facts: Facts) -> list[str]:
    """The declared operations that have cases, but none in a dtype that is declared."""
    tried = {op for op, _ in _promised(facts)}
    fed = all_feeds(Catalogue.for_build(facts.operators))
    return [op for op in facts.declared_ops or () if op in fed and op not in tried]


def _broadest_first(cells: Sequence[CellKey]) -> list[CellKey]:
    """Time on a device is short, so each round meets every operation, and the dtypes met least."""
    waiting = {op: list(group) for op, group in groupby(cells, key=lambda cell: cell.op)}
    met: Counter[str] = Counter()
    ordered = []
    while waiting:
        for op, group in list(waiting.items()):
            cell = min(
                group, key=lambda cell: (met[cell.dtype] > 0, _is_exotic(cell), met[cell.dtype])
            )
            met[cell.dtype] += 1
            ordered.append(cell)
            group.remove(cell)
            if not group:
                del waiting[op]
    return ordered


def _is_exotic(cell: CellKey) -> bool:
    return DTYPES[cell.dtype] not in STANDARD


def bundles_of(
    cells: Sequence[CellKey], target: Target, options: Options
) -> dict[str, list[CellKey]]:
    """By name, the test items: single cells, or several that are cheap or share compiled graphs."""
    if target.shares_graphs:
        size = _CASES_IN_A_BUNDLE // target.budget(options.profile).sample
        calls = [cell for cell in cells if cell.op not in PROGRAMS]
        bundles = [calls[start : start + size] for start in range(0, len(calls), size)]
        programs: dict[object, list[CellKey]] = {}
        for cell in (cell for cell in cells if cell.op in PROGRAMS):
            # A program with changing calls can share a graph only with the few that are like it.
            is_large = cell.dtype in _MAIN_DTYPES and cell.op not in (*WITH_SYMBOLS, GRADIENTS)
            programs.setdefault(cell if is_large else cell.op, []).append(cell)
        bundles = [*programs.values(), *bundles]
    else:
        # pytest's work for an item is several times that of a small cell.
        is_brief = options.hides_items and options.profile == "smoke"
        generated = generated_feeds(Catalogue.for_build(target.facts.operators))

        def bundle_of(cell: CellKey) -> object:
            is_cheap = cell.op in generated or (is_brief and cell.op != OPTIMIZERS)
            return cell.op if is_cheap else cell

        groups = groupby(cells, bundle_of)
        bundles = [list(group) for _, group in groups]
    return {_name_of(bundle): bundle for bundle in bundles}


def _name_of(bundle: list[CellKey]) -> str:
    first = "-".join(bundle[0])
    return f"{first}-and-{len(bundle) - 1}-more" if len(bundle) > 1 else first


def context_of(facts: Facts, dtype: DType) -> Context:
    dtypes = frozenset(DTYPES[name] for name in facts.dtypes if name in DTYPES)
    dtypes = frozenset(other for other in dtypes if other.name in (facts.declared_dtypes or DTYPES))
    return Context(
        dtype,
        dtypes | {dtype},
        on_device=facts.device_type != "cpu",
        has_numpy=facts.has_numpy,
        catalogue=Catalogue.for_build(facts.operators),
        optimizers=frozenset(facts.optimizers),
    )


def _repeats_another(cell: CellKey, options: Options) -> bool:
    """ATen makes its kernels for the other dtypes from the same templates."""
    op = SNAPSHOT.ops.get(cell.op)
    is_alike = cell.dtype not in (*MAIN, "uint8") or (op is not None and Tag.ALIAS in op.tags)
    return is_alike and not (options.ops or options.dtypes)


def _scalars_in(op: str) -> int:
    """Of an operator that has no telling calls."""
    lawful = SNAPSHOT.generated.get(op)
    if lawful is None or lawful.tier == "modelled" or op not in SNAPSHOT.operators:
        return 0
    return max(len(scalars_of(overload)) for overload in SNAPSHOT.operators[op].overloads)


class CellPlan:
    """What one cell runs: a first pass, and rounds of fuzzing while `--time` lasts."""

    def __init__(self, cell: CellKey, target: Target, options: Options) -> None:
        self.cell, self._target, self._seed, self._options = cell, target, options.seed, options
        facts, dtype, whole = target.facts, DTYPES[cell.dtype], budget_of(target, options)
        # With little time, most of it should go to the rounds that follow.
        is_brief = 0 < options.seconds < 600 and not whole.sample
        self._budget = target.budget("smoke") if is_brief else whole
        if self._budget.lean and target.is_eager_cpu and _repeats_another(cell, options):
            self._budget = self._budget._replace(matrix=self._budget.lean)
        if target.cost is Cost.COLLECTIVE and _scalars_in(cell.op) > self._budget.matrix:
            # So few cases would leave some of them at their defaults.
            self._budget = self._budget._replace(matrix=BUDGETS[Cost.WRAPPER, "smoke"].matrix)
        if cell.op == OPTIMIZERS:
            self._budget = TRAINING["smoke" if is_brief else options.profile]
        if "::" in cell.op and target.cost is Cost.LAYER and not is_brief:
            # A user's operators are few, so their fake kernels get all that their kernels do.
            self._budget = BUDGETS[Cost.KERNEL, options.profile]
        # Grids read the host's memory and leave nothing to record. Sweeps keep no deadline.
        self._has_grids = target.is_eager_cpu and not options.record
        self._has_sweeps = whole.sweeps and self._has_grids and not options.seconds
        # An input, a result of its size, and room to spare.
        roomy = facts.memory > 3 * tensors.huge(dtype).storage_length * dtype.size
        self.context = context_of(facts, dtype)._replace(huge=roomy and whole.huge)

    def first_cases(self) -> Iterator[Case]:
        """The plainest call leads, where it is what shows that the kernel is there."""
        (_, op, dtype), facts = self.cell, self._target.facts
        is_listed = op in generated_feeds(self.context.catalogue) and not self._target.compiles
        if (is_listed or (op, dtype) in promised_by(facts)) and (
            plainest := plainest_call_on(self._target, op, dtype, self.context.catalogue)
        ):
            yield plainest
        noted = sorted(source for *cell, source in noted_calls(facts) if cell == [op, dtype])
        yield from (parse(source).case for source in noted)
        telling = telling_calls(op, dtype)
        if isinstance(self._target, Kind):
            yield from self._wrapped_cases(self._target, telling)
            return
        yield from self._repeated(telling)
        if self._budget.has_outputs:
            yield from self._repeated(calls_with_outputs(op, dtype))
        if self._budget.changes and not self._target.exports and op not in (*PROGRAMS, "sequence"):
            changing = sampling.changing_numbers(op, self.context, self._budget.changes)
            yield from self._calls(changing, self._seed)
        is_sampled = telling and self._budget.sample
        if not is_sampled or (op, dtype) in _sample(self._options, self._target):
            yield from self._generated_cases()

    def _wrapped_cases(self, kind: Kind, telling: Sequence[Case]) -> Iterator[Case]:
        wrapper = WrappedCases(kind, self._seed, self.context.catalogue)
        is_main, budget = self.cell.op in kind.main_ops, self._budget
        op, dtype = self.cell.op, self.context.dtype
        yield from wrapper.told([*telling, *arithmetic(op, dtype)], is_main)
        yield from wrapper.along_rows(op, dtype)
        count = budget.wrappings + (budget.main_wrappings if is_main else 0)
        yield from wrapper.varied(self._generated_cases(), count)
        if is_main:
            plainest = plainest_call(op, dtype.name, self.context.catalogue)
            yield from wrapper.at_the_limit(plainest, dtype)

    def _generated_cases(self) -> Iterator[Case]:
        op, context, budget = self.cell.op, self.context, self._budget
        if op in PROGRAMS:
            return self._calls(matrix_cases(op, context, budget.programs), self._seed)
        matrix = matrix_cases(op, context, budget.matrix)
        if budget.sample:
            facts = self._target.facts
            if facts.declared_ops is not None:
                # Otherwise a small sample may hold nothing that the backend takes.
                pool = list(matrix)
                matrix = iter([case for case in pool if not undeclared(case, facts)] or pool)
            sample = sampling.for_a_compiler(matrix, budget.sample, self._seed, context.catalogue)
            cases = [*sampling.histories(op, context), *sample]
            # A variant can bring in another dtype. A cell with nothing else says why it is empty.
            declared = [case for case in cases if not undeclared(case, facts)]
            return self._repeated(self._affordable(iter(declared or cases)))
        fuzzed = fuzzed_cases(op, context, budget.fuzzed, self._seed)
        every = chain(matrix, fuzzed, self._drawn_cases())
        return chain(self._affordable(every), self._rows_for_a_device())

    def _drawn_cases(self) -> Iterator[Case]:
        """For an operator whose feeds come from its schemas, if its values have an oracle."""
        op, context, budget = self.cell.op, self.context, self._budget
        own = context.catalogue.ops.get(op)
        if budget.drawn and own and op in generated_feeds(context.catalogue) and own.has_values:
            dtype = Random(f"{self._seed} {op}").choice((FLOAT32, FLOAT64))
            if context.dtype is dtype or (budget.draws_widely and self.cell.dtype in MAIN):
                yield from mixed_cases(op, context, budget.drawn, f"{self._seed} {self.cell.dtype}")

    def _rows_for_a_device(self) -> Iterator[Case]:
        """It runs no grids, and so meets every constructed value in ordinary cases."""
        target, budget, dtype = self._target, self._budget, self.context.dtype
        if not self.context.on_device or Shows.KERNEL_RESULTS not in target.shows:
            return
        edition = edition_of(target.facts.torch)
        for grid in matrix_grids(self.cell.op, self.context, budget.rows, budget.matrix):
            writing = (row for row in grid.candidates if template_of(row, dtype, edition))
            for row in islice(writing, _ROWS_ON_A_DEVICE):
                unmet = (value for at, value in enumerate(grid.values) if at not in row.met)
                yield from map(row.spelled, unmet)

    def first_grids(self) -> Iterator[Grid]:
        op, context, budget = self.cell.op, self.context, self._budget
        if self._has_sweeps:
            yield from sweeps_of(op, context)
        if self._has_grids:
            yield from matrix_grids(op, context, budget.rows, budget.matrix)
            yield from fuzzed_grids(op, context, budget.fuzzed_rows, budget.fuzzed, self._seed)

    def later_cases(self, round_number: int, turn: int) -> Iterator[Case]:
        seed, budget = f"{self._seed} {round_number} {turn}", self._target.budget("nightly")
        cases = fuzzed_cases(self.cell.op, self.context._replace(huge=False), budget.fuzzed, seed)
        if isinstance(self._target, Kind):
            return WrappedCases(self._target, seed, self.context.catalogue).varied(cases, 1)
        if self.cell.op in PROGRAMS:
            return self._calls(mixed_cases(self.cell.op, self.context, budget.fuzzed, seed), seed)
        return self._affordable(
            sampling.for_a_compiler(cases, budget.fuzzed, seed, self.context.catalogue)
            if budget.sample
            else cases
        )

    def later_grids(self, round_number: int, turn: int) -> Iterator[Grid]:
        seed, budget = f"{self._seed} {round_number}", self._target.budget("ci")
        if self._has_grids:
            yield from fuzzed_grids(
                self.cell.op, self.context, budget.fuzzed_rows, budget.fuzzed, seed, turn
            )

    def covered_in_full(self) -> str:
        """The inputs that the first pass tries in full, if it runs to its end."""
        if self._budget.sample or self._budget.wrappings or not self._target.facts.runs_kernels:
            return ""
        matrix = tried_in_full(self.cell.op, self.context, self._budget.matrix)
        sweeps = swept(self.cell.op, self.context.dtype) if self._has_sweeps else ""
        return "; ".join(filter(None, (matrix, sweeps)))

    def _calls(self, programs: Iterator[Case], seed: object) -> Iterator[Case]:
        if self._target.exports and self.cell.op in WITH_SYMBOLS:
            programs = sampling.with_dynamic_shapes(programs)
        for program in sampling.thinned(programs, self._budget.thinning, seed):
            yield from calls_of(program, self._budget.calls, seed)

    def _repeated(self, cases: Iterable[Case]) -> Iterator[Case]:
        tries = 0 if self._target.exports else self._budget.refills
        return sampling.with_other_contents(cases, tries, self._seed)

    def _affordable(self, cases: Iterator[Case]) -> Iterator[Case]:
        if self._target.asserts_on_bad_index:
            return sampling.sparing_the_device(cases, self.cell.dtype, self._target.facts)
        return cases
