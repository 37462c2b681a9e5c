#include "scheduler.h"

#include <xmmintrin.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "instruction.h"
#include "memory.h"

namespace ptx {

void Thread::enter(Function &callee, char *frame) {
  if (frame + callee.frame_bytes() > stack_end) lacks("a stack as large as a kernel needs");
  function = &callee;
  next = callee.body.data();
  slots = (u64 *)(frame + callee.local_bytes);
  slots[ZERO] = 0;
  slots[FRAME] = u64(frame);
}

static void run(Thread &thread) {
  while (thread.state == Thread::RUNNING) {
    Statement *statement = thread.next;
    for (; statement->is_straight; statement++) statement->action(thread);
    thread.next = statement + 1;
    if (!statement->action) decode(*thread.function, *statement);
    if (thread.test(statement->guard)) statement->action(thread);
  }
}

static void release(const Group &group) {
  for (Thread *each : group)
    if (each && *each->resumption) (*each->resumption)(*each, group);
  for (Thread *each : group)
    if (each) each->state = Thread::RUNNING;
}

// Releases the lanes that `first` waits for, if all of them have come.
static bool release_lanes(std::span<Thread> warp, const Thread &first) {
  static Group group;
  group.assign(32, nullptr);
  for (Thread &each : warp) {
    // No members stands for whichever lanes are at the same place.
    bool is_member = first.members ? first.members >> each.lane & 1 : each.next == first.next;
    if (!is_member || each.state == Thread::EXITED) continue;
    if (each.state != Thread::AT_WARP || each.members != first.members) return false;
    group[each.lane] = &each;
  }
  if (!group[first.lane]) return false;
  release(group);
  return true;
}

// Until every lane has exited or is at a barrier.
static void run_warp(std::span<Thread> warp) {
  for (bool moved = true; moved;) {
    moved = false;
    for (Thread &each : warp) run(each);
    for (Thread &each : warp)
      if (each.state == Thread::AT_WARP) moved |= release_lanes(warp, each);
  }
  for (Thread &each : warp)
    if (each.state == Thread::AT_WARP) lacks("a way out of a warp's deadlock");
}

static void run_block(Function &kernel, const Block &block) {
  static Thread pool[MOST_THREADS];
  size_t count = 0;
  size_t waiting = 0;
  const Extent &extent = block.grid.threads;
  for (u32 z = 0; z < extent[2]; z++)
    for (u32 y = 0; y < extent[1]; y++)
      for (u32 x = 0; x < extent[0]; x++) {
        Thread &thread = pool[count];
        thread.state = Thread::RUNNING;
        thread.block = &block;
        thread.id = {x, y, z};
        thread.lane = count++ % 32;
        thread.callers.clear();
        // A thread that exits at once leaves its stack, which is in the cache, to the next.
        char *frame = stack(waiting);
        thread.stack_end = frame + STACK_BYTES;
        thread.enter(kernel, frame);
        run(thread);
        waiting += thread.state != Thread::EXITED;
      }

  std::span<Thread> threads(pool, count);
  Group at_barrier;
  while (waiting) {
    for (size_t first = 0; first < count; first += 32)
      run_warp(threads.subspan(first, std::min<size_t>(32, count - first)));
    at_barrier.clear();
    for (Thread &each : threads)
      if (each.state == Thread::AT_BARRIER) at_barrier.push_back(&each);
    release(at_barrier);
    waiting = at_barrier.size();
  }
}

// The host may flush subnormals, as after torch.set_flush_denormal. A GPU would not notice.
class DefaultArithmetic {
 public:
  DefaultArithmetic() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultArithmetic() { _mm_setcsr(hosts); }

 private:
  unsigned hosts = _mm_getcsr();
};

void launch(Function &kernel, const Grid &grid, void **arguments) {
  DefaultArithmetic arithmetic;
  for (Variable &each : kernel.parameters)
    memcpy((void *)each.address.constant, *arguments++, each.bytes);
  for (u32 z = 0; z < grid.blocks[2]; z++)
    for (u32 y = 0; y < grid.blocks[1]; y++)
      for (u32 x = 0; x < grid.blocks[0]; x++) run_block(kernel, {grid, {x, y, z}});
}

}  // namespace ptx
