// The first layer for AVX-512. Each operand is kept in two packed forms, one for each index that it
// is summed over.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/packed_input.h"
#include "cpu/kernel/prefetch.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class FirstLayer {
 public:
  FirstLayer(Index width, Index units, Index batch)
      : chunks_(width / kChunk),
        units_(round_up(units, kTileUnits * kDepth)),
        // The spare vector lets `set_gradient` pack whole vectors from the second half of a row.
        stride_(round_up(units_, kLanes) + (kDepth - 1) * kLanes),
        weights_(width * units_),
        w_by_column_(width * units_ / kDepth),
        w_by_unit_(width * units_ / kDepth),
        x_(width, round_up(batch, kBlock)),
        dh_by_unit_(kBlock * stride_),
        dh_by_row_(round_up(batch, kBlock) / kDepth * stride_) {}

  // Blocks of h and dh are (row, unit), with this many floats in a row.
  [[nodiscard]] Index stride() const { return stride_; }

  // The weights are (chunk, unit, column), the order in which `update` visits them.
  [[nodiscard]] const Parameters& weights() const { return weights_; }
  [[nodiscard]] Index offset(Index unit, Index chunk) const {
    return (chunk * units_ + unit) * kChunk;
  }

  void refresh() {
    for (Index chunk = 0; chunk < chunks_; ++chunk) repack(chunk);
  }

  template <bool kTraining>
  void set_input(Index first_row, Index row, Index chunk, const float* x) {
    x_.set<kTraining>(first_row, row, chunk, x);
  }

  void forward(Index /*first_row*/, float* h, Prefetcher& next) const {
    for (Index unit = 0; unit < units_; unit += kTileUnits) {
      for (Index row = 0; row < kBlock; row += kTileSide) forward_tile(row, unit, h, next);
    }
  }

  void set_gradient(Index first_row, const float* dh) {
    const Index half = units_ / kDepth;
    for (Index row = 0; row < kBlock; ++row) {
      for (Index i = row * stride_; i < row * stride_ + half; i += kLanes) {
        store(dh_by_unit_.at(i), pack(dh + i, half));
      }
    }
    for (Index row = 0; row < kBlock; row += kDepth) {
      float* out = dh_by_row_.at((first_row + row) / kDepth * stride_);
      for (Index unit = 0; unit < units_; unit += kLanes) {
        store(out + unit, pack(dh + row * stride_ + unit, stride_));
      }
    }
  }

  // Adds the gradient of one chunk of kTileSide rows to `dx`.
  void backward(Index row, Index chunk, Vec (&dx)[kTileSide][kChunkVecs], Prefetcher& next) const {
    const Index half = units_ / kDepth;
    const float* w = w_by_unit_.at(chunk * half * kChunk);
    const float* dh = dh_by_unit_.at(row * stride_);
    for (Index unit = 0; unit < half; ++unit, w += kChunk) {
      next.advance<1>();
      MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
        const Vec factor = broadcast(dh + r * stride_ + unit);
        MORPHSTORE_UNROLL for (Index v = 0; v < kChunkVecs; ++v) {
          dx[r][v] = dot(dx[r][v], factor, load(w + v * kLanes));
        }
      }
    }
  }

  // dW never reaches memory: Adam consumes each tile as it leaves the registers.
  void update(Index rows, AdamStep step) {
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      for (Index unit = 0; unit < units_; unit += kTileUnits) {
        for (Index column = 0; column < kChunk; column += kTileSide * kLanes) {
          update_tile(rows, chunk, unit, column, step);
        }
      }
      repack(chunk);
    }
  }

 private:
  static constexpr Index kSteps = PackedInput::kSteps;

  void forward_tile(Index row, Index unit, float* h, Prefetcher& next) const {
    Vec total[kTileSide][kTileUnits] = {};
    const Index steps = chunks_ * kSteps;
    const float* x = x_.by_column() + row * kLanes;
    const float* w = w_by_column_.at(unit * steps * kLanes);
    for (Index s = 0; s < steps; ++s, x += kBlock * kLanes, w += kTileUnits * kLanes) {
      next.advance<1>();
      MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
        MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
          total[r][u] = dot(total[r][u], load(x + r * kLanes), load(w + u * kLanes));
        }
      }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileSide; ++r) {
      MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
        h[(row + r) * stride_ + unit + u] = sum(total[r][u]);
      }
    }
  }

  void update_tile(Index rows, Index chunk, Index unit, Index column, AdamStep step) {
    Vec dw[kTileUnits][kTileSide] = {};
    const float* x = x_.by_row(chunk) + column;
    const float* dh = dh_by_row_.at(unit);
    for (Index row = 0; row < rows; row += kDepth, x += kChunk, dh += stride_) {
      MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
        const Vec factor = broadcast(dh + u);
        MORPHSTORE_UNROLL for (Index v = 0; v < kTileSide; ++v) {
          dw[u][v] = dot(dw[u][v], factor, load(x + v * kLanes));
        }
      }
    }
    MORPHSTORE_UNROLL for (Index u = 0; u < kTileUnits; ++u) {
      MORPHSTORE_UNROLL for (Index v = 0; v < kTileSide; ++v) {
        weights_.update(offset(unit + u, chunk) + column + v * kLanes, dw[u][v], step);
      }
    }
  }

  void repack(Index chunk) {
    const float* w = weights_.values.at(offset(0, chunk));
    for (Index tile = 0; tile < units_; tile += kTileUnits) {
      float* out = w_by_column_.at((tile * chunks_ + chunk * kTileUnits) * kSteps * kLanes);
      for (Index s = 0; s < kSteps; ++s) {
        for (Index unit = tile; unit < tile + kTileUnits; ++unit, out += kLanes) {
          store(out, pack(w + unit * kChunk + s * kDepth * kLanes, kLanes));
        }
      }
    }
    const Index half = units_ / kDepth * kChunk;
    float* out = w_by_unit_.at(chunk * half);
    for (Index i = 0; i < half; i += kLanes) store(out + i, pack(w + i, half));
  }

  Index chunks_;
  Index units_;
  Index stride_;
  Parameters weights_;
  Buffer<float> w_by_column_;  // (tile of units, step, unit, lane)
  Buffer<float> w_by_unit_;    // (chunk, unit, column); unit u is packed with u + units / 2
  PackedInput x_;
  Buffer<float> dh_by_unit_;  // (row of the block, unit), paired like w_by_unit_
  Buffer<float> dh_by_row_;   // (group of kDepth rows, unit)
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
