// AVX-512 with bfloat16 operands in the first layer's products. Sums stay in float32.
#define MORPHSTORE_ISA avx512_bf16
#define MORPHSTORE_DEPTH 2

#include "cpu/isa/avx512.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace avx512_bf16 {

inline Vec pack(const float* values, Index gap) {
  // The conversion puts one vector in each half. Lane i then takes words i and i + 16.
  constexpr Bits kLane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto interleave = reinterpret_cast<__m512i>(kLane | ((kLane + 16U) << 16U));
  const auto halves =
      reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(load(values + gap), load(values)));
  return reinterpret_cast<Vec>(_mm512_permutexvar_epi16(interleave, halves));
}

inline Vec dot(Vec total, Vec a, Vec b) {
  return _mm512_dpbf16_ps(total, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
}

}  // namespace avx512_bf16

Kernel* new_avx512_bf16_kernel(const Pool& pool, const Probe& probe) {
  return avx512_bf16::new_kernel(pool, probe);
}

}  // namespace morphstore::cpu
