// A CUDA runtime and driver, to be preloaded. An entry point leaves out its last arguments if it
// ignores them, which the x86-64 ABI allows.
#pragma once
#include <mutex>
#include <string>

#include "../ptx/fault.h"
#include "../ptx/text.h"

#define API extern "C" __attribute__((visibility("default")))

#define SUCCEEDS(name) \
  API int name() { return ptx::SUCCESS; }

#define ANSWERS(name, type, value) \
  API int name(type *answer) {     \
    *answer = value;               \
    return ptx::SUCCESS;           \
  }

// What the client reads, besides ptx/settings.h.
#pragma GCC visibility push(default)
extern "C" {

// Whether kernels run. If not, they are only counted.
int zerodim_interprets();

extern long zerodim_launches;
extern long zerodim_launches_at_last_download;

// Empty, or the first reason why something was not run since the client last cleared it.
extern char zerodim_skipped[256];
}
#pragma GCC visibility pop

namespace api {

using ptx::Text;
using ptx::u32;
using ptx::u64;

// Held by whoever touches the interpreter. Autograd calls from threads of its own.
inline std::recursive_mutex mutex;

// The architecture of the PTX that torch carries, such as 120, or 0 if it carries none.
int ptx_architecture();

// These give the code that the entry point returns.

// Keeps an error for cudaGetLastError.
int fail(int code);

// Tells the client why something is not run. The error is not sticky.
int skip(const std::string &reason);

// A kernel's fault shows at the next wait, and from then on in every call.
int synchronize();

void record_fault(int code);
bool has_faulted();
int seen_fault();

}  // namespace api
