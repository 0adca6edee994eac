// The first layer for AMX. A panel is 16 lines of one chunk, and `multiply` makes one at a time for
// all three products. Here the units are padded to whole chunks, but Adam leaves the padding out.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/packed_input.h"
#include "cpu/kernel/prefetch.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

static_assert(kBlock == kLanes && kDepth == 2, "a square holds 16 lines of 16 pairs");
constexpr Index kSquare = kLanes * kLanes;
constexpr Index kPanel = kLanes * kChunk;

// isa/amx_bf16.cpp defines these three.
inline void configure_amx();

// Writes the panel `out`, whose lines are `stride` apart, as the sum of `steps` products of a
// square of `a` and a panel of `b`. A line of the square, and a column of the panel, hold 16 packed
// pairs.
inline void multiply(const float* a, const float* b, Index steps, float* out, Index stride);

// Writes the 32-bit lanes of 16 vectors as columns, to lines that are `stride` apart.
inline void transpose(Vec (&lines)[kLanes], float* out, Index stride);

class FirstLayer {
 public:
  FirstLayer(Index width, Index units, Index batch)
      : chunks_(width / kChunk),
        units_(units),
        stride_(round_up(units, kChunk)),
        rows_(round_up(batch, kSummed)),
        weights_(width * stride_),
        w_by_column_(width * stride_ / kDepth),
        w_by_unit_(width * stride_ / kDepth),
        x_(width, rows_),
        dh_by_unit_(kBlock * stride_ / kDepth),
        dh_by_row_(rows_ * stride_ / kDepth),
        dh_pairs_(kLanes * stride_),
        panel_(kPanel) {
    configure_amx();
  }

  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] const Parameters& weights() const { return weights_; }
  [[nodiscard]] Index offset(Index unit, Index chunk) const {
    return (chunk * stride_ + unit) * kChunk;
  }

  void refresh() {
    for (Index chunk = 0; chunk < chunks_; ++chunk) repack(chunk);
  }

  template <bool kTraining>
  void set_input(Index first_row, Index row, Index chunk, const float* x) {
    x_.set<kTraining>(first_row, row, chunk, x);
  }

  void forward(Index /*first_row*/, float* h, Prefetcher& /*next*/) const {
    for (Index unit = 0; unit < units_; unit += kChunk) {
      multiply(x_.by_column(), w_by_column_.at(unit / kChunk * steps() * kPanel), steps(), h + unit,
               stride_);
    }
  }

  void set_gradient(Index first_row, const float* dh) {
    for (Index unit = 0; unit < stride_; unit += kSummed) {
      for (Index row = 0; row < kBlock; ++row) {
        store(dh_by_unit_.at(unit / kSummed * kSquare + row * kLanes),
              pack(dh + row * stride_ + unit, kLanes));
      }
    }
    // Two blocks make a square. The first clears it, in case the batch ends before the second.
    const Index first_pair = first_row % kSummed / kDepth;
    if (first_pair == 0) dh_pairs_.clear();
    for (Index unit = 0; unit < units_; unit += kLanes) {
      float* pairs = dh_pairs_.at(unit * kLanes);
      for (Index row = 0; row < kBlock; row += kDepth) {
        store(pairs + (first_pair + row / kDepth) * kLanes,
              pack(dh + row * stride_ + unit, stride_));
      }
      Vec lines[kLanes];
      for (Index i = 0; i < kLanes; ++i) lines[i] = load(pairs + i * kLanes);
      transpose(lines, dh_by_row_.at(unit * rows_ / kDepth + first_row / kSummed * kSquare),
                kLanes);
    }
  }

  // A chunk's rows come in order, so the first call multiplies for the whole block.
  void backward(Index row, Index chunk, Vec (&dx)[kTileSide][kChunkVecs],
                Prefetcher& /*next*/) const {
    if (row == 0) {
      multiply(dh_by_unit_.at(), w_by_unit_.at(offset(0, chunk) / kDepth), stride_ / kSummed,
               panel_.at(), kChunk);
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
      MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
        dx[r][v] = load(panel_.at((row + r) * kChunk + v * kLanes));
      }
    }
  }

  void update(Index rows, AdamStep step) {
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      for (Index unit = 0; unit < units_; unit += kLanes) {
        multiply(dh_by_row_.at(unit * rows_ / kDepth), x_.by_row(chunk),
                 round_up(rows, kSummed) / kSummed, panel_.at(), kChunk);
        for (Index i = 0; i < smaller(kLanes, units_ - unit) * kChunk; i += kLanes) {
          weights_.update(offset(unit, chunk) + i, load(panel_.at(i)), step);
        }
      }
      repack(chunk);
    }
  }

 private:
  static constexpr Index kSummed = kDepth * kLanes;  // terms of one step of `multiply`

  [[nodiscard]] Index steps() const { return chunks_ * PackedInput::kSteps; }

  void repack(Index chunk) {
    for (Index unit = 0; unit < units_; unit += kLanes) {
      for (Index s = 0; s < PackedInput::kSteps; ++s) {
        Vec lines[kLanes];
        for (Index u = 0; u < kLanes; ++u) {
          lines[u] = pack(weights_.values.at(offset(unit + u, chunk) + s * kSummed), kLanes);
        }
        const Index panel = unit / kChunk * steps() + chunk * PackedInput::kSteps + s;
        transpose(lines, w_by_column_.at(panel * kPanel + unit % kChunk), kChunk);
      }
    }
    for (Index unit = 0; unit < units_; unit += kSummed) {
      const Index start = offset(unit, chunk);
      for (Index i = 0; i < kPanel; i += kLanes) {
        store(w_by_unit_.at(start / kDepth + i), pack(weights_.values.at(start + i), kPanel));
      }
    }
  }

  Index chunks_;
  Index units_;
  Index stride_;
  Index rows_;  // that a batch has room for
  Parameters weights_;
  Buffer<float> w_by_column_;  // (chunk of units, step, pair of columns, unit)
  Buffer<float> w_by_unit_;    // (chunk, step, pair of units, column); u is packed with u + 16
  PackedInput x_;
  Buffer<float> dh_by_unit_;  // (step, row of the block, pair of units)
  Buffer<float> dh_by_row_;   // (16 units, step, unit, pair of rows)
  Buffer<float> dh_pairs_;    // one step of that before it is transposed
  Buffer<float> panel_;       // of dx or dW
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
