"""What the fake kernel of a user's operator must promise, beyond dtypes and shapes."""

from zerodim.reference.case import Ref, Step
from zerodim.reference.laws.whole import plain_input
from zerodim.reference.laws.witnesses import answers, case_of, is_fake
from zerodim.reference.machine import Machine
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Rule, documented
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple

REAL_STRIDES = Rule(
    "law.fake-strides",
    "On meta tensors, a user's operator gives the strides that its CPU kernel gives.",
    documented("torch.library.register_fake, and opcheck. Inductor relies on them."),
)


def with_real_strides(machine: Machine, call: BoundCall, result: Value) -> Value:
    if not is_fake(machine) or call.shown is not None:
        return result
    witness = case_of(machine, call, lambda tensor: plain_input(machine, tensor))
    operands = {tensor.storage for tensor in call.every_tensor}

    def restrided(part: Value, steps: tuple[Step, ...]) -> Value:
        last = Ref(len(witness.inputs) + len(steps) - 1)
        if is_list_or_tuple(part):
            items = [
                restrided(item, (*steps, Step("[]", (last, at)))) for at, item in enumerate(part)
            ]
            return items if type(part) is list else tuple(items)
        if type(part) is not Tensor or part.storage in operands:
            return part
        (real,) = answers(machine, [witness._replace(steps=(*steps, Step(".stride()", (last,))))])
        strides = tuple(own for own in real if type(own) is int) if type(real) is tuple else ()
        if len(strides) != len(part.shape):
            unknown.append(part)
            return part
        return part.restride(part.shape, strides)

    unknown: list[Tensor] = []
    result = restrided(result, witness.steps)
    if not unknown:
        machine.apply(REAL_STRIDES)
        machine.layout_promised = True
    return result
