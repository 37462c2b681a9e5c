"""Whether a call that a person wrote makes sense, to PyTorch and to the oracle."""

import math
from collections.abc import Mapping

from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import NUMBERS, DType
from zerodim.reference.operators import lists
from zerodim.reference.operators.binding import (
    NO_OVERLOAD,
    BoundCall,
    bind,
    bind_to_schema,
    by_position,
    first_fit,
    fits_exactly,
    keywords_of,
    overloads_with,
)
from zerodim.reference.operators.op import Form, Style
from zerodim.reference.semantics.arguments import integers
from zerodim.reference.semantics.layout import MAX_ELEMENTS
from zerodim.reference.signature import Overload, Parameter, Takes
from zerodim.reference.tensor import Tensor, Value, flattened

_JUDGED = frozenset({Takes.SCALAR, Takes.INTS})
"""A handwritten function reads these for itself, and refuses what is none."""


def check(form: Form, args: list[Value], kwargs: dict[str, Value]) -> None:
    """Raises NotModelled, with words that follow the name of the call."""
    if form.style is Style.METHOD and type(args[0]) is not Tensor:
        raise NotModelled("on other than a tensor")
    if form.model:
        _check_handwritten(form, form.model.signature, args, kwargs)
    elif not form.overloads:
        raise NotModelled("is no operator of this build of PyTorch")
    elif _extent(bind(form, args, kwargs)) > MAX_ELEMENTS:
        raise NotModelled(f"with a size or a count of more than the limit of {MAX_ELEMENTS}")


def _extent(call: BoundCall) -> float:
    """Roughly how much memory or time the arguments ask for."""
    counts = [0.0]
    for name, value in call.arguments.items():
        is_sized = call.overload.by_name[name].takes & {Takes.INT, Takes.INTS}
        if isinstance(value, int | float) and (is_sized or name == "n"):
            counts.append(value)
        elif is_sized and Takes.INTS.holds(value):
            counts.append(math.prod(filter(None, integers(value))))
    return max(map(abs, counts))


def has_keyword(form: Form, name: str) -> bool:
    if name == "out" and (form.in_place or not form.call.startswith(("torch.", "F."))):
        return False
    if form.model and not form.overloads:
        return name in form.model.signature.keywords
    own = form.model.signature.by_name.get(name) if form.model else None
    if own and name == "out" and Takes.TENSORS in own.takes and form.style is Style.FUNCTION:
        # Python gathers several outputs under this name, which no schema has.
        return True
    return bool(overloads_with(form, [name]))


def _check_handwritten(
    form: Form, signature: Overload, args: list[Value], kwargs: dict[str, Value]
) -> None:
    for name in kwargs:
        if not has_keyword(form, name):
            is_method_with_out = name == "out" and form.call.startswith(".")
            hint = f" (call torch{form.call[:-2]})" if is_method_with_out else ""
            raise NotModelled(f"with `{name}`, which is no keyword that it takes here{hint}")
    if form.style in (Style.ATEN, Style.FOREACH):
        bind_to_schema(form, args, kwargs)
    elif form.overloads:
        _check_keywords(form, signature, args, kwargs)
        _check_output(form, args, kwargs)
    if form.style is not Style.FOREACH:
        _check_types(bind(form, args, kwargs))
        return
    args, kwargs = by_position(form, args, kwargs)
    for row in lists.rows_of(args):
        _check_types(bind(form, row, kwargs))


def _check_keywords(
    form: Form, signature: Overload, args: list[Value], kwargs: Mapping[str, Value]
) -> None:
    """A keyword chooses among overloads that the function's own parameters merge."""
    choosing = kwargs.keys() - by_position(form, args, kwargs)[1].keys()
    if "out" not in kwargs:
        choosing |= kwargs.keys() & {parameter.name for parameter in signature.positional}
    if choosing and not any(
        all(_could_take(keywords_of(overload, form.style)[name], kwargs[name]) for name in choosing)
        for overload in overloads_with(form, kwargs)
    ):
        raise NotModelled(NO_OVERLOAD)


def _check_output(form: Form, args: list[Value], kwargs: Mapping[str, Value]) -> None:
    """Python lacks the `out=` of some overloads, such as remainder's with the number first."""
    # The model of bucketize has its own rule for this.
    if type(kwargs.get("out")) is not Tensor or form.op.name == "bucketize":
        return
    others = {name: value for name, value in kwargs.items() if name != "out"}
    call = first_fit(form.op, form.overloads, args, others, style=form.style)
    if call and _needs(call.overload) not in map(_needs, overloads_with(form, ["out"])):
        raise NotModelled("with `out=`, which PyTorch refuses beside these arguments")


def _needs(overload: Overload) -> tuple[int, bool]:
    """How many arguments, and whether the first is a tensor."""
    needed = [own for own in overload.parameters if not (own.has_default or own.is_output)]
    return len(needed), bool(needed) and Takes.TENSOR in needed[0].takes


def _could_take(parameter: Parameter, value: Value) -> bool:
    if type(value) is Tensor:
        return not value.shape or Takes.TENSOR in parameter.takes
    if isinstance(value, NUMBERS):
        return parameter.takes != {Takes.TENSOR}
    return type(value) is not DType or Takes.DTYPE in parameter.takes


def _check_types(call: BoundCall) -> None:
    for parameter in call.overload.parameters:
        name = parameter.name
        if name in call.arguments:
            given = [call.arguments[name]]
            values = flattened(given) if parameter.is_variadic else given
            if not (parameter.takes & _JUDGED or all(fits_exactly(parameter, x) for x in values)):
                raise NotModelled(f"with this value for `{name}`")
        elif (
            parameter.is_variadic and Takes.INTS in parameter.takes and "size" not in call.arguments
        ):
            raise NotModelled(f"without its {name}")
