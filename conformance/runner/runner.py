"""Runs cases on one open target and judges them, with a second look where cases can interfere."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import (
    Died,
    NotRun,
    Observation,
    Obstacle,
    Raised,
    Shows,
    Snapshot,
)
from zerodim.conformance.executor.series import series_of
from zerodim.conformance.judge import scope
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Failure, Verdict
from zerodim.conformance.runner import witnesses
from zerodim.conformance.runner.blame import STAGE_NAMES, shares
from zerodim.conformance.runner.bystanders import steps_meeting, without
from zerodim.conformance.runner.classification import Classified, classify
from zerodim.conformance.runner.client import Executor, TargetMissing
from zerodim.conformance.runner.staleness import Staleness
from zerodim.conformance.stored import baseline
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.targets.compiler import PLAINEST, Compiler
from zerodim.conformance.targets.cpu import Cpu
from zerodim.conformance.targets.cuda import Cuda
from zerodim.conformance.targets.decomp import Decomp
from zerodim.conformance.targets.meta import Meta
from zerodim.conformance.targets.target import Target
from zerodim.reference.case import Case, key_of, without_wrappings
from zerodim.reference.editions import NEWEST, OLDEST, release_of, spell
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reports.results import DISAGREEMENTS, Environment, Outcome

Judged = tuple[Observation, Verdict]


class Runner:
    def __init__(
        self,
        server: Server,
        target: str,
        imports: Sequence[str] = (),
        ops: Sequence[str] | None = None,
    ) -> None:
        self.executor = Executor(server, target, imports, ops)
        self.facts, self.target = self.executor.facts, self.executor.target
        for pattern in self.facts.declared_ops or ():
            if not any(fnmatchcase(name, pattern) for name in baseline.OPS):
                self.executor.close()
                raise BadInput(f"{target}: {unknown_name('operation', pattern, baseline.OPS)}")
        self.judge = Judge(self.target)
        self.judge.run_on_cpu = witnesses.on_eager_cpu(server, imports)
        if self.target.answers_witnesses:
            self.judge.run_on_target = witnesses.WitnessRunner(lambda: self.executor)
        self._ops = ops
        self._others: dict[str, Runner] = {}
        self._foreseen: dict[object, Observation] = {}
        self.baseline = Baseline()

    def hold_to(self, text: str, origin: str) -> None:
        """Takes the user's baseline."""
        self.baseline = baseline.in_force(self.facts.target, self.facts.torch, text, origin)
        self.judge.due.kernels |= self.baseline.kernels_of(self.facts.target)

    def classify(self, failure: Failure) -> Classified:
        return classify(failure, self.judge, self.baseline)

    def outcome(self, verdict: Verdict) -> Outcome:
        return self.classify(verdict.failures[-1]).status if verdict.failures else verdict.outcome

    def foresee(self, cases: Sequence[Case]) -> None:
        """Runs the cases of several cells together, and keeps the observations for `observed`."""
        if self.target.shares_graphs:
            wanted = [case for case in cases if not scope.undeclared(case, self.facts)]
            self._foreseen = dict(zip(map(key_of, wanted), self.executor.run(wanted), strict=True))

    def verdicts(self, cases: Sequence[Case], restarts: bool = True) -> Iterator[Verdict]:
        return (verdict for _, verdict in self.observed(cases, restarts))

    def observed(self, cases: Sequence[Case], restarts: bool = True) -> Iterator[Judged]:
        """Each verdict with the observation that it rests on, which `--record` stores.

        Without `restarts`, no failure is tried again in a fresh process or a graph of its own.
        """
        ready = [self._at_hand(case) for case in cases]
        fresh = self.executor.run([case for case, at in zip(cases, ready, strict=True) if not at])
        staleness = Staleness() if restarts and self.target.keeps_state else None
        judged = (
            self._judged(case, at_hand or next(fresh), staleness)
            for case, at_hand in zip(cases, ready, strict=True)
        )
        if not self.target.compiles:
            return judged
        found = list(judged)
        if restarts and (ready[1:] or any(ready)):
            self._try_alone(cases, found)
        found = [self._without_bystanders(*pair) for pair in zip(cases, found, strict=True)]
        self._excuse_inherited(cases, found)
        return iter(found)

    def _judged(
        self, case: Case, observation: Observation, staleness: Staleness | None = None
    ) -> Judged:
        verdict = self.judge.judge(case, observation)
        if (
            verdict.outcome == Outcome.NEW
            and staleness
            and staleness.suspects(verdict.failures[-1])
        ):
            self.executor.close()
            observation = self.executor.run_one(case)
            verdict = self.judge.judge(case, observation)
            if verdict.outcome == Outcome.NEW:
                staleness.note_recurrence(verdict.failures[-1])
        if verdict.witnesses and isinstance(observation, list):
            observation = [observation[0]._replace(witnesses=verdict.witnesses), *observation[1:]]
        return observation, verdict

    def _at_hand(self, case: Case) -> Observation | None:
        if reason := scope.undeclared(case, self.facts) or scope.foreign_wrapping(
            case, self.target
        ):
            return NotRun(reason)
        return self._foreseen.pop(key_of(case), None) if self._foreseen else None

    def _unlisted(self, found: Sequence[Judged]) -> list[int]:
        """The positions of the cases that nothing excuses."""
        return [at for at, (_, verdict) in enumerate(found) if self.outcome(verdict) == Outcome.NEW]

    def _try_alone(self, cases: Sequence[Case], found: list[Judged]) -> None:
        """Programs in one graph can interfere, so a new failure must show in a graph of its own."""
        # An error of a shared graph has been narrowed down to its program already.
        wrong = [
            at
            for at in self._unlisted(found)
            if type(found[at][1].failures[-1].snapshot.result) not in (Raised, Died, NotRun)
        ]
        for series in series_of([cases[at] for at in wrong]):
            places = [wrong[position] for position in series.judged.values()]
            again = self.executor.run([cases[at] for at in places])
            for at, observation in zip(places, again, strict=True):
                found[at] = self._judged(cases[at], observation)

    def _without_bystanders(self, case: Case, judged: Judged) -> Judged:
        """No step excuses an error that the rest of the program has without it."""
        observation, verdict = judged
        if not (verdict.failures and case.steps[1:] and isinstance(observation, list)):
            return judged
        failure = verdict.failures[-1]
        is_error = type(failure.snapshot.result) in (Raised, Died)
        if not is_error or not (pattern := self.classify(failure).pattern):
            return judged
        steps = steps_meeting(failure, self.judge, pattern.condition)
        rest = without(case, failure.right, steps) if steps else None
        failures = self.verdict(rest).failures if rest else ()
        signature = self.classify(failures[-1]).signature if failures else None
        if signature and signature.fits(pattern.symptom, pattern.way, {}):
            return self._judged(case, [observation[0]._replace(bystanders=steps)])
        return judged

    def _excuse_inherited(self, cases: Sequence[Case], found: list[Judged]) -> None:
        """What PyTorch's front end gets wrong by itself is not held against a backend behind it."""
        assert isinstance(self.target, Compiler)
        places = [] if self.target.is_pytorchs else self._unlisted(found)
        for at in places:
            found[at] = self._excused_by_earlier_call(cases[at], found[at][0]) or found[at]
        places = self._unlisted(found) if places else []
        for stage in self.target.stages:
            asked = [at for at in places if stage in self._stages_of(found[at][1].failures[-1])]
            theirs = (
                self._other(stage).verdicts([cases[at] for at in asked], False) if asked else ()
            )
            for at, verdict in zip(asked, theirs, strict=True):
                observation, own = found[at]
                if shares(verdict, own.failures[-1]) and isinstance(observation, list):
                    found[at] = self._judged(cases[at], [observation[0]._replace(inherited=stage)])
                    places.remove(at)

    def _stages_of(self, failure: Failure) -> tuple[str, ...]:
        """A worker that has died cannot say which stages it used."""
        return (
            self._usual_stages if type(failure.snapshot.result) is Died else failure.snapshot.stages
        )

    @cached_property
    def _usual_stages(self) -> tuple[str, ...]:
        observation = self.executor.run_one(PLAINEST)
        return () if isinstance(observation, NotRun) else observation[0].stages

    def _excused_by_earlier_call(self, case: Case, observation: Observation) -> Judged | None:
        """The backend has lost nothing if it was the front end that raised in that call."""
        if not (isinstance(observation, NotRun) and observation.failed_call):
            return None
        turn, _ = observation.failed_call
        call = case._replace(inputs=case.earlier[turn], earlier=case.earlier[:turn])
        if any(failure.snapshot.inherited for failure in self.verdict(call).failures):
            return self._judged(case, observation._replace(obstacle=Obstacle.LIMIT))
        return None

    def strays(self) -> Iterator[tuple[Case, Observation, Verdict]]:
        """The deaths that no one case explains, since this was last asked."""
        while self.executor.strays:
            case, death = self.executor.strays.pop(0)
            observation = [Snapshot(0, death, None)]
            yield case, observation, self.judge.judge(case, observation)

    def verdict(self, case: Case) -> Verdict:
        return next(self.verdicts([case]))

    def _other(self, target: str) -> "Runner":
        if target not in self._others:
            place = (
                "" if target == Cpu.name or self.facts.device == "cpu" else f"@{self.facts.device}"
            )
            server, imports = self.executor.server, self.executor.imports
            self._others[target] = Runner(server, target + place, imports, self._ops)
        return self._others[target]

    def on_eager_cpu(self, failure: Failure) -> str:
        """As `Finding.eager_cpu` has it."""
        if self.target.is_eager_cpu or failure.rule.id in DISAGREEMENTS:
            return ""
        verdict = self._other(Cpu.name).verdict(
            without_wrappings(failure.case)._replace(earlier=())
        )
        if verdict.failures:
            return "wrong" if shares(verdict, failure) else "differs"
        return "right" if verdict.rules else ""

    def first_wrong_stage(self, failure: Failure, on_eager_cpu: str) -> str:
        """In words. Nothing, unless the target is a compiler."""
        if not isinstance(self.target, Compiler):
            return ""
        if on_eager_cpu == "wrong":
            return STAGE_NAMES[Cpu.name]
        died = type(failure.snapshot.result) is Died
        for stage in self.target.stages if died else failure.snapshot.stages:
            if stage == failure.snapshot.inherited or shares(
                self._other(stage).verdict(failure.case), failure
            ):
                return STAGE_NAMES[stage]
        return self.target.stage or "the backend"


