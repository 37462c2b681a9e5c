"""The fused optimizers and the gradient scaler are held to formulas, in every operand."""

import struct

import pytest
import torch
from examining import case_of

from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import CellKey, CellPlan
from zerodim.reference.case import Ref

TENSORS = "".join(
    f"{name} = torch.tensor([9.0, {number}], dtype=torch.float64).as_strided((), (), 1)  # input\n"
    for name, number in zip("pgmv", (0.3, 0.7, 0.6, 2.2), strict=True)
)
ADAM = "([p], [g], [m], [v], [], [torch.tensor(3.0)], amsgrad=False, maximize=False, {})"
NUMBERS = {
    f"torch._fused_adam_{ADAM}": "lr beta1 beta2 weight_decay eps",
    f"torch._fused_adamw_{ADAM}": "lr beta1 beta2 weight_decay eps",
    "torch._fused_sgd_([p], [g], [m], nesterov=True, maximize=True, is_first_step=False, {})": (
        "lr momentum dampening weight_decay"
    ),
    "torch._fused_adagrad_([p], [g], [v], [torch.tensor(3.0)], maximize=False, {})": (
        "lr lr_decay weight_decay eps"
    ),
}


def call_with(call, **numbers):
    given = dict.fromkeys(NUMBERS[call].split(), 0.3) | numbers
    return case_of(TENSORS + call.format(", ".join(f"{name}={given[name]!r}" for name in given)))


@pytest.mark.parametrize(
    ("call", "name"), [(call, name) for call in NUMBERS for name in NUMBERS[call].split()]
)
def test_a_number_that_passes_through_float32_is_seen(cpu, call, name):
    case, narrowed = call_with(call), call_with(call, **{name: torch.tensor(0.3).item()})
    assert cpu.verdict(case).basis == "right_value"
    assert cpu.judge.judge(case, cpu.executor.run_one(narrowed)).outcome == "new"


@pytest.mark.parametrize("call", NUMBERS)
def test_every_operand_is_judged_and_nothing_else_is_written(cpu, call):
    case = call_with(call)
    *before, last = cpu.executor.run_one(case)

    def symptom(variable, data):
        forged = last._replace(changed={**last.changed, variable: data})
        return cpu.judge.judge(case, [*before, forged]).failures[-1].mismatch.kind

    assert len(last.changed) > 1
    for variable, data in last.changed.items():
        assert symptom(variable, case.inputs[variable].data) == "wrong-value"
        assert symptom(variable, struct.pack("<d", 8.0) + data[8:]) == "stray-write"
    assert symptom(1, struct.pack("<2d", 9.0, 0.5)) == "stray-write"


@pytest.mark.parametrize(
    ("op", "tensors"),
    [
        ("_fused_sgd_", ["lr", "grad_scale", "found_inf"]),
        ("_fused_adamw_", ["lr", "grad_scale", "found_inf"]),
        ("_amp_foreach_non_finite_check_and_unscale_", [2]),
        ("_amp_update_scale_", [0, 2]),
    ],
)
def test_smoke_sees_another_number_in_a_zero_dim_operand(cpu, op, tensors):
    cases = list(CellPlan(CellKey("cpu", op, "float32"), cpu.target, Options()).first_cases())

    def is_caught(case, place):
        (step,) = case.steps
        given = (dict(step.kwargs) | dict(enumerate(step.args)))[place]
        if type(given) is not Ref or case.inputs[given.number].data[4:]:
            return False
        inputs = list(case.inputs)
        inputs[given.number] = inputs[given.number]._replace(data=struct.pack("<f", 1.0))
        return cpu.judge.judge(case, cpu.executor.run_one(case._replace(inputs=inputs))).failures

    assert all(any(is_caught(case, place) for case in cases) for place in tensors)


@pytest.mark.parametrize("options", ["ord=3", "3, torch.float64", "0.5, dtype=torch.float64"])
@pytest.mark.parametrize("name", ["norm", "powsum"])
def test_a_foreach_norm_has_the_true_value_however_it_is_called(cpu, name, options):
    if hasattr(torch, f"_foreach_{name}"):
        case = case_of(f"torch._foreach_{name}([torch.tensor([0.3, -2.0])], {options})")
        assert cpu.verdict(case).basis == "right_value"
