// The answers whose layout depends on CUDA's version. Only this file needs CUDA's headers.
#include <cuda_runtime_api.h>

#include <cstring>

#include "device.h"

using namespace api;

static_assert(int(ptx::INVALID_VALUE) == cudaErrorInvalidValue);
static_assert(int(ptx::OUT_OF_MEMORY) == cudaErrorMemoryAllocation);
static_assert(int(ptx::INVALID_CONFIGURATION) == cudaErrorInvalidConfiguration);
static_assert(int(ptx::NO_DEVICE) == cudaErrorNoDevice);
static_assert(int(ptx::ILLEGAL_ADDRESS) == cudaErrorIllegalAddress);
static_assert(int(ptx::ASSERTION) == cudaErrorAssert);
static_assert(int(ptx::MISALIGNED_ADDRESS) == cudaErrorMisalignedAddress);
static_assert(int(ptx::LAUNCH_FAILURE) == cudaErrorLaunchFailure);
static_assert(int(ptx::NOT_SUPPORTED) == cudaErrorNotSupported);

API cudaError_t cudaRuntimeGetVersion(int *version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

API cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

API cudaError_t cudaGetDeviceProperties(cudaDeviceProp *to, int) {
  Device from = device();
  *to = {};
  strcpy(to->name, from.name);
  to->major = from.architecture / 10;
  to->minor = from.architecture % 10;
  to->totalGlobalMem = from.memory;
  to->multiProcessorCount = from.processors;
  to->warpSize = 32;
  to->maxThreadsPerBlock = MOST_BLOCK_THREADS;
  for (int axis : {0, 1, 2}) {
    to->maxThreadsDim[axis] = LARGEST_BLOCK[axis];
    to->maxGridSize[axis] = LARGEST_GRID[axis];
  }
  to->maxThreadsPerMultiProcessor = from.threads_per_processor;
  to->maxBlocksPerMultiProcessor = from.blocks_per_processor;
  to->sharedMemPerBlock = 48 << 10;
  to->sharedMemPerBlockOptin = from.most_shared_per_block;
  to->sharedMemPerMultiprocessor = from.shared_per_processor;
  to->regsPerBlock = to->regsPerMultiprocessor = 1 << 16;
  to->l2CacheSize = from.cache_bytes;
  return cudaSuccess;
}

static int value_of(cudaDeviceAttr attribute) {
  cudaDeviceProp all;
  cudaGetDeviceProperties(&all, 0);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      return all.major;
    case cudaDevAttrComputeCapabilityMinor:
      return all.minor;
    case cudaDevAttrMultiProcessorCount:
      return all.multiProcessorCount;
    case cudaDevAttrMaxGridDimX:
      return all.maxGridSize[0];
    case cudaDevAttrWarpSize:
      return all.warpSize;
    case cudaDevAttrMaxRegistersPerBlock:
      return all.regsPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      return all.sharedMemPerBlock;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      return all.sharedMemPerBlockOptin;
    default:
      return all.maxThreadsPerBlock;  // which also serves for clock rates and the like
  }
}

API cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int) {
  *value = value_of(attribute);
  return cudaSuccess;
}

API cudaError_t cuDeviceGetAttribute(int *value, cudaDeviceAttr attribute) {
  return cudaDeviceGetAttribute(value, attribute, 0);
}

API cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *) {
  *attributes = {};
  attributes->ptxVersion = attributes->binaryVersion = device().architecture;
  attributes->maxThreadsPerBlock = MOST_BLOCK_THREADS;
  return cudaSuccess;
}

API cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *) {
  *attributes = {};
  return cudaSuccess;
}
