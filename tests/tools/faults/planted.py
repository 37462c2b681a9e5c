"""Importing `faults.planted.NAME` plants that fault, and `NAME_on_cuda` does so in CUDA's dispatch.

`control` overrides and changes nothing.
"""

import importlib.util
import sys

import faults.kinds  # noqa: F401
from faults import trail
from faults.cuda import FOR_CUDA, ON_CUDA
from faults.planting import plant
from faults.registry import FAULTS

__path__ = []


class _Planter:
    def find_spec(self, name, path, target=None):
        package, _, fault = name.rpartition(".")
        if package == __name__ and fault.removesuffix(ON_CUDA) in (*FAULTS, "control"):
            return importlib.util.spec_from_loader(name, self)
        return None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        name = module.__name__.rpartition(".")[2]
        if name == "control":
            plant(FAULTS.values(), strikes=trail.recorder())
        elif name == f"control{ON_CUDA}":
            plant([FAULTS[each].on_cuda() for each in FOR_CUDA], strikes=lambda fault: False)
        elif name.endswith(ON_CUDA):
            plant([FAULTS[name.removesuffix(ON_CUDA)].on_cuda()])
        else:
            plant([FAULTS[name]])


sys.meta_path.append(_Planter())
