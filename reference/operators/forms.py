"""The ways to write a call of an operation. They follow from the schemas."""

from collections.abc import Iterator, Mapping, Sequence

from zerodim.reference.operators.op import Form, Op, Style
from zerodim.reference.operators.schemas import Operator
from zerodim.reference.signature import Overload, Takes

_ALSO_FUNCTIONAL = (
    *("celu_", "hardtanh_", "relu_", "selu_", "threshold_"),
    *("cosine_similarity", "pairwise_distance", "pdist", "prelu"),
)
"""torch.nn.functional has the binding of each under the same name."""


def forms_of(op: Op, operators: Mapping[str, Operator]) -> Iterator[Form]:
    """Those of its operator, and of the one that works in place."""
    assert op.operator
    for name in (op.operator.name, op.operator.in_place_name):
        operator, in_place = operators.get(name), name != op.operator.name
        if operator is None or "view" in operator.tags:
            continue
        if in_place and not operator.may_follow(op.operator):
            continue
        overloads = [own for own in operator.callable if _has_one_output(own, in_place)]
        if not in_place:
            overloads += [own for own in operator.mutating if own not in overloads]
        if overloads:
            of_lists = operators.get(operator.foreach_name)
            yield from spellings(op, operator, overloads, in_place, [of_lists] if of_lists else [])


def _has_one_output(overload: Overload, in_place: bool) -> bool:
    """Whether it writes one tensor at most: its first in place, or else its output."""
    return len(overload.written) <= 1 and all(
        Takes.TENSOR in output.takes and output.keyword_only != in_place
        for output in overload.written
    )


def spellings(
    op: Op,
    operator: Operator,
    overloads: Sequence[Overload],
    in_place: bool,
    of_lists: Sequence[Operator],
) -> Iterator[Form]:
    """Each overload, the operator as a whole, Python's functions, and the `_foreach_` forms."""
    name = operator.name
    for overload in overloads:
        yield Form(f"{operator.path}.{overload.name}", op, Style.ATEN, [overload], in_place)
    yield (packet := Form(operator.path, op, Style.ATEN, overloads, in_place))
    # Python calls these by way of its operators.
    bindings = () if name.endswith("__") else operator.bindings
    functions = {"function": f"torch.{name}"}
    if not op.handwritten:
        functions |= {"module": f"torch.{name.replace('_', '.', 1)}", "functional": f"F.{name}"}
    for binding, call in functions.items():
        if binding in bindings:
            yield Form(call, op, Style.FUNCTION, overloads, in_place)
    if name in _ALSO_FUNCTIONAL:
        yield Form(f"F.{name}", op, Style.FUNCTION, overloads, in_place)
    if "method" in bindings:
        own = [overload for overload in overloads if _is_method(overload)]
        yield Form(f".{name}()", op, Style.METHOD, own, in_place)
    for foreach in of_lists:
        if "function" in foreach.bindings:
            call = f"torch.{foreach.name}"
            yield Form(call, op, Style.FOREACH, foreach.overloads, in_place, member=packet)


def _is_method(overload: Overload) -> bool:
    first, *_ = overload.parameters
    has_output = any(parameter.is_output for parameter in overload.parameters)
    return first.name == "self" and Takes.TENSOR in first.takes and not has_output
