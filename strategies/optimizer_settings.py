"""The hyperparameters with which each class of torch.optim is tried.

No float is a short binary fraction, so each changes if it passes through float32. Rates are large
and decays quick, so that every hyperparameter shows within a few steps and little cancels.
"""

from collections.abc import Collection, Iterator

from zerodim.reference.case import Argument, ListOf
from zerodim.reference.training import IMPLEMENTATIONS, Call

Options = dict[str, Argument]

LR = 0.3
_DECAYED: Options = {"weight_decay": 0.2, "maximize": True}
_DECOUPLED: Options = {"weight_decay": 0.2, "decoupled_weight_decay": True}
_MOMENTS: Options = {"betas": (0.6, 0.85), "eps": 0.07}

CLASSES: dict[str, list[Options]] = {
    "SGD": [
        {},
        {"momentum": 0.6, "dampening": 0.3, **_DECAYED},
        {"momentum": 0.6, "nesterov": True},
        {"momentum": 0.6},
    ],
    "Adam": [_MOMENTS, {"amsgrad": True, **_DECAYED}, _DECOUPLED],
    "AdamW": [{**_MOMENTS, "weight_decay": 0.2}, {"amsgrad": True, "maximize": True}],
    "Adadelta": [{"rho": 0.7, "eps": 0.07}, _DECAYED],
    "Adafactor": [{"beta2_decay": -0.7, "eps": (0.07, 0.9), "d": 1.1}, _DECAYED],
    "Adagrad": [{"eps": 0.07, "lr_decay": 0.1, "initial_accumulator_value": 0.3}, _DECAYED],
    "Adamax": [_MOMENTS, _DECAYED],
    "ASGD": [{"lambd": 0.1, "alpha": 0.7, "t0": 0.7}, _DECAYED],
    "LBFGS": [
        {"max_iter": 2, "history_size": 2, "tolerance_grad": 1e-9, "tolerance_change": 1e-11},
        {"line_search_fn": "strong_wolfe", "max_eval": 3},
        {"maximize": True},
    ],
    "Muon": [
        {"momentum": 0.6, "weight_decay": 0.2, "eps": 0.07},
        {"nesterov": False, "adjust_lr_fn": "match_rms_adamw"},
        {"ns_steps": 2, "ns_coefficients": (2.1, -1.7, 0.6)},
    ],
    "NAdam": [{**_MOMENTS, "momentum_decay": 0.3}, _DECAYED, _DECOUPLED],
    "RAdam": [_MOMENTS, _DECAYED, _DECOUPLED],
    "RMSprop": [{"alpha": 0.7, "eps": 0.07}, {"momentum": 0.6, "centered": True, **_DECAYED}],
    "Rprop": [{"etas": (0.6, 1.3), "step_sizes": (0.13, 0.45)}, {"maximize": True}],
    "SparseAdam": [_MOMENTS, {"maximize": True}],
}
"""The first options of a class are in each of its settings, and each of the rest makes one more."""
FUSED = ("SGD", "Adam", "AdamW", "Adagrad")
ONLY_LOOP = ("LBFGS", "Muon", "SparseAdam")
NOT_CAPTURABLE = (*ONLY_LOOP, "SGD", "Adagrad", "Adafactor")
TAKES_SPARSE = ("SGD", "Adagrad", "SparseAdam")


def _each(*values: float) -> ListOf:
    """One value for each of two groups."""
    return ListOf(values)


def _call(name: str, *members: Call, **options: Argument) -> Call:
    return Call(name, options, members)


_WARM_UP = _call("LinearLR", start_factor=0.3, end_factor=0.9, total_iters=3)
_CONSTANT = _call("ConstantLR", factor=0.7, total_iters=2)
_EXPONENTIAL = _call("ExponentialLR", gamma=0.7)
_COSINE = _call("CosineAnnealingLR", T_max=3, eta_min=0.03)
_RESTARTS = _call("CosineAnnealingWarmRestarts", T_0=2, T_mult=2, eta_min=0.03)
_LAMBDA = _call("LambdaLR", lr_lambda=0.7)
_SWA = _call("SWALR", swa_lr=0.07, anneal_epochs=3)
_MOMENTUM: Options = {"base_momentum": 0.55, "max_momentum": 0.8}
_CYCLIC = _call("CyclicLR", base_lr=0.07, max_lr=0.4, step_size_up=2, **_MOMENTUM)
_ONE_CYCLE = _call("OneCycleLR", max_lr=0.4, total_steps=6, pct_start=0.45, **_MOMENTUM)
_PLATEAU = _call("ReduceLROnPlateau", factor=0.7, patience=0, min_lr=0.12, metrics=0.9)
_STEP = _call("StepLR", step_size=2, gamma=0.7)
_MULTI_STEP = _call("MultiStepLR", milestones=ListOf((1, 3)), gamma=0.7)
_POLYNOMIAL = _call("PolynomialLR", total_iters=5, power=1.3)

