"""The laws of a training run: optimizers, schedulers, clipping and the gradient scaler."""

import math
from collections.abc import Collection, Sequence

from zerodim.reference.allowed import ANYTHING, Near, one_of, within
from zerodim.reference.case import Argument, ListOf, Step, TensorInput, window_of
from zerodim.reference.errors import NotModelled
from zerodim.reference.laws import plain_runs
from zerodim.reference.laws.lawful import lawful
from zerodim.reference.laws.plain_runs import number_of, reals_of, tensors_in
from zerodim.reference.laws.witnesses import Witnessed, answers, has_parts, no_opinion
from zerodim.reference.machine import Answer, Cause, Machine, Refusal, Refused
from zerodim.reference.numeric.dtypes import BFLOAT16, DTYPES, FLOAT16, FLOAT32, FLOAT64, DType
from zerodim.reference.operators.declaring import handwritten
from zerodim.reference.rules import Latitude, agreement, documented, observed, rule
from zerodim.reference.semantics import memory, support
from zerodim.reference.tensor import Tensor, Value, is_list_or_tuple
from zerodim.reference.training import (
    IMPLEMENTATIONS,
    OPTIMIZERS,
    TRAIN,
    Call,
    Training,
    training_of,
)

EPSILONS_A_STEP = 4
PARAMETER_DTYPES = ("float32", "float64", "float16", "bfloat16", "complex64", "complex128")
_MOST_BYTES = 1 << 16
_HIGHEST_RATE = 1 << 15
_WITH_TENSOR_BETAS = ("Adam", "AdamW")
ONLY_REAL = ("Adafactor", "SparseAdam", "Muon")

OTHER_TENSORS = Latitude(
    "optim.undeclared-tensor",
    "A hyperparameter may be refused as a tensor, unless it is lr, the betas of Adam and AdamW, "
    "the weight_decay of SGD or a scaler's new_scale. If it is taken, the run must agree.",
    documented("Only those are annotated as tensors. Muon's lr is not."),
)
NOT_IMPLEMENTED = Latitude(
    "optim.implementations",
    "These may be refused: a tensor by Adam and AdamW with foreach, unless they are capturable; "
    "complex parameters by a fused step, a scaler, Adafactor, SparseAdam and Muon; float16 ones by "
    "a scaler; a gradient that is not laid out like its parameter by a fused step; capturable on "
    "the CPU; fused Adagrad on CUDA; a scaler and all but the loop on another device. A capturable "
    "step and a scaler may refuse a hyperparameter on the CPU. Any other step may refuse one on "
    "the device, but a fused step takes a float32 lr there.",
    documented("The documentation of each class, and the words of its errors."),
)
RATE_IN_PLACE = Latitude(
    "optim.rate-in-place",
    "A scheduler may write any rate of its schedule into the tensor that was given as lr.",
    observed("That is how a compiled or captured step gets a new rate, as the tutorials show."),
)


@rule(
    "optim.runs-agree",
    "A training run gives what its plain run gives, and its tensors stay apart. Where the two "
    "differ, either may be the wrong one. The plain run itself returns.",
    agreement("They differ only in how the same numbers are held, and in which code steps them."),
)
def runs_agree(machine: Machine, training: Training, rows: list[list[Witnessed]]) -> Value:
    return rows


@rule(
    "optim.plain-run",
    "A run gives what its plain run gives. That has a number for each hyperparameter and "
    "foreach=False, and never reloads its state. A complex parameter is a pair of real ones, and "
    "one with fewer than two elements is made longer. It has a scaler only if a gradient "
    "overflows. Eager CPU runs it.",
    documented("torch.optim describes one algorithm for all of these."),
)
def plain_run(machine: Machine, training: Training) -> Training:
    return plain_runs.plainest(training)


