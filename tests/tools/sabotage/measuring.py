"""Runs `smoke` once, and tries each sabotage on its cases until one of them is new."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain

from sabotage import forging
from sabotage.kinds import CONSTANT, DTYPE, KINDS, NUMBER, RAISES, Sabotage
from zerodim.conformance.engine.assessment import operator_catalogue
from zerodim.conformance.engine.tally import Tally, operator_called
from zerodim.conformance.executor.protocol import SeenObject, Shows
from zerodim.conformance.judge.verdict import has_returned
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.targets.kind import Kind
from zerodim.reference.case import without_wrappings
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.scope import WITHOUT_EFFECT, why_out_of_scope, without_oracle
from zerodim.reference.operators.tags import Tag
from zerodim.reports.columns import is_supported
from zerodim.reports.results import Outcome, Symptom
from zerodim.strategies.telling import telling_calls

ORACLES = ("a model", "a formula", "only laws")


@dataclass
class Trial:
    """What has become of one sabotage."""

    oracle: str
    """One of `ORACLES`."""
    is_pointwise: bool = False
    is_caught: bool = False
    endings: Counter = field(default_factory=Counter)
    """Of the cases that it struck in vain."""
    gives_no_number: bool = False
    out_of_reach: str = ""
    """Why the target does not run the telling call that has the argument."""
    cells: list = field(default_factory=list)
    operators: set = field(default_factory=set)
    """Those that a real override must break."""
    struck: list = field(default_factory=list)
    """Cells and their cases: those tried in vain, or for another number those yet to try."""

    @property
    def why_missed(self):
        return ", ".join(f"{count} {ending}" for ending, count in self.endings.most_common(3)) or (
            "no call is given it"
        )


def _trial_of(op):
    oracle = ORACLES[0 if not op.is_lawful else 1 if op.has_values else 2]
    return Trial(oracle, Tag.POINTWISE in op.tags)


def runner_for(server, target):
    return Runner(server, target, ops=[])


def cases_of(runner, cell):
    return list(planner.CellPlan(cell, runner.target, Options()).first_cases())


def ending_of(runner, case, verdict):
    """`new` if the verdict turns a run red."""
    if verdict.outcome != Outcome.NEW:
        return str(verdict.outcome)
    found = runner.classify(verdict.failures[-1])
    return f"{found.status} as {found.names[0]}" if found.names else str(found.status)


class Measurement:
    def __init__(self, runner, kinds=KINDS):
        self.runner, self._kinds = runner, kinds
        self.cells = planner.cells_of(Options(), runner.target)
        self._trials = {}
        self.already_new = defaultdict(list)
        """By operation, the cases that are new on the sound target. They catch nothing."""
        self._out_of_reach = {}
        self._uses = {use.name: use for use in operator_catalogue(SNAPSHOT) if use.op}
        self._operators_of = defaultdict(list)
        for use in self._uses.values():
            self._operators_of[use.op].append(use)

    @property
    def operations(self):
        return sorted({cell.op for cell in self.cells} & self._operators_of.keys())

    @property
    def trials(self):
        return {
            sabotage: trial for sabotage, trial in self._trials.items() if self._can_show(sabotage)
        }

    def _can_show(self, sabotage):
        """Not in a dtype that no call computes in, nor in a result such as `result_type`'s."""
        trial = self._trials[sabotage]
        if trial.is_caught or sabotage.kind == RAISES:
            return True
        if sabotage.kind == NUMBER:
            return not trial.gives_no_number
        return bool(trial.endings)

    def run(self, ops=None):
        runner = self.runner
        cells = [cell for cell in self.cells if ops is None or cell.op in ops]
        for bundle in planner.bundles_of(cells, runner.target, Options()).values():
            cases = {cell: cases_of(runner, cell) for cell in bundle}
            runner.foresee(list(chain(*cases.values())))
            for cell, own in cases.items():
                self._sabotage_cell(cell, own, ops)
        self._change_numbers()
        for sabotage in self._trials.keys() & self._out_of_reach.keys():
            self._trials[sabotage].out_of_reach = self._out_of_reach[sabotage]
        for sabotage, trial in self._trials.items():
            if sabotage.kind == NUMBER and (reason := _why_meaningless(sabotage)):
                trial.out_of_reach = reason
        return self.trials

    def _sabotage_cell(self, cell, cases, ops):
        tally, sound = Tally(cell, self.runner.judge, self.runner.baseline), []
        for case, (observation, verdict) in zip(cases, self.runner.observed(cases), strict=True):
            if tally.add(case, observation, verdict) == Outcome.NEW:
                self.already_new[cell.op].append(case)
            elif _has_rightly_returned(case, observation, verdict):
                sound.append((case, observation))
            elif verdict.reason and case in telling_calls(cell.op, cell.dtype):
                self._out_of_reach |= dict.fromkeys(_numbers_in(case), verdict.reason)
        if isinstance(self.runner.target, Kind):
            # Its wrappings may differ in what they take, and some calls have none that fits.
            returning = [without_wrappings(case) for case, _ in sound]
            for case in telling_calls(cell.op, cell.dtype):
                if case not in returning:
                    reason = "its telling call returns in no wrapping"
                    self._out_of_reach |= dict.fromkeys(_numbers_in(case), reason)
        if cell[1:] in planner.NEEDS_COMPLEX and not sound:
            reason = "no complex call returns, and for a real one the constant is right"
            self._out_of_reach[Sabotage(CONSTANT, cell.op)] = reason
        shown = tally.as_cell()
        for sabotage, use in self._sabotages(shown):
            if sabotage.kind in self._kinds and (ops is None or use.op in ops):
                trial = self._trials.setdefault(sabotage, _trial_of(SNAPSHOT.ops[use.name]))
                trial.cells.append(cell)
                trial.operators.update(shown.operators if sabotage.kind == DTYPE else [use.name])
                if not trial.is_caught:
                    self._try(sabotage, trial, cell, sound)

    def _sabotages(self, cell):
        """Of all that the report shows as covered by this cell."""
        for use in filter(None, map(self._uses.get, cell.operators)):
            yield Sabotage(RAISES, use.name), use
            if Shows.KERNEL_RESULTS in self.runner.target.shows:
                yield Sabotage(CONSTANT, use.name), use
                for name in forging.scalar_arguments(use.name):
                    yield Sabotage(NUMBER, use.name, name), use
        if cell.operators and is_supported(cell) and cell.op in self._operators_of:
            yield Sabotage(DTYPE, cell.op, cell.dtype), self._operators_of[cell.op][0]

    def _try(self, sabotage, trial, cell, sound):
        for case, observation in sound:
            if not forging.strikes(sabotage, case):
                continue
            if sabotage.kind == NUMBER:
                trial.gives_no_number |= type(observation[-1].result) is SeenObject
            elif forgery := forging.forged(sabotage, case, observation, None):
                self._judge(sabotage, trial, case, forgery)
            if trial.is_caught:
                return
            trial.struck.append((cell, case))

    def _change_numbers(self):
        """Each round makes one changed call for every open trial, so that they share graphs."""
        waiting = {
            sabotage: _changed_calls(sabotage, trial)
            for sabotage, trial in self._trials.items()
            if sabotage.kind == NUMBER and not trial.gives_no_number
        }
        while calls := {
            sabotage: pair
            for sabotage, pairs in waiting.items()
            if not self._trials[sabotage].is_caught and (pair := next(pairs, None))
        }:
            observations = list(self.runner.executor.run([other for _, other in calls.values()]))
            for (sabotage, (case, _)), observation in zip(calls.items(), observations, strict=True):
                self._judge(sabotage, self._trials[sabotage], case, observation)

    def _judge(self, sabotage, trial, case, forgery):
        with self._witnesses_broken_by(sabotage):
            verdict = self.runner.judge.judge(case, _without_witnesses(forgery))
            ending = ending_of(self.runner, case, verdict)
        trial.is_caught = ending == Outcome.NEW
        if not trial.is_caught:
            trial.endings[ending] += 1

    @contextmanager
    def _witnesses_broken_by(self, sabotage):
        """Eager CPU's are, if that is the target. There is no second, sound torch."""
        judge = self.runner.judge
        sound = judge.run_on_cpu, judge.run_on_target
        if self.runner.target.is_eager_cpu:
            judge.run_on_cpu = forging.forged_hearing(sabotage, judge.run_on_cpu)
        judge.run_on_target = forging.forged_hearing(sabotage, judge.run_on_target)
        try:
            yield
        finally:
            judge.run_on_cpu, judge.run_on_target = sound


