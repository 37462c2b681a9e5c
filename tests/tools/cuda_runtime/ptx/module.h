// A module is up to 30 MB of text, of which a run needs a few functions. So it is indexed once, and
// only what is asked for is parsed.
#pragma once
#include <span>
#include <string>
#include <unordered_map>

#include "text.h"

namespace ptx {

struct Function;

class Module {
 public:
  // The text behind its index, in a form that can be kept in a file. Raise FORMAT if that changes.
  static std::string indexed(Text ptx);
  static constexpr int FORMAT = 1;

  // Takes what `indexed` gave, which must outlive it.
  explicit Module(Text indexed);

  Function &function(Text name);
  u64 variable(Text name);

 private:
  struct Entry {
    u64 hash;  // of the name
    u64 offset;
  };

  // The text from the start of the definition to the end of the module.
  Text definition(Text name) const;

  std::span<const Entry> index;
  Text ptx;
  std::unordered_map<const char *, Function *> functions;
  std::unordered_map<const char *, u64> variables;
};

// How the definition of a function or a variable begins.
struct Heading {
  explicit Heading(Text text);

  Text name;
  bool is_function = false;
  bool is_kernel = false;
};

}  // namespace ptx
