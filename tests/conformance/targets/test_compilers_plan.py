"""What a compiler's profiles hold. Nothing is compiled here."""

import pytest
from sabotage.forging import scalar_arguments

from zerodim.conformance.engine.tally import operator_called
from zerodim.conformance.executor.series import series_of
from zerodim.conformance.plan import sampling, variants
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellPlan, cell_order, cells_of
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.catalogue import target_of
from zerodim.reference.case import BACKWARD, Ref, leaves_of, references
from zerodim.reference.numeric.dtypes import FLOAT32
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Context
from zerodim.strategies.matrix import matrix_cases
from zerodim.strategies.telling import answer_of, calls_with_outputs, telling_calls

SPELLED = set(map(operator_called, SNAPSHOT.forms))
MODELLED = {
    name: op for name, op in SNAPSHOT.ops.items() if op.tier == "modelled" and name in SPELLED
}


def planned(cpu, name, ops=(), profile="smoke"):
    """By cell. The sample of generated calls is left out, as a seed could change it."""
    target = target_of(cpu.facts._replace(target=name, style="compiled"))
    options, found = Options(profile=profile, ops=list(ops)), {}
    for cell in cells_of(options, target):
        plan = CellPlan(cell, target, options)
        plan._budget = plan._budget._replace(calls=1, changes=0, sample=0)
        if cell.op not in (ops or ["folding"]) or profile == "ci":
            plan._generated_cases = tuple
        found[cell] = list(plan.first_cases())
    return found


def test_smoke_has_every_modelled_operator_in_float32_if_it_takes_that(cpu):
    reached = {}
    for cell, cases in planned(cpu, "export").items():
        for step in (step for case in cases for step in case.steps):
            reached.setdefault(operator_called(step.call), set()).add(cell.dtype)
    # One needs a nested tensor, and the others only spell inputs.
    assert MODELLED.keys() - reached.keys() == {
        "to_padded_tensor",
        "_neg_view",
        "_make_per_tensor_quantized_tensor",
    }
    others = {name for name in MODELLED if "float32" not in reached.get(name, ["float32"])}
    assert {name for name in others if "bitwise" not in name} == {
        "imag",
        "view_as_real",
        "float_power_",
    }


def test_ci_has_every_modelled_operator_with_an_output(cpu):
    plan = planned(cpu, "inductor", profile="ci")
    steps = (case.steps[-1] for cases in plan.values() for case in cases)
    written = {
        operator_called(step.call)
        for step in steps
        if {"out", "grad_input"} & dict(step.kwargs).keys()
    }
    due = {
        name
        for name, op in MODELLED.items()
        if any(
            part.is_output for own in SNAPSHOT.operators[name].overloads for part in own.parameters
        )
    }
    # Nothing tells a right result of empty from a wrong one. The other two draw.
    assert len(due) > 90 and due - written == {"empty", "bernoulli", "rrelu_with_noise"}


def test_eager_takes_every_call_with_an_output(cpu):
    cases = [case for cell in cell_order(SNAPSHOT) for case in calls_with_outputs(*cell)]
    verdicts = zip(cases, cpu.verdicts(cases), strict=True)
    wrong = [case for case, verdict in verdicts if verdict.outcome not in ("pass", "known")]
    assert len(cases) > 100 and [*map(source_of, wrong)] == []


@pytest.mark.parametrize("op", ["add", "clamp", "masked_fill_"])
def test_a_compiled_call_is_repeated_only_with_contents_that_change_its_answer(op):
    first = telling_calls(op, "float32")[0]
    same, *others = sampling.with_other_contents([first], 16, 0)
    answers = [answer_of(case._replace(earlier=())) for case in (first, *others)]
    assert same is first and len(set(answers)) == len(answers) > 4 and all(answers)
    assert len(series_of([first, *others])) == 1


@pytest.mark.parametrize("op", ["add", "clamp", "addmm", "_foreach_addcmul", "threshold"])
def test_each_scalar_changes_over_three_calls_and_has_two_uses(op):
    changed = set()
    for case in sampling.changing_numbers(op, Context(FLOAT32), 3):
        (argument,) = (at for at, given in enumerate(case.inputs) if type(given) in (int, float))
        assert references(case.steps).count(argument) > 1
        assert repr(parse(source_of(case)).case) == repr(case)
        assert len(case.earlier) == 2
        if len(case.steps) == 2:
            assert answer_of(case) != answer_of(case._replace(inputs=case.earlier[-1]))
            last = case.steps[-1]
            given = [*enumerate(last.args), *last.kwargs]
            changed |= {(last.call, at) for at, part in given if Ref(argument) in leaves_of(part)}
    due = {
        (case.steps[0].call, place)
        for case in telling_calls(op, "float32")
        for place in variants.scalar_places(case, SNAPSHOT).values()
    }
    assert changed >= due and len(due) >= len(scalar_arguments(op)) > 0


def test_a_dimension_is_no_scalar():
    case = parse("x = torch.ones(3)\ni = torch.tensor([0])\nx.index_fill(0, i, 0)").case
    assert variants.scalar_places(case, SNAPSHOT) == {"value": 3}


def test_smoke_computes_on_symbols_in_every_way(cpu):
    kinds = ["symbolic_sizes", "symbolic_arguments", "symbolic_items"]
    cases = [case for own in planned(cpu, "aot_eager", kinds).values() for case in own]
    calls = {step.call for case in cases for step in case.steps}
    assert calls >= {"round", "//", "%", "**", "min", "max", "abs", "int", "float", "bool"}
    assert {"math.floor", ".item()", ".shape"} <= calls and calls & COMPARISONS.keys()
    for dynamic in (False, True):
        firsts = (case.inputs[0] for case in cases if case.dynamic == dynamic and case.earlier)
        assert {getattr(given, "shape", None) for given in firsts} >= {(0,), (1,), (12,), None}
    for case in cases[::7]:
        assert repr(parse(source_of(case)).case) == repr(case)


def test_an_exporter_gets_dynamic_sizes_and_integers(cpu):
    plan = planned(cpu, "export", ["symbolic_sizes", "symbolic_arguments", "gradients"])
    cases = [case for own in plan.values() for case in own]
    assert {cell.op for cell in plan} == {"symbolic_sizes", "symbolic_arguments"}
    assert all(case.dynamic and type(case.inputs[0]) is not float for case in cases)
    firsts = (case.inputs[0] for case in cases if case.earlier)
    assert {getattr(given, "shape", given) for given in firsts} >= {(0,), (1,), (12,), 0, 1, 12}


def test_smoke_differentiates_zero_dim_leaves_and_calls_with_a_number():
    cases = list(matrix_cases("gradients", Context(FLOAT32), 10))
    assert all(BACKWARD in (step.call for step in case.steps) for case in cases)
    assert {"fill_", "masked_fill_", "clamp", "pow"} <= {
        op_of(step).name for case in cases for step in case.steps
    }
    assert any(case.earlier for case in cases)
