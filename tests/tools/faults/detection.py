"""Runs a profile's own cases against faults."""

import os
import tempfile
from collections import Counter, defaultdict
from itertools import chain, islice

from faults import trail
from zerodim.conformance.engine.deaths import CrashBudget
from zerodim.conformance.engine.tally import Tally
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.triage.grouping import Triage
from zerodim.conformance.triage.pool import InProcess
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.strategies.feeding import generated_feeds

_PATIENCE = 3.0
"""Seconds before a case has hung, where one is meant to. A real run waits longer."""


class Bench:
    """One fork server, and what the control has seen of the profiles so far."""

    def __init__(self, python=None, ops=(), dtypes=()):
        self._trail = tempfile.NamedTemporaryFile()  # noqa: SIM115
        tests = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        before = dict(os.environ)
        os.environ[trail.VARIABLE] = self._trail.name
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [tests, before.get("PYTHONPATH")]))
        self.server = Server(python)
        os.environ.clear()
        os.environ.update(before)
        self._selection = {"ops": list(ops), "dtypes": list(dtypes)}
        self._runners = {}
        self.meeting = defaultdict(lambda: defaultdict(list))
        """By fault and cell, the cases of `smoke` that reach the faulty branch."""
        self.control = Counter()
        self.false_alarms = []
        self._already_new = set()

    def close(self):
        self.server.close()
        self._trail.close()

    def runner(self, target, *names):
        return Runner(self.server, target, [f"faults.planted.{name}" for name in names])

    def _shared(self, target, *names):
        if (target, names) not in self._runners:
            self._runners[target, names] = self.runner(target, *names)
        return self._runners[target, names]

    def cells(self, target, profile="smoke"):
        options = Options(profile=profile, **self._selection)
        return planner.cells_of(options, self._shared(target).target)

    def _batches(self, cell, profile):
        cases = planner.CellPlan(
            cell, self._shared(cell.target).target, Options(profile=profile)
        ).first_cases()
        while batch := list(islice(cases, 256)):
            yield batch

    def run_control(self, cells):
        """Judges `smoke` with every kernel overridden and no fault in force."""
        for cell in cells:
            control, sound = self._shared(cell.target, "control"), self._shared(cell.target)
            batches = list(self._batches(cell, "smoke"))
            for batch in batches:
                for case, verdict in zip(batch, list(control.verdicts(batch)), strict=True):
                    outcome = verdict.outcome
                    if outcome == "new":
                        self._already_new.add(repr(case))
                    if outcome == "new" and sound.verdict(case).outcome == "new":
                        outcome = "new without the overrides too"
                    elif outcome == "new":
                        self.false_alarms.append((case, verdict))
                    self.control[outcome] += 1
            for case, names in trail.taken(self._trail.name):
                for name in names if repr(case) not in self._already_new else ():
                    self.meeting[name][cell].append(case)
                    if cell.op in generated_feeds(SNAPSHOT):
                        # It may have been a witness that met the fault, and not the call itself.
                        self.meeting[name][cell] = list(chain.from_iterable(batches))

    def _faulty(self, *faults):
        runner = self.runner(faults[0].target, *(fault.name for fault in faults))
        if any(fault.family == "hang" for fault in faults):
            runner.executor.facts = runner.facts._replace(timeout=_PATIENCE)
        return runner

    def _is_caught(self, case, verdict, target):
        return (
            verdict.outcome == "new"
            and self._shared(target, "control").verdict(case).outcome != "new"
        )

    def first_detection(self, fault, profile, cells):
        """A case of the profile, in one of these cells, that is new only with the fault."""
        runner = self._faulty(fault)
        try:
            for cell in cells:
                for batch in self._batches(cell, profile):
                    for case, verdict in zip(batch, runner.verdicts(batch), strict=True):
                        if self._is_caught(case, verdict, cell.target):
                            return case
            return None
        finally:
            runner.executor.close()

    def smoke_findings(self, *faults):
        """The new findings of `smoke` with these faults loaded together."""
        by_cell = defaultdict(dict)
        for fault in faults:
            for cell, cases in self.meeting[fault.name].items():
                by_cell[cell] |= {repr(case): case for case in cases}
        runner, triage = self._faulty(*faults), Triage(Options())
        for cell, cases in by_cell.items():
            triage.add(self._tally(runner, cell, list(cases.values())).new.values())
        triage.examine(InProcess(lambda _: runner, Options()))
        runner.executor.close()
        return triage.findings()

    def _tally(self, runner, cell, cases):
        tally, crashes = Tally(cell, runner.judge, runner.baseline), CrashBudget()
        while cases := crashes.worth_running(cases):
            for case, (observation, verdict) in zip(cases, runner.observed(cases), strict=True):
                cases = cases[1:]
                if crashes.note(case, verdict, tally.add(case, observation, verdict)):
                    break
        return tally

    def ci_order(self, fault, findings):
        """The cells of its operation and those where `smoke` met it, the likeliest first."""
        caught = {(reach.op, reach.dtype) for finding in findings for reach in finding.reach}
        op = fault.kernel.partition(".")[0].strip("_")
        met = {cell.op for cell in self.meeting[fault.name]}
        return sorted(
            (cell for cell in self.cells(fault.target, "ci") if op in cell.op or cell.op in met),
            key=lambda cell: (cell[1:] not in caught, cell.op.strip("_") != op),
        )
