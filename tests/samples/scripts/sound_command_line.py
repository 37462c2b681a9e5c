import os
import sys

import torch

torch.set_default_dtype(torch.float64)
if __name__ == "__main__":
    print(sys.argv, os.path.dirname(__file__) == sys.path[0], torch.ones(()) / 3)
    print(torch.zeros(2, device="meta").fill_(1).shape)
    sys.exit(7)
