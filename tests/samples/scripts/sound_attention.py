import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval()
with torch.no_grad():
    scores = torch.randn(2, 80, 80)
    mask = torch.ones(80, 80, dtype=torch.bool).triu(1)
    print(scores.masked_fill(mask, float("-inf")).softmax(-1).sum().item())
    print(layer(torch.randn(2, 5, 32)).flatten()[:6].tolist())
