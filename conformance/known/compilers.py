"""Defects of torch.compile."""

from zerodim.conformance.known.programs import without_option
from zerodim.conformance.known.registry import HIGH, MEDIUM, Deviation, upstream
from zerodim.reference import interpreter
from zerodim.reference.allowed import Element, identical, one_of, sample
from zerodim.reference.arithmetic.basic import add
from zerodim.reference.case import (
    Argument,
    Case,
    Ref,
    Step,
    TensorInput,
    references,
    rewrite_step,
    tensors_of,
)
from zerodim.reference.interpreter import receive_inputs
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import DType, Number
from zerodim.reference.operations.choosing import ClampBounds, scalar_bounds
from zerodim.reference.operations.fills import fill_element
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.operators.tags import Tag
from zerodim.reference.semantics import memory
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.source.calls import ON_NUMBERS
from zerodim.reference.tensor import Tensor, tensors_among

COMPILERS = ("aot_eager", "inductor")
INDUCTOR = ("inductor",)

STALE_ZERO = Deviation(
    "stale-signed-zero",
    "A graph compiled for 0.0 is reused for -0.0",
    "The guard compares with ==, but the two give different results: -0.0 is stored as 0.0, and "
    "a division by it gives the other infinity.",
    "x = 0.0  # input of earlier call 1\nx = -0.0  # input\ntorch.full((1,), x)",
    upstream(192604, "pull"),
    fixed=(2, 15),
    targets=COMPILERS,
    severity=MEDIUM,
)


def _changed_floats(earlier: tuple[Argument, ...], case: Case) -> list[int]:
    return [
        at
        for at, (old, new) in enumerate(zip(earlier, case.inputs, strict=True))
        if type(old) is type(new) is float and not identical(old, new)
    ]


def _other_zeros(case: Case) -> list[int]:
    first = case.earlier[0]
    return [at for at in _changed_floats(first, case) if first[at] == case.inputs[at]]


@STALE_ZERO.swaps(receive_inputs, lambda _, case: case.earlier and _other_zeros(case))
def _with_the_first_zero(machine: Machine, case: Case) -> tuple[Step, ...]:
    stale = _other_zeros(case)
    inputs = (case.earlier[0][at] if at in stale else given for at, given in enumerate(case.inputs))
    return receive_inputs.right(machine, case._replace(inputs=tuple(inputs)))


ALPHA_DROPPED = Deviation(
    "changed-float-drops-alpha",
    "add, sub and rsub ignore alpha once a float operand has changed between calls",
    "A float that varies is compiled as a tensor, and the call is rebuilt without its keywords. "
    "The first call is right, and later ones are silently wrong.",
    "x = 2.0  # input of earlier call 1\nx = 2.5  # input\ntorch.add(torch.ones(1), x, alpha=2)",
    upstream(189547, "pull"),
    since=(2, 6),
    fixed=(2, 14),
    targets=COMPILERS,
    severity=HIGH,
)


def _loses_alpha(case: Case, step: Step) -> bool:
    operation = op_of(step).name
    if operation not in ("add", "sub", "rsub") or "alpha" not in dict(step.kwargs):
        return False
    return any(type(part) is Ref and part.number in _float_symbols(case) for part in step.args)


def _float_symbols(case: Case) -> set[int]:
    """The float arguments that are compiled as symbols, and the numbers computed from them."""
    found = {at for earlier in case.earlier for at in _changed_floats(earlier, case)}
    if case.dynamic:
        found |= {at for at, given in enumerate(case.inputs) if type(given) is float}
    for at, step in enumerate(case.steps, len(case.inputs)):
        if step.call in ON_NUMBERS and (used := references(step)) and found.issuperset(used):
            found.add(at)
    return found


@ALPHA_DROPPED.swaps(
    receive_inputs, lambda _, case: any(_loses_alpha(case, step) for step in case.steps)
)
def _without_alpha(machine: Machine, case: Case) -> tuple[Step, ...]:
    return tuple(
        without_option(step, "alpha") if _loses_alpha(case, step) else step
        for step in receive_inputs.right(machine, case)
    )


