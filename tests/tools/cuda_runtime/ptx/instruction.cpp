#include "instruction.h"

#include "fusion.h"

namespace ptx {

Instruction::Instruction(Function &function, const Statement &statement)
    : function(function), scope(statement.scope) {
  opcode = statement.text.substr(0, statement.text.find_first_of(" \t\n{(["));
  name = leading_name(opcode);
  words = split(statement.text.substr(opcode.size()), ',');
  for (Text each : split(opcode.substr(name.size()), '.')) {
    std::optional<Type> found = Type::named(each);
    if (found && !type.kind)
      type = *found;
    else if (found && !source.kind)
      source = *found;
    else
      modifiers.push_back(each);
  }
  if (!source.kind) source = type;
}

bool Instruction::has(Text modifier) {
  for (size_t i = 0; i < modifiers.size(); i++)
    if (modifiers[i] == modifier) {
      understood |= 1u << i;
      return true;
    }
  return false;
}

bool Instruction::has_any(std::initializer_list<Text> some) {
  bool found = false;
  for (Text each : some) found |= has(each);
  return found;
}

void Instruction::ignore_prefix(Text prefix) {
  for (Text each : modifiers)
    if (each.starts_with(prefix)) has(each);
}

Mode Instruction::mode() {
  ignore({"rn"});
  return has("rz") ? TO_ZERO : has("rm") ? DOWN : has("rp") ? UP : NEAREST;
}

Arithmetic Instruction::arithmetic() { return {type, mode(), has("ftz"), has("sat")}; }

std::vector<Operand> Instruction::list(size_t index) const {
  std::vector<Operand> all;
  if (index < words.size())
    for (Text each : split(unbracketed(words[index]), ',')) all.push_back(named(each));
  return all;
}

std::pair<Operand, Operand> Instruction::destinations() const {
  std::vector<Text> parts = split(words[0], '|');
  return {named(parts[0]), parts.size() > 1 ? named(parts[1]) : Operand{SINK}};
}

static Action first_of(Instruction &in, std::initializer_list<Action (*)(Instruction &)> families) {
  for (auto family : families)
    if (Action action = family(in)) return action;
  return nullptr;
}

void decode(Function &function, Statement &statement) {
  Instruction in(function, statement);
  if (!statement.guard_text.empty()) statement.guard = in.named(statement.guard_text);
  Action action = first_of(in, {decode_control, decode_collective});
  bool steers = action != nullptr;
  if (!steers)
    action = first_of(
        in, {decode_load_or_store, decode_move, decode_conversion, decode_comparison, decode_atomic,
             decode_approximation, decode_float, decode_integer, decode_bits});
  if (!action || !in.is_understood()) in.refuse();
  statement.action = with_fusion(in, std::move(action));
  statement.is_straight = !steers && statement.guard_text.empty();
}

}  // namespace ptx
