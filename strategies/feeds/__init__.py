"""What each operation is fed. Importing this package registers every module's feeds."""

import importlib
import pkgutil

from zerodim.reference import operations

operations.load_all()
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
