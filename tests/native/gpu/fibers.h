// Runs a block's threads as fibers on one CPU thread, in the most hostile order that CUDA allows.
//
// Each warp runs alone until it reaches a block's barrier, and each lane alone until it reaches a
// warp's collective, in orders that are shuffled every time. So a missing barrier reads stale data.
#pragma once

#include <cstdint>
#include <functional>

namespace morphstore::cuda::fibers {

// Given the address of each lane's operands, this computes all their results.
using Collective = void (*)(void* const* lanes);

// Runs `body` on every thread. Threads that disagree on a barrier or collective abort the process.
void run_block(int32_t index, const std::function<void()>& body);

int32_t block_index();
int32_t thread_index();
void wait_for_block(int32_t line);
void wait_for_warp(Collective collective, void* operands);

}  // namespace morphstore::cuda::fibers
