"""An open target, with the judge and the generators' context that go with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from zerodim.conformance.engine.staleness import Staleness
from zerodim.conformance.engine.tally import identities
from zerodim.conformance.executor.client import Executor, TargetMissing
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, NotRun, Observation
from zerodim.conformance.judge import scope
from zerodim.conformance.judge.verdict import Judge, Verdict
from zerodim.reference.case import Case
from zerodim.reference.editions import NEWEST, OLDEST, release_of, spell
from zerodim.reports.results import Environment

_NOTES = {
    "meta": "Meta tensors have no values: only metadata and value-free errors are judged.",
    "fake-cuda": "Fake tensors have no values and run no kernel: this is no evidence about a GPU.",
    "compiled": "A compiler gets a sample of the cells, with every operation and every dtype.",
}
_NO_GPU = (
    "No GPU was used: this is CUDA's host code on a stand-in runtime, whose kernels do nothing. "
    "Errors, dtypes, shapes, strides and devices are judged. Whatever depends on a kernel's "
    "result is not."
)
_FIRST_CONTACT = (
    "The rules for the values of CUDA's kernels are read from source, not yet run on hardware."
)


class Rig:
    def __init__(self, server: Server, target: str, imports: Sequence[str] = ()) -> None:
        self.executor = Executor(server, target, imports)
        self.facts = self.executor.facts
        self.judge = judge_for(self.facts)
        self._eager_cpu: Rig | None = None
        self._foreseen: dict[str, Observation] = {}
        self.confirmed: set[str] = set()
        """The ids of findings that have shown in a graph of their own."""

    def foresee(self, cases: Sequence[Case]) -> None:
        """Runs the cases of several cells together, and keeps the observations for `observed`."""
        if self.facts.shares_graphs:
            wanted = [case for case in cases if not scope.undeclared(case, self.facts)]
            self._foreseen = dict(zip(map(repr, wanted), self.executor.run(wanted), strict=True))

    def verdicts(self, cases: Sequence[Case]) -> Iterator[Verdict]:
        return (verdict for _, verdict in self.observed(cases))

    def observed(self, cases: Sequence[Case]) -> Iterator[tuple[Observation, Verdict]]:
        """Each verdict with the observation that it rests on, which `--record` stores."""
        ready = [self._at_hand(case) for case in cases]
        fresh = self.executor.run([case for case, at in zip(cases, ready, strict=True) if not at])
        staleness = Staleness() if self.facts.device_type == "lazy" else None
        for case, at_hand in zip(cases, ready, strict=True):
            observation = at_hand or next(fresh)
            verdict = self.judge.judge(case, observation)
            if verdict.outcome == "new" and self.facts.shares_graphs and (at_hand or ready[1:]):
                observation, verdict = self._alone(case, observation, verdict)
            elif verdict.outcome == "new" and staleness and staleness.suspects(verdict.faults[-1]):
                self.executor.close()
                observation = self.executor.run_one(case)
                verdict = self.judge.judge(case, observation)
                if verdict.outcome == "new":
                    staleness.note_recurrence(verdict.faults[-1])
            yield observation, verdict

    def _at_hand(self, case: Case) -> Observation | None:
        if reason := scope.undeclared(case, self.facts):
            return NotRun(reason)
        return self._foreseen.pop(repr(case), None) if self._foreseen else None

    def _alone(
        self, case: Case, observation: Observation, verdict: Verdict
    ) -> tuple[Observation, Verdict]:
        """Cases in one graph can interfere, so a new kind of fault must show in its own graph."""
        if self._last_id(case, verdict) not in self.confirmed:
            observation = self.executor.run_one(case)
            verdict = self.judge.judge(case, observation)
            if verdict.outcome == "new":
                self.confirmed.add(self._last_id(case, verdict))
        return observation, verdict

    def _last_id(self, case: Case, verdict: Verdict) -> str:
        return [identity.id for identity, _ in identities(case, verdict, self.facts.target)][-1]

    def verdict(self, case: Case) -> Verdict:
        return next(self.verdicts([case]))

    def on_eager_cpu(self, case: Case) -> str:
        """Whether eager CPU is `wrong` on the case too, or `right`. Nothing, if this is it."""
        if self.facts.target == "cpu":
            return ""
        self._eager_cpu = self._eager_cpu or Rig(self.executor.server, "cpu", self.executor.imports)
        verdict = self._eager_cpu.verdict(case._replace(earlier=()))
        return "wrong" if verdict.faults else "right" if verdict.rules else ""


def judge_for(facts: Facts) -> Judge:
    return Judge(facts.target, facts.device_type, facts.torch, facts=facts)


def open_rigs(
    server: Server, targets: Sequence[str], imports: Sequence[str]
) -> tuple[list[Rig], list[Environment]]:
    """The targets asked for, or the default ones. Also says which of the latter are not there."""
    rigs = [Rig(server, target, imports) for target in targets or ["cpu"]]
    if not targets:
        try:
            rigs.append(Rig(server, "cuda", imports))
        except TargetMissing as missing:
            return rigs, [Environment("cuda", rigs[0].facts.torch, not_run=str(missing))]
    return rigs, []


def environment_of(facts: Facts, imports: Sequence[str]) -> Environment:
    release = release_of(facts.torch)
    edition = spell(min(max(release, OLDEST), NEWEST))
    notes = [_NOTES[facts.style]] if facts.style in _NOTES else []
    if not facts.runs_kernels:
        notes.append(_NO_GPU)
    elif facts.device_type == "cuda" and facts.has_values:
        notes.append(_FIRST_CONTACT)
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
        caveat="" if facts.runs_kernels else "CUDA host code only, without a GPU",
    )
