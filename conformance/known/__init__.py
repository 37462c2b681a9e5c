"""PyTorch's known defects. Importing this package registers them all."""

import importlib
import pkgutil

from zerodim.conformance.known import patterns
from zerodim.reference import operations

operations.load_all()
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
patterns.register()
