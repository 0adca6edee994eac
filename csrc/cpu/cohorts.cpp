#include "cpu/cohorts.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

namespace morphstore::cpu {
namespace {

// With more, the probes' own weights (1 MB each for mBERT) push the batch out of cache.
constexpr int32_t kLargest = 4;

// Probes stop at different epochs, so a thread needs several cohorts for all to finish together.
constexpr int32_t kCohortsPerThread = 3;

// One layer's rows stay in cache anyway, and concatenated layers or many classes can have more
// weights than a batch has values. There the turns would only evict weights.
bool can_share(const Probe& probe) {
  return probe.layer_count > 1 && !probe.concat && probe.classes <= kFewClasses;
}

std::string_view bytes_of(const int32_t* values, int32_t count) {
  return {reinterpret_cast<const char*>(values), sizeof(int32_t) * count};
}

auto batches_of(const Probe& probe) {
  return std::tuple(probe.seed, probe.batch_size, bytes_of(probe.layers, probe.layer_count),
                    bytes_of(probe.train.rows, probe.train.size));
}

}  // namespace

std::vector<Cohort> cohorts_of(const Call& call, int32_t threads) {
  const auto sharers =
      static_cast<int32_t>(std::count_if(call.probes, call.probes + call.count, can_share));
  const int32_t even = threads > 1 ? sharers / threads / kCohortsPerThread : kLargest;
  const auto largest = static_cast<size_t>(std::clamp(even, 1, kLargest));
  std::vector<Cohort> cohorts;
  std::map<decltype(batches_of(Probe{})), size_t> latest;
  for (int32_t index = 0; index < call.count; ++index) {
    const Probe& probe = call.probes[index];
    if (!can_share(probe)) {
      cohorts.push_back({index});
      continue;
    }
    const auto [entry, first] = latest.try_emplace(batches_of(probe));
    if (first || cohorts[entry->second].size() == largest) {
      entry->second = cohorts.size();
      cohorts.emplace_back();
    }
    cohorts[entry->second].push_back(index);
  }
  return cohorts;
}

}  // namespace morphstore::cpu
