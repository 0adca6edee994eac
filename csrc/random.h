// The counter-based generator that every backend shares. morphstore/rng.py is its twin.
//
// A draw is a pure function of a key and a counter, and is itself a key. So any thread can compute
// any draw, in any order.
#pragma once

#include <cstdint>

#include "probe.h"

namespace morphstore {

enum class Stream : uint8_t { kWeights, kOrder, kInputDropout, kHiddenDropout };

// 32 random bits per lane of `counter`, which may be a scalar or a vector. It is a Weyl sequence
// passed through a two-round xorshift-multiply permutation (the "lowbias32" constants).
template <typename Word>
MORPHSTORE_SHARED Word draw(uint32_t key, Word counter) {
  Word x = (counter + 1U) * 0x9E3779B9U + key;
  x = (x ^ (x >> 16U)) * 0x7FEB352DU;
  x = (x ^ (x >> 15U)) * 0x846CA68BU;
  return x ^ (x >> 16U);
}

MORPHSTORE_SHARED uint32_t stream_key(uint32_t seed, Stream stream) {
  return draw(draw(0U, seed), static_cast<uint32_t>(stream));
}

// Uniform in [-1, 1), exactly representable in float32.
MORPHSTORE_SHARED float signed_unit(uint32_t bits) {
  return static_cast<float>(bits >> 8U) * 0x1p-23F - 1.0F;
}

// The least positive n for which 4^n is at least `size`.
MORPHSTORE_SHARED uint32_t half_bits(uint32_t size) {
  uint32_t half = 1;
  while ((uint64_t{1} << (2 * half)) < size) ++half;
  return half;
}

// Where a random permutation of [0, 4^half) sends `index`.
MORPHSTORE_SHARED uint32_t feistel(uint32_t key, uint32_t index, uint32_t half) {
  constexpr uint32_t kRounds = 6;  // two more than wide halves need, as ours can be a bit or two
  const uint32_t mask = (1U << half) - 1;
  for (uint32_t round = 0; round < kRounds; ++round) {
    const uint32_t low = index & mask;
    index = (low << half) | (((index >> half) ^ draw(draw(key, round), low)) & mask);
  }
  return index;
}

// The same for [0, size): the Feistel network is applied until the value falls in range. No table
// is needed.
MORPHSTORE_SHARED uint32_t permuted(uint32_t key, uint32_t index, uint32_t size) {
  const uint32_t half = half_bits(size);
  do {
    index = feistel(key, index, half);
  } while (index >= size);
  return index;
}

// Dropout uses 16 bits per value: value i takes the low (even i) or high half of draw i / 2 under
// its row's key, and is kept if that is at least the threshold.
MORPHSTORE_SHARED uint32_t dropout_key(uint32_t seed, Stream stream, uint32_t step,
                                       uint32_t row_in_batch) {
  return draw(draw(stream_key(seed, stream), step), row_in_batch);
}

MORPHSTORE_SHARED uint32_t dropout_threshold(float rate) {
  return static_cast<uint32_t>(rate * 65536.0F);
}

}  // namespace morphstore
