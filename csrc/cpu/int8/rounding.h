// From a line of floats to a line of small integers and their scale.
#pragma once

#include "cpu/int8/matrix.h"
#include "cpu/kernel/vector.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

using int8::kBlock;
static_assert(kLanes * kLanes == kBlock, "sums must have one order in every build");

// A group is half of a block: the first two of each four values, or the last two. The product of
// two groups is at most that of their lengths, to each of which rounding adds 32^(1/2) / 2 at most.
// (222 + 2.83) * (142 + 2.83) < 2^15, so it fits in 16 bits, and no instruction can saturate.
struct Limits {
  float value;
  float length;  // of a group
};
constexpr Limits kTokenLimits{127, 222};
constexpr Limits kWeightLimits{int8::kOffset - 1, 142};

// Lane i takes lane i ^ kBit.
template <unsigned kBit>
Vec swapped(Vec x) {
  return Vec{x[0U ^ kBit], x[1U ^ kBit], x[2U ^ kBit], x[3U ^ kBit],
             x[4U ^ kBit], x[5U ^ kBit], x[6U ^ kBit], x[7U ^ kBit]};
}

inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }
inline Vec absolute(Vec x) { return reinterpret_cast<Vec>(reinterpret_cast<Bits>(x) & ~0U >> 1U); }

inline float largest(Vec x) {
  x = larger(x, swapped<1>(x));
  x = larger(x, swapped<2>(x));
  return larger(x, swapped<4>(x))[0];
}

class Rounder {
 public:
  explicit Rounder(Index inputs)
      : inputs_(inputs),
        padded_(round_up(inputs, kBlock)),
        span_(span_of(padded_)),
        line_(padded_) {}

  [[nodiscard]] Index blocks() const { return padded_ / kBlock; }

  // The transform multiplies a product by this.
  [[nodiscard]] Index span() const { return span_; }

  // Takes a new line, and returns what 1 stands for in it. That is NaN if a value is not finite.
  float take(const float* values, const float* factors, Limits limits) {
    transform(values, factors);
    Vec top{};
    Vec longest{};
    Vec undefined{};
    for (const float* block = line_.at(); block < line_.at(padded_); block += kBlock) {
      Vec squares{};
      MORPHSTORE_UNROLL for (Index i = 0; i < kBlock; i += kLanes) {
        top = larger(top, absolute(load(block + i)));
        squares += load(block + i) * load(block + i);
      }
      squares += swapped<1>(squares);
      longest = larger(longest, squares + swapped<4>(squares));
      undefined += squares * 0.0F;
    }
    const float scale = largest(Vec{largest(top) / limits.value,
                                    __builtin_sqrtf(largest(longest)) / limits.length, kSmallest});
    inverse_ = 1 / scale;
    return scale + undefined[0];
  }

  // Writes one block's integers, and the sums of its two groups.
  void round(Index block, int8_t* bytes, int16_t (&sums)[2]) const {
    constexpr float kShift = 0x1.8p23F;  // the sum's low bits are the nearest integer
    uint32_t words[kBlock];
    Bits total{};
    MORPHSTORE_UNROLL for (Index i = 0; i < kBlock; i += kLanes) {
      const auto own =
          reinterpret_cast<Bits>(load(line_.at(block * kBlock + i)) * inverse_ + kShift);
      std::memcpy(words + i, &own, sizeof own);
      total += own;
    }
    int8_t narrow[kBlock];
    for (Index i = 0; i < kBlock; ++i) narrow[i] = static_cast<int8_t>(words[i]);
    std::memcpy(bytes, narrow, kBlock);
    sums[0] = static_cast<int16_t>(total[0] + total[1] + total[4] + total[5]);
    sums[1] = static_cast<int16_t>(total[2] + total[3] + total[6] + total[7]);
  }

 private:
  static constexpr Index kLongestSpan = 1024;
  static constexpr float kSmallest = 1e-15F;  // so a value whose square underflows becomes 0

  static Index span_of(Index padded) {
    Index span = kLongestSpan;
    while (padded % span != 0) span /= 2;
    return span;
  }

  void transform(const float* values, const float* factors) const {
    const Index whole = inputs_ / kBlock * kBlock;
    for (Index at = 0; at < whole; at += kBlock) transform_block(values + at, factors, at);
    if (whole < inputs_) {
      float last[kBlock] = {};
      std::memcpy(last, values + whole, sizeof(float) * static_cast<size_t>(inputs_ - whole));
      transform_block(last, factors, whole);
    }
    for (Index gap = kBlock; gap < span_; gap *= 2) {
      for (float* first = line_.at(); first < line_.at(padded_); first += 2 * gap) {
        MORPHSTORE_UNROLL for (float* at = first; at < first + gap; at += kLanes) {
          const Vec a = load(at);
          const Vec b = load(at + gap);
          store(at, a + b);
          store(at + gap, a - b);
        }
      }
    }
  }

  // The first six steps, in registers.
  void transform_block(const float* values, const float* factors, Index at) const {
    Vec x[kLanes];
    MORPHSTORE_UNROLL for (Index i = 0; i < kLanes; ++i) {
      Vec own = load(values + i * kLanes) * load(factors + at + i * kLanes);
      own = swapped<1>(own) + own * Vec{1, -1, 1, -1, 1, -1, 1, -1};
      own = swapped<2>(own) + own * Vec{1, 1, -1, -1, 1, 1, -1, -1};
      x[i] = swapped<4>(own) + own * Vec{1, 1, 1, 1, -1, -1, -1, -1};
    }
    MORPHSTORE_UNROLL for (unsigned step = 0; step < 3; ++step) {
      const unsigned gap = 1U << step;
      MORPHSTORE_UNROLL for (unsigned i = 0; i < kLanes; ++i) {
        if ((i & gap) != 0) continue;
        const Vec a = x[i];
        x[i] = a + x[i + gap];
        x[i + gap] = a - x[i + gap];
      }
    }
    MORPHSTORE_UNROLL for (Index i = 0; i < kLanes; ++i) store(line_.at(at + i * kLanes), x[i]);
  }

  Index inputs_;
  Index padded_;
  Index span_;
  Buffer<float> line_;
  float inverse_ = 0;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
