"""Runs a profile's own programs against each wrong rewrite."""

from faults.rewrites import REWRITES
from zerodim.conformance.plan import planner
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import Runner
from zerodim.strategies.programs import PROGRAMS

SHARE = 0.9
_CALLS = 6
"""Of each program. A real run makes more."""


def _cases(runner, profile, kinds):
    options = Options(profile=profile, ops=sorted(kinds))
    cells = planner.cells_of(options, runner.target)
    for cell in sorted(cells, key=lambda cell: cell.dtype not in ("float32", "int64")):
        planned, calls = planner.CellPlan(cell, runner.target, options), 0
        cases = []
        for case in planned.first_cases():
            calls = calls + 1 if case.earlier else 0
            cases += [case] * (calls < _CALLS)
        yield cases


def first_detection(server, name, profile, kinds=PROGRAMS):
    """A case that is new with the rewrite, and not without it."""
    faulty, control = (Runner(server, f"faults.rewrites:{each}") for each in (name, "control"))
    try:
        for cases in _cases(faulty, profile, kinds):
            for case, verdict in zip(cases, faulty.verdicts(cases, restarts=False), strict=True):
                if (
                    verdict.outcome
                    == "new"
                    == faulty.verdict(case).outcome
                    != control.verdict(case).outcome
                ):
                    return case
        return None
    finally:
        faulty.executor.close()
        control.executor.close()


def _kind_of(name):
    """The kind of program that is meant to find it. The others are not tried, to save time."""
    order, starts = (
        list(REWRITES),
        {"constants_fold_in_double": "folding", "sums_are_reassociated": "merging"},
    )
    starts |= {"equal_numbers_are_shared": "sharing", "clone_is_dropped": "writes"}
    passed = [starts[each] for each in order[: order.index(name) + 1] if each in starts]
    return passed[-1:] or ["identities"]


def measure(server, names):
    """Prints the table, and returns what falls short."""
    caught = 0
    for name in names:
        found = first_detection(server, name, "ci", _kind_of(name)) is not None
        print(f"{name:<46} {'caught' if found else 'MISSED'}", flush=True)
        caught += found
    print(f"Of {len(names)} wrong rewrites, ci catches {caught}.")
    return ["ci catches under 90% of the rewrites"] * (caught < SHARE * len(names))
