import torch

x = torch.arange(10_000.0)
x[:3].add_(x[5:8])
x[7].fill_(x[9])
x[::2000] *= 2
torch.add(x[:4], 1, out=x[4:8])
print(x[:10], x.new_zeros(100, 100).shape, torch.full((90, 90), 7).sum())
