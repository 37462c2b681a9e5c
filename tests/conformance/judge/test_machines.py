"""The judge's machines evaluate as the plain one does."""

import pytest

from zerodim.conformance.judge.machines import Quick, SearchMachine
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.strategies.feed import Context
from zerodim.strategies.matrix import matrix_cases


def outcome(kind, case):
    machine = evaluate(start(kind, case, NEWEST_EDITION), case.steps)
    causes = {refusal.cause for refusal in machine.refusals}
    return repr((machine.variables, machine.storages)), causes, set(machine.consulted)


@pytest.mark.parametrize("op", ["add", "pow", "remainder", "lt", "copy_", "clamp", "to"])
@pytest.mark.parametrize("dtype", ["float16", "int8", "complex64"])
def test_each_gives_the_same_values_refusals_and_rules(op, dtype):
    cases = list(matrix_cases(op, Context(DTYPES[dtype]), 12))
    assert cases
    for case in cases:
        assert outcome(Quick, case) == outcome(SearchMachine, case) == outcome(Machine, case)
