"""Runs stored cases again: those of known defects, of baseline entries and of the corpus."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from zerodim.conformance.conditions.signatures import signature_of
from zerodim.conformance.executor.protocol import Facts, Obstacle
from zerodim.conformance.known.registry import Deviation, patterns_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, cell_order, trains
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.inputs import hoisted
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.stored.baseline import Entry
from zerodim.conformance.stored.corpus import Sample
from zerodim.reference.case import Argument, Case, NumpyScalar, Symbol, TensorInput, leaves_of
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import Catalogue, op_of
from zerodim.reference.training import TRAIN
from zerodim.reports.results import Notice, Outcome


def stored_cases(
    entries: Iterable[Entry], samples: Iterable[Sample], facts: Facts
) -> dict[CellKey, list[Case]]:
    """The cases that each cell of one target runs before its own."""
    placed = [(CellKey(sample.target, sample.op, sample.dtype), sample.case) for sample in samples]
    placed += [(cell, entry.case) for entry in entries if (cell := _home(entry, facts))]
    cases = defaultdict(list)
    for cell, case in placed:
        if cell.target == facts.target and not _lacking(case, facts):
            cases[cell].append(case)
    return cases


def fixed_deviations(runner: Runner, options: Options) -> Iterator[Notice]:
    """A defect's own cases are only ever used for this. Findings come from the generators."""
    facts, sources = runner.facts, defaultdict(list)
    for deviation in runner.judge.deviations:
        if deviation.has_example_on(runner.target):
            sources[deviation].append(deviation.example_on(facts.target))
    # Each case costs a compiler a compilation, and the patterns are dozens.
    is_tried = options.profile in ("nightly", "exhaustive") or not runner.target.compiles
    for deviation, pattern in patterns_of(facts.target, facts.torch):
        if is_tried or deviation in sources:
            sources[deviation].append(pattern.source)
    examples = {
        deviation: [_example(source, deviation, runner, options) for source in own]
        for deviation, own in sources.items()
    }
    due = {deviation: [*filter(None, own)] for deviation, own in examples.items() if all(own)}
    runner.foresee([own[0] for own in due.values()])
    for deviation, cases in due.items():
        # A shared graph may hide a defect, so the first is tried again in one of its own.
        tries = [cases[0], *cases] if runner.target.shares_graphs else cases
        if all(runner.verdict(case).outcome == Outcome.PASS for case in tries):
            text = f"{deviation.title}: its example passes on torch {facts.torch}."
            yield Notice("deviation-fixed", deviation.id, facts.target, text)


def _example(source: str, deviation: Deviation, runner: Runner, options: Options) -> Case | None:
    """None if the run is not to try it."""
    case = parse(source, deviation.id, is_stored=True).case
    is_chosen = any(options.chooses(op_of(step).name) for step in case.steps)
    if case.steps[-1].call == TRAIN:
        is_chosen = trains(options, runner.target)
    if not is_chosen or _lacking(case, runner.facts):
        return None
    return case if deviation.is_eager else hoisted(case)[0]


def runnable(entries: Iterable[Entry], facts: Facts) -> list[Case]:
    return [entry.case for entry in entries if not _lacking(entry.case, facts)]


def replay(entry: Entry, runner: Runner) -> tuple[bool, list[Notice]]:
    """Whether the entry's case has been seen not to fail as it is listed."""
    facts = runner.facts

    def notice(kind: str, text: str) -> list[Notice]:
        subject = f"{entry.name}@{facts.target}"
        return [Notice(kind, subject, facts.target, f"{entry.place}: {text}", facts.torch)]

    if lacking := _lacking(entry.case, facts):
        return False, notice("baseline-differs", f"its case needs {lacking}.")
    verdict = runner.verdict(entry.case)
    if verdict.failures:
        failure = verdict.failures[-1]
        signature = signature_of(entry.case, failure, runner.judge)
        if not failure.deviations and entry.covers(signature):
            return False, []
        how = (
            ", ".join(failure.deviations)
            or f"{signature.id_prefix} ({signature.ways[0] or signature.symptom})"
        )
        return True, notice("baseline-differs", f"its case now fails differently: {how}.")
    if verdict.outcome in (Outcome.PASS, Outcome.UNSPECIFIED):
        return True, notice("baseline-passes", f"its case passes on torch {facts.torch}.")
    if verdict.obstacle is Obstacle.BUILD:
        return False, []
    return False, notice("baseline-differs", f"its case was not judged: {verdict.reason}")


def _home(entry: Entry, facts: Facts) -> CellKey | None:
    """Of the cells that an entry lists, the one that its case looks most like."""
    called = op_of(entry.case.steps[-1]).name
    named = [leaf.name for leaf in _leaves(entry.case) if type(leaf) is Symbol]
    catalogue = Catalogue.for_build(facts.operators)
    listed = sorted(entry.cells(catalogue), key=cell_order(catalogue).__getitem__)
    if not listed:
        return None
    op, dtype = min(listed, key=lambda cell: ([*named, cell[1]].index(cell[1]), cell[0] != called))
    return CellKey(facts.target, op, dtype)


def _leaves(case: Case) -> list[Argument]:
    inputs = (given for call in (case.inputs, *case.earlier) for given in call)
    leaves = [Symbol(given.dtype) if type(given) is TensorInput else given for given in inputs]
    return leaves + leaves_of(case.steps)


def _lacking(case: Case, facts: Facts) -> str:
    """What the case needs and this environment does not have."""
    for leaf in _leaves(case):
        if type(leaf) is NumpyScalar and not facts.has_numpy:
            return "NumPy, which is not installed"
        if type(leaf) is Symbol and leaf.name in DTYPES and leaf.name not in facts.dtypes:
            return f"{leaf.name}, which this target does not have"
    return ""
