"""A training run as the loop that a user would write. The executor runs it, and repros quote it."""

from __future__ import annotations

from collections.abc import Sequence

from zerodim.reference.case import Argument, ListOf, Ref, is_tuple
from zerodim.reference.source import literals
from zerodim.reference.training import Call, Training

PRELOAD = "torch._dynamo"
"""The first optimizer of a process imports this, which takes seconds."""

_OF_STEP = ("metrics", "epoch", "new_scale")
"""The options that go to a scheduler's `step` or a scaler's `update`, and not to the class."""
_EACH_STEP = {
    "rates": '[float(group["lr"]) for group in optimizer.param_groups]',
    "get_last_lr": "scheduler.get_last_lr()",
    "norms": "norm",
    "scales": "scaler.get_scale()",
}


def loop_lines(training: Training, names: Sequence[str], result: str) -> list[str]:
    """They leave the report in `result`, as lists of Python floats or strings."""
    loop = _Loop(training, names)
    body = [f"    {line}" for line in loop.step()]
    return [*loop.setup(), f"for step in range({training.steps}):", *body, *loop.report(result)]


def function_lines(name: str, parameters: Sequence[str], body: Sequence[str]) -> list[str]:
    """The body has left its report in `result`."""
    lines = (f"    {line}" for line in (*body, "return result"))
    return [f"def {name}({', '.join(parameters)}):", *lines]


