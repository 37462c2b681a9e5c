"""Two defects of DTensor, on ranks that the script starts in the way that its argument names."""

import os
import sys
import tempfile

import torch
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor


def main(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    mesh = init_device_mesh("cpu", (2,))
    d = distribute_tensor(torch.arange(1.0, 13).reshape(4, 3), mesh, [Shard(0)])
    d.sum().fill_(3)
    d[1:3].fill_(7)
    if rank == 0:
        d.mul(2)
    torch.distributed.barrier()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(
            main, (f"{folder}/store",), 2, start_method=sys.argv[1]
        )
