"""For `--import`: Dynamo dies while it traces `neg`. Two backends die by themselves."""

import os

import torch
from torch._dynamo.output_graph import OutputGraph

_call_user_compiler = OutputGraph.call_user_compiler


def _dying_before_the_backend(self, graph, *arguments, **options):
    if "neg" in graph.code:
        os.abort()
    return _call_user_compiler(self, graph, *arguments, **options)


OutputGraph.call_user_compiler = _dying_before_the_backend


def _dying_in_abs(graph, example_inputs):
    return os.abort() if "abs" in graph.code else graph.forward


def behind_dynamo(function):
    return torch.compile(function, backend=_dying_in_abs, fullgraph=True)


def without_dynamo(function):
    def call(*inputs):
        if not traced:
            traced.append(torch.jit.trace(function, inputs, check_trace=False))
        return os.abort() if "neg" in traced[0].code else traced[0](*inputs)

    traced = []
    return call
