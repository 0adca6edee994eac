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
    for (Index r = 0; r < kBlock; ++r) {
      const Index row = rows[smaller(r, count - 1)];
      for (Index l = 0; l < layers_; ++l) {
        const Index slot = l * kBlock + r;
        sources_[slot] =
            static_cast<const Stored*>(pool_.data) + offset_of(pool_, row, probe_.layers[l]);
        if (padded_dim_ != pool_.dim) {
          std::memcpy(padded_.at(slot * padded_dim_), sources_[slot], sizeof(Stored) * pool_.dim);
          sources_[slot] = padded_.at(slot * padded_dim_);
        }
        float scale = dropout_.gain();
        if (pool_.scales != nullptr) scale *= pool_.scales[row * pool_.layers + probe_.layers[l]];
        if (probe_.layer_scales != nullptr) scale *= probe_.layer_scales[l];
        scales_[slot] = scale;
        factors_[slot] = probe_.concat ? scale : scale * shares_[l];
      }
    }
  }

  // Writes one chunk of kDepth rows to `out`, as (row, column).
  void forward(Index row, Index part, Index column, float* out, Prefetcher& next) const {
    Vec x[kDepth][kChunkVecs] = {};
    const Index end = probe_.concat ? part + 1 : layers_;
    for (Index l = part; l < end; ++l) {
      if constexpr (kWide) next.advance();
      MORPHSTORE_UNROLL for (Index r = 0; r < kDepth; ++r) {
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
    MORPHSTORE_UNROLL for (Index r = 0; r < kDepth; ++r) {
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
      if constexpr (kWide) next.advance();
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
