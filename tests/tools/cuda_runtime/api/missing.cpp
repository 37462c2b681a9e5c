// What torch may call and the stand-in does not do: graphs, memory pools, callbacks and IPC.
#include <dlfcn.h>

#include "api.h"

namespace api {

// Where kernels do nothing, neither need these.
static int lacking(const std::string &what) {
  return zerodim_interprets() ? fail(skip("the stand-in runtime lacks " + what)) : ptx::SUCCESS;
}

static int unknown_entry_point() { return lacking("a function of the driver"); }

API int cudaGetDriverEntryPoint(const char *name, void **function, u64, int *status) {
  void *found = dlsym(RTLD_DEFAULT, name);
  *function = found ? found : (void *)unknown_entry_point;
  if (status) *status = 0;
  return ptx::SUCCESS;
}

API int cudaGetDriverEntryPointByVersion(const char *name, void **function, u32, u64 flags,
                                         int *status) {
  return cudaGetDriverEntryPoint(name, function, flags, status);
}

#define LACKS(name) \
  API int name() { return lacking(#name); }

LACKS(cudaDeviceGetDefaultMemPool)
LACKS(cudaFreeAsync)
LACKS(cudaGraphDebugDotPrint)
LACKS(cudaGraphDestroy)
LACKS(cudaGraphExecDestroy)
LACKS(cudaGraphGetNodes)
LACKS(cudaGraphInstantiate)
LACKS(cudaGraphInstantiateWithFlags)
LACKS(cudaGraphLaunch)
LACKS(cudaGraphNodeGetDependencies)
LACKS(cudaIpcCloseMemHandle)
LACKS(cudaIpcGetEventHandle)
LACKS(cudaIpcGetMemHandle)
LACKS(cudaIpcOpenEventHandle)
LACKS(cudaIpcOpenMemHandle)
LACKS(cudaLaunchHostFunc)
LACKS(cudaMallocAsync)
LACKS(cudaMemcpy2DAsync)
LACKS(cudaMemcpyPeerAsync)
LACKS(cudaMemPoolGetAttribute)
LACKS(cudaMemPoolSetAccess)
LACKS(cudaMemPoolSetAttribute)
LACKS(cudaMemPoolTrimTo)
LACKS(cudaStreamAddCallback)
LACKS(cudaStreamBeginCapture)
LACKS(cudaStreamEndCapture)
LACKS(cuLaunchCooperativeKernel)

}  // namespace api
