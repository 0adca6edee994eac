// AVX-512 with bfloat16 operands in the first layer's products. Sums stay in float32.
#define MORPHSTORE_ISA avx512_bf16

#include "cpu/isa/bf16.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace avx512_bf16 {

inline Vec dot(Vec total, Vec a, Vec b) {
  return _mm512_dpbf16_ps(total, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
}

}  // namespace avx512_bf16

Kernel* new_avx512_bf16_kernel(const Pool& pool, const Probe& probe) {
  return avx512_bf16::new_kernel(pool, probe);
}

}  // namespace morphstore::cpu
