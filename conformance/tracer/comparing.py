"""Holds what a compiled function gave against eager runs of the Python that the user wrote."""

from __future__ import annotations

import math
import pickle
import random
import re
import sys
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import torch

from zerodim.conformance.executor.protocol import Raised
from zerodim.conformance.executor.scene import raised
from zerodim.conformance.targets.compiler import cause_of, gives_up, lacks_toolchain
from zerodim.conformance.tracer import answers
from zerodim.conformance.tracer.answers import Answer, answer_of
from zerodim.conformance.tracer.log import Compared, Difference, Drafted, Shown
from zerodim.conformance.tracer.modes import CallMode, with_dropped
from zerodim.conformance.tracer.operands import sampled_positions
from zerodim.conformance.tracer.recorder import CallRecorder, Occasion, facts_for
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.rerun import Rerun
from zerodim.conformance.tracer.rounding import Disturbed
from zerodim.conformance.tracer.sites import is_the_users, site
from zerodim.conformance.tracer.spelling import Shortfall, Untraceable, tensors_in
from zerodim.conformance.tracer.watcher import Watcher

Evaluate = Callable[[Any], Mapping[str, Any]]
"""Runs the function on a payload, and names what it returned and may have written."""

_DISTURBANCES = 8
_OTHER_SEED = 0x5EED
_DRAWS = "of a function that draws random numbers, or differs from run to run"
_QUESTIONS = ("is_compiling", "is_dynamo_compiling", "is_exporting")
_BY_DESIGN = re.compile(
    r"Guard failed|Expected input at|Runtime assertion failed|Trying to flatten user inputs"
    r"|kwarg keyword mismatch|Constraints? violat|[Rr]ecompil"
    r"|double backward|donated buffers|found no compiled frames"
    r"|modified by an inplace operation|returned nan values|allocate memory|MemoryError"
)
"""A compiler's stated limits, an exported graph's conditions, and what a rerun cannot meet."""


class Eager(NamedTuple):
    answer: Answer | Raised
    is_arithmetic: bool
    """Whether the error is one of Python's own numbers."""
    drafted: Drafted
    repeats: Repeats
    sites: dict[str, str]
    """By path, the line that made each tensor. The empty path has the last call's."""
    draws: bool = False
    """Whether it draws random numbers."""
    asks: bool = False
    """Whether the user's code asks if it is being compiled."""


class _Lines(CallMode):
    def __init__(self) -> None:
        super().__init__()
        self.by_id: dict[int, str] = {}
        self.last = ""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        before, self.last = self.last, "{}:{}".format(*site())
        result = func(*args, **with_dropped(func, args, kwargs or {}))
        is_write = getattr(func, "__name__", "") == "__setitem__"
        made = list(tensors_in([args[0] if is_write else result]))
        self.by_id.update((id(tensor), self.last) for tensor in made)
        self.last = self.last if made else before or self.last
        return result


class EagerRuns:
    """The work of a `Rerun`."""

    def __init__(self, recorder: CallRecorder, evaluate: Evaluate) -> None:
        self._recorder, self._evaluate = recorder, evaluate
        self._asks = False

    def __call__(self, method: str, *args: Any) -> Any:
        if "torch._dynamo" in sys.modules:
            torch.compiler.set_stance("force_eager")
        return getattr(self, method)(*args)

    def plain(self, payload: Any) -> Eager:
        return self._run(payload, self._recorder.rerun_repeats)

    def examined(self, payload: Any) -> Eager:
        """With other random numbers, and with every call recorded anew."""
        torch.default_generator.manual_seed(_OTHER_SEED)
        before = _random_state()
        sys.setprofile(self._notice_question)
        with _Lines() as lines:
            eager = self._run(payload, Repeats(), lines)
        sys.setprofile(None)
        return eager._replace(draws=before != _random_state(), asks=self._asks)

    def disturbed(self, payload: Any, seed: int, sign: int) -> Answer:
        # A compiler does not take it, and it leaves other values at the padding.
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            with Disturbed(seed, sign):
                roots = self._evaluate(payload)
        except Untraceable:
            raise
        except Exception:
            raise Untraceable(answers.UNSTABLE) from None
        return answer_of(roots)

    def _run(self, payload: Any, repeats: Repeats, lines: _Lines | None = None) -> Eager:
        draft, roots, error = self._recorder.draft(repeats), {}, None
        try:
            with Watcher(draft, None):
                roots = dict(self._evaluate(payload))
        except Untraceable:
            raise
        except Exception as caught:
            error = caught
        sites = {}
        if lines:
            by_id, sites[""] = dict(lines.by_id), lines.last
            sites.update((path, by_id.get(id(part), "")) for path, part, _ in answers.leaves(roots))
        answer = raised(error) if error else answer_of(roots)
        is_arithmetic = type(error) is ZeroDivisionError
        return Eager(answer, is_arithmetic, draft.log.drafted(), repeats, sites)

    def _notice_question(self, frame: Any, event: str, _: Any) -> None:
        is_asked = event == "call" and frame.f_code.co_name in _QUESTIONS
        if is_asked and is_the_users(frame.f_back.f_code.co_filename):
            self._asks = True


