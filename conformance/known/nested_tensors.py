"""Defects of nested tensors."""

from zerodim.conformance.known.arguments import NUMPY_COMPLEX, PAD_THROUGH_DOUBLE
from zerodim.conformance.known.registry import HIGH, MEDIUM, OLDEST_OF_KINDS, Deviation, upstream
from zerodim.conformance.known.wrapped import Call, instead
from zerodim.reference.operations.padding import nested_padding, pad_value
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.semantics.wrapped import reduce_each, reduces_rows, rows_of, split
from zerodim.reference.tensor import Tensor, Value

_ON = ("jagged",)

PADDING_THROUGH_DOUBLE = Deviation(
    "nested-padding-through-double",
    "to_padded_tensor rounds an integer padding value to a double",
    "Its schema takes a float, so an int64 tensor that is padded with 2**60 + 1 holds 2**60.",
    "x = torch.tensor([1, 2, 3])  # input as strided rows cut at [2]\n"
    "torch.nested.to_padded_tensor(x, 2**60 + 1)",
    upstream(175866),
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)

# Its value is parsed as that of F.pad is.
for _deviation, _model in ((PADDING_THROUGH_DOUBLE, PAD_THROUGH_DOUBLE), (NUMPY_COMPLEX,) * 2):
    for _twin in [twin for rule, twin in _model.twins if rule is pad_value]:
        _deviation.swaps(nested_padding, _twin.applies)(_twin.function)

REDUCES_HOLES = Deviation(
    "jagged-reduces-its-holes",
    "A whole reduction of a jagged tensor with holes takes in what lies between its rows",
    "It reduces the buffer of values. The same reduction along the ragged dimension is refused.",
    "x = torch.tensor([8.0, 16.0, 32.0])  # input as jagged rows with holes cut at [2]\nx.sum()",
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _with_holes(call: Call) -> list[Tensor]:
    found = [tensor for tensor in call.tensors[:1] if call.origin_of(tensor).endswith("holes")]
    return found if Tag.REDUCTION in call.form.op.tags else []


@instead(REDUCES_HOLES, _with_holes)
def _whole_buffer(call: Call) -> Value:
    """The target puts a hole of ones after each row."""
    (tensor,), machine = _with_holes(call), call.machine
    rows = split(machine, tensor)
    if not rows or reduces_rows(call.form, call.args, call.kwargs, tensor):
        return call.run()
    length, *rest = tensor.shape
    width, elements = tensor.numel // length, []
    for row in rows:
        elements += [*memory.expected(machine, row), *[cast(machine, 1, tensor.dtype)] * width]
    buffer = memory.create(machine, tensor.dtype, (len(elements) // width, *rest), True, elements)
    return call.with_operand(machine, tensor, buffer).run()


PADS_FINITELY = Deviation(
    "jagged-extreme-pads-finitely",
    "The maximum of a jagged row of -inf is the lowest finite number, and so for the minimum",
    "The rows are padded with finfo's limit before they are reduced. argmax then points into the "
    "padding.",
    'x = torch.tensor([1.0, 2.0, -float("inf")])  # input as jagged rows cut at [2]\nx.amax(1)',
    severity=HIGH,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _seeks_an_extreme_of_rows(call: Call) -> bool:
    if not (call.op.endswith(("max", "min")) and _is_on_jagged(call)):
        return False
    nested = call.tensors[0]
    return nested.dtype.is_float and reduces_rows(call.form, call.args, call.kwargs, nested)


@instead(PADS_FINITELY, _seeks_an_extreme_of_rows)
def _with_finite_padding(call: Call) -> Value:
    machine, nested = call.machine, call.tensors[0]
    rows, dtype = split(machine, nested), nested.dtype
    longest = max(rows, key=lambda row: row.shape[0])
    padding = -dtype.form.largest if call.op.endswith("max") else dtype.form.largest

    def padded(row: Tensor) -> Tensor:
        elements = [*memory.expected(machine, row), *[padding] * (longest.numel - row.numel)]
        return memory.create(machine, dtype, longest.shape, True, elements)

    return reduce_each(*call, list(map(padded, rows)))


WHERE_BROADCASTS_FIRST = Deviation(
    "jagged-where-promotes-zero-dim",
    "where on jagged tensors lets a zero-dim tensor decide the dtype",
    "It broadcasts its operands first, so a float64 zero-dim tensor makes a float16 result "
    "float64. Dense tensors keep float16, and so do the other operations on jagged ones.",
    "x = torch.ones(4, 2, dtype=torch.float16)  # input as jagged rows cut at [2]\n"
    "torch.where(x > 1, x, torch.tensor(2.5, dtype=torch.float64))",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)
SQUEEZES = Deviation(
    "jagged-squeezes-one-element",
    "A dense operand of one element is promoted as a zero-dim one beside a jagged tensor",
    "Its dimensions are squeezed away, so an int16 tensor of shape (1,) no longer widens int8.",
    "x = torch.ones(3, 2, dtype=torch.int8)  # input as jagged rows cut at [2]\n"
    "x + torch.tensor([3], dtype=torch.int16)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


def _is_on_jagged(call: Call) -> bool:
    return any(call.origin_of(tensor).startswith("jagged") for tensor in call.tensors)


def _with_one_element_as(call: Call, shape: Shape) -> Value:
    def reshaped(tensor: Tensor) -> Tensor:
        is_single = tensor.numel == 1 and not rows_of(call.machine, tensor)
        return tensor.restride(shape, shape) if is_single else tensor

    machine, caller, form, args, kwargs = call.with_operands(call.machine, reshaped)
    return caller(form, machine, args, kwargs)


@instead(WHERE_BROADCASTS_FIRST, lambda call: call.op == "where" and _is_on_jagged(call))
def _with_a_dimension(call: Call) -> Value:
    return _with_one_element_as(call, (1,))


@instead(SQUEEZES, lambda call: call.op != "where" and call.tensors[1:] and _is_on_jagged(call))
def _without_dimensions(call: Call) -> Value:
    return _with_one_element_as(call, ())


SUM_STAYS_NARROW = Deviation(
    "nested-sum-keeps-its-dtype",
    "sum of a strided nested tensor of small integers stays in their dtype",
    "A dense sum is counted in int64, and this one wraps.",
    "x = torch.tensor([[200, 100]], dtype=torch.uint8)  # input as strided rows cut at []\n"
    "x.sum(-1, keepdim=True)",
    severity=MEDIUM,
    targets=_ON,
    tried_from=OLDEST_OF_KINDS,
)


@instead(
    SUM_STAYS_NARROW,
    lambda call: call.op == "sum" and call.origin_of(call.tensors[0]) == "strided rows",
)
def _in_own_dtype(call: Call) -> Value:
    return call._replace(kwargs={"dtype": call.tensors[0].dtype, **call.kwargs}).run()
