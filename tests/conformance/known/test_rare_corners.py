"""Calls that only long fuzzing reaches. Each is right, or shows the defects that are named."""

import pytest
from answers import judged

from zerodim.conformance.snippets.guards import makes_sense
from zerodim.conformance.snippets.parser import parse

SETUP = 'nan, x, z = float("nan"), torch.full((67,), 0.25), torch.ones(16, 16).cfloat()\n'
LANES = {"gradient-at-nan-depends-on-size"}
EXPANDED = {"threshold-takes-an-expanded-output"}
NOTHING = "torch.ones(0, 1, 2, dtype=torch.cfloat), torch.ones(0, 2, 2, dtype=torch.cfloat)"

CORNERS = {
    "torch.ops.aten.softshrink_backward(x, x, nan)": LANES,
    "torch.ops.aten.hardtanh_backward(x, x, 0, nan)": LANES,
    "torch.ops.aten.logit_backward(x, x, nan)": LANES,
    "torch.ops.aten.logit_backward(x, x * 0, nan)": LANES,
    "torch.addmm(z, z, z, alpha=complex(1, nan))": {"large-product-ignores-nan-alpha"},
    "torch.ones(1, dtype=torch.int32).expand(3).nan_to_num_()": EXPANDED,
    "torch.threshold(x, 2, 5, out=torch.ones(1).expand(67))": EXPANDED,
    "torch.ones(2, 0).index_add(1, torch.tensor(0), torch.ones(2, 1), alpha=1j)": {
        "index-add-to-nothing"
    },
    f"torch.tensor(0.0).addbmm_({NOTHING})": {"addbmm-resizes-its-input"},
    "torch.fmin(z[0, :2], z[0, :3])": set(),
    "F.elu(x, 0.5, inplace=True)": set(),
    "x.clamp(min=complex(1, nan))": set(),
    "x.clamp(min=complex(nan, 1))": set(),
    "x.clamp(min=complex(nan, 0))": set(),
    "x.clamp(min=nan, max=1j)": set(),
    "torch.ops.aten.logit_.default(torch.tensor(5.0)._neg_view(), 1.0)": set(),
    "torch.ops.aten.logit_.default(torch.tensor(5.0)._neg_view())": set(),
    "torch.ops.aten.log_.default(torch.tensor(0j).conj())": set(),
    "torch.range(2.0**-53, 1.0, 1.0)": set(),
}


@pytest.mark.parametrize("line", CORNERS)
def test_a_rare_corner_is_right_or_known(cpu, line):
    outcome, defects = judged(cpu, SETUP + line)
    assert outcome in ("pass", "known") and defects <= CORNERS[line]


@pytest.mark.parametrize("keyword", ["scale", "input_scale"])
def test_the_python_elu_has_no_scales(keyword):
    assert not makes_sense(parse(f"F.elu(torch.ones(2), {keyword}=2.0)").case)
    assert makes_sense(parse(f"F.elu_(torch.ones(2), {keyword}=2.0)").case)
