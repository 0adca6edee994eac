// The `cpu` backend.
#pragma once

#include "cpu/builds.h"
#include "parallel.h"
#include "probe.h"

namespace morphstore::cpu {

// Trains each probe on one thread, from initial weights to early stop. An outcome is complete once
// the monitor hears of it, and depends only on the rows, the probe and the build.
void train(const Call& call, const Build& build, int32_t threads, const Monitor& monitor);

}  // namespace morphstore::cpu