@rule(
    "optim.precision",
    f"Two runs agree to {EPSILONS_A_STEP} epsilons of the largest magnitude for each step. The "
    "epsilon is that of the narrowest among the dtypes of the value and of the hyperparameters' "
    "tensors. An integer tensor counts as the default dtype. Muon computes in bfloat16, "
    "and LBFGS has an epsilon for each element.",
    agreement(
        "Each run rounds a value twice in a step, by half an epsilon. That leaves as much again "
        "for the dozen roundings of an update, which is a small part of the value."
    ),
)
def precision(machine: Machine, training: Training, dtype: DType) -> float:
    epsilons = [dtype.form.epsilon]
    for _, name, tensor in training.held:
        holder = DTYPES[tensor.dtype]
        epsilon = (holder if holder.is_float else machine.default_dtype).form.epsilon
        if name == "betas":
            # Nearer to 1 than 0.9, the bias correction `1 - beta ** step` cancels more.
            epsilon /= min(1, 10 * abs(1 - reals_of(tensor)[0]) or 1)
        epsilons.append(epsilon)
    if training.optimizer.name == "Muon" and training.report == "parameters":
        names = {name for _, name, _ in training.held}
        # Only the same kernels on the same momentum are sure to round alike.
        if machine.device != "cpu" or not names <= {"lr", "weight_decay"}:
            epsilons.append(BFLOAT16.form.epsilon)
    if training.optimizer.name == "LBFGS" and training.report == "parameters":
        # Its first step is lr over the sum of all gradients, and their difference cancels as much.
        count = sum(len(reals_of(tensor)) for tensor in tensors_in(training.parameters))
        return max(epsilons) * max(count, 1)
    return max(epsilons)


@rule(
    "optim.separate",
    "No two of these share a storage: lr, initial_lr, base_lrs, what get_last_lr returns, the "
    "other hyperparameters, the parameters, their gradients, their state, a state dict that was "
    "loaded, and the scale. A group whose lr is a tensor keeps that tensor.",
    documented(
        "The documentation of LRScheduler and of GradScaler.update, and load_state_dict's own "
        "comment that it copies. A compiled or captured step holds on to the tensor of lr."
    ),
)
def shared(machine: Machine, training: Training, found: Collection[str] = ()) -> list[str]:
    return sorted(found)


@rule(
    "optim.leaves-inputs",
    "A step returns, and leaves the gradients and the hyperparameters' tensors as they were.",
    documented("Only clipping and unscaling are said to write a gradient."),
)
def leave_inputs(machine: Machine, training: Training, gradients: Sequence[Tensor]) -> None:
    return None


@handwritten(OPTIMIZERS, "optimizer", runs_agree, TRAIN)
def train(
    machine: Machine,
    parameters: list[Tensor],
    gradients: list[Tensor],
    optimizer: Value,
    *,
    groups: Value = (),
    scheduler: Value = None,
    clip: Value = None,
    scaler: Value = None,
    steps: Value = 4,
    reload: Value = False,
    sparse: Value = False,
    report: Value = "parameters",
) -> Value:
    given = parameters, gradients, optimizer, groups, scheduler, clip, scaler
    values = [*given, steps, reload, sparse, report]
    training, tensors = training_in(machine, list(zip(Training._fields, values, strict=True)))
    _require_sound(training)
    machine.apply(lawful)
    rates = [tensors[id(own)] for _, name, own in training.held if name == "lr"]
    rates = rates if training.scheduler else []
    # A run that raises may have got to any point of its schedule.
    machine.keeps_writes = True
    for rate in rates:
        machine.apply(RATE_IN_PLACE)
        memory.spread(machine, rate, rate.offsets, within(0, _HIGHEST_RATE))
    _allow_refusals(machine, training)
    leave_inputs(machine, training, gradients)
    plain = plain_run(machine, training)
    # So may the constructors of a chain, before its first rate.
    if rates and len(training.schedulers) == 1:
        _hold_to_the_schedule(machine, training, plain, rates)
    return _as_the_plain_run(machine, training, plain)


