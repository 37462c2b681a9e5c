"""One process's share of a run: its open targets, and the work of each item."""

import gc
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile
from random import Random

from zerodim.conformance.engine import replays
from zerodim.conformance.engine.assessment import Assessment, families_of, operator_catalogue
from zerodim.conformance.engine.deaths import CrashBudget
from zerodim.conformance.engine.events import (
    SET_UP,
    SURVEY,
    Broke,
    CannotStart,
    CellJudged,
    Event,
    ItemEnded,
    Loaded,
    Planned,
    Replayed,
    Surveyed,
)
from zerodim.conformance.engine.fast_path import GridScreen
from zerodim.conformance.engine.fingerprint import Fingerprint
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Observation
from zerodim.conformance.judge.verdict import Verdict
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.effort import Effort, efforts_of, sample_of
from zerodim.conformance.plan.options import Options, require_operations
from zerodim.conformance.plan.pacing import Pace, batches
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.conformance.runner.runner import added_runners, environment_of, open_runners
from zerodim.conformance.stored import corpus
from zerodim.conformance.stored.recording import CellRecording
from zerodim.conformance.triage.findings import confirm
from zerodim.conformance.triage.grouping import allowance
from zerodim.conformance.triage.pool import InProcess
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.source.training_loop import PRELOAD
from zerodim.reference.training import OPTIMIZERS
from zerodim.reports.results import Cell, Notice, Outcome, Results
from zerodim.strategies.grids import Grid
from zerodim.strategies.optimizer_settings import not_tried

Work = Callable[[], Iterable[Event]]

_SAMPLED = "A compiler gets a sample of the calls, with every modelled operation and dtype."
_ADDED = "It was added to run the fake kernels or the decompositions of your operators."
_NO_CASE = "zerodim has no case of it in the declared dtypes"
_SHORTEST_ROUND = 5
_MOST_ROUNDS = 200


def items_of_run(
    options: Options, server: Server, started: float, workers: int = 1
) -> dict[str, Work]:
    """By name, the pieces of a run. Every worker plans the same ones."""
    try:
        return Session(options, server, started, workers).items()
    except BadInput as error:
        refusal = CannotStart(str(error))
        return {SET_UP: lambda: [refusal]}


def events_of_run(options: Options, server: Server, started: float) -> Iterator[Event]:
    """A whole run, in this process."""
    items = items_of_run(options, server, started)
    yield Planned(list(items))
    for name, work in items.items():
        try:
            yield from work()
            yield ItemEnded(name)
        except Exception as error:
            yield Broke(f"{name}: {type(error).__name__}: {error}")


