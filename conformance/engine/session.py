"""One process's share of a run: its open targets, and the work of each test item."""

from __future__ import annotations

import gc
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile
from random import Random

from zerodim.conformance.engine import findings, plan, replays
from zerodim.conformance.engine.deaths import DeathToll
from zerodim.conformance.engine.grids import GridScreen
from zerodim.conformance.engine.pacing import Pace, batches
from zerodim.conformance.engine.parts import Part
from zerodim.conformance.engine.plan import CellKey
from zerodim.conformance.engine.rig import Rig, environment_of, open_rigs
from zerodim.conformance.engine.screening import Screen
from zerodim.conformance.engine.tally import Identity, Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.options import Options
from zerodim.conformance.stored import baseline, corpus
from zerodim.conformance.stored.recording import Tape
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.source.inputs import hoisted
from zerodim.reference.source.parser import parse
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Cell, Notice, Results
from zerodim.strategies.grids import Grid
from zerodim.strategies.sweeps import sweeps_of


class Session:
    def __init__(self, options: Options, server: Server, started: float, workers: int = 1) -> None:
        # A batch allocates thousands of tuples, and hardly any cycles.
        gc.set_threshold(20_000)
        self.options = options
        self.deadline = started + options.seconds - options.seconds_spent
        rigs, self.absent = open_rigs(server, options.targets, options.imports)
        self.rigs = {rig.facts.target: rig for rig in rigs}
        self.cells = [cell for rig in rigs for cell in plan.cells_of(options, rig.facts)]
        facts = {target: rig.facts for target, rig in self.rigs.items()}
        self.bundles = plan.bundles_of(self.cells, facts, options)
        self._best: dict[Identity, list[int]] = {}
        self._pace = Pace(self.cells, self.deadline, workers)
        self._baselines: dict[str, list[baseline.Entry]] = {}
        self._stored: dict[CellKey, list[Case]] = {}
        samples = corpus.samples_of(options.corpus_text, corpus.FILE_NAME)
        for target, rig in self.rigs.items():
            entries = self._baselines[target] = baseline.in_force(
                target, rig.facts.torch, options.baseline_text, options.baseline or ""
            )
            rig.confirmed.update(entry.id for entry in entries)
            self._stored |= replays.stored_cases(entries, samples, rig.facts)

    def survey(self) -> Part:
        """The environments, the dtypes that are not modelled and the deviations that are fixed."""
        part = Results(environments=list(self.absent))
        for target, rig in self.rigs.items():
            part.environments.append(environment_of(rig.facts, self.options.imports))
            for name in sorted(set(rig.facts.dtypes).difference(DTYPES)):
                part.notices.append(
                    Notice("not-modelled", name, target, f"torch.{name} is not modelled.")
                )
                part.cells.append(
                    Cell(target, rig.facts.torch, "fill_", name, reason="not modelled")
                )
            part.notices += _fixed_deviations(rig)
        return Part(part)

    @property
    def has_baseline(self) -> bool:
        return any(self._baselines.values())

    def replay_baseline(self) -> Part:
        """Tries every entry's case, whichever cells were chosen."""
        part = Part()
        for target, entries in self._baselines.items():
            self.rigs[target].foresee(replays.runnable(entries, self.rigs[target].facts))
            for entry in entries:
                part.replays[entry.place], notices = replays.replay(entry, self.rigs[target])
                part.results.notices += notices
        return part

    def run_bundle(self, cells: list[CellKey]) -> Part:
        """Cells of one target, whose cases a compiler takes together."""
        if len(cells) == 1:
            return self.run_cell(cells[0])
        self.rigs[cells[0].target].foresee([case for cell in cells for case in self._cases(cell)])
        total, recorded = Accumulator(), []
        for part in map(self.run_cell, cells):
            total.add(part.results)
            recorded += part.recorded
        return Part(total.results(), recorded=recorded)

    def _cases(self, cell: CellKey) -> Iterator[Case]:
        generated = plan.first_pass(cell, self.rigs[cell.target].facts, self.options)
        return chain(self._stored.get(cell, ()), generated)

    def run_cell(self, cell: CellKey) -> Part:
        rig, cases = self.rigs[cell.target], self._cases(cell)
        screen = Screen(rig.executor)
        if plan.has_sweeps(rig.facts, self.options):
            context = plan.context_of(cell, rig.facts, self.options)
            cases = chain(cases, screen.suspects(sweeps_of(cell.op, context)))
        grids = plan.first_grids(cell, rig.facts, self.options)
        if self.options.seconds:
            paced = self._pace.batches(cell, cases, len(self._stored.get(cell, ())))
            part = self._run(cell, paced, grids, self._pace.deadline_of(cell))
        else:
            part = self._run(cell, batches(cases), grids)
        done = part.results.cells[0]
        done.counts = dict(screen.cleared + Counter(done.counts))
        if next(cases, None):
            done.reason = done.reason or "cut short by --time"
        elif "not_run" not in done.counts:
            done.exhaustive = plan.covered_in_full(cell, rig.facts, self.options)
        return part

    def run_round(self, number: int, seconds: float) -> Part:
        """Fuzzes cell after cell, in an order of the round's own, for `seconds`."""
        total, recorded = Accumulator(), []
        deadline = min(self.deadline, time.monotonic() + seconds)
        random, turn = Random(f"{self.options.seed} {number}"), 0
        while time.monotonic() < deadline:
            cell = random.choice(self.cells)
            facts = self.rigs[cell.target].facts
            cases = plan.later_round(cell, facts, self.options, f"{number} {turn}")
            grids = plan.later_grids(cell, facts, self.options, number, turn)
            part = self._run(cell, batches(cases, self.deadline), grids, self.deadline)
            total.add(part.results)
            recorded += part.recorded
            turn += 1
        return Part(total.results(), recorded=recorded)

    def _run(
        self,
        cell: CellKey,
        work: Iterable[list[Case]],
        grids: Iterable[Grid],
        deadline: float = math.inf,
    ) -> Part:
        started = time.monotonic()
        rig, tally = self.rigs[cell.target], Tally(cell, self._baselines[cell.target])
        tape = Tape(rig.facts, cell.op, cell.dtype) if self.options.record else None
        toll = DeathToll(accepts_new=self.options.update_baseline)
        screen = GridScreen(rig, DTYPES[cell.dtype])
        timely = takewhile(lambda _: time.monotonic() < deadline and not toll.is_spent, grids)
        suspects = (batch for grid in timely for batch in batches(screen.suspects(grid), deadline))
        for batch in chain(work, suspects):
            while batch := toll.worth_running(batch):
                for case, (observation, verdict) in zip(batch, rig.observed(batch), strict=True):
                    batch = batch[1:]
                    if tape:
                        tape.observed(case, observation)
                    if toll.note(case, verdict, tally.add(case, verdict)):
                        break
        tally.counts += Counter({"pass": screen.cleared})
        for reason, count in toll.skipped.items():
            tally.skip(count, reason)
            if tape:
                tape.skipped(count, reason)
        part = Results(cells=[tally.as_cell(rig.facts.torch)], rules=tally.rule_counts())
        for identity, example in tally.examples.items():
            finding = findings.counted(identity, example, tally, rig.facts.torch)
            # The best example of the whole run is the best so far wherever it turns up.
            if identity not in self._best or example.rank < self._best[identity]:
                self._best[identity] = example.rank
                findings.investigate(finding, identity, example, rig)
                example.annotate(finding)
                finding.command = self.options.command_for(*cell)
            part.findings.append(finding)
        if self.options.remote:
            findings.confirm(part.findings, rig.executor.server)
        part.cells[0].seconds = round(time.monotonic() - started, 3)
        return Part(part, recorded=[tape.packed()] if tape else [])


def _fixed_deviations(rig: Rig) -> Iterator[Notice]:
    """Witnesses are only ever used for this. Findings come from the generators."""
    target = rig.facts.target
    for deviation in rig.judge.deviations:
        if not deviation.is_witnessed_on(rig.facts):
            continue
        case = parse(deviation.witness, deviation.id).case
        if rig.verdict(case if deviation.is_eager else hoisted(case)[0]).outcome == "pass":
            text = f"{deviation.title}: its witness passes on torch {rig.facts.torch}."
            yield Notice("deviation-fixed", deviation.id, target, text)
