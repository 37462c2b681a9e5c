#include "formats.h"

#include <algorithm>
#include <cmath>

namespace ptx {

std::optional<Type> Type::named(Text name) {
  static constexpr std::pair<Text, Type> ALL[] = {
      {"pred", {UNSIGNED, 1}},
      {"b8", {UNSIGNED, 8}},
      {"b16", {UNSIGNED, 16}},
      {"b32", {UNSIGNED, 32}},
      {"b64", {UNSIGNED, 64}},
      {"u8", {UNSIGNED, 8}},
      {"u16", {UNSIGNED, 16}},
      {"u32", {UNSIGNED, 32}},
      {"u64", {UNSIGNED, 64}},
      {"s8", {SIGNED, 8}},
      {"s16", {SIGNED, 16}},
      {"s32", {SIGNED, 32}},
      {"s64", {SIGNED, 64}},
      {"f64", F64},
      {"f32", F32},
      {"f32x2", {FLOAT, 32, 23, 2}},
      {"f16", {FLOAT, 16, 10}},
      {"f16x2", {FLOAT, 16, 10, 2}},
      {"bf16", {FLOAT, 16, 7}},
      {"bf16x2", {FLOAT, 16, 7, 2}},
      {"e4m3x2", {FLOAT, 8, 3, 2}},
      {"e5m2x2", {FLOAT, 8, 2, 2}},
  };
  for (auto [known, type] : ALL)
    if (known == name) return type;
  return std::nullopt;
}

double Type::decode_narrow(u64 raw) const {
  u64 size = magnitude(raw);
  double x;
  if (size >= overflow())
    x = size == overflow() && size != nan() ? INFINITY : NAN;
  else if (size >> fraction)
    x = std::bit_cast<double>((size << (52 - fraction)) + (u64(1023 - bias()) << 52));
  else
    x = std::ldexp(double(size), 1 - bias() - fraction);
  return raw & sign() ? -x : x;
}

u64 Type::encode_narrow(double x, Mode mode) const {
  u64 negative = std::signbit(x) ? sign() : 0;
  if (std::isinf(x)) return negative | overflow();

  u64 wide = F64.magnitude(std::bit_cast<u64>(x));
  u64 significand = low(wide, 52) | u64(wide >> 52 != 0) << 52;
  int exponent = std::max<int>(wide >> 52, 1) - 1023;
  int kept_exponent = std::max(exponent, 1 - bias());
  int dropped = std::min(52 - fraction + kept_exponent - exponent, 63);

  // The leading bit of the significand adds one to the exponent, and so does a carry out of it.
  u64 size = (u64(kept_exponent + bias() - 1) << fraction) + (significand >> dropped);
  u64 rest = low(significand, dropped);
  u64 half = 1ull << (dropped - 1);
  bool is_outward = mode == (negative ? DOWN : UP);
  size += mode == NEAREST ? rest + (size & 1) > half : is_outward && rest;
  bool may_overflow = mode == NEAREST || is_outward;
  return negative | std::min(size, overflow() - !may_overflow);
}

double multiply_add(Type type, double a, double b, double c) {
  if (type.bits == 64) return std::fma(a, b, c);
  if (type.bits == 32) return std::fmaf(a, b, c);
  // The product is exact. A sum that is rounded to odd can be rounded again without harm.
  double product = a * b;
  double sum = product + c;
  double part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  bool is_even = !(std::bit_cast<u64>(sum) & 1);
  return std::isfinite(sum) && error && is_even ? std::nextafter(sum, error * INFINITY) : sum;
}

}  // namespace ptx
