"""The traits of a training run, and the runs that are simpler or differ in one respect."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from zerodim.conformance.conditions.analysis import StepAnalysis
from zerodim.reference.case import Argument, Case, TensorInput
from zerodim.reference.laws.plain_runs import number_of, overflows, tensors_in
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, FLOAT64, DType
from zerodim.reference.operations.optimizers import training_in
from zerodim.reference.training import IMPLEMENTATIONS, Call, Training
from zerodim.reports.conditions import BOTH, ONE_STEP
from zerodim.strategies import optimizer_settings as settings
from zerodim.strategies.feed import Context
from zerodim.strategies.feeds.optimizers import (
    EVERY_DTYPE,
    holding,
    implementations,
    parameters_of,
)
from zerodim.strategies.tensors import Layout, dense

_PARTS = {
    "scheduler": None,
    "clip": None,
    "scaler": None,
    "groups": (),
    "reload": False,
    "sparse": False,
}
"""Each with what stands for its absence."""


def training_at(analysis: StepAnalysis) -> Training:
    step = analysis.step
    names = [*Training._fields[: len(step.args)], *(name for name, _ in step.kwargs)]
    return training_in(analysis.before, list(zip(names, analysis.after.operands, strict=True)))[0]


def training_traits(analysis: StepAnalysis) -> dict[str, str]:
    training = training_at(analysis)
    parameters, held = tensors_in(training.parameters), training.held
    smallest = min(parameters, key=lambda tensor: (len(tensor.shape), math.prod(tensor.shape)))
    chosen = [name for name in IMPLEMENTATIONS if training.optimizer.options.get(name)]
    given = (name for call in training.calls for name in call.options)
    additions = [name for name in ("groups", "reload", "sparse") if getattr(training, name)]
    additions += [_named(call) for call in (training.clip, training.scaler) if call]
    if overflows(training):
        additions.append("an overflow")
    return {
        "ops": analysis.form.op.name,
        "dtypes": _joined([tensor.dtype for tensor in parameters]),
        "optimizer": training.optimizer.name,
        "scheduler": _joined([call.name for call in training.schedulers]),
        "implementation": " and ".join(chosen) or "the loop",
        "hyperparameter": _joined([name for _, name, _ in held]),
        "held": _joined([_kind_of(tensor) for *_, tensor in held]),
        **({"holder": _joined([tensor.dtype for *_, tensor in held])} if held else {}),
        "rank": str(len(smallest.shape)) if len(smallest.shape) < 2 else "2 or more",
        "size": str(math.prod(smallest.shape)),
        "options": _joined([name for name in given if name not in ("lr", *IMPLEMENTATIONS)]),
        "addition": _joined(additions),
        "default": analysis.case.default_dtype,
        "steps": ONE_STEP,
    }


def _named(call: Call) -> str:
    return f"{call.name} with foreach" if call.options.get("foreach") else call.name


def _joined(values: Sequence[str]) -> str:
    return BOTH.join(sorted(set(values))) or "absent"


def _kind_of(tensor: TensorInput) -> str:
    kind = "one-element" if tensor.shape else "zero-dim"
    return f"{kind} on the CPU" if tensor.on_cpu else kind


def simpler_trainings(analysis: StepAnalysis) -> Iterator[Case]:
    training, default_dtype = training_at(analysis), analysis.case.default_dtype
    yield training.as_case()
    for simpler in (*_with_less(training), *_with_fewer_steps(training)):
        yield simpler.as_case(default_dtype)


def _with_less(training: Training) -> Iterator[Training]:
    """Each lacks one thing."""
    for name, absent in _PARTS.items():
        if getattr(training, name):
            yield training._replace(**{name: absent})  # type: ignore[arg-type]
    for member in training.scheduler.members if training.scheduler else ():
        yield training._replace(scheduler=member)
    count = len(training.parameters)
    for at in range(count if count > max(len(training.groups), 1) else 0):
        parameters, gradients = (
            (*tensors[:at], *tensors[at + 1 :])
            for tensors in (training.parameters, training.gradients)
        )
        yield training._replace(parameters=parameters, gradients=gradients)
    for name in dict.fromkeys(name for _, name, _ in training.held):
        yield training.with_values(partial(_as_number, name))
    for owner, name in ((call, name) for call in training.calls for name in call.options):
        if name != "lr":
            yield training.changed(partial(_without, owner.name, name))


def _as_number(wanted: str, call: Call, name: str, value: Argument) -> Argument:
    return number_of(value) if name == wanted else value


def _without(owner: str, name: str, call: Call) -> Call:
    return call.without(name) if call.name == owner else call


def _with_fewer_steps(training: Training) -> Iterator[Training]:
    for steps in range(1, training.steps):
        gradients = (_first_rows(tensor, steps) for tensor in tensors_in(training.gradients))
        yield training._replace(steps=steps, gradients=tuple(gradients))


def _first_rows(tensor: TensorInput, rows: int) -> TensorInput:
    view = Layout((rows, *tensor.shape[1:]), tensor.strides, tensor.offset)
    assert isinstance(tensor.data, bytes)
    data = tensor.data[: view.storage_length * DTYPES[tensor.dtype].size]
    return tensor._replace(shape=view.shape, data=data)


class TrainingVariations:
    def __init__(self, analysis: StepAnalysis, context: Context) -> None:
        self._training, self._default_dtype = training_at(analysis), analysis.case.default_dtype
        self._first = tensors_in(self._training.parameters)[0]
        self._context = context._replace(dtype=DTYPES[self._first.dtype])

    def axes(self, suspected_ops: Collection[str]) -> list[Iterator[Case]]:
        training, context = self._training, self._context
        plain = training.optimizer.without(*IMPLEMENTATIONS)
        own_view = dense(*self._first.shape)
        axes = (
            _with_less(training),
            (training._replace(optimizer=call) for call in implementations(plain, context)),
            self._holders(),
            (self._shaped(context.dtype, dense(*shape)) for shape in ((), (1,), (3,), (2, 3))),
            (self._shaped(dtype, own_view) for dtype in context.among(EVERY_DTYPE)),
            self._classes(),
        )
        default_dtypes = map(training.as_case, ("float32", "float64"))
        return [*(map(self._case, axis) for axis in axes), default_dtypes]

    def resized(self, count: int) -> Case:
        return self._case(self._shaped(self._context.dtype, dense(count)))

    def _case(self, training: Training) -> Case:
        return training.as_case(self._default_dtype)

    def _shaped(self, dtype: DType, view: Layout) -> Training:
        training = self._training
        trouble = "overflow 0" if overflows(training) and view.storage_length else ""
        layouts = (view,) * len(training.parameters)
        parameters, gradients = parameters_of(dtype, layouts, training.steps, trouble)
        return training._replace(parameters=parameters, gradients=gradients)

    def _holders(self) -> Iterator[Training]:
        def held(shape: tuple[int, ...], dtype: DType | None, on_cpu: bool | None) -> Training:
            def change(call: Call, name: str, value: Argument) -> Argument:
                number = number_of(value)
                if type(value) is not TensorInput or not isinstance(number, int | float):
                    return value
                place = value.on_cpu if on_cpu is None else on_cpu
                return holding(dtype or DTYPES[value.dtype], dense(*shape), number, place)

            return self._training.with_values(change)

        for *_, tensor in self._training.held[:1]:
            yield from (held(shape, None, None) for shape in ((), (1,)))
            yield from (held(tensor.shape, dtype, None) for dtype in (FLOAT32, FLOAT64))
            if self._context.on_device:
                yield held(tensor.shape, None, not tensor.on_cpu)

    def _classes(self) -> Iterator[Training]:
        """Another class takes over those of the failing one's options that it has too."""
        training, build = self._training, self._context.optimizers
        for calls in settings.optimizers_of(build):
            own, name = training.optimizer.options, calls[0].name
            known = {option for call in calls for option in call.options} | {*IMPLEMENTATIONS}
            other = Call(name, {option: own[option] for option in own if option in known})
            # Not every class has `foreach`, and the loop is the CPU's default.
            is_loop = name in settings.ONLY_LOOP and not own.get("foreach")
            yield training._replace(optimizer=other.without("foreach") if is_loop else other)
        for other in settings.SCHEDULERS if training.scheduler else ():
            own = training.scheduler.options if training.scheduler else {}
            common = {name: own[name] for name in own if name in other.options}
            yield training._replace(scheduler=other.with_options(**common))
