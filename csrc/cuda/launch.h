// The `cuda` backend. launch.cu implements it, and tests/native/gpu/launch.cpp emulates it.
#pragma once

#include <cstdint>
#include <string>

#include "probe.h"

namespace morphstore::cuda {

// Every pointer, those within `call` too, is the device's. The pool is int8 or float16 and
// 16-byte aligned, and each of its layers is followed by zeros up to a multiple of kChunk values.
struct Launch {
  Call call;
  int32_t* next_probe;  // zero at the start
  char* memory;         // `block_bytes` for each block
  int64_t block_bytes;  // at least the largest probe's `Workspace::bytes`
  int32_t blocks;
};

// These throw std::runtime_error with the driver's reason.
int32_t driver_version();  // 0 without a driver
int32_t device_count();
int32_t resident_blocks(int32_t device);  // fails if the binary has no code for that device

// Queues the launch on a stream. Each block trains one probe after another, from initial weights to
// early stop. An outcome depends only on the rows, the probe and the build.
void start(const Launch& launch, int32_t device, uintptr_t stream);

// The toolkit and the architectures.
std::string built_with();

}  // namespace morphstore::cuda
