// The int8 product with AVX-512's VNNI.
#define MORPHSTORE_ISA int8_vnni
#define MORPHSTORE_COLUMNS 64

#include <immintrin.h>

#include "cpu/int8/product.h"

namespace morphstore::cpu {
namespace int8_vnni {

inline void multiply_tile(const Tile& tile, const uint8_t* weights, Sums& sums) {
  constexpr Index kPanels = kColumns / kPanel;
  const Index gap = tile.blocks * kBlock * kPanel;
  __m512i totals[kRows][kPanels];
  MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
    MORPHSTORE_UNROLL for (Index i = 0; i < kPanels; ++i) {
      totals[row][i] = _mm512_set1_epi32(tile.corrections[row]);
    }
  }
  for (const Block* block = tile.first; block < tile.first + tile.blocks; ++block) {
    for (Index quad = 0; quad < kBlock; quad += kQuad, weights += kPanel * kQuad) {
      __m512i lines[kPanels];
      MORPHSTORE_UNROLL for (Index i = 0; i < kPanels; ++i) {
        lines[i] = _mm512_loadu_si512(weights + i * gap);
      }
      MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
        const __m512i values = _mm512_set1_epi32(read<int32_t>(block->values[row] + quad));
        MORPHSTORE_UNROLL for (Index i = 0; i < kPanels; ++i) {
          totals[row][i] = _mm512_dpbusd_epi32(totals[row][i], lines[i], values);
        }
      }
    }
  }
  MORPHSTORE_UNROLL for (Index row = 0; row < kRows; ++row) {
    MORPHSTORE_UNROLL for (Index i = 0; i < kPanels; ++i) {
      _mm512_storeu_si512(sums[row] + i * kPanel, totals[row][i]);
    }
  }
}

}  // namespace int8_vnni

const int8::Kernels int8::kVnni = int8_vnni::kKernels;

}  // namespace morphstore::cpu
