"""The one binder: it finds the overload that a call means, and the parameter of each argument."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from zerodim.reference.case import NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.numeric.dtypes import NUMBERS, Number
from zerodim.reference.operators.op import Form, Op, Style
from zerodim.reference.operators.schemas import Operator
from zerodim.reference.signature import Overload, Parameter, Takes
from zerodim.reference.tensor import Tensor, Value, flattened, is_list_or_tuple, tensors_among

NO_OVERLOAD = "with arguments that fit none of its overloads"

Given = TypeVar("Given")
Fits = Callable[[Parameter, Value], bool]


class BoundCall(NamedTuple):
    op: Op
    overload: Overload
    arguments: Mapping[str, Value]
    """By parameter, in the overload's order. A variadic parameter has a tuple."""
    style: Style = Style.ATEN
    shown: int | None = None
    """If set, the call stands for what it leaves in this one of `every_tensor`."""

    def with_arguments(self, /, **changed: Value) -> "BoundCall":
        return self._replace(arguments={**self.arguments, **changed})

    @property
    def operator(self) -> Operator:
        assert self.op.operator, "a handwritten operation has no one operator"
        return self.op.operator

    @property
    def path(self) -> str:
        """How a step calls this very overload. A function of Python has only one."""
        name = self.operator.name
        return name if name.startswith("F.") else f"{self.operator.path}.{self.overload.name}"

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.arguments.items() if type(value) is Tensor}

    @property
    def every_tensor(self) -> list[Tensor]:
        """With those in lists."""
        return tensors_among(flattened(self.arguments.values()))

    @property
    def written(self) -> dict[int, Tensor]:
        """By their places in `every_tensor`."""
        marks = (
            (self.overload.by_name[name].is_written, tensor)
            for name, value in self.arguments.items()
            for tensor in tensors_among(flattened([value]))
        )
        return {at: tensor for at, (is_written, tensor) in enumerate(marks) if is_written}

    @property
    def leading(self) -> list[str]:
        """The tensors that have the result's shape: the first that is read, and those written."""
        written = [own.name for own in self.overload.written if own.name in self.tensors]
        return [*written, *[name for name in self.tensors if name not in written][:1]]

    def integer(self, name: str, default: int) -> int:
        value = self.arguments.get(name, default)
        assert isinstance(value, int), "the schema says so"
        return value

    def numbers(self, row: Sequence[Number]) -> list[Number]:
        """The numbers among the `operands`."""
        return [value for value in self.operands(row).values() if isinstance(value, NUMBERS)]

    def operands(self, row: Sequence[Number]) -> dict[str, Value]:
        """The arguments, with one element in place of each tensor."""
        return {**self.arguments, **dict(zip(self.tensors, row, strict=True))}


def bind(form: Form, args: Sequence[Value], kwargs: Mapping[str, Value]) -> BoundCall:
    """Raises NotModelled, with words that follow the name of the call.

    A handwritten operation has one list of parameters, so the arguments' types play no part.
    """
    model = form.model
    if model is None:
        return bind_to_schema(form, args, kwargs)
    args, kwargs = by_position(form, args, kwargs)
    if form.style is Style.FOREACH:
        args, kwargs = with_value_named(args, kwargs)
    if call := first_fit(form.op, [model.signature], args, kwargs, lambda *_: True):
        return call
    misfit = _receivers(model.signature, len(args), tuple(kwargs), Style.ATEN)
    raise NotModelled(f"with these arguments ({misfit})")


def bind_to_schema(form: Form, args: Sequence[Value], kwargs: Mapping[str, Value]) -> BoundCall:
    """As PyTorch does, it converts an argument only if no overload takes all as they are."""
    for fits in _TESTS[form.style]:
        if call := first_fit(form.op, form.overloads, args, kwargs, fits, form.style):
            return call
    raise NotModelled(NO_OVERLOAD)


def fits_exactly(parameter: Parameter, value: Value) -> bool:
    return any(kind.holds(value) for kind in parameter.takes)


