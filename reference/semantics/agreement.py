"""Where the rules leave a choice, the calls of one case must still agree with each other."""

from collections.abc import Sequence

from zerodim.reference.allowed import ANYTHING, Element
from zerodim.reference.machine import Machine
from zerodim.reference.rules import Rule, agreement, rule
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor

SAME_BRANCH = Rule(
    "elementwise.same-at-every-size",
    "Where a rule allows two outcomes, calls that differ only in their size give the same one.",
    agreement("Otherwise the meaning of a number would depend on how many elements there are."),
)


@rule(
    "elementwise.number-equals-tensor",
    "A number and the zero-dim tensor that wraps it give the same bits, wherever the value is "
    "exactly representable and the result dtype is the same, even where a range would be right.",
    agreement("The two calls must agree: PyTorch itself wraps numbers so (pytorch/pytorch#50114)."),
)
def agreeing(
    machine: Machine, identity: object, computation: str, allowed: list[Element]
) -> list[Element]:
    """What the same computation gave before, if that has been seen and is unwritten since."""
    earlier = _earlier(machine, computation, True)
    if earlier is None:
        return allowed
    pairs = zip(allowed, memory.read(machine, earlier), strict=True)
    return [own if own is ANYTHING else chosen for own, chosen in pairs]


@rule(
    "elementwise.open-values-agree",
    "A value that a rule leaves wholly open is the same for the same operands: whatever the "
    "size, for a number and its zero-dim tensor, and in every form of the call.",
    agreement("An elementwise operation is a function of its elements."),
)
def as_before(machine: Machine, computation: Sequence[object], result: Tensor) -> Element:
    """What a call on one element gave. `computation` is the function, its dtypes and operands."""
    is_witness = result.numel == 1 and not machine.storages[result.storage].version
    earlier = None if machine.tainted else _earlier(machine, repr(computation), is_witness)
    if earlier is None or (earlier.numel, earlier.dtype) != (1, result.dtype):
        return ANYTHING
    return memory.item(machine, earlier)


def _earlier(machine: Machine, computation: str, is_witness: bool) -> Tensor | None:
    this = len(machine.variables)
    first = machine.computed.get(computation, this)
    if first == this:
        if is_witness:
            machine.computed = {**machine.computed, computation: this}
        return None
    earlier = machine.variables[first]
    if type(earlier) is not Tensor:
        return None
    storage = machine.storages[earlier.storage]
    if storage.loose or storage.version:
        return None
    machine.agrees_with = first
    return earlier
