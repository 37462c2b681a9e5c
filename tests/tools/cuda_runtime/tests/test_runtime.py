"""What the client sees: faults, what is not run, fat binaries, and the mode that only counts."""

import os
import shutil
import subprocess
from ctypes import byref, c_size_t, c_void_p

import pytest

from cuda_runtime.build import HERE
from cuda_runtime.tests.driver import (
    DEVICE_TO_DEVICE,
    HOST_TO_DEVICE,
    LZ4,
    MACHINE_CODE,
    NOT_SUPPORTED,
    ZSTANDARD,
    LaunchError,
    fat_binary,
)

COPIES = b"""
.global .u8 value = 7;
.visible .entry kernel(.param .u64 out) {
  .reg .b64 to; .reg .b16 x;
  ld.param.u64 to, [out]; ld.global.u8 x, [value]; st.global.u8 [to], x;
}
"""
WITHOUT_PTX = fat_binary(b"\x7fELF", MACHINE_CODE)


def lz4_binary():
    """COPIES with a run of spaces and a second copy of its first line, both as matches."""
    first = b"// twice\n"
    block = bytes([len(first) << 4 | len(first) - 4]) + first + bytes([len(first), 0])
    block += bytes([0x1F]) + b" " + bytes([1, 0, 255, 26])
    block += bytes([0xF0, len(COPIES) - 15]) + COPIES
    return fat_binary(block, flags=LZ4, expanded=len(first * 2 + b" " * 301 + COPIES))


def result_of(runtime, binary, function="cudaLaunchKernel"):
    out = runtime.allocate(2)
    assert runtime.launch_stub(runtime.stub(binary, b"kernel"), out, function) == 0
    return runtime.download(out, 2)


@pytest.mark.parametrize(
    "body, code",
    [
        ("ld.global.u32 d, [row+2];", 716),
        ("ld.global.v2.u64 {d, f}, [row+8];", 716),
        ("st.global.u8 [row+512], a;", 700),
        ("ld.global.u8 d, [row+-1];", 700),
        ("atom.global.add.u32 d, [a], 1;", 700),
        ("trap;", 719),
    ],
)
def test_a_fault_has_cudas_code_and_is_no_skip(gpu, body, code):
    with pytest.raises(LaunchError) as caught:
        gpu.run(body, [()])
    assert (caught.value.code, gpu.skipped.value) == (code, b"")


def test_only_device_memory_has_a_device_address(gpu):
    address, host = c_void_p(), c_void_p()
    on_device = gpu.allocate(8)
    assert gpu.api.cuPointerGetAttribute(byref(address), 3, on_device) == 0
    assert address.value == on_device.value
    assert gpu.api.cuPointerGetAttribute(byref(address), 3, byref(host)) != 0


def test_memory_that_was_freed_faults(gpu):
    kernel, pointer = gpu.compile(""), gpu.allocate(48)
    assert (gpu.launch(kernel, pointer), gpu.api.cudaDeviceSynchronize()) == (0, 0)
    gpu.api.cudaFree(pointer)
    assert (gpu.launch(kernel, pointer), gpu.api.cudaDeviceSynchronize()) == (0, 700)


def test_an_assertion_shows_at_the_next_wait_and_from_then_on(gpu, capfd):
    module = ".extern .func __assertfail(.param .b64 text);\n.global .b8 text[4] = {105, 60, 110};"
    body = ".param .b64 in; mov.u64 a, text; st.param.b64 [in], a; call __assertfail, (in);"
    pointer = gpu.allocate(48)
    assert (gpu.launch(gpu.compile(body, module), pointer), gpu.api.cudaGetLastError()) == (0, 0)
    assert gpu.api.cudaStreamSynchronize(None) == 710
    assert [gpu.api.cudaGetLastError(), gpu.api.cudaGetLastError()] == [710, 710]
    assert gpu.launch(gpu.compile(""), pointer) == 710
    assert "Assertion `i<n` failed in kernel" in capfd.readouterr().err


