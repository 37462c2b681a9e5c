// Takes NVRTC's place, and gives PTX where machine code is asked for. torch opens NVRTC by name
// and looks its functions up there, so they cannot be interposed in any other way.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// No function has more than six arguments, and all of them are passed in integer registers.
typedef long (*Call)(void *, void *, void *, void *, void *, void *);

static Call real(const char *name) {
  return (Call)dlsym(dlopen(getenv("PTX_NVRTC"), RTLD_LAZY), name);
}

#define FORWARD_TO(name, other)                                     \
  long name(void *a, void *b, void *c, void *d, void *e, void *f) { \
    return real(#other)(a, b, c, d, e, f);                          \
  }
#define FORWARD(name) FORWARD_TO(name, name)

FORWARD(nvrtcAddNameExpression)
FORWARD(nvrtcCreateProgram)
FORWARD(nvrtcDestroyProgram)
FORWARD(nvrtcGetErrorString)
FORWARD(nvrtcGetLoweredName)
FORWARD(nvrtcGetProgramLog)
FORWARD(nvrtcGetProgramLogSize)
FORWARD(nvrtcGetPTX)
FORWARD(nvrtcGetPTXSize)
FORWARD(nvrtcVersion)
FORWARD_TO(nvrtcGetCUBIN, nvrtcGetPTX)
FORWARD_TO(nvrtcGetCUBINSize, nvrtcGetPTXSize)

// For a virtual architecture, NVRTC stops at the PTX.
long nvrtcCompileProgram(void *program, int count, const char **options) {
  static const char REAL[] = "--gpu-architecture=sm_";
  char virtual[64];
  const char *changed[count + 1];
  for (int i = 0; i < count; i++) {
    changed[i] = options[i];
    if (strncmp(options[i], REAL, strlen(REAL))) continue;
    snprintf(virtual, sizeof virtual, "--gpu-architecture=compute_%s", options[i] + strlen(REAL));
    changed[i] = virtual;
  }
  return real("nvrtcCompileProgram")(program, (void *)(long)count, changed, NULL, NULL, NULL);
}
