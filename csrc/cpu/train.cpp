#include "cpu/train.h"

#include <chrono>
#include <list>
#include <vector>

#include "cpu/cohorts.h"
#include "cpu/trainee.h"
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

// `example_at` for each position. With the Feistel network as a table, its rounds overlap.
std::vector<uint32_t> order_of(const Probe& probe, int32_t epoch) {
  const auto size = static_cast<uint32_t>(probe.train.size);
  const uint32_t key = order_key(probe, epoch);
  const uint32_t half = half_bits(size);
  std::vector<uint32_t> order(size_t{1} << (2 * half));
  for (size_t i = 0; i < order.size(); ++i) order[i] = feistel(key, static_cast<uint32_t>(i), half);
  for (uint32_t position = 0; position < size; ++position) {
    while (order[position] >= size) order[position] = order[order[position]];
  }
  order.resize(size);
  return order;
}

void train_cohort(const Call& call, const Cohort& cohort, const Build& build,
                  const std::atomic<bool>& cancelled) {
  const auto began = std::chrono::steady_clock::now();
  const Probe& any = call.probes[cohort.front()];
  std::list<Trainee> trainees;
  for (const int32_t index : cohort) {
    trainees.emplace_back(call.pool, call.probes[index], build, call.outcomes[index]);
  }
  size_t epochs = 0;
  for (int32_t epoch = 0; !trainees.empty(); ++epoch) {
    if (cancelled) return;
    epochs += trainees.size();
    const std::vector<uint32_t> order = order_of(any, epoch);
    for (Trainee& trainee : trainees) trainee.begin_epoch(order);
    for (int64_t start = 0; start < any.train.size; start += any.batch_size) {
      for (Trainee& trainee : trainees) trainee.step(static_cast<int32_t>(start));
    }
    for (Trainee& trainee : trainees) {
      trainee.end_epoch();
      if (!trainee.learning()) trainee.finish();
    }
    trainees.remove_if([](const Trainee& trainee) { return !trainee.learning(); });
  }
  const std::chrono::duration<float> taken = std::chrono::steady_clock::now() - began;
  for (const int32_t index : cohort) {
    Outcome& out = call.outcomes[index];
    out.seconds = taken.count() * static_cast<float>(out.epochs) / static_cast<float>(epochs);
  }
}

}  // namespace

void train(const Call& call, const Build& build, int32_t threads, const Monitor& monitor) {
  const std::vector<Cohort> cohorts = cohorts_of(call, threads);
  const Job job = [&](int32_t number, const std::atomic<bool>& cancelled) {
    flush_subnormals();
    train_cohort(call, cohorts[number], build, cancelled);
  };
  const auto finished = [&](int32_t number) {
    if (!monitor.finished) return;
    for (const int32_t index : cohorts[number]) monitor.finished(index);
  };
  run_jobs(static_cast<int32_t>(cohorts.size()), threads, job, {finished, monitor.waiting});
}

}  // namespace morphstore::cpu
