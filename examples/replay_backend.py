"""A backend for zerodim: `zerodim run --target replay_backend:backend`, from this folder."""

import torch

from zerodim.conformance import Backend


def replay(graph, example_inputs):
    """Stands for your code generator. It takes an FX graph and returns something to call."""
    return torch.fx.Interpreter(graph).run


def compile_function(function):
    # Without fullgraph, a call such as item() breaks the graph, and its case is not run.
    return torch.compile(function, backend=replay, fullgraph=True)


backend = Backend(
    compile=compile_function,
    dtypes=["bool", "int64", "float32"],
    ops=["fill_", "zero_", "full*", "masked_fill*", "clone"],
)
