// The float instructions whose result PTX fixes.
#include <cmath>

#include "../instruction.h"

namespace ptx {

// d = f(a, b, c) in each lane. Narrower types are computed in double, where rounding twice is
// harmless for + - * / and sqrt.
template <class F>
static Action on_floats(Instruction &in, F f) {
  Arithmetic how = in.arithmetic();
  Operand d = in.at(0);
  Operand a = in.at(1);
  Operand b = in.at(2);
  Operand c = in.at(3);
  // The commonest form, with all that is known of it left to the compiler.
  if (how.type == F32 && how.mode == NEAREST && !how.flushes && !how.saturates)
    return [f, d, a, b, c](Thread &t) {
      t.write(d,
              F32.encode(f(F32.decode(t.read(a)), F32.decode(t.read(b)), F32.decode(t.read(c)))));
    };
  return [=](Thread &t) {
    Rounding rounding(how.mode);
    u64 result = 0;
    for (int shift = 0; shift < how.type.width(); shift += how.type.bits) {
      auto lane = [&](Operand x) { return how.read(t.read(x) >> shift); };
      result |= how.write(f(lane(a), lane(b), lane(c))) << shift;
    }
    t.write(d, result);
  };
}

static Action extreme(Instruction &in) {
  if (in.words.size() != 3) in.refuse();
  bool wants_least = in.name == "min";
  return on_floats(in, [=, spreads_nan = in.has("NaN")](double a, double b, double) -> double {
    if (std::isnan(a) || std::isnan(b)) return spreads_nan ? NAN : std::isnan(a) ? b : a;
    bool is_less = a == b ? std::signbit(a) : a < b;  // -0 is less than +0.
    return is_less == wants_least ? a : b;
  });
}

Action decode_float(Instruction &in) {
  Type type = in.type;
  Text name = in.name;
  if (!type.is_float() || in.source != type) return nullptr;
  if (name == "add") return on_floats(in, [](double a, double b, double) { return a + b; });
  if (name == "sub") return on_floats(in, [](double a, double b, double) { return a - b; });
  if (name == "mul") return on_floats(in, [](double a, double b, double) { return a * b; });
  if (name == "div") return on_floats(in, [](double a, double b, double) { return a / b; });
  if (name == "rcp") return on_floats(in, [](double a, double, double) { return 1 / a; });
  if (name == "sqrt") return on_floats(in, [](double a, double, double) { return std::sqrt(a); });
  if (name == "neg") return on_floats(in, [](double a, double, double) { return -a; });
  if (name == "abs") return on_floats(in, [](double a, double, double) { return std::fabs(a); });
  if (name == "fma" || name == "mad")
    return on_floats(in, [=](double a, double b, double c) { return multiply_add(type, a, b, c); });
  if (name == "min" || name == "max") return extreme(in);
  if (name == "copysign")
    return [type, d = in.at(0), a = in.at(1), b = in.at(2)](Thread &t) {
      t.write(d, (t.read(a) & type.sign()) | type.magnitude(t.read(b)));
    };
  return nullptr;
}

}  // namespace ptx
