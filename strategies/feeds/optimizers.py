"""Training runs. Each feed lists runs that are all met, and the fuzzer varies their tensors."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from hypothesis import strategies as st

from zerodim.reference.case import Argument, TensorInput
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, FLOAT64, INT64, DType, Number
from zerodim.reference.operations.optimizers import ONLY_REAL, PARAMETER_DTYPES, is_declared_tensor
from zerodim.reference.training import IMPLEMENTATIONS, OPTIMIZERS, Call, Training
from zerodim.strategies import optimizer_settings as settings
from zerodim.strategies.boundaries import nearest_element
from zerodim.strategies.feed import Axis, Builder, Context, Points, feed
from zerodim.strategies.optimizer_settings import LR
from zerodim.strategies.tensors import Layout, dense, guarded, tensor_of

EVERY_DTYPE = tuple(DTYPES[name] for name in PARAMETER_DTYPES)
_WIDE = (FLOAT32, FLOAT64)
_WEIGHT = 15
"""Enough for `smoke` to meet every run."""
_STARTS = (1.3, -0.7, 1.9, -1.1, 0.6, 1.7, -1.4)
_SLOPES = (0.7, -1.1, 0.4, 0.9, 1.3, -0.6, -0.3, 1.2, -0.8, -1.4, 0.55)
_TRANSPOSED = Layout((2, 3), (1, 2))
_SMALL_AND_LONG = (dense(), dense(1), dense(3))
_LONG = (dense(3), dense(2))
_NUMBERS_ONLY = frozenset({"milestones", "last_epoch"})
"""No class computes with these: they are looked up, or compared by identity."""

_SGD = Call("SGD", {"lr": LR, "momentum": 0.6})
_ADAM = Call("Adam", {"lr": LR, "betas": (0.6, 0.85), "eps": 0.07})
_TWO_GROUPS = (Call("group", {}), Call("group", {"lr": 0.17}))
_ONE_DEFAULT = (Call("group", {}), Call("group", {}))


class Run(NamedTuple):
    """A training that has no tensors yet."""

    training: Training
    held: Collection[str] = ()
    """The hyperparameters that become tensors."""
    shape: tuple[int, ...] = ()
    layouts: Sequence[Layout] = ()
    """Of its parameters, unless an axis chooses them."""
    trouble: str = ""
    """`mixed dtypes`, `no gradient`, or the step whose gradient overflows, as in `overflow 0`."""


def _training(optimizer: Call, report: str = "parameters") -> Training:
    # RAdam is plain momentum until its sixth step.
    steps = 7 if optimizer.name == "RAdam" else 4
    return Training(
        (), (), optimizer, steps=steps, sparse=optimizer.name == "SparseAdam", report=report
    )


def implementations(optimizer: Call, context: Context) -> list[Call]:
    name = optimizer.name
    if name in settings.ONLY_LOOP or name not in settings.CLASSES:
        return [optimizer]
    ways: list[settings.Options] = [{"foreach": False}, {"foreach": True}]
    if name in settings.FUSED and not context.dtype.is_complex:
        ways.append({"fused": True})
    if context.on_device and name not in settings.NOT_CAPTURABLE:
        ways += [{"foreach": foreach, "capturable": True} for foreach in (False, True)]
    if name != "Adafactor":
        ways.append({"foreach": False, "differentiable": True})
    return [optimizer.with_options(**way) for way in ways]


def _optimizers(context: Context) -> Iterator[tuple[Call, Call]]:
    """Each setting of each class in each implementation, after the class's first setting."""
    for calls in settings.optimizers_of(context.optimizers):
        for call in calls:
            for way in implementations(call, context):
                if call is calls[0] or not way.options.get("differentiable"):
                    yield calls[0], way


def _numbers_of(call: Call) -> list[str]:
    """The names of the hyperparameters that a tensor could hold."""
    training = Training((), (), call)
    found = (name for _, name, value in training.hyperparameters if type(value) in (int, float))
    return [name for name in dict.fromkeys(found) if name not in _NUMBERS_ONLY]


def _in_each_shape(training: Training, *held: str) -> Iterator[Run]:
    yield Run(training, held, ())
    yield Run(training, held, (1,))


def declared_tensors(context: Context) -> Iterator[Run]:
    for first, call in _optimizers(context):
        training = _training(call)
        declared = [name for name in call.options if is_declared_tensor(training, call, name)]
        yield from _in_each_shape(training, "lr")
        if declared[1:]:
            yield from _in_each_shape(training, *declared[1:])
            yield from _in_each_shape(training, *declared)
        if _is_first(first, call):
            yield Run(training._replace(report="sharing"), declared)


