"""What a lawful call may give on a target that has a mathematical library of its own."""

import cmath
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from zerodim.reference.allowed import Both, Element, admits, identical, one_of, sample
from zerodim.reference.arithmetic.precision import working
from zerodim.reference.case import Argument, Case, Symbol, TensorInput, rewrite_steps, tensors_of
from zerodim.reference.laws.witnesses import (
    EPSILONS,
    Path,
    Witnessed,
    answers,
    elements_of,
    has_parts,
    is_eager_cpu,
    margin,
    place_of,
    size_of,
)
from zerodim.reference.machine import Answer, Machine, Silent
from zerodim.reference.numeric.dtypes import (
    COMPLEX64,
    COMPLEX128,
    DTYPES,
    FLOAT32,
    FLOAT64,
    DType,
    Number,
)
from zerodim.reference.operators.binding import BoundCall
from zerodim.reference.rules import Latitude, Rule, agreement, documented, observed
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import step_is_on_cpu

WIDE_EPSILONS = 16

WIDER_WITNESS = Latitude(
    "law.wider-witness",
    "On any target but eager CPU, a value with no formula may be near what the CPU gives for the "
    "plainer call in single or double precision, if that is no narrower: within "
    f"{WIDE_EPSILONS} epsilons ({EPSILONS} for a 16-bit dtype), or as near as the CPU's own value "
    "is. It may overflow where that bound does.",
    documented(
        "PyTorch's notes on numerical accuracy promise no equal bits on two devices, and a target "
        "is not wrong for being more accurate than the CPU."
    ),
)
SERIES = Latitude(
    "law.series",
    "On such a target the incomplete gamma functions, the gamma and Dirichlet gradients and the "
    "orthogonal polynomials need only half the digits of the precision that they are computed in.",
    observed(
        "They are long series and recurrences. The CPU is no better: its "
        "float64 igamma(100, 100) is wrong from the tenth digit, where CUDA's has twelve."
    ),
)
OWN_WITNESS = Rule(
    "law.own-witness",
    f"On a device, an unmodelled value is within {EPSILONS} epsilons of what the device itself "
    "gives for the plainer call.",
    agreement("Whichever allowed value a device gives, it gives at every size and in every form."),
)

_IN_SERIES = re.compile(r"^igamma|gammainc|_standard_gamma_grad|_dirichlet_grad|_polynomial_")


def own_answers(machine: Machine, witnesses: Sequence[Case]) -> list[Answer]:
    """The device's. They are silent for a call on the CPU."""
    if step_is_on_cpu(machine) or not (machine.ask and witnesses[0].inputs):
        return [Silent()] * len(witnesses)
    return machine.ask(witnesses, of_target=True)


def own_elements(
    machine: Machine, witness: Case, path: Path, on_cpu: TensorInput, own: Answer
) -> Sequence[Witnessed | None]:
    """What the target itself gives for a witness. None where it has not been asked."""
    is_cpu = is_eager_cpu(machine)
    result = on_cpu if is_cpu else tensor_at(own, path, on_cpu)
    if result is None or result.dtype != on_cpu.dtype:
        return [None] * math.prod(on_cpu.shape)
    if not is_cpu:
        machine.apply(OWN_WITNESS)
    return witnessed(witness, path, result, of_target=not is_cpu)


def witnessed(witness: Case, path: Path, result: TensorInput, of_target: bool) -> list[Witnessed]:
    dtype, place = DTYPES[result.dtype], place_of(path)
    return [
        Witnessed(x, margin(x, dtype), witness, f"{place}.flatten()[{at}].item()", of_target, at)
        for at, x in enumerate(elements_of(result))
    ]


def true_and_alike(
    true: Element, allowed: Element, own: Witnessed | None, law: Callable[[Witnessed], Element]
) -> Element:
    """`allowed` is the `true` value, with what a known defect adds to it."""
    if own is None:
        return allowed
    if allowed is not true and admits(allowed, own.centre) and not admits(true, own.centre):
        # Only the defect explains the witness, and the call need not share that.
        return allowed
    return Both(allowed, law(own))


