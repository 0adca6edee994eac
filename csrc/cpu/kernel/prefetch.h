// Fetches the rows to come while the current ones compute.
#pragma once

#include "cpu/kernel/tiles.h"
#include "probe.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// Shuffled rows come from main memory, which takes nearly as long as their arithmetic. A burst of
// prefetches would stall on the miss queue, so the inner loops ask for lines as they go: about
// as many in a block's time as the next block has.
class Prefetcher {
 public:
  Prefetcher(const Pool& pool, const Probe& probe, const Split& examples)
      : pool_(&pool), probe_(&probe), examples_(&examples) {}

  // Rows before `start` are already in use.
  void seek(Index start) {
    if (position_ < start) {
      position_ = start;
      layer_ = 0;
    }
    limit_ = smaller(start + kLookahead, examples_->size);
  }

  void advance() {
    if (__builtin_expect(line_ >= end_, 0)) {
      if (position_ >= limit_) return;
      next_span();
    }
    __builtin_prefetch(line_, 0, 2);
    line_ += kCacheLine;
  }

  template <int kLines>
  void advance() {
    MORPHSTORE_UNROLL for (int i = 0; i < kLines; ++i) advance();
  }

 private:
  // Enough for the weight update, a quarter of a 128-row step, to keep memory busy throughout.
  // Processors with narrow vectors mostly have an L2 that holds no more than the next block.
  static constexpr Index kLookahead = kWide ? 48 : kBlock;

  void next_span() {
    const auto bytes = static_cast<Index>(pool_->element);
    line_ = static_cast<const char*>(pool_->data) +
            bytes * offset_of(*pool_, examples_->rows[position_], probe_->layers[layer_]);
    end_ = line_ + bytes * pool_->dim;
    if (++layer_ == probe_->layer_count) {
      layer_ = 0;
      ++position_;
    }
  }

  const Pool* pool_;
  const Probe* probe_;
  const Split* examples_;
  const char* line_ = nullptr;
  const char* end_ = nullptr;
  Index position_ = 0;
  Index layer_ = 0;
  Index limit_ = 0;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
