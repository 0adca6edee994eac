// The int8 product with AVX2.
#define MORPHSTORE_ISA int8_avx2
#define MORPHSTORE_COLUMNS 16

#include <immintrin.h>

#include "cpu/int8/product.h"

namespace morphstore::cpu {
namespace int8_avx2 {

// A tile needs all 16 registers. Given intrinsics for these two, GCC reorders the sums, keeps a
// constant in a register, and spills.
// NOLINTBEGIN(portability-no-assembler)
inline __m256i with_products(__m256i part, __m256i weights, __m256i values) {
  __m256i pairs;
  asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
               : "+x"(part), "=x"(pairs)
               : "x"(weights), "x"(values));
  return part;
}

inline void add_widened(__m256i& total, __m256i part) {
  alignas(sizeof part) static constexpr int16_t kOnes[] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                           1, 1, 1, 1, 1, 1, 1, 1};
  asm volatile("vpmaddwd %2, %1, %1\n\tvpaddd %0, %1, %1\n\tvmovdqa %1, %0"
               : "+m"(total), "+x"(part)
               : "m"(kOnes));
}
// NOLINTEND(portability-no-assembler)

// Widening a product takes a second multiplication. So a group's products are added in 16 bits,
// where they may wrap on the way to a sum that fits, and are widened once. That is twice as fast.
inline void multiply_tile(const Tile& tile, const uint8_t* weights, Sums& sums) {
  auto* totals = reinterpret_cast<__m256i*>(sums);
  const auto* lines = reinterpret_cast<const __m256i*>(weights);
  for (Index i = 0; i < 2 * kRows; ++i) totals[i] = _mm256_setzero_si256();
  for (const Block* block = tile.first; block < tile.first + tile.blocks; ++block) {
    __m256i parts[2 * kRows];
    MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
      parts[2 * row] = _mm256_set1_epi32(read<int32_t>(block->corrections[row]));
      parts[2 * row + 1] = parts[2 * row];
    }
    _Pragma("GCC unroll 16") for (Index quad = 0; quad < kBlock; quad += kQuad, lines += 2) {
      const __m256i halves[2] = {lines[0], lines[1]};
      MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
        const __m256i values = _mm256_set1_epi32(read<int32_t>(block->values[row] + quad));
        MORPHSTORE_UNROLL for (Index half = 0; half < 2; ++half) {
          parts[2 * row + half] = with_products(parts[2 * row + half], halves[half], values);
        }
      }
    }
    _Pragma("GCC unroll 12") for (Index i = 0; i < 2 * kRows; ++i) add_widened(totals[i], parts[i]);
  }
}

}  // namespace int8_avx2

const int8::Kernels int8::kAvx2 = int8_avx2::kKernels;

}  // namespace morphstore::cpu