_BAKED_IN = "The value is read while compiling and becomes a constant of the graph, with no guard."
_TWO_DOUBLES = (
    "x = torch.tensor(1.0, dtype=torch.float64)  # input of earlier call 1\n"
    "x = torch.tensor(2.0, dtype=torch.float64)  # input\n"
)

STALE_FULL = Deviation(
    "stale-full-value",
    "full with a zero-dim value returns the value of the first call",
    _BAKED_IN,
    _TWO_DOUBLES + "torch.full((1,), x)",
    upstream(166253),
    fixed=(2, 10),
    targets=INDUCTOR,
    severity=HIGH,
)
STALE_FACTORY = Deviation(
    "stale-factory-value",
    "A factory other than full, given a zero-dim value, returns the value of the first call",
    _BAKED_IN + " `full` had the same defect, and was mended on its own.",
    _TWO_DOUBLES + "torch.scalar_tensor(x)",
    upstream(166253),
    targets=INDUCTOR,
    severity=HIGH,
)
STALE_ARGUMENT = Deviation(
    "stale-scalar-argument",
    "A zero-dim float64 tensor as a padding, diagonal, bound or alpha keeps its first value",
    "The function is compiled again for the new value, but the cache on disk, whose key lacks "
    "the value, answers with the first graph. It does so in other processes too.",
    _TWO_DOUBLES + "torch.constant_pad_nd(torch.ones(1), (1, 0), x)",
    upstream(194976),
    targets=INDUCTOR,
    severity=HIGH,
)


def _first_values(machine: Machine, case: Case) -> dict[int, Number]:
    """By variable, what each zero-dim input held in the first call, where that differs."""
    if not case.earlier:
        return {}
    first = interpreter.start(Machine, case._replace(inputs=case.earlier[0]), machine.edition)
    return {
        at: memory.item(first, first.tensor(at))
        for at, given in enumerate(case.inputs)
        if type(given) is TensorInput and not given.shape and given != case.earlier[0][at]
    }


def _with_values(step: Step, values: dict[int, Number]) -> Step:
    folded = rewrite_step(
        step, lambda leaf: values.get(leaf.number, leaf) if type(leaf) is Ref else leaf
    )
    # The tensor that a method or a `_like` form takes first is no value.
    kept = int(not op_of(step).makes_tensor)
    return folded._replace(args=(*step.args[:kept], *folded.args[kept:]))


def _in_factory(machine: Machine, case: Case) -> bool:
    return Tag.FACTORY in op_of(case.steps[-1]).tags and bool(_first_values(machine, case))


def _in_full(machine: Machine, case: Case) -> bool:
    return case.steps[-1].call == "torch.full" and _in_factory(machine, case)


@STALE_FULL.swaps(receive_inputs, _in_full)
@STALE_FACTORY.swaps(receive_inputs, lambda *given: _in_factory(*given) and not _in_full(*given))
def _with_the_first_value(machine: Machine, case: Case) -> tuple[Step, ...]:
    *steps, last = receive_inputs.right(machine, case)
    return (*steps, _with_values(last, _first_values(machine, case)))


_FOLDING = (
    *("pad", "constant_pad_nd", "pad_sequence", "fill_diagonal_", "triu", "tril"),
    *("threshold", "arange"),
)


def _with_the_first_double(machine: Machine, case: Case) -> tuple[Step, ...]:
    values = {
        at: value
        for at, value in _first_values(machine, case).items()
        if type(given := case.inputs[at]) is TensorInput and given.dtype == "float64"
    }
    *steps, last = case.steps
    if op_of(last).name in _FOLDING:
        last = _with_values(last, values)
    else:
        folded = dict(_with_values(last, values).kwargs)
        kwargs = ((name, folded[name] if name == "alpha" else part) for name, part in last.kwargs)
        last = last._replace(kwargs=tuple(kwargs))
    return (*steps, last)


@STALE_ARGUMENT.swaps(
    receive_inputs,
    lambda machine, case: repr(_with_the_first_double(machine, case)) != repr(case.steps),
)
def _with_the_cached_graph(machine: Machine, case: Case) -> tuple[Step, ...]:
    receive_inputs.right(machine, case)
    return _with_the_first_double(machine, case)


