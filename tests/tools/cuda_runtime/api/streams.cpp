// Streams and events. Work is done as it is submitted, so they have nothing to order.
#include "api.h"

namespace api {

API int cudaDeviceSynchronize() { return synchronize(); }
API int cudaStreamSynchronize() { return synchronize(); }
API int cudaStreamQuery() { return synchronize(); }
API int cudaEventSynchronize() { return synchronize(); }
API int cudaEventQuery() { return synchronize(); }

API int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  *least = 0;
  *greatest = -3;
  return ptx::SUCCESS;
}

API int cudaStreamIsCapturing(void *, int *status) {
  *status = 0;
  return ptx::SUCCESS;
}

API int cudaStreamGetCaptureInfo(void *stream, int *status) {
  return cudaStreamIsCapturing(stream, status);
}

API int cudaStreamGetCaptureInfo_v2(void *stream, int *status) {
  return cudaStreamIsCapturing(stream, status);
}

// Every kernel takes as long as any other, so autotuning always makes the same choice.
ANSWERS(cudaEventElapsedTime, float, 1)

SUCCEEDS(cudaEventCreate)
SUCCEEDS(cudaEventCreateWithFlags)
SUCCEEDS(cudaEventDestroy)
SUCCEEDS(cudaEventRecord)
SUCCEEDS(cudaEventRecordWithFlags)
SUCCEEDS(cudaStreamCreate)
SUCCEEDS(cudaStreamCreateWithPriority)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamGetPriority)
SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)

}  // namespace api
