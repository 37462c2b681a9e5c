// Errors, and when they show.
#include <cstdio>

#include "api.h"

char zerodim_skipped[256];

namespace api {

static thread_local int last_error;
static int fault;
static bool fault_is_seen;

int fail(int code) {
  if (code) last_error = code;
  return code;
}

int skip(const std::string &reason) {
  if (!*zerodim_skipped) snprintf(zerodim_skipped, sizeof zerodim_skipped, "%s", reason.c_str());
  return ptx::NOT_SUPPORTED;
}

int synchronize() {
  fault_is_seen = fault;
  return fail(fault);
}

void record_fault(int code) { fault = code; }
bool has_faulted() { return fault; }
int seen_fault() { return fault_is_seen ? fault : ptx::SUCCESS; }

API int cudaPeekAtLastError() {
  // A skip that nobody checked for must not become the error of the client's next case.
  if (last_error == ptx::NOT_SUPPORTED && !*zerodim_skipped) last_error = ptx::SUCCESS;
  return fault_is_seen ? fault : last_error;
}

API int cudaGetLastError() {
  int code = cudaPeekAtLastError();
  last_error = ptx::SUCCESS;
  return code;
}

API int cudaDeviceReset() {
  fault = last_error = ptx::SUCCESS;
  fault_is_seen = false;
  return ptx::SUCCESS;
}

API int cuGetErrorString(int code, const char **text) {
  bool is_skip = code == ptx::NOT_SUPPORTED && *zerodim_skipped;
  *text = is_skip ? zerodim_skipped : "an error of the stand-in runtime";
  return ptx::SUCCESS;
}

}  // namespace api
