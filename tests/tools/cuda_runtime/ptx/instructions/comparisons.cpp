// setp, set and testp.
#include <cmath>

#include "../instruction.h"

namespace ptx {

// A comparison is the set of the outcomes for which it holds.
enum Outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static int relation_of(Instruction &in) {
  static constexpr std::pair<Text, int> RELATIONS[] = {
      {"eq", EQUAL},
      {"ne", LESS | GREATER},
      {"lt", LESS},
      {"le", LESS | EQUAL},
      {"gt", GREATER},
      {"ge", GREATER | EQUAL},
      {"lo", LESS},
      {"ls", LESS | EQUAL},
      {"hi", GREATER},
      {"hs", GREATER | EQUAL},
      {"equ", UNORDERED | EQUAL},
      {"neu", UNORDERED | LESS | GREATER},
      {"ltu", UNORDERED | LESS},
      {"leu", UNORDERED | LESS | EQUAL},
      {"gtu", UNORDERED | GREATER},
      {"geu", UNORDERED | GREATER | EQUAL},
      {"num", LESS | EQUAL | GREATER},
      {"nan", UNORDERED},
  };
  for (auto [name, outcomes] : RELATIONS)
    if (in.has(name)) return outcomes;
  in.refuse();
}

static Outcome compare_integers(Type type, u64 a, u64 b) {
  return type.less(a, b) ? LESS : type.less(b, a) ? GREATER : EQUAL;
}

static Outcome compare(const Arithmetic &how, u64 a, u64 b) {
  if (!how.type.is_float()) return compare_integers(how.type, a, b);
  double x = how.read(a);
  double y = how.read(b);
  return x < y ? LESS : x == y ? EQUAL : x > y ? GREATER : UNORDERED;
}

static Action comparison(Instruction &in) {
  if (in.name == "set" && (in.source.lanes > 1 || in.type.is_float())) in.refuse();
  int relation = relation_of(in);
  Arithmetic how{in.source, NEAREST, in.has("ftz")};
  Operand p = in.destinations().first;
  Operand q = in.destinations().second;
  Operand a = in.at(1);
  Operand b = in.at(2);
  // True is all ones, as set gives it.
  if (!how.type.is_float() && q.slot == SINK && in.words.size() == 3)
    return [relation, p, a, b, type = how.type](Thread &t) {
      t.write(p, relation & compare_integers(type, t.read(a), t.read(b)) ? UINT64_MAX : 0);
    };

  // The truth table, by the comparison (bit 0 of the row) and the predicate operand (bit 1).
  int table = in.has("and") ? 0b1000 : in.has("or") ? 0b1110 : in.has("xor") ? 0b0110 : 0b1010;
  return [=, c = in.at(3)](Thread &t) {
    bool first = relation & compare(how, t.read(a), t.read(b));
    bool second = !first;
    if (how.type.lanes > 1) second = relation & compare(how, t.read(a) >> 16, t.read(b) >> 16);
    int column = table >> 2 * t.test(c);
    t.write(q, column >> second & 1);
    t.write(p, column >> first & 1 ? UINT64_MAX : 0);
  };
}

static Action class_test(Instruction &in) {
  enum Class { NOT_A_NUMBER = 1, INFINITE = 2, SUBNORMAL = 4, NORMAL = 8 };  // Zero is normal.
  int classes = in.has("finite")       ? SUBNORMAL | NORMAL
                : in.has("infinite")   ? INFINITE
                : in.has("number")     ? INFINITE | SUBNORMAL | NORMAL
                : in.has("notanumber") ? NOT_A_NUMBER
                : in.has("normal")     ? NORMAL
                : in.has("subnormal")  ? SUBNORMAL
                                       : 0;
  return [classes, type = in.type, d = in.at(0), a = in.at(1)](Thread &t) {
    u64 size = type.magnitude(t.read(a));
    Class found = size > type.overflow()       ? NOT_A_NUMBER
                  : size == type.overflow()    ? INFINITE
                  : size != type.flushed(size) ? SUBNORMAL
                                               : NORMAL;
    t.write(d, (classes & found) != 0);
  };
}

Action decode_comparison(Instruction &in) {
  if (in.name == "setp" || in.name == "set") return comparison(in);
  if (in.name == "testp") return class_test(in);
  return nullptr;
}

}  // namespace ptx
