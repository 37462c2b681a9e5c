"""Gives the inputs of a case their wrappings."""

from collections.abc import Mapping

from zerodim.conformance.targets.catalogue import kinds
from zerodim.conformance.targets.kind import Kind
from zerodim.reference.case import Case, TensorInput, Wrapping, wrappings_of
from zerodim.strategies.tensors import retiled


def kind_in(case: Case) -> type[Kind] | None:
    """The built-in target that has the wrappings of the case, if it has any."""
    names = {wrapping.name for wrapping in wrappings_of(case)}
    return next((kind for kind in kinds() if names and names.issubset(kind.wrappings)), None)


def wrapped(case: Case, wrappings: Mapping[int, Wrapping | None]) -> Case:
    """The wrappings are by input. Those that are not named keep theirs."""
    inputs = list(case.inputs)
    for at, wrapping in wrappings.items():
        if type(given := inputs[at]) is TensorInput:
            inputs[at] = (retiled(given) if wrapping else given)._replace(wrapping=wrapping)
    return case._replace(inputs=tuple(inputs))


def subject_of(case: Case) -> int | None:
    """The first of the inputs with the most dimensions."""
    inputs = enumerate(case.inputs)
    ranks = {at: len(given.shape) for at, given in inputs if type(given) is TensorInput}
    return max(ranks, key=ranks.__getitem__, default=None)


def wrapped_alike(case: Case, kind: type[Kind], name: str) -> Case | None:
    """Each tensor with dimensions has that wrapping, or else its first. The subject must."""
    subject, wrappings = subject_of(case), dict[int, Wrapping]()
    for at, given in enumerate(case.inputs):
        if type(given) is TensorInput and (given.shape or at == subject):
            found = sorted(kind.wrappings_for(given), key=lambda wrapping: wrapping.name != name)
            wrappings |= {at: found[0]} if found else {}
    return (
        wrapped(case, wrappings)
        if subject in wrappings and wrappings[subject].name == name
        else None
    )


def refitted(case: Case) -> Case:
    """After its tensors have changed. One that its wrapping no longer fits becomes plain."""
    kind, wrappings = kind_in(case), dict[int, Wrapping | None]()
    for at, given in enumerate(case.inputs):
        if kind and type(given) is TensorInput and given.wrapping:
            fits = kind.can_wrap(given, given.wrapping)
            wrappings[at] = given.wrapping._replace(terms=None) if fits else None
    return wrapped(case, wrappings)