def _has_rightly_returned(case, observation, verdict):
    """A call that is known to miss an error would be mended by raising."""
    is_whole = has_returned(observation) and observation[-1].step == len(case.steps) - 1
    return is_whole and all(
        fault.mismatch.kind != Symptom.MISSING_ERROR for fault in verdict.failures
    )


def _numbers_in(case):
    operator = operator_called(case.steps[-1].call)
    for name in forging.scalar_arguments(operator):
        if forging.with_another_number(case, operator, name):
            yield Sabotage(NUMBER, operator, name)


def _changed_calls(sabotage, trial):
    """Each case with what the broken build makes of it, the likeliest to tell first."""
    for _, case in sorted(
        trial.struck, key=lambda pair: pair[1] not in telling_calls(*pair[0][1:])
    ):
        if changed := forging.with_another_number(case, sabotage.subject, sabotage.detail):
            yield case, changed


def _without_witnesses(observation):
    if not isinstance(observation, list):
        return observation
    return [observation[0]._replace(witnesses=()), *observation[1:]]


def _why_meaningless(sabotage):
    name = sabotage.subject
    reason = WITHOUT_EFFECT.get((name, sabotage.detail))
    return reason or (name in without_oracle(SNAPSHOT) and why_out_of_scope(name))


def is_required(sabotage, trial):
    """The laws cannot know that a value is wrong in the same way in every call."""
    has_values = trial.oracle != ORACLES[2]
    return (has_values and not trial.out_of_reach) or sabotage.kind in (RAISES, DTYPE)
