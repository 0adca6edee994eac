// Any little-endian processor, in float32, through the compiler's generic vectors.
#define MORPHSTORE_ISA portable
#define MORPHSTORE_LANES 4
#define MORPHSTORE_REGISTERS 16

#include "cpu/kernel/attend.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace portable {

inline Bits widen(const uint16_t* words) {
  using Words = uint16_t __attribute__((vector_size(2 * kLanes)));
  Words narrow;
  std::memcpy(&narrow, words, sizeof narrow);
  return __builtin_convertvector(narrow, Bits);
}

// Finite values only. A normal float16 needs only its exponent's bias changed. A subnormal one is
// 0.f * 2^-14, which is 1.f * 2^-14 less 2^-14: no float32 subnormal arises, so none is flushed.
inline Vec load(const uint16_t* halves) {
  constexpr uint32_t kExponentUnit = 1U << 23U;
  const Bits half = widen(halves);
  const Bits rebiased = ((half & 0x7FFFU) << 13U) + (127U - 15U) * kExponentUnit;
  const Vec subnormal = reinterpret_cast<Vec>(rebiased + kExponentUnit) - 0x1p-14F;
  const Vec size = (half & 0x7C00U) == 0 ? subnormal : reinterpret_cast<Vec>(rebiased);
  return reinterpret_cast<Vec>(reinterpret_cast<Bits>(size) | ((half & 0x8000U) << 16U));
}

inline Vec load(const int8_t* bytes) {
  using Bytes = int8_t __attribute__((vector_size(kLanes)));
  Bytes narrow;
  std::memcpy(&narrow, bytes, sizeof narrow);
  return __builtin_convertvector(narrow, Vec);
}

inline Vec broadcast(const float* value) { return Vec{*value, *value, *value, *value}; }
inline Vec root(Vec x) { return Vec{sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
inline float sum(Vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }

}  // namespace portable

Kernel* new_portable_kernel(const Pool& pool, const Probe& probe) {
  return portable::new_kernel(pool, probe);
}

void portable_attend(const Attention& call) { portable::attend(call); }

}  // namespace morphstore::cpu
