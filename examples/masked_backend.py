"""MaskedTensor: `zerodim run --target masked_backend:backend`, from this folder."""

import torch
from torch.masked import masked_tensor

from zerodim.conformance import Backend


def wrap(tensor):
    return masked_tensor(tensor, torch.ones_like(tensor, dtype=torch.bool))


def unwrap(masked):
    return masked.get_data()


backend = Backend(to_device=wrap, to_host=unwrap, dtypes=["bool", "int64", "float16", "float32"])
