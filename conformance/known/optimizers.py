"""Defects of optimizers, schedulers and the gradient scaler."""

import cmath
import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from itertools import combinations, pairwise, takewhile

from zerodim.conformance.known.registry import (
    HIGH,
    INTENDED,
    LOW,
    MEDIUM,
    SHARED_AS_INTERPRETED,
    SHARED_AS_READ,
    Deviation,
    upstream,
)
from zerodim.conformance.known.updates import IGNORES_STRIDES, LEAST_LANES, SGD_SKIPS_VECTORS
from zerodim.reference.allowed import ANYTHING, Near, one_of
from zerodim.reference.case import Argument, ListOf, TensorInput
from zerodim.reference.laws.plain_runs import (
    has_transposed,
    number_of,
    plainest,
    reals_of,
    shown_by,
    tensors_in,
)
from zerodim.reference.laws.witnesses import Witnessed
from zerodim.reference.machine import Cause, Machine
from zerodim.reference.numeric.dtypes import DTYPES, FLOAT32, DType
from zerodim.reference.operations.optimizers import (
    EPSILONS_A_STEP,
    leave_inputs,
    plain_run,
    precision,
    rates_of,
    runs_agree,
    shared,
)
from zerodim.reference.semantics import memory
from zerodim.reference.tensor import Tensor, Value
from zerodim.reference.training import Call, Training, parts_of

When = Callable[[Training], object]
Rows = list[list[Witnessed]]

_TRIED_FROM = (2, 8)
_LR = "torch.tensor(0.3, dtype=torch.float64)"
_SGD, _SGD_OF_TENSOR = '("SGD", ("lr", 0.3))', f'("SGD", ("lr", {_LR}))'
_DECAY = '("ExponentialLR", ("gamma", 0.7))'


def _example(optimizer: str, rest: str = "", dtype: str = "float32", count: int = 1) -> str:
    return (
        f"x = torch.tensor([1.0, 2.0], dtype=torch.{dtype})\n"
        f"g = torch.tensor([[0.7, -1.1], [0.4, 0.9], [1.3, -0.6]], dtype=torch.{dtype})\n"
        f"train([{', '.join('x' * count)}], [{', '.join('g' * count)}], {optimizer}, steps=3{rest})"
    )


def _holds(training: Training, name: str) -> bool:
    return any(own == name for _, own, _ in training.held)


def _holds_one_element(training: Training, name: str) -> bool:
    return any(own == name and tensor.shape for _, own, tensor in training.held)


def _option(training: Training, name: str) -> Argument:
    return number_of(training.optimizer.options.get(name))


def _schedules(training: Training, *names: str) -> bool:
    return any(call.name in names for call in training.schedulers)


def _raises(deviation: Deviation, cause: Cause, when: When) -> None:
    deviation.refuses(leave_inputs, cause, lambda machine, training, gradients: when(training))


def _shares(deviation: Deviation, one: str, other: str, when: When) -> None:
    """Whatever is known to share a storage with either then does so with both."""

    def applies(machine: Machine, training: Training, found: Collection[str] = ()) -> object:
        return " and ".join(sorted((one, other))) not in found and when(training)

    @deviation.swaps(shared, applies)
    def joined(machine: Machine, training: Training, found: Collection[str] = ()) -> list[str]:
        # The state is many tensors, and what shares with one need not share with another.
        pairs = (pair.split(" and ") for pair in found if "state" not in pair)
        names = {one, other}.union(*(pair for pair in pairs if one in pair or other in pair))
        return shared(
            machine, training, {*found, *map(" and ".join, combinations(sorted(names), 2))}
        )


def _with_rates(plain: Training, rates: Sequence[Sequence[float]]) -> Training:
    """Its scheduler only looks them up. They are as `rates_of` gives them."""
    if len(rates) <= plain.steps:
        return plain
    tables = ListOf(tuple(zip(*rates, strict=True)))
    ones = _starting_from(plain, [1.0] * len(rates[0]))
    return ones._replace(scheduler=Call("LambdaLR", {"lr_lambda": tables}))


def _starting_from(plain: Training, rates: Sequence[float]) -> Training:
    groups = plain.groups or (Call("group", {}),)
    pairs = zip(groups, rates, strict=True)
    return plain._replace(groups=tuple(group.with_options(lr=rate) for group, rate in pairs))


