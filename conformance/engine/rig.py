"""An open target, with the judge and the generators' context that go with it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from zerodim.conformance.executor.client import Executor, TargetMissing
from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, Observation
from zerodim.conformance.judge.verdict import Judge, Verdict
from zerodim.reference.case import Case
from zerodim.reference.editions import NEWEST, OLDEST, release_of, spell
from zerodim.reference.rules import NOT_RUN_ON_HARDWARE
from zerodim.reports.results import Environment


class Rig:
    def __init__(self, server: Server, target: str, imports: Sequence[str] = ()) -> None:
        self.executor = Executor(server, target, imports)
        self.facts = self.executor.facts
        self.judge = judge_for(self.facts)
        self._eager_cpu: Rig | None = None

    def verdicts(self, cases: Sequence[Case]) -> Iterator[Verdict]:
        return (verdict for _, verdict in self.observed(cases))

    def observed(self, cases: Sequence[Case]) -> Iterator[tuple[Observation, Verdict]]:
        """Each verdict with the observation that it rests on, which `--record` stores."""
        for case, observation in zip(cases, self.executor.run(cases), strict=True):
            yield observation, self.judge.judge(case, observation)

    def verdict(self, case: Case) -> Verdict:
        return next(self.verdicts([case]))

    def on_eager_cpu(self, case: Case) -> str:
        """Whether eager CPU is `wrong` on the case too, or `right`. Nothing, if this is it."""
        if self.facts.target == "cpu":
            return ""
        self._eager_cpu = self._eager_cpu or Rig(self.executor.server, "cpu", self.executor.imports)
        verdict = self._eager_cpu.verdict(case)
        return "wrong" if verdict.faults else "right" if verdict.rules else ""


def judge_for(facts: Facts) -> Judge:
    return Judge(facts.target, facts.device_type, facts.torch)


def open_rigs(
    server: Server, targets: Sequence[str], imports: Sequence[str]
) -> tuple[list[Rig], list[Environment]]:
    """The targets asked for, or the default ones. Also says which of the latter are not there."""
    rigs = [Rig(server, target, imports) for target in targets or ["cpu"]]
    if not targets:
        try:
            rigs.append(Rig(server, "cuda", imports))
        except TargetMissing as missing:
            notes = [f"Every CUDA rule is {NOT_RUN_ON_HARDWARE}."]
            return rigs, [
                Environment("cuda", rigs[0].facts.torch, notes=notes, not_run=str(missing))
            ]
    return rigs, []


def environment_of(facts: Facts, imports: Sequence[str]) -> Environment:
    release = release_of(facts.torch)
    edition = spell(min(max(release, OLDEST), NEWEST))
    notes = []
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
    )
