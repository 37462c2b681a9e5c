"""Right answers, worked out from the documentation, of the operators that take a scalar."""

import pytest
from answers import answer

from zerodim.reference.machine import Cause
from zerodim.reference.numeric.dtypes import FLOAT32

SETUP = """
x, i = torch.tensor([1.0, -2.0, 3.0]), torch.tensor([0, 0, 2])
m, nan = torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor(float("nan"))
u = torch.tensor([1, 200], dtype=torch.uint8)
"""

RIGHT = {
    "torch.lerp(x, x * 3, 0.25)": [1.5, -3.0, 4.5],
    "torch.lerp(x, x, 1e39)": Cause.OVERFLOW,
    "torch.addcmul(x, x, x, value=2)": [3.0, 6.0, 21.0],
    "torch.addcdiv(x, x, torch.tensor(2), value=-1)": [0.5, -1.0, 1.5],
    "torch.addcdiv(x, i, i)": Cause.ANY,
    "torch.copysign(i, -0.0)": [-0.0, -0.0, -2.0],
    "torch.float_power(u, 0)": [1.0, 1.0],
    "x.float_power_(2)": Cause.DTYPE,
    "torch.threshold(u, -3, 7)": [1, 200],
    "F.threshold(x, 1, 9)": [9.0, 9.0, 3.0],
    "F.hardtanh(i, 0.5, 1.5)": [0, 0, 1],
    "F.hardshrink(x, 2)": [0.0, 0.0, 3.0],
    "F.softshrink(x, 2)": [0.0, 0.0, 1.0],
    "F.softshrink(x, -1)": Cause.ANY,
    "torch.nan_to_num(x / 0, posinf=5).half()": [5.0, float("-inf"), 5.0],
    "torch.isin(x, 3, invert=True)": [True, True, False],
    "torch.searchsorted(i, 0, right=True)": 2,
    "torch.searchsorted(x[::2], nan)": 2,
    "torch.bucketize(1.5, i)": 2,
    "torch.bucketize(1, i[0])": Cause.RANK,
    "x.index_add(0, i, x, alpha=2)": [-1.0, -2.0, 9.0],
    "x.scatter(0, i, 2, reduce='multiply')": [4.0, -2.0, 6.0],
    "x.scatter_reduce(0, i, x, 'amin', include_self=False)": [-2.0, -2.0, 3.0],
    "x.put(i, x * 2, True)": [-1.0, -2.0, 9.0],
    "x.index_put((i[2],), x[0], True)": [1.0, -2.0, 4.0],
    "torch.addmm(nan, m, m, beta=0, alpha=2)": [[14.0, 20.0], [30.0, 44.0]],
    "torch.addmv(x[0], m[:, :0], x[:0], beta=3)": [3.0, 3.0],
    "torch.addr(x[0].double(), m[0], m[1]).dtype": FLOAT32,
    "x[0].addbmm_(m[None], m[None])": Cause.SHAPE,
    "m.tril(2**63 - 1)": [[1.0, 2.0], [3.0, 4.0]],
    "m.triu_(1)": [[0.0, 2.0], [0.0, 0.0]],
    "torch.nn.init.eye_(m)": [[1.0, 0.0], [0.0, 1.0]],
    "torch.nn.init.dirac_(x.view(1, 1, 3))": [[[0.0, 1.0, 0.0]]],
    "torch.nn.utils.rnn.pad_sequence([i[:1], i[1:]], True, 2**53 + 1)": [[0, 2**53 + 1], [0, 2]],
    "torch.arange(-2**63, 2**63 - 1, 2**62)": [-(2**63), -(2**62), 0, 2**62],
    "torch.arange(1, 0)": Cause.ANY,
    "torch.range(3, 1.5, -1, dtype=torch.int32)": [3, 2],
    "torch.linspace(2**53 + 1, 1, 2, dtype=torch.int64)": [2**53 + 1, 1],
    "torch.linspace(1, x[2], 5)": [1.0, 1.5, 2.0, 2.5, 3.0],
    "torch.linspace(1e5, 0, 1, dtype=torch.half)": Cause.OVERFLOW,
    "(x + 0.75).sum(dtype=torch.int64)": 3,
    "u.cumsum(0, dtype=torch.int8)": [1, -55],
    "x.cumprod(0)": [1.0, -2.0, -6.0],
    "x.sort(descending=True).indices": [2, 0, 1],
    "x[:0].amax()": Cause.ANY,
    "x.unfold(0, 1, 2).fill_(7)\nx": [7.0, -2.0, 7.0],
    "m.mT.unbind()[1].zero_()\nm": [[1.0, 0.0], [3.0, 0.0]],
    "x[0].view(torch.uint8)": Cause.ANY,
    "torch._foreach_maximum_([x], 2)\nx": [2.0, 2.0, 3.0],
    "torch._foreach_addcmul_([x], [x], [x], x[:1].clone())\nx": [2.0, 2.0, 12.0],
    "x.uniform_(2, 2)": [2.0, 2.0, 2.0],
    "u.random_(0, 257)": Cause.ANY,
}


@pytest.mark.parametrize("source", RIGHT)
def test_the_reference_gives_the_documented_answer(source):
    assert repr(answer(SETUP + source)) == repr(RIGHT[source])
