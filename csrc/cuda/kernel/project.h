// A warp takes one row through the first layer, reading each feature once.
//
// The mix and the first layer are both linear, so they commute. With Z[l] = W (mask * F[l]), the
// layer's output is the sum of share[l] Z[l], and a share's gradient is dh . Z[l]. That is 13 times
// the arithmetic, which tensor cores have to spare, and saves reading F again in the backward pass.
//
// The mma's A is 16 layers of the row, straight from the pool. A sum over columns allows any order
// that A and B agree on, so lane (g, t) takes the eight adjacent columns from 8t of layers g and
// g + 8, and the same columns of unit g in each tile.
#pragma once

#include "cuda/kernel/state.h"

// Offsets within a row fit 32 bits, which saves registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace morphstore::cuda {

// Chunks that a warp has asked for and not yet used. For 13 layers that keeps 53 KB in flight on a
// multiprocessor: about twice an H100's share of bandwidth (23 KB a microsecond) times its latency.
constexpr int32_t kAhead = 4;

using Features = uint32_t[2][4];  // a lane's part of a chunk: (layer g or g + 8, pair of columns)

// Up to 16 layers of the mix, or one layer of a concatenation, for one group of units.
struct Pass {
  int32_t first;
  int32_t layers;
  int32_t group;
};

// One of a lane's two layers.
struct Source {
  const char* values;  // at the lane's columns of the first chunk; null beyond the last layer
  float scale;         // everything that multiplies a stored value, but the share
  float factor;        // the same with the share
};

MORPHSTORE_DEVICE Source source_of(const State& s, const Row& row, const Pass& pass, int32_t offset,
                                   float gain) {
  if (offset >= pass.layers) return {nullptr, 0, 0};
  const int32_t l = pass.first + offset;
  const int64_t layer = s.probe.layers[l];
  float scale = gain;
  const float* stored = s.pool.scales;
  if (stored != nullptr) scale *= stored[int64_t{row.in_pool} * s.pool.layers + layer];
  if (s.probe.layer_scales != nullptr) scale *= s.probe.layer_scales[l];
  const int64_t start = offset_of(s.pool, row.in_pool, layer) + lane_index() % 4 * 8;
  return {static_cast<const char*>(s.pool.data) + start * static_cast<int32_t>(s.pool.element),
          scale, s.probe.concat ? scale : scale * s.own.shares[l]};
}

// Eight int8 values fill only the first two words. They stay so until they are used, since
// converting them would wait for the load.
MORPHSTORE_DEVICE void fetch(const Source (&sources)[2], bool bytes, int32_t chunk, Features& raw) {
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (sources[i].values == nullptr) continue;
    if (bytes) {
      load_half_once(sources[i].values + chunk * kChunk, raw[i]);
    } else {
      load_once(sources[i].values + 2 * chunk * kChunk, raw[i]);
    }
  }
}

// The two int8 values in a word's low half, as float16, which holds them exactly.
MORPHSTORE_DEVICE uint32_t widened(uint32_t word) {
  const uint32_t low = to_f16(static_cast<float>(static_cast<int8_t>(word)));
  const uint32_t high = to_f16(static_cast<float>(static_cast<int8_t>(word >> 8U)));
  return low | (high << 16U);
}

// Bit c of `kept` says whether column c of the chunk survives dropout.
MORPHSTORE_DEVICE void apply_mask(const Features& raw, bool bytes, uint32_t kept,
                                  Features& masked) {
  kept >>= static_cast<uint32_t>(lane_index() % 4 * 8);
  MORPHSTORE_UNROLL for (uint32_t pair = 0; pair < 4; ++pair, kept >>= 2U) {
    const uint32_t mask = ((kept & 1U) | ((kept & 2U) << 15U)) * 0xFFFFU;
    MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
      masked[i][pair] =
          (bytes ? widened(raw[i][pair / 2] >> (pair % 2 * 16)) : raw[i][pair]) & mask;
    }
  }
}

// Sums a chunk over its layers, and returns column 8t + g. In each of three exchanges a lane hands
// over half of its columns, and receives its partner's part of the other half.
MORPHSTORE_DEVICE float warp_mix(const Features& features, const Source (&sources)[2]) {
  float x[8];
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 8; ++i) {
    x[i] = sources[0].factor * from_f16(half_of(features[0][i / 2], i % 2)) +
           sources[1].factor * from_f16(half_of(features[1][i / 2], i % 2));
  }
  MORPHSTORE_UNROLL for (int32_t half = 4; half > 0; half /= 2) {
    const bool upper = lane_index() / (4 * half) % 2 == 1;
    MORPHSTORE_UNROLL for (int32_t i = 0; i < half; ++i) {
      x[i] = (upper ? x[i + half] : x[i]) + warp_exchange(upper ? x[i] : x[i + half], 4 * half);
    }
  }
  return x[0];
}

