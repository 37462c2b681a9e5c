import torch

torch.manual_seed(0)
x = torch.randn(3, 3)
with torch.autocast("cpu"):
    print(torch.addmm(x, x, x).dtype, (x + 1).dtype, torch.prod(x.bfloat16()).dtype)
print(torch.vmap(lambda row: row * 2 + 1)(x), torch.func.grad(lambda v: (v * v).sum())(x[0]))