def _is_first(first: Call, call: Call) -> bool:
    return call.without(*IMPLEMENTATIONS) == first


def other_tensors(context: Context) -> Iterator[Run]:
    met = set()
    for first, call in _optimizers(context):
        training, way = _training(call), tuple(map(call.options.get, IMPLEMENTATIONS))
        for name in () if call.options.get("differentiable") else _numbers_of(call):
            if not is_declared_tensor(training, call, name) and (call.name, name, way) not in met:
                met.add((call.name, name, way))
                yield from _in_each_shape(training, name)
        if not _is_first(first, call):
            continue
        # A group's own values do not pass through the class's constructor.
        own = [name for name in call.options if is_declared_tensor(training, call, name)] or ["lr"]
        group = Call("group", {name: call.options[name] for name in own}).with_options(lr=0.17)
        yield from _in_each_shape(training._replace(groups=(Call("group", {}), group)), "group")
        yield Run(training._replace(optimizer=call.with_options(lr=0.0)), ["lr"])
        yield Run(training._replace(optimizer=call.with_options(lr=0.0)))
        if call.name in ("SGD", "Adam", "AdamW"):
            yield Run(_training(call.with_options(weight_decay=0.0)), ["weight_decay"])
        yield Run(training._replace(reload=True), own, (1,))
        if not any(way):
            yield Run(training._replace(reload=True, report="sharing"), own)


def parameters(context: Context) -> Iterator[Run]:
    for first, call in _optimizers(context):
        training = _training(call)
        yield Run(training, layouts=(*_SMALL_AND_LONG, dense(1, 1), dense(35)))
        if call.name == "ASGD":
            yield Run(training._replace(report="averages"), layouts=_SMALL_AND_LONG)
        if not _is_first(first, call):
            continue
        yield Run(training, layouts=[dense()])
        yield Run(training, layouts=[dense(1)])
        yield Run(training, layouts=[_TRANSPOSED, dense(2)])
        yield Run(training, layouts=[dense(0), dense(), dense(2)], trouble="no gradient")
        yield Run(training, ["lr"], layouts=_SMALL_AND_LONG, trouble="mixed dtypes")
        yield Run(training._replace(reload=True), layouts=_SMALL_AND_LONG)
        if call.name in settings.TAKES_SPARSE and not call.options.get("fused"):
            yield Run(training._replace(sparse=True), layouts=_SMALL_AND_LONG)
            yield from _in_each_shape(training._replace(sparse=True), "lr")


def schedules(context: Context) -> Iterator[Run]:
    def scheduled(scheduler: Call, report: str = "rates", optimizer: Call = _SGD) -> Training:
        return _training(optimizer, report)._replace(scheduler=scheduler)

    def of_build(*schedulers: Call) -> list[Call]:
        return [call for call in schedulers if settings.is_in(context.optimizers, call)]

    for scheduler in of_build(*settings.SCHEDULERS, *settings.CHAINS):
        for report in ("rates", "get_last_lr", "sharing"):
            yield from _in_each_shape(scheduled(scheduler, report), "lr")
        rates = scheduled(scheduler)
        yield Run(rates._replace(groups=_TWO_GROUPS), ["lr"])
        yield Run(rates._replace(groups=_ONE_DEFAULT), ["lr"])
        yield Run(rates._replace(reload=True), ["lr"])
        yield Run(rates._replace(reload=True))
        yield Run(scheduled(scheduler, "parameters", _ADAM.with_options(fused=True)), ["lr"])
    for scheduler in of_build(*settings.SCHEDULERS):
        without_state = scheduled(scheduler, "sharing", Call("SGD", {"lr": LR}))
        yield Run(without_state._replace(reload=True), ["lr"])
        for name in _numbers_of(scheduler):
            report = "parameters" if "momentum" in name else "rates"
            yield from _in_each_shape(scheduled(scheduler, report), name)
            yield Run(scheduled(scheduler, report), ["lr", name])
            if name.endswith(("lr", "momentum")):
                yield Run(scheduled(scheduler, "sharing"), [name])
                yield Run(scheduled(scheduler, "sharing"), ["lr", name])
        if "max_momentum" in scheduler.options:
            yield from _in_each_shape(scheduled(scheduler, "parameters", _ADAM), "betas")
        elif "metrics" not in scheduler.options:
            resumed = (Call("group", {"initial_lr": 0.37}),)
            for report in ("rates", "sharing"):
                training = scheduled(scheduler.with_options(last_epoch=1), report)
                yield Run(training._replace(groups=resumed), ["lr", "initial_lr"])
    for scheduler in of_build(*settings.OTHER_SCHEDULES):
        yield from _in_each_shape(scheduled(scheduler), "lr")
        yield Run(scheduled(scheduler, "sharing"), ["lr"])
        yield Run(scheduled(scheduler), ["lr", *_floats_of(scheduler)])
    for scheduler in of_build(*settings.BY_GROUP):
        for groups in (_TWO_GROUPS, _ONE_DEFAULT):
            yield Run(scheduled(scheduler)._replace(groups=groups), ["lr"])
        yield Run(scheduled(scheduler)._replace(groups=_TWO_GROUPS), _floats_of(scheduler))
    # Some optimizers copy the rate into their state, where a scheduler must not reach it.
    for first, call in _optimizers(context):
        if _is_first(first, call):
            yield Run(scheduled(settings.SCHEDULERS[0], "parameters", call), ["lr"])


