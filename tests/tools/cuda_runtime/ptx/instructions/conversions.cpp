// cvt.
#include <algorithm>
#include <cmath>

#include "../instruction.h"

namespace ptx {

using Rounder = double (*)(double);

// From .rni and its kin, or null.
static Rounder rounder_to_whole(Instruction &in) {
  if (in.has("rni")) return [](double x) { return std::nearbyint(x); };
  if (in.has("rzi")) return [](double x) { return std::trunc(x); };
  if (in.has("rmi")) return [](double x) { return std::floor(x); };
  if (in.has("rpi")) return [](double x) { return std::ceil(x); };
  return nullptr;
}

// In cvt, .ftz applies only to single precision.
static Arithmetic reader_of(Instruction &in) {
  return {in.source, NEAREST, in.has("ftz") && in.source == F32};
}

static Arithmetic writer_of(Instruction &in) {
  Arithmetic how = in.arithmetic();
  how.flushes &= in.type == F32;
  return how;
}

static u64 least_of(Type type) { return type.is_signed() ? -type.sign() : 0; }
static u64 most_of(Type type) { return low(UINT64_MAX, type.bits - type.is_signed()); }

static Action integer_to_integer(Instruction &in) {
  Type to = in.type;
  Type from = in.source;
  Operand d = in.at(0);
  Operand a = in.at(1);
  if (!in.has("sat")) return [=](Thread &t) { t.write(d, to.extend(from.extend(t.read(a)))); };
  return [=](Thread &t) {
    u64 x = from.extend(t.read(a));
    bool is_negative = from.is_signed() && i64(x) < 0;
    t.write(d, is_negative ? std::max<i64>(x, least_of(to)) : std::min(x, most_of(to)));
  };
}

// A double that rounds to any narrower float as the integer would.
static double rounded_to_odd(u64 size) {
  int dropped = std::max(int(std::bit_width(size)) - 53, 0);
  return double((size >> dropped | (low(size, dropped) != 0)) << dropped);
}

static Action integer_to_float(Instruction &in) {
  return [how = writer_of(in), from = in.source, d = in.at(0), a = in.at(1)](Thread &t) {
    if (how.type == F64) {
      Rounding rounding(how.mode);
      u64 x = from.extend(t.read(a));
      // Every 64-bit integer is a long double.
      t.write(d, how.write(from.is_signed() ? (long double)i64(x) : (long double)x));
      return;
    }
    u64 x = from.extend(t.read(a));
    bool is_negative = from.is_signed() && i64(x) < 0;
    t.write(d, how.write(is_negative ? -rounded_to_odd(-x) : rounded_to_odd(x)));
  };
}

static Action float_to_integer(Instruction &in) {
  Type to = in.type;
  Rounder to_whole = rounder_to_whole(in);
  if (!to_whole) in.refuse();
  in.ignore({"sat"});  // It always saturates.
  u64 of_nan = in.source.bits == 64 || to.bits == 64 ? to.extend(to.sign()) : 0;
  double least = i64(least_of(to));
  double beyond = std::ldexp(1.0, to.bits - to.is_signed());
  return [=, from = reader_of(in), d = in.at(0), a = in.at(1)](Thread &t) {
    double x = to_whole(from.read(t.read(a)));
    if (std::isnan(x))
      t.write(d, of_nan);
    else if (x < 0)
      t.write(d, i64(std::max(x, least)));
    else
      t.write(d, x < beyond ? u64(x) : most_of(to));
  };
}

static Action float_to_float(Instruction &in) {
  Arithmetic from = reader_of(in);
  Arithmetic to = writer_of(in);
  Operand d = in.at(0);
  Operand a = in.at(1);
  Operand b = in.at(2);
  // A bf16 is the upper half of an f32, and widening keeps even the bits of a NaN.
  if (in.opcode == "cvt.f32.bf16") return [=](Thread &t) { t.write(d, t.read(a) << 16); };

  auto convert = [=, to_whole = rounder_to_whole(in), stays_finite = in.has("satfinite")](u64 raw) {
    double x = to_whole ? to_whole(from.read(raw)) : from.read(raw);
    u64 result = to.write(x);
    bool overflowed = !std::isnan(x) && to.type.magnitude(result) == to.type.overflow();
    return stays_finite && overflowed ? result - 1 : result;
  };
  if (to.type.lanes == 1) return [=](Thread &t) { t.write(d, convert(t.read(a))); };
  // The upper lane comes from the first of two operands, or from the upper lane of one.
  return [=](Thread &t) {
    bool is_packed = from.type.lanes > 1;
    u64 upper = is_packed ? t.read(a) >> from.type.bits : t.read(a);
    u64 lower = is_packed ? t.read(a) : t.read(b);
    t.write(d, convert(upper) << to.type.bits | convert(lower));
  };
}

Action decode_conversion(Instruction &in) {
  if (in.name != "cvt" || !in.type.kind) return nullptr;
  if (in.source.is_float()) return in.type.is_float() ? float_to_float(in) : float_to_integer(in);
  return in.type.is_float() ? integer_to_float(in) : integer_to_integer(in);
}

}  // namespace ptx
