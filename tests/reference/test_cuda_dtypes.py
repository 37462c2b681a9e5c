"""The dtypes that the reference expects of CUDA, and those that PyTorch's CI checks on a GPU."""

import json
import subprocess
import sys

import pytest
import torch
from cuda_host_sample import CALLS, DTYPES, HOST, plain_call

from zerodim.conformance.judge.machines import evaluated
from zerodim.conformance.snippets.parser import parse
from zerodim.reference.editions import edition_of

# Importing OpInfo changes torch's global state, so it gets a process of its own.
ASK = """
import json
from torch.testing._internal.common_methods_invocations import foreach_unary_op_db, op_db
print(json.dumps({
    info.full_name: [str(dtype)[6:] for dtype in info.dtypesIfCUDA]
    for info in (*op_db, *foreach_unary_op_db)
}))
"""


@pytest.fixture(scope="module")
def checked_on_a_gpu():
    done = subprocess.run([sys.executable, "-c", ASK], capture_output=True, text=True, check=True)
    return json.loads(done.stdout)


def is_required(name, dtype):
    case = parse(plain_call(name, dtype)).case
    machine = evaluated(case, edition_of(torch.__version__), "cuda")
    return not (machine.refusals or machine.optional)


def test_what_pytorch_checks_on_a_gpu_is_required(checked_on_a_gpu):
    listed = [(name, dtype) for name in CALLS for dtype in checked_on_a_gpu[name]]
    assert len(listed) > 1000
    assert [pair for pair in listed if not is_required(*pair)] == []


def test_what_else_is_required_has_been_seen_on_host_code(checked_on_a_gpu):
    """OpInfo lists only what its own samples can be made in, so it leaves out working kernels."""
    unlisted = [
        (name, dtype)
        for name in CALLS
        for dtype in DTYPES
        if dtype not in checked_on_a_gpu[name] and is_required(name, dtype)
    ]
    outcomes = {pair: HOST.judged(plain_call(*pair))[1].outcome for pair in unlisted}
    refused = {
        name for (name, _), outcome in outcomes.items() if outcome not in ("pass", "unspecified")
    }
    assert refused == {"_foreach_zero"}
