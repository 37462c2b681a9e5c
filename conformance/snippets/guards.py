"""Evaluates steps that a person wrote: held to their signatures, and to `check`'s limits."""

from zerodim.conformance.judge.machines import Quick
from zerodim.conformance.snippets import constants, hints
from zerodim.conformance.snippets.effort import Limited, require_small
from zerodim.reference.case import Case, NumpyScalar
from zerodim.reference.editions import NEWEST_EDITION, Edition
from zerodim.reference.errors import NotModelled
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Ask, Machine
from zerodim.reference.numeric.dtypes import NUMBERS
from zerodim.reference.operators.calling import run
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.operators.checking import check
from zerodim.reference.operators.op import Form
from zerodim.reference.source.calls import ON_NUMBERS
from zerodim.reference.tensor import Tensor, Value

_COMPARABLE = (Tensor, NumpyScalar, *NUMBERS)


def guarded_call(
    form: Form, machine: Machine, args: list[Value], kwargs: dict[str, Value]
) -> Value:
    """Arguments that make no sense raise NotModelled."""
    name = form.call.removesuffix("()")
    if name in ON_NUMBERS and Tensor not in map(type, args) and not kwargs:
        return constants.operate(name, args)
    if name in ("==", "!=") and any(type(part) not in _COMPARABLE for part in args):
        # Python itself answers these, by identity.
        raise NotModelled(f"{name} on other than numbers and tensors")
    try:
        check(form, args, kwargs)
    except NotModelled as error:
        hint = "" if form.call in SNAPSHOT.forms else hints.near_names(form.call)
        raise NotModelled(f"{name} {error}{hint}") from None
    if isinstance(machine, Limited):
        machine.begin(form.op, [*args, *kwargs.values()])
    try:
        result = run(form, machine, args, kwargs)
    except (TypeError, AttributeError, OverflowError, MemoryError) as error:
        # An argument that an operation reads for itself may be anything.
        raise NotModelled(f"{name} with these arguments ({error})") from None
    if isinstance(machine, Limited) and type(result) is Tensor:
        require_small(result.numel)
    return result


def makes_sense(
    case: Case,
    edition: Edition = NEWEST_EDITION,
    device: str = "cpu",
    ask: Ask | None = None,
    catalogue: Catalogue = SNAPSHOT,
    kind: type[Machine] = Quick,
) -> Machine | None:
    try:
        machine = start(kind, case, edition, device, ask, catalogue)
        return evaluate(machine, case.steps, guarded_call)
    except NotModelled:
        return None
