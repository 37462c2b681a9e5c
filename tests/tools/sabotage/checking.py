"""Holds the forgeries to real overrides of the CPU's kernels."""

import tempfile
from contextlib import closing
from pathlib import Path

from examining import server_in

from sabotage import forging
from sabotage.kinds import KINDS
from sabotage.measuring import cases_of, ending_of
from zerodim.conformance.runner.runner import Runner
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reports.results import Outcome

_MODULE = """import sys
sys.path.insert(0, {tools!r})
from sabotage.overrides import override
override({kind!r}, {detail!r}, {operators!r})
"""


def sample_of(trials, count, random):
    """Each kind in turn, caught and missed alike."""
    groups = {}
    for sabotage, trial in trials.items():
        is_struck = trial.is_caught or trial.endings
        if is_struck and all(map(_reaches_the_dispatcher, trial.operators)):
            groups.setdefault((KINDS.index(sabotage.kind), trial.is_caught), []).append(sabotage)
    shuffled = [random.sample(group, len(group)) for _, group in sorted(groups.items())]
    return [group[turn] for turn in range(count) for group in shuffled if group[turn:]][:count]


def _reaches_the_dispatcher(name):
    """Python answers some calls itself, such as `size`."""
    operator = SNAPSHOT.operators[name]
    return operator.takes_scalar or bool(operator.tags & {"pointwise", "reduction"})


def really_caught(trials):
    """By sabotage, whether the same cases go red on a build that has it."""
    with tempfile.TemporaryDirectory() as folder:
        for number, (sabotage, trial) in enumerate(trials.items()):
            tools, operators = str(Path(__file__).parents[1]), sorted(trial.operators)
            source = _MODULE.format(tools=tools, operators=operators, **sabotage._asdict())
            Path(folder, f"sabotaged_{number}.py").write_text(source)
        with server_in(Path(folder)) as server:
            return {
                sabotage: _goes_red(server, f"sabotaged_{number}", sabotage, trial)
                for number, (sabotage, trial) in enumerate(trials.items())
            }


def _goes_red(server, module, sabotage, trial):
    runner = Runner(server, "cpu", [module])
    with closing(runner.executor):
        for cell in trial.cells:
            cases = [case for case in cases_of(runner, cell) if forging.strikes(sabotage, case)]
            for case, verdict in zip(cases, runner.verdicts(cases), strict=True):
                if ending_of(runner, case, verdict) == Outcome.NEW:
                    return True
    return False
