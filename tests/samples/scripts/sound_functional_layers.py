"""Losses and normalisations, as modules and as functions."""

import torch
import torch.nn.functional as F
from torch import nn

torch.manual_seed(0)
x, y, labels = torch.randn(4, 6), torch.randn(4, 6), torch.tensor([1, 0, 5, -100])
print(nn.CrossEntropyLoss(label_smoothing=0.1)(x, labels), nn.HuberLoss(delta=0.3)(x, y))
print(nn.LayerNorm(6, eps=1e-12)(x), nn.BatchNorm1d(6, momentum=0.3)(x), nn.Threshold(0.1, 2)(x))
print(F.normalize(x), F.logsigmoid(x), x.norm(dim=1), F.kl_div(x, y.abs(), reduction="batchmean"))
print(nn.ELU(0.3, inplace=True)(x), nn.Softplus(2)(y), F.mse_loss(x, y, weight=y.abs()))
print(F.l1_loss(x, y, weight=y.abs()))
