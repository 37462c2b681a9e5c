// The float instructions of which PTX gives only an error bound. They give one of the two floats
// around the true result, which every bound admits. A true result that is a float is given as it
// is, and that covers each special case in the ISA's tables.
#include <cmath>

#include "../instruction.h"
#include "../settings.h"

namespace ptx {

// A result under each skew, from -1 to 1.
using Candidates = std::array<u64, 3>;

static u64 choose(const Arithmetic &how, Candidates all) {
  if (how.flushes)
    for (u64 &each : all) each = how.type.flushed(each);
  if (all[0] != all[1] || all[1] != all[2]) zerodim_open_bits |= DEPENDS_ON_SKEW;
  return all[zerodim_skew < 0 ? 0 : zerodim_skew > 0 ? 2 : 1];
}

static bool is_ordinary(Type type, u64 raw) {
  return type.magnitude(raw) && type.magnitude(raw) < type.overflow();
}

// Skew neither causes nor undoes an overflow, or an underflow to zero.
static Candidates floats_around(Type type, long double x) {
  u64 nearest = type.encode(x);
  Candidates all = {nearest, nearest, nearest};
  if (!is_ordinary(type, nearest) || type.decode(nearest) == x) return all;
  bool is_below = type.decode(nearest) < x;
  u64 other = is_below == (x > 0) ? nearest + 1 : nearest - 1;
  if (is_ordinary(type, other)) all[is_below ? 2 : 0] = other;
  return all;
}

static Action approximate(Instruction &in, long double (*f)(double)) {
  Arithmetic how = in.arithmetic();
  Operand d = in.at(0);
  Operand a = in.at(1);
  if (how.type == F64 && how.flushes) {
    // These forms read and write only the upper word, as a float of its own.
    how.type = {Type::FLOAT, 32, 20};
    return [=](Thread &t) {
      t.write(d, choose(how, floats_around(how.type, f(how.read(t.read(a) >> 32)))) << 32);
    };
  }
  return [=](Thread &t) {
    u64 result = 0;
    for (int shift = 0; shift < how.type.width(); shift += how.type.bits)
      result |= choose(how, floats_around(how.type, f(how.read(t.read(a) >> shift)))) << shift;
    t.write(d, result);
  };
}

// a * (1 / b) with an approximate reciprocal, so even 6 / 3 need not be 2.
static Candidates quotients(double a, double b) {
  double exact = a / b;
  u64 nearest = F32.encode(exact);
  Candidates all = {nearest, nearest, nearest};
  if (!is_ordinary(F32, nearest)) return all;
  int exponent;
  Candidates reciprocals = floats_around(F32, 1 / std::frexp(b, &exponent));
  double last_place = std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23);
  for (size_t i = 0; i < all.size(); i++) {
    u64 quotient = F32.encode(std::ldexp(a * F32.decode(reciprocals[i]), -exponent));
    // "The maximum ulp error is 2."
    if (std::fabs(F32.decode(quotient) - exact) <= 2 * last_place) all[i] = quotient;
  }
  return all;
}

static Action divide(Instruction &in) {
  return [how = in.arithmetic(), is_full = in.has("full"), d = in.at(0), a = in.at(1),
          b = in.at(2)](Thread &t) {
    double x = how.read(t.read(a));
    double y = how.read(t.read(b));
    // In div.approx, the reciprocal of a divisor this large is zero.
    if (!is_full && std::fabs(y) > 0x1p126)
      t.write(d, how.write(x * std::copysign(0.0, y)));
    else
      t.write(d, choose(how, quotients(x, y)));
  };
}

Action decode_approximation(Instruction &in) {
  using Wide = long double;  // Tells on which side of a double the true result lies.
  Text name = in.name;
  if (!in.type.is_float() || !in.has_any({"approx", "full"})) return nullptr;
  if (name == "div") return divide(in);
  if (name == "rcp") return approximate(in, [](double x) -> Wide { return 1 / x; });
  if (name == "rsqrt") return approximate(in, [](double x) { return 1 / std::sqrt(Wide(x)); });
  if (name == "sqrt") return approximate(in, [](double x) -> Wide { return std::sqrt(x); });
  if (name == "ex2") return approximate(in, [](double x) -> Wide { return std::exp2(x); });
  if (name == "lg2") return approximate(in, [](double x) -> Wide { return std::log2(x); });
  if (name == "sin") return approximate(in, [](double x) -> Wide { return std::sin(x); });
  if (name == "cos") return approximate(in, [](double x) -> Wide { return std::cos(x); });
  if (name == "tanh") return approximate(in, [](double x) -> Wide { return std::tanh(x); });
  in.refuse();
}

}  // namespace ptx