def _floats_of(call: Call) -> list[str]:
    return [name for name in _numbers_of(call) if type(call.options[name]) is not int]


def clipping(context: Context) -> Iterator[Run]:
    for clip in settings.CLIPS:
        if context.dtype.is_complex and "clip_value" in clip.options:
            continue
        for foreach in (False, True):
            training = _training(Call("SGD", {"lr": LR}))
            training = training._replace(clip=clip.with_options(foreach=foreach))
            for report in ("parameters", "norms") if "max_norm" in clip.options else ["parameters"]:
                reported = training._replace(report=report)
                for layouts in ([dense()], [dense(1)], (*_SMALL_AND_LONG, _TRANSPOSED)):
                    yield Run(reported, layouts=layouts)
                yield Run(reported, layouts=_SMALL_AND_LONG, trouble="mixed dtypes")
            for name in clip.options:
                yield from _in_each_shape(training, name)


def scaling(context: Context) -> Iterator[Run]:
    growing, told = settings.SCALERS
    for first, call in _optimizers(context):
        has_own_code = call.name in settings.FUSED
        if not has_own_code or call.options.get("differentiable"):
            continue
        training = _training(call)._replace(scaler=growing)
        yield from (Run(training, trouble=trouble) for trouble in ("", "overflow 0", "overflow 2"))
        if _is_first(first, call):
            yield Run(training, ["lr"], trouble="overflow 1")
            yield Run(training._replace(clip=settings.CLIPS[0]))
            yield Run(training._replace(report="scales", reload=True), trouble="overflow 2")
    for scaler in (growing, told):
        for name in _numbers_of(scaler):
            for report in ("scales", "sharing"):
                training = _training(_SGD, report)._replace(scaler=scaler)
                yield from (Run(training, [name], shape, (), "overflow 2") for shape in ((), (1,)))


def _tensor(dtype: DType, view: Layout, numbers: Sequence[float], shift: int) -> TensorInput:
    def element(at: int) -> Number:
        real, imag = (numbers[(shift + place) % len(numbers)] for place in (at, at + 3))
        return nearest_element(dtype, complex(real, imag) if dtype.is_complex else real)

    return tensor_of(dtype, view, [element(at) for at in range(len(numbers))])


@cache
def parameters_of(
    dtype: DType, layouts: tuple[Layout, ...], steps: int, trouble: str = ""
) -> tuple[tuple[TensorInput, ...], tuple[TensorInput, ...]]:
    """With their gradients."""
    starts, gradients = [], []
    for at, view in enumerate(layouts):
        own = dtype
        if trouble == "mixed dtypes" and at == 0:
            own = FLOAT64 if dtype is FLOAT32 else FLOAT32
        starts.append(_tensor(own, view, _STARTS, 2 * at))
        gradients.append(_tensor(own, dense(steps, *view.shape), _SLOPES, 5 * at))
    if trouble == "no gradient":
        gradients.pop()
    if trouble.startswith("overflow"):
        data, start = gradients[0].data, int(trouble[-1]) * math.prod(layouts[0].shape) * dtype.size
        assert isinstance(data, bytes)
        data = data[:start] + dtype.pack(math.inf) + data[start + dtype.size :]
        gradients[0] = gradients[0]._replace(data=data)
    return tuple(starts), tuple(gradients)


def holding(dtype: DType, view: Layout, number: float, on_cpu: bool) -> TensorInput:
    dtype = INT64 if type(number) is int else dtype
    return tensor_of(dtype, view, [nearest_element(dtype, number)], on_cpu)


class Variety(NamedTuple):
    """What a run leaves open."""

    layouts: tuple[Layout, ...]
    holder: DType
    at_offset: bool
    on_device: bool
    """Whether the hyperparameters' tensors are, if there is one."""
    default_dtype: str
    factor: float = 1.0
    """Of every rate."""