ONE_ELEMENT_BETAS = Deviation(
    "adam-one-element-betas",
    "Adam and AdamW raise for betas that are tensors of shape (1,)",
    "The constructor checks that each has one element, and zero-dim ones work.",
    _example('("Adam", ("betas", (torch.tensor([0.5]), torch.tensor([0.75]))))'),
    upstream(147921),
    severity=LOW,
    tried_from=_TRIED_FROM,
    fixed=(2, 10),
    site=SHARED_AS_READ,
)


def _has_one_element_betas(training: Training) -> bool:
    return training.optimizer.name in ("Adam", "AdamW") and _holds_one_element(training, "betas")


def _broadcasts_them(training: Training) -> bool:
    """The moment of a zero-dim parameter cannot take them even as tensors."""
    own = [at for at, group in enumerate(training.groups) if "betas" in group.options]
    first = tensors_in(training.parameters)[own[0] % len(training.parameters) if own else 0]
    is_zero_dim = not first.shape and not DTYPES[first.dtype].is_complex
    return _has_one_element_betas(training) and is_zero_dim and not _option(training, "fused")


_raises(ONE_ELEMENT_BETAS, Cause.SHAPE, _broadcasts_them)
_raises(ONE_ELEMENT_BETAS, Cause.ARGUMENT, _has_one_element_betas)

ONE_ELEMENT_DECAY = Deviation(
    "sgd-one-element-weight-decay",
    "SGD raises for a weight_decay that is a tensor of shape (1,)",
    "It is annotated as a tensor. A zero-dim one works, and so does an lr of shape (1,).",
    _example('("SGD", ("weight_decay", torch.tensor([0.25])))'),
    severity=LOW,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_READ,
    searched=True,
)
_raises(
    ONE_ELEMENT_DECAY,
    Cause.ARGUMENT,
    lambda training: (
        training.optimizer.name == "SGD" and _holds_one_element(training, "weight_decay")
    ),
)

ONE_ELEMENT_SCALE = Deviation(
    "scaler-one-element-new-scale",
    "GradScaler.update raises for a new_scale of shape (1,)",
    "Its own check asks for a tensor of one element, and lets this one through.",
    _example(_SGD, ', scaler=("GradScaler", ("new_scale", torch.tensor([16.0])))'),
    severity=LOW,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)
_raises(ONE_ELEMENT_SCALE, Cause.SHAPE, lambda training: _holds_one_element(training, "new_scale"))

ADAFACTOR_EMPTY = Deviation(
    "adafactor-empty-parameter",
    "Adafactor divides by zero for a parameter without elements",
    "The other optimizers step over it.",
    'train([torch.ones(0)], [torch.ones(1, 0)], ("Adafactor",), steps=1)',
    severity=LOW,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)
_raises(
    ADAFACTOR_EMPTY,
    Cause.DOMAIN,
    lambda training: (
        training.optimizer.name == "Adafactor"
        and any(0 in tensor.shape for tensor in tensors_in(training.gradients))
    ),
)


LBFGS_VIEW = Deviation(
    "lbfgs-needs-contiguous",
    "LBFGS raises for a parameter that is not contiguous",
    "It flattens each gradient with view, although autograd lays that out like its parameter.",
    "x = torch.tensor([[1.0, 2.0], [3.0, 4.0]]).t()\n"
    "g = torch.tensor([[[0.7, -1.1], [0.4, 0.9]]])\n"
    'train([x], [g], ("LBFGS", ("lr", 0.3), ("max_iter", 2)), steps=1)',
    upstream(130346),
    severity=LOW,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
)
_raises(
    LBFGS_VIEW,
    Cause.SHAPE,
    lambda training: training.optimizer.name == "LBFGS" and has_transposed(training),
)


@IGNORES_STRIDES.swaps(
    plain_run, lambda _, training: _option(training, "fused") and has_transposed(training)
)
def _paired_in_memory(machine: Machine, training: Training) -> Training:
    gradients = [
        gradient._replace(strides=(gradient.strides[0], *own.strides))
        for own, gradient in zip(
            tensors_in(training.parameters), tensors_in(training.gradients), strict=False
        )
    ]
    return plainest(training._replace(gradients=tuple(gradients)))


