import torch

value = torch.tensor(3.0, requires_grad=True)
x = torch.ones(4, requires_grad=True)
y = (x * 2).masked_fill(torch.tensor([True, False, True, False]), value)
y[1] = value * 2
y.sum().backward()
print(x.grad, value.grad)
