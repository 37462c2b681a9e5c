// A kernel or a device function: its statements, and what the names in them mean.
#pragma once
#include <deque>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "text.h"

namespace ptx {

class Module;
struct Thread;

// A thread keeps each register in a slot. These three come before a function's own.
enum Slot : u32 { ZERO, SINK, FRAME, FIRST_FREE };

// A register plus a constant. That covers literals, addresses and places in the frame.
struct Operand {
  u32 slot = ZERO;
  u64 constant = 0;
};

struct Variable {
  Operand address;
  size_t bytes;
};

// A pair of braces. Inline assembly declares names, such as %r1, that hide the function's own.
struct Scope {
  struct Registers {
    Text name;
    size_t first;  // among all of the function
    size_t count;  // as in %r<8>, or 0 for a lone register
  };

  Scope *outer = nullptr;
  std::vector<Registers> registers;
  std::unordered_map<Text, Variable> variables;
  std::unordered_map<Text, size_t> labels;
};

using Action = std::function<void(Thread &)>;

struct Statement {
  Text text;  // without its guard
  Text guard_text;
  const Scope *scope;

  // Decoded when first reached, which most of a kernel never is.
  Action action = {};
  Operand guard = {ZERO, 1};

  // Known to have no guard, and to let the thread go on to the next statement.
  bool is_straight = false;
};

struct Function {
  // Parses the definition with which the text begins.
  Function(Module &module, Text text);

  Operand operand(Text text, const Scope *scope);
  Statement *label(Text name, const Scope *scope);

  // Three more slots that belong to a register, for what fusion.cpp remembers of it.
  u32 companions(u32 slot);

  // Local memory comes first, and then the slots.
  size_t frame_bytes() const { return local_bytes + (most_slots * sizeof(u64) + 63) / 64 * 64; }

  Module &module;
  std::vector<Statement> body;
  std::vector<Variable> parameters;
  std::vector<Variable> results;
  size_t local_bytes = 0;
  std::unordered_set<Text> products;  // see fusion.h

 private:
  Variable declare_variable(Text text, Scope &scope, bool is_in_frame);
  void declare_registers(Text text, Scope &scope);
  void parse_statement(Text text, Scope &scope);
  void parse_body(Text text, Scope &outermost);
  u32 slot_of(size_t number);

  std::deque<Scope> scopes;

  // Slots are given out as they are first used, so that those in use lie close together.
  std::vector<u32> slots;
  std::unordered_map<u32, u32> companion_slots;
  u32 used_slots = FIRST_FREE;
  size_t most_slots = FIRST_FREE;
};

}  // namespace ptx
