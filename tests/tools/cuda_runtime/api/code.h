// The code that has been registered or loaded. None of it is read before it is needed.
#pragma once
#include "../ptx/module.h"
#include "api.h"

namespace api {

struct Binary {
  const char *fat_binary = nullptr;
  ptx::Module *loaded = nullptr;

  ptx::Module &module();
};

// A kernel or a variable.
struct Symbol {
  Binary *binary;
  const char *name;
  ptx::Function *function = nullptr;
};

// The runtime knows a symbol by the address of its stub on the host. Null if there is none.
Symbol *symbol_at(const void *host);

}  // namespace api
