// atom and red.
#include <cstring>

#include "../instruction.h"
#include "../memory.h"

namespace ptx {

static Combiner float_adder(Instruction &in) {
  in.ignore({"noftz"});
  // "atom.add.f32 on global memory flushes subnormal inputs and results", and on shared does not.
  Arithmetic how{in.type, NEAREST, in.type == F32 && !in.has_any({"shared", "shared::cta"})};
  return [how](u64 a, u64 b, u64) {
    u64 sum = 0;
    for (int shift = 0; shift < how.type.width(); shift += how.type.bits)
      sum |= how.write(how.read(a >> shift) + how.read(b >> shift)) << shift;
    return sum;
  };
}

Combiner combiner(Instruction &in) {
  Type type = in.type;
  if (type.is_float()) {
    if (in.has("add")) return float_adder(in);
    in.refuse();
  }
  if (in.has("add")) return [](u64 a, u64 b, u64) { return a + b; };
  if (in.has("and")) return [](u64 a, u64 b, u64) { return a & b; };
  if (in.has("or")) return [](u64 a, u64 b, u64) { return a | b; };
  if (in.has("xor")) return [](u64 a, u64 b, u64) { return a ^ b; };
  if (in.has("exch")) return [](u64, u64 b, u64) { return b; };
  if (in.has("min")) return [=](u64 a, u64 b, u64) { return type.less(a, b) ? a : b; };
  if (in.has("max")) return [=](u64 a, u64 b, u64) { return type.less(a, b) ? b : a; };
  if (in.has("inc")) return [=](u64 a, u64 b, u64) { return type.less(a, b) ? a + 1 : 0; };
  if (in.has("dec")) return [=](u64 a, u64 b, u64) { return !a || type.less(b, a) ? b : a - 1; };
  if (in.has("cas")) return [=](u64 a, u64 b, u64 c) { return type.extend(a ^ b) ? a : c; };
  in.refuse();
}

Action decode_atomic(Instruction &in) {
  if (in.name != "atom" && in.name != "red") return nullptr;
  if (!in.type.kind || in.has_any({"v2", "v4", "v8"})) in.refuse();
  size_t first = in.name == "atom";
  return [mask = address_mask(in), bytes = in.type.width() / 8, combine = combiner(in),
          d = first ? in.at(0) : Operand{SINK}, address = in.at(first), b = in.at(first + 1),
          c = in.at(first + 2)](Thread &t) {
    void *place = checked(t.read(address) & mask, bytes);
    u64 old = 0;
    memcpy(&old, place, bytes);
    u64 updated = combine(old, t.read(b), t.read(c));
    memcpy(place, &updated, bytes);
    t.write(d, old);
  };
}

}  // namespace ptx
