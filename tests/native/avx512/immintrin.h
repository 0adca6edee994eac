// The AVX-512 intrinsics that the kernel uses, in plain C++. With these, a processor that lacks
// them still tests the 16-lane and bfloat16 layouts. It does not test the instructions themselves.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>

#include "amx.h"

using __m512 = float __attribute__((vector_size(64)));
using __m512i = uint16_t __attribute__((vector_size(64)));
using __m512bh = __m512i;
using __m256i = uint16_t __attribute__((vector_size(32)));

using __m128i = int8_t __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(64)));

static inline __m128i _mm_loadu_epi8(const void* from) {
  __m128i bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

[[gnu::noipa, maybe_unused]] static __m512i _mm512_cvtepi8_epi32(__m128i bytes) {
  return (__m512i) __builtin_convertvector(bytes, Integers);
}

[[gnu::noipa, maybe_unused]] static __m512 _mm512_cvtepi32_ps(__m512i x) {
  return __builtin_convertvector((Integers)x, __m512);
}

static inline __m256i _mm256_loadu_epi16(const void* from) {
  __m256i words;
  std::memcpy(&words, from, sizeof words);
  return words;
}

[[gnu::noipa, maybe_unused]] static __m512 _mm512_cvtph_ps(__m256i halves) {
  __m512 x{};
  for (int i = 0; i < 16; ++i) {
    const int exponent = (halves[i] >> 10) & 31;
    const int digits = (halves[i] & 1023) + (exponent > 0 ? 1024 : 0);
    const float size = ldexpf(static_cast<float>(digits), (exponent > 0 ? exponent : 1) - 25);
    x[i] = halves[i] >= 0x8000 ? -size : size;
  }
  return x;
}

[[gnu::noipa, maybe_unused]] static __m512i _mm512_cvtepu16_epi32(__m256i words) {
  __m512i x{};
  for (int i = 0; i < 16; ++i) x[2 * i] = words[i];
  return x;
}

// No arithmetic here: a pair of bfloat16 can look like a subnormal, which would be flushed.
static inline __m512 _mm512_set1_ps(float v) {
  return __m512{v, v, v, v, v, v, v, v, v, v, v, v, v, v, v, v};
}

[[gnu::noipa, maybe_unused]] static __m512 _mm512_sqrt_ps(__m512 x) {
  for (int i = 0; i < 16; ++i) x[i] = sqrtf(x[i]);
  return x;
}

[[gnu::noipa, maybe_unused]] static float _mm512_reduce_add_ps(__m512 x) {
  float total = 0;
  for (int i = 0; i < 16; ++i) total += x[i];
  return total;
}

// Rounds to nearest, ties to even. The second argument fills the low half.
[[gnu::noipa, maybe_unused]] static __m512bh _mm512_cvtne2ps_pbh(__m512 high, __m512 low) {
  uint32_t bits[32];
  std::memcpy(bits, &low, sizeof low);
  std::memcpy(bits + 16, &high, sizeof high);
  __m512bh x{};
  for (int i = 0; i < 32; ++i) x[i] = (bits[i] + 0x7FFFU + ((bits[i] >> 16) & 1U)) >> 16;
  return x;
}

[[gnu::noipa, maybe_unused]] static __m512i _mm512_permutexvar_epi16(__m512i index, __m512i words) {
  __m512i x{};
  for (int i = 0; i < 32; ++i) x[i] = words[index[i] & 31];
  return x;
}

[[gnu::noipa, maybe_unused]] static __m512 _mm512_permutex2var_ps(__m512 a, __m512i index,
                                                                  __m512 b) {
  float both[32];
  std::memcpy(both, &a, sizeof a);
  std::memcpy(both + 16, &b, sizeof b);
  __m512 x{};
  for (int i = 0; i < 16; ++i) x[i] = both[index[2 * i] & 31];
  return x;
}

[[gnu::noipa, maybe_unused]] static __m512 _mm512_dpbf16_ps(__m512 total, __m512bh a, __m512bh b) {
  const auto odd = [](__m512bh x) { return (__m512)((Pairs)x & 0xFFFF0000U); };
  const auto even = [](__m512bh x) { return (__m512)((Pairs)x << 16U); };
  return total + odd(a) * odd(b) + even(a) * even(b);
}

static inline __m512i _mm512_set1_epi32(int32_t value) { return (__m512i)(Integers{} + value); }

static inline __m512i _mm512_loadu_si512(const void* from) {
  __m512i x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

static inline void _mm512_storeu_si512(void* to, __m512i x) { std::memcpy(to, &x, sizeof x); }

[[gnu::noipa, maybe_unused]] static __m512i _mm512_dpbusd_epi32(__m512i total, __m512i a,
                                                                __m512i b) {
  uint8_t positive[64];
  int8_t either[64];
  std::memcpy(positive, &a, sizeof a);
  std::memcpy(either, &b, sizeof b);
  auto sums = (Integers)total;
  for (int i = 0; i < 64; ++i) sums[i / 4] += positive[i] * either[i];
  return (__m512i)sums;
}
