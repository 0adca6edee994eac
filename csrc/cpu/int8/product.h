// The product, a tile at a time. Each file int8_*.cpp in isa/ sets MORPHSTORE_ISA and
// MORPHSTORE_COLUMNS, includes this, and defines `multiply_tile`. None may fuse float operations.
#pragma once

#define MORPHSTORE_LANES 8
#define MORPHSTORE_REGISTERS 16

#include "cpu/int8/activations.h"
#include "cpu/int8/rounding.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

using int8::kOffset;
using int8::kPanel;
using int8::kQuad;
using int8::kTokens;
using int8::Matrix;

// A tile is 12 sums of AVX2's 16 registers, or 24 of 32.
constexpr Index kRows = 6;
constexpr Index kColumns = MORPHSTORE_COLUMNS;
static_assert(kTokens % kRows == 0 && kBlock % kColumns == 0 && kColumns % kPanel == 0);

// One block of a tile's tokens.
struct Block {
  int8_t values[kRows][kBlock];
  int16_t corrections[kRows][2];  // what cancels kOffset in each group's product, modulo 2^16
};

struct Tile {
  const Block* first;
  Index blocks;
  const int32_t* corrections;  // what cancels kOffset in each token's whole product
};

using Sums = int32_t[kRows][kColumns];

// The exact products with kColumns outputs' weights, less kOffset.
inline void multiply_tile(const Tile& tile, const uint8_t* weights, Sums& sums);

template <typename Word>
Word read(const void* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

inline void round_weights(const Matrix& matrix, const float* values) {
  Rounder rounder(matrix.inputs);
  const Index padded = rounder.blocks() * kBlock;
  const Buffer<float> inverses(padded);
  for (Index i = 0; i < matrix.inputs; ++i) inverses[i] = 1 / matrix.factors[i];
  for (Index output = 0; output < matrix.outputs; ++output, values += matrix.inputs) {
    const float scale = rounder.take(values, inverses.at(), kWeightLimits);
    matrix.scales[output] = scale / static_cast<float>(rounder.span());
    uint8_t* to = matrix.weights + output / kPanel * kPanel * padded + output % kPanel * kQuad;
    for (Index block = 0; block < rounder.blocks(); ++block) {
      int8_t bytes[kBlock];
      int16_t unused[2];
      rounder.round(block, bytes, unused);
      for (int8_t& byte : bytes) byte = static_cast<int8_t>(byte + kOffset);
      for (Index i = 0; i < kBlock; i += kQuad, to += kPanel * kQuad) {
        std::memcpy(to, bytes + i, kQuad);
      }
    }
  }
}

// Up to kTokens tokens, as integers. A tile's spare rows hold stale ones, which reach no output.
class Tokens {
 public:
  explicit Tokens(const Matrix& matrix)
      : matrix_(matrix), rounder_(matrix.inputs), blocks_(kTokens / kRows * rounder_.blocks()) {}

  void take(Index token, const float* values) {
    scales_[token] = rounder_.take(values, matrix_.factors, kTokenLimits);
    corrections_[token] = 0;
    Block* block = blocks_.at(token / kRows * rounder_.blocks());
    for (Index number = 0; number < rounder_.blocks(); ++number, ++block) {
      int16_t sums[2];
      rounder_.round(number, block->values[token % kRows], sums);
      for (Index group = 0; group < 2; ++group) {
        block->corrections[token % kRows][group] = static_cast<int16_t>(-kOffset * sums[group]);
        corrections_[token] -= kOffset * sums[group];
      }
    }
  }

  // Each part of the weights meets all the tokens while it is in L1.
  void multiply(Index count, float* out) const {
    const Index blocks = rounder_.blocks();
    const Index outputs = matrix_.outputs;
    for (Index column = 0; column < outputs; column += kColumns) {
      for (Index first = 0; first < count; first += kRows) {
        alignas(kCacheLine) Sums sums;
        const Tile tile{blocks_.at(first / kRows * blocks), blocks, corrections_ + first};
        multiply_tile(tile, matrix_.weights + column * blocks * kBlock, sums);
        for (Index token = first; token < smaller(first + kRows, count); ++token) {
          scale(sums[token - first], scales_[token], column, out + token * outputs + column);
        }
      }
    }
  }

 private:
  void scale(const int32_t* sums, float by, Index column, float* out) const {
    using Integers = int32_t __attribute__((vector_size(sizeof(Vec))));
    const Index count = matrix_.outputs - column;
    float last[kColumns];
    float* to = count < kColumns ? last : out;
    MORPHSTORE_UNROLL for (Index i = 0; i < kColumns; i += kLanes) {
      const Vec sum = __builtin_convertvector(read<Integers>(sums + i), Vec);
      store(to + i,
            sum * (load(matrix_.scales + column + i) * by) + load(matrix_.bias + column + i));
    }
    if (to == last) std::memcpy(out, last, sizeof(float) * static_cast<size_t>(count));
  }

  const Matrix& matrix_;
  Rounder rounder_;
  Buffer<Block> blocks_;  // (tile, block)
  float scales_[kTokens] = {};
  int32_t corrections_[kTokens] = {};
};

inline void multiply(const Matrix& matrix, const int8::Product& call) {
  Tokens tokens(matrix);
  for (Index first = 0; first < call.tokens; first += kTokens) {
    const Index count = smaller(kTokens, call.tokens - first);
    for (Index i = 0; i < count; ++i) tokens.take(i, call.in + (first + i) * matrix.inputs);
    float* out = call.out + first * matrix.outputs;
    tokens.multiply(count, out);
    activate(call.then, out, out, count * matrix.outputs);
  }
}

constexpr int8::Kernels kKernels{round_weights, multiply, activate};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
