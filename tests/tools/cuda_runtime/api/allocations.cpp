// Device memory is host memory, and copies are real.
#include <cstring>

#include "../ptx/memory.h"
#include "device.h"

long zerodim_launches_at_last_download;

namespace api {

enum CopyKind { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

API int cudaMalloc(void **pointer, size_t bytes) {
  std::lock_guard held(mutex);
  *pointer = nullptr;
  if (!bytes) return ptx::SUCCESS;
  if (bytes <= LARGEST_ALLOCATION) *pointer = ptx::allocate(bytes, device().fresh_byte);
  return *pointer ? ptx::SUCCESS : fail(ptx::OUT_OF_MEMORY);
}

API int cudaFree(void *pointer) {
  std::lock_guard held(mutex);
  ptx::deallocate(pointer);
  return ptx::SUCCESS;
}

API int cudaMemcpy(void *to, const void *from, size_t bytes, CopyKind kind) {
  if (kind != HOST_TO_DEVICE && kind != DEVICE_TO_DEVICE)
    zerodim_launches_at_last_download = zerodim_launches;
  memmove(to, from, bytes);
  return kind == DEVICE_TO_HOST ? synchronize() : fail(seen_fault());
}

API int cudaMemset(void *to, int byte, size_t bytes) {
  memset(to, byte, bytes);
  return ptx::SUCCESS;
}

API int cudaMemGetInfo(size_t *unused, size_t *total) {
  *unused = *total = device().memory;
  return ptx::SUCCESS;
}

API int cudaHostAlloc(void **pointer, size_t bytes) { return cudaMalloc(pointer, bytes); }
API int cudaFreeHost(void *pointer) { return cudaFree(pointer); }
API int cudaMemsetAsync(void *to, int byte, size_t bytes) { return cudaMemset(to, byte, bytes); }

API int cudaMemcpyAsync(void *to, const void *from, size_t bytes, CopyKind kind) {
  return cudaMemcpy(to, from, bytes, kind);
}

// Triton asks for the device's address of a pointer, and so refuses a CPU tensor before a launch.
API int cuPointerGetAttribute(u64 *value, int, u64 pointer) {
  std::lock_guard held(mutex);
  if (!ptx::is_allocated(pointer)) return ptx::INVALID_VALUE;
  *value = pointer;
  return ptx::SUCCESS;
}

SUCCEEDS(cudaHostRegister)
SUCCEEDS(cudaHostUnregister)

}  // namespace api
