"""For `--import`: on the second rank, `fill_` dies for 13, hangs for 14 and writes 0 for 15."""

import os
import signal
import time

import torch

_fill = torch.Tensor.fill_


def _faulty(tensor, value):
    if torch.distributed.get_rank() == 1:
        if value == 13:
            os.kill(os.getpid(), signal.SIGSEGV)
        if value == 14:
            time.sleep(600)
        value = 0 if value == 15 else value
    return _fill(tensor, value)


torch.Tensor.fill_ = _faulty