def open_runners(
    server: Server, targets: Sequence[str], imports: Sequence[str], ops: Sequence[str] | None = None
) -> tuple[list[Runner], list[Environment]]:
    """The targets asked for, or the default ones. Also says which of the latter are not there."""
    runners = [Runner(server, target, imports, ops) for target in targets or [Cpu.name]]
    if not targets:
        try:
            runners.append(Runner(server, Cuda.name, imports, ops))
        except TargetMissing as missing:
            return runners, [Environment(Cuda.name, runners[0].facts.torch, not_run=str(missing))]
    return runners, []


def added_runners(runners: Sequence[Runner], ops: Sequence[str] | None) -> dict[Runner, list[str]]:
    """Beside a user's kernels, those for their fake kernels and decompositions, with the names."""
    first, named = runners[0], [runner.facts.target for runner in runners]
    if not {Cpu.name, Cuda.name} & {name.partition(":")[0] for name in named}:
        return {}
    added, generated = {}, first.judge.catalogue.generated
    for target, tag in ((Meta.name, "fake kernel"), (Decomp.name, "decomposition")):
        own = [name for name, op in generated.items() if op.operator and tag in op.operator.tags]
        if own and target not in named:
            added[Runner(first.executor.server, target, first.executor.imports, ops)] = own
    return added


def environment_of(target: Target, imports: Sequence[str]) -> Environment:
    facts, notes = target.facts, list(target.notes)
    if Shows.STRIDES not in target.shows:
        notes.append("Strides, offsets and shared storage cannot be seen here, and are not judged.")
    release = release_of(facts.torch)
    edition = spell(min(max(release, OLDEST), NEWEST))
    if not OLDEST <= release <= NEWEST:
        side = "newer" if release > NEWEST else "older"
        notes.append(
            f"torch {spell(release)} is {side} than any known: the rules of {edition} apply."
        )
    return Environment(
        target=facts.target,
        torch=facts.torch,
        python=facts.python,
        platform=facts.platform,
        device=facts.hardware,
        capability=facts.capability,
        threads=facts.threads,
        imports=list(imports),
        edition=edition,
        notes=notes,
        caveat=target.caveat,
        blind_to=scope.blind_to(target.shows),
        packages=dict(facts.packages),
        numpy=facts.has_numpy,
        declared_ops=None if facts.declared_ops is None else list(facts.declared_ops),
        declared_dtypes=None if facts.declared_dtypes is None else list(facts.declared_dtypes),
    )
