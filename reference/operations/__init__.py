"""The reference function of each operation, beside the rules that it carries out."""

import importlib
import pkgutil


def load_all() -> None:
    """Imports every module here, so that a new one registers its operations unasked."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