def _fuses_sgd(training: Training) -> object:
    is_fused = training.optimizer.name == "SGD" and _option(training, "fused")
    return is_fused and training.report == "parameters"


def _in_vectors(tensor: TensorInput) -> int:
    """How many of its first elements a vector loop of 16-bit numbers may take."""
    count = math.prod(tensor.shape)
    return count - count % LEAST_LANES if DTYPES[tensor.dtype].size == 2 else 0


def _has_narrow_vectors(machine: Machine, training: Training, rows: Rows) -> object:
    return _fuses_sgd(training) and any(map(_in_vectors, tensors_in(training.parameters)))


@SGD_SKIPS_VECTORS.swaps(runs_agree, _has_narrow_vectors)
def _never_stored(machine: Machine, training: Training, rows: Rows) -> Value:
    return [
        [
            one_of([due, old]) if at < _in_vectors(tensor) else due
            for at, (due, old) in enumerate(zip(row, reals_of(tensor), strict=True))
        ]
        for row, tensor in zip(rows, tensors_in(training.parameters), strict=True)
    ]


FUSED_SKIPPED = Deviation(
    "fused-sgd-skipped-first-step",
    "Fused SGD reads uninitialised momentum after a scaler has skipped its first step",
    "It makes the buffer with empty_like, and only the first step, which was skipped, would fill "
    "it. A scaler often skips the first step, since its scale starts high.",
    "x = torch.tensor([1.0, 2.0])\n"
    "g = torch.tensor([[math.inf, 1.0], [0.4, 0.9]])\n"
    'sgd = ("SGD", ("lr", 0.3), ("momentum", 0.6), ("dampening", 0.3), ("fused", True))\n'
    'train([x], [g], sgd, steps=2, scaler=("GradScaler",))',
    severity=HIGH,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    undefined=True,
    searched=True,
)


def _skips_the_first_step(machine: Machine, training: Training, rows: Rows) -> object:
    firsts = (
        element
        for tensor in tensors_in(training.gradients)
        for element in shown_by(tensor)[: math.prod(tensor.shape[1:])]
    )
    has_buffer = _fuses_sgd(training) and _option(training, "momentum")
    return has_buffer and training.scaler and not all(map(cmath.isfinite, firsts))


@FUSED_SKIPPED.swaps(runs_agree, _skips_the_first_step)
def _any_parameters(machine: Machine, training: Training, rows: Rows) -> Value:
    return [[ANYTHING] * len(row) for row in rows]


NESTEROV = Deviation(
    "foreach-nesterov-writes-gradients",
    "SGD with foreach and Nesterov momentum adds the momentum to the user's gradients",
    "The loop leaves them alone, and so does foreach with weight_decay or maximize.",
    _example('("SGD", ("momentum", 0.6), ("nesterov", True), ("foreach", True))'),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)


def _adds_in_place(machine: Machine, training: Training, gradients: Sequence[Tensor]) -> object:
    has_copies = _option(training, "weight_decay") or _option(training, "maximize")
    is_given = not (training.clip or training.scaler or training.sparse or has_copies)
    is_nesterov = training.optimizer.name == "SGD" and _option(training, "nesterov")
    return (
        is_nesterov and is_given and _option(training, "foreach") and _option(training, "momentum")
    )


@NESTEROV.swaps(leave_inputs, _adds_in_place)
def _with_momentum(machine: Machine, training: Training, gradients: Sequence[Tensor]) -> None:
    momentum = _option(training, "momentum")
    assert isinstance(momentum, int | float)
    for tensor in gradients:
        given, count = memory.read(machine, tensor), tensor.numel // training.steps
        buffers = list(given)
        for at in range(count, len(given)):
            buffers[at] += momentum * buffers[at - count]
        epsilons = EPSILONS_A_STEP * training.steps * max(map(abs, buffers), default=0)
        radius = epsilons * precision(machine, training, tensor.dtype)
        sums = (gradient + momentum * own for gradient, own in zip(given, buffers, strict=True))
        memory.store(machine, tensor, tensor.offsets, [Near(total, radius) for total in sums])


