"""How a user declares a backend. The executor loads this, so it keeps to Python 3.9."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any, NamedTuple


class Unsupported(Exception):
    """A backend raises this for a program that it does not claim to run. That is no finding."""


class Backend(NamedTuple):
    """A device, a compiler or an exporter, or one of those on a device. Every field is optional."""

    device: str = "cpu"
    compile: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None
    """Takes a Python function and gives the compiled one."""
    setup: Callable[[], Any] | None = None
    """Called once in each process, before any case."""
    to_device: Callable[[Any], Any] | None = None
    """Copies a contiguous CPU tensor to the device, or wraps it. The default is `.to(device)`."""
    to_host: Callable[[Any], Any] | None = None
    """Copies a tensor to the CPU. The default is `tensor.cpu()`."""
    synchronize: Callable[[], Any] | None = None
    """Waits for pending work, and raises any error that it met."""
    dtypes: Collection[Any] | None = None
    """Names or torch dtypes, those of masks and indices included. Others are unsupported."""
    ops: Collection[str] | None = None
    """Names from `zerodim list ops`, or globs. Others are unsupported."""
    export: Callable[..., Callable[..., Any]] | None = None
    """Takes a module and example inputs. Gives a function from such inputs to all its outputs.

    If it has a parameter `dynamic_shapes`, it is also given programs whose sizes change.
    """
    fallbacks: Callable[[], int] | None = None
    """How often it has so far left work to something else. A case that adds to this is no pass."""
