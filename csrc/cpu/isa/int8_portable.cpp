// The int8 product on any little-endian processor.
#define MORPHSTORE_ISA int8_portable
#define MORPHSTORE_COLUMNS 16

#include "cpu/int8/product.h"

namespace morphstore::cpu {
namespace int8_portable {

// Each input of a quad has a sum of its own, which compilers can vectorise.
inline void multiply_tile(const Tile& tile, const uint8_t* weights, Sums& sums) {
  constexpr Index kLine = kPanel * kQuad;
  std::memset(sums, 0, sizeof sums);
  for (const Block* block = tile.first; block < tile.first + tile.blocks; ++block) {
    int16_t parts[kRows][kLine] = {};
    for (Index quad = 0; quad < kBlock; quad += kQuad, weights += kLine) {
      for (Index row = 0; row < kRows; ++row) {
        int8_t values[kLine];
        for (Index i = 0; i < kLine; i += kQuad) {
          std::memcpy(values + i, block->values[row] + quad, kQuad);
        }
        for (Index i = 0; i < kLine; ++i) {
          parts[row][i] = static_cast<int16_t>(parts[row][i] + (weights[i] - kOffset) * values[i]);
        }
      }
    }
    for (Index row = 0; row < kRows; ++row) {
      for (Index i = 0; i < kLine; ++i) sums[row][i / kQuad] += parts[row][i];
    }
  }
}

}  // namespace int8_portable

const int8::Kernels int8::kPortable = int8_portable::kKernels;

}  // namespace morphstore::cpu
