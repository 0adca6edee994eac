// Runs independent jobs on std::thread. OpenMP would add a second runtime beside torch's.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace morphstore {

// A job calls `report` for each of its results, as soon as it has it. One that takes long should
// return early once `cancelled` is set.
using Report = std::function<void(int32_t result)>;
using Job =
    std::function<void(int32_t index, const Report& report, const std::atomic<bool>& cancelled)>;

// Both run on the calling thread. If one throws, the jobs are cancelled and the exception goes on.
struct Monitor {
  std::function<void(int32_t result)> finished;
  std::function<void()> waiting;  // about 20 times a second, which is where Ctrl-C is noticed
};

// Returns once the `count` jobs have reported that many `results`.
void run_jobs(int32_t count, int32_t results, int32_t threads, const Job& job,
              const Monitor& monitor);

}  // namespace morphstore
