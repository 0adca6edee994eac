// Dropout masks for a block of rows.
#pragma once

#include "cpu/kernel/tiles.h"
#include "random.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class Dropout {
 public:
  Dropout(const Probe& probe, Stream stream, Index width)
      : probe_(probe),
        stream_(stream),
        // A padded row reads up to a chunk past its width.
        stride_(round_up(width + kChunk, 2 * kLanes)),
        draws_(kBlock * stride_) {}

  // Draws the masks of the block that starts at `first_row` of the batch.
  void enable(uint32_t step, Index first_row) {
    threshold_ = dropout_threshold(probe_.dropout);
    gain_ = 1.0F / (1.0F - probe_.dropout);
    if (threshold_ == 0) return;
    Bits lanes{};
    for (uint32_t lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
    uint32_t keys[kBlock];
    for (Index row = 0; row < kBlock; ++row) {
      keys[row] = dropout_key(probe_.seed, stream_, step, static_cast<uint32_t>(first_row + row));
    }
    for (Index row = 0; row < kBlock; ++row) {
      const uint32_t key = keys[row];
      uint16_t* out = draws_.at(row * stride_);
      const uint16_t* end = out + stride_;
      for (Bits counter = lanes; out < end; out += 2 * kLanes, counter += uint32_t{kLanes}) {
        const Bits bits = draw(key, counter);
        std::memcpy(out, &bits, sizeof bits);
      }
    }
  }

  void disable() {
    threshold_ = 0;
    gain_ = 1.0F;
  }

  // Zeroes the dropped lanes. Callers fold `gain` into a factor that they apply anyway.
  [[nodiscard]] Vec mask(Vec x, Index row, Index column) const {
    return widen(draws_.at(row * stride_ + column)) >= threshold_ ? x : Vec{};
  }

  [[nodiscard]] float gain() const { return gain_; }

 private:
  const Probe& probe_;
  Stream stream_;
  Index stride_;
  Buffer<uint16_t> draws_;
  uint32_t threshold_ = 0;
  float gain_ = 1.0F;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
