// PTX's types, and the bits of their values.
#pragma once
#include <bit>
#include <cfenv>
#include <optional>

#include "text.h"

namespace ptx {

inline u64 low(u64 value, int bits) { return bits >= 64 ? value : value & ((1ull << bits) - 1); }

enum Mode { NEAREST = FE_TONEAREST, DOWN = FE_DOWNWARD, UP = FE_UPWARD, TO_ZERO = FE_TOWARDZERO };

// The host's arithmetic rounds this way for as long as the object lives.
class Rounding {
 public:
  explicit Rounding(Mode mode) : mode(mode) {
    if (mode != NEAREST) fesetround(mode);
  }
  ~Rounding() {
    if (mode != NEAREST) fesetround(NEAREST);
  }

 private:
  Mode mode;
};

// A register is 64 bits wide, and whoever reads it ignores the bits above the type.
struct Type {
  enum Kind : uint8_t { NONE, UNSIGNED, SIGNED, FLOAT };

  Kind kind = NONE;
  uint8_t bits = 0;      // of one lane
  uint8_t fraction = 0;  // the stored bits of a float's significand
  uint8_t lanes = 1;     // two in f16x2

  static std::optional<Type> named(Text name);
  bool operator==(const Type &) const = default;

  bool is_float() const { return kind == FLOAT; }
  bool is_signed() const { return kind == SIGNED; }
  int width() const { return bits * lanes; }
  u64 sign() const { return 1ull << (bits - 1); }

  // Integers

  u64 extend(u64 raw) const {
    int spare = 64 - bits;
    return is_signed() ? i64(raw << spare) >> spare : raw << spare >> spare;
  }
  bool less(u64 a, u64 b) const {
    int spare = 64 - bits;
    return is_signed() ? i64(a << spare) < i64(b << spare) : a << spare < b << spare;
  }

  // Floats

  u64 magnitude(u64 raw) const { return raw & (sign() - 1); }
  u64 nan() const { return sign() - 1; }
  u64 flushed(u64 raw) const { return magnitude(raw) >> fraction ? raw : raw & sign(); }

  // What follows the largest finite value: infinity, or NaN in e4m3, which has no infinity.
  u64 overflow() const { return fraction == 3 ? nan() : sign() - (1ull << fraction); }

  double decode(u64 raw) const {
    if (fraction == 23) return std::bit_cast<float>(u32(raw));
    if (fraction == 52) return std::bit_cast<double>(raw);
    return decode_narrow(raw);
  }

  // Rounds once. Below 64 bits, every NaN becomes the canonical one.
  u64 encode(double x, Mode mode = NEAREST) const {
    if (fraction == 52) return std::bit_cast<u64>(x);
    if (x != x) return nan();
    if (fraction == 23 && mode == NEAREST) return std::bit_cast<u32>(float(x));
    return encode_narrow(x, mode);
  }

 private:
  int bias() const { return (1 << (bits - fraction - 2)) - 1; }
  double decode_narrow(u64 raw) const;
  u64 encode_narrow(double x, Mode mode) const;
};

constexpr Type F32{Type::FLOAT, 32, 23};
constexpr Type F64{Type::FLOAT, 64, 52};

// How a float instruction reads one lane of an operand and writes one of its result.
struct Arithmetic {
  Type type;
  Mode mode = NEAREST;
  bool flushes = false;    // .ftz
  bool saturates = false;  // .sat

  double read(u64 raw) const { return type.decode(flushes ? type.flushed(raw) : raw); }

  u64 write(double x) const {
    if (saturates) x = x > 1 ? 1 : x > 0 ? x : 0;
    u64 raw = type.encode(x, mode);
    return flushes ? type.flushed(raw) : raw;
  }
};

// a * b + c, such that a later rounding to the type is the only one that counts.
double multiply_add(Type type, double a, double b, double c);

}  // namespace ptx
