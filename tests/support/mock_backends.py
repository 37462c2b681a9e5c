"""Backends that stand in for hardware and compilers, each with one trait to test."""

import os

import torch

from zerodim.conformance import Backend, Unsupported

_poison = []


def _synchronize():
    if _poison:
        raise RuntimeError(_poison[0])


def _poisoning_set_up():
    """Like a GPU's, these kernels return at once, and their fault ends every later call."""
    index_fill_, zero_ = torch.Tensor.index_fill_, torch.Tensor.zero_

    def late_index_fill_(tensor, *arguments):
        try:
            index_fill_(tensor, *arguments)
        except IndexError:
            _poison.append("CUDA error: device-side assert triggered")
        return tensor

    def wild_zero_(tensor):
        if tensor.numel() == 5:
            _poison.append("CUDA error: an illegal memory access was encountered")
        if tensor.numel() == 7:
            _poison.append("CUDA error: device-side assert triggered")
        if tensor.numel() == 9:
            raise torch.cuda.OutOfMemoryError("out of memory")
        return zero_(tensor)

    torch.Tensor.index_fill_, torch.Tensor.zero_ = late_index_fill_, wild_zero_


def _narrowed(tensor):
    return tensor.float().double() if tensor.dtype == torch.float64 else tensor.clone()


def _off_by_one(graph, example_inputs):
    return lambda *inputs: [result + 1 for result in graph(*inputs)]


def _fail():
    raise OSError("no such accelerator")


poisonable = Backend(setup=_poisoning_set_up, synchronize=_synchronize)
narrowing = Backend(to_device=_narrowed, to_host=torch.clone)
miscompiling = Backend(compile=lambda f: torch.compile(f, backend=_off_by_one, fullgraph=True))
selective = Backend(dtypes=[torch.float32, "bool"], ops=["fill*", "full"])
device = "cpu:0"
absent = Backend(setup=_fail)
misspelt = Backend(dtypes=["flaot32"])
number = 3


def does_nothing(function):
    return function


def traces(function):
    traced = []

    def call(*inputs):
        if not traced:
            traced.append(torch.jit.trace(function, inputs, check_trace=False))
        return traced[0](*inputs)

    return call


def _clumsy_set_up():
    """The executor's own question about a result fails."""
    legacy_name = torch.Tensor.type
    torch.Tensor.type = lambda tensor: legacy_name(tensor) if tensor.numel() else 1 / 0


clumsy = Backend("cpu:0", setup=_clumsy_set_up)


def _override_clone():
    global _library
    _library = torch.library.Library("aten", "IMPL")
    _library.impl("clone", lambda tensor, memory_format=None: torch.zeros_like(tensor), "CPU")


own_clone = Backend("cpu:0", setup=_override_clone)


def _lenient_but_for_zero_dim():
    fill_, largest = torch.Tensor.fill_, torch.finfo(torch.float32).max

    def lenient_fill_(tensor, value):
        return fill_(tensor, min(value, largest) if tensor.dim() else value)

    torch.Tensor.fill_ = lenient_fill_


inconsistent = Backend(setup=_lenient_but_for_zero_dim)


def _without_doubles(tensor):
    if tensor.dtype == torch.float64:
        raise TypeError("float64 is not supported")
    return tensor.clone()


single_precision = Backend(to_device=_without_doubles, ops=["fill_"])


def passes_on(function):
    return torch.compile(function, backend=lambda graph, inputs: graph.forward, fullgraph=True)


def _without_tools(graph, example_inputs):
    class UserError(Exception):
        """Dynamo's own error of this name is a graph break."""

    raise UserError("nvcc was not found")


toolless = Backend(compile=lambda f: torch.compile(f, backend=_without_tools, fullgraph=True))


def _export_floats(module, inputs):
    if not all(each.is_floating_point() for each in inputs):
        raise Unsupported("only floats")
    return torch.export.export(module, inputs).module()


exporting = Backend(export=_export_floats)


def _export_without_guards(module, inputs, dynamic_shapes=None):
    return torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes).graph_module


def _export_baking_in(module, inputs, dynamic_shapes=None):
    return _export_without_guards(module, inputs)


def _export_static(module, inputs, dynamic_shapes=None):
    return torch.export.export(module, inputs).module()


exports_without_guards = Backend(export=_export_without_guards)
bakes_in_sizes = Backend(export=_export_baking_in)
keeps_to_its_example = Backend(export=_export_static)


def _misplacing_set_up():
    as_strided = torch.Tensor.as_strided
    torch.Tensor.as_strided = lambda base, shape, strides, _: as_strided(base, shape, strides, 0)