@pytest.mark.parametrize(
    "statement, lacked",
    [
        ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d, f}, {a}, {b}, {c, e}", None),
        ("add.sat.s32 d, a, b", None),
        ("cvt.rna.tf32.f32 d, a", None),
        ("min.xorsign.abs.f32 d, a, b", None),
        ("prmt.b32.f4e d, a, b, c", None),
        ("bar.sync 1, 64", None),
        ("mov.u64 d, %clock64", "the register %clock64"),
        ("mov.f64 d, 1.5", "the constant 1.5"),
        ("call malloc", "a definition of malloc"),
    ],
)
def test_what_is_missing_skips_only_a_launch_that_reaches_it(gpu, statement, lacked):
    kernel = gpu.compile(f"setp.eq.u32 p, a, 0; @p bra PAST; {statement}; PAST: mov.u64 d, 3;")
    assert (gpu.run(kernel, [(0,)]), gpu.skipped.value) == ([3], b"")
    with pytest.raises(LaunchError) as caught:
        gpu.run(kernel, [(1,)])
    lacked = lacked or f"the instruction {statement.split()[0]}"
    assert caught.value.code == NOT_SUPPORTED
    assert gpu.skipped.value.decode() == f"the PTX interpreter lacks {lacked}"
    assert gpu.run(kernel, [(0,)]) == [3]


def test_too_large_goes_by_the_number_of_threads(gpu):
    kernel, pointer = gpu.load(".entry kernel() { ret; }"), c_void_p()
    assert gpu.launch(kernel, pointer, blocks=(2**22 + 1, 1, 1)) == NOT_SUPPORTED
    assert gpu.launch(kernel, pointer, (2**30, 2**15, 2**15), (1024, 1, 1)) == NOT_SUPPORTED
    assert gpu.skipped.value == b"a kernel is too large to interpret"
    assert gpu.launch(kernel, pointer, (2**17, 1, 1), (32, 1, 1)) == 0


@pytest.mark.parametrize(
    "shape, code",
    [
        ({"blocks": (0, 1, 1)}, 9),
        ({"blocks": (1, 65536, 1)}, 9),
        ({"threads": (64, 32, 1)}, 9),
        ({"threads": (1, 1, 65)}, 9),
        ({"shared": 100 << 10}, 1),
    ],
)
def test_a_launch_that_no_gpu_takes_is_an_error_and_no_skip(gpu, shape, code):
    assert gpu.launch(gpu.load(".entry kernel() { ret; }"), c_void_p(), **shape) == code
    assert (gpu.skipped.value, gpu.api.cudaDeviceSynchronize()) == (b"", 0)


def test_a_skip_is_reported_once_and_not_after_the_client_has_cleared_it(gpu):
    host = gpu.stub(gpu.register(WITHOUT_PTX), b"kernel")
    assert gpu.launch_stub(host, c_void_p()) == NOT_SUPPORTED
    assert b"only machine code" in gpu.skipped.value
    assert [gpu.api.cudaGetLastError(), gpu.api.cudaGetLastError()] == [NOT_SUPPORTED, 0]
    gpu.launch_stub(host, c_void_p())
    gpu.skipped.value = b""
    assert gpu.api.cudaGetLastError() == 0


@pytest.mark.parametrize("binary", [fat_binary(COPIES), WITHOUT_PTX], ids=["PTX", "no PTX"])
def test_a_library_of_nvidias_does_not_start(start, binary):
    runtime = start(binary)
    for function, name in {
        "cublasCreate_v2": "cuBLAS",
        "cublasLtCreate": "cuBLAS",
        "cudnnCreate": "cuDNN",
        "cufftCreate": "cuFFT",
        "cusolverDnCreate": "cuSOLVER",
        "cusparseCreate": "cuSPARSE",
    }.items():
        runtime.skipped.value = b""
        assert runtime.api[function](byref(c_void_p())) != 0
        reason = runtime.skipped.value.decode()
        assert reason == f"it needs {name}, which does not start without a GPU"
        assert runtime.api.cudaGetLastError() == 0


def test_graphs_are_not_run(gpu):
    assert gpu.api.cudaStreamBeginCapture(None, 0) == NOT_SUPPORTED
    assert gpu.skipped.value == b"the stand-in runtime lacks cudaStreamBeginCapture"


