// The vector functions of both AVX-512 builds.
#pragma once

#define MORPHSTORE_LANES 16
#define MORPHSTORE_REGISTERS 32

// GCC 12 takes the deliberately undefined vectors in its own header for mistakes.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#include "cpu/kernel/vector.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

inline Vec load(const uint16_t* halves) { return _mm512_cvtph_ps(_mm256_loadu_epi16(halves)); }

inline Vec load(const int8_t* bytes) {
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_epi8(bytes)));
}

inline Bits widen(const uint16_t* words) {
  return reinterpret_cast<Bits>(_mm512_cvtepu16_epi32(_mm256_loadu_epi16(words)));
}

inline Vec broadcast(const float* value) { return _mm512_set1_ps(*value); }
inline Vec root(Vec x) { return _mm512_sqrt_ps(x); }
inline float sum(Vec x) { return _mm512_reduce_add_ps(x); }

}  // namespace morphstore::cpu::MORPHSTORE_ISA
