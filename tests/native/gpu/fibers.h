// Runs a block's threads as fibers on one CPU thread, in the most hostile order that CUDA allows.
//
// Each warp runs alone until it reaches a block's barrier, and each lane alone until it reaches a
// warp's collective, in orders that are shuffled every time.
#pragma once

#include <cstdint>

namespace morphstore::cuda::fibers {

// Given the address of each lane's operands, this computes all their results.
using Collective = void (*)(void* const* lanes);

// Runs `body(argument)` on every thread. Throws std::runtime_error if threads disagree on a barrier
// or collective, or one calls `fail`.
void run_block(int32_t index, void (*body)(void*), void* argument);

// Stops the block where it is. No destructor runs.
[[noreturn]] [[gnu::format(printf, 1, 2)]] void fail(const char* format, ...);

// They are constant for any one fiber.
[[gnu::const]] int32_t block_index();
[[gnu::const]] int32_t thread_index();

void wait_for_block(int32_t line);
void wait_for_warp(Collective collective, void* operands);

}  // namespace morphstore::cuda::fibers
