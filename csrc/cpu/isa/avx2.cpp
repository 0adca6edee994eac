// AVX2 with FMA and F16C, in float32.
#define MORPHSTORE_ISA avx2
#define MORPHSTORE_LANES 8
#define MORPHSTORE_REGISTERS 16

#include <immintrin.h>

#include "cpu/kernel/attend.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace avx2 {

inline __m128i load_words(const uint16_t* words) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(words));
}

inline Vec load(const uint16_t* halves) { return _mm256_cvtph_ps(load_words(halves)); }

inline Vec load(const int8_t* bytes) {
  const __m128i narrow = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes));
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(narrow));
}

inline Bits widen(const uint16_t* words) {
  return reinterpret_cast<Bits>(_mm256_cvtepu16_epi32(load_words(words)));
}

inline Vec broadcast(const float* value) { return _mm256_set1_ps(*value); }
inline Vec root(Vec x) { return _mm256_sqrt_ps(x); }

inline float sum(Vec x) {
  const __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  const __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

}  // namespace avx2

Kernel* new_avx2_kernel(const Pool& pool, const Probe& probe) {
  return avx2::new_kernel(pool, probe);
}

void avx2_attend(const Attention& call) { avx2::attend(call); }

}  // namespace morphstore::cpu
