#include "cpu/train.h"

#include <map>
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

void train_cohort(const Call& call, const Cohort& cohort, const Build& build, const Report& report,
                  const std::atomic<bool>& cancelled) {
  const Probe& any = call.probes[cohort.front()];
  std::map<int32_t, Trainee> trainees;
  for (const int32_t index : cohort) {
    trainees.try_emplace(index, call.pool, call.probes[index], build, call.outcomes[index]);
  }
  for (int32_t epoch = 0; !trainees.empty() && !cancelled; ++epoch) {
    const std::vector<uint32_t> order = order_of(any, epoch);
    for (auto& [index, trainee] : trainees) trainee.begin_epoch(order);
    for (int64_t start = 0; start < any.train.size; start += any.batch_size) {
      for (auto& [index, trainee] : trainees) trainee.step(static_cast<int32_t>(start));
    }
    for (const int32_t index : cohort) {
      const auto found = trainees.find(index);
      if (found == trainees.end() || found->second.end_epoch()) continue;
      found->second.finish();
      trainees.erase(found);
      report(index);
    }
  }
}

}  // namespace

void train(const Call& call, const Build& build, int32_t threads, const Monitor& monitor) {
  const std::vector<Cohort> cohorts = cohorts_of(call, threads);
  const Job job = [&](int32_t number, const Report& report, const std::atomic<bool>& cancelled) {
    flush_subnormals();
    train_cohort(call, cohorts[number], build, report, cancelled);
  };
  run_jobs(static_cast<int32_t>(cohorts.size()), call.count, threads, job, monitor);
}

}  // namespace morphstore::cpu