SPARSE_COMPLEX = Deviation(
    "adagrad-sparse-complex",
    "Adagrad squares a sparse complex gradient as one number",
    "With a dense gradient it treats the two parts as real parameters, as every optimizer does.",
    "x, g = torch.tensor([1 + 2j]), torch.tensor([[0.7 - 1.1j]])\n"
    'train([x], [g], ("Adagrad", ("lr", 0.3)), steps=1, sparse=True)',
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)


def _is_sparse_and_complex(machine: Machine, training: Training, rows: Rows) -> bool:
    dtypes = (DTYPES[tensor.dtype] for tensor in tensors_in(training.parameters))
    is_adagrad = training.optimizer.name == "Adagrad" and training.report == "parameters"
    return is_adagrad and training.sparse and all(dtype.is_complex for dtype in dtypes)


@SPARSE_COMPLEX.swaps(runs_agree, _is_sparse_and_complex)
def _in_complex_arithmetic(machine: Machine, training: Training, rows: Rows) -> Value:
    def number(name: str, default: float) -> float:
        value = _option(training, name)
        return value if isinstance(value, int | float) else default

    ends = []
    for row, start, gradient in zip(
        rows, tensors_in(training.parameters), tensors_in(training.gradients), strict=False
    ):
        values, first = shown_by(start), number("initial_accumulator_value", 0)
        sums = [complex(first, first)] * len(values)
        for place, slope in enumerate(shown_by(gradient)):
            step, at = divmod(place, len(values))
            rate = number("lr", 0.01) / (1 + step * number("lr_decay", 0))
            sums[at] += slope * slope
            values[at] -= rate * slope / (cmath.sqrt(sums[at]) + number("eps", 1e-10) or 1)
        parts = (part for value in values for part in (value.real, value.imag))
        ends.append([Near(part, due.radius) for part, due in zip(parts, row, strict=True)])
    return ends


SINGLE_STATE = Deviation(
    "optimizer-numbers-in-float32",
    "Some optimizers compute a float64 run's coefficients in float32",
    "They keep step, eta, mu and mu_product in tensors of the default dtype, whatever the "
    "parameter's. The implementations round at different places, and load_state_dict converts all "
    "but step to the parameter's dtype. So float64 runs agree to only seven digits.",
    _example('("ASGD", ("lr", 0.3), ("lambd", 0.1), ("foreach", True))', dtype="float64"),
    upstream(173901, "pull"),
    severity=INTENDED,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
)


def _rounds_a_coefficient(machine: Machine, training: Training, dtype: DType) -> object:
    name, is_single = training.optimizer.name, machine.default_dtype is FLOAT32
    if training.report not in ("parameters", "averages"):
        return False
    if _option(training, "capturable"):
        # Loading makes such a step float32, whatever the default dtype.
        uses_step = name in ("Adam", "AdamW", "Adamax", "ASGD", "NAdam", "RAdam")
        return uses_step and (is_single or training.reload)
    if name == "ASGD":
        return is_single and (training.reload or _option(training, "foreach"))
    if name == "NAdam" and (training.reload or training.held):
        return is_single
    return is_single and name in ("Adam", "AdamW", "NAdam") and _option(training, "differentiable")


@SINGLE_STATE.swaps(precision, _rounds_a_coefficient)
def _single(machine: Machine, training: Training, dtype: DType) -> float:
    return max(precision.right(machine, training, dtype), FLOAT32.form.epsilon)


ONE_RATE = Deviation(
    "groups-share-a-tensor-lr",
    "Groups that take a tensor lr from the defaults all get the last group's rate",
    "They hold the same tensor, and a scheduler fills it once for each. ReduceLROnPlateau so "
    "applies its factor once for each group.",
    _example(
        _SGD_OF_TENSOR,
        ', groups=(("group",), ("group",)), report="rates", '
        'scheduler=("LambdaLR", ("lr_lambda", [0.7, 0.9]))',
        count=2,
    ),
    severity=HIGH,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)


def _takes_the_default(training: Training) -> object:
    is_tensor = type(training.optimizer.options.get("lr")) is TensorInput
    have_none = not any("lr" in group.options for group in training.groups)
    return is_tensor and have_none and training.groups[1:] and training.scheduler


