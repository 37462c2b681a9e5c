"""What a lawful call may give on a target that has a mathematical library of its own."""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from zerodim.reference.allowed import Element, admits, identical, one_of, sample
from zerodim.reference.case import Argument, Case, Symbol, TensorInput, rewrite
from zerodim.reference.laws.witnesses import (
    EPSILONS,
    Answer,
    Path,
    Silent,
    Witnessed,
    answers,
    elements_of,
    margin,
    place_of,
    size_of,
)
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import COMPLEX128, DTYPES, FLOAT64, DType
from zerodim.reference.rules import Latitude, Rule, agreement, documented
from zerodim.reference.semantics.conversion import cast
from zerodim.reference.semantics.devices import step_is_on_cpu

WIDE_EPSILONS = 16

WIDER_WITNESS = Latitude(
    "law.wider-witness",
    "On any target but eager CPU, a lawful value may instead be near the witness that eager CPU "
    f"computes in float64 or complex128: within {WIDE_EPSILONS} epsilons of its magnitude, or as "
    "near as the CPU's own value is. It may overflow where that bound does.",
    documented(
        "PyTorch's notes on numerical accuracy promise no equal bits on two devices, and a target "
        "is not wrong for being more accurate than the CPU. CUDA's programming guide allows its "
        "functions up to 11 ULP."
    ),
)
OWN_WITNESS = Rule(
    "law.own-witness",
    f"On a device, a lawful value is within {EPSILONS} epsilons of what the device itself gives "
    "for the witness, if that is an allowed value.",
    agreement("Whichever allowed value a device gives, it gives at every size and in every form."),
)


def own_answers(machine: Machine, witnesses: Sequence[Case]) -> list[Answer]:
    """The device's. They are silent for a call on the CPU."""
    if step_is_on_cpu(machine) or not (machine.ask and witnesses[0].inputs):
        return [Silent()] * len(witnesses)
    return machine.ask(witnesses, of_target=True)


def allowed_elements(
    machine: Machine,
    witness: Case,
    path: Path,
    result: TensorInput,
    own: Answer,
    allow: Callable[[Witnessed], Element],
) -> list[Element]:
    """`result` is the CPU's tensor at `path`, and `allow` the law that holds a call to a value."""
    dtype, place = DTYPES[result.dtype], place_of(path)
    given = [
        Witnessed(each, margin(each, dtype), witness, f"{place}.flatten()[{at}].item()")
        for at, each in enumerate(elements_of(result))
    ]
    allowed = list(map(allow, given))
    if not dtype.is_inexact or _is_eager_cpu(machine):
        return allowed
    own = _tensor_at(own, path, result)
    if own is None or own.dtype != result.dtype:
        wider = _wider(machine, path, result, given) if machine.takes(WIDER_WITNESS) else []
        return [one_of(pair) for pair in zip(allowed, wider, strict=False)] or allowed
    machine.apply(OWN_WITNESS)
    wider = []
    for at, element in enumerate(elements_of(own)):
        if identical(element, given[at].centre):
            continue
        if not admits(allowed[at], element):
            machine.apply(WIDER_WITNESS)
            wider = wider or _wider(machine, path, result, given)
            allowed[at] = one_of([allowed[at], *wider[at : at + 1]])
        if admits(allowed[at], element):
            radius = margin(element, dtype)
            allowed[at] = allow(replace(given[at], centre=element, radius=radius, of_target=True))
    return allowed


def _is_eager_cpu(machine: Machine) -> bool:
    if machine.device == "cpu":
        return machine.ask is None or machine.ask.is_own
    return step_is_on_cpu(machine)


def _tensor_at(answer: Answer, path: Path, like: TensorInput) -> TensorInput | None:
    for at in path:
        if type(answer) not in (list, tuple) or at >= len(answer):
            return None
        answer = answer[at]
    return answer if type(answer) is TensorInput and answer.shape == like.shape else None


def _wider(
    machine: Machine, path: Path, result: TensorInput, given: Sequence[Witnessed]
) -> list[Element]:
    """Nothing, if the CPU gives no such tensor in the wider dtype."""
    if not given:
        return []
    dtype, witness = DTYPES[result.dtype], _in_double(given[0].witness)
    wide = _tensor_at(answers(machine, [witness])[0], path, result)
    if wide is None or DTYPES[wide.dtype].kind is not dtype.kind:
        return []
    return [
        _around(sample(cast(machine, element, dtype)), narrow, witness, dtype)
        for element, narrow in zip(elements_of(wide), given, strict=True)
    ]


def _around(centre: Element, narrow: Witnessed, witness: Case, dtype: DType) -> Element:
    radius = margin(centre, dtype, WIDE_EPSILONS)
    if cmath.isfinite(centre) and cmath.isfinite(narrow.centre):
        radius = max(radius, size_of(narrow.centre - centre))
    place = narrow.place.replace(".item()", f".to(torch.{dtype.name}).item()")
    near = Witnessed(centre, radius, witness, place)
    if dtype.is_float and math.isfinite(centre) and radius > dtype.form.largest - abs(centre):
        return one_of([near, math.copysign(math.inf, centre)])
    return near


def _in_double(witness: Case) -> Case:
    def named(leaf: Argument) -> Argument:
        if type(leaf) is Symbol and leaf.name in DTYPES:
            return Symbol(_double_of(DTYPES[leaf.name]).name)
        return leaf

    return Case(tuple(map(_widened, witness.inputs)), rewrite(witness.steps, named), FLOAT64.name)


def _widened(given: TensorInput) -> TensorInput:
    wide = _double_of(DTYPES[given.dtype])
    stored = elements_of(given._replace(conj=False, neg=False))
    return given._replace(dtype=wide.name, data=b"".join(map(wide.pack, stored)))


def _double_of(dtype: DType) -> DType:
    if dtype.is_complex:
        return COMPLEX128
    return FLOAT64 if dtype.is_inexact else dtype
