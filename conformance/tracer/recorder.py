"""Turns one real call, or one program, into a record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

import torch

from zerodim.conformance.executor import stand_in
from zerodim.conformance.executor.protocol import Facts, Snapshot
from zerodim.conformance.executor.scene import dtype_name, raised
from zerodim.conformance.targets.lookup import facts_of
from zerodim.conformance.tracer.log import Begun, Log, Recorded, Treatment
from zerodim.conformance.tracer.operands import (
    MOST_ELEMENTS,
    SAMPLE,
    Copied,
    InStorage,
    Operands,
    require_plain,
)
from zerodim.conformance.tracer.repeats import Repeats
from zerodim.conformance.tracer.spelling import (
    Shortfall,
    Untraceable,
    is_in_place,
    step_of,
    tensors_in,
)
from zerodim.reference.case import Case, Step

REPEATED = "that repeat others"
_MOST_MEMBERS = 3
"""How many members are judged of a `_foreach_` call with large tensors."""
_SMALL, _LARGEST = 256, 1 << 24
_SIZES = {
    Treatment.BY_ELEMENT: (_SMALL, MOST_ELEMENTS, 128),
    Treatment.FACTORY: (MOST_ELEMENTS, MOST_ELEMENTS, 0),
    Treatment.FILL: (MOST_ELEMENTS, _LARGEST, 1),
    Treatment.WRITE: (MOST_ELEMENTS, _LARGEST, 1),
    Treatment.WHOLE: (MOST_ELEMENTS, 1 << 16, 32),
    Treatment.ZERO_DIM: (MOST_ELEMENTS, 1 << 16, 32),
}
"""The most elements that are copied whole: always, and at first. Then what one costs to judge."""


@cache
def facts_for(device: str, compiler: str = "") -> Facts:
    target = device if not compiler else compiler if device == "cpu" else f"{compiler}@{device}"
    facts = facts_of(target, device, 20.0)
    if facts.device_type == "cuda" and (runtime := stand_in.loaded()):
        facts = runtime.described(facts)
    style = "eager" if target == device else "compiled"
    return facts._replace(style=style, raw_storage=device == "cpu")


class Pending(NamedTuple):
    """A case that is about to happen."""

    case: Case
    operands: Operands
    device: str
    member: int | None = None
    """Its place in the lists of a `_foreach_` call, if it is one member of that."""


class Occasion(NamedTuple):
    """One call, as `Begun` tells of it."""

    site: str
    number: int
    origin: str = ""
    is_autocast: bool = False


class CallRecorder:
    """All threads share it."""

    def __init__(self, log: Log, scope: Mapping[str, Treatment], repeats: Repeats) -> None:
        self.log, self.scope, self.repeats = log, scope, repeats
        self.rerun_repeats = Repeats()
        """Each rerun hands them back, for the next."""
        self.in_backward: dict[int, Any] = {}
        """By thread, the `Comparison` of the compiled function whose gradient is being computed."""
        self._pid = os.getpid()

    @property
    def is_forked(self) -> bool:
        """A loader of data, say, would write into the same files."""
        return self._pid != os.getpid()

    def draft(self, repeats: Repeats) -> CallRecorder:
        return CallRecorder(Log(None), self.scope, repeats)

    def prepared(
        self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any], line: str, has_scalar: bool
    ) -> list[Pending]:
        """A line's first calls are copied whole. The reference is too slow for more."""
        usual, first, weight = _SIZES[self.scope[call]]
        if not has_scalar and self.scope[call] in (Treatment.WHOLE, Treatment.ZERO_DIM):
            first = usual
        largest = max((tensor.numel() for tensor in tensors_in(args)), default=0)
        most = first if self.repeats.has_room(line) and self.log.has_room else usual
        try:
            pendings = self._members(call, args, kwargs, most)
        except Untraceable:
            if most < largest <= first:
                raise Untraceable("on large tensors, after a line's first few") from None
            raise
        if _SMALL < largest <= most:
            self.repeats.copied(line, largest * weight)
        return pendings

    def _members(
        self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any], most: int
    ) -> list[Pending]:
        try:
            return [self._prepared(call, args, kwargs, most)]
        except Untraceable:
            lists = [argument for argument in args if isinstance(argument, (list, tuple))]
            if (
                "_foreach_" not in call
                or len({*map(len, lists)}) != 1
                or any(torch.is_tensor(argument) and argument.dim() for argument in args)
            ):
                raise
        count = len(lists[0])
        return [
            self._prepared(
                call,
                [part[at : at + 1] if isinstance(part, (list, tuple)) else part for part in args],
                kwargs,
                most,
            )._replace(member=at)
            for at in sorted(
                {turn * (count - 1) // (_MOST_MEMBERS - 1) for turn in range(_MOST_MEMBERS)}
            )
        ]

    def _prepared(
        self, call: str, args: Sequence[Any], kwargs: Mapping[str, Any], most: int
    ) -> Pending:
        treatment, tensors = self.scope[call], distinct(tensors_in([*args, *kwargs.values()]))
        in_place = args[:1] if is_in_place(call, kwargs) else ()
        written = list(tensors_in([in_place, kwargs.get("out")]))
        device = device_of(
            tensors,
            [kwargs.get("device"), *args[1:]] if call == ".to()" else [kwargs.get("device")],
        )
        size = _size_in(args) if treatment is Treatment.FACTORY else None
        if treatment is Treatment.FACTORY and not tensors and "device" not in kwargs:
            device = str(torch.empty(0).device).removesuffix(":0")
            kwargs = {**kwargs, "device": device}
        operands: Operands
        if size and size[1].numel() > MOST_ELEMENTS:
            if call.startswith(".new_"):
                # Only its dtype and its device count.
                args = [args[0].new_zeros(()), *args[1:]]
            operands = Copied(
                distinct(tensors_in([*args, *kwargs.values()])), written, device, size[1]
            )
            args = [*args[: size[0].start], (SAMPLE,), *args[size[0].stop :]]
        else:
            can_sample = treatment in (Treatment.BY_ELEMENT, Treatment.FILL)
            operands = operands_for(tensors, written, device, can_sample, most)
        if call == ".as_strided()" and (not isinstance(operands, InStorage) or operands.is_partial):
            raise Untraceable("too large to follow")
        return Pending(
            case_of(operands, [step_of(call, args, kwargs, operands.refer)]), operands, device
        )

    def leave_out(self, reason: Untraceable, call: str) -> None:
        self.log.skip(str(reason), call)
        if isinstance(reason, Shortfall):
            self.log.fall_short(f"the tracer left out calls {reason}")

    @contextmanager
    def trying(self, call: str) -> Iterator[None]:
        """No error of the tracer's reaches the script."""
        try:
            yield
        except Untraceable as reason:
            self.leave_out(reason, call)
        except Exception as error:
            self.leave_out(Shortfall(f"that could not be read ({type(error).__name__})"), call)

    def record(self, pending: Pending, occasion: Occasion, observe: Callable[[], Snapshot]) -> None:
        with self.trying(pending.case.steps[-1].call):
            self.log.write(Recorded(begun_of(pending, occasion), observe()))


def begun_of(pending: Pending, occasion: Occasion, compiler: str = "") -> Begun:
    return Begun(pending.case, facts_for(pending.device, compiler), *occasion)


def snapshot_of(pending: Pending, result: Any, error: Exception | None) -> Snapshot:
    last, operands = len(pending.case.steps) - 1, pending.operands
    if error is None:
        if pending.member is not None and result is not None:
            result = result[pending.member : pending.member + 1]
        return Snapshot(last, operands.describe(result), operands.changes())
    if _lacks_device(pending):
        raise Untraceable("for a device that is not there")
    if operands.size or pending.member is not None:
        raise Untraceable("that raised on large tensors")
    return Snapshot(last, raised(error), operands.changes())


def _lacks_device(pending: Pending) -> bool:
    """Whether the call names a device on which this build, or machine, can make no tensor."""
    if pending.device == "cpu" or not all(given.on_cpu for given in pending.operands.inputs):
        return False
    try:
        torch.empty(0, device=pending.device)
    except Exception:
        return True
    return False


def distinct(tensors: Any) -> list[Any]:
    found = list({id(tensor): tensor for tensor in tensors}.values())
    for tensor in found:
        require_plain(tensor)
    return found


def device_of(tensors: Sequence[Any], named: Sequence[Any] = ()) -> str:
    devices = {str(tensor.device) for tensor in tensors}
    devices.update(str(device) for device in named if isinstance(device, (str, torch.device)))
    others = {device.removesuffix(":0") for device in devices} - {"cpu"}
    if len(others) > 1:
        raise Untraceable("on two accelerators")
    return others.pop() if others else "cpu"


def operands_for(
    tensors: Sequence[Any],
    written: Sequence[Any],
    device: str,
    can_sample: bool,
    most: int = MOST_ELEMENTS,
) -> Operands:
    shape = _broadcast(tensors) if can_sample else None
    if shape and shape.numel() > most:
        if any(tensor.shape != shape for tensor in written):
            raise Untraceable("too large to follow")
        return Copied(tensors, written, device, shape)
    try:
        if device == "cpu":
            return InStorage(tensors, most)
    except Untraceable:
        if not can_sample:
            raise
    return Copied(tensors, written, device, most=most)


def case_of(operands: Operands, steps: Sequence[Step]) -> Case:
    return Case(
        tuple(operands.inputs), (*operands.views, *steps), dtype_name(torch.get_default_dtype())
    )


def _size_in(args: Sequence[Any]) -> tuple[slice, Any] | None:
    """Which of a factory's arguments give its size, and that size."""
    start = int(bool(args) and torch.is_tensor(args[0]))
    rest = args[start:]
    is_listed = bool(rest) and isinstance(rest[0], (list, tuple))
    sizes = rest[0] if is_listed else rest
    if not all(type(size) is int for size in sizes):
        return None
    return slice(start, start + 1 if is_listed else len(args)), torch.Size(sizes)


def _broadcast(tensors: Sequence[Any]) -> Any:
    """torch.broadcast_shapes would import sympy, which takes a second."""
    columns = [
        set(sizes) - {1}
        for sizes in zip_longest(*(tensor.shape[::-1] for tensor in tensors), fillvalue=1)
    ]
    if any(len(sizes) > 1 for sizes in columns):
        return None
    return torch.Size([max(sizes, default=1) for sizes in columns[::-1]])
