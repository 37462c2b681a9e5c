"""The script that `zerodim trace` starts. It loads zerodim by path, as the executor does."""

import sys
import types
from pathlib import Path

if __name__ == "__main__":
    namespace = sys.modules["zerodim"] = types.ModuleType("zerodim")
    namespace.__path__ = [str(Path(__file__).absolute().parents[2])]
    from zerodim.conformance.tracer.program import run

    run(sys.argv[1], sys.argv[2:])
