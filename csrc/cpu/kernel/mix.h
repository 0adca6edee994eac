// The probe's input: a block of rows from the pool, mixed or concatenated, after dropout.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/dropout.h"
#include "cpu/kernel/prefetch.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// `Stored` is the pool's element: float, int8_t, or uint16_t for float16.
template <typename Stored>
class Mix {
 public:
  Mix(const Pool& pool, const Probe& probe)
      : pool_(pool),
        probe_(probe),
        layers_(probe.layer_count),
        padded_dim_(round_up(pool.dim, kChunk)),
        logits_(layers_),
        shares_(layers_),
        share_gradients_(layers_ * kLanes),
        sources_(layers_ * kBlock),
        scales_(layers_ * kBlock),
        factors_(layers_ * kBlock),
        padded_(padded_dim_ == pool.dim ? 0 : layers_ * kBlock * padded_dim_),
        dropout_(probe, Stream::kInputDropout, layout_of(pool, probe).inputs) {}

  // The input is one part, or one for each concatenated layer. Each is padded to whole chunks.
  [[nodiscard]] Index parts() const { return probe_.concat ? layers_ : 1; }
  [[nodiscard]] Index padded_dim() const { return padded_dim_; }
  [[nodiscard]] bool learns() const { return !probe_.concat && layers_ > 1; }
  [[nodiscard]] const Parameters& logits() const { return logits_; }
  Dropout& dropout() { return dropout_; }

  void refresh() { softmax(logits_.values.at(), probe_.layer_count, shares_.at()); }

  // Makes `count` rows the current block. A short block repeats its last row.
  void select(const int32_t* rows, Index count) {
    Index block[kBlock];
    for (Index r = 0; r < kBlock; ++r) block[r] = rows[smaller(r, count - 1)];
    for (Index l = 0; l < layers_; ++l) {
      const Index layer = probe_.layers[l];
      const float standard = probe_.layer_scales != nullptr ? probe_.layer_scales[l] : 1.0F;
      const float share = probe_.concat ? 1.0F : shares_[l];
      for (Index r = 0, slot = l * kBlock; r < kBlock; ++r, ++slot) {
        sources_[slot] = static_cast<const Stored*>(pool_.data) + offset_of(pool_, block[r], layer);
        const float own =
            pool_.scales != nullptr ? pool_.scales[block[r] * pool_.layers + layer] : 1.0F;
        scales_[slot] = dropout_.gain() * own * standard;
        factors_[slot] = scales_[slot] * share;
      }
    }
    if (padded_dim_ == pool_.dim) return;
    for (Index slot = 0; slot < layers_ * kBlock; ++slot) {
      std::memcpy(padded_.at(slot * padded_dim_), sources_[slot], sizeof(Stored) * pool_.dim);
      sources_[slot] = padded_.at(slot * padded_dim_);
    }
  }

  // Writes one chunk of kMixRows rows to `out`, as (row, column).
  template <bool kTraining>
  void forward(Index row, Index part, Index column, float* out, Prefetcher& next) const {
    Vec x[kMixRows][kChunkVecs] = {};
    const Index end = probe_.concat ? part + 1 : layers_;
    for (Index l = part; l < end; ++l) {
      next.advance<kForwardLines + (kTraining ? 0 : kMixRows)>();
      MORPHSTORE_UNROLL for (Index r = 0; r < kMixRows; ++r) {
        const Stored* source = sources_[l * kBlock + row + r] + column;
        MORPHSTORE_UNROLL for (Index i = 0; i < kChunk; i += kPerLine) {
          __builtin_prefetch(source + kAhead + i);
        }
        const Vec factor = broadcast(factors_.at(l * kBlock + row + r));
        MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
          x[r][v] += factor * load(source + v * kLanes);
        }
      }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kMixRows; ++r) {
      MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
        const Index input = part * pool_.dim + column + v * kLanes;
        store(out + r * kChunk + v * kLanes, dropout_.mask(x[r][v], row + r, input));
      }
    }
  }

  // Takes the gradient of one chunk of kTileSide rows, while it is still in registers.
  void backward(Index row, Index column, Vec (&dx)[kTileSide][kChunkVecs], Prefetcher& next) {
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
      MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
        dx[r][v] = dropout_.mask(dx[r][v], row + r, column + v * kLanes);
      }
    }
    const Stored* const* sources = sources_.at(row);
    const float* scales = scales_.at(row);
    float* out = share_gradients_.at();
    for (Index l = layers_; l > 0; --l, sources += kBlock, scales += kBlock, out += kLanes) {
      next.advance<kBackwardLines>();
      Vec total = load(out);
      MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
        const Stored* source = sources[r] + column;
        if constexpr (!kWide) __builtin_prefetch(source + kPerLine);
        Vec product = dx[r][0] * load(source);
        MORPHSTORE_UNROLL for (Index v = 1; v < kChunkVecs; ++v) {
          product += dx[r][v] * load(source + v * kLanes);
        }
        total += product * broadcast(scales + r);
      }
      store(out, total);
    }
  }

  // Carries the shares' gradient through the softmax, and takes the step.
  void update(AdamStep step) {
    if (!learns()) return;
    float mean = 0;
    for (Index l = 0; l < layers_; ++l) {
      logits_.gradient[l] = sum(load(share_gradients_.at(l * kLanes)));
      mean += shares_[l] * logits_.gradient[l];
    }
    for (Index l = 0; l < layers_; ++l) {
      logits_.gradient[l] = shares_[l] * (logits_.gradient[l] - mean);
    }
    share_gradients_.clear();
    logits_.apply(step);
    refresh();
  }

 private:
  // Lines of the next block to ask for at each layer. The first layer's products ask for the rest,
  // except on AMX, where they take too little time. With no backward pass, the forward asks for
  // more.
  static constexpr Index kForwardLines = kAmx ? 2 : (kWide ? 1 : 0);
  static constexpr Index kBackwardLines = kAmx ? 4 : kDepth;

  // A chunk is a line or two from each of many places, which no hardware prefetcher follows.
  static constexpr Index kPerLine = kCacheLine / Index{sizeof(Stored)};
  static constexpr Index kAhead = 2 * round_up(kChunk, kPerLine);

  const Pool& pool_;
  const Probe& probe_;
  Index layers_;
  Index padded_dim_;
  SmallParameters logits_;
  Buffer<float> shares_;
  Buffer<float> share_gradients_;  // (layer, lane)
  Buffer<const Stored*> sources_;  // (layer, row of the block), like the next two
  Buffer<float> scales_;           // everything that multiplies a stored value, but the share
  Buffer<float> factors_;          // the same with the share
  Buffer<Stored> padded_;          // copies of the rows, if `dim` is not whole chunks
  Dropout dropout_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
