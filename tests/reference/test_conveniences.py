"""Calls that bug reports make around the one that matters, and fills of quantized tensors."""

import pytest
from answers import answer, judged

from zerodim.reference.machine import Cause

QUANTIZED = "q = torch.quantize_per_tensor(torch.zeros(3), 0.5, 10, torch.quint8)\n"

RIGHT = {
    "x = torch.zeros(1, dtype=torch.half)\nx.fill_(torch.finfo(x.dtype).min)": [-65504.0],
    "x = torch.zeros(1, dtype=torch.int8)\nx.fill_(torch.iinfo(x.dtype).max)": [127],
    "torch.eye(2, 3)": [[1, 0, 0], [0, 1, 0]],
    "iter(torch.tensor(1))": Cause.RANK,
    "torch.tensor([5]).__rsub__(3)": [-2],
    "torch.zeros(3).index_put_((torch.tensor([1]),), torch.tensor(2.0))": [0, 2, 0],
    "torch.broadcast_tensors(torch.tensor(7), torch.zeros(2))[0]": [7, 7],
    "torch.tensor(5) // 0": Cause.DOMAIN,
    "torch.tensor(5, dtype=torch.int8) ** 2**63": Cause.OVERFLOW,
    QUANTIZED + "q[1] = 2\nq.int_repr()": [10, 14, 10],
    QUANTIZED + "q[1:] = -100.0\nq.int_repr()": [10, 0, 0],
    QUANTIZED + "q.masked_fill_(torch.tensor(True), 1e39)": Cause.OVERFLOW,
}


@pytest.mark.parametrize("source", RIGHT)
def test_the_reference_and_torch_give_the_right_answer(cpu, source):
    assert answer(source) == RIGHT[source]
    assert judged(cpu, source) == ("pass", set())


def test_cuda_checks_the_bounds_of_clamp_against_float32():
    source = "torch.ones(1, dtype=torch.half).clamp(max=1e5)"
    assert answer(source) is Cause.OVERFLOW
    assert answer(source, device="cuda") == [1.0]
