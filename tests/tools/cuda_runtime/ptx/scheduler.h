// Runs a grid. Blocks run one after another, and each thread runs until it exits or has to wait
// for others, so the order of atomics is always the same.
#pragma once
#include <array>

#include "function.h"

namespace ptx {

using Extent = std::array<u32, 3>;

struct Grid {
  Extent blocks;
  Extent threads;  // of a block
};

struct Block {
  Grid grid;
  Extent id;
};

struct Frame {
  Function *function;
  Statement *next;
  u64 *slots;
};

// The threads that waited for each other. In a warp the index is the lane, and may hold null.
using Group = std::vector<Thread *>;
using Resumption = std::function<void(Thread &, const Group &)>;

struct Thread : Frame {
  enum State { RUNNING, AT_BARRIER, AT_WARP, EXITED };

  struct Caller {
    Frame frame;
    const std::vector<Operand> *results;
  };

  u64 read(const Operand &from) const { return slots[from.slot] + from.constant; }
  bool test(const Operand &predicate) const { return read(predicate) & 1; }
  void write(const Operand &to, u64 value) { slots[to.slot] = value; }
  char *locals() const { return (char *)slots[FRAME]; }

  // Goes to the function's first statement, with its frame at the given place in the stack.
  void enter(Function &callee, char *frame);

  State state;
  const Block *block;
  Extent id;
  u32 lane;
  bool carry;
  char *stack_end;
  std::vector<Caller> callers;

  // While it waits: the lanes that it waits for, what it offers them, and what it does then.
  u32 members;
  u64 offer;
  const Resumption *resumption;
};

// Throws a Fault.
void launch(Function &kernel, const Grid &grid, void **arguments);

}  // namespace ptx
