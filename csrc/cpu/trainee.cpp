#include "cpu/trainee.h"

#include <algorithm>
#include <chrono>

#include "protocol.h"

namespace morphstore::cpu {
namespace {

// Adds its own lifetime to a count of seconds.
class Stopwatch {
 public:
  explicit Stopwatch(float& seconds) : seconds_(seconds) {}
  ~Stopwatch() { seconds_ += std::chrono::duration<float>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  float& seconds_;
  Clock::time_point start_ = Clock::now();
};

struct Score {
  float mean_loss = 0;
  int32_t correct = 0;
};

// A large split's logits could outweigh its rows, so it goes in pieces. Each example's results go
// to those arrays of `each` that are not null.
Score score(Kernel& kernel, const Split& split, int32_t classes, const Outcome& each = {}) {
  constexpr int64_t kPiece = 256;
  std::vector<float> piece(std::min<int64_t>(kPiece, split.size) * classes);
  std::vector<float> shares(classes);
  double total = 0;
  int32_t correct = 0;
  for (int64_t start = 0; start < split.size; start += kPiece) {
    const auto count = static_cast<int32_t>(std::min(kPiece, split.size - start));
    float* logits = each.test_logits != nullptr ? each.test_logits + start * classes : piece.data();
    kernel.predict({split.rows + start, nullptr, count}, logits);
    for (int64_t i = start; i < start + count; ++i, logits += classes) {
      const auto best = static_cast<int32_t>(std::max_element(logits, logits + classes) - logits);
      const float loss = softmax(logits, classes, shares.data()) - logits[split.labels[i]];
      correct += best == split.labels[i] ? 1 : 0;
      total += loss;
      if (each.predictions != nullptr) each.predictions[i] = best;
      if (each.test_loss != nullptr) each.test_loss[i] = loss;
    }
  }
  return {static_cast<float>(total / split.size), correct};
}

}  // namespace

Trainee::Trainee(const Pool& pool, const Probe& probe, const Build& build, Outcome& out)
    : probe_(probe),
      out_(out),
      kernel_(build.new_kernel(pool, probe)),
      rows_(probe.train.size),
      labels_(probe.train.size) {
  out_.epochs = 0;
  out_.seconds = 0;
  const Stopwatch watch(out_.seconds);
  const Layout at = layout_of(pool, probe);
  best_.resize(at.size);
  for (int64_t i = 0; i < at.size; ++i) best_[i] = initial_weight(at, probe.seed, i);
  kernel_->set_weights(best_.data());
}

void Trainee::begin_epoch(const std::vector<uint32_t>& order) {
  for (size_t position = 0; position < order.size(); ++position) {
    rows_[position] = probe_.train.rows[order[position]];
    labels_[position] = probe_.train.labels[order[position]];
  }
}

void Trainee::step(int32_t start) {
  const Stopwatch watch(out_.seconds);
  kernel_->step({rows_.data(), labels_.data(), probe_.train.size}, start);
}

bool Trainee::end_epoch() {
  const Stopwatch watch(out_.seconds);
  const Score dev = score(*kernel_, probe_.dev, probe_.classes);
  out_.dev_loss[out_.epochs] = dev.mean_loss;
  out_.dev_correct[out_.epochs] = dev.correct;
  ++out_.epochs;
  if (out_.epochs == 1 || dev.correct > out_.dev_correct[out_.best_epoch - 1]) {
    out_.best_epoch = out_.epochs;
    kernel_->get_weights(best_.data());
  }
  return out_.epochs < probe_.max_epochs &&
         !should_stop(out_.dev_loss, out_.dev_correct, out_.epochs);
}

void Trainee::finish() {
  const Stopwatch watch(out_.seconds);
  if (out_.moments != nullptr) kernel_->get_moments(out_.moments);
  kernel_->set_weights(best_.data());
  score(*kernel_, probe_.test, probe_.classes, out_);
  if (out_.weights != nullptr) std::copy(best_.begin(), best_.end(), out_.weights);
  softmax(best_.data(), probe_.layer_count, out_.layer_weights);
}

}  // namespace morphstore::cpu
