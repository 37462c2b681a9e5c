// Turns a statement into a closure. The instructions follow "Parallel Thread Execution ISA".
#pragma once
#include <initializer_list>

#include "fault.h"
#include "formats.h"
#include "scheduler.h"

namespace ptx {

// A statement, taken apart. A modifier that nobody asks about refuses the instruction, so that a
// form which is not implemented is never run as one that is.
class Instruction {
 public:
  Instruction(Function &function, const Statement &statement);

  bool has(Text modifier);
  bool has_any(std::initializer_list<Text> some);
  void ignore(std::initializer_list<Text> some) { has_any(some); }
  void ignore_prefix(Text prefix);
  bool is_understood() const { return understood + 1 == 1u << modifiers.size(); }
  [[noreturn]] void refuse() const { lacks("the instruction ", opcode); }

  // From .rn and its kin, .ftz and .sat.
  Mode mode();
  Arithmetic arithmetic();

  Operand named(Text word) const { return function.operand(word, scope); }

  // Zero, for an operand that the instruction does not have.
  Operand at(size_t index) const { return index < words.size() ? named(words[index]) : Operand{}; }

  // The members of {a, b} or (a, b), or a lone operand.
  std::vector<Operand> list(size_t index) const;

  // The destinations in d|p. Where there is only one, the second is thrown away.
  std::pair<Operand, Operand> destinations() const;

  Function &function;
  const Scope *scope;
  Text opcode;
  Text name;
  std::vector<Text> words;  // the operands
  Type type;
  Type source;  // the second type, or the only one

 private:
  std::vector<Text> modifiers;
  u32 understood = 0;
};

// The families, in instructions/. Each gives nothing for an instruction that is not its own.
Action decode_approximation(Instruction &in);
Action decode_atomic(Instruction &in);
Action decode_bits(Instruction &in);
Action decode_collective(Instruction &in);
Action decode_comparison(Instruction &in);
Action decode_control(Instruction &in);
Action decode_conversion(Instruction &in);
Action decode_float(Instruction &in);
Action decode_integer(Instruction &in);
Action decode_load_or_store(Instruction &in);
Action decode_move(Instruction &in);

void decode(Function &function, Statement &statement);

// What the families share.

// The bits of an address that count in the instruction's state space.
u64 address_mask(Instruction &in);

// The operation of atom, red and redux: the new value, from the old one and two operands.
using Combiner = std::function<u64(u64, u64, u64)>;
Combiner combiner(Instruction &in);

// d = f(a, b), where both arrive extended from the type.
template <class F>
Action on_integers(Instruction &in, F f) {
  return [f, type = in.type, d = in.at(0), a = in.at(1), b = in.at(2)](Thread &t) {
    t.write(d, f(type.extend(t.read(a)), type.extend(t.read(b))));
  };
}

// d = f(a, b, c, e), where the last two arrive as they are.
template <class F>
Action on_four_integers(Instruction &in, F f) {
  return [f, type = in.type, d = in.at(0), a = in.at(1), b = in.at(2), c = in.at(3),
          e = in.at(4)](Thread &t) {
    t.write(d, f(type.extend(t.read(a)), type.extend(t.read(b)), t.read(c), t.read(e)));
  };
}

}  // namespace ptx
