"""Three defects of nested and sparse tensors, and calls that are right."""

import torch

rows = torch.nested.nested_tensor([torch.tensor([1, 2]), torch.tensor([3])])
torch.nested.to_padded_tensor(rows, 2**60 + 1)
x = torch.nested.nested_tensor([torch.ones(2, 2).half()] * 2, layout=torch.jagged)
torch.where(x > 1, x * 0.1, torch.tensor(2.5, dtype=torch.float64))
entries = torch.tensor([0.0, 2.0]).to_sparse() * 3
entries[1].fill_(4)
