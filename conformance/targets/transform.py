"""A target that takes a whole case as one function, and calls it in a way of its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from zerodim.conformance.executor.programs import GeneratedProgram
from zerodim.conformance.executor.protocol import CannotRun, Progress, Shows, Snapshot
from zerodim.conformance.executor.scene import final_snapshot, raised
from zerodim.conformance.targets.budgets import Cost
from zerodim.conformance.targets.target import ReproStyle, Target, quoted
from zerodim.reference.case import Case


class Transform(Target):
    shows = Shows.ELEMENTS
    cost = Cost.LAYER
    timeout = 60.0
    call: Callable[..., Sequence[Any]]
    """A static method. From the function and a list of its inputs to its results."""

    def repro_style(self) -> ReproStyle:
        return ReproStyle(setup=quoted(self.call), call=f"{self.call.__name__}(program, [{{}}])")

    def excuse(self, error: Exception) -> str:
        """Why the error is a limit of the target, and no verdict on the case, if it is."""
        return ""

    def observe(self, case: Case, progress: Progress, position: int) -> list[Snapshot]:
        last = len(case.steps) - 1
        progress.at(position, last)
        scene, program = self.scene_of(case), GeneratedProgram([case], self.facts.device)
        try:
            results = self.call(program.function, scene.variables)
        except Exception as error:
            if not program.runs_in_python:
                raise CannotRun(f"the inputs were not taken: {raised(error).summary}") from None
            if excuse := self.excuse(error):
                raise CannotRun(excuse) from None
            # Whether the steps before the failing one have written is the target's choice.
            return [Snapshot(last, raised(error), None if last else scene.changes())]
        return [final_snapshot(scene, case, results)]
