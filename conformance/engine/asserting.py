"""`assert_conforms`, for users' own tests."""

import atexit
from functools import cache

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.triage.evidence import contrast
from zerodim.reference.case import Case
from zerodim.reference.source import printer
from zerodim.reports.results import Outcome


@cache
def _runner(target: str, imports: tuple[str, ...]) -> Runner:
    server = Server()
    atexit.register(server.close)
    return Runner(server, target, imports)


def assert_conforms(
    case: Case, target: str = "cpu", *, imports: tuple[str, ...] = (), strict: bool = False
) -> str:
    """Raises AssertionError if the target is wrong in a new way, or with `strict` in any way.

    Otherwise returns `pass`, `unspecified`, `known`, `unsupported` or `not_run`.
    """
    __tracebackhide__ = True
    runner = _runner(target, tuple(imports))
    verdict = runner.verdict(case)
    outcome = runner.outcome(verdict)
    if outcome == Outcome.NEW or (strict and verdict.failures):
        failure = verdict.failures[-1]
        expected, observed = contrast(failure, printer.names_of(case))
        names = runner.classify(failure).names
        known = f" (known as {', '.join(names)})" if names else ""
        raise AssertionError(
            f"{failure.mismatch.kind} on {target}, against {failure.rule.id}{known}\n"
            f"{printer.source_of(case, runner.facts.device)}\n"
            f"expected: {expected}\nobserved: {observed}"
        )
    return str(outcome)
