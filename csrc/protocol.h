// The parts of the training protocol that no backend may vary. docs/method.md states them.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): the C names also exist on a GPU

#include <cstdint>

#include "probe.h"
#include "random.h"

namespace morphstore {

constexpr double kBeta1 = 0.9;
constexpr double kBeta2 = 0.999;
constexpr float kEpsilon = 1e-8F;
constexpr int32_t kStopWindow = 5;

// The constants of one Adam step, with both bias corrections folded in.
struct AdamStep {
  float size;
  float epsilon;
};

// Takes each beta to the power of the step's number, counted from 1.
MORPHSTORE_SHARED AdamStep adam_step(float lr, double beta1_power, double beta2_power) {
  const double second = sqrt(1 - beta2_power);
  return {static_cast<float>(lr * second / (1 - beta1_power)),
          static_cast<float>(kEpsilon * second)};
}

// The mix starts level. Everything else is uniform in +-1 / sqrt(fan-in).
MORPHSTORE_SHARED float initial_weight(const Layout& at, uint32_t seed, int64_t index) {
  if (index < at.w1) return 0.0F;
  const auto fan_in = static_cast<float>(index < at.w2 ? at.inputs : at.units);
  const uint32_t bits = draw(stream_key(seed, Stream::kWeights), static_cast<uint32_t>(index));
  return signed_unit(bits) / sqrtf(fan_in);
}

MORPHSTORE_SHARED uint32_t order_key(const Probe& probe, int32_t epoch) {
  return draw(stream_key(probe.seed, Stream::kOrder), static_cast<uint32_t>(epoch));
}

// The train example at `position` in the order of an epoch, both counted from 0.
MORPHSTORE_SHARED uint32_t example_at(const Probe& probe, int32_t epoch, int32_t position) {
  return permuted(order_key(probe, epoch), static_cast<uint32_t>(position),
                  static_cast<uint32_t>(probe.train.size));
}

// Whether the last five epochs improved on the five before in neither dev loss nor dev accuracy.
MORPHSTORE_SHARED bool should_stop(const float* dev_loss, const int32_t* dev_correct,
                                   int32_t epochs) {
  if (epochs < 2 * kStopWindow) return false;
  double loss_change = 0;
  int64_t correct_change = 0;
  for (int32_t epoch = epochs - kStopWindow; epoch < epochs; ++epoch) {
    loss_change += static_cast<double>(dev_loss[epoch]) - dev_loss[epoch - kStopWindow];
    correct_change += dev_correct[epoch] - dev_correct[epoch - kStopWindow];
  }
  const bool improved = loss_change < 0 || correct_change > 0;  // a NaN loss is no improvement
  return !improved;
}

// Writes softmax(logits) and returns log(sum(exp(logits))).
MORPHSTORE_SHARED float softmax(const float* logits, int32_t size, float* shares) {
  float top = logits[0];
  for (int32_t i = 1; i < size; ++i) top = logits[i] > top ? logits[i] : top;
  float total = 0;
  for (int32_t i = 0; i < size; ++i) {
    shares[i] = expf(logits[i] - top);
    total += shares[i];
  }
  for (int32_t i = 0; i < size; ++i) shares[i] /= total;
  return top + logf(total);
}

}  // namespace morphstore
