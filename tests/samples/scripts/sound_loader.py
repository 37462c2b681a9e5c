import torch

data = torch.utils.data.TensorDataset(torch.arange(8.0))
for (batch,) in torch.utils.data.DataLoader(data, batch_size=4, num_workers=1):
    print(batch.clamp(min=2) / 2)
