"""The ways to write a call of a lawful operator, each read back as a call of one overload."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from zerodim.reference import lists
from zerodim.reference.case import NumpyScalar
from zerodim.reference.errors import NotModelled
from zerodim.reference.forms import Form, Operation, Style
from zerodim.reference.laws import pointwise, untagged, whole
from zerodim.reference.laws.catalogue import Kind, Operator, can_be_called, written
from zerodim.reference.laws.witnesses import Call, no_opinion
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import STANDARD
from zerodim.reference.rules import Latitude, agreement, observed, rule
from zerodim.reference.schemas import Overload, Parameter
from zerodim.reference.semantics import gradients, support
from zerodim.reference.semantics.devices import step_is_on_cpu
from zerodim.reference.semantics.layout import MAX_ELEMENTS
from zerodim.reference.semantics.results import may_have_written
from zerodim.reference.semantics.scalars import as_scalar
from zerodim.reference.signature import Output, Takes
from zerodim.reference.tensor import Tensor, Value

FAMILY = "lawful"

BY_DEVICE = Latitude(
    "law.by-device",
    "On a device, a private or backward operator that is neither pointwise nor a reduction may "
    "refuse what the CPU takes. Nothing is specified for packed sequences, "
    "choose_qparams_optimized and log_sigmoid_forward.",
    observed(
        "No document says which arguments such an operator takes, and the CPU's kernels check too "
        "few. The others keep a tensor on the CPU, or have a buffer only there."
    ),
)
_PARTLY_ON_THE_CPU = ("_pack_padded_sequence", "choose_qparams_optimized", "log_sigmoid_forward")

_WRAPPERS = {
    f"F.{name}"
    for name in ("relu", "relu6", "elu", "celu", "selu", "silu", "mish", "hardsigmoid", "hardswish")
}
"""Python functions that only add `inplace` to an operator's own arguments."""
_SYNONYMS = {"log_softmax": "F.log_softmax", "log_sigmoid": "F.logsigmoid"}


@rule(
    "law.lawful",
    "An operator that the reference does not model is held to its witnesses: plainer calls of the "
    "same operator, which eager CPU answers in a process of its own.",
    agreement("The calls must agree, whatever the right value is."),
)
def lawful(machine: Machine, call: Call, output: Output) -> Value:
    if not _is_plain(machine, [*call.arguments.values(), output.tensor]):
        raise no_opinion(machine)
    operator = call.operator
    for tensor in call.tensors.values():
        support.require(machine, tensor.dtype, STANDARD)
    if not step_is_on_cpu(machine):
        _allow_for_the_device(machine, call)
    is_pointwise = operator.kind is Kind.POINTWISE or (
        not operator.is_aten and untagged.acts_by_element(machine, call)
    )
    law = pointwise.by_element if is_pointwise and call.tensors else whole.as_a_whole
    return law(machine, call, output)


def _allow_for_the_device(machine: Machine, call: Call) -> None:
    name = call.operator.name
    if "batch_sizes" in call.tensors or name in _PARTLY_ON_THE_CPU:
        machine.apply(BY_DEVICE)
        raise no_opinion(machine)
    is_internal = name.startswith("_") or "backward" in name
    if is_internal and call.operator.kind is Kind.OTHER and machine.takes(BY_DEVICE):
        raise Refusal(BY_DEVICE, Cause.ANY, "this device's kernel asks more of its arguments")


def _operands(machine: Machine, *operands: Value) -> Value:
    """Its signature stands for those of all overloads."""
    raise NotModelled("an operator that this build of PyTorch does not have")


def operation_named(name: str) -> Operation:
    return Operation(name, FAMILY, lawful, _operands, True)


