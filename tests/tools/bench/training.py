"""Trains a small transformer for as many steps as its argument says."""

import sys

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
model = torch.nn.Sequential(
    torch.nn.Embedding(1000, 128), torch.nn.TransformerEncoder(layer, 2), torch.nn.Linear(128, 1000)
)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(int(sys.argv[1])):
    tokens = torch.randint(1000, (8, 65))
    loss = torch.nn.functional.cross_entropy(model(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
print(loss.item())