class Session:
    def __init__(self, options: Options, server: Server, started: float, workers: int = 1) -> None:
        # A batch allocates thousands of tuples, and hardly any cycles.
        gc.set_threshold(20_000)
        self.options, self._workers = options, workers
        self._deadline = started + options.seconds - options.seconds_spent
        runners, self._absent = open_runners(
            server, options.targets, options.imports, options.ops_to_read
        )
        self._catalogue = runners[0].judge.catalogue
        require_operations(options.foreign_ops, self._catalogue)
        self._added = added_runners(runners, options.ops_to_read)
        runners += self._added
        self.runners = {runner.facts.target: runner for runner in runners}
        self._fingerprint = Fingerprint(runners)
        if options.done:
            self._fingerprint.require(options.tested, options.remote)
        self._cells: list[CellKey] = []
        self._bundles: dict[str, dict[str, list[CellKey]]] = {}
        """By target, and then by name."""
        self._stored: dict[CellKey, list[Case]] = {}
        samples = corpus.samples_of(options.corpus_text, corpus.FILE_NAME)
        for runner in runners:
            own = replace(options, ops=self._added.get(runner, options.ops))
            cells = planner.cells_of(own, runner.target)
            self._cells += cells
            self._bundles[runner.facts.target] = planner.bundles_of(cells, runner.target, options)
            runner.hold_to(options.baseline_text, options.baseline or "")
            self._stored |= replays.stored_cases(runner.baseline.entries, samples, runner.facts)
        if any(cell.op == OPTIMIZERS for cell in self._cells):
            # Otherwise each worker, and each repro, would spend seconds on it.
            server.preload([PRELOAD])
            for runner in runners:
                runner.executor.close()
        self._pace = Pace(self._cells, self._deadline, workers)
        self._assessment = Assessment(options, self.runners.get)
        self._searched = self._examined = 0.0
        """The seconds that a remote worker has spent on each."""

    def items(self) -> dict[str, Work]:
        if not self._cells and self.options.shard_count == 1:
            raise BadInput(
                "the operations chosen have no case in the dtypes chosen, on this torch and target"
            )
        items: dict[str, Work] = {SURVEY: self.survey}
        if any(runner.baseline.entries for runner in self.runners.values()):
            items["baseline"] = self._replay_baseline
        planned = self._bundles.values()
        # With a time limit there is nothing to estimate, and the pace counts on the plan's order.
        sample = () if self.options.seconds else map(sample_of, planned)
        for bundles in (*sample, *planned):
            items |= {name: partial(self._first_pass, cells) for name, cells in bundles.items()}
        seconds = self.options.seconds if self._cells else 0
        length = max(_SHORTEST_ROUND, seconds / _MOST_ROUNDS)
        # Twice as many as fit, so that no worker runs out while another still holds some.
        rounds = range(2 * self._workers * math.ceil(seconds / length))
        items |= {f"round-{at}": partial(self._round, at, length) for at in rounds}
        done = set(self.options.done)
        return {name: partial(self._do, work) for name, work in items.items() if name not in done}

    def _do(self, work: Work) -> Iterator[Event]:
        yield from work()
        if digests := self._fingerprint.added():
            yield Loaded(digests)

    def survey(self) -> Iterator[Surveyed]:
        """The environments, the dtypes that are not modelled and the deviations that are fixed."""
        found = Results(
            environments=list(self._absent),
            operators=operator_catalogue(self._catalogue),
            families=families_of((cell.op for cell in self._cells), self._catalogue),
        )
        for target, runner in self.runners.items():
            facts = runner.facts
            found.environments.append(environment_of(runner.target, self.options.imports))
            if runner in self._added:
                found.environments[-1].is_added = True
                found.environments[-1].notes.insert(0, _ADDED)
            if runner.target.compiles:
                found.environments[-1].notes.append(_SAMPLED)
            for name in sorted(set(facts.dtypes).difference(DTYPES)):
                text = f"torch.{name} is not modelled."
                found.notices.append(Notice("not-modelled", name, target, text))
                found.cells.append(Cell(target, facts.torch, "fill_", name, reason="not modelled"))
            if any(cell[:2] == (target, OPTIMIZERS) for cell in self._cells):
                for name in not_tried(facts.optimizers):
                    text = f"torch.optim's {name} is not tried."
                    found.notices.append(Notice("not-modelled", name, target, text))
            for op in filter(self.options.chooses, planner.declared_in_vain(facts)):
                for dtype in facts.declared_dtypes or ():
                    found.cells.append(Cell(target, facts.torch, op, dtype, reason=_NO_CASE))
            found.notices += replays.fixed_deviations(runner, self.options)
        for use in found.operators:
            if "::" in use.name and use.tier == "left out":
                found.notices.append(Notice("left-out", use.name, "", f"{use.detail}."))
        efforts: dict[str, Effort] = {}
        for target, bundles in self._bundles.items():
            efforts |= efforts_of(bundles, self.runners[target].target, self.options)
        yield Surveyed(found, {name: efforts[name] for name in efforts.keys() - self.options.done})

    def _replay_baseline(self) -> Iterator[Replayed]:
        """Tries every entry's case, whichever cells were chosen."""
        for target, runner in self.runners.items():
            entries = runner.baseline.entries
            runner.foresee(replays.runnable(entries, runner.facts))
            for entry in entries:
                is_outdated, notices = replays.replay(entry, runner)
                yield Replayed([(entry.place, target)] if is_outdated else [], notices)

    def _plan(self, cell: CellKey) -> CellPlan:
        return CellPlan(cell, self.runners[cell.target].target, self.options)

    def _first_pass(self, cells: list[CellKey]) -> Iterator[CellJudged]:
        """The cells are of one target, and a compiler may take their cases together."""
        started = time.monotonic()
        plans, runner = list(map(self._plan, cells)), self.runners[cells[0].target]
        own: list[Iterator[Case]] = [
            chain(self._stored.get(plan.cell, ()), plan.first_cases()) for plan in plans
        ]
        if runner.target.shares_graphs:
            listed = list(map(list, own))
            runner.foresee(list(chain(*listed)))
            own = list(map(iter, listed))
        shared = (time.monotonic() - started) / len(cells)
        for planned, cases in zip(plans, own, strict=True):
            cell = planned.cell
            work, deadline = batches(cases), math.inf
            if self.options.seconds:
                work = self._pace.batches(cell, cases, len(self._stored.get(cell, ())))
                deadline = self._pace.deadline_of(cell)
            judged = self._judged(cell, work, planned.first_grids(), deadline)
            judged.cell.seconds = round(judged.cell.seconds + shared, 3)
            if next(cases, None):
                judged.cell.reason = judged.cell.reason or "cut short by --time"
                judged.cell.starved = self._pace.is_starved(cell)
            elif Outcome.NOT_RUN not in judged.cell.counts:
                judged.cell.exhaustive = planned.covered_in_full()
            yield judged

    def _round(self, number: int, seconds: float) -> Iterator[CellJudged]:
        """Fuzzes cell after cell, in an order of the round's own, for `seconds`."""
        deadline = min(self._deadline, time.monotonic() + seconds)
        random = Random(f"{self.options.seed} {number}")
        for turn in takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            planned = self._plan(random.choice(self._cells))
            work = batches(planned.later_cases(number, turn), self._deadline)
            yield self._judged(
                planned.cell, work, planned.later_grids(number, turn), self._deadline
            )

    def _judged(
        self, cell: CellKey, work: Iterable[list[Case]], grids: Iterable[Grid], deadline: float
    ) -> CellJudged:
        started = time.monotonic()
        runner = self.runners[cell.target]
        tally = Tally(cell, runner.judge, runner.baseline)
        recorded = CellRecording(runner.facts, cell.op, cell.dtype) if self.options.record else None
        crashes = CrashBudget(accepts_new=self.options.update_baseline)
        screen = GridScreen(runner, DTYPES[cell.dtype])
        timely = takewhile(lambda _: time.monotonic() < deadline and not crashes.is_spent, grids)
        suspects = (batch for grid in timely for batch in batches(screen.suspects(grid), deadline))

        def is_fatal(case: Case, observation: Observation, verdict: Verdict) -> bool:
            if recorded:
                recorded.observed(case, observation)
            return crashes.note(case, verdict, tally.add(case, observation, verdict))

        for batch in chain(work, suspects):
            while batch := crashes.worth_running(batch):
                for case, observed in zip(batch, runner.observed(batch), strict=True):
                    batch = batch[1:]
                    deaths = [is_fatal(*stray) for stray in runner.strays()]
                    if is_fatal(case, *observed) or any(deaths):
                        break
        if screen.death and not tally.has_deaths:
            runner.executor.note_stray(*screen.death)
        for stray in runner.strays():
            is_fatal(*stray)
        tally.add_cleared(screen.passes)
        for reason, count in crashes.skipped.items():
            tally.skip(count, reason)
            if recorded:
                recorded.skipped(count, reason)
        judged = self._assessment.summary_of(tally)
        if self.options.remote:
            self._assessment.triage.add(judged.failures)
            searched = time.monotonic()
            self._searched += searched - started
            left = allowance(self._searched) - self._examined
            seconds = math.inf if self.options.update_baseline else left
            here = InProcess(self.runners.get, self.options)
            judged.examined = self._assessment.triage.examine(here, seconds)
            self._examined += time.monotonic() - searched
            confirm([*judged.findings, *judged.examined], runner.executor.server)
        judged.cell.seconds = round(time.monotonic() - started, 3)
        judged.recorded = recorded.packed() if recorded else b""
        return judged