misplacing = Backend(setup=_misplacing_set_up, to_device=torch.clone)


def _eager_sign_aborts():
    global _library
    _library = torch.library.Library("aten", "IMPL")
    _library.impl("sign", lambda tensor: os.abort(), "CPU")


def _without_sign(graph, example_inputs):
    for node in graph.graph.find_nodes(op="call_method", target="sign"):
        node.target = "sgn"
    return torch.fx.Interpreter(graph).run


evaluating = Backend(
    setup=_eager_sign_aborts,
    compile=lambda function: torch.compile(function, backend=_without_sign, fullgraph=True),
)


def _aborting_in_negation(module, inputs):
    program = torch.export.export(module, inputs)
    return (lambda *_: os.abort()) if "neg" in program.graph_module.code else program.module()


aborting = Backend(export=_aborting_in_negation)


def _only_floats(message):
    def to_device(tensor):
        if tensor.dtype != torch.float32:
            raise RuntimeError(message.format(tensor.dtype))
        return tensor.clone()

    return to_device


failing_upload = Backend(to_device=_only_floats("the DMA engine timed out"))
busy = Backend(to_device=_only_floats("this is not supported while the device is busy"))
declining_upload = Backend(to_device=_only_floats("{} is not supported"))
boastful = Backend(to_device=_only_floats("{} is not supported"), dtypes=["float32", "int64"])
declares_floats = Backend(to_device=_only_floats("{} is not supported"), ops=["exp"])
zeroing_download = Backend(to_host=torch.zeros_like)
zeroing_after_upload = Backend(to_device=torch.clone, to_host=torch.zeros_like)


def _without_half_exp():
    global _library
    sound = torch.library.get_kernel("aten::exp", "CPU")

    def exp(keys, tensor):
        if tensor.dtype == torch.float16:
            raise NotImplementedError("exp is not implemented for Half")
        return sound.call_boxed(keys, tensor)

    _library = torch.library.Library("aten", "IMPL")
    _library.impl("exp", exp, "CPU", with_keyset=True)


partial_exp = Backend("cpu:0", setup=_without_half_exp)
declares_exp = Backend("cpu:0", setup=_without_half_exp, ops=["exp"], dtypes=["float16", "float32"])
exports_less = Backend(export=_export_floats, ops=["add"], dtypes=["int64", "float32"])


def _without_negation(graph, example_inputs):
    if graph.graph.find_nodes(op="call_method", target="neg"):
        raise RuntimeError("it cannot be lowered")
    return graph.forward


def cannot_negate(function):
    return torch.compile(function, backend=_without_negation, fullgraph=True)


def breaks_graphs(function):
    return torch.compile(function, backend="eager")


def breaks_beside_the_program(function):
    def around(*inputs):
        torch._dynamo.graph_break()
        return function(*inputs)

    return torch.compile(around, backend="eager")


_left_to_torch = []


def _leaves_negation(graph, example_inputs):
    if "neg" not in graph.code:
        return graph.forward
    _left_to_torch.append(graph)
    return _off_by_one(graph, example_inputs) if "abs" in graph.code else graph.forward


def _count_negations():
    real = torch.Tensor.neg
    torch.Tensor.neg = lambda tensor: _left_to_torch.append(tensor) or real(tensor)


falling_back = Backend(
    compile=lambda function: torch.compile(function, backend=_leaves_negation, fullgraph=True),
    fallbacks=lambda: len(_left_to_torch),
)
falling_back_device = Backend("cpu:0", setup=_count_negations, fallbacks=falling_back.fallbacks)
uncounted = Backend(fallbacks=lambda: _left_to_torch)


def _with_the_first_numbers(graph, example_inputs):
    first = []

    def run(*inputs):
        first.extend(inputs[len(first) :])
        return graph(
            *(old if type(old) is int else new for old, new in zip(first, inputs, strict=True))
        )

    return run


def keeps_its_numbers(function):
    return torch.compile(function, backend=_with_the_first_numbers, fullgraph=True)


def _doubling_products(graph, example_inputs):
    doubles = "aten.mul" in graph.code
    return lambda *inputs: [x * 2 if doubles and x is not None else x for x in graph(*inputs)]


def doubles_products_in_backward(function):
    from torch._dynamo.backends.common import aot_autograd

    backend = aot_autograd(fw_compiler=lambda graph, _: graph, bw_compiler=_doubling_products)
    return torch.compile(function, backend=backend, fullgraph=True)
