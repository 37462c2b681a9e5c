// Logic, shifts and bit fields.
#include <algorithm>

#include "../instruction.h"

namespace ptx {

static u64 shifted_left(u64 x, u32 by) { return by > 63 ? 0 : x << by; }

// Of an extended value.
static u64 shifted_right(Type type, u64 x, u32 by) {
  if (type.is_signed()) return i64(x) >> std::min(by, 63u);
  return by > 63 ? 0 : x >> by;
}

// The amount is a u32 whatever the type is.
static Action shift(Instruction &in) {
  return [type = in.type, is_left = in.name == "shl", d = in.at(0), a = in.at(1),
          b = in.at(2)](Thread &t) {
    u64 x = type.extend(t.read(a));
    t.write(d, is_left ? shifted_left(x, t.read(b)) : shifted_right(type, x, t.read(b)));
  };
}

static Action funnel_shift(Instruction &in) {
  in.ignore({"r", "clamp"});
  bool is_left = in.has("l");
  return on_four_integers(in, [=, wraps = in.has("wrap")](u64 a, u64 b, u32 by, u64) {
    by = wraps ? by & 31 : std::min(by, 32u);
    return is_left ? (b << 32 | a) << by >> 32 : (b << 32 | a) >> by;
  });
}

static Action find_bit(Instruction &in) {
  return on_integers(in, [type = in.type, as_shift = in.has("shiftamt")](u64 a, u64) {
    int width = std::bit_width(type.is_signed() && i64(a) < 0 ? ~a : a);
    return width && as_shift ? type.bits - width : width - 1;
  });
}

static Action reverse_bits(Instruction &in) {
  return on_integers(in, [bits = in.type.bits](u64 a, u64) {
    u64 reversed = 0;
    for (int i = 0; i < bits; i++) reversed = reversed << 1 | (a >> i & 1);
    return reversed;
  });
}

static Action extract_field(Instruction &in) {
  return on_four_integers(in, [type = in.type](u64 a, uint8_t start, uint8_t length, u64) {
    Type field{type.kind, std::min<uint8_t>(length, 64)};
    return length ? field.extend(shifted_right(type, a, start)) : 0;
  });
}

static u64 insert_field(u64 a, u64 b, uint8_t start, uint8_t length) {
  u64 field = shifted_left(low(UINT64_MAX, length), start);
  return (b & ~field) | (shifted_left(a, start) & field);
}

static u64 permute_bytes(u64 a, u64 b, u64 picks, u64) {
  u64 result = 0;
  for (int i = 0; i < 4; i++) {
    u64 pick = picks >> 4 * i;
    int8_t byte = (b << 32 | a) >> (pick & 7) * 8;
    result |= u64(uint8_t(pick & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

static u64 look_up(u64 a, u64 b, u64 c, u64 table) {
  u64 result = 0;
  for (int row = 0; row < 8; row++)
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

Action decode_bits(Instruction &in) {
  Text name = in.name;
  if (!in.type.kind || in.type.is_float()) return nullptr;
  if (name == "and") return on_integers(in, [](u64 a, u64 b) { return a & b; });
  if (name == "or") return on_integers(in, [](u64 a, u64 b) { return a | b; });
  if (name == "xor") return on_integers(in, [](u64 a, u64 b) { return a ^ b; });
  if (name == "not") return on_integers(in, [](u64 a, u64) { return ~a; });
  if (name == "lop3") return on_four_integers(in, look_up);
  if (name == "shl" || name == "shr") return shift(in);
  if (name == "shf") return funnel_shift(in);
  if (name == "popc") return on_integers(in, [](u64 a, u64) { return std::popcount(a); });
  if (name == "clz")
    return on_integers(in, [bits = in.type.bits](u64 a, u64) { return bits - std::bit_width(a); });
  if (name == "bfind") return find_bit(in);
  if (name == "brev") return reverse_bits(in);
  if (name == "bfe") return extract_field(in);
  if (name == "bfi") return on_four_integers(in, insert_field);
  if (name == "prmt") return on_four_integers(in, permute_bytes);
  return nullptr;
}

}  // namespace ptx