def allowed_elements(
    machine: Machine,
    call: BoundCall,
    witness: Case,
    path: Path,
    results: tuple[TensorInput, Answer],
    allow: Callable[[Witnessed], Element],
) -> list[Element]:
    """`results` are the CPU's tensor at `path` and the device's whole answer.

    `allow` is the law that holds the call to one element of a witness.
    """
    machine.only_agrees = True
    result, own = results[0], tensor_at(results[1], path, results[0])
    dtype, given = DTYPES[result.dtype], witnessed(witness, path, result, of_target=False)
    allowed = list(map(allow, given))
    if not (given and dtype.is_inexact) or is_eager_cpu(machine):
        return allowed
    seen = elements_of(own) if own and own.dtype == result.dtype else []
    if seen:
        machine.apply(OWN_WITNESS)
    if seen and own == result:
        return allowed
    near: Sequence[Element] = given
    if not all(map(admits, allowed, seen)) or (not seen and machine.takes(WIDER_WITNESS)):
        machine.apply(WIDER_WITNESS)
        wider = list(_wider(machine, call, path, result, given))
        near = list(map(one_of, zip(given, *wider, strict=True)))
        allowed = list(map(one_of, zip(allowed, *wider, strict=True)))
    for at, element in enumerate(seen):
        radius, is_own = margin(element, dtype), not identical(element, given[at].centre)
        agreeing = allow(replace(given[at], centre=element, radius=radius, of_target=is_own))
        # Where only a latitude or a defect explains the witness, the call need not share that.
        if admits(near[at], element):
            allowed[at] = agreeing
        elif not admits(allowed[at], element):
            allowed[at] = Both(allowed[at], agreeing)
    return allowed


def tensor_at(answer: Answer, path: Path, like: TensorInput) -> TensorInput | None:
    for at in path:
        if not has_parts(answer) or at >= len(answer):
            return None
        answer = answer[at]
    return answer if type(answer) is TensorInput and answer.shape == like.shape else None


def _wider(
    machine: Machine, call: BoundCall, path: Path, result: TensorInput, given: Sequence[Witnessed]
) -> Iterator[list[Element]]:
    """For each precision in which the CPU gives such a tensor, what that allows."""
    dtype = DTYPES[result.dtype]
    precisions = (FLOAT32, FLOAT64) if dtype.real.size < FLOAT32.size else (FLOAT64,)
    witnesses = [widened(given[0].witness, precision) for precision in precisions]
    for witness, answer in zip(witnesses, answers(machine, witnesses), strict=True):
        wide = tensor_at(answer, path, result)
        if wide and DTYPES[wide.dtype].kind is dtype.kind:
            centres = (sample(cast(machine, element, dtype)) for element in elements_of(wide))
            yield [
                _around(centre, _bound(machine, call, centre, dtype), narrow, witness, dtype)
                for centre, narrow in zip(centres, given, strict=True)
            ]


def _bound(machine: Machine, call: BoundCall, centre: Number, dtype: DType) -> float:
    if not cmath.isfinite(centre):
        return 0.0
    name, epsilon = call.operator.name, working(dtype.form).epsilon
    size, share = min(size_of(centre), dtype.form.largest), WIDE_EPSILONS * epsilon
    if _IN_SERIES.search(name):
        machine.apply(SERIES)
        share = math.sqrt(epsilon)
    return max(share * size, margin(centre, dtype))


def _around(
    centre: Number, radius: float, narrow: Witnessed, witness: Case, dtype: DType
) -> Element:
    if cmath.isfinite(centre) and cmath.isfinite(narrow.centre):
        radius = max(radius, size_of(narrow.centre - centre))
    place = narrow.place.replace(".item()", f".to(torch.{dtype.name}).item()")
    near = Witnessed(centre, radius, witness, place)
    if dtype.is_float and cmath.isfinite(centre) and radius > dtype.form.largest - abs(centre):
        return one_of([near, math.copysign(math.inf, centre.real)])
    return near


def widened(witness: Case, precision: DType) -> Case:
    def wider(name: str) -> DType:
        dtype = DTYPES[name]
        if not dtype.is_inexact or dtype.real.size >= precision.size:
            return dtype
        if dtype.is_complex:
            return COMPLEX128 if precision is FLOAT64 else COMPLEX64
        return precision

    def as_input(given: TensorInput) -> TensorInput:
        dtype, stored = wider(given.dtype), elements_of(given._replace(conj=False, neg=False))
        return given._replace(dtype=dtype.name, data=b"".join(map(dtype.pack, stored)))

    def as_argument(leaf: Argument) -> Argument:
        if type(leaf) is Symbol and leaf.name in DTYPES:
            return Symbol(wider(leaf.name).name)
        return leaf

    inputs, steps = (
        tuple(map(as_input, tensors_of(witness))),
        rewrite_steps(witness.steps, as_argument),
    )
    return Case(inputs, steps, wider(witness.default_dtype).name)