NEGATIVE_BIT = Deviation(
    "negative-bit-ignored",
    "Generated code reads and writes a negative view as if it were a plain tensor",
    "The view shows the negation of what it stores, so every value has the wrong sign.",
    "x = torch.tensor([1.0])._neg_view()  # input\nx + 1",
    upstream(110291),
    targets=INDUCTOR,
    severity=MEDIUM,
)


@NEGATIVE_BIT.swaps(receive_inputs, lambda _, case: any(given.neg for given in tensors_of(case)))
def _without_the_bit(machine: Machine, case: Case) -> tuple[Step, ...]:
    inputs = (
        given._replace(neg=False) if type(given) is TensorInput else given for given in case.inputs
    )
    return receive_inputs(machine, case._replace(inputs=tuple(inputs)))


FILL_THROUGH_EXPAND = Deviation(
    "fill-through-expand",
    "A fill through an expanded view adds the change once for each repeat",
    "Functionalization undoes expand as autograd does, by summing over the expanded dimensions.",
    "x = torch.ones(1)\nx.expand(4).fill_(5)",
    upstream(197448),
    targets=(*COMPILERS, "export", "onnx", "executorch", "lazy"),
    severity=HIGH,
)


@FILL_THROUGH_EXPAND.swaps(
    fill_element, lambda _, number, tensor: tensor.is_expanded and tensor.dtype.is_numeric
)
def summed_over_repeats(machine: Machine, number: Number, tensor: Tensor) -> Element:
    new = sample(fill_element(machine, number, tensor._replace(shape=(2,), strides=(1,))))
    repeats = tensor.numel // max(len(set(tensor.offsets)), 1)
    olds = memory.read(machine, tensor) or [new]

    def rounded(value: Number) -> Number:
        return sample(cast(machine, value, tensor.dtype))

    exactly = (old + repeats * (new - old) for old in olds)
    by_steps = (old + rounded(repeats * rounded(new - old)) for old in olds)
    return one_of(cast(machine, total, tensor.dtype) for total in (*exactly, *by_steps))


COMPLEX_ZERO_DIM_ADD = Deviation(
    "complex-zero-dim-add",
    "Adding two zero-dim complex tensors fails to compile",
    "The sum is rewritten on real views, and a zero-dim tensor cannot be viewed as another width.",
    "a = torch.tensor(1 - 2j)\nb = torch.tensor(3 - 6j)\na + b",
    upstream(172073),
    fixed=(2, 9),
    targets=INDUCTOR,
    severity=MEDIUM,
)


def _adds_complex_zero_dims(
    machine: Machine, left: Number, right: Number, dtype: DType, *_: object
) -> bool:
    tensors = tensors_among(machine.operands)
    zero_dims = [value for value in tensors if value.dtype.is_complex and not value.shape]
    return dtype.is_complex and len(tensors) > 1 and bool(zero_dims)


COMPLEX_ZERO_DIM_ADD.refuses(add, Cause.RANK, _adds_complex_zero_dims)


CLAMP_BOUND_WRAPS = Deviation(
    "clamp-bound-wraps",
    "An integer bound of clamp wraps around to the tensor's dtype",
    "Eager raises, or ignores a bound that cannot bind. The wrapped bound changes elements that "
    "lie well inside the true one.",
    "x = torch.tensor([30000], dtype=torch.int16)\nx.clamp(max=70000)",
    upstream(198071),
    targets=INDUCTOR,
    severity=HIGH,
)


def exceed_the_dtype(_: Machine, bounds: ClampBounds, dtype: DType) -> bool:
    return dtype.is_integer and any(
        type(bound) is int and dtype.wrap(bound) != bound for bound in bounds
    )


@CLAMP_BOUND_WRAPS.swaps(scalar_bounds, exceed_the_dtype)
def wrapped_bounds(machine: Machine, bounds: ClampBounds, dtype: DType) -> ClampBounds:
    return [None if bound is None else sample(cast(machine, bound, dtype)) for bound in bounds]
