"""`assert_conforms`, for users' own tests."""

import atexit
from functools import cache

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.runner.runner import Examiner
from zerodim.conformance.triage.evidence import contrast
from zerodim.reference.case import Case
from zerodim.reference.source import printer
from zerodim.reports.results import Outcome


@cache
def _examiner(target: str, imports: tuple[str, ...]) -> Examiner:
    server = Server()
    atexit.register(server.close)
    return Examiner(server, target, imports)


def assert_conforms(
    case: Case, target: str = "cpu", *, imports: tuple[str, ...] = (), strict: bool = False
) -> str:
    """Raises AssertionError if the target is wrong in a new way, or with `strict` in any way.

    Otherwise returns `pass`, `unspecified`, `known`, `unsupported` or `not_run`.
    """
    __tracebackhide__ = True
    examiner = _examiner(target, tuple(imports))
    verdict = examiner.verdict(case)
    outcome = examiner.outcome(verdict)
    if outcome == Outcome.NEW or (strict and verdict.faults):
        fault = verdict.faults[-1]
        expected, observed = contrast(case, fault, printer.names_of(case))
        names = examiner.classify(fault).names
        known = f" (known as {', '.join(names)})" if names else ""
        raise AssertionError(
            f"{fault.mismatch.kind} on {target}, against {fault.rule.id}{known}\n"
            f"{printer.source_of(case, examiner.facts.device)}\n"
            f"expected: {expected}\nobserved: {observed}"
        )
    return str(outcome)
