"""Wrapped tensors: subclasses, and distributed, sparse and nested tensors."""

from collections.abc import Callable

from zerodim.reference.case import TensorInput, Wrapping, references, window_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.operators.binding import bind
from zerodim.reference.operators.op import Form
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import agreement, rule
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor, Value, flattened

Caller = Callable[[Form, Machine, list[Value], dict[str, Value]], Value]

PADS_ROWS = "to_padded_tensor"
_BY_ELEMENT = frozenset(
    {
        *("fill_", "fill", "zero_", "copy_", "masked_fill", "masked_fill_", "where"),
        *("full_like", "zeros_like", "ones_like", "to", "clone", "contiguous", "detach", "random"),
        *(
            "item",
            "int",
            "float",
            "complex",
            "bool",
            "_foreach_zero_",
            "dtype",
            "device",
            PADS_ROWS,
        ),
    }
)
"""With the pointwise operations, those that need not know where a row ends."""


@rule(
    "wrapped.as-dense",
    "A wrapped tensor means its dense tensor, and a call on it gives what the call on that gives. "
    "The dense tensor of a nested one is its rows, joined.",
    agreement("Each kind is offered as a torch.Tensor, for code that was written for dense ones."),
)
def as_dense(
    machine: Machine, call: Caller, form: Form, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    before = _layouts(machine)
    tensors = [part for part in flattened([*args, *kwargs.values()]) if type(part) is Tensor]
    nested = [tensor for tensor in tensors if rows_of(machine, tensor)]
    if nested:
        _require_rows_to_match(machine, nested, tensors)
        if not _ignores_rows(form, args, kwargs, len(nested[0].shape)):
            raise NotModelled(f"{form.op.name} across the rows of a nested tensor")
    result = call(form, machine, args, kwargs)
    plain = {tensor.storage for tensor in tensors if tensor not in nested}
    if nested and type(result) is Tensor and result.shape and result.storage in plain:
        raise NotModelled("a dense output for the rows of a nested tensor")
    if _layouts(machine) != before:
        raise NotModelled("resizing or transposing a wrapped input in place")
    return result


def _layouts(machine: Machine) -> list[object]:
    inputs = wrapped_inputs(machine)
    return [(window_of(tensor), memory.capacity(machine, tensor)) for tensor, _ in inputs]


def wrapped_inputs(machine: Machine) -> list[tuple[Tensor, Wrapping]]:
    inputs = enumerate(machine.wrapped.inputs if machine.wrapped else ())
    return [
        (machine.tensor(at), given.wrapping)
        for at, given in inputs
        if type(given) is TensorInput and given.wrapping
    ]


def rows_of(machine: Machine, tensor: Tensor) -> Wrapping | None:
    """Its wrapping, if it is nested. A result has the rows of its nested operand."""
    case, rows = machine.wrapped, dict[int, Wrapping]()
    if case is None or not tensor.shape:
        return None
    for at, given in enumerate(case.inputs):
        if type(given) is TensorInput and given.wrapping and given.wrapping.cuts is not None:
            rows[at] = given.wrapping
    for at, step in zip(range(len(case.inputs), len(machine.variables)), case.steps, strict=False):
        result, nested = machine.variables[at], [own for own in references(step) if own in rows]
        is_whole = type(result) is Tensor and not result.shape
        if nested and not is_whole and machine.forms[step.call].op.name != PADS_ROWS:
            rows[at] = rows[nested[0]]
    return next(
        (own for at, own in rows.items() if tensor in flattened([machine.variables[at]])), None
    )


def _require_rows_to_match(machine: Machine, nested: list[Tensor], tensors: list[Tensor]) -> None:
    rows = {(rows_of(machine, tensor), tensor.shape[0], len(tensor.shape)) for tensor in nested}
    if len(rows) > 1:
        raise NotModelled("nested operands with different rows")
    if any(len(tensor.shape) >= len(nested[0].shape) for tensor in tensors if tensor not in nested):
        raise NotModelled("a dense operand that reaches across the rows of a nested one")


def _ignores_rows(form: Form, args: list[Value], kwargs: dict[str, Value], rank: int) -> bool:
    """Counted from the end, a dimension within the rows has the same number in both tensors."""
    if "memory_format" in kwargs:
        return False
    if Tag.REDUCTION not in form.op.tags:
        return Tag.POINTWISE in form.op.tags or form.op.name in _BY_ELEMENT
    given = bind(form, args, kwargs).arguments
    if dims := [dim for dim in flattened([given.get("dim")]) if dim is not None]:
        return all(type(dim) is int and -rank < dim < 0 for dim in dims)
    return not given.get("keepdim") and (rank > 1 or form.op.name not in ("sort", "topk"))
