// mov and selp, and the special registers.
#include "../instruction.h"

namespace ptx {

static Action from_special_register(Operand d, Text name) {
  int axis = name.back() - 'x';
  if (name.starts_with("%tid.")) return [=](Thread &t) { t.write(d, t.id[axis]); };
  if (name.starts_with("%ctaid.")) return [=](Thread &t) { t.write(d, t.block->id[axis]); };
  if (name.starts_with("%ntid."))
    return [=](Thread &t) { t.write(d, t.block->grid.threads[axis]); };
  if (name.starts_with("%nctaid."))
    return [=](Thread &t) { t.write(d, t.block->grid.blocks[axis]); };
  if (name == "%laneid") return [=](Thread &t) { t.write(d, t.lane); };
  if (name == "%lanemask_lt") return [=](Thread &t) { t.write(d, (1ull << t.lane) - 1); };
  if (name == "%lanemask_le") return [=](Thread &t) { t.write(d, (2ull << t.lane) - 1); };
  if (name == "%lanemask_ge") return [=](Thread &t) { t.write(d, -(1ull << t.lane)); };
  if (name == "%lanemask_gt") return [=](Thread &t) { t.write(d, -(2ull << t.lane)); };
  return nullptr;
}

// Packs or unpacks. The first member of a vector has the lowest bits.
static Action regroup(int width, std::vector<Operand> to, std::vector<Operand> from) {
  return [to, from, to_bits = width / to.size(), from_bits = width / from.size()](Thread &t) {
    u64 whole = 0;
    for (size_t i = 0; i < from.size(); i++)
      whole |= low(t.read(from[i]), from_bits) << i * from_bits;
    for (size_t i = 0; i < to.size(); i++) t.write(to[i], whole >> i * to_bits);
  };
}

Action decode_move(Instruction &in) {
  if (in.name == "selp")
    return [d = in.at(0), a = in.at(1), b = in.at(2), c = in.at(3)](Thread &t) {
      t.write(d, t.test(c) ? t.read(a) : t.read(b));
    };
  if (in.name != "mov") return nullptr;
  std::vector<Operand> to = in.list(0);
  if (Action action = from_special_register(to[0], in.words[1])) return action;
  std::vector<Operand> from = in.list(1);
  if (to.size() > 1 || from.size() > 1) return regroup(in.type.width(), to, from);
  return [d = to[0], a = from[0]](Thread &t) { t.write(d, t.read(a)); };
}

}  // namespace ptx
