// Sums a batch's gradients over its rows, in a fixed order, and takes the Adam step.
#pragma once

#include "cuda/kernel/state.h"

// Offsets within a row fit 32 bits, which saves registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace morphstore::cuda {

MORPHSTORE_DEVICE void adam(float& value, float& first, float& second, float gradient,
                            AdamStep step) {
  first = first * static_cast<float>(kBeta1) + gradient * static_cast<float>(1 - kBeta1);
  second =
      second * static_cast<float>(kBeta2) + gradient * gradient * static_cast<float>(1 - kBeta2);
  value -= first * step.size / (sqrtf(second) + step.epsilon);
}

// dW for 16 columns and a group of units: A is (column, row), and B is (row, unit). Lane (g, t)
// takes columns 2g and 2g + 1, and four adjacent rows. It ends with each tile's units 2t, 2t + 1.
MORPHSTORE_DEVICE void warp_strip_gradient(const Workspace& own, int32_t group, int32_t column,
                                           int32_t batch, float (&dw)[kTiles][4]) {
  const int32_t g = lane_g();
  const int32_t t = lane_t();
  const int32_t tiles = own.tiles;
  for (int32_t start = 0; start < batch; start += kSide) {
    const int32_t row = start + 4 * t;
    uint32_t x[4];
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 4; ++i) {
      // After a short batch's end lie the rows of an earlier one.
      x[i] = row + i < batch
                 ? words<1>(own.x + (int64_t{row + i} * own.width + column + 2 * g)).at[0]
                 : 0;
    }
    uint32_t a[4];
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 4; ++i) {
      a[i] = word_of(half_of(x[i / 2 * 2], i % 2), half_of(x[i / 2 * 2 + 1], i % 2));
    }
    for_each_tile(tiles, [&](int32_t tile) {
      const int64_t line = (group * tiles + tile) * kTileUnits + g;
      const Packet<uint32_t, 2> b = words<2>(own.dh + (line * own.rows + row));
      warp_mma_bf16(dw[tile], a, b.at);
    });
  }
}

// dW never reaches memory: Adam consumes it from registers.
MORPHSTORE_DEVICE void warp_update_strip(const Workspace& own, int32_t group, int32_t first_column,
                                         int32_t batch, AdamStep step) {
  float dw[kTiles][4] = {};
  warp_strip_gradient(own, group, first_column, batch, dw);
  const int32_t unit = 2 * lane_t();
  const int32_t column = first_column + 2 * lane_g();
  const int32_t tiles = own.tiles;
  const int32_t left = own.units - group * tiles * kTileUnits - unit;
  int64_t index = tiled_index(own, group, unit, column);
  uint16_t* w = own.w + packed_index(own, group, unit, column);
  MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles; ++tile) {
    if (tile >= tiles || tile * kTileUnits >= left) break;
    Packet<float, 4> values = packet<4>(own.values + index);
    Packet<float, 4> first = packet<4>(own.first + index);
    Packet<float, 4> second = packet<4>(own.second + index);
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 4; ++i) {
      adam(values.at[i], first.at[i], second.at[i], dw[tile][i], step);
    }
    packet<4>(own.values + index) = values;
    packet<4>(own.first + index) = first;
    packet<4>(own.second + index) = second;
    words<1>(w).at[0] = word_of(to_f16(values.at[0]), to_f16(values.at[2]));
    words<1>(w + kChunk).at[0] = word_of(to_f16(values.at[1]), to_f16(values.at[3]));
    index += kTileUnits * kSide;
    w += kTileUnits * kChunk;
  }
}

// The gradient of one small parameter is the sum of a field of the records, or of two multiplied.
MORPHSTORE_DEVICE void update_small(const State& s, const float* parameter, int32_t field,
                                    int32_t factor, int32_t batch, AdamStep step) {
  float gradient = 0;
  for (int64_t row = 0; row < batch; ++row) {
    const float* record = s.own.records + row * s.record.size;
    gradient += record[field] * (factor < 0 ? 1.0F : record[factor]);
  }
  const int64_t i = parameter - s.own.values;
  adam(s.own.values[i], s.own.first[i], s.own.second[i], gradient, step);
}

MORPHSTORE_DEVICE void block_update(const State& s, int32_t batch, AdamStep step) {
  const int32_t units = s.own.units;
  // The last warp is the likeliest to have no other small parameter.
  if (mixes(s.probe) && warp_index() == kWarps - 1) {
    for (int32_t l = lane_index(); l < s.probe.layer_count; l += kLanes) {
      update_small(s, mix_of(s) + l, s.record.mix + l, -1, batch, step);
    }
    warp_softmax(mix_of(s), s.probe.layer_count, s.own.shares);
  }
  const int32_t matrix = s.probe.hidden * s.probe.classes;
  for (int32_t i = thread_index(); i < s.at.size - s.at.b1; i += kThreads) {
    const int32_t j = i - units;
    const bool in_w2 = j >= 0 && j < matrix;
    const int32_t field =
        j < 0 ? s.record.dh + i : s.record.logits + (in_w2 ? j / units : j - matrix);
    update_small(s, b1_of(s) + i, field, in_w2 ? s.record.hidden + j % units : -1, batch, step);
  }
  const int32_t strips = s.own.width / kSide;
  for (int32_t job = warp_index(); job < s.own.groups * strips; job += kWarps) {
    warp_update_strip(s.own, job / strips, job % strips * kSide, batch, step);
  }
}

}  // namespace morphstore::cuda
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