def _floors_of(training: Training) -> list[float]:
    """Nothing, unless ReduceLROnPlateau has a list of them."""
    floors = training.scheduler and training.scheduler.options.get("min_lr")
    given = map(number_of, floors.items) if type(floors) is ListOf else ()
    return [floor for floor in given if isinstance(floor, int | float)]


def _lowered_by_each_group(machine: Machine, plain: Training) -> Training:
    assert plain.scheduler
    factor = plain.scheduler.options.get("factor", 0.1)
    assert isinstance(factor, float)
    free = rates_of(machine, plain._replace(scheduler=plain.scheduler.without("min_lr")))
    rates = free[:1]
    for before, after in pairwise(free):
        rate = rates[-1][0]
        for floor in _floors_of(plain) if after != before else ():
            rate = min(rate, max(rate * factor, floor))
        rates.append([rate] * len(after))
    return _with_rates(plain, rates)


@ONE_RATE.swaps(plain_run, lambda _, training: _takes_the_default(training))
def _of_the_last_group(machine: Machine, training: Training) -> Training:
    if _floors_of(training):
        return _lowered_by_each_group(machine, plainest(training))

    def as_one(call: Call) -> Call:
        options, count = dict(call.options), len(training.groups)
        factor = options.get("factor")
        if call.name == "ReduceLROnPlateau" and isinstance(factor, float):
            return call.with_options(factor=factor**count)
        for name, value in options.items():
            if type(value) is ListOf and name != "milestones":
                options[name] = value.items[-1]
        return call._replace(options=options)

    return plainest(training).changed(as_one)


LOADED_STATE = Deviation(
    "load-state-dict-shares-state",
    "An optimizer goes on to write the tensors of a state dict that it has loaded",
    "load_state_dict copies a tensor only if it converts it. So a checkpoint that is kept in "
    "memory changes with each step, and two optimizers that load it share their state.",
    _example('("Adam",)', ', reload=True, report="sharing"'),
    upstream(196083),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
)
_shares(LOADED_STATE, "state", "the loaded dict", lambda training: training.reload)

LBFGS_RATE = Deviation(
    "lbfgs-keeps-tensor-lr",
    "LBFGS keeps a tensor lr as the length of its last step, where a scheduler changes it",
    "The next step then estimates the curvature from a step that was never taken.",
    _example(f'("LBFGS", ("lr", {_LR}), ("max_iter", 2))', f", scheduler={_DECAY}"),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_READ,
    searched=True,
)


def _keeps_the_rate(training: Training) -> bool:
    return training.optimizer.name == "LBFGS" and _holds(training, "lr")


_shares(LBFGS_RATE, "lr", "state", _keeps_the_rate)


def _has_a_changed_length(machine: Machine, training: Training, rows: Rows) -> object:
    return _keeps_the_rate(training) and training.scheduler and training.report == "parameters"


def _iterates_once(training: Training) -> bool:
    iterations = _option(training, "max_iter")
    return iterations == 1 or (_option(training, "max_eval") or iterations) in (1, 2)


@LBFGS_RATE.swaps(runs_agree, _has_a_changed_length)
def _with_the_wrong_curvature(machine: Machine, training: Training, rows: Rows) -> Value:
    """The loss is a squared distance, so an iteration closes the share `lr` of the gap.

    The first of a step closes more or less, in the ratio in which the rate has just changed.
    """
    rates = [rate for (rate,) in rates_of(machine, plainest(training))[:-1]]
    # The length of the very first iteration is a tensor of its own.
    changes = list(pairwise(rates))[1 if _iterates_once(training) else 0 :]
    share = math.prod((1 - new * new / (old or 1)) / (1 - new or 1) for old, new in changes)
    goals = map(reals_of, tensors_in(training.gradients))
    ends = [
        [
            Near(goal + (due.centre - goal) * share, due.radius)
            for due, goal in zip(row, own, strict=False)
        ]
        for row, own in zip(rows, goals, strict=False)
    ]
    return [*ends, *rows[len(ends) :]]


CYCLIC_BASE = Deviation(
    "cyclic-base-is-the-rate",
    "CyclicLR with a tensor base_lr and a number as lr never comes down again",
    "The group's lr becomes the very tensor in base_lrs, so each step raises the base.",
    _example(
        _SGD,
        f', report="rates", scheduler=("CyclicLR", ("base_lr", {_LR}), ("max_lr", 0.9), '
        '("step_size_up", 2))',
    ),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)