// `w` is the lane's part of the chunk's first tile.
MORPHSTORE_DEVICE void warp_multiply(const Features& f, uint16_t* w, float (&z)[kTiles][4]) {
  MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles; ++tile) {
    const Packet<uint32_t, 4> b = words<4>(w + tile * kTileUnits * kChunk);
    warp_mma_f16(z[tile], {f[0][0], f[1][0], f[0][1], f[1][1]}, {b.at[0], b.at[1]});
    warp_mma_f16(z[tile], {f[0][2], f[1][2], f[0][3], f[1][3]}, {b.at[2], b.at[3]});
  }
}

// Z[l] of the warp's row.
MORPHSTORE_DEVICE float* projected(const State& s, int32_t layer) {
  const int64_t line = int64_t{warp_index()} * s.probe.layer_count + layer;
  return s.own.projected + line * s.own.groups * kGroupUnits;
}

// Writes part of Z. In training, the first group also keeps the mixed input for the update.
// `kBytes` says whether the pool is int8.
template <bool kBytes>
MORPHSTORE_DEVICE void warp_pass(const State& s, const Row& row, const Pass& pass) {
  const int32_t g = lane_index() / 4;
  const int32_t t = lane_index() % 4;
  const Dropout dropout(s.probe, Stream::kInputDropout, row);
  const Source sources[2] = {source_of(s, row, pass, g, dropout.gain()),
                             source_of(s, row, pass, g + 8, dropout.gain())};
  const int32_t chunks = s.own.chunks;
  Features ahead[kAhead] = {};
  MORPHSTORE_UNROLL for (int32_t i = 0; i < kAhead; ++i) {
    if (i < chunks) fetch(sources, kBytes, i, ahead[i]);
  }

  const int32_t part = s.probe.concat ? pass.first : 0;
  const int32_t input = part * s.pool.dim + lane_index();
  const int32_t column = part * chunks * kChunk;
  uint16_t* w = s.own.w + packed_index(s.own, pass.group * kGroupUnits + g, column + 8 * t);
  uint16_t* x = s.own.x + (int64_t{row.in_batch} * s.own.width + column + 8 * t + g);
  float* partial = s.own.partial + (warp_index() * chunks * kChunk + lane_index());
  const bool keeps_input = row.training && pass.group == 0;
  const bool continues = !s.probe.concat && pass.first > 0;
  const bool completes = s.probe.concat || pass.first + pass.layers == s.probe.layer_count;

  float z[kTiles][4] = {};
  for (int32_t start = 0; start < chunks; start += kAhead) {
    MORPHSTORE_UNROLL for (int32_t i = 0; i < kAhead; ++i) {
      const int32_t chunk = start + i;
      if (chunk >= chunks) break;
      const int32_t at = chunk * kChunk;
      Features features;
      apply_mask(ahead[i], kBytes, warp_ballot(dropout.keeps(input + at)), features);
      if (chunk + kAhead < chunks) fetch(sources, kBytes, chunk + kAhead, ahead[i]);
      warp_multiply(features, w + int64_t{at} * kGroupUnits, z);
      if (!keeps_input) continue;
      const float mixed = warp_mix(features, sources) + (continues ? partial[at] : 0.0F);
      if (completes) {
        x[at] = to_bf16(mixed);
      } else {
        partial[at] = mixed;
      }
    }
  }

  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (sources[i].values == nullptr) continue;
    float* out = projected(s, pass.first + g + 8 * i) + (pass.group * kGroupUnits + 2 * t);
    const float scale = sources[i].scale;
    MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles; ++tile) {
      packet<2>(out + tile * kTileUnits) = {{scale * z[tile][2 * i], scale * z[tile][2 * i + 1]}};
    }
  }
}

MORPHSTORE_DEVICE void warp_project(const State& s, const Row& row) {
  warp_sync();  // other lanes may still read the last row's Z
  const int32_t most = s.probe.concat ? 1 : kSide;
  for (int32_t first = 0; first < s.probe.layer_count; first += most) {
    const int32_t left = s.probe.layer_count - first;
    for (int32_t group = 0; group < s.own.groups; ++group) {
      const Pass pass{first, left < most ? left : most, group};
      if (s.pool.element == Element::kInt8) {
        warp_pass<true>(s, row, pass);
      } else {
        warp_pass<false>(s, row, pass);
      }
    }
  }
  warp_sync();
}

}  // namespace morphstore::cuda
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
