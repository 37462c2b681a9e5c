// The pieces of PTX's syntax that modules, functions and instructions share.
#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

namespace ptx {

using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;
using Text = std::string_view;

inline bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool contains(Text text, Text part) { return text.find(part) != Text::npos; }

Text trim(Text text);
Text leading_name(Text text);
Text last_word(Text text);

// What is between the brackets, or all of a text that has none around it.
Text unbracketed(Text text);

// The parts that are not empty, trimmed. A separator inside brackets does not count.
std::vector<Text> split(Text text, char separator);

// The bits of an integer, or of a float in hexadecimal such as 0f3F800000.
u64 literal(Text text);

// As in `.local .align 8 .b8 name[16]`.
struct Declaration {
  explicit Declaration(Text text);

  Text name;
  size_t element_bytes = 0;
  size_t bytes = 0;
};

}  // namespace ptx
