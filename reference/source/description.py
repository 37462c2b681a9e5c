"""The reference's values and decisions in words."""

import math
from collections.abc import Sequence

from zerodim.reference.allowed import Both, Element, Loose, alternatives
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Machine
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.layout import Shape, unravel
from zerodim.reference.tensor import Size, Tensor, Value, is_list_or_tuple

SHOWN = 24
"""The most elements that a description lists."""
NOT_PREDICTED = "whose value no formula gives: it only has to agree with plainer calls"


def describe(machine: Machine, value: Value) -> str:
    if type(value) is Tensor:
        elements = memory.expected(machine, value, leading_offsets(value))
        if any(map(_is_only_witnessed, elements)):
            return f"{tensor_text(value.dtype.name, value.shape, None)}, {NOT_PREDICTED}"
        return tensor_text(value.dtype.name, value.shape, list(map(_predicted, elements)))
    if isinstance(value, Loose) and _is_only_witnessed(value):
        return f"a number, {NOT_PREDICTED}"
    if is_list_or_tuple(value):
        return sequence_text(type(value), [describe(machine, part) for part in value[: SHOWN + 1]])
    return f"torch.Size({list(value)})" if type(value) is Size else repr(value)


def _predicted(element: Element) -> Element:
    """Without the witness that it must also agree with."""
    return (
        element.first
        if isinstance(element, Both) and _is_only_witnessed(element.second)
        else element
    )


def _is_only_witnessed(element: Element) -> bool:
    """What PyTorch gave for another call is not known to be right."""
    if isinstance(element, Both):
        return _is_only_witnessed(element.first)
    return any(isinstance(option, Witnessed) for option in alternatives(element))


def leading_offsets(tensor: Tensor) -> list[int]:
    places = (unravel(position, tensor.shape) for position in range(min(tensor.numel, SHOWN)))
    return [tensor.offset + sum(map(int.__mul__, place, tensor.strides)) for place in places]


def sequence_text(kind: type, parts: list[str]) -> str:
    text = ", ".join([*parts[:SHOWN], "..."] if len(parts) > SHOWN else parts)
    return f"[{text}]" if kind is list else f"({text},)" if len(parts) == 1 else f"({text})"


def tensor_text(dtype: str, shape: Shape, elements: Sequence[object] | None) -> str:
    """`elements` are the leading ones, or None where the values cannot be seen."""
    if elements is None:
        return f"{dtype} tensor of shape {shape}"
    texts = [repr(element) for element in elements]
    count = math.prod(shape)
    if count > SHOWN or not count:
        listed = ", ".join([*texts[:6], "..."]) if count else ""
        return f"tensor([{listed}], shape={shape}, dtype={dtype})"
    for size in reversed(shape):
        texts = [f"[{', '.join(texts[at : at + size])}]" for at in range(0, len(texts), size)]
    return f"tensor({texts[0]}, dtype={dtype})"
