// Everything after the first product: bias, ReLU, dropout and the output layer. It is a small part
// of the work, and runs in float32 in every build.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/dropout.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class Head {
 public:
  Head(const Probe& probe, Index units)
      : probe_(probe),
        width_(round_up(units, kLanes)),
        b1_(width_),
        w2_(probe.hidden > 0 ? probe.classes * width_ : 0),
        b2_(probe.hidden > 0 ? probe.classes : 0),
        dropout_(probe, Stream::kHiddenDropout, units) {}

  [[nodiscard]] const Parameters& b1() const { return b1_; }
  [[nodiscard]] const Parameters& w2() const { return w2_; }  // (class, width)
  [[nodiscard]] const Parameters& b2() const { return b2_; }
  [[nodiscard]] Index width() const { return width_; }
  Dropout& dropout() { return dropout_; }

  // Turns one row's first product into its activations, in place, and writes its logits.
  void forward(Index row, float* h, float* logits) const {
    for (Index i = 0; i < width_; i += kLanes) {
      Vec x = load(h + i) + load(b1_.values.at(i));
      if (probe_.relu) x = x > 0 ? x : Vec{};
      store(h + i, probe_.hidden > 0 ? dropout_.mask(x * dropout_.gain(), row, i) : x);
    }
    if (probe_.hidden == 0) {
      std::memcpy(logits, h, sizeof(float) * probe_.classes);
      return;
    }
    for (Index c = 0; c < probe_.classes; ++c) {
      const float* w = w2_.values.at(c * width_);
      Vec total{};
      for (Index i = 0; i < width_; i += kLanes) total += load(h + i) * load(w + i);
      logits[c] = sum(total) + b2_.values[c];
    }
  }

  // Writes the first product's gradient for one row, given that of its logits.
  void backward(Index row, const float* h, const float* dlogits, float* dh) {
    if (probe_.hidden == 0) {
      std::memcpy(dh, dlogits, sizeof(float) * probe_.classes);
    } else {
      for (Index c = 0; c < probe_.classes; ++c) b2_.gradient[c] += dlogits[c];
      for (Index i = 0; i < width_; i += kLanes) {
        const Vec activation = load(h + i);
        Vec total{};
        for (Index c = 0; c < probe_.classes; ++c) {
          total += dlogits[c] * load(w2_.values.at(c * width_ + i));
          w2_.add_gradient(c * width_ + i, dlogits[c] * activation);
        }
        if (probe_.relu) total = activation > 0 ? total : Vec{};
        store(dh + i, dropout_.mask(total * dropout_.gain(), row, i));
      }
    }
    for (Index i = 0; i < width_; i += kLanes) b1_.add_gradient(i, load(dh + i));
  }

  void update(AdamStep step) {
    b1_.apply(step);
    w2_.apply(step);
    b2_.apply(step);
  }

 private:
  const Probe& probe_;
  Index width_;
  SmallParameters b1_;
  SmallParameters w2_;
  SmallParameters b2_;
  Dropout dropout_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
