"""The axis of the ways in which a call is written."""

from collections.abc import Mapping
from typing import NamedTuple

from zerodim.reference.case import Argument, Case, ListOf, Ref, TensorInput
from zerodim.reference.editions import NEWEST_EDITION
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import COMPLEX128, FLOAT16, FLOAT64, DType
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.checking import check, has_keyword
from zerodim.reference.operators.op import Form, Style
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Overload
from zerodim.reference.source.calls import COMPARISONS
from zerodim.reference.tensor import Value
from zerodim.strategies.feed import Axis, Builder, choice
from zerodim.strategies.tensors import background, dense, destination, guarded, tensor_of

OUTS = ("same", "wider", "narrower", "resized")


class Way(NamedTuple):
    """A form of an operation, and the circumstances of the call."""

    call: str
    swapped: bool = False
    out: str = ""
    default_dtype: str = "float32"

    def write(
        self, case: Builder, tensor: TensorInput, *others: Argument, **options: Argument
    ) -> None:
        """For a result that is like the first operand."""
        self.write_into(case, (case.dtype, tensor.shape), tensor, *others, **options)

    def write_into(
        self, case: Builder, result: tuple[DType, Shape], *operands: Argument, **options: Argument
    ) -> None:
        """Adds the call, unless its form has no overload for such arguments."""
        case.default_dtype, form = self.default_dtype, SNAPSHOT.forms[self.call]
        out = output_of(case, *result, self.out, output_name(form) if self.out else "")
        args = [case.given(operand) for operand in operands]
        if form.style is Style.FOREACH:
            args = [ListOf((arg,)) if type(arg) is Ref else arg for arg in args]
        options = {name: case.given(value) for name, value in options.items()}
        case.call(self.call, *(args[::-1] if self.swapped else args), **options, **out)
        if form.style in (Style.ATEN, Style.FOREACH):
            keep_if_it_fits(case)


class FormOverload(NamedTuple):
    """A form, and the overload of it that is meant."""

    form: Form
    overload: Overload

    def write(self, case: Builder, given: Mapping[str, Argument]) -> None:
        """Adds the call with these arguments, unless it is a method and they have no `self`."""
        args, kwargs = list[Argument](), {}
        for at, parameter in enumerate(self.overload.parameters):
            if parameter.name in given:
                value = given[parameter.name]
                if type(value) is ListOf:
                    value = ListOf(tuple(map(case.given, value.items)))
                if at == len(args) and not parameter.keyword_only:
                    args.append(case.given(value))
                else:
                    kwargs[parameter.name] = case.given(value)
        if self.form.style is not Style.METHOD or type(args[0]) is Ref:
            case.call(self.form.call, *args, **kwargs)


def keep_if_it_fits(case: Builder) -> None:
    """Drops a case of one step, unless some overload takes its arguments."""
    inputs = Case(tuple(case.inputs), ())
    machine = start(Machine, inputs, NEWEST_EDITION, catalogue=case.context.catalogue)
    try:
        evaluate(machine, case.steps, _checked)
    except NotModelled:
        case.steps.clear()


def _checked(form: Form, machine: Machine, args: list[Value], kwargs: dict[str, Value]) -> None:
    check(form, args, kwargs)


def every_way(op: str) -> Axis:
    """Each form of the operation, and each kind of `out=` in the forms that have one.

    The `_foreach_` forms have cells of their own.
    """
    forms = [
        form
        for form in SNAPSHOT.forms.values()
        if form.op.name == op and form.style is not Style.FOREACH
    ]
    forms.sort(key=lambda form: (form.style is Style.ATEN, not form.in_place))
    forms.sort(key=lambda form: not form.call.endswith((f"torch.{op}", f"F.{op}")))
    ways = [Way(form.call) for form in forms if not _needs_out(form)]
    for form in forms:
        if output_name(form) and (form.style is not Style.ATEN or _needs_out(form)):
            ways += [Way(form.call, out=out) for out in OUTS[: 1 if _needs_out(form) else None]]
    return choice(*ways, core=2)


def output_name(form: Form) -> str:
    """The keyword of its output, such as `out` or `grad_input`. Nothing, if it has none."""
    names = (name for overload in form.overloads for name in _outputs(overload))
    return next(names, "out" if has_keyword(form, "out") else "")


def _outputs(overload: Overload) -> list[str]:
    return [parameter.name for parameter in overload.parameters if parameter.is_output]


def _needs_out(form: Form) -> bool:
    return form.style is Style.ATEN and all(map(_outputs, form.overloads))


def with_outputs(call: str) -> list[Way]:
    return [Way(call, out=out) for out in OUTS]


def common_ways(name: str, symbol: str = "", in_place: bool = True) -> list[Way]:
    """For a tensor and a scalar, on either side and under each default dtype."""
    function = f"torch.{name}"
    ways = [Way(function), Way(function, swapped=True), Way(f".{name}()")]
    ways += [Way(symbol), Way(symbol, swapped=True)] if symbol else []
    ways += [Way(f".{name}_()")] if in_place else []
    ways += [Way(f"{symbol}=")] if symbol and symbol not in COMPARISONS else []
    ways += with_outputs(function)
    return ways + [
        Way(function, default_dtype=dtype) for dtype in ("float64", "float16", "bfloat16")
    ]


def output_of(
    case: Builder, dtype: DType, shape: Shape, kind: str, name: str = "out"
) -> dict[str, Argument]:
    """The `out=` option of a way, if it has one."""
    if not kind:
        return {}
    if kind == "resized":
        misshapen = tensor_of(dtype, dense() if shape else dense(1), background(dtype))
        return {name: case.given(misshapen)}
    wider = COMPLEX128 if dtype.is_complex else FLOAT64
    own = {"wider": wider, "narrower": FLOAT16}.get(kind, dtype)
    return {name: case.given(destination(own, guarded(*shape)))}
