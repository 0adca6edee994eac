#include "cpu/train.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <memory>
#include <vector>

#include "protocol.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace morphstore::cpu {
namespace {

// A dead unit's Adam moments decay into subnormals, which take a slow path on many x86 cores. The
// setting belongs to the worker thread and ends with it.
void flush_subnormals() {
#ifdef __x86_64__
  constexpr unsigned kFlushInputsAndResults = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushInputsAndResults);
#endif
}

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

void train_epoch(Kernel& kernel, const Probe& probe, int32_t epoch) {
  std::vector<int32_t> rows(probe.train.size);
  std::vector<int32_t> labels(probe.train.size);
  for (int32_t position = 0; position < probe.train.size; ++position) {
    const uint32_t example = example_at(probe, epoch, position);
    rows[position] = probe.train.rows[example];
    labels[position] = probe.train.labels[example];
  }
  kernel.train({rows.data(), labels.data(), probe.train.size});
}

template <typename T>
void deliver(const std::vector<T>& values, T* wanted) {
  if (wanted != nullptr) std::copy(values.begin(), values.end(), wanted);
}

void train_probe(const Pool& pool, const Probe& probe, const Build& build,
                 const std::atomic<bool>& cancelled, Outcome& out) {
  const auto start = std::chrono::steady_clock::now();
  const std::unique_ptr<Kernel> kernel(build.new_kernel(pool, probe));
  const Layout at = layout_of(pool, probe);
  std::vector<float> best(at.size);
  for (int64_t i = 0; i < at.size; ++i) best[i] = initial_weight(at, probe.seed, i);
  kernel->set_weights(best.data());

  out.epochs = 0;
  while (out.epochs < probe.max_epochs && !should_stop(out.dev_loss, out.dev_correct, out.epochs)) {
    if (cancelled) return;
    train_epoch(*kernel, probe, out.epochs);
    const Scores dev = score(*kernel, probe.dev, probe.classes);
    out.dev_loss[out.epochs] = dev.mean_loss;
    out.dev_correct[out.epochs] = dev.correct;
    ++out.epochs;
    if (out.epochs == 1 || dev.correct > out.dev_correct[out.best_epoch - 1]) {
      out.best_epoch = out.epochs;
      kernel->get_weights(best.data());
    }
  }
  if (out.moments != nullptr) kernel->get_moments(out.moments);

  kernel->set_weights(best.data());
  const Scores test = score(*kernel, probe.test, probe.classes);
  deliver(test.predictions, out.predictions);
  deliver(test.losses, out.test_loss);
  deliver(test.logits, out.test_logits);
  deliver(best, out.weights);
  softmax(best.data(), probe.layer_count, out.layer_weights);
  out.seconds = std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

void train(const Call& call, const Build& build, int32_t threads, const Monitor& monitor) {
  const Job job = [&](int32_t index, const std::atomic<bool>& cancelled) {
    flush_subnormals();
    train_probe(call.pool, call.probes[index], build, cancelled, call.outcomes[index]);
  };
  run_jobs(call.count, threads, job, monitor);
}

}  // namespace morphstore::cpu
