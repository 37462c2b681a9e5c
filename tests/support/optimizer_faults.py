"""Faults in torch.optim, each in a class of its own. Importing this module plants them all."""

import sys

import torch
from torch import is_tensor
from torch.optim import lr_scheduler


def around(owner, name):
    """The function gets the one that it replaces. A string names a module of torch.optim."""
    owner = sys.modules[f"torch.optim.{owner}"] if isinstance(owner, str) else owner
    old = getattr(owner, name)
    return lambda new: setattr(owner, name, lambda *args, **kwargs: new(old, *args, **kwargs))


@around("rmsprop", "_multi_tensor_rmsprop")
def rate_through_float32(old, *lists, lr, **options):
    old(*lists, lr=lr.float() if is_tensor(lr) else lr, **options)


@around("adadelta", "_single_tensor_adadelta")
def zero_dim_without_decay(old, *lists, weight_decay, **options):
    for row in zip(*lists, strict=True):
        old(*([part] for part in row), weight_decay=weight_decay if row[0].dim() else 0, **options)


@around("adamax", "_multi_tensor_adamax")
def complex_never_maximized(old, *lists, maximize, **options):
    old(*lists, maximize=maximize and not options["has_complex"], **options)


@around("nadam", "_single_tensor_nadam")
def tensor_eps_dropped(old, *lists, eps, **options):
    old(*lists, eps=1e-8 if is_tensor(eps) else eps, **options)


@around("adagrad", "_fused_adagrad")
def tensor_rate_without_decay(old, *lists, lr_decay, **options):
    old(*lists, lr_decay=0.0 if is_tensor(options["lr"]) else lr_decay, **options)


@around("radam", "_to_scalar")
def one_element_rate_broadcast(old, rate):
    return rate


@around(torch.optim.Rprop, "_init_group")
def rate_as_state(old, self, group, params, grads, prevs, sizes, steps):
    is_first, rate = not self.state, group["lr"]
    has_complex = old(self, group, params, grads, prevs, sizes, steps)
    if is_first and is_tensor(rate) and (rate.shape, rate.dtype) == ((), params[0].dtype):
        sizes[0] = self.state[params[0]]["step_size"] = sizes[0] if params[0].dim() else rate
    return has_complex


@around(torch.optim.AdamW, "step")
def decay_written(old, self):
    old(self)
    for group in self.param_groups:
        if is_tensor(group["weight_decay"]):
            group["weight_decay"].mul_(1 + 2**-20)


@around(lr_scheduler.PolynomialLR, "_initial_step")
def bases_are_the_rates(old, self):
    old(self)
    self.base_lrs = [group["lr"] for group in self.optimizer.param_groups]


@around(lr_scheduler.CosineAnnealingWarmRestarts, "step")
def rate_replaced(old, self, *epoch):
    old(self, *epoch)
    for group in self.optimizer.param_groups:
        group["lr"] = float(group["lr"])


@around(lr_scheduler.MultiStepLR, "get_lr")
def schedule_in_float32(old, self):
    return [rate.float() if is_tensor(rate) else rate for rate in old(self)]


@around(lr_scheduler.LambdaLR, "load_state_dict")
def rate_of_the_checkpoint(old, self, state):
    old(self, state)
    for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=True):
        group["lr"] = rate


@around(torch.optim.LBFGS, "_add_grad")
def scheduled_steps_too_long(old, self, length, direction):
    is_scheduled = is_tensor(self.param_groups[0].get("initial_lr"))
    old(self, length * 1.001 if is_scheduled else length, direction)


@around(lr_scheduler.ReduceLROnPlateau, "_reduce_lr")
def shared_rate_without_floors(old, self, epoch):
    rates = [group["lr"] for group in self.optimizer.param_groups]
    if is_tensor(rates[0]) and any(rate is rates[0] for rate in rates[1:]):
        self.min_lrs = [0.0] * len(rates)
    old(self, epoch)


@around(torch.nn.utils, "clip_grad_value_")
def zero_dim_unclipped(old, params, clip_value, foreach=None):
    old([param for param in params if param.dim() or not foreach] or params, clip_value, foreach)


@around(torch.amp.GradScaler, "update")
def scale_shared(old, self, new_scale=None):
    old(self, new_scale)
    if is_tensor(new_scale):
        self._scale = new_scale
