// The functions of csrc/cuda/ptx/gpu.h, for the CPU.
//
// MORPHSTORE_FAULT breaks one of them, to show that the tests notice. `FILE:LINE` drops the barrier
// there. `f16` or `bf16` makes lanes 0 and 5 swap their parts of that mma's A. The name of a
// workspace's array takes its last element away.
#pragma once

#include <cstdint>

#include "fibers.h"

#define MORPHSTORE_DEVICE inline
#define MORPHSTORE_UNROLL

namespace morphstore::cuda {

using fibers::block_index;
using fibers::thread_index;

void read_fault();
bool has_fault(const char* name);
int64_t mma_count();  // one for each warp and instruction, since the process began

void block_sync(const char* file = __builtin_FILE(), int32_t line = __builtin_LINE());
void warp_sync(const char* file = __builtin_FILE(), int32_t line = __builtin_LINE());
float warp_exchange(float value, int32_t distance);
uint32_t warp_ballot(bool flag);
void warp_mma_f16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]);
void warp_mma_bf16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]);

// Inline, so that the reads are watched, and UBSan checks their alignment.
inline void load_once(const void* from, uint32_t (&words)[4]) {
  struct alignas(16) Words {
    uint32_t at[4];
  };
  for (int32_t i = 0; i < 4; ++i) words[i] = static_cast<const Words*>(from)->at[i];
}

inline void load_half_once(const void* from, uint32_t (&words)[4]) {
  struct alignas(8) Words {
    uint32_t at[2];
  };
  for (int32_t i = 0; i < 2; ++i) words[i] = static_cast<const Words*>(from)->at[i];
}

float from_f16(uint16_t bits);
uint16_t to_f16(float x);
uint16_t to_bf16(float x);
int32_t take_ticket(int32_t* counter);  // from then on, the block may touch that probe's arrays
uint64_t nanoseconds();

}  // namespace morphstore::cuda
