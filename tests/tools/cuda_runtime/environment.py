"""Installs conda-forge's CUDA build of torch, which carries the PTX of every kernel, in FOLDER.

Usage: environment.py FOLDER
"""

import asyncio
import sys
from pathlib import Path

import rattler

CUDA = "12.9"
PACKAGES = [
    "pytorch ==2.10.0 cuda129*",
    "python 3.13.*",
    "numpy",
    "pip",
    f"cuda-cudart-dev_linux-64 {CUDA}.*",
    f"cuda-crt-dev_linux-64 {CUDA}.*",
]


async def install(folder):
    # The solver would otherwise refuse a CUDA build on a machine that has no driver.
    overrides = rattler.VirtualPackageOverrides(cuda=rattler.Override.string(CUDA))
    machine = rattler.VirtualPackage.detect(overrides)
    records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=machine)
    gigabytes = sum(record.size or 0 for record in records) / 1e9
    print(f"Installing {len(records)} packages, up to {gigabytes:.1f} GB to download", flush=True)
    await rattler.install(records, folder, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).absolute()))
