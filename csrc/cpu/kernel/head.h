// Everything after the first product: bias, ReLU, dropout, the output layer and the loss. It runs
// in float32 in every build. A whole block goes through it at once, so that the weights of many
// classes are read once for all its rows.
#pragma once

#include "cpu/kernel/adam.h"
#include "cpu/kernel/dropout.h"
#include "cpu/kernel/softmax.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

class Head {
 public:
  // The first product and its gradient have `stride` floats in a row.
  Head(const Probe& probe, Index units, Index stride)
      : probe_(probe),
        width_(round_up(units, kLanes)),
        stride_(stride),
        classes_(probe.hidden > 0 ? probe.classes : 0),
        b1_(width_),
        w2_(classes_ * width_),
        b2_(classes_),
        h_(kBlock * stride),
        dh_(kBlock * stride),
        logits_(kBlock * b2_.size),
        dropout_(probe, Stream::kHiddenDropout, probe.hidden) {}

  [[nodiscard]] const Parameters& b1() const { return b1_; }
  [[nodiscard]] const Parameters& w2() const { return w2_; }  // (class, width)
  [[nodiscard]] const Parameters& b2() const { return b2_; }
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] float* h() const { return h_.at(); }
  [[nodiscard]] const float* dh() const { return dh_.at(); }
  Dropout& dropout() { return dropout_; }

  [[nodiscard]] float* logits(Index row) const {
    return probe_.hidden > 0 ? logits_.at(row * b2_.size) : h_.at(row * stride_);
  }

  // Turns the first product in `h` into activations, and those into logits.
  [[gnu::flatten, gnu::noinline]] void forward() const {
    for (Index row = 0; row < kBlock; ++row) {
      float* h = h_.at(row * stride_);
      for (Index i = 0; i < width_; i += kLanes) {
        Vec x = load(h + i) + load(b1_.values.at(i));
        if (probe_.relu) x = x > 0 ? x : Vec{};
        store(h + i, probe_.hidden > 0 ? dropout_.mask(x * dropout_.gain(), row, i) : x);
      }
    }
    for (Index c = 0; c < classes_; ++c) {
      for (Index row = 0; row < kBlock; row += kTileRows) forward_tile(row, c);
    }
  }

  // Writes `dh`, the gradient of the batch's mean cross-entropy. Rows after `count` only fill the
  // block, and get none.
  void backward(const int32_t* labels, Index count, Index batch) {
    dh_.clear();
    const float weight = 1.0F / static_cast<float>(batch);
    for (Index row = 0; row < count; ++row) {
      float* dlogits = probe_.hidden > 0 ? logits(row) : dh_.at(row * stride_);
      class_shares(logits(row), probe_.classes, dlogits);
      dlogits[labels[row]] -= 1.0F;
      for (Index c = 0; c < probe_.classes; ++c) dlogits[c] *= weight;
    }
    if (probe_.hidden > 0) backward_hidden(count);
    for (Index row = 0; row < count; ++row) b1_.add_gradients(dh_.at(row * stride_));
  }

  void update(AdamStep step) {
    b1_.apply(step);
    w2_.apply(step);
    b2_.apply(step);
  }

 private:
  // Four sums, one for each row, hide the latency of a multiply-add.
  static constexpr Index kTileRows = 4;
  static_assert(kBlock % kTileRows == 0);

  // Their weights and gradients (14 KB with 50 units) stay in L1 for all of a block.
  static constexpr Index kSpanClasses = 32;

  void forward_tile(Index row, Index c) const {
    Vec total[kTileRows] = {};
    for (Index i = 0; i < width_; i += kLanes) {
      const Vec w = load(w2_.values.at(c * width_ + i));
      MORPHSTORE_UNROLL for (Index r = 0; r < kTileRows; ++r) {
        total[r] += load(h_.at((row + r) * stride_ + i)) * w;
      }
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileRows; ++r) {
      logits_[(row + r) * b2_.size + c] = sum(total[r]) + b2_.values[c];
    }
  }

  // From the logits' gradient, which has taken their place.
  [[gnu::flatten, gnu::noinline]] void backward_hidden(Index count) {
    std::memset(logits(count), 0, sizeof(float) * (kBlock - count) * b2_.size);
    for (Index row = 0; row < count; ++row) b2_.add_gradients(logits(row));
    for (Index first = 0; first < classes_; first += kSpanClasses) {
      for (Index row = 0; row < count; row += kTileRows) {
        for (Index i = 0; i < width_; i += kLanes) backward_tile(row, i, first);
      }
    }
    for (Index row = 0; row < count; ++row) {
      for (Index i = 0, at = row * stride_; i < width_; i += kLanes, at += kLanes) {
        Vec total = load(dh_.at(at));
        if (probe_.relu) total = load(h_.at(at)) > 0 ? total : Vec{};
        store(dh_.at(at), dropout_.mask(total * dropout_.gain(), row, i));
      }
    }
  }

  // Adds to both gradients, for one vector of units from `i` and the span of classes from `first`.
  void backward_tile(Index row, Index i, Index first) {
    Vec h[kTileRows];
    Vec dh[kTileRows];
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileRows; ++r) {
      h[r] = load(h_.at((row + r) * stride_ + i));
      dh[r] = load(dh_.at((row + r) * stride_ + i));
    }
    const Index end = smaller(first + kSpanClasses, classes_);
    for (Index c = first, at = first * width_ + i; c < end; ++c, at += width_) {
      const Vec w = load(w2_.values.at(at));
      Vec dw = load(w2_.gradient.at(at));
      MORPHSTORE_UNROLL for (Index r = 0; r < kTileRows; ++r) {
        const Vec factor = broadcast(logits_.at((row + r) * b2_.size + c));
        dh[r] += factor * w;
        dw += factor * h[r];
      }
      store(w2_.gradient.at(at), dw);
    }
    MORPHSTORE_UNROLL for (Index r = 0; r < kTileRows; ++r) {
      store(dh_.at((row + r) * stride_ + i), dh[r]);
    }
  }

  const Probe& probe_;
  Index width_;
  Index stride_;
  Index classes_;  // of the output layer: none without a hidden layer
  SmallParameters b1_;
  SmallParameters w2_;
  SmallParameters b2_;
  Buffer<float> h_;  // (row, unit), like the next
  Buffer<float> dh_;
  Buffer<float> logits_;  // (row, class)
  Dropout dropout_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
