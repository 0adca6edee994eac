// The first layer's input in two packed forms, one for each index that it is summed over.
#pragma once

#include "cpu/kernel/tiles.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class PackedInput {
 public:
  static constexpr Index kSteps = kChunkVecs / kDepth;  // packed vectors in a chunk of one row

  // A batch has room for `rows`.
  PackedInput(Index width, Index rows)
      : groups_(rows / kDepth), by_column_(kBlock * width / kDepth), by_row_(groups_ * width) {}

  // Takes one chunk of kDepth rows of the block that starts at `first_row` of the batch.
  template <bool kTraining>
  void set(Index first_row, Index row, Index chunk, const float* x) {
    MORPHSTORE_UNROLL for (Index r = 0; r < kDepth; ++r) {
      MORPHSTORE_UNROLL for (Index s = 0; s < kSteps; ++s) {
        store(by_column_.at(((chunk * kSteps + s) * kBlock + row + r) * kLanes),
              pack(x + r * kChunk + s * kDepth * kLanes, kLanes));
      }
    }
    if constexpr (!kTraining) return;
    float* out = by_row_.at((chunk * groups_ + (first_row + row) / kDepth) * kChunk);
    MORPHSTORE_UNROLL for (Index i = 0; i < kChunk; i += kLanes) {
      store(out + i, pack(x + i, kChunk));
    }
  }

  // The block, as (step, row, lane).
  [[nodiscard]] const float* by_column() const { return by_column_.at(); }

  // One chunk of the batch, as (group of kDepth rows, column).
  [[nodiscard]] const float* by_row(Index chunk) const {
    return by_row_.at(chunk * groups_ * kChunk);
  }

 private:
  Index groups_;
  Buffer<float> by_column_;
  Buffer<float> by_row_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
