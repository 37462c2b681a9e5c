"""The right and the wrong answer to a known defect's example, worked out without torch."""

from zerodim.conformance.judge.machines import Derailed, SearchMachine, evaluated
from zerodim.conformance.known.registry import Deviation, Pattern, twins_of
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.triage.explanation import expectation
from zerodim.reference.case import Case
from zerodim.reference.editions import NEWEST, Edition, edition_of, spell
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Cause, Machine
from zerodim.reports.results import Symptom
from zerodim.reports.titles import WRONG


def example_of(deviation: Deviation) -> Case:
    return parse(deviation.example, deviation.id, is_stored=True).case


def _setting(deviation: Deviation) -> tuple[Edition, str]:
    """The newest edition that has the defect, and a device that has it."""
    last_wrong = (deviation.fixed[0], deviation.fixed[1] - 1) if deviation.fixed else NEWEST
    device = "cuda" if deviation.site and not deviation.site.on_cpu else "cpu"
    return edition_of(spell(last_wrong)), device


def _outcome(machine: Machine, case: Case) -> str:
    if any(refusal.cause is Cause.ANY for refusal in machine.refusals):
        return "the same as a plainer call gives, with no crash and no stray write"
    return expectation(machine, case.steps[-1])


def right_outcome(deviation: Deviation) -> str:
    """Of the example's last call."""
    case = example_of(deviation)
    return _outcome(evaluated(case, *_setting(deviation)), case)


def wrong_outcome(deviation: Deviation) -> str:
    """What its twins or its pattern say of the last call. Failing that, its title."""
    case = example_of(deviation)
    machine = start(SearchMachine, case, *_setting(deviation))
    machine.twins, machine.chosen = twins_of([deviation], deviation.home), [deviation.id]
    try:
        predicted = _outcome(evaluate(machine, case.steps), case)
    except Derailed:
        return deviation.title
    if predicted != right_outcome(deviation) and not machine.tainted:
        return predicted
    return _described(deviation.patterns[0]) if deviation.patterns else deviation.title


def _described(pattern: Pattern) -> str:
    if pattern.symptom == Symptom.MISSING_ERROR:
        return "raises nothing"
    details = " or ".join(pattern.gives) or pattern.way.strip("*")
    return f"it {WRONG[pattern.symptom]}" + (f" ({details})" if details else "")
