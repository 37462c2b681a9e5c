"""The ways to write a call of an operation. They follow from its signature and the schemas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial

from zerodim.reference import lists, schemas
from zerodim.reference.errors import NotModelled
from zerodim.reference.lists import Apply
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import NUMBERS, DType
from zerodim.reference.rules import Rule, agreement, documented, rule
from zerodim.reference.schemas import Overload
from zerodim.reference.signature import Output, Signature, Takes
from zerodim.reference.source.calls import FUNCTIONS, OPERATORS
from zerodim.reference.tensor import Tensor, Value

_ALSO_OF_LISTS = {"clamp_min": "maximum", "clamp_max": "minimum"}
"""PyTorch defines `_foreach_maximum` by clamp_min, which takes a number."""

TENSOR_FIRST = Rule(
    "arithmetic.tensor-first",
    "The comparison functions and fmod take no number as their first operand, and maximum and "
    "minimum take none at all.",
    documented("Their documented signatures."),
)


@dataclass
class Operation:
    name: str
    family: str
    rule: Rule
    """The rule that a wrong result breaks."""
    function: Apply
    number_first: bool

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function)

    @cached_property
    def makes_tensor(self) -> bool:
        """Whether the call has no tensor to take its device from, and so is told the target's."""
        first, *_ = self.signature.takes.values()
        return "device" in self.signature.takes and first != {Takes.TENSOR}

    @cached_property
    def takes_output(self) -> bool:
        return self.function.__annotations__.get("out") in (Output, Output.__name__)


class Style(Enum):
    FUNCTION = "torch.{}"
    METHOD = ".{}()"
    ATEN = "torch.ops.aten.{}"
    FOREACH = "torch._foreach_{}"
    OTHER = "{}"


@dataclass
class Form:
    call: str
    operation: Operation
    apply: Apply
    """From the machine and the call's arguments to its result."""
    style: Style = Style.OTHER
    overloads: Sequence[Overload] = ()
    in_place: bool = False

    def run(self, machine: Machine, args: list[Value], kwargs: dict[str, Value]) -> Value:
        if kwargs:
            args, kwargs = self.by_position(args, kwargs)
        return self.apply(machine, *args, **kwargs)

    def by_position(
        self, args: list[Value], kwargs: dict[str, Value]
    ) -> tuple[list[Value], dict[str, Value]]:
        """PyTorch's names for the leading arguments need not be the operation's own."""
        args, kwargs = args.copy(), kwargs.copy()
        own = frozenset() if self.style is Style.FOREACH else self.operation.signature.keywords
        if kwargs.keys() <= own:
            return args, kwargs
        for overload in self._naming(kwargs)[:1]:
            for name in (self._keyword(each.name) for each in overload.positional[len(args) :]):
                if name not in kwargs or kwargs.keys() <= own:
                    break
                args.append(kwargs.pop(name))
        return args, kwargs

    def bind(self, args: list[Value], kwargs: dict[str, Value]) -> list[tuple[str, Value]]:
        """Each argument with the name that it has in the operation's signature."""
        args, kwargs = self.by_position(args, kwargs)
        if self.style is Style.FOREACH:
            args, kwargs = lists.with_value_named(args, kwargs)
        return list(self.operation.signature.bind(args, kwargs))

    def has_keyword(self, name: str) -> bool:
        if name == "out" and (self.in_place or not self.call.startswith(("torch.", "F."))):
            return False
        if self.overloads:
            return bool(self._naming({name: None}))
        return name in self.operation.signature.keywords

    def check(self, args: list[Value], kwargs: dict[str, Value]) -> None:
        """Raises NotModelled unless both PyTorch and the operation take such arguments."""
        for name in kwargs:
            if not self.has_keyword(name):
                hint = f" (call torch{self.call[:-2]})" * (name == "out" and self.call[0] == ".")
                raise NotModelled(f"with `{name}`, which is no keyword that it takes here{hint}")
        if self.style is Style.METHOD and type(args[0]) is not Tensor:
            raise NotModelled("on other than a tensor")
        args, kwargs = self._as_taken(args, kwargs)
        if self.style is not Style.FOREACH:
            self.operation.signature.check(args, kwargs)
        for row in lists.rows_of(args) if self.style is Style.FOREACH else ():
            self.operation.signature.check(*lists.with_value_named(row, kwargs))

    def _as_taken(
        self, args: list[Value], kwargs: dict[str, Value]
    ) -> tuple[list[Value], dict[str, Value]]:
        is_exact = self.style is Style.ATEN
        positioned = self.by_position(args, kwargs)
        named = self._naming(kwargs)
        if is_exact:
            fits = any(each.accepts(args, kwargs) for each in self.overloads)
        elif self.style is Style.FOREACH:
            fits = bool(lists.as_taken(named, *positioned, lambda _: 1))
        else:
            # A keyword chooses among overloads that the operation's signature merges.
            names = kwargs.keys() - positioned[1].keys()
            if self.overloads and "out" not in kwargs:
                names |= kwargs.keys() & self.operation.signature.positional
            moved = {name: kwargs[name] for name in names}
            fits = not moved or any(self._could_take(each, moved) for each in named)
        if not fits:
            raise NotModelled("with arguments that fit none of its overloads")
        return positioned

    def _could_take(self, overload: Overload, kwargs: Mapping[str, Value]) -> bool:
        def is_wrong(takes: frozenset[Takes], value: Value) -> bool:
            if type(value) is Tensor:
                return bool(value.shape) and Takes.TENSOR not in takes
            if type(value) in NUMBERS:
                return takes == {Takes.TENSOR}
            return type(value) is DType and Takes.DTYPE not in takes

        return not any(
            is_wrong(each.takes, kwargs.get(self._keyword(each.name)))
            for each in overload.parameters
        )

    def _naming(self, kwargs: Mapping[str, Value]) -> list[Overload]:
        """The overloads that have all these keywords. Python adds requires_grad to the schemas."""
        wanted = kwargs.keys() - {"requires_grad"}
        return [
            overload
            for overload in self.overloads
            if wanted <= {self._keyword(each.name) for each in overload.parameters}
        ]

    def _keyword(self, name: str) -> str:
        return "input" if name == "self" and self.style is Style.FUNCTION else name


