// Attention for one head of one sentence at a time, which stays in L1.
//
// Scores have a query in each lane, so that the softmax never sums across a vector.
#pragma once

#include "cpu/attention.h"
#include "cpu/kernel/vector.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

inline float to_float(float x) { return x; }
inline void from_float(float x, float& out) { out = x; }

inline float to_float(uint16_t bfloat16) {
  const uint32_t bits = uint32_t{bfloat16} << 16U;
  float x = 0;
  std::memcpy(&x, &bits, sizeof x);
  return x;
}

// To the nearest, with ties to even.
inline void from_float(float x, uint16_t& out) {
  uint32_t bits = 0;
  std::memcpy(&bits, &x, sizeof bits);
  out = static_cast<uint16_t>((bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U);
}

// 2^x for x <= 0, or NaN. The nearest integer becomes the exponent. What is left is at most 1/2,
// where seven terms of the Taylor series are within float32's rounding.
inline Vec power_of_two(Vec x) {
  constexpr float kLowest = -100;            // still normal after its products
  constexpr float kShift = 0x1.8p23F + 127;  // the sum's low bits are the biased exponent
  constexpr float kLn2 = 0.69314718F;
  x = x < kLowest ? Vec{} + kLowest : x;
  const Vec shifted = x + kShift;
  const Vec rest = (x - (shifted - kShift)) * kLn2;
  Vec series = Vec{} + 1.0F;
  MORPHSTORE_UNROLL for (int n = 6; n > 0; --n) {
    series = series * (rest * (1.0F / static_cast<float>(n))) + 1.0F;
  }
  return series * reinterpret_cast<Vec>(reinterpret_cast<Bits>(shifted) << 23U);
}

template <typename Value>
class Attender {
 public:
  Attender(const Attention& call, Index longest)
      : width_(call.width),
        padded_(round_up(width_, kLanes)),
        dim_(call.heads * width_),
        keys_(round_up(longest, kLines) * padded_),
        values_(longest * padded_),
        queries_(width_ * kLanes),
        scores_(round_up(longest, kLines) * kLanes + kLines),
        contexts_(kLines * padded_) {}

  // Each pointer is to the head's part of the sentence's first line.
  void attend(const Value* queries, Index asking, const Value* key_values, Index tokens,
              Value* contexts) const {
    for (Index token = 0; token < tokens; ++token, key_values += 2 * dim_) {
      convert(key_values, keys_.at(token * padded_));
      convert(key_values + dim_, values_.at(token * padded_));
    }
    for (Index first = 0; first < asking; first += kLanes) {
      const Index count = smaller(kLanes, asking - first);
      score(queries + first * dim_, count, tokens);
      const Vec factors = 1.0F / exponentiate(tokens);
      for (Index lane = 0; lane < count; lane += kLines) {
        for (Index i = 0; i < padded_; i += kLanes) {
          multiply(scores_.at(lane), 1, kLanes, values_.at(i), padded_, tokens, contexts_.at(i));
        }
        for (Index r = lane; r < smaller(lane + kLines, count); ++r) {
          const float* context = contexts_.at((r - lane) * padded_);
          Value* out = contexts + (first + r) * dim_;
          for (Index i = 0; i < width_; ++i) from_float(context[i] * factors[r], out[i]);
        }
      }
    }
  }

 private:
  // Two multiply-adds a cycle, of four cycles each, need eight independent sums.
  static constexpr Index kLines = 8;

  // Line r of `out` is the sum over k of a[r * line + k * step] times line k of `b`. Lines of both
  // are one vector long, and `stride` apart.
  static void multiply(const float* a, Index line, Index step, const float* b, Index stride,
                       Index terms, float* out) {
    Vec total[kLines] = {};
    for (Index k = 0; k < terms; ++k, a += step, b += stride) {
      const Vec operand = load(b);
      MORPHSTORE_UNROLL for (Index r = 0; r < kLines; ++r) {
        total[r] += broadcast(a + r * line) * operand;
      }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kLines; ++r) store(out + r * stride, total[r]);
  }

  void convert(const Value* from, float* to) const {
    for (Index i = 0; i < width_; ++i) to[i] = to_float(from[i]);
  }

  // Lanes past `count`, and lines past `tokens`, come from stale values and reach no output.
  void score(const Value* queries, Index count, Index tokens) const {
    for (Index lane = 0; lane < count; ++lane, queries += dim_) {
      for (Index i = 0; i < width_; ++i) queries_[i * kLanes + lane] = to_float(queries[i]);
    }
    for (Index token = 0; token < tokens; token += kLines) {
      multiply(keys_.at(token * padded_), padded_, 1, queries_.at(), kLanes, width_,
               scores_.at(token * kLanes));
    }
  }

  // Turns the scores into the softmax's numerators, and returns their sums.
  [[nodiscard]] Vec exponentiate(Index tokens) const {
    constexpr float kLog2E = 1.44269504F;
    const float scale = kLog2E / __builtin_sqrtf(static_cast<float>(width_));
    const float* end = scores_.at(tokens * kLanes);
    Vec top = load(scores_.at());
    for (const float* at = scores_.at(); at < end; at += kLanes) {
      top = load(at) > top ? load(at) : top;
    }
    Vec total{};
    for (float* at = scores_.at(); at < end; at += kLanes) {
      store(at, power_of_two((load(at) - top) * scale));
      total += load(at);
    }
    return total;
  }

  Index width_;
  Index padded_;
  Index dim_;
  Buffer<float> keys_;      // (token, column)
  Buffer<float> values_;    // (token, column)
  Buffer<float> queries_;   // (column, lane)
  Buffer<float> scores_;    // (token, lane), with room for kLines where that exceeds kLanes
  Buffer<float> contexts_;  // (line, column)
};

template <typename Value>
void attend_as(const Attention& call) {
  Index longest = 0;
  for (Index s = 0; s < call.sentences; ++s) {
    if (call.tokens[s] > longest) longest = call.tokens[s];
  }
  const Attender<Value> attender(call, longest);
  const Index dim = Index{call.heads} * call.width;
  const auto* queries = static_cast<const Value*>(call.queries);
  const auto* key_values = static_cast<const Value*>(call.key_values);
  auto* contexts = static_cast<Value*>(call.contexts);
  for (Index s = 0; s < call.sentences; ++s) {
    for (Index at = 0; at < dim; at += call.width) {
      attender.attend(queries + at, call.asking[s], key_values + at, call.tokens[s], contexts + at);
    }
    queries += call.asking[s] * dim;
    contexts += call.asking[s] * dim;
    key_values += 2 * dim * call.tokens[s];
  }
}

inline void attend(const Attention& call) {
  call.bfloat16 ? attend_as<uint16_t>(call) : attend_as<float>(call);
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
