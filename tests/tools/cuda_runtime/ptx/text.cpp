#include "text.h"

#include <cstdlib>

#include "fault.h"

namespace ptx {

static bool is_in_name(char c) {
  bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  return is_letter || is_digit(c) || c == '_' || c == '$' || c == '%';
}

static bool opens(char c) { return c == '(' || c == '[' || c == '{'; }
static bool closes(char c) { return c == ')' || c == ']' || c == '}'; }

Text trim(Text text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

Text leading_name(Text text) {
  size_t length = 0;
  while (length < text.size() && is_in_name(text[length])) length++;
  return text.substr(0, length);
}

Text last_word(Text text) { return text.substr(text.find_last_of(" \t\n") + 1); }

Text unbracketed(Text text) {
  return !text.empty() && opens(text[0]) ? trim(text.substr(1, text.size() - 2)) : text;
}

std::vector<Text> split(Text text, char separator) {
  std::vector<Text> parts;
  parts.reserve(4);
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at <= text.size(); at++) {
    if (at < text.size() && (text[at] != separator || depth)) {
      depth += opens(text[at]) - closes(text[at]);
      continue;
    }
    Text part = trim(text.substr(start, at - start));
    if (!part.empty()) parts.push_back(part);
    start = at + 1;
  }
  return parts;
}

u64 literal(Text text) {
  bool is_float = text.size() > 2 && text[0] == '0' && contains("fFdD", text.substr(1, 1));
  char *end;
  u64 value = is_float ? strtoull(&text[2], &end, 16) : strtoull(text.data(), &end, 0);
  Text rest = text.substr(end - text.data());
  if (!rest.empty() && rest != "U") lacks("the constant ", text);
  return value;
}

Declaration::Declaration(Text text) {
  text = trim(text.substr(0, text.find('=')));
  Text declarator = last_word(text);
  name = leading_name(declarator);
  for (size_t dot = text.find('.'); dot != Text::npos; dot = text.find('.', dot + 1)) {
    Text word = leading_name(text.substr(dot + 1));
    if (word.size() < 2 || !is_digit(word[1])) continue;
    if (word[0] == 'v') lacks("the vector variable ", name);
    element_bytes = atoi(&word[1]) / 8;
  }
  bytes = element_bytes;
  for (size_t at = name.size(); at < declarator.size(); at++)
    if (declarator[at] == '[') bytes *= atol(&declarator[at + 1]);
}

}  // namespace ptx
