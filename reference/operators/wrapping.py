"""How a function that is written in Python reaches an oracle."""

from collections.abc import Callable
from dataclasses import replace

from zerodim.reference.laws.lawful import lawful
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.operators.calling import by_laws, run
from zerodim.reference.operators.declaring import Function, handwritten
from zerodim.reference.operators.linking import linked
from zerodim.reference.operators.op import Form, Laws, Op, Style
from zerodim.reference.operators.schemas import Operator
from zerodim.reference.operators.tags import Tag
from zerodim.reference.rules import Latitude, documented
from zerodim.reference.signature import Output
from zerodim.reference.tensor import Keywords, Tensor, Value

OWN_CHECKS = Latitude(
    "function.own-checks",
    "A function of torch.nn.functional may refuse what its operator takes, if its documentation "
    "rules that out: a batch of one value, an `eps` or a `margin` that is not positive, or "
    "operands of unlike shapes.",
    documented("The page of each function. Releases differ in what they check."),
)


def ruled_out(machine: Machine, reason: str) -> None:
    if not machine.takes(OWN_CHECKS):
        raise Refusal(OWN_CHECKS, Cause.ANY, reason)


def as_operator(machine: Machine, name: str, *args: Value, **kwargs: Value) -> Value:
    """The function only hands these arguments to that operator's Python binding."""
    return as_python_calls(machine, machine.forms[f"torch.ops.aten.{name}"], list(args), kwargs)


def as_python_calls(machine: Machine, form: Form, args: list[Value], kwargs: Keywords) -> Value:
    """A binding converts more than torch.ops does, such as a zero-dim tensor to a number."""
    binding = replace(form, style=Style.FUNCTION) if form.style is Style.ATEN else form
    return run(binding, machine, args, kwargs)


def composite(name: str, tags: Tag = Tag.NONE) -> Callable[[Function], Function]:
    """Declares a function of torch.nn.functional that is made of several operators."""
    return handwritten(name, "lawful", lawful, f"F.{name}", tags=tags | Tag.ROUNDS | Tag.FORMULA)


def as_itself(machine: Machine, out: Tensor | None = None, **arguments: Value) -> Value:
    """The step's function is lawful, with a formula under its own name, and is its own witness."""
    form = machine.forms[machine.spelling]
    assert form.model
    signature = form.model.signature
    op = Op(form.op.name, form.op.family, lawful, Laws(), form.op.tags, Operator(form.call))

    def by_formula(_: list[Value], given: Keywords) -> Value:
        return by_laws(machine, BoundCall(op, signature, given), Output(out))

    return by_formula([], arguments) if out else linked(machine, form, [], arguments, by_formula)
