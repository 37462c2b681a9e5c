"""Overrides kernels through torch.library."""

import contextlib
from functools import partial

import torch

_TAKE_NUMBERS = {"add", "add_", "sub", "mul", "mul_", "div", "floor_divide"}
"""Python sees their wrapped numbers as plain ones, which a saved kernel refuses. So they are
overridden just above the backend, whose own kernel can then be called with a number."""

_libraries = []
_planted = {}
_suspended = False


@contextlib.contextmanager
def suspended():
    """A fault's own tensor calls reach sound kernels."""
    global _suspended
    before, _suspended = _suspended, True
    try:
        yield
    finally:
        _suspended = before


def plant(faults, strikes=lambda fault: True):
    """Where a fault's condition holds, `strikes` is asked whether to take the faulty branch.

    Of two faults whose conditions hold, the one planted later strikes.
    """
    by_kernel = {}
    for fault in faults:
        key = "BackendSelect" if fault.kernel.partition(".")[0] in _TAKE_NUMBERS else fault.key
        by_kernel.setdefault((fault.kernel, key), []).append(fault)
    library = torch.library.Library("aten", "IMPL")
    _libraries.append(library)
    for (kernel, key), own in by_kernel.items():
        if (kernel, key, strikes) in _planted:
            _planted[kernel, key, strikes][:0] = own
            continue
        _planted[kernel, key, strikes] = own
        if key == "BackendSelect":
            name, _, overload = kernel.partition(".")
            sound = partial(
                _from_backend, getattr(getattr(torch.ops.aten, name), overload or "default")
            )
        else:
            sound = torch.library.get_kernel(f"aten::{kernel}", key).call_boxed
        library.impl(kernel, partial(_override, sound, own, strikes), key, with_keyset=True)


def _from_backend(operator, keys, *args, **kwargs):
    backend = keys.remove(torch.DispatchKey.BackendSelect).highestPriorityTypeId()
    return operator._op_dk(backend, *args, **kwargs)


def _override(kernel, faults, strikes, keys, *args, **kwargs):
    sound = partial(kernel, keys)
    if faults[0].kernel == "fill_.Tensor" and type(args[1]) is float:
        # clamp_max fills with a wrapped NaN, which Python sees as a plain number.
        args = args[0], torch.tensor(args[1], dtype=torch.float64)
    if not _suspended:
        devices = {each.device.type for each in args if isinstance(each, torch.Tensor)} - {"cpu"}
        target = next(iter(devices), "cpu")
        with suspended():
            for fault in faults:
                if fault.target == target and fault.when(*args, **kwargs) and strikes(fault):
                    return fault.instead(sound, *args, **kwargs)
    return sound(*args, **kwargs)
