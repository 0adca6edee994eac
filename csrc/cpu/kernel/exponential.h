// Powers of two, in vectors of float32 or float64.
#pragma once

#include "cpu/kernel/vector.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

template <typename Real>
struct Format;

template <>
struct Format<float> {
  using Vector = Vec;
  using Words = Bits;
  static constexpr unsigned kDigits = 23;
  static constexpr float kShift = 0x1.8p23F + 127;
  static constexpr int kTerms = 7;
};

template <>
struct Format<double> {
  using Vector = double __attribute__((vector_size(sizeof(Vec))));
  using Words = uint64_t __attribute__((vector_size(sizeof(Vec))));
  static constexpr unsigned kDigits = 52;
  static constexpr double kShift = 0x1.8p52 + 1023;
  static constexpr int kTerms = 14;
};

template <typename Real>
constexpr Real kLog2E = static_cast<Real>(1.4426950408889634);

// 2^x for x <= 0, or NaN. The nearest integer becomes the exponent. What is left is at most 1/2,
// where kTerms of the Taylor series are within rounding.
template <typename Real, typename Vector = typename Format<Real>::Vector>
inline Vector power_of_two(Vector x) {
  using Own = Format<Real>;
  constexpr Real kLowest = -100;  // still normal after its products
  constexpr auto kLn2 = static_cast<Real>(0.6931471805599453);
  x = x < kLowest ? Vector{} + kLowest : x;
  const Vector shifted = x + Own::kShift;  // its low bits are the biased exponent
  const Vector rest = (x - (shifted - Own::kShift)) * kLn2;
  Vector series = Vector{} + 1;
  _Pragma("GCC unroll 13") for (int n = Own::kTerms - 1; n > 0; --n) {
    series = series * (rest * (1 / static_cast<Real>(n))) + 1;
  }
  const auto exponent = reinterpret_cast<typename Own::Words>(shifted) << Own::kDigits;
  return series * reinterpret_cast<Vector>(exponent);
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
