"""One process's share of a run: its open targets, and the work of each test item."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from itertools import islice

from zerodim.conformance.engine import findings, plan
from zerodim.conformance.engine.plan import CellKey
from zerodim.conformance.engine.rig import Rig, environment_of, open_rigs
from zerodim.conformance.engine.tally import Identity, Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.options import Options
from zerodim.reference.case import Case
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.source.inputs import hoisted
from zerodim.reference.source.parser import parse
from zerodim.reports.merge import Accumulator
from zerodim.reports.results import Cell, Notice, Results

BATCH = 256
MOST_DEATHS = 3


class Session:
    def __init__(self, options: Options, server: Server) -> None:
        self.options = options
        self.deadline = time.monotonic() + options.seconds
        rigs, self.absent = open_rigs(server, options.targets, options.imports)
        self.rigs = {rig.facts.target: rig for rig in rigs}
        self.cells = [cell for rig in rigs for cell in plan.cells_of(options, rig.facts)]
        self._best: dict[Identity, list[int]] = {}

    def survey(self) -> Results:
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
        return part

    def run_cell(self, cell: CellKey) -> Results:
        return self._run(cell, plan.first_pass(cell, self.rigs[cell.target].facts, self.options))

    def run_round(self, number: int, count: int, seconds: float) -> Results:
        """Fuzzes every `count`-th cell from the `number`-th on, again and again, for `seconds`."""
        total = Accumulator()
        deadline = min(self.deadline, time.monotonic() + seconds)
        turn = 0
        while time.monotonic() < deadline:
            laps, position = divmod(number + turn * count, len(self.cells))
            cell = self.cells[(position + laps) % len(self.cells)]
            facts = self.rigs[cell.target].facts
            total.add(
                self._run(cell, plan.later_round(cell, facts, self.options, f"{number} {turn}"))
            )
            turn += 1
        return total.results()

    def _run(self, cell: CellKey, cases: Iterable[Case]) -> Results:
        started = time.monotonic()
        rig, tally = self.rigs[cell.target], Tally(cell)
        for batch in _batches(cases):
            judged = 0
            verdicts = rig.verdicts(batch)
            while judged < len(batch) and tally.deaths < MOST_DEATHS:
                tally.add(batch[judged], next(verdicts))
                judged += 1
            tally.skip(len(batch) - judged, f"the cell had {MOST_DEATHS} crashes or hangs")
        part = Results(cells=[tally.as_cell(rig.facts.torch)], rules=tally.rule_counts())
        for identity, example in tally.examples.items():
            finding = findings.counted(identity, example, tally, rig.facts.torch)
            # The best example of the whole run is the best so far wherever it turns up.
            if identity not in self._best or example.rank < self._best[identity]:
                self._best[identity] = example.rank
                findings.investigate(finding, identity, example, rig)
                finding.command = self.options.command_for(*cell)
            part.findings.append(finding)
        part.cells[0].seconds = round(time.monotonic() - started, 3)
        return part


def _batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    remaining = iter(cases)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def _fixed_deviations(rig: Rig) -> Iterator[Notice]:
    """Witnesses are only ever used for this. Findings come from the generators."""
    target = rig.facts.target
    for deviation in rig.judge.deviations:
        if deviation.is_eager != (target == "cpu") or deviation.vectorized:
            continue
        case = parse(deviation.witness, deviation.id).case
        if rig.verdict(case if deviation.is_eager else hoisted(case)[0]).outcome == "pass":
            text = f"{deviation.title}: its witness passes on torch {rig.facts.torch}."
            yield Notice("deviation-fixed", deviation.id, target, text)
