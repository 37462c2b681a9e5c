"""Builds the stand-in runtime into FOLDER, which lies directly inside an environment with torch.

Usage: build.py FOLDER
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
NEEDS_HEADERS = HERE / "api" / "properties.cpp"
FLAGS = [
    *("-std=c++20", "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra"),
    "-fno-strict-aliasing",
    # The interpreter's floats must be rounded exactly as they are written.
    *("-frounding-math", "-ffp-contract=off"),
    # A conda environment brings a libstdc++ of its own, which a preloaded one would displace.
    *("-static-libstdc++", "-Wl,--exclude-libs,ALL,-Bsymbolic"),
]


def tool(variable, default):
    return shlex.split(os.environ.get(variable) or default)


def compile_runtime(library, *options):
    """All that needs no CUDA headers, as one unit: that compiles and runs faster than many."""
    sources = sorted(set(HERE.rglob("*.cpp")) - {NEEDS_HEADERS})
    unit = "".join(f'#include "{source}"\n' for source in sources)
    command = [*tool("CXX", "g++"), *FLAGS, "-o", library, *options, "-x", "c++", "-", "-ldl"]
    subprocess.run(command, input=unit, text=True, check=True)


def header_folders(environment):
    """Conda's, or those of the CUDA 13 wheels, where only Triton has the folder crt."""
    patterns = [
        "targets/x86_64-linux/include",
        "lib/*/site-packages/nvidia/cu13/include",
        "lib/*/site-packages/triton/backends/nvidia/include",
    ]
    found = [list(environment.glob(pattern)) for pattern in patterns]
    if not found[0] and not found[1]:
        sys.exit(f"{environment} has neither conda's CUDA headers nor the wheels of CUDA 13")
    return [folders[0] for folders in found if folders]


def build(environment, folder):
    headers = [part for each in header_folders(environment) for part in ("-isystem", each)]
    soname = "-Wl,-soname,libcuda.so.1"
    compile_runtime(folder / "libcuda.so.1", "-O2", soname, *headers, NEEDS_HEADERS)
    if (environment / "lib" / "libnvrtc.so.12").exists():
        # NVRTC's soname but not its file name, or Python's RPATH would preload the real one.
        options = ["-shared", "-fPIC", "-Wl,-soname,libnvrtc.so.12", "-o", folder / "nvrtc.so"]
        subprocess.run([*tool("CC", "gcc"), *options, HERE / "nvrtc.c", "-ldl"], check=True)
        shutil.copy(HERE / "ptxas", folder)
    shutil.copy(HERE / "python", folder)


def main(folder):
    (folder / "cache").mkdir(parents=True, exist_ok=True)
    # Files are replaced whole, since a run may be using them. Make goes by the launcher's date.
    with tempfile.TemporaryDirectory(dir=folder) as fresh:
        build(folder.parent, Path(fresh))
        for file in sorted(Path(fresh).iterdir(), key=lambda file: file.name == "python"):
            file.replace(folder / file.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
