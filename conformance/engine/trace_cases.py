"""Gives each case of a traced script its verdict, and doubts what is newly wrong."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.executor.protocol import Facts, NotRun, Raised, SeenTensor, Snapshot
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.verdict import Verdict, has_returned
from zerodim.conformance.runner.blame import shares
from zerodim.conformance.runner.classification import classify
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.runner.witnesses import on_eager_cpu
from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.stored.baseline import Baseline
from zerodim.conformance.targets.catalogue import BUILT_IN, target_of
from zerodim.conformance.tracer.log import Begun
from zerodim.reference.case import (
    Case,
    Ref,
    Step,
    Symbol,
    TensorInput,
    key_of,
    renumber,
    tensors_of,
)
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reports.results import JUDGED, Outcome

UNMODELLED = "with arguments that the reference does not model"
UNCONFIRMED = "whose wrong result did not recur in a fresh process"
_MIXED = "whose parts autocast runs in several dtypes"
_ELIGIBLE = ("float32", "float16", "bfloat16")
"""What autocast casts, from and to."""


class Judged(NamedTuple):
    case: Case
    observation: list[Snapshot]
    verdict: Verdict


class CaseJudge:
    def __init__(self, server: Server, runner_of: Callable[[str], Runner | None]) -> None:
        self._runner_of, self._run_on_cpu = runner_of, on_eager_cpu(server, ())
        self.judges: dict[str, Judge] = {}
        self._verdicts: dict[object, Judged | str] = {}

    def judge_for(self, facts: Facts) -> Judge:
        if facts.target not in self.judges:
            judge = self.judges[facts.target] = Judge(target_of(facts))
            judge.run_on_cpu, judge.due.kernels = self._run_on_cpu, set()
        return self.judges[facts.target]

    def judged(self, begun: Begun, snapshot: Snapshot) -> Judged | str:
        """Or the reason why it is not."""
        changed = snapshot.changed and tuple(snapshot.changed.items())
        result = snapshot.result if type(snapshot.result) is SeenTensor else repr(snapshot.result)
        seen = result, changed or None, repr(snapshot.others)
        key = begun.facts.target, begun.is_autocast, key_of(begun.case), seen
        if key not in self._verdicts:
            self._verdicts[key] = self._confirmed(begun, snapshot)
        return self._verdicts[key]

    def _confirmed(self, begun: Begun, snapshot: Snapshot) -> Judged | str:
        judge = self.judge_for(begun.facts)
        judged = _at_first_sight(judge, begun.case, snapshot)
        is_right = judged and judged.verdict.outcome in (Outcome.PASS, Outcome.KNOWN)
        if begun.is_autocast and not is_right and (cast := _as_autocast(begun.case, snapshot)):
            judged = _at_first_sight(judge, cast, snapshot._replace(step=len(cast.steps) - 1))
        if judged is None:
            return UNMODELLED
        if not _is_new(judge, judged.verdict):
            return judged
        if runner := self._runner_of(begun.facts.target):
            ((observation, again),) = runner.observed([judged.case])
            if isinstance(observation, NotRun) or not again.failures:
                return _MIXED if begun.is_autocast else UNCONFIRMED
            # A sample's elements lie in other lanes, for one, so only here can a twin predict them.
            return judged if _is_new(judge, again) else Judged(judged.case, observation, again)
        if begun.facts.style == "compiled" and begun.facts.target.partition("@")[0] not in BUILT_IN:
            front = self._runner_of(snapshot.stages[0])
            if front and shares(front.verdict(judged.case), judged.verdict.failures[-1]):
                inherited = snapshot._replace(inherited=snapshot.stages[0])
                return _at_first_sight(judge, judged.case, inherited) or judged
        return judged


def _is_new(judge: Judge, verdict: Verdict) -> bool:
    if verdict.outcome != Outcome.NEW:
        return False
    return classify(verdict.failures[-1], judge, Baseline()).status == Outcome.NEW


def _at_first_sight(judge: Judge, case: Case, snapshot: Snapshot) -> Judged | None:
    if any(given.dtype not in DTYPES for given in tensors_of(case)):
        return None
    is_sensible = partial(makes_sense, case, judge.edition, judge.device_type, judge.ask)
    # It costs as much as judging. PyTorch has vouched for the arguments of a call that returned.
    if not has_returned([snapshot]) and not is_sensible():
        return None
    try:
        verdict = judge.judge(case, [snapshot])
    except Exception:
        if is_sensible():
            raise
        return None
    if verdict.failures and not is_sensible():
        return None
    # A slip in the script, which PyTorch's own parser of arguments has caught.
    is_slip = type(snapshot.result) is Raised and snapshot.result.type == "TypeError"
    if verdict.outcome not in JUDGED or (verdict.outcome == Outcome.NEW and is_slip):
        return None
    return Judged(case, [snapshot._replace(witnesses=verdict.witnesses)], verdict)


def _as_autocast(case: Case, snapshot: Snapshot) -> Case | None:
    """Where autocast acts, it casts every eligible operand to the dtype that the result has."""
    result = snapshot.result
    first = result[0] if type(result) in (list, tuple) and result else result  # type: ignore[index]
    if type(first) is not SeenTensor or first.dtype not in _ELIGIBLE:
        return None
    cast = [
        at
        for at, given in enumerate(case.inputs)
        if type(given) is TensorInput and given.dtype in _ELIGIBLE and given.dtype != first.dtype
    ]
    if not cast:
        return None
    count = len(case.inputs)
    numbers = {
        old: old if old < count else old + len(cast) for old in range(count + len(case.steps))
    }
    numbers |= {old: new for new, old in enumerate(cast, count)}
    casts = (Step(".to()", (Ref(at), Symbol(first.dtype)), hidden=True) for at in cast)
    return case._replace(steps=(*casts, *(renumber(step, numbers) for step in case.steps)))
