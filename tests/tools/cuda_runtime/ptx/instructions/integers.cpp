// Integer arithmetic.
#include "../instruction.h"
#include "../settings.h"

namespace ptx {

// Of extended operands. The whole product serves for both .lo and .wide.
static u64 integer_product(Type type, bool wants_high, u64 a, u64 b) {
  if (!wants_high) return a * b;
  if (type.is_signed()) return __int128(i64(a)) * i64(b) >> type.bits;
  return (unsigned __int128)a * b >> type.bits;
}

static Action multiplication(Instruction &in) {
  in.ignore({"lo", "wide"});
  return on_four_integers(in,
                          [type = in.type, wants_high = in.has("hi")](u64 a, u64 b, u64 c, u64) {
                            return integer_product(type, wants_high, a, b) + c;
                          });
}

// add, sub and mad that write the carry flag (.cc) or read it (addc, subc and madc).
static Action with_carry(Instruction &in) {
  in.ignore({"lo"});
  bool multiplies = in.name.starts_with("mad");
  bool subtracts = in.name.starts_with("sub");
  return [=, type = in.type, reads = in.name.ends_with('c'), writes = in.has("cc"),
          wants_high = in.has("hi"), d = in.at(0), a = in.at(1), b = in.at(2),
          c = in.at(3)](Thread &t) {
    u64 first = t.read(a);
    u64 second = t.read(b);
    if (multiplies) {
      first = integer_product(type, wants_high, type.extend(first), type.extend(second));
      second = t.read(c);
    }
    __int128 x = low(first, type.bits);
    __int128 y = __int128(low(second, type.bits)) + (reads && t.carry);
    __int128 result = subtracts ? x - y : x + y;
    if (writes) t.carry = result >> type.bits != 0;
    t.write(d, result);
  };
}

static Action division(Instruction &in) {
  bool wants_quotient = in.name == "div";
  return on_integers(in, [=, is_signed = in.type.is_signed()](u64 a, u64 b) -> u64 {
    if (!b) {  // The result is unspecified, so each skew gives another.
      zerodim_open_bits |= DEPENDS_ON_SKEW;
      return zerodim_skew - 1;
    }
    if (!is_signed) return wants_quotient ? a / b : a % b;
    if (i64(b) == -1) return wants_quotient ? -a : 0;  // The host would trap on the least value.
    return wants_quotient ? i64(a) / i64(b) : i64(a) % i64(b);
  });
}

static Action dot_product(Instruction &in) {
  in.ignore({"lo"});
  Type first{in.type.kind, uint8_t(in.name == "dp4a" ? 8 : 16)};
  Type second{in.source.kind, 8};
  return on_four_integers(in, [=, skipped = in.has("hi") ? 16 : 0](u64 a, u64 b, u64 sum, u64) {
    for (int i = 0; i < 32 / first.bits; i++)
      sum += first.extend(a >> i * first.bits) * second.extend(b >> (skipped + i * 8));
    return sum;
  });
}

Action decode_integer(Instruction &in) {
  Type type = in.type;
  Text name = in.name;
  if (!type.kind || type.is_float()) return nullptr;
  if (name == "addc" || name == "subc" || name == "madc" || in.has("cc")) return with_carry(in);
  if (name == "add")  // The commonest instruction needs no extension.
    return [d = in.at(0), a = in.at(1), b = in.at(2)](Thread &t) {
      t.write(d, t.read(a) + t.read(b));
    };
  if (name == "sub") return on_integers(in, [](u64 a, u64 b) { return a - b; });
  if (name == "mul" || name == "mad") return multiplication(in);
  if (name == "div" || name == "rem") return division(in);
  if (name == "neg") return on_integers(in, [](u64 a, u64) { return -a; });
  if (name == "abs") return on_integers(in, [](u64 a, u64) { return i64(a) < 0 ? -a : a; });
  if (name == "min") return on_integers(in, [=](u64 a, u64 b) { return type.less(a, b) ? a : b; });
  if (name == "max") return on_integers(in, [=](u64 a, u64 b) { return type.less(a, b) ? b : a; });
  if (name == "dp4a" || name == "dp2a") return dot_product(in);
  return nullptr;
}

}  // namespace ptx
