"""The steps between two snapshots: one on an eager target, and the whole case on a compiler."""

from collections.abc import Sequence
from dataclasses import dataclass

from zerodim.conformance.executor.protocol import Shows, Snapshot
from zerodim.conformance.judge.comparison import Seen, compare
from zerodim.conformance.judge.draws import misdrawn
from zerodim.conformance.judge.mismatch import Mismatch
from zerodim.reference import interpreter
from zerodim.reference.case import Case, Step, outputs_of
from zerodim.reference.machine import Machine
from zerodim.reference.programs.liberties import as_program


@dataclass(slots=True)
class Segment:
    case: Case
    steps: Sequence[Step]
    before: Machine
    """The reference before these steps. Evaluate them on a fork of it."""
    snapshot: Snapshot
    """What the target showed after them."""
    seen: Seen
    shows: Shows

    def evaluate(self, machine: Machine) -> None:
        if Shows.STEPS in self.shows:
            interpreter.evaluate(machine, self.steps)
            return
        returned = outputs_of(self.case)
        machine.hidden = set(range(len(self.case.inputs), returned[-1])).difference(returned)
        as_program(machine, interpreter.receive_inputs(machine, self.case)[: len(self.steps)])

    def compare(self, machine: Machine) -> Mismatch | None:
        inputs = len(self.case.inputs)
        mismatch = compare(machine, self.snapshot, self.seen, inputs, self.shows)
        return mismatch or misdrawn(machine, self.snapshot, self.seen, inputs)
