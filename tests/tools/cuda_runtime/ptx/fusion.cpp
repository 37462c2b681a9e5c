#include "fusion.h"

#include <cmath>

#include "settings.h"

namespace ptx {
namespace {

struct Product {
  u64 first;
  u64 second;
  u64 format;  // 0 while the register holds something else
};

// Where a thread keeps the Product of one register.
struct Companion {
  u32 slot = 0;

  Product read(const Thread &t) const {
    return slot ? Product{t.slots[slot], t.slots[slot + 1], t.slots[slot + 2]} : Product{};
  }
  void write(Thread &t, Product product) const {
    t.slots[slot] = product.first;
    t.slots[slot + 1] = product.second;
    t.slots[slot + 2] = product.format;
  }
};

u64 format_of(Type type) { return type.fraction << 8 | type.lanes; }

Companion companion_of(Instruction &in, Text word) {
  if (!in.function.products.contains(word)) return {};
  return {in.function.companions(in.named(word).slot)};
}

bool leaves_rounding_open(Text opcode) {
  return (contains(opcode, ".f") || contains(opcode, ".bf")) && !contains(opcode, ".r");
}

bool is_fusable_mul(Text opcode) {
  return opcode.starts_with("mul.") && leaves_rounding_open(opcode) && !contains(opcode, ".sat");
}

Action keeping_factors(Instruction &in, Action plain, Companion to) {
  return [plain, to, format = format_of(in.type), a = in.at(1), b = in.at(2)](Thread &t) {
    to.write(t, {t.read(a), t.read(b), format});
    plain(t);
  };
}

Action passing_factors(Instruction &in, Action plain, Companion to) {
  u64 signs = 0;
  if (in.name == "neg")
    for (int shift = 0; shift < in.type.width(); shift += in.type.bits)
      signs |= in.type.sign() << shift;
  return [plain, to, signs, from = companion_of(in, in.words[1])](Thread &t) {
    Product product = from.read(t);
    product.first ^= signs;
    to.write(t, product);
    plain(t);
  };
}

Action forgetting_factors(Action plain, Companion to) {
  return [plain, to](Thread &t) {
    plain(t);
    to.write(t, {});
  };
}

// The sum with an unrounded product, whose signs are those of the product and the other term.
u64 fused_sum(Arithmetic how, Product product, double sign, u64 other, double other_sign,
              u64 unfused) {
  Type type = how.type;
  u64 result = 0;
  for (int shift = 0; shift < type.width(); shift += type.bits) {
    double sum =
        multiply_add(type, sign * how.read(product.first >> shift),
                     how.read(product.second >> shift), other_sign * how.read(other >> shift));
    // One NaN is as good as another.
    bool stays_nan = std::isnan(sum) && std::isnan(type.decode(unfused >> shift));
    result |= (stays_nan ? low(unfused >> shift, type.bits) : how.write(sum)) << shift;
  }
  return result;
}

Action fusing(Instruction &in, Action plain) {
  Companion left = companion_of(in, in.words[1]);
  Companion right = companion_of(in, in.words[2]);
  if (!left.slot && !right.slot) return plain;
  return [=, how = in.arithmetic(), sign = in.name == "sub" ? -1.0 : 1.0, d = in.at(0),
          a = in.at(1), b = in.at(2)](Thread &t) {
    u64 x = t.read(a);
    u64 y = t.read(b);
    plain(t);
    u64 unfused = t.read(d);
    std::optional<u64> first, second;
    if (Product product = left.read(t); product.format == format_of(how.type))
      first = fused_sum(how, product, 1, y, sign, unfused);
    if (Product product = right.read(t); product.format == format_of(how.type))
      second = fused_sum(how, product, sign, x, 1, unfused);
    if (first.value_or(unfused) != unfused || second.value_or(unfused) != unfused)
      zerodim_open_bits |= DEPENDS_ON_FUSION;
    if (zerodim_fusion == 1) t.write(d, first.value_or(second.value_or(unfused)));
    if (zerodim_fusion == 2) t.write(d, second.value_or(first.value_or(unfused)));
  };
}

// The opcode, the first operand, and the rest.
std::array<Text, 3> beginning_of(Text text) {
  size_t space = text.find_first_of(" \t\n{");
  size_t comma = text.find(',');
  if (comma == Text::npos || comma < space) return {};
  return {text.substr(0, space), trim(text.substr(space, comma - space)),
          trim(text.substr(comma + 1))};
}

}  // namespace

std::unordered_set<Text> find_products(const std::vector<Statement> &body) {
  std::unordered_set<Text> products;
  for (const Statement &each : body) {
    if (!each.text.starts_with("mul.")) continue;
    auto [opcode, to, rest] = beginning_of(each.text);
    if (is_fusable_mul(opcode)) products.insert(to);
  }
  for (size_t known = 0; known < products.size();) {
    known = products.size();
    for (const Statement &each : body) {
      if (!each.text.starts_with("mov.") && !each.text.starts_with("neg.")) continue;
      auto [opcode, to, from] = beginning_of(each.text);
      if (products.contains(from)) products.insert(to);
    }
  }
  return products;
}

Action with_fusion(Instruction &in, Action action) {
  if (in.function.products.empty() || in.words.size() < 2) return action;
  if ((in.name == "add" || in.name == "sub") && leaves_rounding_open(in.opcode))
    action = fusing(in, action);
  if (in.words[0][0] == '[') return action;  // A store writes no register.

  std::vector<Text> written =
      split(unbracketed(in.words[0]), contains(in.words[0], "|") ? '|' : ',');
  bool passes =
      (in.name == "mov" && written.size() == 1) || (in.name == "neg" && in.type.is_float());
  for (Text word : written) {
    Companion to = companion_of(in, word);
    if (!to.slot) continue;
    if (is_fusable_mul(in.opcode))
      action = keeping_factors(in, action, to);
    else if (passes)
      action = passing_factors(in, action, to);
    else
      action = forgetting_factors(action, to);
  }
  return action;
}

}  // namespace ptx
