"""Calls as people write them, which the generators do not make."""

import re

import pytest
from answers import answer, judged

from zerodim.conformance.engine import checking as snippets
from zerodim.conformance.plan.options import Options
from zerodim.conformance.snippets.parser import parse, require_modelled
from zerodim.reference.errors import BadInput

PRELUDE = (
    "x = torch.arange(6.0).view(2, 3)\n"
    "z = torch.tensor(2.0)\n"
    "i = torch.tensor([[1]])\n"
    "c = torch.tensor([1 + 2j])\n"
    "v = torch.tensor(2.0, requires_grad=True)\n"
    "odd = torch.tensor([math.nan, -math.inf, -0.0, 1])\n"
)

ANSWERS = {
    "torch.Tensor.fill_(z, 3)": 3.0,
    "torch.fill_(input=z, value=3)": 3.0,
    "v.data.fill_(3); v": 3.0,
    "torch.nn.init.zeros_(v)": 0.0,
    "torch.nn.init.ones_(v)": 1.0,
    "torch.ones(1, layout=torch.strided, pin_memory=False)": [1.0],
    "torch.IntTensor([1, 0])": [1, 0],
    "torch.Tensor([1, 2])": [1.0, 2.0],
    "z.new_tensor(3, device='cpu', dtype=None)": 3.0,
    "torch.tensor([z.cfloat()], dtype=torch.float32)": [2.0],
    "x.scatter_(0, i, src=z.view(1, 1))[1]": [2.0, 4.0, 5.0],
    "z.copy_(other=c[0].imag + 1, non_blocking=True)": 3.0,
    "z.to(torch.float32, copy=True).zero_(); z": 2.0,
    "z.type(torch.int8)": 2,
    "z.type_as(i)": 2,
    "x.flip(dims=(1,))[0]": [2.0, 1.0, 0.0],
    "torch.reshape(input=z, shape=(1,))": [2.0],
    "z.view(dtype=torch.int32)": 0x40000000,
    "z.expand_as(c)": [2.0],
    "z.view_as(i)": [[2.0]],
    "z.reshape_as(c)": [2.0],
    "x.diagonal(offset=1)": [1.0, 5.0],
    "x.diagonal(1, 1, 0)": [3.0],
    "x.diagonal(5)": [],
    "torch.view_as_real(c)[0, 1].zero_(); c": [1 + 0j],
    "c.conj().resolve_conj().zero_(); c": [1 + 2j],
    "c.conj().imag.resolve_neg()": [-2.0],
    "torch.pow(i, exponent=2)": [[1]],
    "torch.pow(3, exponent=i)": [[3]],
    "torch.max(x[1], z + 2)": [4.0, 4.0, 5.0],
    "x[0].greater_equal(1)": [False, True, True],
    "z.clamp_min_(5).clamp_max_(4).negative_()": -4.0,
    "z.fill_(-z.item())": -2.0,
    "x.sum(axis=1, keepdims=True)": [[3.0], [12.0]],
    "x[0].any(dim=())": [False, True, True],
    "torch.concat([c, c])": [1 + 2j, 1 + 2j],
    "x[np.int64(1), np.int8(1):]": [4.0, 5.0],
    "torch.zeros(np.int64(1))": [0.0],
    "torch.zeros(x.shape[1:])": [0.0] * 3,
    "odd.isnan()": [True, False, False, False],
    "odd.isinf()": [False, True, False, False],
    "odd.isfinite()": [False, False, True, True],
    "odd[1:].signbit()": [True, True, False],
    "torch.quantize_per_tensor(z, 0.75, 3, torch.quint8).fill_(2).dequantize()": 2.25,
    "print(x.stride(), x.is_contiguous(), x.numpy(), v.grad_fn); z": 2.0,
    "x[0].requires_grad_(); x.requires_grad": False,
    "x[0].requires_grad_(); x.fill_(1)[0]": [1.0] * 3,
    "torch._foreach_zero_((z, c)); z": 0.0,
}


@pytest.mark.parametrize(("line", "right"), ANSWERS.items(), ids=ANSWERS)
def test_an_ordinary_spelling_gets_the_right_answer_and_passes(line, right, cpu):
    require_modelled(parse(PRELUDE + line), "the snippet")
    assert repr(answer(PRELUDE + line)) == repr(right)
    assert judged(cpu, PRELUDE + line) == ("pass", set())


REFUSED = {
    "x.add(1, out=x)": "call torch.add",
    "x.copy_(src=z)": "`src`",
    "x.pow(other=2)": "`other`",
    "x.new_full((2,), 1, memory_format=torch.contiguous_format)": "`memory_format`",
    "x.scatter(0, i, value=x)": "a tensor as `value`",
    "torch.true_divide(x, 2, rounding_mode='floor')": "`rounding_mode`",
    "torch.where(x > 0, input=1.0, other=0)": "by position",
    "torch.tensor(1, torch.float32)": "too many positional",
    "torch.reshape(x, 3, 2)": "one tuple",
    "x.flip(dims=-1)": "a number as `dims`",
    "x.min(other=0)": "`other=` with other than a tensor",
    "torch.ops.aten.add.Scalar(x, x)": "none of its overloads",
    "torch._foreach_add(x, 1)": "none of its overloads",
    "torch.pow(2, 2)": "without a tensor",
    "torch.sum(x, out=z)": "`out=`, which PyTorch refuses",
    "torch.prod(x, dtype=torch.float32, out=z)": "`out=`, which PyTorch refuses",
    "torch.remainder(2, x, out=x)": "`out=`, which PyTorch refuses",
    "torch.bitwise_or(2, i, out=i)": "`out=`, which PyTorch refuses",
    "torch.bernoulli(x, 0.5, out=x)": "`out=`, which PyTorch refuses",
    "x.sum(keepdim=True)": "no `dim`",
    "x.argmax(dim=(0, 1))": "a sequence of dimensions",
    "x.squeeze(dim=None)": "`dim=None`",
    "x.to(torch.half, 'cpu')": "after the dtype",
    "torch.empty(2, dtype=torch.quint8)": "without a scale",
    "(v // 2).backward()": "no derivative",
    "v.data.zero_(); v._version": "use .detach()",
    "x.fill_(x.numpy())": "the result of .numpy",
    "torch.tensor(np.array([1]))": "write the elements",
}


@pytest.mark.parametrize(("line", "message"), REFUSED.items(), ids=REFUSED)
def test_a_slip_is_bad_input_and_no_finding(line, message):
    with pytest.raises(BadInput, match=f"line 7: .*{re.escape(message)}"):
        require_modelled(parse(PRELUDE + line), "the snippet")


def test_a_dtype_that_the_release_lacks_is_bad_input(server, cpu, monkeypatch):
    older = tuple(name for name in cpu.facts.dtypes if name != "bfloat16")
    monkeypatch.setattr(cpu, "facts", cpu.facts._replace(dtypes=older))
    monkeypatch.setattr(snippets, "open_runners", lambda *_: ([cpu], []))
    source = "torch.ones(2, dtype=torch.bfloat16)"
    with pytest.raises(BadInput, match=r"needs torch\.bfloat16"):
        snippets.check_snippet(parse(source), "the snippet", server, Options(["cpu"]))
