"""Calls the runtime as nvcc's code, torch and zerodim do."""

import ctypes
import struct
from ctypes import byref, c_size_t, c_uint64, c_void_p

HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE = 1, 2, 3
NOT_SUPPORTED = 801
PTX, MACHINE_CODE = 1, 2
LZ4, ZSTANDARD = 0x2000, 0x8000

# Each thread has a row of six words: the operands a, b, c and e, and the results d and f. These
# registers are all 64 bits wide, which ptxas would not allow, so that one kernel serves all types.
KERNEL = """
.version 8.8
.target sm_120
.address_size 64
{module}
.visible .entry kernel(.param .u64 rows)
{{
  .reg .b64 a, b, c, e, d, f, row, first;
  .reg .b32 thread, block, size;
  .reg .b64 %r<8>;
  .reg .pred p, q;
  ld.param.u64 first, [rows];
  mov.u32 thread, %tid.x;
  mov.u32 block, %ctaid.x;
  mov.u32 size, %ntid.x;
  mad.lo.u32 thread, block, size, thread;
  mad.wide.u32 row, thread, 48, first;
  ld.global.v2.u64 {{a, b}}, [row];
  ld.global.v2.u64 {{c, e}}, [row+16];
  mov.u64 d, 0;
  mov.u64 f, 0;
  {body}
  st.global.v2.u64 [row+32], {{d, f}};
  ret;
}}
"""


def low(value, bits):
    return value & ((1 << bits) - 1)


def fat_binary(code, kind=PTX, flags=0, expanded=0):
    padded = code + bytes(8 - len(code) % 8)
    entry = struct.pack(
        "<HHIQI8xI8xQ8xQ", kind, 0x101, 64, len(padded), len(code), 120, flags, expanded
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry + padded)) + entry + padded


class Dim3(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint32) for axis in "xyz"]


class LaunchError(Exception):
    @property
    def code(self):
        return self.args[0]


def exported(name):
    return property(
        lambda self: ctypes.c_long.in_dll(self.api, name).value,
        lambda self, value: setattr(ctypes.c_long.in_dll(self.api, name), "value", value),
    )


class Runtime:
    skew = exported("zerodim_skew")
    fusion = exported("zerodim_fusion")
    open_bits = exported("zerodim_open_bits")
    launches = exported("zerodim_launches")
    launches_at_last_download = exported("zerodim_launches_at_last_download")

    def __init__(self, library, binaries):
        self.api = ctypes.CDLL(str(library))
        self.skipped = (ctypes.c_char * 256).in_dll(self.api, "zerodim_skipped")
        self._kept = []
        self.binaries = [self.register(each) for each in binaries]

    def reset(self):
        self.skew = self.fusion = self.open_bits = 0
        self.skipped.value = b""
        self.api.cudaDeviceReset()

    def register(self, binary):
        image = ctypes.create_string_buffer(binary)
        self._kept.append(image)
        function = self.api["__cudaRegisterFatBinary"]
        function.restype = c_void_p
        return c_void_p(function(struct.pack("<IIQ", 0x466243B1, 1, ctypes.addressof(image))))

    def stub(self, binary, name, register="__cudaRegisterFunction"):
        """The host's address for a kernel or a variable."""
        host = ctypes.create_string_buffer(name)
        self._kept.append(host)
        self.api[register](binary, host, host, host)
        return host

    def allocate(self, size):
        pointer = c_void_p()
        assert self.api.cudaMalloc(byref(pointer), c_size_t(size)) == 0
        return pointer

    def download(self, pointer, size):
        host = ctypes.create_string_buffer(size)
        if code := self.api.cudaMemcpy(host, pointer, c_size_t(size), DEVICE_TO_HOST):
            raise LaunchError(code)
        return host.raw

    def load(self, text):
        module, kernel = c_void_p(), c_void_p()
        assert self.api.cuModuleLoadData(byref(module), text.encode()) == 0
        assert self.api.cuModuleGetFunction(byref(kernel), module, b"kernel") == 0
        return kernel

    def compile(self, body, module=""):
        return self.load(KERNEL.format(body=body, module=module))

    def launch(self, kernel, pointer, blocks=(1, 1, 1), threads=(1, 1, 1), shared=0):
        arguments = (c_void_p * 1)(ctypes.addressof(pointer))
        return self.api.cuLaunchKernel(kernel, *blocks, *threads, shared, None, arguments, None)

    def launch_stub(self, host, pointer, function="cudaLaunchKernel"):
        arguments = (c_void_p * 1)(ctypes.addressof(pointer))
        return self.api[function](host, Dim3(1, 1, 1), Dim3(1, 1, 1), arguments, c_size_t(0), None)

    def pairs(self, kernel, rows, bits=64, threads=1):
        """The low bits of d and f for each row of operands. The kernel may be given as a body."""
        if isinstance(kernel, str):
            kernel = self.compile(kernel)
        words = [low(word, 64) for row in rows for word in (*row, *[0] * (6 - len(row)))]
        size = 8 * len(words)
        pointer = self.allocate(size)
        try:
            host = (c_uint64 * len(words))(*words)
            self.api.cudaMemcpy(pointer, host, c_size_t(size), HOST_TO_DEVICE)
            if code := self.launch(kernel, pointer, (len(rows) // threads, 1, 1), (threads, 1, 1)):
                raise LaunchError(code)
            after = struct.iter_unpack("<32xQQ", self.download(pointer, size))
            return [(low(d, bits), low(f, bits)) for d, f in after]
        finally:
            self.api.cudaFree(pointer)

    def run(self, kernel, rows, bits=64, threads=1):
        return [d for d, _ in self.pairs(kernel, rows, bits, threads)]

    def apply(self, opcode, rows, bits=64):
        """The result of one instruction on each row."""
        return self.run(f"{opcode} d, {', '.join('abce'[: len(rows[0])])};", rows, bits)
