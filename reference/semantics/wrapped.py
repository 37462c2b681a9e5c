"""Wrapped tensors: subclasses, and distributed, sparse and nested tensors."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from zerodim.reference.case import Step, TensorInput, Wrapping, leaves_of, references, window_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Machine
from zerodim.reference.operators.binding import bind
from zerodim.reference.operators.op import Form
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import agreement, rule
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor, Value, flattened, is_list_or_tuple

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
ROW_REDUCTIONS = (
    *("sum", "mean", "prod", "any", "all"),
    *("amax", "amin", "max", "min", "argmax", "argmin"),
)


@rule(
    "wrapped.as-dense",
    "A wrapped tensor means its dense tensor, and a call on it gives what the call on that gives. "
    "The dense tensor of a nested one is its rows, joined. A reduction along the ragged dimension "
    "is made on each row, and the results are stacked.",
    agreement("Each kind is offered as a torch.Tensor, for code that was written for dense ones."),
)
def as_dense(
    machine: Machine, call: Caller, form: Form, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    before = _layouts(machine)
    tensors = [part for part in flattened([*args, *kwargs.values()]) if type(part) is Tensor]
    nested = [tensor for tensor in tensors if rows_of(machine, tensor)]
    if nested and reduces_rows(form, args, kwargs, nested[0]):
        return reduce_each(machine, call, form, args, kwargs, _jagged_rows(machine, tensors))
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


def reduces_rows(
    form: Form, args: Sequence[Value], kwargs: Mapping[str, Value], nested: Tensor
) -> bool:
    dims = flattened([kwargs["dim"]] if "dim" in kwargs else args[1:2])
    return _is_ragged(form, list(dims), nested)


def _is_ragged(form: Form, dims: Sequence[object], nested: Tensor) -> bool:
    """Whether it is a reduction along the ragged dimension alone."""
    is_one_int = [type(dim) for dim in dims] == [int]
    return form.op.name in ROW_REDUCTIONS and is_one_int and dims[0] in (1, -len(nested.shape))


def split(machine: Machine, tensor: Tensor) -> list[Tensor]:
    """Into its rows. A tensor that is not nested has none."""
    wrapping = rows_of(machine, tensor)
    if wrapping is None:
        return []
    (length, *rest), strides = tensor.shape, tensor.strides
    bounds = [min(bound, length) for bound in (0, *(wrapping.cuts or ()), length)]
    return [
        tensor.restride((end - start, *rest), strides, tensor.offset + start * strides[0])
        for start, end in pairwise(bounds)
    ]


def _jagged_rows(machine: Machine, tensors: list[Tensor]) -> list[Tensor]:
    wrapping = rows_of(machine, tensors[0])
    # In the strided layout the result is nested again.
    if tensors[1:] or not wrapping or wrapping.name == "strided rows":
        raise NotModelled("this reduction across the rows of a nested tensor")
    return split(machine, tensors[0])


def reduce_each(
    machine: Machine,
    call: Caller,
    form: Form,
    args: list[Value],
    kwargs: dict[str, Value],
    rows: list[Tensor],
) -> Value:
    if form.op.name not in ("sum", "mean", "prod", "any", "all") and not all(
        row.shape[0] for row in rows
    ):
        raise NotModelled("the greatest or least element of an empty row")

    def reduced(row: Tensor) -> Value:
        def of_the_row(value: Value) -> Value:
            return row if type(value) is Tensor else value

        own, named = [*map(of_the_row, args)], {key: of_the_row(kwargs[key]) for key in kwargs}
        if "dim" in named:
            named["dim"] = [0] if is_list_or_tuple(named["dim"]) else 0
        else:
            own[1] = [0] if is_list_or_tuple(own[1]) else 0
        return call(form, machine, own, named)

    def stacked(results: Sequence[Value]) -> Tensor:
        parts = [part for part in results if type(part) is Tensor]
        elements = [element for part in parts for element in memory.expected(machine, part)]
        return memory.create(machine, parts[0].dtype, (len(rows), *parts[0].shape), True, elements)

    results = list(map(reduced, rows))
    if type(results[0]) is Tensor:
        return stacked(results)
    values_and_indices = list(flattened(results))
    return stacked(values_and_indices[::2]), stacked(values_and_indices[1::2])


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
        if nested and _keeps_rows(machine, step, machine.variables[nested[0]], result):
            rows[at] = rows[nested[0]]
    return next(
        (own for at, own in rows.items() if tensor in flattened([machine.variables[at]])), None
    )


def _keeps_rows(machine: Machine, step: Step, operand: Value, result: Value) -> bool:
    form = machine.forms[step.call]
    if form.op.name == PADS_ROWS or (type(result) is Tensor and not result.shape):
        return False
    dims = leaves_of(dict(step.kwargs).get("dim", step.args[1:2]))
    return type(operand) is not Tensor or not _is_ragged(form, dims, operand)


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
