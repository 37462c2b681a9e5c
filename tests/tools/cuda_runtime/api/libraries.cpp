// NVIDIA's libraries talk to the real driver by ways of their own, so they cannot start. Each is
// stopped where it would make its handle, with its own code for that failure.
#include "api.h"

namespace api {

// MAGMA goes on with the handle whatever the code is, and a null one is refused in good order.
#define NEEDS(library, name, Handle, code)                            \
  API int name(Handle *handle) {                                      \
    *handle = {};                                                     \
    skip("it needs " library ", which does not start without a GPU"); \
    return code;                                                      \
  }

NEEDS("cuBLAS", cublasCreate_v2, void *, 1)
NEEDS("cuBLAS", cublasLtCreate, void *, 1)
NEEDS("cuBLAS", cublasLtMatmulDescCreate, void *, 1)
NEEDS("cuDNN", cudnnCreate, void *, 1001)
NEEDS("cuDSS", cudssCreate, void *, 1)
NEEDS("cuFFT", cufftCreate, int, 5)
NEEDS("cuSOLVER", cusolverDnCreate, void *, 1)
NEEDS("cuSPARSE", cusparseCreate, void *, 1)

// Whichever of them gets as far as the driver asks these first, and must find no device.

API int cuInit() { return ptx::NO_DEVICE; }

API int cuGetExportTable(void **table) {
  *table = nullptr;
  return ptx::NO_DEVICE;
}

}  // namespace api
