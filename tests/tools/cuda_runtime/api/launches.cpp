// A kernel runs to its end within the call that launches it.
#include <cstdio>

#include "code.h"
#include "device.h"

long zerodim_launches;

namespace api {

// A count and not a time, so that the same cases are left out on every machine. It allows a whole
// warp for each of 2^17 elements.
constexpr double MOST_LAUNCH_THREADS = 1 << 22;

struct Dim3 {
  u32 x, y, z;
};

// How cudaLaunchConfig_t begins.
struct Configuration {
  Dim3 blocks;
  Dim3 threads;
  size_t shared_bytes;
  void *stream = nullptr;
};

// How CUlaunchConfig begins.
struct DriverConfiguration {
  Dim3 blocks;
  Dim3 threads;
  u32 shared_bytes;
};

static ptx::Extent extent_of(Dim3 size) { return {size.x, size.y, size.z}; }
static double volume(Dim3 size) { return double(size.x) * size.y * size.z; }

static bool fits(Dim3 size, ptx::Extent largest) {
  return volume(size) && size.x <= largest[0] && size.y <= largest[1] && size.z <= largest[2];
}

static int interpret(Symbol &kernel, const ptx::Grid &grid, void **arguments) {
  try {
    if (!kernel.function) kernel.function = &kernel.binary->module().function(kernel.name);
    ptx::launch(*kernel.function, grid, arguments);
  } catch (const ptx::Fault &fault) {
    if (fault.code == ptx::NOT_SUPPORTED) return skip(fault.message);
    fprintf(stderr, "%s in %s\n", fault.message.c_str(), kernel.name);
    record_fault(fault.code);
  }
  return ptx::SUCCESS;
}

static int start(Symbol *kernel, const Configuration &shape, void **arguments) {
  std::lock_guard held(mutex);
  zerodim_launches++;
  if (!zerodim_interprets()) return ptx::SUCCESS;
  if (has_faulted()) return seen_fault();
  if (!fits(shape.blocks, LARGEST_GRID) || !fits(shape.threads, LARGEST_BLOCK) ||
      volume(shape.threads) > MOST_BLOCK_THREADS)
    return ptx::INVALID_CONFIGURATION;
  if (!kernel || shape.shared_bytes > device().most_shared_per_block) return ptx::INVALID_VALUE;
  if (volume(shape.blocks) * volume(shape.threads) > MOST_LAUNCH_THREADS)
    return skip("a kernel is too large to interpret");
  return interpret(*kernel, {extent_of(shape.blocks), extent_of(shape.threads)}, arguments);
}

// The runtime

API int cudaLaunchKernel(const void *host, Dim3 blocks, Dim3 threads, void **arguments,
                         size_t shared_bytes) {
  return fail(start(symbol_at(host), {blocks, threads, shared_bytes}, arguments));
}

API int cudaLaunchKernelExC(const Configuration *shape, const void *host, void **arguments) {
  return fail(start(symbol_at(host), *shape, arguments));
}

// kernel<<<...>>> pushes its configuration, and the kernel's stub pops it.

static thread_local std::vector<Configuration> configurations;

API int __cudaPushCallConfiguration(Dim3 blocks, Dim3 threads, size_t shared_bytes, void *stream) {
  configurations.push_back({blocks, threads, shared_bytes, stream});
  return ptx::SUCCESS;
}

API int __cudaPopCallConfiguration(Dim3 *blocks, Dim3 *threads, size_t *shared_bytes,
                                   void **stream) {
  const Configuration &top = configurations.back();
  *blocks = top.blocks;
  *threads = top.threads;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  configurations.pop_back();
  return ptx::SUCCESS;
}

// A stub of CUDA 13 asks for a handle, and launches that.

API int __cudaGetKernel(const void **handle, const void *host) {
  *handle = host;
  return ptx::SUCCESS;
}

API int __cudaLaunchKernel(const void *handle, Dim3 blocks, Dim3 threads, void **arguments,
                           size_t shared_bytes) {
  return cudaLaunchKernel(handle, blocks, threads, arguments, shared_bytes);
}

// The driver

API int cuLaunchKernel(Symbol *kernel, u32 blocks_x, u32 blocks_y, u32 blocks_z, u32 threads_x,
                       u32 threads_y, u32 threads_z, u32 shared_bytes, void *, void **arguments) {
  Dim3 blocks{blocks_x, blocks_y, blocks_z};
  Dim3 threads{threads_x, threads_y, threads_z};
  return start(kernel, {blocks, threads, shared_bytes}, arguments);
}

API int cuLaunchKernelEx(const DriverConfiguration *shape, Symbol *kernel, void **arguments) {
  return start(kernel, {shape->blocks, shape->threads, shape->shared_bytes}, arguments);
}

// A kernel takes a whole block of threads (attribute 0), and uses up nothing else.
API int cuFuncGetAttribute(int *value, int attribute) {
  *value = attribute == 0 ? MOST_BLOCK_THREADS : 0;
  return ptx::SUCCESS;
}

ANSWERS(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, int, 2)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)

}  // namespace api
