#include "memory.h"

#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>

namespace ptx {

constexpr size_t VARIABLE_BYTES = 256 << 20;
constexpr size_t DYNAMIC_SHARED_BYTES = 228 << 10;

static Range variable_space, stack_space;

// Never destroyed, since tensors are still freed while the process exits.
static auto &allocations = *new std::map<u64, u64>;

// A kernel goes back and forth between a few tensors.
static std::array<Range, 4> recent;

void *allocate(size_t bytes, int fill) {
  size_t rounded = (bytes + 511) / 512 * 512;
  void *pointer = aligned_alloc(512, rounded);
  if (!pointer) return nullptr;
  allocations[u64(pointer)] = rounded;
  return memset(pointer, fill, rounded);
}

void deallocate(void *pointer) {
  if (allocations.erase(u64(pointer))) free(pointer);
  recent = {};
}

bool is_allocated(u64 address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return false;
  return Range{std::prev(after)->first, std::prev(after)->second}.holds(address);
}

// Only the pages that are touched cost memory.
static Range reserve(size_t bytes, int flags) {
  flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) lacks("address space");
  madvise(start, bytes, MADV_NOHUGEPAGE);
  return {u64(start), bytes};
}

u64 dynamic_shared_memory() {
  // Variables lie low, since PTX keeps the addresses of shared ones in 32 bits.
  if (!variable_space.bytes) variable_space = reserve(VARIABLE_BYTES, MAP_32BIT);
  return variable_space.start;
}

u64 place_variable(size_t bytes) {
  static size_t used = DYNAMIC_SHARED_BYTES;
  if (used + bytes > VARIABLE_BYTES) lacks("room for more variables");
  u64 address = dynamic_shared_memory() + used;
  used += (bytes + 127) / 128 * 128;
  return address;
}

char *stack(size_t number) {
  if (!stack_space.bytes) stack_space = reserve(MOST_THREADS * STACK_BYTES, 0);
  return (char *)stack_space.start + number * STACK_BYTES;
}

bool is_local(u64 address) { return stack_space.holds(address); }

[[gnu::noinline]] static void check_slowly(u64 address, size_t bytes) {
  if (address & (bytes - 1)) throw Fault{MISALIGNED_ADDRESS, "misaligned address"};
  auto after = allocations.upper_bound(address);
  Range found;
  if (after != allocations.begin()) found = {std::prev(after)->first, std::prev(after)->second};
  if (!found.holds(address)) throw Fault{ILLEGAL_ADDRESS, "address outside device memory"};
  static size_t misses;
  recent[misses++ % recent.size()] = found;
}

// An aligned access that starts in a range also ends in it.
void *checked(u64 address, size_t bytes) {
  if (!(address & (bytes - 1))) {
    if (variable_space.holds(address) || stack_space.holds(address)) return (void *)address;
    for (Range each : recent)
      if (each.holds(address)) return (void *)address;
  }
  check_slowly(address, bytes);
  return (void *)address;
}

}  // namespace ptx
