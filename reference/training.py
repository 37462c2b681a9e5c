"""A training run: a few steps of an optimizer, and what goes with it. A case holds it as one step.

    train([x], [y], ("Adam", ("lr", z)), scheduler=("StepLR", ("step_size", 2)), report="rates")

`source/training_loop.py` says what that stands for. The executor loads this module under the
user's Python, so it keeps to Python 3.9.
"""

from __future__ import annotations

import keyword
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from zerodim.reference.case import (
    Argument,
    Case,
    ListOf,
    Ref,
    Step,
    TensorInput,
    is_tuple,
    rewrite_step,
)
from zerodim.reference.errors import NotModelled

TRAIN = "train"
"""The step's call."""
OPTIMIZERS = "optimizers"
"""The name of its cells."""
REPORTS = ("parameters", "averages", "rates", "get_last_lr", "norms", "scales", "sharing")
CLIPS = ("clip_grad_norm_", "clip_grad_value_")
IMPLEMENTATIONS = ("foreach", "fused", "capturable", "differentiable")
"""The options that choose how a result is computed, and not which."""
_MOST_STEPS = 32


class Call(NamedTuple):
    """Of a class or a function, by its bare name. A group of parameters is called `group`."""

    name: str
    options: Mapping[str, Argument]
    members: tuple[Call, ...] = ()
    """The schedulers that it chains."""

    def with_options(self, **options: Argument) -> Call:
        return self._replace(options={**self.options, **options})

    def without(self, *names: str) -> Call:
        kept = {name: value for name, value in self.options.items() if name not in names}
        return self._replace(options=kept)

    def and_members(self) -> Iterator[Call]:
        for member in self.members:
            yield from member.and_members()
        yield self

    def changed(self, change: Callable[[Call], Call]) -> Call:
        return change(self._replace(members=tuple(own.changed(change) for own in self.members)))

    @property
    def written(self) -> Argument:
        members = tuple(member.written for member in self.members)
        return (self.name, *([("schedulers", members)] if members else []), *self.options.items())


class Training(NamedTuple):
    """Its tensors are references in a step, and elsewhere the inputs themselves."""

    parameters: tuple[Argument, ...]
    gradients: tuple[Argument, ...]
    """For each of the first parameters, a tensor with a row for each step."""
    optimizer: Call
    groups: tuple[Call, ...] = ()
    """The parameters are dealt to these in turn."""
    scheduler: Call | None = None
    clip: Call | None = None
    scaler: Call | None = None
    steps: int = 4
    reload: bool = False
    """Whether the state is saved and loaded again after the first step."""
    sparse: bool = False
    """Whether the gradients are."""
    report: str = "parameters"
    """What the run gives."""

    @property
    def schedulers(self) -> list[Call]:
        return list(self.scheduler.and_members()) if self.scheduler else []

    @property
    def calls(self) -> list[Call]:
        others = filter(None, (self.clip, self.scaler))
        return [self.optimizer, *self.groups, *self.schedulers, *others]

    @property
    def hyperparameters(self) -> Iterator[tuple[Call, str, Argument]]:
        """Each with its call and its name. A pair or a list gives its members."""
        for call in self.calls:
            for name, value in call.options.items():
                yield from ((call, name, part) for part in parts_of(value))

    @property
    def held(self) -> list[tuple[Call, str, TensorInput]]:
        """The hyperparameters that are tensors."""
        found = self.hyperparameters
        return [(call, name, value) for call, name, value in found if type(value) is TensorInput]

    def changed(self, change: Callable[[Call], Call]) -> Training:
        return self._replace(
            optimizer=change(self.optimizer),
            groups=tuple(map(change, self.groups)),
            scheduler=self.scheduler and self.scheduler.changed(change),
            clip=self.clip and change(self.clip),
            scaler=self.scaler and change(self.scaler),
        )

    def with_values(self, change: Callable[[Call, str, Argument], Argument]) -> Training:
        """With `change` applied to each of the `hyperparameters`."""

        def changed(call: Call, name: str, value: Argument) -> Argument:
            parts = tuple(change(call, name, part) for part in parts_of(value))
            if type(value) is ListOf:
                return ListOf(parts)
            return parts if is_tuple(value) else parts[0]

        def revalued(call: Call) -> Call:
            options = {name: changed(call, name, value) for name, value in call.options.items()}
            return call._replace(options=options)

        return self.changed(revalued)

    def as_case(self, default_dtype: str = "float32") -> Case:
        """A tensor that is given twice becomes one input."""
        inputs: dict[int, TensorInput] = {}

        def numbered(leaf: Argument) -> Argument:
            if type(leaf) is not TensorInput:
                return leaf
            inputs[id(leaf)] = leaf
            return Ref(list(inputs).index(id(leaf)))

        kwargs: list[tuple[str, Argument]] = []
        for name, default in self._field_defaults.items():
            if (value := getattr(self, name)) != default:
                value = tuple(group.written for group in value) if name == "groups" else value
                kwargs.append((name, value.written if type(value) is Call else value))
        args = ListOf(self.parameters), ListOf(self.gradients), self.optimizer.written
        step = rewrite_step(Step(TRAIN, args, tuple(kwargs)), numbered)
        return Case(tuple(inputs.values()), (step,), default_dtype)


def parts_of(value: Argument) -> tuple[Argument, ...]:
    return value.items if type(value) is ListOf else value if is_tuple(value) else (value,)


def training_of(step: Step) -> Training:
    """Raises NotModelled. Its names end up in scripts, so each must be a name and no more."""
    given = {**dict(zip(Training._fields, step.args)), **dict(step.kwargs)}
    steps, report = given.get("steps", 4), given.get("report", REPORTS[0])
    if type(steps) is not int or not 0 < steps <= _MOST_STEPS:
        raise NotModelled(f"{TRAIN} with other than 1 to {_MOST_STEPS} steps")
    if type(report) is not str or report not in REPORTS:
        raise NotModelled(f"{TRAIN} with a report other than {', '.join(REPORTS)}")
    scheduler, clip, scaler = (
        None if given.get(name) is None else _call(given[name])
        for name in ("scheduler", "clip", "scaler")
    )
    training = Training(
        parts_of(given["parameters"]),
        parts_of(given["gradients"]),
        _call(given["optimizer"]),
        tuple(map(_call, parts_of(given.get("groups", ())))),
        scheduler,
        clip,
        scaler,
        steps,
        given.get("reload") is True,
        given.get("sparse") is True,
        report,
    )
    classes = [training.optimizer, *training.schedulers]
    if not all(call.name[0].isupper() for call in classes) or (clip and clip.name not in CLIPS):
        raise NotModelled(f"{TRAIN} with other than classes of torch.optim, or {CLIPS}")
    return training


def _call(written: Argument) -> Call:
    name, *rest = parts_of(written) or (None,)
    pairs = list(map(parts_of, rest))
    if any(len(pair) != 2 for pair in pairs):
        raise NotModelled(f"{TRAIN} with an option that is no pair of a name and a value")
    options = {_name(option): value for option, value in pairs}
    members = tuple(map(_call, parts_of(options.pop("schedulers", ()))))
    return Call(_name(name), options, members)


def _name(given: Argument) -> str:
    if type(given) is not str or not given.isidentifier() or keyword.iskeyword(given):
        raise NotModelled(f"{TRAIN} with {given!r:.40} in place of a name")
    return given
