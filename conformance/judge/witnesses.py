"""Gives the reference the answers of witnesses, and keeps those that one verdict rests on."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

from zerodim.conformance.executor.protocol import (
    Died,
    NotRun,
    Raised,
    SeenObject,
    SeenTensor,
    Setting,
)
from zerodim.conformance.judge.causes import causes_of
from zerodim.conformance.judge.elements import overruns
from zerodim.reference.case import Case, Ref, TensorInput, key_of
from zerodim.reference.laws.witnesses import Answer, Refused, Silent
from zerodim.reference.machine import Cause
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import layout

Hearing = Callable[[Sequence[Case], Setting], list[Any]]
"""Runs cases, and gives the result of each."""

_MOST_ELEMENTS = 1 << 16


class Testimony:
    """It is stored with an observation, which can then be judged again without PyTorch."""

    def __init__(
        self,
        stored: Iterable[tuple[Any, ...]],
        eager_cpu: Hearing | None,
        target: Hearing | None,
        is_own: bool,
    ) -> None:
        self.is_own = is_own
        self.setting = Setting()
        """Of the observation that is being judged."""
        self._heard = {(key_of(each[0]), *each[2:]): each for each in stored} if stored else {}
        self._eager_cpu, self._target = eager_cpu, target

    @property
    def heard(self) -> tuple[tuple[Any, ...], ...]:
        return tuple(self._heard.values())

    def under(self, setting: Setting) -> "Testimony":
        """It adds to the same answers."""
        other = copy(self)
        other.setting = setting
        return other

    def __call__(self, cases: Sequence[Case], of_target: bool = False) -> list[Answer]:
        hearing, where = (self._target, (self.setting,)) if of_target else (self._eager_cpu, ())
        keys, heard = [(key_of(case), *where) for case in cases], self._heard
        unheard = {key: case for key, case in zip(keys, cases, strict=True) if key not in heard}
        if unheard and hearing:
            results = hearing(list(unheard.values()), self.setting)
            for (key, case), result in zip(unheard.items(), results, strict=True):
                heard[key] = case, result, *where
        return [
            _answer(heard[key][0], heard[key][1], self.is_own) if key in heard else Silent()
            for key in keys
        ]


def _answer(case: Case, result: Any, is_own: bool) -> Answer:
    kind = type(result)
    if kind is SeenTensor:
        return _tensor(case, result)
    if kind is Raised and "Expected a value of type 'number'" in result.message:
        # In some releases, torch.ops cannot be given an integer from 2**63 up.
        return Silent()
    if kind is Raised and Cause.ASSERTION not in (causes := causes_of(result)):
        lacks_kernel = Cause.UNSUPPORTED in causes or result.type == "AttributeError"
        return Refused(result.summary, lacks_kernel, is_own)
    if kind in (list, tuple):
        parts = [_answer(case, part, is_own) for part in result]
        return Silent() if Silent in map(type, parts) else kind(parts)
    return Silent() if kind in (Raised, Died, NotRun, SeenObject) else result


def _tensor(case: Case, seen: SeenTensor) -> Answer:
    if seen.alias is not None and seen.alias >= 0:
        given = case.inputs[seen.alias]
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
