"""The gradient at a NaN must not depend on how many there are."""

import torch
import torch.nn.functional as F

for length in (2, 48):
    x = torch.full((length,), torch.nan, requires_grad=True)
    F.hardshrink(x, 0.5).sum().backward()  # gradient-at-nan-depends-on-size
    print(x.grad[0])
