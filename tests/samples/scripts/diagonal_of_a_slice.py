import torch

torch.manual_seed(0)
base = torch.randn(7, 3)
base[:, :2].fill_diagonal_(1, wrap=True)  # diagonal-wrap-stray-write
print(base)
