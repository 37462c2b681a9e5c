import numpy as np
import torch

array = np.arange(6, dtype=np.float32).reshape(2, 3)
x = torch.from_numpy(array)
x[0] = np.float64(2.5)
array[1] += 1
x.t()[1:].mul_(torch.tensor(3))
print(array, x.sum().item())