def _rate_is_the_base(training: Training) -> bool:
    return _holds(training, "base_lr") and not _holds(training, "lr")


_shares(CYCLIC_BASE, "lr", "base_lrs", _rate_is_the_base)


@CYCLIC_BASE.swaps(
    runs_agree, lambda _, training, rows: training.report == "rates" and _rate_is_the_base(training)
)
def _from_the_last_rate(machine: Machine, training: Training, rows: Rows) -> Value:
    tops = [number_of(value) for _, name, value in training.hyperparameters if name == "max_lr"]
    rates: list[list[Near]] = [[*rows[0]] for _ in rows]
    for (before, after), row in zip(pairwise(rates), rows[1:], strict=True):
        for at, (first, due) in enumerate(zip(rows[0], row, strict=True)):
            top, last = tops[at % len(tops)], before[at].centre
            assert isinstance(top, int | float)
            height = (due.centre - first.centre) / (top - first.centre or 1)
            after[at] = Near(last + (top - last) * height, due.radius)
    return rates


PLATEAU_FLOOR = Deviation(
    "plateau-rate-is-min-lr",
    "ReduceLROnPlateau makes a tensor min_lr the group's lr",
    "Whatever changes the rate afterwards changes the user's tensor, and the floor with it.",
    _example(
        _SGD,
        ', report="sharing", scheduler=("ReduceLROnPlateau", ("patience", 0), ("metrics", 0.9), '
        '("min_lr", torch.tensor(0.125)))',
    ),
    severity=LOW,
    tried_from=_TRIED_FROM,
    site=SHARED_AS_INTERPRETED,
    searched=True,
)
_shares(PLATEAU_FLOOR, "lr", "hyperparameters", lambda training: _holds(training, "min_lr"))

SEQUENTIAL = Deviation(
    "sequential-lr-is-initial-lr",
    "SequentialLR makes a tensor initial_lr the group's lr, and so spoils every base_lrs",
    "A later scheduler then starts from the rate that the earlier one has left.",
    _example(
        _SGD_OF_TENSOR,
        f', report="rates", scheduler=("SequentialLR", ("schedulers", ({_DECAY}, {_DECAY})), '
        '("milestones", [2]))',
    ),
    upstream(162359),
    severity=HIGH,
    tried_from=_TRIED_FROM,
    fixed=(2, 10),
    site=SHARED_AS_READ,
)


def _is_sequential(training: Training) -> bool:
    return _holds(training, "lr") and _schedules(training, "SequentialLR")


def _restarts(training: Training) -> bool:
    return _schedules(training, "CosineAnnealingWarmRestarts")


@SEQUENTIAL.swaps(plain_run, lambda _, training: _is_sequential(training))
def _each_from_the_last_rate(machine: Machine, training: Training) -> Training:
    plain, rates = plainest(training), list[list[float]]()
    assert plain.scheduler
    milestones = parts_of(plain.scheduler.options.get("milestones", ()))
    starts = [0, *(epoch for epoch in milestones if type(epoch) is int)]
    base, alone = plain, list[list[float]]()
    for epoch in range(plain.steps + 1):
        at = bisect_right(starts, epoch) - 1
        member = plain.scheduler.members[at]
        # Only LambdaLR goes back to its base in each step.
        if epoch == starts[at] or member.name == "LambdaLR":
            alone = rates_of(machine, base._replace(scheduler=member) if at else base)
        if not alone:
            break
        rates.append(alone[epoch - starts[at]])
        # Loading gives base_lrs a tensor of its own.
        if epoch < 2 or not training.reload:
            base = _starting_from(plain, rates[-1])
    return _with_rates(plain, rates)


_shares(
    SEQUENTIAL,
    "lr",
    "initial_lr",
    lambda training: _is_sequential(training) and not _restarts(training),
)

LAST_RATE = Deviation(
    "scheduler-hands-out-its-tensors",
    "get_last_lr returns the group's tensor lr itself, and base_lrs holds its initial_lr",
    "A list of the rates so far holds only the latest, and a write to one changes the schedule.",
    _example(_SGD_OF_TENSOR, f', report="get_last_lr", scheduler={_DECAY}'),
    upstream(163103),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    fixed=(2, 10),
    site=SHARED_AS_READ,
)


