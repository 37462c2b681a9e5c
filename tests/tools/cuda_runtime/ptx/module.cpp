#include "module.h"

#include <algorithm>
#include <cstring>

#include "function.h"
#include "memory.h"

namespace ptx {

Heading::Heading(Text text) {
  while (!(text = trim(text)).empty()) {
    if (text[0] == '(') {  // a function's results
      text.remove_prefix(text.find(')') + 1);
      continue;
    }
    bool is_directive = text[0] == '.';
    Text word = leading_name(text.substr(is_directive));
    if (!is_directive && !is_digit(text[0])) {
      name = word;
      return;
    }
    is_kernel |= word == "entry";
    is_function |= word == "entry" || word == "func";
    text.remove_prefix(is_directive + word.size());
  }
}

static bool starts_definition(Text text) {
  if (!text.starts_with('.')) return false;
  Text word = leading_name(text.substr(1));
  for (Text each : {"visible", "weak", "extern", "entry", "func", "global", "const", "shared"})
    if (word == each) return !Heading(text).is_function || text[text.find_first_of("{;")] == '{';
  return false;
}

std::string Module::indexed(Text ptx) {
  std::vector<Entry> index;
  for (size_t at = 0; at < ptx.size(); at = ptx.find('\n', at)) {
    while (at < ptx.size() && is_space(ptx[at])) at++;
    Text rest = ptx.substr(at);
    if (starts_definition(rest)) index.push_back({std::hash<Text>{}(Heading(rest).name), at});
  }
  std::sort(index.begin(), index.end(), [](Entry a, Entry b) { return a.hash < b.hash; });
  u64 count = index.size();
  std::string all((const char *)&count, sizeof count);
  all.append((const char *)index.data(), count * sizeof(Entry));
  all.append(ptx);
  return all;
}

Module::Module(Text indexed) {
  u64 count = *(const u64 *)indexed.data();
  index = {(const Entry *)(indexed.data() + sizeof count), count};
  ptx = indexed.substr(sizeof count + index.size_bytes());
}

Text Module::definition(Text name) const {
  u64 hash = std::hash<Text>{}(name);
  auto entry = std::partition_point(index.begin(), index.end(),
                                    [&](Entry each) { return each.hash < hash; });
  for (; entry != index.end() && entry->hash == hash; entry++)
    if (Text text = ptx.substr(entry->offset); Heading(text).name == name) return text;
  lacks("a definition of ", name);
}

Function &Module::function(Text name) {
  Text text = definition(name);
  Function *&known = functions[text.data()];
  if (!known) known = new Function(*this, text);
  return *known;
}

static void initialize(char *to, const Declaration &declared, Text values) {
  std::vector<Text> elements = split(unbracketed(trim(values)), ',');
  if (elements.size() * declared.element_bytes > declared.bytes)
    lacks("the initializer of ", declared.name);
  for (Text each : elements) {
    u64 value = literal(each);
    memcpy(to, &value, declared.element_bytes);
    to += declared.element_bytes;
  }
}

u64 Module::variable(Text name) {
  Text text = definition(name);
  if (auto known = variables.find(text.data()); known != variables.end()) return known->second;
  if (Heading(text).is_function) lacks("the address of the function ", name);
  text = text.substr(0, text.find(';'));
  Declaration declared(text);
  bool is_external = text.starts_with(".extern");
  if (is_external && !contains(text, ".shared")) lacks("a definition of ", name);
  u64 address = is_external ? dynamic_shared_memory() : place_variable(declared.bytes);
  if (size_t equals = text.find('='); equals != Text::npos)
    initialize((char *)address, declared, text.substr(equals + 1));
  return variables[text.data()] = address;
}

}  // namespace ptx
