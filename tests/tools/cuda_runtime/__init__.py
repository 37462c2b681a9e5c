"""A stand-in CUDA runtime, on which a stock CUDA build of torch runs without a GPU.

Where the build carries PTX its kernels are interpreted, and otherwise they are only counted.

    api/            CUDA's entry points. api.h lists what the client reads
    ptx/            the interpreter. settings.h lists what the client chooses
    nvrtc.c, ptxas  make NVRTC and Triton give PTX
    python          the launcher, for `--python`
    environment.py  installs a build of torch that carries PTX
    build.py        builds all this into an environment
    check.py        compares torch's kernels on the interpreter with the CPU
"""
