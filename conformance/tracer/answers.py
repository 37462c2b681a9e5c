"""What a whole function returned and left behind, and where two such answers differ."""

from __future__ import annotations

import cmath
import inspect
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import torch

from zerodim.conformance.executor.scene import dtype_name
from zerodim.conformance.tracer.operands import MOST_ELEMENTS, SAMPLE, require_plain, sample_of
from zerodim.conformance.tracer.spelling import Untraceable

RESULT = "result"
UNSTABLE = "of a function that rounding can send down another branch"
_MOST_PARTS, _MOST_OBJECTS, _MOST_LINES = 512, 20_000, 30
_EPSILONS, _NARROW_EPSILONS = 1024, 2
"""What needs no explanation. A compiled optimizer works out `1 - beta` in float32, for one."""


class Part(NamedTuple):
    """A tensor, a number, or the length of a sequence."""

    dtype: str
    shape: tuple[int, ...]
    elements: list[Any]
    """In row-major order. Only a sample, of a large tensor."""
    tolerance: float = 0.0
    """Relative."""


Answer = dict[str, Part]
"""By the source that would reach each part, as `result[0]`."""


def named_state(function: Any) -> dict[str, Any]:
    """What it may write beside its arguments: its own object, and the variables that it names."""
    if not inspect.isroutine(function):
        return {"self": function}
    found, plain = {"self": getattr(function, "__self__", None)}, inspect.unwrap(function)
    if code := getattr(plain, "__code__", None):
        found.update((name, plain.__globals__.get(name)) for name in code.co_names)
        for name, cell in zip(code.co_freevars, plain.__closure__ or ()):
            with suppress(ValueError):  # It has not been assigned yet.
                found[name] = cell.cell_contents
    return found


