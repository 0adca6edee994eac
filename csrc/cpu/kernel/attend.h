// Attention for one head of one sentence at a time, which stays in L1.
//
// Scores have a query in each lane, so that the softmax never sums across a vector.
#pragma once

#include "cpu/attention.h"
#include "cpu/kernel/exponential.h"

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

// It computes in Real, and rounds each result once.
template <typename Value, typename Real>
class Attender {
 public:
  Attender(const Attention& call, Index longest)
      : width_(call.width),
        padded_(round_up(width_, kWidth)),
        dim_(call.heads * width_),
        keys_(round_up(longest, kLines) * padded_),
        values_(longest * padded_),
        queries_(width_ * kWidth),
        scores_(round_up(longest, kLines) * kWidth + kLines),
        contexts_(kLines * padded_) {}

  // Each pointer is to the head's part of the sentence's first line.
  void attend(const Value* queries, Index asking, const Value* key_values, Index tokens,
              Value* contexts) const {
    for (Index token = 0; token < tokens; ++token, key_values += 2 * dim_) {
      convert(key_values, keys_.at(token * padded_));
      convert(key_values + dim_, values_.at(token * padded_));
    }
    for (Index first = 0; first < asking; first += kWidth) {
      const Index count = smaller(kWidth, asking - first);
      score(queries + first * dim_, count, tokens);
      const Vector factors = 1 / exponentiate(tokens);
      for (Index lane = 0; lane < count; lane += kLines) {
        for (Index i = 0; i < padded_; i += kWidth) {
          multiply(scores_.at(lane), 1, kWidth, values_.at(i), padded_, tokens, contexts_.at(i));
        }
        for (Index r = lane; r < smaller(lane + kLines, count); ++r) {
          const Real* context = contexts_.at((r - lane) * padded_);
          Value* out = contexts + (first + r) * dim_;
          for (Index i = 0; i < width_; ++i) {
            from_float(static_cast<float>(context[i] * factors[r]), out[i]);
          }
        }
      }
    }
  }

 private:
  using Vector = typename Format<Real>::Vector;
  static constexpr Index kWidth = sizeof(Vector) / sizeof(Real);  // lanes

  // Two multiply-adds a cycle, of four cycles each, need eight independent sums.
  static constexpr Index kLines = 8;

  // Every line of the buffers is aligned.
  static Vector load(const Real* values) { return *reinterpret_cast<const Vector*>(values); }
  static void store(Real* values, Vector x) { *reinterpret_cast<Vector*>(values) = x; }

  // Line r of `out` is the sum over k of a[r * line + k * step] times line k of `b`. Lines of both
  // are one vector long, and `stride` apart.
  static void multiply(const Real* a, Index line, Index step, const Real* b, Index stride,
                       Index terms, Real* out) {
    Vector total[kLines] = {};
    for (Index k = 0; k < terms; ++k, a += step, b += stride) {
      const Vector operand = load(b);
      MORPHSTORE_UNROLL for (Index r = 0; r < kLines; ++r) { total[r] += a[r * line] * operand; }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kLines; ++r) store(out + r * stride, total[r]);
  }

  void convert(const Value* from, Real* to) const {
    for (Index i = 0; i < width_; ++i) to[i] = to_float(from[i]);
  }

  // Lanes past `count`, and lines past `tokens`, come from stale values and reach no output.
  void score(const Value* queries, Index count, Index tokens) const {
    for (Index lane = 0; lane < count; ++lane, queries += dim_) {
      for (Index i = 0; i < width_; ++i) queries_[i * kWidth + lane] = to_float(queries[i]);
    }
    for (Index token = 0; token < tokens; token += kLines) {
      multiply(keys_.at(token * padded_), padded_, 1, queries_.at(), kWidth, width_,
               scores_.at(token * kWidth));
    }
  }

  // Turns the scores into the softmax's numerators, and returns their sums.
  [[nodiscard]] Vector exponentiate(Index tokens) const {
    const Real scale =
        kLog2E<Real> / static_cast<Real>(__builtin_sqrt(static_cast<double>(width_)));
    const Real* end = scores_.at(tokens * kWidth);
    Vector top = load(scores_.at());
    for (const Real* at = scores_.at(); at < end; at += kWidth) {
      top = load(at) > top ? load(at) : top;
    }
    Vector total{};
    for (Real* at = scores_.at(); at < end; at += kWidth) {
      store(at, power_of_two<Real>((load(at) - top) * scale));
      total += load(at);
    }
    return total;
  }

  Index width_;
  Index padded_;
  Index dim_;
  Buffer<Real> keys_;      // (token, column)
  Buffer<Real> values_;    // (token, column)
  Buffer<Real> queries_;   // (column, lane)
  Buffer<Real> scores_;    // (token, lane), with room for kLines where that exceeds kWidth
  Buffer<Real> contexts_;  // (line, column)
};

template <typename Value, typename Real>
void attend_as(const Attention& call) {
  Index longest = 0;
  for (Index s = 0; s < call.sentences; ++s) {
    if (call.tokens[s] > longest) longest = call.tokens[s];
  }
  const Attender<Value, Real> attender(call, longest);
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
  if (call.bfloat16) return attend_as<uint16_t, float>(call);
  call.wide ? attend_as<float, double>(call) : attend_as<float, float>(call);
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
