"""A new failure as plain data, so that a worker can send it and the journal can keep it."""

import json
import zlib
from dataclasses import dataclass, field

from zerodim.conformance.executor.protocol import Facts, Observation
from zerodim.conformance.judge.judge import Judge
from zerodim.conformance.judge.plain_calls import plain_call
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.plan.planner import CellKey
from zerodim.conformance.stored import values
from zerodim.reference.case import Case
from zerodim.reports.causes import FailureSignature
from zerodim.reports.digests import MOST_FAILED, packed
from zerodim.reports.results import Reach, Symptom


@dataclass
class PackedFailure:
    """The smallest of a cell's failures that have one signature."""

    cell: CellKey
    facts: Facts
    signature: FailureSignature
    is_stray: bool
    rank: list[int]
    count: int = 0
    digests: list[int] = field(default_factory=list)
    """Of the first of those cases."""
    data: bytes = b""
    """Compressed: a broken kernel can fail in thousands of ways, and some cases are megabytes."""

    @property
    def key(self) -> tuple[object, ...]:
        id_prefix, _, ways, traits, other, _ = self.signature
        return self.cell.target, id_prefix, ways, other and other[:3], *traits.items()

    @property
    def reach(self) -> Reach:
        return Reach(self.cell.op, self.cell.dtype, self.count, packed(self.digests, MOST_FAILED))

    def pack(self, case: Case, observation: Observation) -> None:
        self.data = zlib.compress(json.dumps(values.encode((case, observation))).encode(), 1)

    def unpacked(self) -> tuple[Case, Observation]:
        case, observation = values.decode(json.loads(zlib.decompress(self.data)))
        return case, observation

    def judged_by(self, judge: Judge) -> Failure:
        case, observation = self.unpacked()
        if self.signature.symptom == Symptom.LOST_COVERAGE:
            # The baseline that listed the kernel is not always at hand.
            judge.due.kernels.update(filter(None, [plain_call(case, judge.catalogue)]))
        return judge.judge(case, observation).failures[-1]
