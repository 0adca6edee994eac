// The int8 product on 64-bit Arm, with its dot products.
#define MORPHSTORE_ISA int8_dot_product
#define MORPHSTORE_COLUMNS 16

#include <arm_neon.h>

#include "cpu/int8/product.h"

namespace morphstore::cpu {
namespace int8_dot_product {

// A weight is below 128 even with its offset, so it can be read as signed.
inline void multiply_tile(const Tile& tile, const uint8_t* weights, Sums& sums) {
  constexpr Index kWords = 4;  // of a vector
  constexpr Index kVectors = kColumns / kWords;
  int32x4_t totals[kRows][kVectors];
  MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
    MORPHSTORE_UNROLL for (int32x4_t& total : totals[row]) total =
        vdupq_n_s32(tile.corrections[row]);
  }
  for (const Block* block = tile.first; block < tile.first + tile.blocks; ++block) {
    for (Index quad = 0; quad < kBlock; quad += kQuad, weights += kPanel * kQuad) {
      MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
        const auto values =
            vreinterpretq_s8_s32(vdupq_n_s32(read<int32_t>(block->values[row] + quad)));
        MORPHSTORE_UNROLL for (Index i = 0; i < kVectors; ++i) {
          const auto line = vreinterpretq_s8_u8(vld1q_u8(weights + i * kWords * kQuad));
          totals[row][i] = vdotq_s32(totals[row][i], line, values);
        }
      }
    }
  }
  MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
    MORPHSTORE_UNROLL for (Index i = 0; i < kVectors; ++i)
        vst1q_s32(sums[row] + i * kWords, totals[row][i]);
  }
}

}  // namespace int8_dot_product

const int8::Kernels int8::kDotProduct = int8_dot_product::kKernels;

}  // namespace morphstore::cpu