@dataclass
class LawfulForm(Form):
    def by_position(
        self, args: list[Value], kwargs: dict[str, Value]
    ) -> tuple[list[Value], dict[str, Value]]:
        return args, kwargs

    def bind(self, args: list[Value], kwargs: dict[str, Value]) -> list[tuple[str, Value]]:
        given = [*args, *(value for name, value in kwargs.items() if name != "out")]
        return [("operands", value) for value in given]

    def check(self, args: list[Value], kwargs: dict[str, Value]) -> None:
        if not self.overloads:
            raise NotModelled("is no operator of this build of PyTorch")
        if self.style is Style.METHOD and type(args[0]) is not Tensor:
            raise NotModelled("on other than a tensor")
        if self.style is Style.FOREACH:
            args, kwargs = lists.as_taken(self.overloads, args, kwargs, lambda _: 1) or (
                args,
                kwargs,
            )
        if self.call in _WRAPPERS:
            kwargs = {name: each for name, each in kwargs.items() if name != "inplace"}
        found = bound(self.style, self.overloads, args, kwargs)
        if not found:
            raise NotModelled("with arguments that fit none of its overloads")
        if _extent(*found) > MAX_ELEMENTS:
            raise NotModelled(f"with a size or a count of more than the limit of {MAX_ELEMENTS}")


def _extent(overload: Overload, given: Mapping[str, Value]) -> float:
    """Roughly how much memory or time the arguments ask for."""
    counts = [given["n"] if type(given.get("n")) in (int, float) else 0]
    for each in overload.parameters:
        if each.takes & {Takes.INT, Takes.INTS} and given.get(each.name) is not None:
            sizes = given[each.name]
            counts.append(sizes if type(sizes) is int else math.prod(filter(None, sizes)))
    return float(min(max(map(abs, counts)), 2 * MAX_ELEMENTS))


def unknown_form(call: str, name: str) -> Form:
    """For a user's operator, until the build says what it takes."""
    return LawfulForm(call, operation_named(name), lambda machine, *_, **__: _operands(machine))


def bound(
    style: Style, overloads: Sequence[Overload], args: Sequence[Value], kwargs: Mapping[str, Value]
) -> tuple[Overload, dict[str, Value]] | None:
    """The overload that PyTorch picks, and the arguments under its names."""
    is_exact = style in (Style.ATEN, Style.FOREACH)
    for converts in (False,) if is_exact else (False, True):
        for overload in overloads:
            parameters, positional = overload.parameters, overload.positional
            given = {each.name: value for each, value in zip(positional, args, strict=False)}
            names = {_keyword(each, style): each.name for each in parameters}
            if len(given) < len(args) or any(names.get(key) in (None, *given) for key in kwargs):
                continue
            given |= {names[key]: value for key, value in kwargs.items()}
            if all(
                _fits(each, given[each.name], converts) if each.name in given else each.has_default
                for each in parameters
            ):
                return overload, {
                    each.name: given[each.name] for each in parameters if each.name in given
                }
    return None


def _keyword(parameter: Parameter, style: Style) -> str:
    if style is Style.ATEN:
        return parameter.name
    return "input" if parameter.name == "self" else parameter.name


def _fits(parameter: Parameter, value: Value, converts: bool) -> bool:
    """Python's functions convert: a zero-dim tensor or a NumPy scalar can stand for a number."""
    is_scalar = type(value) is NumpyScalar or (type(value) is Tensor and not value.shape)
    if converts and Takes.SCALAR in parameter.takes and is_scalar:
        return True
    if converts and Takes.INTS in parameter.takes and (parameter.name, type(value)) == ("dim", int):
        return True
    return any(kind.holds(value) for kind in parameter.takes)


def _applied(
    operator: Operator,
    style: Style,
    overloads: Sequence[Overload],
    machine: Machine,
    /,
    *args: Value,
    **kwargs: Value,
) -> Value:
    found = bound(style, overloads, args, kwargs)
    if found is None:
        raise NotModelled(f"{operator.name} with arguments that fit none of its overloads")
    overload, given = found
    output = Output()
    for each in overload.parameters:
        value = given.get(each.name)
        if each.is_written:
            output = Output(value, in_place=not each.keyword_only)
            if each.keyword_only:
                del given[each.name]
        elif Takes.SCALAR in each.takes and value is not None:
            given[each.name] = as_scalar(machine, value)
        elif Takes.INTS in each.takes and type(value) is int:
            given[each.name] = [value]
    positional = [given.pop(each.name) for each in overload.positional[: len(args)]]
    plain = bound(Style.ATEN, operator.functional, positional, given)
    if plain is None or machine.refusals:
        may_have_written(machine, output)
        machine.refusals.clear()
        raise no_opinion(machine)
    try:
        result = lawful(machine, Call(operator, *plain, style), output)
    except Refusal:
        may_have_written(machine, output)
        raise
    return result if style is Style.ATEN else _as_tuples(result)


