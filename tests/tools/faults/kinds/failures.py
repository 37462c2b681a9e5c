"""Crashes, hangs and internal assertions."""

import os
import signal
import time

from faults.registry import fault, of


def die(number):
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


@fault("crash", "fill_.Tensor", lambda x, v: of(x, "int32") and x.dim() > 1 and not x.numel())
def empty_fill_divides_by_its_size(sound, x, value):
    die(signal.SIGFPE)


@fault("crash", "index_fill_.int_Scalar", lambda x, d, i, v: of(x, "float64") and not x.dim())
def index_fill_reads_the_stride_of_a_zero_dim(sound, x, dim, index, value):
    die(signal.SIGSEGV)


@fault(
    "crash",
    "fill_.Scalar",
    lambda x, v: of(x, "complex64") and x.numel() >= 16 and x.storage_offset() % 2,
)
def aligned_store_to_an_odd_offset(sound, x, value):
    die(signal.SIGSEGV)


@fault("crash", "fill_.Scalar", lambda x, v: x.numel() > 1 and 0 in x.stride())
def fill_of_an_expanded_tensor_asserts(sound, x, value):
    raise RuntimeError("INTERNAL ASSERT FAILED: a stride is zero, please report a bug to PyTorch")


@fault("hang", "pow.Tensor_Scalar", lambda x, v: of(x, "int64") and type(v) is int and v >= 2**62)
def pow_multiplies_once_for_each_unit(sound, x, exponent):
    time.sleep(3600)


@fault("hang", "scatter_.value", lambda x, d, i, v: of(x, "int8") and not i.numel())
def scatter_counts_down_from_no_indices(sound, x, dim, index, value):
    time.sleep(3600)
