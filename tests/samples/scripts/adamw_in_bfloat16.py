import torch

torch.manual_seed(0)
model = torch.nn.Linear(96, 64).bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.95), foreach=True)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.randn(4, 96).bfloat16()).square().mean().backward()
    optimizer.step()  # foreach-half-scalar
print(model.bias[:3].tolist())
