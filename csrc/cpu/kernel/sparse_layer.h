// The first layer for narrow vectors, in float32. ReLU and dropout leave most of dh zero, and the
// two gradients skip those terms. All products read one copy of W and of x, to stay within L2.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/prefetch.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class FirstLayer {
 public:
  FirstLayer(Index width, Index units, Index batch)
      : chunks_(width / kChunk),
        units_(round_up(units, kTileUnits)),
        stride_(round_up(units_, kLanes)),
        // An odd number of blocks spreads a block's chunks over the cache's sets.
        rows_(round_up(batch + kBlock, 2 * kBlock) - kBlock),
        weights_(width * units_),
        x_(width * rows_),
        row_terms_(kBlock * units_),
        tile_lengths_(kBlock / kTileSide),
        unit_terms_(units_ * (rows_ + kTileSide)),
        unit_lengths_(units_) {}

  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] const Parameters& weights() const { return weights_; }
  [[nodiscard]] Index offset(Index unit, Index chunk) const {
    return (chunk * units_ + unit) * kChunk;
  }

  void refresh() {}

  template <bool kTraining>
  void set_input(Index first_row, Index row, Index chunk, const float* x) {
    float* out = input(first_row + row, chunk);
    MORPHSTORE_UNROLL for (Index i = 0; i < kChunk; i += kLanes) store(out + i, load(x + i));
  }

  void forward(Index first_row, float* h, Prefetcher& next) const {
    std::memset(h, 0, sizeof(float) * kBlock * stride_);
    for (Index chunk = 0; chunk < chunks_; chunk += kSpanChunks) {
      const Index count = smaller(kSpanChunks, chunks_ - chunk);
      for (Index unit = 0; unit < units_; unit += kTileUnits) {
        for (Index row = 0; row < kBlock; row += kTileSide) {
          forward_tile(input(first_row + row, chunk), weights_.values.at(offset(unit, chunk)),
                       count, h + row * stride_ + unit, next);
        }
      }
    }
  }

  void set_gradient(Index first_row, const float* dh) {
    row_terms_.clear();
    tile_lengths_.clear();
    for (Index row = 0; row < kBlock; ++row) {
      const Index length = list(dh + row * stride_, 1, units_, 0, row_terms_.at(row * units_));
      if (length > tile_lengths_[row / kTileSide]) tile_lengths_[row / kTileSide] = length;
    }
    if (first_row == 0) unit_lengths_.clear();
    for (Index unit = 0; unit < units_; ++unit) {
      Term* terms = unit_terms_.at(unit * (rows_ + kTileSide));
      Index& length = unit_lengths_[unit];
      length += list(dh + unit, stride_, kBlock, first_row, terms + length);
      for (Index i = 0; i < kTileSide - 1; ++i) terms[length + i] = {};
    }
  }

  void backward(Index row, Index chunk, Vec (&dx)[kTileSide][kChunkVecs], Prefetcher& next) const {
    next.advance<4>();
    const float* w = weights_.values.at(offset(0, chunk));
    const Term* terms = row_terms_.at(row * units_);
    for (const Term* end = terms + tile_lengths_[row / kTileSide]; terms < end; ++terms) {
      MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) add(terms[r * units_], w, dx[r]);
    }
  }

  void update(Index /*rows*/, AdamStep step) {
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      const float* x = input(0, chunk);
      for (Index unit = 0; unit < units_; ++unit) {
        Vec dw[kTileSide][kChunkVecs] = {};  // terms take turns, for enough independent sums
        const Term* terms = unit_terms_.at(unit * (rows_ + kTileSide));
        for (const Term* end = terms + unit_lengths_[unit]; terms < end; terms += kTileSide) {
          MORPHSTORE_UNROLL for (Index i = 0; i < kTileSide; ++i) add(terms[i], x, dw[i]);
        }
        MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
          MORPHSTORE_UNROLL for (Index i = 1; i < kTileSide; ++i) dw[0][v] += dw[i][v];
          weights_.update(offset(unit, chunk) + v * kLanes, dw[0][v], step);
        }
      }
    }
  }

 private:
  // A value of dh, and where the chunk that it multiplies begins. Lists are padded with zeros.
  struct Term {
    float factor;
    uint32_t start;
  };

  // 256 columns of the block (8 KB) and of a tile of units (5 KB) stay in L1 together.
  static constexpr Index kSpanChunks = 256 / kChunk;

  [[nodiscard]] float* input(Index row, Index chunk) const {
    return x_.at((chunk * rows_ + row) * kChunk);
  }

  // Writes the nonzero ones of `count` values that are numbered from `first`, and says how many.
  static Index list(const float* values, Index gap, Index count, Index first, Term* out) {
    Index length = 0;
    for (Index i = 0; i < count; ++i) {
      out[length] = {values[i * gap], static_cast<uint32_t>((first + i) * kChunk)};
      length += values[i * gap] != 0 ? 1 : 0;
    }
    return length;
  }

  static void add(const Term& term, const float* chunks, Vec (&total)[kChunkVecs]) {
    const Vec factor = broadcast(&term.factor);
    MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
      total[v] += factor * load(chunks + term.start + v * kLanes);
    }
  }

  void forward_tile(const float* x, const float* w, Index chunks, float* h,
                    Prefetcher& next) const {
    Vec total[kTileSide][kTileUnits] = {};
    for (; chunks > 0; --chunks, x += rows_ * kChunk, w += units_ * kChunk) {
      next.advance<1>();
      MORPHSTORE_UNROLL for (Index column = 0; column < kChunk; column += kLanes) {
        MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
          Vec weight = load(w + u * kChunk + column);
#ifdef __AVX2__
          // NOLINTNEXTLINE(portability-no-assembler)
          asm("" : "+x"(weight));  // GCC would load it again for each row
#endif
          MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
            total[r][u] += load(x + r * kChunk + column) * weight;
          }
        }
      }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
      MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
        h[r * stride_ + u] += sum(total[r][u]);
      }
    }
  }

  Index chunks_;
  Index units_;
  Index stride_;
  Index rows_;  // that a batch has room for
  Parameters weights_;
  Buffer<float> x_;             // (chunk, row of the batch, column)
  Buffer<Term> row_terms_;      // for each row of the block, its units
  Buffer<Index> tile_lengths_;  // the longest of those lists, for each kTileSide rows
  Buffer<Term> unit_terms_;     // for each unit, its rows of the batch
  Buffer<Index> unit_lengths_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
