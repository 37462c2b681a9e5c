// There is one device, with one context that is always current.
#include "api.h"

namespace api {

ANSWERS(cudaGetDeviceCount, int, 1)
ANSWERS(cudaGetDevice, int, 0)
ANSWERS(cuDeviceGet, int, 0)
ANSWERS(cuCtxGetDevice, int, 0)
ANSWERS(cuCtxGetCurrent, void *, (void *)1)

API int cuDevicePrimaryCtxGetState(int, unsigned *flags, int *is_active) {
  *flags = 0;
  *is_active = 1;
  return ptx::SUCCESS;
}

SUCCEEDS(cudaDeviceCanAccessPeer)
SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaDeviceGetPCIBusId)
SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
SUCCEEDS(cudaSetDevice)
SUCCEEDS(cuCtxGetLimit)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuDevicePrimaryCtxRetain)

}  // namespace api
