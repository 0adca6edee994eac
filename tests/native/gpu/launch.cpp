// csrc/cuda/launch.h on the CPU: the kernel's own source, with a thread for each block.
#include "cuda/launch.h"

#include <algorithm>
#include <future>
#include <vector>

#include "cuda/arrays.h"
#include "kernel.h"
#include "watch.h"

namespace morphstore::cuda {
namespace {

using watch::allow;
using watch::Use;

constexpr size_t kBlockArrays = 2;  // the launch and shared memory, which outlast a probe

struct Block {
  const Launch& launch;
  Shared shared;
};

thread_local const Block* block = nullptr;

// The pool ends, as far as the probe can know, with the last row that it names.
void allow_inputs(const Pool& pool, const Probe& original) {
  Probe probe = original;
  allow("the probe", &original, sizeof original, Use::kInput);
  visit_inputs(probe, [](const void* array, int64_t bytes) {
    allow("an array of the probe", array, bytes, Use::kInput);
  });
  int64_t rows = 0;
  for (const Split& split : {probe.train, probe.dev, probe.test}) {
    for (int32_t i = 0; i < split.size; ++i) rows = std::max(rows, int64_t{split.rows[i]} + 1);
  }
  const auto element = static_cast<int64_t>(pool.element);
  allow("the pool", pool.data, rows * pool.row_stride * element, Use::kInput);
  visit_array(pool.scales, rows * pool.layers, [](const void* array, int64_t bytes) {
    allow("the pool's scales", array, bytes, Use::kInput);
  });
}

void allow_probe(const Launch& launch, int32_t index) {
  const Pool& pool = launch.call.pool;
  const Probe& probe = launch.call.probes[index];
  Outcome& out = launch.call.outcomes[index];
  watch::keep_first(kBlockArrays);
  Workspace own = workspace_of(pool, probe, launch.memory + block_index() * launch.block_bytes);
  visit_workspace(own, probe, [](const char* name, const auto* array, int64_t count) {
    constexpr int64_t kSize = sizeof(*array);
    allow(name, array, (count - (has_fault(name) ? 1 : 0)) * kSize, Use::kFresh, kSize == 2);
  });
  allow_inputs(pool, probe);
  allow("the outcome", &out, sizeof out, Use::kChanged);
  visit_outputs(pool, probe, out, [](const void* array, int64_t bytes) {
    allow("an array of the outcome", array, bytes, Use::kFresh);
  });
}

void run_block(const Launch& launch, int32_t index) {
  Block own{launch, {}};
  block = &own;
  const watch::Scope scope;
  allow("the launch", &launch, sizeof launch, Use::kInput);
  allow("shared memory", &own.shared, sizeof own.shared, Use::kFresh);
  const auto body = [](void* argument) {
    kernel_train(static_cast<Block*>(argument)->launch, static_cast<Block*>(argument)->shared);
  };
  fibers::run_block(index, body, &own);
}

}  // namespace

int32_t take_ticket(int32_t* counter) {
  const int32_t ticket = __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
  if (ticket < block->launch.call.count) allow_probe(block->launch, ticket);
  return ticket;
}

int32_t driver_version() { return 1; }
int32_t device_count() { return 1; }
int32_t resident_blocks(int32_t /*device*/) { return 2; }
std::string built_with() { return "emulation"; }  // NOLINT(modernize-use-string-view)

// The launch is complete on return, and a block's failure is thrown.
void start(const Launch& launch, int32_t /*device*/, uintptr_t /*stream*/) {
  read_fault();
  std::vector<std::future<void>> blocks;
  blocks.reserve(launch.blocks);
  for (int32_t index = 0; index < launch.blocks; ++index) {
    blocks.push_back(std::async(std::launch::async, run_block, std::cref(launch), index));
  }
  for (std::future<void>& running : blocks) running.get();
}

}  // namespace morphstore::cuda
