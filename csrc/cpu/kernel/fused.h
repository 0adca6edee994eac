// The fused kernel: a block of rows goes through every stage before the next block is read.
#pragma once

#include "cpu/kernel.h"
#include "cpu/kernel/first_layer.h"
#include "cpu/kernel/head.h"
#include "cpu/kernel/mix.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

template <typename Stored>
class Fused final : public Kernel {
 public:
  Fused(const Pool& pool, const Probe& probe)
      : pool_(pool),
        probe_(probe),
        at_(layout_of(pool, probe)),
        mix_(pool, probe),
        first_(mix_.parts() * mix_.padded_dim(), at_.units,
               smaller(probe.batch_size, probe.train.size)),
        head_(probe, at_.units, first_.stride()) {}

  void set_weights(const float* weights) override {
    for_each_run([&](Index flat, const Parameters& own, Index index, Index size) {
      std::memcpy(own.values.at(index), weights + flat, sizeof(float) * size);
    });
    mix_.refresh();
    first_.refresh();
  }

  void get_weights(float* weights) const override { copy_out(&Parameters::values, weights); }
  void get_moments(float* moments) const override { copy_out(&Parameters::first, moments); }

  void step(const Split& examples, int32_t start) override {
    const Index batch = smaller(probe_.batch_size, examples.size - start);
    for (Index row = 0; row < batch; row += kBlock) {
      const Index count = smaller(kBlock, batch - row);
      mix_.dropout().enable(steps_, row);
      head_.dropout().enable(steps_, row);
      mix_.select(examples.rows + start + row, count);
      const Prefetcher next = forward<true>(row, {pool_, probe_, examples, start + row + count});
      head_.forward();
      head_.backward(examples.labels + start + row, count, batch);
      first_.set_gradient(row, head_.dh());
      if (mix_.learns()) backward(next);
    }
    const double number = ++steps_;
    const AdamStep step = adam_step(probe_.lr, pow(kBeta1, number), pow(kBeta2, number));
    update(batch, step);
    head_.update(step);
    mix_.update(step);
  }

  void predict(const Split& examples, float* logits) override {
    mix_.dropout().disable();
    head_.dropout().disable();
    for (Index start = 0; start < examples.size; start += kBlock) {
      const Index count = smaller(kBlock, examples.size - start);
      mix_.select(examples.rows + start, count);
      forward<false>(0, {pool_, probe_, examples, start + count});
      head_.forward();
      for (Index r = 0; r < count; ++r, logits += probe_.classes) {
        std::memcpy(logits, head_.logits(r), sizeof(float) * probe_.classes);
      }
    }
  }

 private:
  // These three are flattened, and take the prefetcher by value, to keep it in registers.
  template <bool kTraining>
  [[gnu::flatten, gnu::noinline]] Prefetcher forward(Index first_row, Prefetcher next) {
    for (Index row = 0; row < kBlock; row += kMixRows) {
      Index chunk = 0;
      for (Index part = 0; part < mix_.parts(); ++part) {
        for (Index column = 0; column < mix_.padded_dim(); column += kChunk, ++chunk) {
          alignas(kCacheLine) float x[kMixRows * kChunk];
          mix_.template forward<kTraining>(row, part, column, x, next);
          MORPHSTORE_UNROLL for (Index r = 0; r < kMixRows; r += kDepth) {
            first_.set_input<kTraining>(first_row, row + r, chunk, x + r * kChunk);
          }
        }
      }
    }
    first_.forward(first_row, head_.h(), next);
    return next;
  }

  [[gnu::flatten, gnu::noinline]] void backward(Prefetcher next) {
    for (Index column = 0; column < mix_.padded_dim(); column += kChunk) {
      for (Index row = 0; row < kBlock; row += kTileSide) {
        Vec dx[kTileSide][kChunkVecs] = {};
        first_.backward(row, column / kChunk, dx, next);
        mix_.backward(row, column, dx, next);
      }
    }
  }

  [[gnu::flatten, gnu::noinline]] void update(Index batch, AdamStep step) {
    first_.update(batch, step);
  }

  void copy_out(Buffer<float> Parameters::* field, float* out) const {
    for_each_run([&](Index flat, const Parameters& own, Index index, Index size) {
      std::memcpy(out + flat, (own.*field).at(index), sizeof(float) * size);
    });
  }

  // Calls visit(flat index, parameters, their index, size) for each run of weights that is
  // contiguous both in `Layout` and here.
  template <typename Visit>
  void for_each_run(const Visit& visit) const {
    visit(0, mix_.logits(), 0, probe_.layer_count);
    for (Index unit = 0; unit < at_.units; ++unit) {
      Index chunk = 0;
      for (Index part = 0; part < mix_.parts(); ++part) {
        for (Index column = 0; column < pool_.dim; column += kChunk, ++chunk) {
          visit(at_.w1 + unit * at_.inputs + part * pool_.dim + column, first_.weights(),
                first_.offset(unit, chunk), smaller(kChunk, pool_.dim - column));
        }
      }
    }
    visit(at_.b1, head_.b1(), 0, at_.units);
    if (probe_.hidden == 0) return;
    for (Index c = 0; c < probe_.classes; ++c) {
      visit(at_.w2 + c * at_.units, head_.w2(), c * head_.width(), at_.units);
    }
    visit(at_.b2, head_.b2(), 0, probe_.classes);
  }

  const Pool& pool_;
  const Probe& probe_;
  Layout at_;
  Mix<Stored> mix_;
  FirstLayer first_;
  Head head_;
  uint32_t steps_ = 0;
};

inline Kernel* new_kernel(const Pool& pool, const Probe& probe) {
  if (pool.element == Element::kInt8) return new Fused<int8_t>(pool, probe);
  if (pool.element == Element::kFloat16) return new Fused<uint16_t>(pool, probe);
  return new Fused<float>(pool, probe);
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