def forms_of(
    operation: Operation, calls: Sequence[str], operators: Sequence[str], symbol: str
) -> Iterator[Form]:
    function = operation.function
    plain = partial(_with_out, operation) if operation.takes_output else function
    yield from (Form(call, operation, plain) for call in calls)
    for operator in operators:
        yield from _of_operator(operation, operator, plain, False)
        if operation.takes_output:
            yield from _of_operator(operation, f"{operator}_", partial(_in_place, function), True)
    if symbol:
        yield Form(symbol, operation, partial(_infix, symbol, function))
    if symbol in OPERATORS:
        yield Form(f"{symbol}=", operation, partial(_augmented, symbol, function), in_place=True)


def _of_operator(operation: Operation, name: str, apply: Apply, in_place: bool) -> Iterator[Form]:
    def form(style: Style, spelled: str, overloads: Sequence[Overload], how: Apply = apply) -> Form:
        return Form(style.value.format(spelled), operation, how, style, overloads, in_place)

    overloads = schemas.overloads(name)
    yield from (form(Style[binding.upper()], name, overloads) for binding in schemas.bindings(name))
    yield from (form(Style.ATEN, f"{name}.{each.name}", [each]) for each in overloads)
    if overloads:
        yield form(Style.ATEN, name, overloads)
    plain = name.removesuffix("_")
    for spelled in (plain, _ALSO_OF_LISTS.get(plain)) if operation.takes_output else ():
        of_lists = schemas.overloads(f"_foreach_{spelled}{'_' * in_place}")
        if of_lists and plain not in _ALSO_OF_LISTS.values():
            how = partial(lists.on_lists, apply, of_lists, in_place)
            yield form(Style.FOREACH, f"{spelled}{'_' * in_place}", of_lists, how)


def _with_out(
    operation: Operation, machine: Machine, *args: Value, out: Tensor | None = None, **kwargs: Value
) -> Value:
    if args and not operation.number_first and type(args[0]) is not Tensor:
        raise Refusal(TENSOR_FIRST, Cause.ARGUMENT, "the first operand is no tensor")
    return operation.function(machine, *args, out=Output(out), **kwargs)


def _in_place(
    function: Apply, machine: Machine, tensor: Value, *args: Value, **kwargs: Value
) -> Value:
    if type(tensor) is not Tensor:
        raise NotModelled("an in-place call on other than a tensor")
    return function(machine, tensor, *args, out=Output(tensor, in_place=True), **kwargs)


def _infix(symbol: str, function: Apply, machine: Machine, *operands: Value) -> Value:
    if Tensor in map(type, operands):
        return operator_form(machine, symbol, function, *operands)
    return on_numbers(symbol, operands)


def on_numbers(symbol: str, operands: Sequence[Value]) -> Value:
    if not all(type(operand) in NUMBERS for operand in operands):
        raise NotModelled(f"{symbol} on other than numbers and tensors")
    try:
        return FUNCTIONS[symbol](*operands)
    except (ArithmeticError, TypeError, ValueError) as error:
        raise NotModelled(f"a constant that Python refuses ({error})") from None


@rule(
    "arithmetic.operator",
    "An operator gives what its function gives, with the number on either side.",
    agreement("The two calls must agree."),
)
def operator_form(machine: Machine, symbol: str, function: Apply, *operands: Value) -> Value:
    if symbol in ("+", "*") and type(operands[0]) is not Tensor:
        # Python hands `number + tensor` to the tensor.
        operands = operands[::-1]
    return function(machine, *operands, out=Output())


def _augmented(symbol: str, function: Apply, machine: Machine, *operands: Value) -> Value:
    return augmented_form(machine, symbol, function, *operands)


@rule(
    "arithmetic.augmented",
    "An augmented assignment such as `x += y` does what the in-place method does.",
    agreement("The two calls must agree."),
)
def augmented_form(machine: Machine, symbol: str, function: Apply, *operands: Value) -> Value:
    return _in_place(function, machine, *operands)
