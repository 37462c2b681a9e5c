"""backward, and what can be asked of a tensor's gradient."""

import math

from zerodim.reference.allowed import NOT_FINITE, AtLeast, one_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import FLOAT32, FLOAT64, STANDARD
from zerodim.reference.operations.chain_rule import ChainRule
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.operators.linking import DIFFERENTIABLE
from zerodim.reference.rules import Latitude, agreement, documented, observed, rule, standard
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.tensor import Tensor, tensors_among

VERSION_STEP = Latitude(
    "gradient.version-step",
    "A write raises `_version` by one or more.",
    documented("The autograd notes only compare versions."),
)
ZERO_TIMES_NAN = Latitude(
    "gradient.zero-times-nan",
    "Where a slope is not finite, a gradient may be NaN although the result does not depend on it.",
    documented("The autograd notes, on division by zero: backward multiplies that slope by 0."),
)
STALE = Latitude(
    "gradient.stale-operand",
    "backward may raise if an operand of an elementwise operation has been written since.",
    observed("Which operands a formula saves is its own business."),
)


@rule(
    "gradient.value",
    "A leaf's gradient has its shape, dtype and device, and sums over the positions that it "
    "reached: none that a fill has overwritten since. A real leaf takes the real part.",
    standard("The chain rule, and the convention for complex numbers in the autograd notes."),
)
def differentiate(machine: Machine, root: Tensor) -> None:
    machine.storages.append(machine.storages[root.storage])
    kept = root._replace(storage=len(machine.storages) - 1)
    for number in sorted(gradients.history_of(machine, root).leaves):
        history = machine.storages[number].history
        assert history
        if history.grad or history.root:
            raise NotModelled("a second backward into one leaf")
        if history.leaf:
            gradients.set_history(machine, number, history._replace(root=kept))


def _gradient(machine: Machine, leaf: Tensor, root: Tensor) -> Tensor:
    chain = ChainRule(machine, gradients.history_of(machine, root), leaf.dtype, is_backward=True)
    tangent = gradients.tangent_at(machine, root, root.offset)
    terms, spoilt, elements = chain.terms(tangent), chain.spoilt(tangent), []
    for offset in leaf.offsets:
        lanes = [(leaf.storage, start) for start, _ in gradients.lanes_of(leaf, offset)]
        element = chain.allowed([terms.get(lane, []) for lane in lanes], leaf.dtype)
        if not spoilt.isdisjoint(lanes):
            machine.apply(ZERO_TIMES_NAN)
            element = one_of((element, NOT_FINITE if leaf.dtype.is_complex else math.nan))
        elements.append(element)
    return memory.create(machine, leaf.dtype, leaf.shape, leaf.on_cpu, elements)


@handwritten("backward", "gradient", differentiate, ".backward()")
def backward(machine: Machine, root: Tensor) -> None:
    if not gradients.requires_grad(machine, root) or root.numel != 1 or root.dtype.is_complex:
        raise Refusal(
            differentiate, Cause.AUTOGRAD, "the root is not one real element that requires grad"
        )
    history = gradients.history_of(machine, root)
    if any(step.op == "floor_divide" for step in history.trail):
        raise NotModelled("backward through floor_divide, for which PyTorch defines no derivative")
    for name, _, dtype, _ in history.trail:
        support.require(machine, dtype, (FLOAT32, FLOAT64) if name in DIFFERENTIABLE else STANDARD)
    is_stale = any(machine.storages[number].version != version for number, version in history.saved)
    if is_stale and machine.takes(STALE):
        raise Refusal(STALE, Cause.AUTOGRAD, "an operand has been written since")
    differentiate(machine, root)


@rule(
    "gradient.own-storage",
    "Each leaf's gradient has a storage of its own.",
    agreement("Gradients are accumulated and zeroed in place, one leaf at a time."),
)
def gradient_of(machine: Machine, tensor: Tensor) -> Tensor | None:
    history = gradients.history_of(machine, tensor)
    if history.leaf != tensor:
        return None
    if history.root:
        # Only now, since a known defect is looked for in the step that shows it.
        history = history._replace(grad=_gradient(machine, tensor, history.root), root=None)
        gradients.set_history(machine, tensor.storage, history)
    return history.grad


@handwritten("grad", "gradient", differentiate, ".grad")
def grad(machine: Machine, tensor: Tensor) -> Tensor | None:
    return gradient_of(machine, tensor)


@handwritten("requires_grad", "gradient", gradients.make_leaf, ".requires_grad_()")
def requires_grad_(machine: Machine, tensor: Tensor, requires_grad: bool = True) -> Tensor:
    if not requires_grad and not gradients.requires_grad(machine, tensor):
        return tensor
    if not requires_grad or tensor.detached or tensor.is_lazy or tensor.overlaps_itself:
        raise NotModelled("requires_grad_ to turn it off, or on this kind of view")
    if gradients.requires_grad(machine, tensor):
        return tensor
    sharing = [view for view in tensors_among(machine.variables) if view.storage == tensor.storage]
    if sharing[0] is not tensor:
        # A view becomes a leaf of its own, which its base and the other views know nothing of.
        for other in sharing:
            if other is not tensor:
                machine.rebind(other, other._replace(detached=True))
    return gradients.make_leaf(machine, tensor)


@handwritten("requires_grad", "gradient", gradients.make_leaf, ".requires_grad")
def requires_grad(machine: Machine, tensor: Tensor) -> bool:
    return gradients.requires_grad(machine, tensor)


@handwritten("detach", "gradient", gradients.make_leaf)
def detach(machine: Machine, tensor: Tensor) -> Tensor:
    return tensor._replace(detached=True)


@handwritten("_version", "gradient", gradients.begin_write, "._version")
def version(machine: Machine, tensor: Tensor) -> AtLeast:
    machine.apply(VERSION_STEP)
    return AtLeast(machine.storages[tensor.storage].version, tensor.storage)
