"""PyTorch's own sample inputs pass the formulas, apart from its known defects."""

import warnings
from collections import Counter
from contextlib import suppress
from itertools import islice

import pytest

from zerodim.reference.case import ListOf, Symbol, TensorInput
from zerodim.reference.formulas.arrays import MOST_ELEMENTS
from zerodim.reference.formulas.table import has_formula
from zerodim.reference.numeric.dtypes import DTYPES
from zerodim.reference.semantics import layout
from zerodim.reference.source.printer import source_of
from zerodim.strategies.feed import Builder, Context

SAMPLES = 40
"""Of each OpInfo and dtype."""
OTHER_NAMES = {"cross_entropy", "logsigmoid", "prelu", "margin_ranking_loss"}


def case_of_call(torch, operator, args, kwargs):
    case = Builder(Context(DTYPES["float32"]))

    def written(value):
        if isinstance(value, list | tuple):
            return ListOf(tuple(map(written, value)))
        if isinstance(value, torch.dtype):
            return Symbol(str(value).removeprefix("torch."))
        if not isinstance(value, torch.Tensor):
            return value
        dtype, shape = DTYPES[str(value.dtype).removeprefix("torch.")], tuple(value.shape)
        data = b"".join(map(dtype.pack, value.flatten().tolist()))
        return case.given(TensorInput(dtype.name, data, shape, layout.contiguous_strides(shape)))

    args, kwargs = list(map(written, args)), {key: written(kwargs[key]) for key in kwargs}
    case.call(f"torch.ops.{operator}", *args, **kwargs)
    return case.built()


def sampled_cases(dtype_name):
    import torch
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    cases, dtype = [], getattr(torch, dtype_name)

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            tensors = filter(torch.is_tensor, tree_leaves((args, kwargs)))
            if has_formula(operator._opname) and all(x.numel() <= MOST_ELEMENTS for x in tensors):
                cases.append(case_of_call(torch, operator, args, kwargs or {}))
            return operator(*args, **(kwargs or {}))

    for info in op_db:
        name = info.name.removeprefix("nn.functional.").replace(".", "_")
        if (has_formula(name) or name in OTHER_NAMES) and dtype in info.supported_dtypes("cpu"):
            for sample in islice(info.sample_inputs("cpu", dtype), SAMPLES):
                # Without autograd, a composite operator reaches the mode as a whole.
                with torch.inference_mode(), Recording(), suppress(RuntimeError):
                    info(sample.input, *sample.args, **sample.kwargs)
    return cases


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_no_sample_is_new_and_most_have_a_right_value(cpu, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = sampled_cases(dtype)
    verdicts = list(cpu.verdicts(cases))
    pairs = zip(cases, verdicts, strict=True)
    assert [source_of(case) for case, verdict in pairs if cpu.outcome(verdict) == "new"] == []
    bases = Counter(verdict.basis for verdict in verdicts)
    assert bases["right_value"] > 0.7 * len(cases) > 500
