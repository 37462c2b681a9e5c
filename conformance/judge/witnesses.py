"""Gives the reference the answers of witnesses, and keeps those that one verdict rests on."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy

from zerodim.conformance.executor.protocol import (
    Raised,
    Result,
    SeenTensor,
    Setting,
    WitnessResult,
    is_sequence,
)
from zerodim.conformance.judge.causes import causes_of
from zerodim.conformance.judge.elements import overruns
from zerodim.reference.case import Case, Ref, TensorInput, key_of
from zerodim.reference.machine import Answer, Cause, Refused, Silent
from zerodim.reference.numeric.dtypes import DTYPES, Number
from zerodim.reference.semantics import layout

RunWitnesses = Callable[[Sequence[Case], Setting], list[Result]]
"""Runs cases, and gives the result of each."""

_MOST_ELEMENTS = 1 << 16
_WANTS_A_NUMBER = re.compile(r"Expected a value of type '(Optional\[)?number")


class WitnessAnswers:
    """Its `results` are stored with an observation, which can then be judged without PyTorch."""

    def __init__(
        self,
        stored: Iterable[WitnessResult],
        run_on_cpu: RunWitnesses | None,
        run_on_target: RunWitnesses | None,
        is_own: bool,
        is_fake: bool = False,
    ) -> None:
        self.is_own, self.is_fake = is_own, is_fake
        self._setting = Setting()
        self._results = (
            {(key_of(entry[0]), *entry[2:]): entry for entry in stored} if stored else {}
        )
        self._run_on_cpu, self._run_on_target = run_on_cpu, run_on_target

    @property
    def results(self) -> tuple[WitnessResult, ...]:
        return tuple(self._results.values())

    def with_setting(self, setting: Setting) -> "WitnessAnswers":
        """The two share their results."""
        other = copy(self)
        other._setting = setting
        return other

    def __call__(self, cases: Sequence[Case], of_target: bool = False) -> list[Answer]:
        run = self._run_on_target if of_target else self._run_on_cpu
        where = (self._setting,) if of_target else ()
        keys, known = [(key_of(case), *where) for case in cases], self._results
        missing = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        if missing and run:
            results = run(list(missing.values()), self._setting)
            for (key, case), result in zip(missing.items(), results, strict=True):
                known[key] = (case, result, self._setting) if of_target else (case, result)
        return [
            _answer(known[key][0], known[key][1], self.is_own) if key in known else Silent()
            for key in keys
        ]


def _answer(case: Case, result: Result, is_own: bool) -> Answer:
    if type(result) is SeenTensor:
        return _tensor(case, result)
    if type(result) is Raised:
        return _refusal(result, is_own)
    if is_sequence(result):
        parts = [_answer(case, part, is_own) for part in result]
        if Silent in map(type, parts):
            return Silent()
        return parts if type(result) is list else tuple(parts)
    return result if result is None or isinstance(result, Number | str) else Silent()


def _refusal(error: Raised, is_own: bool) -> Refused | Silent:
    causes = causes_of(error)
    # In some releases, torch.ops cannot be given an integer from 2**63 up.
    if Cause.ASSERTION in causes or _WANTS_A_NUMBER.search(error.message):
        return Silent()
    lacks_kernel = Cause.UNSUPPORTED in causes or error.type == "AttributeError"
    return Refused(error.summary, lacks_kernel, is_own)


def _tensor(case: Case, seen: SeenTensor) -> Answer:
    if seen.alias is not None and seen.alias >= 0:
        given = case.inputs[seen.alias]
        assert type(given) is TensorInput
        own = given.dtype, given.shape, given.strides, given.offset, given.conj, given.neg
        is_the_input = own == (*seen[:4], seen.conj, seen.neg)
        return Ref(seen.alias) if is_the_input else Silent()
    dtype = DTYPES.get(seen.dtype)
    if not (dtype and dtype.is_numeric and isinstance(seen.data, bytes)):
        return Silent()
    if len(seen.data) > _MOST_ELEMENTS * dtype.size or overruns(seen):
        return Silent()
    strides = layout.contiguous_strides(seen.shape)
    return TensorInput(seen.dtype, seen.data, seen.shape, strides, conj=seen.conj, neg=seen.neg)