SCHEDULERS = (
    *(_STEP, _MULTI_STEP, _WARM_UP, _CONSTANT, _EXPONENTIAL, _POLYNOMIAL, _COSINE, _RESTARTS),
    *(_LAMBDA, _LAMBDA._replace(name="MultiplicativeLR"), _SWA, _CYCLIC, _PLATEAU),
    _ONE_CYCLE.with_options(div_factor=3.3, final_div_factor=2.7),
)
"""Each class once."""
OTHER_SCHEDULES = (
    _SWA.with_options(anneal_strategy="linear"),
    _CYCLIC.with_options(mode="exp_range", gamma=0.9, step_size_down=1, cycle_momentum=False),
    _ONE_CYCLE.with_options(anneal_strategy="linear", three_phase=True, cycle_momentum=False),
    _PLATEAU.with_options(mode="max", threshold=0.01, threshold_mode="abs", cooldown=1, eps=0.001),
    # With an epoch, these take their closed forms.
    *(
        scheduler.with_options(epoch=True)
        for scheduler in (_STEP, _MULTI_STEP, _WARM_UP, _CONSTANT, _EXPONENTIAL, _POLYNOMIAL)
    ),
    *(scheduler.with_options(epoch=True) for scheduler in (_COSINE, _RESTARTS)),
)
CHAINS = (
    *(
        _call("SequentialLR", first, second, milestones=ListOf((2,)))
        for first, second in [
            *((_WARM_UP, second) for second in (_COSINE, _RESTARTS, _LAMBDA, _SWA, _STEP)),
            (_CONSTANT, _EXPONENTIAL),
            (_LAMBDA, _POLYNOMIAL),
        ]
    ),
    _call("SequentialLR", _CONSTANT, _WARM_UP, _COSINE, milestones=ListOf((1, 3))),
    _call("ChainedScheduler", _CONSTANT, _EXPONENTIAL),
    _call("ChainedScheduler", _LAMBDA, _COSINE),
    _call("ChainedScheduler", _WARM_UP, _RESTARTS, _STEP),
    _call(
        "SequentialLR",
        _call("ChainedScheduler", _CONSTANT, _EXPONENTIAL),
        _COSINE,
        milestones=ListOf((2,)),
    ),
)
BY_GROUP = (
    _LAMBDA.with_options(lr_lambda=_each(0.7, 0.9)),
    _call("MultiplicativeLR", lr_lambda=_each(0.7, 0.9)),
    _SWA.with_options(swa_lr=_each(0.07, 0.13)),
    _CYCLIC.with_options(base_lr=_each(0.07, 0.13), max_lr=_each(0.4, 0.3)),
    _ONE_CYCLE.with_options(max_lr=_each(0.4, 0.3)),
    _PLATEAU.with_options(min_lr=_each(0.12, 0.17)),
)
"""For two groups."""

CLIPS = (
    _call("clip_grad_norm_", max_norm=1.3),
    _call("clip_grad_norm_", max_norm=0.9, norm_type=1.0),
    _call("clip_grad_norm_", max_norm=0.9, norm_type=float("inf")),
    _call("clip_grad_norm_", max_norm=1.3, norm_type=2.6),
    _call("clip_grad_value_", clip_value=0.7),
)
_SCALER = _call("GradScaler", init_scale=64.0, growth_factor=4.0, backoff_factor=0.25)
SCALERS = (_SCALER.with_options(growth_interval=2), _SCALER.with_options(new_scale=16.0))

_NO_NUMBERS = (
    *("params", "optimizer", "schedulers", "last_epoch", "scale_fn", "scale_mode"),
    *("epochs", "steps_per_epoch", "verbose"),
)
"""Arguments that are no hyperparameters, or that only give another one in other terms."""


def optimizers_of(build: Collection[str]) -> Iterator[list[Call]]:
    """The settings of each class. One that is new gets only a rate. `build` is as in `Facts`."""
    for name, (first, *rest) in CLASSES.items():
        settings = [Call(name, {"lr": LR, **first, **more}) for more in ({}, *rest)]
        if settings := [call for call in settings if is_in(build, call)]:
            yield settings
    for entry in sorted(build):
        name, _, argument = entry.partition(".")
        if argument == "params" and name not in CLASSES and f"{name}.lr" in build:
            yield [Call(name, {"lr": LR})]


def is_in(build: Collection[str], call: Call) -> bool:
    """Where no build is known, it is taken to have everything."""
    return not build or all(
        f"{own.name}.{name}" in build
        for own in call.and_members()
        for name in own.without("metrics", "epoch").options
    )


def not_tried(build: Collection[str]) -> list[str]:
    """The build's classes that no case makes, and the arguments that none gives to the others."""
    optimizers = (call for settings in optimizers_of(build) for call in settings)
    given: dict[str, set[str]] = {}
    for call in (*optimizers, *SCHEDULERS, *OTHER_SCHEDULES, *CHAINS):
        if is_in(build, call):
            given.setdefault(call.name, set(_NO_NUMBERS)).update(call.options)
    for name in given.keys() & CLASSES.keys():
        given[name].update(IMPLEMENTATIONS)
    entries = (entry.partition(".") for entry in build)
    return sorted(
        {
            f"{name}({argument})" if name in given else name
            for name, _, argument in entries
            if argument not in given.get(name, ())
        }
    )