def _as_tuples(result: Value) -> Value:
    return tuple(map(_as_tuples, result)) if type(result) in (list, tuple) else result


def _is_plain(machine: Machine, values: Sequence[Value]) -> bool:
    """Whether a witness can be given these."""
    flat = (part for each in values for part in (each if type(each) in (list, tuple) else [each]))
    tensors = [each for each in flat if type(each) is Tensor]
    return len({each.on_cpu for each in tensors}) < 2 and all(
        each.dtype.is_numeric and not gradients.requires_grad(machine, each) for each in tensors
    )


def usable(operator: Operator, in_place: bool) -> list[Overload]:
    """Those that write one tensor at most: their first in place, or else their output."""
    return [
        overload
        for overload in operator.overloads
        for outputs in [written(overload)]
        if can_be_called(overload)
        and len(outputs) <= 1
        and all(Takes.TENSOR in each.takes and each.keyword_only != in_place for each in outputs)
    ]


def forms_of(operator: Operator, operators: Mapping[str, Operator]) -> Iterator[Form]:
    found = {
        form.call: form
        for name in (operator.name, operator.in_place_name)
        if name in operators and "view" not in operators[name].tags
        for form in _forms(operator, operators[name], operators.get(f"_foreach_{name}"))
    }
    yield from found.values()
    plain, writing = (found.get(operator.path + suffix) for suffix in ("", "_"))
    call = _SYNONYMS.get(operator.name, f"F.{operator.name}")
    if plain and (call in _WRAPPERS or operator.name in _SYNONYMS):
        apply = partial(_wrapped, operator, writing.overloads if writing else ())
        own = [_as_in_python(each) for each in operator.functional]
        yield LawfulForm(call, plain.operation, apply, Style.FUNCTION, own)


def _as_in_python(overload: Overload) -> Overload:
    # F.elu lacks the operator's scales, and log_softmax has a private argument before its dtype.
    text = overload.text.removesuffix(", Scalar scale=, Scalar input_scale=")
    return overload._replace(text=text.replace(", ScalarType", ", *, ScalarType"))


def _wrapped(
    operator: Operator,
    writing: Sequence[Overload],
    machine: Machine,
    /,
    *args: Value,
    inplace: bool = False,
    **kwargs: Value,
) -> Value:
    overloads = writing if inplace else operator.functional
    return _applied(operator, Style.FUNCTION, overloads, machine, *args, **kwargs)


def _forms(operator: Operator, spelled: Operator, of_lists: Operator | None) -> Iterator[Form]:
    operation, name = operation_named(operator.label), spelled.name
    in_place = spelled is not operator
    overloads = usable(spelled, in_place)

    def form(call: str, style: Style, own: Sequence[Overload] = overloads) -> Form:
        apply = partial(_applied, operator, style, own)
        return LawfulForm(call, operation, apply, style, own, in_place)

    if not overloads:
        return
    yield from (form(f"{spelled.path}.{each.name}", Style.ATEN, [each]) for each in overloads)
    yield (packet := form(spelled.path, Style.ATEN))
    # Python calls these by way of its operators.
    bindings = () if name.endswith("__") else spelled.bindings
    functions = {
        "function": f"torch.{name}",
        "module": f"torch.{name.replace('_', '.', 1)}",
        "functional": f"F.{name}",
    }
    yield from (form(functions[each], Style.FUNCTION) for each in bindings if each in functions)
    if "method" in bindings:
        own = [each for each in overloads if re.match(r"Tensor!? self\b", each.text)]
        yield form(
            f".{name}()", Style.METHOD, [each for each in own if in_place or not written(each)]
        )
    if of_lists and "function" in of_lists.bindings:
        apply = partial(lists.on_lists, packet.apply, of_lists.overloads, in_place)
        call = Style.FOREACH.value.format(name)
        yield LawfulForm(call, operation, apply, Style.FOREACH, of_lists.overloads, in_place)