def _random_state() -> Any:
    numpy = sys.modules.get("numpy.random")
    drawn = numpy and pickle.dumps(numpy.get_state())
    return torch.get_rng_state().tolist(), random.getstate(), drawn


class Comparison(NamedTuple):
    """Of one call. It is written to the log, or the reason why there is none."""

    recorder: CallRecorder
    rerun: Rerun
    call: str
    target: str
    occasion: Occasion
    source: str
    payload: Any = None

    def of_error(self, error: Exception) -> None:
        with self.recorder.trying(self.call):
            if lacks_toolchain(error):
                raise Shortfall("whose compiler lacks its toolchain")
            cause = cause_of(error)
            if gives_up(error) or _BY_DESIGN.search(f"{cause.type}: {cause.message}"):
                raise Untraceable("that the compiler refuses by design")
            self._write(cause)

    def of_result(self, roots: Mapping[str, Any]) -> bool:
        """Whether the two agree."""
        with self.recorder.trying(self.call):
            return self._write(answer_of(roots))
        return False

    def _write(self, seen: Answer | Raised) -> bool:
        eager: Eager = self.rerun.ask("plain", self.payload)
        due, difference, drafted = eager.answer, None, eager.drafted
        # Its calls lower the share that was judged, if it is not.
        for origin in drafted.counts.origins:
            self.recorder.log.meet(origin)
        if isinstance(due, Raised) and (isinstance(seen, Raised) or not eager.is_arithmetic):
            raise Untraceable("of a function that raises without a compiler")
        if isinstance(due, Raised) or isinstance(seen, Raised) or _differ(due, seen):
            again: Eager = self.rerun.ask("examined", self.payload)
            if difference := self._difference(due, seen, again):
                if again.asks:
                    raise Untraceable("of a function that asks whether it is being compiled")
                drafted = again.drafted
        elif not any(part.elements or 0 in part.shape for part in due.values()):
            raise Untraceable("of a function that gives no plain tensor or number")
        self.recorder.rerun_repeats = eager.repeats
        parts = [] if isinstance(due, Raised) else due.values()
        dtype = next((part.dtype for part in parts if hasattr(torch, part.dtype)), "unknown")
        log, facts = self.recorder.log, facts_for("cpu", self.target)
        # As text, so that NaN is like itself and the two zeros are not.
        is_identical = repr(due) == repr(seen)
        found = dtype, self.source, log.adopt(drafted), is_identical, difference
        log.write(Compared(self.call, facts, self.occasion.site, self.occasion.number, *found))
        return not difference

    def _difference(
        self, due: Answer | Raised, seen: Answer | Raised, again: Eager
    ) -> Difference | None:
        if isinstance(due, Raised) or isinstance(seen, Raised):
            if type(again.answer) is not type(due):
                raise Untraceable(_DRAWS)
            return Difference(answers.RESULT, _first(due), _first(seen), again.sites[""])
        path, at = answers.of_another_form(due, seen), None
        if not path or due[path].dtype == seen[path].dtype:
            if again.draws or isinstance(again.answer, Raised):
                raise Untraceable(_DRAWS)
            place = self._beyond_rounding(due, seen, again.answer)
            if place is None:
                return None
            path, at = place
        shown = [
            Shown(*part[:2], None if at is None else part.elements[at])
            for part in (due[path], seen[path])
        ]
        positions = sampled_positions(math.prod(due[path].shape), len(due[path].elements))
        line = again.sites.get(path) or again.sites[""]
        return Difference(path, shown[0], shown[1], line, 0 if at is None else positions[at])

    def _beyond_rounding(
        self, due: Answer, seen: Answer, again: Answer
    ) -> tuple[str, int | None] | None:
        """The first part whose shape is wrong, or the first element that is."""
        if answers.of_another_form(due, again):
            raise Untraceable(_DRAWS)
        disturbed = (
            self.rerun.ask("disturbed", self.payload, seed, sign)
            for seed, sign in product(range(_DISTURBANCES), (1, -1))
        )
        if path := answers.of_another_form(due, seen):
            answers.beyond_rounding([], due, seen, disturbed)
            return path, None
        unsteady = {path for path, _ in answers.far_apart(due, again)}
        places = [place for place in answers.far_apart(due, seen) if place[0] not in unsteady]
        if not places:
            raise Untraceable(_DRAWS)
        return next(iter(answers.beyond_rounding(places, due, seen, disturbed)), None)


def _differ(due: Answer, seen: Answer) -> bool:
    return bool(answers.of_another_form(due, seen) or answers.far_apart(due, seen))


def _first(answer: Answer | Raised) -> Shown | Raised:
    if isinstance(answer, Raised):
        return answer
    parts = (part for part in answer.values() if part.elements)
    return next((Shown(*part[:2], part.elements[0]) for part in parts), Shown("", ()))
