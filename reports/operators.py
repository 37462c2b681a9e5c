"""What a run has seen of each operator. Only one whose result passed is covered."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from zerodim.reports.columns import only_refuses, unsplit_passes
from zerodim.reports.results import Basis, Cell, OperatorUse, Word


class OperatorEvidence(Word):
    """The strongest first."""

    VALUES = "right values"
    METADATA = "right metadata"
    AGREEMENT = "agreement only"
    UNSPLIT = "judged in this run"
    """All that older results say."""
    REFUSALS = "refusals only"
    NONE = "not judged"


COVERED = (OperatorEvidence.VALUES, OperatorEvidence.METADATA, OperatorEvidence.AGREEMENT)


def evidence_for(
    operators: Iterable[OperatorUse], cells: Sequence[Cell]
) -> dict[str, OperatorEvidence]:
    """By name, for each operator that is not left out."""
    calling, of_op = defaultdict(list), defaultdict(list)
    for cell in cells:
        of_op[cell.op].append(cell)
        for name in cell.operators:
            calling[name].append(cell)
    return {
        operator.name: _evidence(operator, calling[operator.name], of_op[operator.op])
        for operator in operators
        if operator.op
    }


def _evidence(operator: OperatorUse, calling: list[Cell], of_op: list[Cell]) -> OperatorEvidence:
    if any(Basis.VALUE in cell.passes for cell in calling):
        return OperatorEvidence.VALUES
    if calling:
        is_modelled = operator.tier == "modelled"
        return OperatorEvidence.METADATA if is_modelled else OperatorEvidence.AGREEMENT
    if any(map(unsplit_passes, of_op)):
        return OperatorEvidence.UNSPLIT
    if any(map(only_refuses, of_op)) and not any(cell.returned for cell in of_op):
        return OperatorEvidence.REFUSALS
    return OperatorEvidence.NONE
