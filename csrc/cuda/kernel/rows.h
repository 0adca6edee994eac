// The first layer of a probe on one layer, or on concatenated ones: 16 rows fill each mma.
//
// A batch of 128 rows would give only eight warps any work. So kSlices warps share the same rows,
// and each sums a slice of every layer's columns into its own term of Z.
#pragma once

#include "cuda/kernel/product.h"

// Offsets within a row fit 32 bits, which saves registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace morphstore::cuda {

MORPHSTORE_DEVICE int32_t slice_index() { return warp_index() % kSlices; }

// Eight adjacent inputs of one of the lane's rows.
MORPHSTORE_DEVICE Packet<uint32_t, 4> in_bf16(const Features& features, int32_t line, float scale) {
  Packet<uint32_t, 4> x{};
  MORPHSTORE_UNROLL for (int32_t pair = 0; pair < 4; ++pair) {
    x.at[pair] = word_of(to_bf16(scale * feature(features, line, 2 * pair)),
                         to_bf16(scale * feature(features, line, 2 * pair + 1)));
  }
  return x;
}

// Adds layer `l` to a group of Z, for the batch's rows from `first`. In training, the first group
// also keeps the input for the update.
MORPHSTORE_DEVICE void warp_rows_pass(const State& s, const Batch& batch, int32_t first, int32_t l,
                                      int32_t group) {
  const int32_t begin = s.own.chunks * slice_index() / kSlices;
  const int32_t end = s.own.chunks * (slice_index() + 1) / kSlices;
  const Panel panel{group, (l * s.own.chunks + begin) * kChunk, end - begin};
  const int32_t upper = first + lane_g();
  Line lines[2] = {};
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (upper + 8 * i < batch.cursor.size) lines[i] = line_of(s, batch, upper + 8 * i, l, begin);
  }

  const int32_t input = l * s.pool.dim + begin * kChunk + 8 * lane_t();
  const Dropout dropouts[2] = {{s.probe, Stream::kInputDropout, batch, upper},
                               {s.probe, Stream::kInputDropout, batch, upper + 8}};
  const auto drop = [&](int32_t at, Features& features) {
    if (!batch.training) return;
    dropouts[0].apply(input + at, features[0]);
    dropouts[1].apply(input + at, features[1]);
  };

  const auto keep_input = [&](int32_t at, const Features& features) {
    if (!batch.training || group > 0) return;
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
      if (lines[i].values == nullptr) continue;
      uint16_t* x = s.own.x + int64_t{upper + 8 * i} * s.own.width;
      words<4>(x + (panel.column + at + 8 * lane_t())) = in_bf16(features, i, lines[i].scale);
    }
  };

  Sums z = {};
  warp_product<kRowsAhead>(s, lines, panel, z, drop, keep_input);
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (lines[i].values == nullptr) continue;
    float* term = term_of(s.own, (upper + 8 * i) % kRoundRows, slice_index());
    store_sums(s.own, z, i, lines[i].scale, term, group, l > 0);
  }
}

// The warp's part of Z for the round that starts at the batch's row `round`. Each row has a slot.
MORPHSTORE_DEVICE void warp_project_rows(const State& s, const Batch& batch, int32_t round) {
  const int32_t first = round + warp_index() / kSlices * kSide;
  if (first >= batch.cursor.size) return;
  for (int32_t l = 0; l < s.probe.layer_count; ++l) {
    for (int32_t group = 0; group < s.own.groups; ++group) {
      warp_rows_pass(s, batch, first, l, group);
    }
  }
}

}  // namespace morphstore::cuda
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
