"""backward, and what can be asked of a tensor's gradient."""

import math

from zerodim.reference.allowed import ANYTHING, EITHER_ZERO, AtLeast, Element, from_parts
from zerodim.reference.errors import NotModelled
from zerodim.reference.machine import Cause, Machine, Refusal
from zerodim.reference.numeric.dtypes import STANDARD, DType
from zerodim.reference.numeric.fast import round_to
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, agreement, documented, observed, rule, standard
from zerodim.reference.semantics import gradients, memory, support
from zerodim.reference.semantics.bounds import near
from zerodim.reference.tensor import Slope, Tensor, tensors_among

GRADIENT_BOUND = Latitude(
    "gradient.bound",
    "A gradient is exact for small multiples of a quarter, with either zero, and otherwise within "
    "the rounding of each step. It is unspecified at a tie, and where a slope is not finite.",
    documented("The autograd notes allow any subgradient, and fix no order of evaluation."),
)
VERSION_STEP = Latitude(
    "gradient.version-step",
    "A write raises `_version` by one or more.",
    documented("The autograd notes only compare versions."),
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
    machine.apply(GRADIENT_BOUND)
    tangent = gradients.tangent_at(machine, root, root.offset)
    for number in sorted(gradients.history_of(machine, root).leaves):
        history = machine.storages[number].history
        assert history and history.leaf
        if history.grad is not None:
            raise NotModelled("a second backward into one leaf")
        leaf = history.leaf
        elements = []
        for offset in leaf.offsets:
            slopes = (
                tangent.get((number, start), Slope(0))
                for start, _ in gradients.lanes_of(leaf, offset)
            )
            parts = [_allowed(slope, leaf.dtype.real) for slope in slopes]
            elements.append(from_parts(*parts) if leaf.dtype.is_complex else parts[0])
        grad = memory.create(machine, leaf.dtype, leaf.shape, leaf.on_cpu, elements)
        gradients.set_history(machine, number, history._replace(grad=grad))


def _allowed(slope: Slope, dtype: DType) -> Element:
    value = float(slope.value.real)
    if not math.isfinite(slope.error):
        return ANYTHING
    if slope.error or round_to(value, dtype.form) != value:
        return near(value, slope.error, dtype, places=1)
    return value or EITHER_ZERO


@handwritten("backward", "gradient", differentiate, ".backward()")
def backward(machine: Machine, root: Tensor) -> None:
    if not gradients.requires_grad(machine, root) or root.numel != 1 or root.dtype.is_complex:
        raise Refusal(
            differentiate, Cause.AUTOGRAD, "the root is not one real element that requires grad"
        )
    history = gradients.history_of(machine, root)
    if any(name == "floor_divide" for name, _, _ in history.trail):
        raise NotModelled("backward through floor_divide, for which PyTorch defines no derivative")
    for _, _, dtype in history.trail:
        support.require(machine, dtype, STANDARD)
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
    return history.grad if history.leaf == tensor else None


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
