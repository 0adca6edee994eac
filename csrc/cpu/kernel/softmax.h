// From one row's logits to its classes' probabilities.
#pragma once

#include "cpu/kernel/exponential.h"
#include "protocol.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// Writes softmax(logits), perhaps in place. With many classes, the C library's exponentials would
// take longer than the output layer. Few keep them, since their stored results came from those.
inline void class_shares(const float* logits, int32_t classes, float* shares) {
  if (classes <= kFewClasses) {
    softmax(logits, classes, shares);
    return;
  }
  const Index whole = classes / kLanes * kLanes;
  Vec tops = load(logits + classes - kLanes);
  for (Index c = 0; c < whole; c += kLanes)
    tops = load(logits + c) > tops ? load(logits + c) : tops;
  float top = tops[0];
  for (Index lane = 1; lane < kLanes; ++lane) top = tops[lane] > top ? tops[lane] : top;
  Vec totals{};
  for (Index c = 0; c < whole; c += kLanes) {
    const Vec powers = power_of_two<float>((load(logits + c) - top) * kLog2E<float>);
    store(shares + c, powers);
    totals += powers;
  }
  float total = sum(totals);
  for (Index c = whole; c < classes; ++c) {
    shares[c] = expf(logits[c] - top);
    total += shares[c];
  }
  const float factor = 1.0F / total;
  for (Index c = 0; c < classes; ++c) shares[c] *= factor;
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
