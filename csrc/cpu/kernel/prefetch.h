// Fetches the next block of rows while the current one computes.
#pragma once

#include "cpu/kernel/tiles.h"
#include "probe.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// Shuffled rows come from main memory, which takes nearly as long as their arithmetic. A burst of
// prefetches would stall on the miss queue, so the inner loops ask for lines as they go: about as
// many in a block's time as the next block has. Rows from further ahead leave L2 before their use.
class Prefetcher {
 public:
  // For the block of `examples` that begins at `start`, if there is one.
  Prefetcher(const Pool& pool, const Probe& probe, const Split& examples, Index start)
      : pool_(&pool),
        probe_(&probe),
        row_(examples.rows + start),
        last_(examples.rows + smaller(start + kBlock, examples.size)) {
    if (pool.scales == nullptr) return;
    for (const int32_t* row = row_; row < last_; ++row) {
      const float* scales = pool.scales + Index{*row} * pool.layers;
      __builtin_prefetch(scales + probe.layers[0]);
      __builtin_prefetch(scales + probe.layers[probe.layer_count - 1]);
    }
  }

  template <Index kLines>
  void advance() {
    if constexpr (kLines == 0) return;
    if (__builtin_expect(line_ >= end_, 0)) {
      if (row_ >= last_) return;
      next_span();
    }
    MORPHSTORE_UNROLL for (Index i = 0; i < kLines * kCacheLine; i += kCacheLine) {
      __builtin_prefetch(line_ + i, 0, kLocality);
    }
    line_ += kLines * kCacheLine;
  }

 private:
  // AMD drops more of the requests for L2 than of those for L1, and the build with bfloat16 vectors
  // is nearly always on AMD. On Intel, a request for L1 holds one of its few fill buffers.
  static constexpr int kLocality = kDepth == 2 && !kAmx ? 3 : 2;

  // Layers that lie end to end are one span, since the end of each costs a mispredicted branch.
  void next_span() {
    const auto bytes = static_cast<Index>(pool_->element);
    const int32_t* layers = probe_->layers + layer_;
    Index count = 1;
    while (layer_ + count < probe_->layer_count &&
           (layers[count] - layers[0]) * pool_->layer_stride == count * pool_->dim) {
      ++count;
    }
    line_ = static_cast<const char*>(pool_->data) + bytes * offset_of(*pool_, *row_, layers[0]);
    end_ = line_ + bytes * count * pool_->dim;
    layer_ += count;
    if (layer_ == probe_->layer_count) {
      layer_ = 0;
      ++row_;
    }
  }

  const Pool* pool_;
  const Probe* probe_;
  const int32_t* row_;
  const int32_t* last_;
  const char* line_ = nullptr;
  const char* end_ = nullptr;
  Index layer_ = 0;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
