"""Every rule, latitude and change of edition is met by a case that the generators make."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import pytest
from cuda_kernels_sample import KERNELS
from examining import in_every_way, judge_for, plan_of

from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.budgets import BUDGETS, Cost
from zerodim.reference.allowed import Loose
from zerodim.reference.editions import NEWEST, Change, Edition, edition_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.operators.catalogue import SNAPSHOT, op_of
from zerodim.reference.operators.declaring import MODELS
from zerodim.reference.programs import liberties
from zerodim.reference.rules import RULES
from zerodim.reference.source.printer import source_of
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies.feed import Context
from zerodim.strategies.feeding import all_feeds, generated_feeds
from zerodim.strategies.matrix import matrix_cases
from zerodim.strategies.tensors import zero_dim

SAMPLED = (
    "float16",
    "float32",
    "int32",
    "bfloat16",
    "complex64",
    "float8_e4m3fn",
    "quint8",
    "bits8",
)
OF_LISTS = ("_foreach_add", "_foreach_addcmul")


@dataclass(frozen=True)
class WatchedEdition(Edition):
    asked: set

    def __contains__(self, change):
        self.asked.add(change)
        return True


def generated(device, dtypes):
    yield from in_every_way("neg", zero_dim(DTYPES["float32"], 1.0))
    yield parse("torch.zeros(1, dtype=torch.int32).view(torch.float32).fill_(float('nan'))").case
    yield parse("x = torch.ones(1)\ntorch._stack([x, x])").case
    for name in dtypes:
        context = Context(DTYPES[name], on_device=device != "cpu")
        for op in all_feeds(SNAPSHOT).keys() - generated_feeds(SNAPSHOT).keys() | {
            *OF_LISTS,
            *MODELS,
        }:
            # A few training runs meet every rule, and there are thousands.
            budget = 2 if op == OPTIMIZERS else BUDGETS[Cost.KERNEL, "smoke"].matrix
            yield from matrix_cases(op, context, budget)


@pytest.fixture(scope="module")
def met():
    """The rules, changes and operations that the smoke matrix meets in the reference alone."""
    found = set()
    edition = WatchedEdition(NEWEST, frozenset(Change), found)
    for device, dtypes in (
        ("cpu", SAMPLED),
        ("cuda", (*SAMPLED[:3], "quint8")),
        ("xpu", ("float16", "float8_e4m3fn")),
    ):
        for case in generated(device, dtypes):
            with suppress(NotModelled):
                machine = evaluated(case, edition, device)
                found.update(machine.consulted, (op_of(step).name for step in case.steps))
    return found


def met_by_a_users_operators(server):
    runner = Runner(server, "cpu", ["law_library"], ["mine::sound_s*"])
    fake, found = judge_for(runner.facts._replace(target="meta", device="meta")), set()
    fake.run_on_cpu = runner.judge.run_on_cpu
    for op, judge in product(("mine::sound_shift", "mine::sound_scale"), (runner.judge, fake)):
        case = next(plan_of(runner, op, "float32").first_cases())
        machine = start(Machine, case, judge.edition, judge.device_type, judge.ask, judge.catalogue)
        found.update(evaluate(machine, case.steps).consulted)
    runner.executor.close()
    return found


def test_every_rule_is_exercised(met, cpu, server):
    context = Context(DTYPES["float16"], frozenset(map(DTYPES.get, cpu.facts.dtypes)))
    cases = list(matrix_cases("fill_", context, BUDGETS[Cost.KERNEL, "smoke"].matrix))
    for op in ("gelu", "atan2", "nansum", "batch_norm_update_stats"):
        cases += matrix_cases(op, context._replace(dtype=DTYPES["float32"]), 300)
    for op in ("normalize", "softsign", "batch_norm", "mse_loss"):
        cases += matrix_cases(op, context._replace(dtype=DTYPES["float32"]), 70)
    for op in (
        *("_fused_sgd_", "_amp_update_scale_", "histc", "pinverse", "hamming_window", "_pad_enum"),
        *("segment_reduce", "fake_quantize_per_channel_affine"),
    ):
        cases += matrix_cases(op, context._replace(dtype=DTYPES["float32"]), 1)
    for op in ("_addmm_activation", "_standard_gamma_grad"):
        cases += matrix_cases(op, context._replace(dtype=DTYPES["float32"]), 100)
    cases.append(parse("torch.trapezoid(torch.ones(2), torch.ones(2, dtype=torch.uint8))").case)
    cases.append(parse("torch.sin(torch.ones(1), out=torch.ones(1).double())").case)
    cases.append(
        parse("x = torch.ones(2, 1)\ntorch.batch_norm_update_stats(x, x[0], x[1], 0.5)").case
    )
    cases += matrix_cases(OPTIMIZERS, context, 0)
    cases.append(parse("torch.full((1,), 2.0)\ntorch.full((2,), 2.0)").case)
    by_judge = {rule for verdict in cpu.verdicts(cases) for rule in verdict.rules}
    # One step shows the same whether it is run eagerly or as a program.
    as_program = judge_for(cpu.facts._replace(target="aot_eager", style="compiled"))
    by_judge.update(as_program.judge(cases[0], cpu.executor.run_one(cases[0])).rules)
    for steps in ("t = x * 3  # hidden\nt - 1", "t = x.clamp(min=-0.0)  # hidden\n1 / t"):
        program = parse(f"x = torch.zeros(1, dtype=torch.half)  # input\n{steps}").case
        machine = start(Machine, program, edition_of("2.13"))
        liberties.as_program(machine, program.steps)
        by_judge.update(machine.consulted)
    by_judge.update(met_by_a_users_operators(server))
    on_a_device = judge_for(KERNELS.facts)
    for line in KERNELS.observed.values():
        by_judge.update(on_a_device.judge(line.case, line.observation).rules)
    assert [name for name, rule in RULES.items() if rule not in met | by_judge] == []


@pytest.mark.parametrize("dtype", ["float16", "int32", "complex64"])
def test_every_open_value_comes_from_a_latitude(dtype):
    open_values = 0
    for case in generated("cpu", [dtype]):
        with suppress(NotModelled):
            machine = evaluated(case, edition_of("2.13"))
            is_open = any(isinstance(each, Loose) for each in machine.variables)
            if is_open or any(storage.loose for storage in machine.storages):
                open_values += 1
                assert any(rule.kind == "latitude" for rule in machine.consulted), source_of(case)
    assert open_values


def test_every_change_of_edition_is_exercised(met):
    assert [change for change in Change if change not in met] == []


def test_every_operation_is_exercised(met):
    unmet = (
        {form.op.name for form in SNAPSHOT.forms.values()} - met - generated_feeds(SNAPSHOT).keys()
    )
    unmet = {name for name in unmet if "::" not in name}
    # These two only spell inputs, which a generated case holds as data.
    assert unmet == {"_neg_view", "from_codes"}
