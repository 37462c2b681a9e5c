"""Runs cases on one target, and pins a death or a hang on the case that caused it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from zerodim.conformance.executor.processes import Server, Worker
from zerodim.conformance.executor.protocol import (
    IN_EAGER,
    Died,
    Ending,
    Facts,
    NotRun,
    Observation,
    Shows,
    Snapshot,
    Spent,
    Unavailable,
    Underway,
)
from zerodim.conformance.executor.series import program_of
from zerodim.conformance.targets.catalogue import target_of
from zerodim.conformance.targets.target import BUILT_IN
from zerodim.reference.case import Case
from zerodim.reference.errors import BadInput
from zerodim.reference.operators.schemas import changes_in

_OPENER = "zerodim.conformance.targets.lookup:open_target"
_WORKER_MODULES = [
    "zerodim.conformance.executor.worker",
    "zerodim.conformance.executor.host",
    "zerodim.conformance.targets.lookup",
]
"""Each crash costs two fresh workers, which would otherwise import these again."""
_OPENING_TIMEOUT = 300.0
IMPORT_TIMEOUT = 20.0
_SCRIPT_TIMEOUT = 900.0
"""Enough to compile. The repro of a hang ends itself."""


class TargetMissing(BadInput):
    pass


def preload(server: Server, target: str) -> None:
    server.preload([*_WORKER_MODULES, *(BUILT_IN[target].preloads if target in BUILT_IN else ())])


def script_failures(server: Server, scripts: Iterable[str], at_once: int = 1) -> Iterator[bool]:
    """Whether each script fails, in a process that has done nothing but import torch."""
    running: deque[Worker] = deque()
    for script in scripts:
        running.append(Worker(server))
        running[-1].tell(("script", script))
        if len(running) >= at_once:
            yield _failed(running.popleft())
    yield from map(_failed, running)


def _failed(worker: Worker) -> bool:
    worker.answer(_SCRIPT_TIMEOUT)
    return worker.status != 0


def _why_not_imported(module: str, reply: Unavailable | Died, timeout: float) -> str:
    if isinstance(reply, Unavailable):
        return reply.reason
    how = (
        f"hangs: it made no progress for {timeout:g} s"
        if reply.is_hang
        else f"ended in {reply.how}"
    )
    return f"importing {module} {how}. {reply.output}".strip()


def _has_died(observation: Observation) -> bool:
    return isinstance(observation, list) and type(observation[-1].result) is Died


class Executor:
    def __init__(
        self,
        server: Server,
        target: str,
        imports: Sequence[str] = (),
        ops: Sequence[str] | None = None,
    ) -> None:
        """Given `ops`, it reads the build's operators: ATen's, and those that the patterns name."""
        self.server = server
        self.imports = list(imports)
        self._name = target
        self._worker: Worker | None
        self._has_hung = False
        self._deaths = self._stray_hangs = 0
        self.strays: list[tuple[Case, Died]] = []
        """Deaths that did not recur, each with the case that was running. The caller takes them."""
        preload(server, target)
        self._worker, self.facts = self._open()
        if ops is not None:
            build = self.ask_once("operators", list(ops))
            if isinstance(build, Unavailable | Died):
                self.close()
                raise BadInput(
                    build.reason
                    if isinstance(build, Unavailable)
                    else f"reading the operators and their samples ended in {build.how}"
                )
            if any("custom_op" in schemas["tags"] for schemas in build.values()):
                # Its first call imports this, which would cost each fresh worker seconds.
                server.preload(["torch._dynamo"])
            self.facts = self.facts._replace(operators=changes_in(build))
        self.facts = self.facts._replace(optimizers=self.ask_once("optimizers"))
        self.target = target_of(self.facts)

    def _open(self) -> tuple[Worker, Facts]:
        worker = Worker(self.server)
        for module in ("torch", *self.imports):
            timeout = _OPENING_TIMEOUT if module == "torch" else IMPORT_TIMEOUT
            if reply := worker.ask(("load", module), timeout):
                worker.stop()
                raise TargetMissing(_why_not_imported(module, reply, timeout))
        reply = worker.ask(("open", _OPENER, self._name), _OPENING_TIMEOUT)
        if isinstance(reply, Facts):
            return worker, reply
        worker.stop()
        if isinstance(reply, Unavailable):
            raise TargetMissing(reply.reason)
        raise TargetMissing(f"opening {self._name} ended in {reply.how}. {reply.output}".strip())

    def _live_worker(self) -> Worker:
        self._worker = self._worker or self._open()[0]
        return self._worker

    def run(self, cases: Sequence[Case]) -> Iterator[Observation]:
        """One observation for each case, in order. After a death, the caller may stop asking."""
        while cases:
            worker = self._live_worker()
            reply, (culprit, step) = self._attempt("run", list(cases))
            if isinstance(reply, Spent):
                self.close()
                # A compiler takes cases out of order, and may have none to show.
                done = reply.observations or [self.run_one(cases[0])]
                yield from done
                cases = cases[len(done) :]
                continue
            if not isinstance(reply, Died):
                yield from reply
                return
            if self.target.compiles and len(cases) > 1:
                yield from self._after_a_death(cases, reply, step, worker.underway)
                return
            culprit = min(culprit, len(cases) - 1)
            # The earlier observations died with the worker.
            yield from self.run(cases[:culprit])
            yield self._fatal(cases[culprit], step, reply)
            cases = cases[culprit + 1 :]

    def _after_a_death(
        self, cases: Sequence[Case], death: Died, step: int, underway: Underway
    ) -> list[Observation]:
        found, deaths = dict(underway.found), self._deaths
        *waiting, fatal = underway.pending or [list(range(len(cases)))]
        suspects = [cases[at] for at in fatal]
        again = self._in_halves(suspects) if suspects[1:] else self.run(suspects)
        found.update(zip(fatal, again, strict=True))
        if self._deaths == deaths and step != IN_EAGER:
            self.note_stray(suspects[0], death)
        for graph in waiting:
            found.update(zip(graph, self.run([cases[at] for at in graph]), strict=True))
        return [found[at] for at in range(len(cases))]

    def _in_halves(self, cases: Sequence[Case]) -> Iterator[Observation]:
        """Any case of a graph may have caused its death, and each try costs a compilation."""
        programs = [*map(program_of, cases)]
        borders = [at for at in range(1, len(cases)) if programs[at] != programs[at - 1]]
        cut = borders[len(borders) // 2] if borders else len(cases) // 2
        first = list(self.run(cases[:cut]))
        yield from first
        if not borders and any(map(_has_died, first)):
            yield from [NotRun("another call of the program ended the process")] * len(cases[cut:])
            return
        yield from self.run(cases[cut:])

    def ask_once(self, *request: object) -> Any:
        """The reply to a request other than for cases, or `Died`."""
        return self._attempt(*request)[0]

    def added_sources(self) -> list[str]:
        """The files that the worker has loaded since it was last asked."""
        reply = self.ask_once("sources") if self._worker else []
        return [] if isinstance(reply, Died) else reply

    def note_stray(self, case: Case, death: Died) -> None:
        if death.is_hang and self._has_hung:
            # The wait was short, so this may have been a slow case. The next one gets it in full.
            self._has_hung = False
        else:
            self._stray_hangs += death.is_hang
            self.strays.append((case, death._replace(is_stray=True)))

    def printed_by(self, case: Case) -> str:
        self._live_worker()
        self.server.forget_output()
        self.run_one(case)
        return self.server.output()

    def run_one(self, case: Case) -> Observation:
        return next(self.run([case]))

    def _attempt(self, *request: object, confirming: bool = False) -> tuple[Any, tuple[int, int]]:
        """The worker's reply, and the case and step that it began last."""
        worker = self._live_worker()
        # A kernel that hangs will hang in many cells, so a later hang is suspected sooner.
        is_brief = (self._has_hung or self._stray_hangs > 1) and not confirming
        reply = worker.ask(request, self.facts.timeout / (10 if is_brief else 1))
        if isinstance(reply, Died):
            self._worker = None
            self._deaths += 1
        return reply, worker.position

    def _fatal(self, case: Case, step: int, death: Died) -> Observation:
        self.close()
        alone, (_, step_alone) = self._attempt("run", [case], confirming=True)
        if isinstance(alone, Died):
            step, death = step_alone, alone
            self._has_hung |= death.is_hang
        elif isinstance(alone, Spent):
            self.close()
            return alone.observations[0]
        elif death.cause in (Ending.HANG, "SIGKILL"):
            # A stalled machine or a kill from outside, perhaps: nothing that this case did.
            self.note_stray(case, death)
            survived: Observation = alone[0]
            return survived
        visible = step and Shows.STEPS in self.target.shows
        before = self.run_one(case._replace(steps=case.steps[:step])) if visible else []
        return [*([] if isinstance(before, NotRun) else before), Snapshot(step, death, None)]

    def close(self) -> None:
        if self._worker is not None:
            self._worker.stop()
            self._worker = None
