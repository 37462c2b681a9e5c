"""FlagGems on CUDA: `zerodim run --target flag_gems_backend:backend`, from this folder."""

import os

from zerodim.conformance import Backend


def setup():
    os.environ["GEMS_VENDOR"] = "nvidia"  # Otherwise it runs each vendor's tool to find one.
    import flag_gems

    flag_gems.enable()


backend = Backend("cuda", setup=setup, dtypes=["bool", "int64", "float16", "float32", "float64"])
