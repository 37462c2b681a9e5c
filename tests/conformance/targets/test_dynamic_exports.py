"""Exporters that are asked for dynamic shapes, and then called with other sizes."""

import pytest
from examining import fails_afresh, finding_of

from zerodim.conformance.snippets.parser import parse
from zerodim.reference.source.printer import STATIC
from zerodim.strategies.programs import calls_of

SIZE = "torch.ones({})", "n = x.size(0)  # hidden"
INTEGER = "{}", "n = x + 0  # hidden"


def calls(source, numbers, expression):
    given, reading = source
    lines = [
        f"x = {given.format(number)}  # input of earlier call {turn}"
        for turn, number in enumerate(numbers[:-1], 1)
    ]
    lines += [f"x = {given.format(numbers[-1])}  # input", reading]
    lines += [f"t = {expression}  # hidden", "torch.full((1,), t)"]
    return list(calls_of(parse("\n".join([f"{STATIC} = False", *lines])).case, 24, 0))


def outcomes(runner, cases):
    return [verdict.outcome for verdict in runner.verdicts(cases)]


@pytest.mark.parametrize("source", [SIZE, INTEGER])
def test_a_number_that_is_baked_in_is_found(runner_for, source):
    cases = calls(source, [5, 12, 1, 0], "n * 3")
    assert outcomes(runner_for("mock_backends:exports_without_guards"), cases) == ["pass"] * 4
    assert outcomes(runner_for("mock_backends:bakes_in_sizes"), cases) == ["pass", *["new"] * 3]


def test_the_repro_of_a_baked_size_fails_until_that_is_mended(runner_for):
    runner = runner_for("mock_backends:bakes_in_sizes")
    script = finding_of(runner, calls(SIZE, [5, 12], "n * 3")[-1]).repro_source
    assert fails_afresh(runner, script)
    assert not fails_afresh(runner, script.replace("bakes_in_sizes", "exports_without_guards"))


@pytest.mark.parametrize(
    ("source", "numbers", "expression"),
    [(SIZE, [5, 1], "n > 1"), (SIZE, [5, 6], "float(n)"), (INTEGER, [5, -3], "max(n, 0)")],
)
def test_what_the_guards_refuse_is_exported_anew(runner_for, source, numbers, expression):
    runner = runner_for("mock_backends:exports_without_guards")
    assert outcomes(runner, calls(source, numbers, expression)) == ["pass"] * 2


def test_a_neighbour_that_is_exported_anew_does_not_hide_a_baked_size(runner_for):
    baked, guarded = (calls(SIZE, [5, 12], expression)[-1] for expression in ("n * 3", "float(n)"))
    assert outcomes(runner_for("mock_backends:bakes_in_sizes"), [baked, guarded]) == ["new", "pass"]


@pytest.mark.parametrize("backend", ["exporting", "keeps_to_its_example"])
def test_an_exporter_without_dynamic_shapes_does_not_pass_them(runner_for, backend):
    case = calls(SIZE, [5, 12], "n * 3")[-1]
    runner = runner_for(f"mock_backends:{backend}")
    assert outcomes(runner, [case, case._replace(dynamic=False)]) == ["unsupported", "pass"]