def _is_plateau(training: Training) -> bool:
    return _schedules(training, "ReduceLROnPlateau")


def _ends_as_a_tensor(training: Training) -> bool:
    """Whether the group's lr does."""
    if _is_plateau(training):
        return _holds(training, "min_lr")
    return bool(training.scheduler) and any(name.endswith("lr") for _, name, _ in training.held)


def _starts_from_a_tensor(training: Training) -> bool:
    if training.reload:
        return False
    if _schedules(training, "OneCycleLR"):
        return _holds(training, "max_lr")
    has_own_bases = _schedules(training, "ReduceLROnPlateau", "CyclicLR")
    return bool(training.scheduler) and _holds(training, "lr") and not has_own_bases


_shares(LAST_RATE, "lr", "get_last_lr()", _ends_as_a_tensor)
_shares(LAST_RATE, "initial_lr", "base_lrs", _starts_from_a_tensor)


def _before_restarts(training: Training) -> tuple[Call, ...]:
    """The members of a chain that write the rate before one replaces its tensor."""
    chain = training.scheduler
    if not (chain and chain.name == "ChainedScheduler" and _restarts(training)):
        return ()
    return tuple(takewhile(lambda call: call.name != "CosineAnnealingWarmRestarts", chain.members))


def _is_written_again(machine: Machine, training: Training, rows: Rows) -> object:
    is_held = training.report == "get_last_lr" and _holds(training, "lr")
    return is_held and _before_restarts(training)


@LAST_RATE.swaps(runs_agree, _is_written_again)
def _after_the_first_members(machine: Machine, training: Training, rows: Rows) -> Value:
    first = Call("ChainedScheduler", {}, _before_restarts(training))
    rates = rates_of(machine, plainest(training._replace(scheduler=first)))
    written = [
        [
            Near(due.centre * new / (old or 1), due.radius)
            for due, old, new in zip(row, before, after, strict=True)
        ]
        for row, (before, after) in zip(rows, pairwise(rates), strict=False)
    ]
    return [*written, *rows[len(written) :]]


def _epochs_in_one_tensor(training: Training) -> int:
    """Until a scheduler first replaces the group's lr."""
    chain = training.scheduler
    if chain and chain.name == "SequentialLR":
        starts = (0, *parts_of(chain.options.get("milestones", ())))
        for start, member in zip(starts, chain.members, strict=False):
            if type(start) is int and _restarts(training._replace(scheduler=member)):
                return min(start, training.steps + 1)
    return 0 if _is_plateau(training) or _restarts(training) else training.steps + 1


def _is_filled(machine: Machine, training: Training, rows: Rows) -> object:
    is_held = training.report == "get_last_lr" and _holds(training, "lr")
    return is_held and _epochs_in_one_tensor(training)


@LAST_RATE.swaps(runs_agree, _is_filled)
def _only_the_latest(machine: Machine, training: Training, rows: Rows) -> Value:
    count = _epochs_in_one_tensor(training)
    return [*rows[count - 1 : count] * count, *rows[count:]]


REPLACED = Deviation(
    "scheduler-replaces-tensor-lr",
    "ReduceLROnPlateau, CosineAnnealingWarmRestarts and SequentialLR replace a tensor lr",
    "A compiled step is then compiled again, and a captured one keeps the old rate.",
    _example(
        _SGD_OF_TENSOR,
        ', report="sharing", scheduler=("ReduceLROnPlateau", ("patience", 0), ("metrics", 0.9))',
    ),
    upstream(163098, "pull"),
    severity=MEDIUM,
    tried_from=_TRIED_FROM,
    fixed=(2, 10),
    site=SHARED_AS_READ,
)
_WAS_REPLACED = "was replaced: lr"


def _replaces(machine: Machine, training: Training, found: Collection[str] = ()) -> bool:
    assigns = _is_plateau(training) or _restarts(training) or _is_sequential(training)
    return _WAS_REPLACED not in found and _holds(training, "lr") and assigns


@REPLACED.swaps(shared, _replaces)
def _replaced(machine: Machine, training: Training, found: Collection[str] = ()) -> list[str]:
    return shared(machine, training, {*found, _WAS_REPLACED})
