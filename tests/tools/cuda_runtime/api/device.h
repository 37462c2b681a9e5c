// The device that the runtime claims to be. Host code chooses its kernels by it.
#pragma once
#include "../ptx/scheduler.h"
#include "api.h"

namespace api {

constexpr u32 MOST_BLOCK_THREADS = 1024;
constexpr ptx::Extent LARGEST_BLOCK = {1024, 1024, 64};
constexpr ptx::Extent LARGEST_GRID = {INT32_MAX, 65535, 65535};
constexpr size_t LARGEST_ALLOCATION = 1 << 30;

struct Device {
  const char *name;
  int architecture;
  size_t memory;
  int processors;
  int threads_per_processor;
  int blocks_per_processor;
  size_t shared_per_processor;
  size_t most_shared_per_block;
  int cache_bytes;
  int fresh_byte;  // what new memory holds
};

inline Device device() {
  // It has the architecture for which the PTX was built, and so little memory that nobody tries
  // huge tensors. What a kernel fails to write shows.
  if (zerodim_interprets())
    return {.name = "a PTX interpreter, no GPU",
            .architecture = ptx_architecture(),
            .memory = 1 << 30,
            .processors = 36,
            .threads_per_processor = 1536,
            .blocks_per_processor = 24,
            .shared_per_processor = 100 << 10,
            .most_shared_per_block = 99 << 10,
            .cache_bytes = 1 << 20,
            .fresh_byte = 0xA5};
  // An H100. Host code reads counts that a kernel should have written, and zero is a harmless one.
  return {.name = "a stand-in runtime, no GPU",
          .architecture = 90,
          .memory = 80ul << 30,
          .processors = 132,
          .threads_per_processor = 2048,
          .blocks_per_processor = 32,
          .shared_per_processor = 228 << 10,
          .most_shared_per_block = 227 << 10,
          .cache_bytes = 50 << 20,
          .fresh_byte = 0};
}

}  // namespace api
