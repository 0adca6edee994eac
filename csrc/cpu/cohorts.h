// Which probes of a call can share their reads from memory.
#pragma once

#include <vector>

#include "probe.h"

namespace morphstore::cpu {

// Probes, by index, whose batches are the same layers of the same rows. They may differ in head,
// labels, rates and scales. They take turns on each batch, so only the first waits for memory.
using Cohort = std::vector<int32_t>;

// Each probe is in one. They are in the order of their first probes.
std::vector<Cohort> cohorts_of(const Call& call, int32_t threads);

}  // namespace morphstore::cpu
