// ld and st, and the instructions on addresses.
#include "../instruction.h"
#include "../memory.h"

namespace ptx {

u64 address_mask(Instruction &in) {
  in.ignore({"global", "local", "const", "param"});
  // With one thread at a time, every access has the strongest order and the widest scope.
  in.ignore({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "cta", "gpu", "sys"});
  in.ignore({"nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  in.ignore_prefix("L1::");
  in.ignore_prefix("L2::");
  return in.has_any({"shared", "shared::cta"}) ? UINT32_MAX : UINT64_MAX;
}

template <class Element>
static Action load(Instruction &in, u64 mask) {
  std::vector<Operand> to = in.list(0);
  Operand address = in.at(1);
  if (to.size() == 1)
    return [mask, address, d = to[0]](Thread &t) {
      t.write(d, *(Element *)checked(t.read(address) & mask, sizeof(Element)));
    };
  return [mask, address, to](Thread &t) {
    auto *from = (Element *)checked(t.read(address) & mask, sizeof(Element) * to.size());
    for (const Operand &each : to) t.write(each, *from++);
  };
}

template <class Element>
static Action store(Instruction &in, u64 mask) {
  return [mask, address = in.at(0), from = in.list(1)](Thread &t) {
    auto *to = (Element *)checked(t.read(address) & mask, sizeof(Element) * from.size());
    for (const Operand &each : from) *to++ = t.read(each);
  };
}

template <class Unsigned>
static Action load_or_store(Instruction &in) {
  u64 mask = address_mask(in);
  in.ignore({"v2", "v4", "v8"});
  if (in.name == "st") return store<Unsigned>(in, mask);
  if (in.type.is_signed()) return load<std::make_signed_t<Unsigned>>(in, mask);
  return load<Unsigned>(in, mask);
}

Action decode_load_or_store(Instruction &in) {
  if (in.name == "ld" || in.name == "ldu" || in.name == "st") {
    if (in.type.width() == 8) return load_or_store<uint8_t>(in);
    if (in.type.width() == 16) return load_or_store<uint16_t>(in);
    if (in.type.width() == 32) return load_or_store<u32>(in);
    if (in.type.width() == 64) return load_or_store<u64>(in);
  }
  if (in.name == "cvta") {
    in.ignore({"to"});
    return [mask = address_mask(in), d = in.at(0), a = in.at(1)](Thread &t) {
      t.write(d, t.read(a) & mask);
    };
  }
  if (in.name == "isspacep" && in.has("local"))
    return [d = in.at(0), a = in.at(1)](Thread &t) { t.write(d, is_local(t.read(a))); };
  return nullptr;
}

}  // namespace ptx