def operands_of(args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {"args": args, "kwargs": kwargs}


def leaves(roots: Mapping[str, Any]) -> Iterator[tuple[str, Any, bool]]:
    """Each value with its path, the nearest first, and whether an attribute leads to it."""
    queue, met = [(path, value, False) for path, value in roots.items()], set()
    for path, value, is_inner in islice(queue, _MOST_OBJECTS):
        yield path, value, is_inner
        kind = type(value)
        if id(value) in met:
            continue
        met.add(id(value))
        if issubclass(kind, torch.Tensor):
            if kind in (torch.Tensor, torch.nn.Parameter) and value.is_leaf:
                queue.append((f"{path}.grad", value.grad, True))
        elif issubclass(kind, dict):
            items = islice(dict.items(value), _MOST_PARTS)
            queue += [(f"{path}[{_key(key)}]", item, is_inner) for key, item in items]
        elif issubclass(kind, (list, tuple)):
            members = enumerate(value[:_MOST_PARTS])
            queue += [(f"{path}[{at}]", item, is_inner) for at, item in members]
        elif kind.__dictoffset__ and not (
            inspect.isroutine(value) or inspect.ismodule(value) or inspect.isclass(value)
        ):
            attributes = islice(vars(value).items(), _MOST_PARTS)
            queue += [(f"{path}.{name}", item, True) for name, item in attributes]


def tensors_of(roots: Mapping[str, Any]) -> dict[str, Any]:
    """The plain ones, each under the first path to it."""
    found: dict[int, tuple[str, Any]] = {}
    for path, value, _ in leaves(roots):
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            found.setdefault(id(value), (path, value))
    return dict(found.values())


def _key(key: Any) -> str:
    """A tensor may be one. It has the same address in a forked process."""
    return repr(key) if type(key) in (str, int) else f"<{type(key).__name__} at {id(key):#x}>"


def answer_of(roots: Mapping[str, Any]) -> Answer:
    """Numbers count only in the result. A library may keep other books while it is compiled."""
    answer: Answer = {}
    for path, value, is_inner in leaves(roots):
        is_result, kind = path.startswith(RESULT), type(value)
        if issubclass(kind, torch.Tensor):
            with suppress(Untraceable):
                answer[path] = _part(value, SAMPLE if is_inner and not is_result else MOST_ELEMENTS)
        elif is_result and not is_inner and kind in (bool, int, float, complex):
            tolerance = _tolerance(torch.float64) if kind in (float, complex) else 0.0
            answer[path] = Part(f"Python {kind.__name__}", (), [value], tolerance)
        elif is_result and not is_inner and issubclass(kind, (list, tuple)):
            answer[path] = Part("sequence", (len(value),), [])
        if len(answer) == _MOST_PARTS:
            break
    return answer


def _part(tensor: Any, most: int) -> Part:
    require_plain(tensor)
    shape, shown = tuple(tensor.shape), tensor.detach()
    if not tensor.is_cpu:
        return Part(dtype_name(tensor.dtype), shape, [])
    shown = shown[sample_of(shape, most)] if tensor.numel() > most else shown.reshape(-1)
    elements = shown.resolve_conj().resolve_neg().tolist()
    return Part(dtype_name(tensor.dtype), shape, elements, _tolerance(tensor.dtype))


def _tolerance(dtype: Any) -> float:
    if not (dtype.is_floating_point or dtype.is_complex):
        return 0.0
    limits = torch.finfo(dtype)
    return float(limits.eps * (_NARROW_EPSILONS if limits.bits < 32 else _EPSILONS))


def of_another_form(due: Answer, seen: Answer) -> str | None:
    """The first part whose dtype or shape differs."""
    return next((path for path in due if path in seen and due[path][:2] != seen[path][:2]), None)


def distance(one: Any, other: Any) -> float:
    if one == other or (one != one and other != other):
        return 0.0
    if type(one) is int:
        return 1.0 * min(abs(one - other), 1 << 1000)
    finite = cmath.isfinite(one), cmath.isfinite(other)
    if not all(finite):
        # Which part of a complex number is lost depends on the formula.
        return 0.0 if type(one) is complex and not any(finite) else math.inf
    return math.hypot(one.real - other.real, one.imag - other.imag)


def far_apart(due: Answer, seen: Answer) -> list[tuple[str, int]]:
    """The parts and the places of the elements that are beyond the tolerance."""
    found = []
    for path, part in due.items():
        if path in seen and part.elements != seen[path].elements:
            for at, (one, other) in enumerate(zip(part.elements, seen[path].elements)):
                is_bounded = part.tolerance and cmath.isfinite(one)
                if distance(one, other) > (abs(part.tolerance * one) if is_bounded else 0):
                    found.append((path, at))
    return found


def beyond_rounding(
    places: Sequence[tuple[str, int]],
    due: Answer,
    seen: Answer,
    disturbed: Iterable[Answer],
) -> list[tuple[str, int]]:
    """Those that are more than twice as far from what is due as any disturbed run gets.

    Without any places, it only requires that every run gives the same shapes.
    """
    left = list(places)
    for other in disturbed:
        if of_another_form(due, other) or any(path not in other for path, _ in left):
            raise Untraceable(UNSTABLE)
        left = [
            (path, at)
            for path, at in left
            if distance(due[path].elements[at], seen[path].elements[at])
            > 2 * distance(due[path].elements[at], other[path].elements[at])
        ]
        if places and not left:
            break
    return left


def source_of(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """The start of its text, and an outline of the call."""
    plain = getattr(function, "forward", function)
    try:
        lines = textwrap.dedent(inspect.getsource(plain)).splitlines()
    except (OSError, TypeError):
        lines = [f"# {getattr(plain, '__name__', type(plain).__name__)}"]
    if lines[_MOST_LINES:]:
        lines[_MOST_LINES:] = ["    ..."]
    given = [*map(_outline, args), *(f"{name}={_outline(value)}" for name, value in kwargs.items())]
    return "\n".join([*lines, f"# called with ({', '.join(given)})"])


def _outline(value: Any) -> str:
    if type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_nested:
        return f"{dtype_name(value.dtype)}{list(value.shape)}"
    is_plain = type(value) in (bool, int, float, complex, type(None), torch.dtype)
    return repr(value) if is_plain else type(value).__name__