class _Loop:
    def __init__(self, training: Training, names: Sequence[str]) -> None:
        self._training, self._names = training, names
        self._schedulers: list[str] = []

    def _value(self, value: Argument) -> str:
        return literals.argument(value, self._names)

    def _option(self, name: str, value: Argument) -> str:
        if name != "lr_lambda":
            return self._value(value)
        functions = [
            f"lambda epoch: {self._value(part)}{'[epoch]' if is_tuple(part) else ' ** epoch'}"
            for part in (value.items if type(value) is ListOf else [value])
        ]
        return f"[{', '.join(functions)}]" if type(value) is ListOf else functions[0]

    def _called(self, module: str, call: Call, *first: str) -> str:
        options = call.without(*_OF_STEP).options.items()
        keywords = (f"{name}={self._option(name, value)}" for name, value in options)
        return f"{module}.{call.name}({', '.join([*first, *keywords])})"

    def setup(self) -> list[str]:
        training = self._training
        # A differentiable step writes with autograd on, which a leaf that requires grad refuses.
        is_tracked = not training.optimizer.options.get("differentiable")
        made = "torch.nn.Parameter({}.clone())" if is_tracked else "{}.clone()"
        parameters = (made.format(self._value(given)) for given in training.parameters)
        lines = [
            f"params = [{', '.join(parameters)}]",
            f"grads = {self._value(ListOf(training.gradients))}",
            f"optimizer = {self._called('torch.optim', training.optimizer, self._groups())}",
        ]
        if training.report == "sharing":
            lines.append('first = [group["lr"] for group in optimizer.param_groups]')
        if training.scheduler:
            lines += self._scheduler(training.scheduler, "scheduler")
        if training.scaler:
            scaler = training.scaler._replace(name="GradScaler")
            lines.append(f"scaler = {self._called('torch.amp', scaler, 'params[0].device.type')}")
        if training.optimizer.name == "LBFGS":
            lines += [
                "def closure():",
                "    optimizer.zero_grad()",
                "    gaps = [param - grad[0] for param, grad in zip(params, grads)]",
                "    loss = sum((gap * gap.conj()).real.sum() for gap in gaps)",
                "    loss.backward()",
                "    return loss",
            ]
        if training.report in _EACH_STEP:
            has_first = training.report in ("rates", "get_last_lr")
            lines.append(f"history = [{_EACH_STEP[training.report] if has_first else ''}]")
        return lines

    def _groups(self) -> str:
        groups, count = [], len(self._training.groups)
        for at, group in enumerate(self._training.groups):
            entries = (f', "{name}": {self._value(own)}' for name, own in group.options.items())
            members = f"params[{at}::{count}]" if count > 1 else "params"
            groups.append(f'{{"params": {members}{"".join(entries)}}}')
        return f"[{', '.join(groups)}]" if groups else "params"

    def _scheduler(self, call: Call, name: str) -> list[str]:
        lines, members = [], [f"{name}_{at}" for at in range(len(call.members))]
        for member, own in zip(call.members, members):
            lines += self._scheduler(member, own)
        self._schedulers.append(name)
        first = [f"[{', '.join(members)}]"] if members else []
        if call.name != "ChainedScheduler":
            first.insert(0, "optimizer")
        module = "swa_utils" if call.name == "SWALR" else "lr_scheduler"
        return [*lines, f"{name} = {self._called(f'torch.optim.{module}', call, *first)}"]

    def step(self) -> list[str]:
        training = self._training
        lines = (
            ["optimizer.step(closure)"] if training.optimizer.name == "LBFGS" else self._update()
        )
        if training.scheduler:
            options = training.scheduler.options
            given = self._value(options["metrics"]) if "metrics" in options else ""
            lines.append(f"scheduler.step({'step + 1' if options.get('epoch') else given})")
        if training.report in _EACH_STEP:
            lines.append(f"history.append({_EACH_STEP[training.report]})")
        if training.reload:
            lines += [
                "if step == 0:",
                "    saved = copy.deepcopy(optimizer.state_dict())",
                "    optimizer.load_state_dict(saved)",
            ]
            for name in (name for name in ("scheduler", "scaler") if getattr(training, name)):
                lines += [
                    f"    saved_{name} = copy.deepcopy({name}.state_dict())",
                    f"    {name}.load_state_dict(saved_{name})",
                ]
        return lines

    def _update(self) -> list[str]:
        training, clip, scaler = self._training, self._training.clip, self._training.scaler
        clipping = [f"norm = {self._called('torch.nn.utils', clip, 'params')}"] if clip else []
        if not scaler:
            # Without a copy, a write to a gradient shows in the user's tensor.
            copied = ".to_sparse()" if training.sparse else ".clone()" if clip else ""
            given = [
                "for param, grad in zip(params, grads):",
                f"    param.grad = grad[step]{copied}",
            ]
            return [*given, *clipping, "optimizer.step()"]
        new_scale = scaler.options.get("new_scale")
        return [
            "optimizer.zero_grad()",
            "loss = sum((param * grad[step]).sum() for param, grad in zip(params, grads))",
            "scaler.scale(loss).backward()",
            *(["scaler.unscale_(optimizer)", *clipping] if clip else []),
            "scaler.step(optimizer)",
            f"scaler.update({'' if new_scale is None else self._value(new_scale)})",
        ]

    def report(self, result: str) -> list[str]:
        report = self._training.report
        if report == "sharing":
            return self._sharing(result)
        if report in ("norms", "scales"):
            return [f"{result} = [[float(value) for value in history]]"]
        if report in _EACH_STEP:
            return [f"{result} = [[float(rate) for rate in rates] for rates in history]"]
        tensor = "param" if report == "parameters" else 'optimizer.state[param]["ax"]'
        return [
            f"ends = [{tensor}.detach() for param in params]",
            "ends = [torch.view_as_real(end) if end.is_complex() else end for end in ends]",
            f"{result} = [end.flatten().tolist() for end in ends]",
        ]

    def _sharing(self, result: str) -> list[str]:
        training, every = self._training, "for group in optimizer.param_groups"
        others = [value for _, name, value in training.hyperparameters if _is_apart(name, value)]
        held = {
            "lr": f'[group["lr"] {every}]',
            "state": "[own for state in optimizer.state.values() for own in state.values()]",
            "params": "params",
            "grads": "[param.grad for param in params]",
            "hyperparameters": self._value(ListOf(tuple(others))),
        }
        if training.scheduler:
            chained = f"for own in [{', '.join(self._schedulers)}]"
            held["initial_lr"] = f'[group.get("initial_lr") {every}]'
            held["base_lrs"] = f'[rate {chained} for rate in getattr(own, "base_lrs", [])]'
            held["get_last_lr()"] = "scheduler.get_last_lr()"
        if training.reload:
            held["the loaded dict"] = (
                '[own for part in [*saved["state"].values(), *saved["param_groups"]] '
                "for own in part.values()]"
            )
        if training.reload and training.scheduler and training.steps > 1:
            # Until the next step, get_last_lr may rightly return these.
            held["the loaded dict"] += ' + saved_scheduler.get("_last_lr", [])'
        if training.scaler:
            held["the scale"] = '[getattr(scaler, "_scale", None)]'
        lines = [
            "held = {",
            *(f'    "{name}": {source},' for name, source in held.items()),
            "}",
            "def storages(name):",
            "    dense = [own for own in held[name] if torch.is_tensor(own) and not own.is_sparse]",
            "    return {tensor.untyped_storage()._cdata for tensor in dense}",
            "pairs = itertools.combinations(sorted(held), 2)",
            f'{result} = [f"{{a}} and {{b}}" for a, b in pairs if storages(a) & storages(b)]',
        ]
        if not training.reload:
            lines += [
                'rates = zip(first, held["lr"])',
                "if any(torch.is_tensor(old) and old is not new for old, new in rates):",
                f'    {result}.append("was replaced: lr")',
            ]
        return lines


def _is_apart(name: str, value: Argument) -> bool:
    """Whether it is a tensor, and one that no group holds as a rate of its own."""
    return type(value) is Ref and name not in ("lr", "initial_lr")