def first_fit(
    op: Op,
    overloads: Iterable[Overload],
    args: Sequence[Value],
    kwargs: Mapping[str, Value],
    fits: Fits = fits_exactly,
    style: Style = Style.ATEN,
) -> BoundCall | None:
    values, keywords = [*args, *kwargs.values()], tuple(kwargs)
    for overload in overloads:
        receivers = _receivers(overload, len(args), keywords, style)
        if isinstance(receivers, str) or not all(map(fits, receivers, values)):
            continue
        given: dict[str, Value] = {}
        variadic: list[Value] = []
        for parameter, value in zip(receivers, values, strict=True):
            if parameter.is_variadic:
                variadic.append(value)
            given[parameter.name] = tuple(variadic) if parameter.is_variadic else value
        arguments = {name: given[name] for name in overload.by_name if name in given}
        return BoundCall(op, overload, arguments, style)
    return None


@cache
def _receivers(
    overload: Overload, count: int, keywords: tuple[str, ...], style: Style
) -> list[Parameter] | str:
    """The parameter that each argument goes to, or what is amiss."""
    receivers = overload.positional[:count]
    while len(receivers) < count:
        if not (receivers and receivers[-1].is_variadic):
            return "too many positional arguments"
        receivers.append(receivers[-1])
    named = keywords_of(overload, style)
    for keyword in keywords:
        if keyword not in named:
            return f"it has no `{keyword}`"
        if named[keyword] in receivers:
            return f"`{keyword}` is given twice"
        receivers.append(named[keyword])
    for parameter in overload.parameters:
        if not parameter.has_default and parameter not in receivers:
            return f"`{parameter.name}` is missing"
    return receivers


@cache
def keywords_of(overload: Overload, style: Style) -> dict[str, Parameter]:
    """Python's functions say `input` where a schema says `self`."""
    own_word = "input" if style in (Style.FUNCTION, Style.METHOD) else "self"
    return {
        own_word if parameter.name == "self" else parameter.name: parameter
        for parameter in overload.parameters
        if not parameter.is_variadic
    }


def stands_for_a_number(value: Value) -> bool:
    return type(value) is NumpyScalar or (type(value) is Tensor and not value.shape)


def _converts(parameter: Parameter, value: Value) -> bool:
    if parameter.takes & {Takes.SCALAR, Takes.FLOAT} and stands_for_a_number(value):
        return True
    if Takes.INTS in parameter.takes and parameter.name == "dim" and type(value) is int:
        return True
    return fits_exactly(parameter, value)


def _converts_in_lists(parameter: Parameter, value: Value) -> bool:
    if Takes.SCALARS in parameter.takes and is_list_or_tuple(value):
        are_scalars = all(Takes.SCALAR.holds(item) or stands_for_a_number(item) for item in value)
        return are_scalars and not (value and Takes.TENSORS.holds(value))
    return _converts(parameter, value)


_TESTS: dict[Style, tuple[Fits, ...]] = {
    Style.ATEN: (fits_exactly,),
    Style.FUNCTION: (fits_exactly, _converts),
    Style.METHOD: (fits_exactly, _converts),
    Style.FOREACH: (fits_exactly, _converts_in_lists),
}


def overloads_with(form: Form, keywords: Iterable[str]) -> list[Overload]:
    """Those that have all the keywords. Python adds requires_grad to the schemas."""
    wanted = set(keywords) - {"requires_grad"}
    return [own for own in form.overloads if wanted <= keywords_of(own, form.style).keys()]


def by_position(
    form: Form, args: Sequence[Given], kwargs: Mapping[str, Given]
) -> tuple[list[Given], dict[str, Given]]:
    """A handwritten function need not have PyTorch's names for its leading arguments."""
    args, kwargs, model = list(args), dict(kwargs), form.model
    if model is None:
        return args, kwargs
    own = frozenset() if form.style is Style.FOREACH else model.signature.keywords
    if kwargs.keys() <= own:
        return args, kwargs
    for overload in overloads_with(form, kwargs)[:1]:
        for keyword in list(keywords_of(overload, form.style))[
            len(args) : len(overload.positional)
        ]:
            if keyword not in kwargs or kwargs.keys() <= own:
                break
            args.append(kwargs.pop(keyword))
    return args, kwargs


def with_value_named(
    row: list[Value], kwargs: dict[str, Value]
) -> tuple[list[Value], dict[str, Value]]:
    """addcmul and addcdiv take their scalar by name, and their _foreach_ forms by position."""
    return (row[:3], {**kwargs, "value": row[3]}) if len(row) == 4 else (row, kwargs)
