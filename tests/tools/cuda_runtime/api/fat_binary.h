// nvcc packs the code of one source file, for every architecture, into a fat binary.
#pragma once
#include "../ptx/module.h"
#include "api.h"

namespace api {

// The PTX in a fat binary, as it is stored there.
struct StoredPtx {
  int architecture = 0;  // 0 if there is none, or none in a form that is read here
  Text bytes;
  size_t expanded_bytes = 0;  // 0 unless it is compressed
};

StoredPtx find_ptx(const char *fat_binary);

// Goes through the folder that PTX_CACHE names, so that workers share the work and the memory.
ptx::Module *load(const StoredPtx &stored);

ptx::Module *module_of_text(Text ptx);

// Empty if the file cannot be read. It stays mapped.
Text contents_of(const std::string &path);

}  // namespace api
