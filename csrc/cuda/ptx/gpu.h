// Everything that the kernel asks of the hardware, and all of its PTX. tests/native/gpu/gpu.h has
// the same functions on CPU fibers, and the include path picks one.
//
// A function's prefix names the threads that must call it together: warp_ or block_.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#define MORPHSTORE_DEVICE __device__ __forceinline__
#define MORPHSTORE_UNROLL _Pragma("unroll")

namespace morphstore::cuda {

constexpr uint32_t kAllLanes = 0xFFFFFFFFU;

MORPHSTORE_DEVICE int32_t thread_index() { return static_cast<int32_t>(threadIdx.x); }
MORPHSTORE_DEVICE int32_t block_index() { return static_cast<int32_t>(blockIdx.x); }

// Both also order the callers' reads and writes, of global memory as of shared. Nothing else does:
// lanes meet at a shuffle, a vote or an mma, but their accesses may pass it.
MORPHSTORE_DEVICE void block_sync() { __syncthreads(); }
MORPHSTORE_DEVICE void warp_sync() { __syncwarp(); }

// The value of lane (own ^ distance).
MORPHSTORE_DEVICE float warp_exchange(float value, int32_t distance) {
  return __shfl_xor_sync(kAllLanes, value, distance);
}

// Bit i is lane i's flag.
MORPHSTORE_DEVICE uint32_t warp_ballot(bool flag) { return __ballot_sync(kAllLanes, flag); }

// C (16 x 8) += A (16 x 16) B (16 x 8), with float32 sums. With g = lane / 4 and t = lane % 4, a
// lane holds these elements. In a word of two, the lower index is in the low half.
//
//   a[0] = A[g][2t, 2t+1]      a[2] = A[g][2t+8, 2t+9]      b[0] = B[2t, 2t+1][g]
//   a[1] = A[g+8][2t, 2t+1]    a[3] = A[g+8][2t+8, 2t+9]    b[1] = B[2t+8, 2t+9][g]
//   c[0], c[1] = C[g][2t, 2t+1]                             c[2], c[3] = C[g+8][2t, 2t+1]
#define MORPHSTORE_MMA(type)                                                          \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

MORPHSTORE_DEVICE void warp_mma_f16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
  MORPHSTORE_MMA("f16");
}

MORPHSTORE_DEVICE void warp_mma_bf16(float (&c)[4], const uint32_t (&a)[4],
                                     const uint32_t (&b)[2]) {
  MORPHSTORE_MMA("bf16");
}

// 16 aligned bytes of global memory that no thread writes. They bypass L1, which the weights need,
// and L2 fetches the 256 bytes around them.
MORPHSTORE_DEVICE void load_once(const void* from, uint32_t (&words)[4]) {
  asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(__cvta_generic_to_global(from)));
}

// The same for 8 bytes, into the first two words.
MORPHSTORE_DEVICE void load_half_once(const void* from, uint32_t (&words)[4]) {
  asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v2.b32 {%0, %1}, [%2];"
               : "=r"(words[0]), "=r"(words[1])
               : "l"(__cvta_generic_to_global(from)));
}

// Conversions round to nearest, ties to even.
MORPHSTORE_DEVICE float from_f16(uint16_t bits) { return __half2float(__ushort_as_half(bits)); }
MORPHSTORE_DEVICE uint16_t to_f16(float x) { return __half_as_ushort(__float2half_rn(x)); }
MORPHSTORE_DEVICE uint16_t to_bf16(float x) { return __bfloat16_as_ushort(__float2bfloat16_rn(x)); }

MORPHSTORE_DEVICE int32_t take_ticket(int32_t* counter) { return atomicAdd(counter, 1); }

MORPHSTORE_DEVICE uint64_t nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

}  // namespace morphstore::cuda
