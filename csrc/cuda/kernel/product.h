// A warp multiplies 16 lines of the pool by a group of units' weights, reading each feature once.
// A line is one layer of one row. layers.h and rows.h say which lines go together.
//
// The lines are the mma's A, straight from the pool. A sum over columns allows any order that A and
// B agree on, so lane (g, t) takes the eight adjacent columns from 8t of lines g and g + 8, and the
// same columns of unit g in each tile.
#pragma once

#include "cuda/kernel/state.h"

// Offsets within a row fit 32 bits, which saves registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace morphstore::cuda {

// Chunks that a warp has asked for and not yet used. For 13 layers or 16 rows, that keeps 50 KB in
// flight on a multiprocessor: twice an H100's share of bandwidth (23 KB a microsecond) times its
// latency. Each chunk takes eight registers.
constexpr int32_t kLayersAhead = 4;
constexpr int32_t kRowsAhead = 3;

using Features = uint32_t[2][4];  // a lane's part of a chunk: (line g or g + 8, pair of columns)
using Sums = float[kTiles][4];    // of the product: (tile, line and unit 2t or 2t + 1)

// One of a lane's two lines.
struct Line {
  const char* values;  // at the lane's columns of the first chunk; null if there is no such line
  float scale;         // everything that multiplies a stored value, but a layer's share
};

// The probe's layer `l` of one of a batch's rows, from chunk `first` on.
MORPHSTORE_DEVICE Line line_of(const State& s, const Batch& batch, int32_t row, int32_t l,
                               int32_t first) {
  const int64_t in_pool = batch.split.rows[example_of(s, batch, row)];
  const int64_t layer = s.probe.layers[l];
  float scale = dropout_gain(s.probe, batch);
  const float* stored = s.pool.scales;
  if (stored != nullptr) scale *= stored[in_pool * s.pool.layers + layer];
  if (s.probe.layer_scales != nullptr) scale *= s.probe.layer_scales[l];
  const int64_t start = offset_of(s.pool, in_pool, layer) + (first * kChunk + 8 * lane_t());
  return {static_cast<const char*>(s.pool.data) + start * static_cast<int32_t>(s.pool.element),
          scale};
}

// Eight int8 values fill only the first two words. They stay so until they are used, since
// converting them would wait for the load.
MORPHSTORE_DEVICE void fetch(const Line (&lines)[2], bool bytes, int32_t chunk, Features& raw) {
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (lines[i].values == nullptr) continue;
    if (bytes) {
      load_half_once(lines[i].values + chunk * kChunk, raw[i]);
    } else {
      load_once(lines[i].values + 2 * chunk * kChunk, raw[i]);
    }
  }
}

// The two int8 values in a word's low half, as float16, which holds them exactly.
MORPHSTORE_DEVICE uint32_t widened(uint32_t word) {
  return word_of(to_f16(static_cast<float>(static_cast<int8_t>(word))),
                 to_f16(static_cast<float>(static_cast<int8_t>(word >> 8U))));
}

MORPHSTORE_DEVICE void unpack(const Features& raw, bool bytes, Features& features) {
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    MORPHSTORE_UNROLL for (uint32_t pair = 0; pair < 4; ++pair) {
      features[i][pair] = bytes ? widened(raw[i][pair / 2] >> (pair % 2 * 16)) : raw[i][pair];
    }
  }
}

// The lane's column `c` of a line, as it is stored.
MORPHSTORE_DEVICE float feature(const Features& features, int32_t line, int32_t c) {
  return from_f16(half_of(features[line][c / 2], c % 2));
}

// `w` is the lane's part of the chunk's first tile.
MORPHSTORE_DEVICE void warp_multiply(const Features& f, uint16_t* w, int32_t tiles, Sums& z) {
  for_each_tile(tiles, [&](int32_t tile) {
    const Packet<uint32_t, 4> b = words<4>(w + tile * kTileUnits * kChunk);
    warp_mma_f16(z[tile], {f[0][0], f[1][0], f[0][1], f[1][1]}, {b.at[0], b.at[1]});
    warp_mma_f16(z[tile], {f[0][2], f[1][2], f[0][3], f[1][3]}, {b.at[2], b.at[3]});
  });
}

// The part of the first layer's matrix that the lines meet.
struct Panel {
  int32_t group;
  int32_t column;
  int32_t chunks;
};

// Adds the product to `z`. For the chunk that starts `at` columns into the panel, `drop(at, f)`
// applies dropout to the features, and `use(at, f)` gets them last. `kBytes` means an int8 pool.
template <int32_t kAhead, bool kBytes, typename Drop, typename Use>
MORPHSTORE_DEVICE void warp_product_of(const Workspace& own, const Line (&lines)[2], Panel panel,
                                       Sums& z, const Drop& drop, const Use& use) {
  Features ahead[kAhead] = {};
  MORPHSTORE_UNROLL for (int32_t i = 0; i < kAhead; ++i) {
    if (i < panel.chunks) fetch(lines, kBytes, i, ahead[i]);
  }
  const int32_t tiles = own.tiles;
  uint16_t* w = own.w + packed_index(own, panel.group, lane_g(), panel.column + 8 * lane_t());
  for (int32_t start = 0; start < panel.chunks; start += kAhead) {
    MORPHSTORE_UNROLL for (int32_t i = 0; i < kAhead; ++i) {
      const int32_t chunk = start + i;
      if (chunk >= panel.chunks) break;
      Features features;
      unpack(ahead[i], kBytes, features);
      drop(chunk * kChunk, features);
      if (chunk + kAhead < panel.chunks) fetch(lines, kBytes, chunk + kAhead, ahead[i]);
      warp_multiply(features, w, tiles, z);
      w += tiles * kTileUnits * kChunk;
      use(chunk * kChunk, features);
    }
  }
}

template <int32_t kAhead, typename Drop, typename Use>
MORPHSTORE_DEVICE void warp_product(const State& s, const Line (&lines)[2], Panel panel, Sums& z,
                                    const Drop& drop, const Use& use) {
  if (s.pool.element == Element::kInt8) {
    warp_product_of<kAhead, true>(s.own, lines, panel, z, drop, use);
  } else {
    warp_product_of<kAhead, false>(s.own, lines, panel, z, drop, use);
  }
}

// Puts the lane's sums for one of its lines, times `scale`, into a group of `term`, or adds them.
MORPHSTORE_DEVICE void store_sums(const Workspace& own, const Sums& z, int32_t line, float scale,
                                  float* term, int32_t group, bool adds) {
  const int32_t tiles = own.tiles;
  float* out = term + (group * tiles * kTileUnits + 2 * lane_t());
  MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles; ++tile) {
    if (tile >= tiles) break;
    Packet<float, 2> sums = {};
    if (adds) sums = packet<2>(out + tile * kTileUnits);
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) sums.at[i] += scale * z[tile][2 * line + i];
    packet<2>(out + tile * kTileUnits) = sums;
  }
}

}  // namespace morphstore::cuda
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
