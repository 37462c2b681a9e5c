"""Finds the lines from which a call was made."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Callable
from functools import cache, lru_cache
from types import CodeType, FunctionType
from typing import Any

import torch

from zerodim.conformance.tracer.notes import RELAY

_OWN = os.path.dirname(__file__)
_TORCH = os.path.dirname(torch.__file__) + os.sep
_LIBRARIES = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")})
_RELAYING = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


@cache
def _depth_in_libraries(filename: str) -> int:
    if filename.startswith((_OWN, _TORCH, "<frozen", "<eval_with_key")):
        return 2
    return int(filename.startswith(_LIBRARIES) or "site-packages" in filename)


def is_the_users(filename: str) -> bool:
    return not _depth_in_libraries(filename)


def site() -> tuple[str, int]:
    """The innermost line of the user's own, or else of a library other than torch."""
    frame: Any = sys._getframe(1)
    found = None
    while frame:
        depth = _depth_in_libraries(frame.f_code.co_filename)
        if depth == 0:
            return frame.f_code.co_filename, frame.f_lineno
        found = found or (depth == 1 and (frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return found or ("torch", 0)


def is_torchs(frame: Any) -> bool:
    return bool(frame.f_code.co_filename.startswith(_TORCH))


def caller_of(frame: Any) -> Any:
    """From the frame that entered a mode. A function that is written in Python does that itself."""
    return frame.f_back.f_back if frame.f_code.co_name == "handle_torch_function" else frame


def trail_of(frame: Any) -> str | None:
    """Its instruction, and the innermost line outside torch. None while torch imports a module."""
    trail, outside = f"{frame.f_code.co_filename}:{frame.f_lineno}:{frame.f_lasti}", ""
    while frame and (depth := _depth_in_libraries(frame.f_code.co_filename)):
        if depth == 1:
            outside = outside or f"{frame.f_code.co_filename}:{frame.f_lineno}"
        elif frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return None
        frame = frame.f_back
    return f"{trail} {outside}"


def relay_for(frame: Any) -> Callable[[Any, Any, Any], Any]:
    """It calls a function as if from the frame's line, so that a warning names that line."""
    return FunctionType(_relaying_at(frame.f_code.co_filename, frame.f_lineno), frame.f_globals)


@lru_cache(4096)
def _relaying_at(filename: str, line: int | None) -> CodeType:
    return _RELAYING.replace(co_filename=filename, co_firstlineno=line or 1, co_name=RELAY)