def _variety(run: Run, context: Context, random: Random) -> Variety:
    """In float64 nothing narrower takes part, so that the bound is tight."""
    dtype, optimizer = context.dtype, run.training.optimizer
    is_wide = dtype in _WIDE
    # The default dtype is that of the numbers in an optimizer's state.
    has_numbers = optimizer.name in ("ASGD", "NAdam") or _computes_with_step(optimizer)
    return Variety(
        _SMALL_AND_LONG if random.random() < 0.75 else _LONG,
        dtype if is_wide else random.choice(_WIDE),
        at_offset=random.random() < 0.3,
        on_device=dtype is FLOAT32 if is_wide else random.random() < 0.5,
        default_dtype="float64" if has_numbers and random.random() < 0.6 else "float32",
    )


def _computes_with_step(optimizer: Call) -> bool:
    return bool(optimizer.options.get("capturable") or optimizer.options.get("differentiable"))


def _varieties(context: Context) -> st.SearchStrategy[Variety]:
    return st.builds(
        Variety,
        st.sampled_from([_SMALL_AND_LONG, _LONG, (dense(), dense()), (dense(1), dense(2, 3))]),
        st.sampled_from(_WIDE),
        st.booleans(),
        st.booleans(),
        st.sampled_from(["float32", "float64"]),
        st.floats(0.75, 1),
    )


def _built(case: Builder, point: tuple[Run, Variety], drawn: Variety | None) -> None:
    run, context = point[0], case.context
    variety, training = drawn or point[1], run.training
    layouts = tuple(run.layouts) or variety.layouts
    if training.optimizer.name == "Muon":
        layouts = tuple(dense(math.prod(view.shape), 1) for view in layouts if 0 not in view.shape)
    if not _is_valid(training, run.trouble, context):
        return

    def given(call: Call, option: str, value: Argument) -> Argument:
        if type(value) is float and option.endswith("lr"):
            value *= variety.factor
        is_held = option in run.held or call.name in run.held
        if not is_held or type(value) is bool or not isinstance(value, int | float):
            return value
        view = (guarded if variety.at_offset else dense)(*run.shape)
        if option == "new_scale":
            # It must be like the scale itself.
            return holding(FLOAT32, view, value, on_cpu=False)
        is_placed = variety.on_device and variety.holder in context.available
        return holding(variety.holder, view, value, on_cpu=context.on_device and not is_placed)

    starts, gradients = parameters_of(case.dtype, layouts, training.steps, run.trouble)
    built = training.with_values(given)._replace(parameters=starts, gradients=gradients).as_case()
    case.inputs, case.steps = list(built.inputs), list(built.steps)
    case.default_dtype = variety.default_dtype if FLOAT64 in context.available else "float32"


def _is_valid(training: Training, trouble: str, context: Context) -> bool:
    """Whether the plain run is one that PyTorch documents."""
    name, dtype = training.optimizer.name, context.dtype
    if trouble == "mixed dtypes" and (name == "LBFGS" or not context.available.issuperset(_WIDE)):
        return False
    if name == "LBFGS":
        return not training.groups[1:] and dtype.form.bits > 16
    if name == "SparseAdam" and not training.optimizer.options["lr"]:
        return False
    if name not in settings.CLASSES:
        return dtype in _WIDE
    return not (dtype.is_complex and name in ONLY_REAL)


def _declare(runs: Callable[[Context], Iterator[Run]], **shares: float) -> None:
    """Float64 gets every run, as float32 does on a device. `shares` are of the other dtypes."""

    def points(context: Context) -> Points:
        random = Random(f"{runs.__name__} {context.dtype.name}")
        is_main = context.dtype is FLOAT64 or (context.dtype is FLOAT32 and context.on_device)
        share = 1 if is_main else shares[context.dtype.name]
        chosen = (run for run in runs(context) if random.random() < share)
        return Points([(run, _variety(run, context, random)) for run in chosen], core=1)

    dtypes = [FLOAT64, *(DTYPES[name] for name in shares)]
    listed, drawn = Axis(points), Axis(lambda context: Points([None], core=1), _varieties)
    declare = feed(
        OPTIMIZERS, dtypes=dtypes, required=dtypes, weight=_WEIGHT, run=listed, drawn=drawn
    )
    declare(_built)


_declare(declared_tensors, float32=0.5, float16=0.15, bfloat16=0.15, complex128=0.25)
_declare(other_tensors, float32=0.1)
_declare(parameters, float32=1, float16=0.4, bfloat16=0.4, complex64=0.25, complex128=1)
_declare(schedules, float32=0.1)
_declare(clipping, float32=0.5, float16=0.3, bfloat16=0.3, complex64=0.3, complex128=0.5)
_declare(scaling, float32=0.5, bfloat16=0.2)
