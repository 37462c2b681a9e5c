#include "function.h"

#include <cstdlib>

#include "fusion.h"
#include "memory.h"
#include "module.h"

namespace ptx {

constexpr u32 COMPANIONS = 3;

static std::vector<Text> in_parentheses(Text text) {
  size_t open = text.find('(');
  if (open == Text::npos) return {};
  return split(text.substr(open + 1, text.find(')') - open - 1), ',');
}

Function::Function(Module &module, Text text) : module(module) {
  Heading heading(text);
  size_t named = heading.name.data() - text.data();
  size_t brace = text.find('{');
  Scope &scope = scopes.emplace_back();
  for (Text each : in_parentheses(text.substr(0, named)))
    results.push_back(declare_variable(each, scope, true));
  for (Text each : in_parentheses(text.substr(named, brace - named)))
    parameters.push_back(declare_variable(each, scope, !heading.is_kernel));
  parse_body(text.substr(brace + 1), scope);
  body.push_back({"ret", "", &scope});
  products = find_products(body);
}

Variable Function::declare_variable(Text text, Scope &scope, bool is_in_frame) {
  if (text.starts_with(".reg")) lacks("parameters in registers");
  Declaration declared(text);
  Operand address{FRAME, local_bytes};
  if (is_in_frame)
    local_bytes += (declared.bytes + 63) / 64 * 64;
  else
    address = {ZERO, place_variable(declared.bytes)};
  return scope.variables[declared.name] = {address, declared.bytes};
}

void Function::declare_registers(Text text, Scope &scope) {
  for (Text each : split(text, ',')) {
    each = last_word(each);
    size_t open = each.find('<');
    size_t count = open == Text::npos ? 0 : atol(&each[open + 1]);
    scope.registers.push_back({each.substr(0, open), slots.size(), count});
    slots.resize(slots.size() + (count ? count : 1));
  }
  most_slots = FIRST_FREE + slots.size() * (1 + COMPANIONS);
}

void Function::parse_statement(Text text, Scope &scope) {
  if (text[0] == '@') {
    size_t end = text.find_first_of(" \t");
    body.push_back({trim(text.substr(end)), text.substr(1, end - 1), &scope});
  } else if (text[0] != '.') {
    body.push_back({text, "", &scope});
  } else if (text.starts_with(".local") || text.starts_with(".param")) {
    declare_variable(text, scope, true);
  } else if (text.starts_with(".reg")) {
    declare_registers(text, scope);
  }
}

void Function::parse_body(Text text, Scope &outermost) {
  auto take_until = [&](Text end) {
    size_t at = text.find(end);
    if (at == Text::npos) lacks("the end of a function");
    Text taken = text.substr(0, at);
    text.remove_prefix(at + end.size());
    return taken;
  };
  for (Scope *scope = &outermost; scope;) {
    if (text.empty()) lacks("the end of a function");
    if (is_space(text[0]) || text[0] == ';') {
      text.remove_prefix(1);
    } else if (text[0] == '{') {
      scopes.emplace_back().outer = scope;
      scope = &scopes.back();
      text.remove_prefix(1);
    } else if (text[0] == '}') {
      scope = scope->outer;
      text.remove_prefix(1);
    } else if (text.starts_with("//") || text.starts_with(".loc ") || text.starts_with(".loc\t")) {
      take_until("\n");
    } else if (text.starts_with("/*")) {
      take_until("*/");
    } else if (text.substr(leading_name(text).size()).starts_with(':')) {
      scope->labels[take_until(":")] = body.size();
    } else {
      parse_statement(take_until(";"), *scope);
    }
  }
}

u32 Function::slot_of(size_t number) {
  if (!slots[number]) slots[number] = used_slots++;
  return slots[number];
}

u32 Function::companions(u32 slot) {
  auto [found, is_new] = companion_slots.try_emplace(slot, used_slots);
  if (is_new) used_slots += COMPANIONS;
  return found->second;
}

Operand Function::operand(Text text, const Scope *scope) {
  text = unbracketed(text);
  if (is_digit(text[0]) || text[0] == '-') return {ZERO, literal(text)};
  if (size_t plus = text.find('+'); plus != Text::npos) {
    Operand base = operand(trim(text.substr(0, plus)), scope);
    return {base.slot, base.constant + literal(trim(text.substr(plus + 1)))};
  }
  // Only the lowest bit of a predicate counts, so adding one negates it.
  if (text[0] == '!') return {operand(text.substr(1), scope).slot, 1};
  if (text == "_") return {SINK};
  if (text == "WARP_SZ") return {ZERO, 32};

  size_t digits = text.find_last_not_of("0123456789") + 1;
  size_t number = digits < text.size() ? atol(&text[digits]) : SIZE_MAX;
  for (; scope; scope = scope->outer) {
    for (const Scope::Registers &each : scope->registers) {
      if (!each.count && each.name == text) return {slot_of(each.first)};
      if (number < each.count && each.name == text.substr(0, digits))
        return {slot_of(each.first + number)};
    }
    if (auto found = scope->variables.find(text); found != scope->variables.end())
      return found->second.address;
  }
  if (text[0] == '%') lacks("the register ", text);
  return {ZERO, module.variable(text)};
}

Statement *Function::label(Text name, const Scope *scope) {
  for (; scope; scope = scope->outer)
    if (auto found = scope->labels.find(name); found != scope->labels.end())
      return &body[found->second];
  lacks("the label ", name);
}

}  // namespace ptx
