#include <cuda_runtime.h>

#include <stdexcept>

#include "cuda/kernel/train.h"
#include "cuda/launch.h"

namespace morphstore::cuda {

__global__ void __launch_bounds__(kThreads, 1) kernel_train(const Launch launch) {
  __shared__ Shared shared;
  block_train_probes(launch, shared);
}

namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

int32_t driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version));
  return version;
}

int32_t device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return 0;
  check(status);
  return count;
}

int32_t resident_blocks(int32_t device) {
  int multiprocessors = 0;
  int each = 0;
  check(cudaSetDevice(device));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel_train, kThreads, 0));
  if (each == 0) throw std::runtime_error("a block does not fit a multiprocessor");
  return multiprocessors * each;
}

void start(const Launch& launch, int32_t device, uintptr_t stream) {
  check(cudaSetDevice(device));
  check(cudaFuncSetAttribute(kernel_train, cudaFuncAttributePreferredSharedMemoryCarveout,
                             cudaSharedmemCarveoutMaxL1));
  kernel_train<<<launch.blocks, kThreads, 0, reinterpret_cast<cudaStream_t>(stream)>>>(launch);
  check(cudaGetLastError());
}

std::string built_with() {
  return "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
         std::to_string(CUDART_VERSION % 1000 / 10) + " for " MORPHSTORE_ARCHITECTURES;
}

}  // namespace morphstore::cuda
