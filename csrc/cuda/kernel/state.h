// What a block knows of its probe, and where each parameter lies.
#pragma once

#include "cuda/kernel/warp.h"
#include "protocol.h"

namespace morphstore::cuda {

// Kept in shared memory, where its 70 or so fields cost no registers.
struct State {
  Pool pool;
  Probe probe;
  Outcome out;
  Layout at;
  Workspace own;
  Record record;
};

struct Cursor {
  int32_t start;
  int32_t size;
  uint32_t step;
};

// A run of the epoch's order in training, and otherwise a whole split.
struct Batch {
  const Split& split;
  const Cursor& cursor;  // a reference, so that training can leave it in shared memory
  bool training;
};

MORPHSTORE_DEVICE int32_t example_of(const State& s, const Batch& batch, int32_t row) {
  return batch.training ? s.own.order[batch.cursor.start + row] : row;
}

MORPHSTORE_DEVICE float dropout_gain(const Probe& probe, const Batch& batch) {
  return batch.training ? 1.0F / (1.0F - probe.dropout) : 1.0F;
}

// Of one of a batch's rows.
class Dropout {
 public:
  MORPHSTORE_DEVICE Dropout(const Probe& probe, Stream stream, const Batch& batch, int32_t row)
      : key_(dropout_key(probe.seed, stream, batch.cursor.step, static_cast<uint32_t>(row))),
        threshold_(batch.training ? dropout_threshold(probe.dropout) : 0) {}

  [[nodiscard]] MORPHSTORE_DEVICE bool keeps(int32_t index) const {
    const auto i = static_cast<uint32_t>(index);
    return half_of(draw(key_, i / 2), static_cast<int32_t>(i % 2)) >= threshold_;
  }

  // Zeroes the dropped ones of eight 16-bit values, from `index` on. An odd index starts in the
  // middle of a draw.
  MORPHSTORE_DEVICE void apply(int32_t index, uint32_t (&pairs)[4]) const {
    const auto i = static_cast<uint32_t>(index);
    uint32_t masks[5];
    MORPHSTORE_UNROLL for (uint32_t pair = 0; pair < 4; ++pair) masks[pair] = mask(i / 2 + pair);
    if (i % 2 == 1) {
      masks[4] = mask(i / 2 + 4);
      MORPHSTORE_UNROLL for (int32_t pair = 0; pair < 4; ++pair) {
        masks[pair] = word_of(half_of(masks[pair], 1), half_of(masks[pair + 1], 0));
      }
    }
    MORPHSTORE_UNROLL for (int32_t pair = 0; pair < 4; ++pair) pairs[pair] &= masks[pair];
  }

 private:
  [[nodiscard]] MORPHSTORE_DEVICE uint32_t mask(uint32_t pair) const {
    const uint32_t word = draw(key_, pair);
    return (half_of(word, 0) >= threshold_ ? 0xFFFFU : 0U) |
           (half_of(word, 1) >= threshold_ ? 0xFFFF0000U : 0U);
  }

  uint32_t key_;
  uint32_t threshold_;
};

// One term of the Z of the row in a slot.
MORPHSTORE_DEVICE float* term_of(const Workspace& own, int32_t slot, int32_t term) {
  return own.projected + (int64_t{slot} * own.terms + term) * own.padded_units;
}

// The small parameters follow the first layer's matrix in `Workspace::values`.
MORPHSTORE_DEVICE float* mix_of(const State& s) { return s.own.values + s.own.tiled; }
MORPHSTORE_DEVICE float* b1_of(const State& s) { return mix_of(s) + s.probe.layer_count; }
MORPHSTORE_DEVICE float* w2_of(const State& s) { return b1_of(s) + s.own.units; }
MORPHSTORE_DEVICE float* b2_of(const State& s) { return w2_of(s) + (s.at.b2 - s.at.w2); }

// Where a weight of the first layer lies in `Workspace::values`. The order is (group, strip of 16
// columns, tile, pair of units, pair of columns, column, unit), so that the four gradients which an
// mma leaves in a lane are those of four adjacent weights. `unit` counts within its group.
MORPHSTORE_DEVICE int64_t tiled_index(const Workspace& own, int32_t group, int32_t unit,
                                      int32_t column) {
  const int64_t strip = int64_t{group} * (own.width / kSide) + column / kSide;
  const int64_t pair = strip * own.tiles * (kTileUnits / 2) + unit / 2;
  return (pair * kSide + column % kSide) * 2 + unit % 2;
}

// The same for `Workspace::w`.
MORPHSTORE_DEVICE int64_t packed_index(const Workspace& own, int32_t group, int32_t unit,
                                       int32_t column) {
  const int64_t chunk = int64_t{group} * (own.width / kChunk) + column / kChunk;
  return (chunk * own.tiles * kTileUnits + unit) * kChunk + column % kChunk;
}

// A parameter's place in `Workspace::values` and, for the first layer's, in `Workspace::w`.
struct Place {
  int64_t value;
  int64_t packed;  // or -1
};

// `index` follows `Layout`.
MORPHSTORE_DEVICE Place place_of(const State& s, int64_t index) {
  if (index < s.at.w1) return {s.own.tiled + index, -1};
  if (index >= s.at.b1) return {s.own.tiled + s.at.w1 + index - s.at.b1, -1};
  const auto unit = static_cast<int32_t>((index - s.at.w1) / s.at.inputs);
  const auto input = static_cast<int32_t>(index - s.at.w1 - unit * s.at.inputs);
  const int32_t column = input / s.pool.dim * s.own.chunks * kChunk + input % s.pool.dim;
  const int32_t group = unit / (s.own.tiles * kTileUnits);
  const int32_t within = unit % (s.own.tiles * kTileUnits);
  return {tiled_index(s.own, group, within, column), packed_index(s.own, group, within, column)};
}

}  // namespace morphstore::cuda
