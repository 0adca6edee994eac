// What a block knows of its probe, and where each parameter lies.
#pragma once

#include "cuda/kernel/warp.h"
#include "protocol.h"

namespace morphstore::cuda {

// Kept in shared memory, where its 60 or so fields cost no registers.
struct State {
  Pool pool;
  Probe probe;
  Layout at;
  Workspace own;
  Record record;
};

// The row that a warp works on.
struct Row {
  int32_t in_pool;
  int32_t in_batch;
  uint32_t step;
  bool training;
};

class Dropout {
 public:
  MORPHSTORE_DEVICE Dropout(const Probe& probe, Stream stream, const Row& row)
      : key_(dropout_key(probe.seed, stream, row.step, static_cast<uint32_t>(row.in_batch))),
        threshold_(row.training ? dropout_threshold(probe.dropout) : 0),
        gain_(row.training ? 1.0F / (1.0F - probe.dropout) : 1.0F) {}

  [[nodiscard]] MORPHSTORE_DEVICE bool keeps(int32_t index) const {
    const auto i = static_cast<uint32_t>(index);
    return half_of(draw(key_, i / 2), static_cast<int32_t>(i % 2)) >= threshold_;
  }

  [[nodiscard]] MORPHSTORE_DEVICE float gain() const { return gain_; }

 private:
  uint32_t key_;
  uint32_t threshold_;
  float gain_;
};

MORPHSTORE_DEVICE bool mixes(const Probe& probe) { return !probe.concat && probe.layer_count > 1; }

// The small parameters follow the first layer's matrix in `Workspace::values`.
MORPHSTORE_DEVICE float* mix_of(const State& s) { return s.own.values + s.own.tiled; }
MORPHSTORE_DEVICE float* b1_of(const State& s) { return mix_of(s) + s.probe.layer_count; }
MORPHSTORE_DEVICE float* w2_of(const State& s) { return b1_of(s) + s.own.units; }
MORPHSTORE_DEVICE float* b2_of(const State& s) { return w2_of(s) + (s.at.b2 - s.at.w2); }

// Where a weight of the first layer lies in `Workspace::values`. The order is (group, strip of 16
// columns, tile, pair of units, pair of columns, column, unit), so that the four gradients which an
// mma leaves in a lane are those of four adjacent weights.
MORPHSTORE_DEVICE int64_t tiled_index(const Workspace& own, int32_t unit, int32_t column) {
  const int64_t strip = int64_t{unit / kGroupUnits} * (own.width / kSide) + column / kSide;
  const int64_t pair = strip * (kGroupUnits / 2) + unit % kGroupUnits / 2;
  return (pair * kSide + column % kSide) * 2 + unit % 2;
}

// The same for `Workspace::w`.
MORPHSTORE_DEVICE int64_t packed_index(const Workspace& own, int32_t unit, int32_t column) {
  const int64_t chunk = int64_t{unit / kGroupUnits} * (own.width / kChunk) + column / kChunk;
  return (chunk * kGroupUnits + unit % kGroupUnits) * kChunk + column % kChunk;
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
  return {tiled_index(s.own, unit, column), packed_index(s.own, unit, column)};
}

}  // namespace morphstore::cuda
