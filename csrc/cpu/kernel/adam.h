// Parameters with their Adam state, all in float32.
#pragma once

#include "cpu/kernel/vector.h"
#include "protocol.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// Padding has a zero gradient, and so stays zero.
struct Parameters {
  explicit Parameters(Index size) : values(size), first(size), second(size) {}

  void update(Index index, Vec gradient, AdamStep step) const {
    const Vec m = load(first.at(index)) * float{kBeta1} + gradient * float{1 - kBeta1};
    const Vec v = load(second.at(index)) * float{kBeta2} + gradient * gradient * float{1 - kBeta2};
    store(first.at(index), m);
    store(second.at(index), v);
    store(values.at(index), load(values.at(index)) - m * step.size / (root(v) + step.epsilon));
  }

  Buffer<float> values;
  Buffer<float> first;
  Buffer<float> second;
};

// Parameters whose gradient is summed in memory over a batch.
struct SmallParameters : Parameters {
  explicit SmallParameters(Index count)
      : Parameters(round_up(count, kLanes)), size(round_up(count, kLanes)), gradient(size) {}

  void add_gradients(const float* terms) const {
    for (Index i = 0; i < size; i += kLanes) {
      store(gradient.at(i), load(gradient.at(i)) + load(terms + i));
    }
  }

  void apply(AdamStep step) {
    for (Index i = 0; i < size; i += kLanes) update(i, load(gradient.at(i)), step);
    gradient.clear();
  }

  Index size;
  Buffer<float> gradient;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
