import numpy as np
import torch

values = np.array([1 + 2j, 3 - 1j], dtype=np.complex64)
out = torch.zeros(2, dtype=torch.complex64)
print(out.fill_(values[0]))  # numpy-complex64-loses-imag
