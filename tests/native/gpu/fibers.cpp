// ucontext starts each fiber. Switching uses the compiler's own jumps, which make no system call
// and are hidden from sanitizers.
#include "fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>

#include "cuda/workspace.h"
#include "watch.h"

namespace morphstore::cuda::fibers {
namespace {

// An odd number of cache lines, or the tops of all stacks would share one cache set.
constexpr size_t kStackBytes = size_t{64} * 1029;
constexpr int32_t kFinished = -1;

using Jump = void* [5];

// What a thread waits at: a warp's collective, the block's barrier on some line, or the end.
struct Stop {
  Collective collective;
  int32_t line;
};

struct Block {
  int32_t index;
  int32_t running;
  void (*body)(void*);
  void* argument;
  char failure[256];
  Jump scheduler;
  Jump jumps[kThreads];
  Stop stops[kThreads];
  void* operands[kThreads];
  bool started[kThreads];
  char stacks[kThreads][kStackBytes];
};

thread_local Block* block = nullptr;

[[noreturn]] [[gnu::noinline]] void jump_to(Jump& place) { __builtin_longjmp(place, 1); }

[[gnu::noinline]] void wait_at(Stop stop) {
  block->stops[block->running] = stop;
  if (__builtin_setjmp(block->jumps[block->running]) == 0) jump_to(block->scheduler);
}

void run_thread() {
  block->body(block->argument);
  wait_at({nullptr, kFinished});
}

[[gnu::noinline]] void start(int32_t thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = block->stacks[thread];
  context.uc_stack.ss_size = kStackBytes;
  context.uc_link = nullptr;
  makecontext(&context, run_thread, 0);
  block->started[thread] = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(int32_t thread) {
  block->running = thread;
  watch::switch_to(thread, block->stacks[thread], kStackBytes);
  if (__builtin_setjmp(block->scheduler) != 0) return;
  if (block->started[thread]) jump_to(block->jumps[thread]);
  start(thread);
}

Stop common_stop(int32_t first, int32_t count) {
  const Stop stop = block->stops[first];
  for (int32_t thread = first; thread < first + count; ++thread) {
    if (block->stops[thread].collective != stop.collective ||
        block->stops[thread].line != stop.line) {
      throw std::runtime_error("threads " + std::to_string(first) + " and " +
                               std::to_string(thread) + " wait at different places");
    }
  }
  return stop;
}

void run_warp(int32_t warp, std::minstd_rand& chance) {
  const int32_t first = warp * kLanes;
  while (true) {
    const auto bits = static_cast<int32_t>(chance() >> 8U);
    const int32_t odd = bits / kLanes % kLanes / 2 * 2 + 1;
    for (int32_t i = 0; i < kLanes; ++i) {
      resume(first + (bits + i * odd) % kLanes);
      if (block->failure[0] != 0) throw std::runtime_error(block->failure);
    }
    const Stop stop = common_stop(first, kLanes);
    if (stop.collective == nullptr) return;
    stop.collective(block->operands + first);
  }
}

}  // namespace

void run_block(int32_t index, void (*body)(void*), void* argument) {
  // NOLINTNEXTLINE(modernize-make-unique): it would zero 32 MB
  const std::unique_ptr<Block> own(new Block);
  block = own.get();
  block->index = index;
  block->body = body;
  block->argument = argument;
  block->failure[0] = 0;
  std::fill_n(block->started, kThreads, false);
  std::minstd_rand chance(index + 1);
  std::array<int32_t, kWarps> warps{};
  std::iota(warps.begin(), warps.end(), 0);
  do {
    watch::order_block();
    std::shuffle(warps.begin(), warps.end(), chance);
    for (const int32_t warp : warps) run_warp(warp, chance);
  } while (common_stop(0, kThreads).line != kFinished);
  block = nullptr;
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): nothing on a fiber's stack may own memory
void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  std::vsnprintf(block->failure, sizeof block->failure, format, values);
  va_end(values);
  jump_to(block->scheduler);
}

int32_t block_index() { return block->index; }
int32_t thread_index() { return block->running; }
void wait_for_block(int32_t line) { wait_at({nullptr, line}); }

void wait_for_warp(Collective collective, void* operands) {
  block->operands[block->running] = operands;
  wait_at({collective, 0});
}

}  // namespace morphstore::cuda::fibers
