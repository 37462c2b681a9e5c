// Every state space is part of the host's one address space, so a generic address is a pointer.
#pragma once
#include "fault.h"
#include "text.h"

namespace ptx {

constexpr size_t MOST_THREADS = 1024;  // in a block

// A little over a power of two, so that the threads' stacks fall into different cache sets.
constexpr size_t STACK_BYTES = (4 << 20) + 4160;

struct Range {
  u64 start = 0;
  u64 bytes = 0;

  bool holds(u64 address) const { return address - start < bytes; }
};

// Global memory, in whole multiples of 512 bytes as torch's own allocator gives it.
void *allocate(size_t bytes, int fill);
void deallocate(void *pointer);
bool is_allocated(u64 address);

// Room for a variable or a kernel's parameter, which is zero and is never given back.
u64 place_variable(size_t bytes);
u64 dynamic_shared_memory();

// A thread's local memory and registers.
char *stack(size_t number);
bool is_local(u64 address);

// The pointer for an access by a kernel, which faults where a GPU would.
void *checked(u64 address, size_t bytes);

}  // namespace ptx
