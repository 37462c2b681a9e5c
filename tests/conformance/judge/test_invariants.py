"""What holds for every dtype, and for a torch that the reference has never met."""

import time

import pytest

from zerodim.conformance.engine.session import Session
from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.plan.options import Options
from zerodim.conformance.runner.runner import environment_of
from zerodim.conformance.targets.cpu import Cpu
from zerodim.reference.case import Case, Ref, Step, Symbol
from zerodim.reference.editions import NEWEST, Change, edition_of, spell
from zerodim.reference.numeric.dtypes import EVERY, NUMERIC
from zerodim.reference.semantics import memory
from zerodim.strategies.boundaries import boundaries
from zerodim.strategies.tensors import dense, destination


def outcome(case, version):
    """The cause of the refusal, or the distinct elements of the result."""
    machine = evaluated(case, edition_of(version))
    if machine.refusals:
        return machine.refusals[0].cause
    return frozenset(map(repr, memory.expected(machine, machine.variables[-1])))


@pytest.mark.parametrize("dtype", EVERY, ids=repr)
def test_a_fill_does_not_depend_on_the_size(dtype):
    tensors = [destination(dtype, dense(*shape)) for shape in [(), (1,), (5,)]]
    for value in boundaries(dtype):
        cases = [Case((each,), (Step(".fill_()", (Ref(0), value)),)) for each in tensors]
        if dtype in NUMERIC:
            options = (("dtype", Symbol(dtype.name)),)
            cases += [Case((), (Step("torch.full", (t.shape, value), options),)) for t in tensors]
        for version in ("2.4", "2.13", spell(NEWEST)):
            (only,) = {outcome(case, version) for case in cases}
            assert not isinstance(only, frozenset) or len(only) == 1, value


def test_a_newer_release_gets_the_newest_edition_and_the_report_says_so(cpu):
    assert edition_of("3.0.0a0+git1234").changes == frozenset(Change)
    environment = environment_of(Cpu(cpu.facts._replace(torch="3.0.0")), ())
    assert environment.edition == spell(NEWEST)
    assert any("newer than any known" in note for note in environment.notes)


def test_every_installed_dtype_is_modelled_and_a_future_one_shows_as_not(server, monkeypatch):
    monkeypatch.setattr("gc.set_threshold", lambda *thresholds: None)
    session = Session(Options(["cpu"], ops=["fill_"]), server, time.monotonic())
    runner = session.runners["cpu"]
    runner.facts = runner.facts._replace(dtypes=(*runner.facts.dtypes, "float6_e3m2"))
    (results,) = (event.results for event in session.survey())
    assert [each.subject for each in results.notices if each.kind == "not-modelled"] == [
        "float6_e3m2"
    ]
    assert [(cell.dtype, cell.reason) for cell in results.cells] == [
        ("float6_e3m2", "not modelled")
    ]