def training_in(
    machine: Machine, named: Sequence[tuple[str, Value]]
) -> tuple[Training, dict[int, Tensor]]:
    """The run that has these arguments, and by the `id` of each of its tensors, the machine's."""
    frozen: dict[Tensor, TensorInput] = {}

    def written(value: Value) -> Argument:
        if type(value) is Tensor and not value.is_lazy:
            data, is_apart = machine.storages[value.storage].data, machine.device != "cpu"
            own = TensorInput(value.dtype.name, data, *window_of(value), is_apart and value.on_cpu)
            return frozen.setdefault(value, own)
        if is_list_or_tuple(value):
            parts = tuple(map(written, value))
            return ListOf(parts) if type(value) is list else parts
        if value is None or isinstance(value, str | int | float):
            return value
        raise NotModelled(f"{TRAIN} with other than numbers, names and plain tensors")

    step = Step(TRAIN, (), tuple((name, written(value)) for name, value in named))
    return training_of(step), {id(own): tensor for tensor, own in frozen.items()}


def _require_sound(training: Training) -> None:
    parameters, gradients = tensors_in(training.parameters), tensors_in(training.gradients)
    held = [tensor for *_, tensor in training.held]
    for tensor in (*parameters, *gradients, *held):
        size = math.prod(tensor.shape)
        if not isinstance(tensor.data, bytes) or max(len(tensor.data), size) > _MOST_BYTES:
            raise NotModelled(f"{TRAIN} with a tensor of more than {_MOST_BYTES} bytes")
    are_tensors = len(parameters + gradients) == len(training.parameters + training.gradients)
    if not are_tensors or not all(tensor.dtype in PARAMETER_DTYPES for tensor in parameters):
        raise NotModelled(f"{TRAIN} with parameters of other than {', '.join(PARAMETER_DTYPES)}")
    if not 0 < len(gradients) <= len(parameters) or not all(
        (gradient.dtype, gradient.shape) == (own.dtype, (training.steps, *own.shape))
        for own, gradient in zip(parameters, gradients, strict=False)
    ):
        raise NotModelled(f"{TRAIN} without a row of gradients for each step")
    for tensor in held:
        if math.prod(tensor.shape) != 1 or tensor.dtype not in (*PARAMETER_DTYPES[:4], "int64"):
            raise NotModelled(f"{TRAIN} with a hyperparameter that is not one real number")
    sources = {
        "averages": training.optimizer.name == "ASGD" and len(gradients) == len(parameters),
        "get_last_lr": training.scheduler,
        "norms": training.clip and training.clip.name == "clip_grad_norm_",
        "scales": training.scaler,
    }
    if not sources.get(training.report, True):
        raise NotModelled(f"{TRAIN} with nothing that gives its {training.report}")
    if training.scaler:
        scales = (number_of(value) for value in training.scaler.options.values())
        if any(type(scale) is float and math.frexp(scale)[0] != 0.5 for scale in scales):
            raise NotModelled(f"{TRAIN} with a scale or a factor that is no power of two")


def is_declared_tensor(training: Training, call: Call, name: str) -> bool:
    optimizer = training.optimizer.name
    if call.name not in (optimizer, "group"):
        return name == "new_scale"
    return {
        "lr": optimizer != "Muon",
        "initial_lr": True,
        "betas": optimizer in _WITH_TENSOR_BETAS,
        "weight_decay": optimizer == "SGD",
    }.get(name, False)


def _allow_refusals(machine: Machine, training: Training) -> None:
    are_declared = all(is_declared_tensor(training, call, name) for call, name, _ in training.held)
    if not are_declared and machine.takes(OTHER_TENSORS):
        raise Refusal(OTHER_TENSORS, Cause.ANY, "a hyperparameter is declared as a number")
    if _may_be_lacking(machine, training) and machine.takes(NOT_IMPLEMENTED):
        raise Refusal(NOT_IMPLEMENTED, Cause.ANY, "this implementation does not take the run")


def _may_be_lacking(machine: Machine, training: Training) -> bool:
    name, scaler = training.optimizer.name, training.scaler
    foreach, fused, capturable, _ = map(training.optimizer.options.get, IMPLEMENTATIONS)
    dtypes = [DTYPES[tensor.dtype] for tensor in tensors_in(training.parameters)]
    if any(dtype.is_complex for dtype in dtypes) and (fused or scaler or name in ONLY_REAL):
        return True
    if (scaler and FLOAT16 in dtypes) or (fused and plain_runs.has_transposed(training)):
        return True
    is_default = foreach is None and not fused and machine.device != "cpu"
    if training.held and name in _WITH_TENSOR_BETAS and (foreach or is_default) and not capturable:
        return True
    return bool(capturable) if machine.device == "cpu" else _device_may_lack(machine, training)


