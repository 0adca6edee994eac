#include "cpu/trainee.h"

#include <algorithm>
#include <array>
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

struct Scores {
  std::vector<float> logits;
  std::vector<float> losses;
  std::vector<int32_t> predictions;
  float mean_loss = 0;
  int32_t correct = 0;
};

Scores score(Kernel& kernel, const Split& split, int32_t classes) {
  Scores scores;
  scores.logits.resize(static_cast<size_t>(split.size) * classes);
  kernel.predict(split, scores.logits.data());
  std::array<float, kMaxClasses> shares{};
  double total = 0;
  for (int64_t i = 0; i < split.size; ++i) {
    const float* logits = &scores.logits[i * classes];
    const auto best = static_cast<int32_t>(std::max_element(logits, logits + classes) - logits);
    scores.predictions.push_back(best);
    scores.losses.push_back(softmax(logits, classes, shares.data()) - logits[split.labels[i]]);
    scores.correct += best == split.labels[i] ? 1 : 0;
    total += scores.losses.back();
  }
  scores.mean_loss = static_cast<float>(total / split.size);
  return scores;
}

template <typename T>
void deliver(const std::vector<T>& values, T* wanted) {
  if (wanted != nullptr) std::copy(values.begin(), values.end(), wanted);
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
  const Scores dev = score(*kernel_, probe_.dev, probe_.classes);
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
  const Scores test = score(*kernel_, probe_.test, probe_.classes);
  deliver(test.predictions, out_.predictions);
  deliver(test.losses, out_.test_loss);
  deliver(test.logits, out_.test_logits);
  deliver(best_, out_.weights);
  softmax(best_.data(), probe_.layer_count, out_.layer_weights);
}

}  // namespace morphstore::cpu
