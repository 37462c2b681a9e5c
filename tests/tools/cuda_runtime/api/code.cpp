#include "code.h"

#include <cstring>

#include "fat_binary.h"

namespace api {

static std::vector<const char *> fat_binaries;
static std::unordered_map<const void *, Symbol> symbols;

int ptx_architecture() {
  std::lock_guard held(mutex);
  if (fat_binaries.empty()) return 0;
  // torch registers hundreds and the libraries before it a few, so the middle one is torch's.
  // Those that are loaded later must not change the answer.
  static int architecture = find_ptx(fat_binaries[fat_binaries.size() / 2]).architecture;
  return architecture;
}

ptx::Module &Binary::module() {
  if (!loaded) loaded = load(fat_binary ? find_ptx(fat_binary) : StoredPtx{});
  return *loaded;
}

Symbol *symbol_at(const void *host) {
  std::lock_guard held(mutex);
  auto found = symbols.find(host);
  return found == symbols.end() ? nullptr : &found->second;
}

// What nvcc's code calls when a library is loaded.

struct FatWrapper {
  u32 magic;
  u32 version;
  const char *fat_binary;
};

API Binary *__cudaRegisterFatBinary(const FatWrapper *wrapper) {
  std::lock_guard held(mutex);
  fat_binaries.push_back(wrapper->fat_binary);
  return new Binary{wrapper->fat_binary};
}

API void __cudaRegisterFunction(Binary *binary, void *host, char *, const char *name) {
  std::lock_guard held(mutex);
  symbols[host] = {binary, name};
}

API void __cudaRegisterVar(Binary *binary, void *host, char *, const char *name) {
  __cudaRegisterFunction(binary, host, nullptr, name);
}

SUCCEEDS(__cudaInitModule)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaUnregisterFatBinary)

// Variables

API int cudaGetSymbolAddress(u64 *address, const void *host) {
  std::lock_guard held(mutex);
  if (!zerodim_interprets()) return ptx::SUCCESS;
  Symbol *symbol = symbol_at(host);
  if (!symbol) return fail(ptx::INVALID_VALUE);
  try {
    *address = symbol->binary->module().variable(symbol->name);
    return ptx::SUCCESS;
  } catch (const ptx::Fault &fault) {
    return fail(skip(fault.message));
  }
}

API int cudaMemcpyToSymbol(const void *host, const void *from, size_t bytes, size_t offset) {
  u64 address = 0;
  int code = cudaGetSymbolAddress(&address, host);
  if (address) memcpy((char *)address + offset, from, bytes);
  return code;
}

// The driver's modules. nvrtc.c and ptxas make NVRTC and Triton give PTX for machine code.

static Binary *binary_of(Text image) {
  bool is_machine_code = image.starts_with("\177ELF");
  return new Binary{nullptr, is_machine_code ? nullptr : module_of_text(image)};
}

API int cuModuleLoadData(Binary **binary, const char *image) {
  *binary = binary_of(image);
  return ptx::SUCCESS;
}

API int cuModuleLoad(Binary **binary, const char *path) {
  *binary = binary_of(contents_of(path));
  return ptx::SUCCESS;
}

API int cuModuleGetFunction(Symbol **symbol, Binary *binary, const char *name) {
  *symbol = new Symbol{binary, strdup(name)};
  return ptx::SUCCESS;
}

SUCCEEDS(cuModuleUnload)

}  // namespace api

int zerodim_interprets() { return api::ptx_architecture() != 0; }