def _device_may_lack(machine: Machine, training: Training) -> bool:
    _, fused, capturable, _ = map(training.optimizer.options.get, IMPLEMENTATIONS)
    is_chosen = any(call.options.get(own) for call in training.calls for own in IMPLEMENTATIONS)
    if machine.device != "cuda" and (is_chosen or training.scaler):
        return True
    if fused and training.optimizer.name == "Adagrad":
        return True

    def is_in_place(name: str, tensor: TensorInput) -> bool:
        if capturable or name == "new_scale":
            return not tensor.on_cpu
        return tensor.on_cpu or bool(fused and (name, tensor.dtype) == ("lr", FLOAT32.name))

    return not all(is_in_place(name, tensor) for _, name, tensor in training.held)


def _hold_to_the_schedule(
    machine: Machine, training: Training, plain: Training, tensors: Sequence[Tensor]
) -> None:
    rows = rates_of(machine, plain)
    given = [reals_of(tensor) for _, name, tensor in training.held if name == "lr"]
    bounded = _with_radii(machine, training._replace(report="rates"), [*rows, *given])
    for tensor in tensors if rows else ():
        rates = [Near(rate, radius) for row, radius in bounded for rate in row]
        memory.spread(machine, tensor, tensor.offsets, one_of(rates))


def rates_of(machine: Machine, plain: Training) -> list[list[float]]:
    """Of each group, at first and after each step. Nothing, if the run raises."""
    witness = plain._replace(report="rates").as_case(machine.default_dtype.name)
    return _rows_of(answers(machine, [witness])[0])


def _rows_of(answer: Answer) -> list[list[float]]:
    rows = filter(has_parts, answer) if has_parts(answer) else ()
    return [[value for value in row if type(value) is float] for row in rows]


def _as_the_plain_run(machine: Machine, training: Training, plain: Training) -> Value:
    is_sharing = training.report == "sharing"
    sharing = shared(machine, training) if is_sharing else None
    # A run with numbers shares nothing, and only shows whether the classes work at all.
    plain = plain._replace(report="parameters") if is_sharing else plain
    witness = plain.as_case(machine.default_dtype.name)
    (answer,) = answers(machine, [witness])
    if type(answer) is Refused and not answer.lacks_kernel:
        # Otherwise a class that always raises would agree with itself.
        return ANYTHING
    if type(answer) is Refused:
        support.optional(machine)
    if not has_parts(answer):
        raise no_opinion(machine)
    if is_sharing:
        return sharing
    witnessed = [
        [Witnessed(value, radius, witness, f"[{at}][{place}]") for place, value in enumerate(row)]
        for at, (row, radius) in enumerate(_with_radii(machine, training, _rows_of(answer)))
    ]
    return runs_agree(machine, training, witnessed)


def _with_radii(
    machine: Machine, training: Training, rows: list[list[float]]
) -> list[tuple[list[float], float]]:
    """Each row of the plain run's report, without the elements that it has added."""
    parameters = tensors_in(training.parameters)
    dtypes = [DTYPES[tensor.dtype] for tensor in parameters]
    narrowest = max(dtypes, key=lambda dtype: dtype.form.epsilon)

    def radius(dtype: DType, values: list[float]) -> float:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
        return EPSILONS_A_STEP * training.steps * precision(machine, training, dtype) * largest

    if training.report not in ("parameters", "averages"):
        dtype = narrowest if training.report == "norms" else FLOAT64
        common = radius(dtype, [value for row in rows for value in row])
        return [(row, 0.0 if training.report == "scales" else common) for row in rows]
    starts = list(map(reals_of, parameters))
    rows = [row[: len(start)] for row, start in zip(rows, starts, strict=True)]
    if plain_runs.is_coupled(training):
        dtypes = [narrowest] * len(dtypes)
    values = [value for row in (*starts, *rows) for value in row]
    return [(row, radius(dtype, values)) for row, dtype in zip(rows, dtypes, strict=True)]
