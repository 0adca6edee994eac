// 64-bit Arm, in float32.
#define MORPHSTORE_ISA neon
#define MORPHSTORE_LANES 4
#define MORPHSTORE_REGISTERS 32

#include <arm_neon.h>

#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace neon {

inline Vec load(const uint16_t* halves) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(halves)));
}

inline Vec load(const int8_t* bytes) {
  uint32_t four = 0;
  std::memcpy(&four, bytes, sizeof four);
  return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(vdup_n_u32(four))))));
}

inline Bits widen(const uint16_t* words) { return vmovl_u16(vld1_u16(words)); }
inline Vec broadcast(const float* value) { return vld1q_dup_f32(value); }
inline Vec root(Vec x) { return vsqrtq_f32(x); }
inline float sum(Vec x) { return vaddvq_f32(x); }

}  // namespace neon

Kernel* new_neon_kernel(const Pool& pool, const Probe& probe) {
  return neon::new_kernel(pool, probe);
}

}  // namespace morphstore::cpu
