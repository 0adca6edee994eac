// The first layer of a probe that mixes: a warp takes one row, with 16 of its layers in each mma.
//
// The mix and the first layer are both linear, so they commute. With Z[l] = W (mask * F[l]), the
// layer's output is the sum of share[l] Z[l], and a share's gradient is dh . Z[l]. That is 13 times
// the arithmetic, which tensor cores have to spare, and saves reading F again in the backward pass.
#pragma once

#include "cuda/kernel/product.h"

// Offsets within a row fit 32 bits, which saves registers.
// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result)
namespace morphstore::cuda {

// Sums a chunk over its layers, and returns column 8t + g. In each of three exchanges a lane hands
// over half of its columns, and receives its partner's part of the other half.
MORPHSTORE_DEVICE float warp_mix(const Features& features, const float (&factors)[2]) {
  float x[8];
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 8; ++i) {
    x[i] = factors[0] * feature(features, 0, i) + factors[1] * feature(features, 1, i);
  }
  MORPHSTORE_UNROLL for (int32_t half = 4; half > 0; half /= 2) {
    const bool upper = (lane_index() & (4 * half)) != 0;
    MORPHSTORE_UNROLL for (int32_t i = 0; i < half; ++i) {
      x[i] = (upper ? x[i + half] : x[i]) + warp_exchange(upper ? x[i] : x[i + half], 4 * half);
    }
  }
  return x[0];
}

// Writes a group of Z for the layers from `first`. In training, the first group also keeps the
// mixed input for the update.
MORPHSTORE_DEVICE void warp_layers_pass(const State& s, const Batch& batch, int32_t row,
                                        int32_t first, int32_t group) {
  Line lines[2] = {};
  float factors[2] = {};
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    const int32_t l = first + lane_g() + 8 * i;
    if (l >= s.probe.layer_count) continue;
    lines[i] = line_of(s, batch, row, l, 0);
    factors[i] = lines[i].scale * s.own.shares[l];
  }

  const Dropout dropout(s.probe, Stream::kInputDropout, batch, row);
  const auto drop = [&](int32_t at, Features& features) {
    if (!batch.training) return;
    uint32_t kept = warp_ballot(dropout.keeps(at + lane_index()));
    kept >>= static_cast<uint32_t>(8 * lane_t());
    MORPHSTORE_UNROLL for (int32_t pair = 0; pair < 4; ++pair, kept >>= 2U) {
      const uint32_t mask = ((kept & 1U) | ((kept & 2U) << 15U)) * 0xFFFFU;
      features[0][pair] &= mask;
      features[1][pair] &= mask;
    }
  };

  uint16_t* x = s.own.x + (int64_t{row} * s.own.width + 8 * lane_t() + lane_g());
  const bool completes = first + kSide >= s.probe.layer_count;
  const auto keep_input = [&](int32_t at, const Features& features) {
    if (!batch.training || group > 0) return;
    const auto partial = [&]() -> float& {
      return s.own.partial[warp_index() * s.own.width + at + lane_index()];
    };
    const float mixed = warp_mix(features, factors) + (first > 0 ? partial() : 0.0F);
    if (completes) {
      x[at] = to_bf16(mixed);
    } else {
      partial() = mixed;
    }
  };

  Sums z = {};
  warp_product<kLayersAhead>(s, lines, {group, 0, s.own.chunks}, z, drop, keep_input);
  MORPHSTORE_UNROLL for (int32_t i = 0; i < 2; ++i) {
    if (lines[i].values == nullptr) continue;
    float* term = term_of(s.own, warp_index(), first + lane_g() + 8 * i);
    store_sums(s.own, z, i, lines[i].scale, term, group, false);
  }
}

// Each Z[l] is a term in the warp's own slot.
MORPHSTORE_DEVICE void warp_project_layers(const State& s, const Batch& batch, int32_t row) {
  for (int32_t first = 0; first < s.probe.layer_count; first += kSide) {
    for (int32_t group = 0; group < s.own.groups; ++group)
      warp_layers_pass(s, batch, row, first, group);
  }
}

}  // namespace morphstore::cuda
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
