"""Reads the installed build's optimizers and schedulers."""

from __future__ import annotations

import inspect

import torch


def optimizers() -> tuple[str, ...]:
    """Each argument of each class, as in `Adam.lr`."""
    optim = torch.optim
    bases = (optim.Optimizer, optim.lr_scheduler.LRScheduler)
    return tuple(
        f"{name}.{argument}"
        for module in (optim, optim.lr_scheduler, optim.swa_utils)
        for name, found in vars(module).items()
        if isinstance(found, type) and issubclass(found, bases) and found not in bases
        if not name.startswith("_")
        for argument in inspect.signature(found).parameters
    )
