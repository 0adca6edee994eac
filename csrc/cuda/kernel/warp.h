// A thread's place, and small collectives. Their sums have a fixed order.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): the C names also exist on a GPU

#include "cuda/workspace.h"
#include "gpu.h"

namespace morphstore::cuda {

// For loads and stores of several values at once.
template <typename T, int kSize>
struct alignas(sizeof(T) * kSize) Packet {
  T at[kSize];
};

template <int kSize, typename T>
MORPHSTORE_DEVICE Packet<T, kSize>& packet(T* values) {
  return *reinterpret_cast<Packet<T, kSize>*>(values);
}

// 16-bit values, two to a word.
template <int kWords>
MORPHSTORE_DEVICE Packet<uint32_t, kWords>& words(uint16_t* values) {
  return *reinterpret_cast<Packet<uint32_t, kWords>*>(values);
}

MORPHSTORE_DEVICE uint16_t half_of(uint32_t word, int32_t half) {
  return static_cast<uint16_t>(half == 0 ? word : word >> 16U);
}

MORPHSTORE_DEVICE uint32_t word_of(uint16_t low, uint16_t high) {
  return uint32_t{low} | (uint32_t{high} << 16U);
}

// Masks and shifts, because a signed division takes several instructions and registers.
MORPHSTORE_DEVICE int32_t lane_index() { return thread_index() & (kLanes - 1); }
MORPHSTORE_DEVICE int32_t warp_index() { return (thread_index() >> 5) & (kWarps - 1); }

// A lane's place in an mma's operands, which gpu.h shows.
MORPHSTORE_DEVICE int32_t lane_g() { return lane_index() >> 2; }
MORPHSTORE_DEVICE int32_t lane_t() { return lane_index() & 3; }

// Calls `work(tile)` for each tile, unrolled so that sums stay in registers. A full group has no
// branches, so the compiler can start all its loads at once.
template <typename Work>
MORPHSTORE_DEVICE void for_each_tile(int32_t tiles, const Work& work) {
  if (tiles == kTiles) {
    MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles; ++tile) work(tile);
    return;
  }
  MORPHSTORE_UNROLL for (int32_t tile = 0; tile < kTiles - 1; ++tile) {
    work(tile);
    if (tile + 1 == tiles) return;
  }
}

MORPHSTORE_DEVICE float warp_sum(float x) {
  MORPHSTORE_UNROLL for (int32_t d = kLanes / 2; d > 0; d /= 2) x += warp_exchange(x, d);
  return x;
}

MORPHSTORE_DEVICE float warp_max(float x) {
  MORPHSTORE_UNROLL for (int32_t d = kLanes / 2; d > 0; d /= 2) x = fmaxf(x, warp_exchange(x, d));
  return x;
}

// Writes softmax(logits) and returns log(sum(exp(logits))). Lane i touches every 32nd value from i.
MORPHSTORE_DEVICE float warp_softmax(const float* logits, int32_t size, float* shares) {
  float top = -INFINITY;
  for (int32_t i = lane_index(); i < size; i += kLanes) top = fmaxf(top, logits[i]);
  top = warp_max(top);
  float total = 0;
  for (int32_t i = lane_index(); i < size; i += kLanes) total += expf(logits[i] - top);
  total = warp_sum(total);
  for (int32_t i = lane_index(); i < size; i += kLanes) shares[i] = expf(logits[i] - top) / total;
  return top + logf(total);
}

}  // namespace morphstore::cuda
