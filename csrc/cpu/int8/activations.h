// Activations from operations that IEEE 754 defines to the bit. Each is within 1e-6 of x or of 1.
#pragma once

#include "cpu/int8/rounding.h"
#include "cpu/kernel/exponential.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

using int8::Activation;

inline Vec logistic(Vec x) {
  const Vec small = power_of_two<float>(absolute(x) * -kLog2E<float>);
  return (x < 0 ? small : Vec{} + 1.0F) / (small + 1.0F);
}

// The normal distribution function, by formula 26.2.17 of Abramowitz and Stegun.
inline Vec normal(Vec x) {
  constexpr float kPeak = 0.39894228F;
  constexpr float kTerms[] = {1.330274429F, -1.821255978F, 1.781477937F, -0.356563782F,
                              0.31938153F};
  const Vec t = 1.0F / (absolute(x) * 0.2316419F + 1.0F);
  Vec series = t * (kTerms[0] * kPeak);
  MORPHSTORE_UNROLL for (int i = 1; i < 5; ++i) series = (series + kTerms[i] * kPeak) * t;
  const Vec tail = series * power_of_two<float>(x * x * (-kLog2E<float> / 2));
  return x < 0 ? tail : 1.0F - tail;
}

template <typename Function>
void scale_by(Function share, const float* in, float* out, Index count) {
  const Index whole = count / kLanes * kLanes;
  for (Index i = 0; i < whole; i += kLanes) store(out + i, load(in + i) * share(load(in + i)));
  for (Index i = whole; i < count; ++i) out[i] = in[i] * share(Vec{in[i]})[0];
}

// `in` and `out` may be the same.
inline void activate(Activation kind, const float* in, float* out, Index count) {
  constexpr float kSlope = 1.59576912F;  // (8 / pi)^(1/2)
  const auto like_normal = [](Vec x) { return logistic(x * kSlope * (x * x * 0.044715F + 1.0F)); };
  switch (kind) {
    case Activation::kNone:
      if (in != out) std::memcpy(out, in, sizeof(float) * static_cast<size_t>(count));
      return;
    case Activation::kGelu:
      return scale_by([](Vec x) { return normal(x); }, in, out, count);
    case Activation::kGeluTanh:
      return scale_by(like_normal, in, out, count);
    case Activation::kSwish:
      return scale_by([](Vec x) { return logistic(x); }, in, out, count);
  }
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
