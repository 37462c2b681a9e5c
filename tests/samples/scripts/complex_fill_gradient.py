import torch

value = torch.tensor(2.0, requires_grad=True)
x = torch.zeros(2, dtype=torch.complex64).fill_(value)
try:
    x.real.sum().backward()  # complex-fill-gradient
except RuntimeError as error:
    print("backward failed:", error)
