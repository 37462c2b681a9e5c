"""Makes an exporter look like a compiler. Repros quote all this, so each imports what it needs."""

from __future__ import annotations

from typing import Any


def exported(program: Any, export: Any, refusal: Any = RuntimeError) -> Any:
    """Calls an export of the program. It is exported anew for inputs that its guards refuse."""
    import torch
    from torch.utils import _pytree as tree

    def dense(value: Any) -> Any:
        return (
            value.clone(memory_format=torch.contiguous_format) if torch.is_tensor(value) else value
        )

    def made_for(inputs: Any, passed: Any, is_dynamic: bool) -> Any:
        copies, shape = [dense(value) for value in inputs], {}
        tensors = [at for at in passed if torch.is_tensor(inputs[at])]

        def flat(outputs: Any) -> Any:
            leaves, shape["tree"] = tree.tree_flatten(outputs)
            shape["gaps"] = [leaf is None for leaf in leaves]
            return tuple(leaf for leaf in leaves if leaf is not None)

        try:
            results = program(*copies)
            written = [at for at in tensors if copies[at]._version]
            # A strict export drops what the module notes in `shape`.
            flat(([copies[at] for at in written], results))
        except Exception:
            # The export may go on where eager stopped, and write any input that can take it.
            written = [at for at in tensors if 0 not in inputs[at].stride()]

        class Module(torch.nn.Module):  # type: ignore[misc]
            def forward(self, *given: Any) -> Any:
                own = dict(zip(passed, given))
                own.update({at: own[at].clone() for at in written})
                results = program(*[own.get(at, value) for at, value in enumerate(inputs)])
                return flat(([own[at] for at in written], results))

        module, example = Module().eval(), tuple(dense(inputs[at]) for at in passed)
        if is_dynamic and example:
            return *with_dynamic_shapes(export, module, example, refusal), written, shape
        return export(module, example), lambda *_: True, written, shape

    def call(*inputs: Any) -> Any:
        is_dynamic = not torch._dynamo.config.assume_static_by_default
        outline = list(inputs)
        for at, value in enumerate(inputs):
            if torch.is_tensor(value):
                outline[at] = [value.dtype, value.dim() if is_dynamic else value.shape]
            elif is_dynamic and type(value) is int and value >= 0:  # A dynamic int has no sign.
                outline[at] = int
        passed = [at for at, value in enumerate(inputs) if outline[at] is not value]
        key, given = repr(outline), [dense(inputs[at]) for at in passed]
        if key not in made or not made[key][1](*given):
            made[key] = made_for(inputs, passed, is_dynamic)
        function, _, written, shape = made[key]
        outputs = function(*given)
        flat = iter(outputs if isinstance(outputs, (list, tuple)) else [outputs])
        leaves = [None if gap else torch.as_tensor(next(flat)) for gap in shape["gaps"]]
        changed, results = tree.tree_unflatten(leaves, shape["tree"])
        for at, value in zip(written, changed):
            if (value.dtype, value.shape) != (inputs[at].dtype, inputs[at].shape):
                raise ValueError("an input that is written comes back in another dtype or shape")
            inputs[at].copy_(value)
        return results

    made: dict[str, Any] = {}
    return call


def with_dynamic_shapes(export: Any, module: Any, example: Any, refusal: Any) -> Any:
    """The exported function, and one that tells whether it holds for some inputs.

    Most runtimes drop the guards, so those are asked of a plain torch.export of the same module.
    """
    import functools

    import torch
    from torch.fx.experimental import _config

    def sizes(inputs: Any) -> Any:
        return [value.shape if torch.is_tensor(value) else value for value in inputs]

    def dynamic(size: Any) -> Any:
        if isinstance(size, int):
            # A runtime that plans its memory needs a bound.
            return torch.export.Dim.AUTO(max=max(32, 2 * size))
        # As by default, an example of 0 or 1 makes a size a constant.
        return {dim: dynamic(length) for dim, length in enumerate(size) if length > 1}

    def exported_by(exporter: Any) -> Any:
        # By default a dynamic size is taken to be at least 2, and no guard says so.
        with _config.patch(backed_size_oblivious=True):
            return exporter(module, example, dynamic_shapes=(tuple(map(dynamic, sizes(example))),))

    def is_guard(error: Exception) -> bool:
        return str(error).startswith(("Guard failed", "Expected input at", "Runtime assertion"))

    @functools.cache
    def guarded() -> Any:
        try:
            return exported_by(torch.export.export).module()
        except Exception:
            return None

    def admits(*inputs: Any) -> bool:
        if sizes(inputs) == sizes(example):
            return True
        if guarded() is None:
            return False
        try:
            guarded()(*inputs)
        except Exception as error:
            return not is_guard(error)
        return True

    def call(*inputs: Any) -> Any:
        try:
            return function(*inputs)
        except Exception as error:
            if is_guard(error) and sizes(inputs) != sizes(example):
                raise refusal("it was exported for fewer sizes than it was asked for") from error
            raise

    function = exported_by(export)
    return call, admits