@pytest.mark.parametrize("function", ["cudaLaunchKernel", "__cudaLaunchKernel"])
@pytest.mark.parametrize("binary", [fat_binary(COPIES), lz4_binary()], ids=["plain", "LZ4"])
def test_a_registered_kernel_runs_and_what_it_does_not_write_shows(gpu, binary, function):
    assert result_of(gpu, gpu.register(binary), function) == b"\x07\xa5"


def test_the_host_writes_a_kernels_variable(gpu):
    binary = gpu.register(fat_binary(COPIES))
    variable = gpu.stub(binary, b"value", "__cudaRegisterVar")
    assert gpu.api.cudaMemcpyToSymbol(variable, b"\x09", c_size_t(1), c_size_t(0)) == 0
    assert result_of(gpu, binary)[0] == 9


def test_a_module_is_expanded_once_and_then_read_from_the_cache(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PTX_CACHE", str(tmp_path))
    assert result_of(gpu, gpu.register(lz4_binary()))[0] == 7
    [file] = tmp_path.iterdir()
    text = file.read_bytes()
    assert text.endswith(b"// twice\n" * 2 + b" " * 301 + COPIES)
    file.write_bytes(text.replace(b"value = 7", b"value = 8"))
    assert result_of(gpu, gpu.register(lz4_binary()))[0] == 8
    assert result_of(gpu, gpu.register(fat_binary(COPIES.replace(b"= 7", b"= 6"))))[0] == 6


def test_a_cache_that_cannot_be_written_is_done_without(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("PTX_CACHE", str(tmp_path / "missing"))
    assert result_of(gpu, gpu.register(lz4_binary()))[0] == 7


@pytest.mark.parametrize(
    "binaries, expected",
    [
        ([], 0),
        ([fat_binary(COPIES), WITHOUT_PTX, WITHOUT_PTX], 0),
        ([WITHOUT_PTX, fat_binary(COPIES), fat_binary(COPIES)], 1),
        ([fat_binary(b"unreadable", flags=ZSTANDARD)], 0),
    ],
    ids=["nothing", "a stray PTX", "a stray without", "Zstandard"],
)
def test_it_interprets_if_the_bulk_of_the_code_has_ptx(start, binaries, expected):
    assert start(*binaries).api.zerodim_interprets() == expected


def test_a_library_that_is_loaded_later_does_not_change_the_mode(start):
    runtime = start(WITHOUT_PTX)
    assert runtime.api.zerodim_interprets() == 0
    for _ in range(3):
        runtime.register(fat_binary(COPIES))
    assert runtime.api.zerodim_interprets() == 0


def test_without_ptx_launches_are_counted_and_do_nothing(start):
    runtime = start(WITHOUT_PTX)
    pointer, other = runtime.allocate(48), runtime.allocate(48)
    assert runtime.launch_stub(runtime.stub(runtime.binaries[0], b"kernel"), pointer) == 0
    assert runtime.launch(runtime.compile("trap;"), pointer, blocks=(2**30, 1, 1)) == 0
    runtime.api.cudaMemcpy(pointer, b"ab", c_size_t(2), HOST_TO_DEVICE)
    runtime.api.cudaMemcpy(other, pointer, c_size_t(2), DEVICE_TO_DEVICE)
    assert (runtime.launches, runtime.launches_at_last_download) == (2, 0)
    assert runtime.download(other, 4) == b"ab\0\0"
    assert (runtime.launches_at_last_download, runtime.skipped.value) == (2, b"")


def test_a_huge_allocation_is_out_of_memory(gpu):
    assert gpu.api.cudaMalloc(byref(c_void_p()), c_size_t(2**30 + 1)) == 2
    assert gpu.api.cudaGetLastError() == 2


def test_the_launcher_works_under_a_space_and_keeps_the_callers_preload(library, tmp_path):
    folder = tmp_path / "an environment" / "stand-in"
    folder.mkdir(parents=True)
    shutil.copy(library, folder / "libcuda.so.1")
    shutil.copy(HERE / "python", folder)
    (folder.parent / "bin").mkdir()
    (folder.parent / "bin" / "python").symlink_to(shutil.which("cat"))
    command = [folder / "python", "/proc/self/maps"]
    environment = {**os.environ, "LD_PRELOAD": "libresolv.so.2"}
    mapped = subprocess.check_output(command, env=environment, text=True)
    assert str(folder / "libcuda.so.1") in mapped and "libresolv" in mapped
