// Checks each read and write of a block's threads, before it happens, and fails the block if it
//
//   - lies outside every array that the block may touch, or changes an input;
//   - reads what no thread has written;
//   - races: another thread touched the same bytes, one of the two writes, and no barrier of their
//     block or their common warp lies between them.
//
// Only barriers order memory, as on the hardware. So a race is found whatever order fibers run in,
// and even if a shuffle, a vote or an mma keeps the two accesses apart.
#pragma once

#include <cstddef>
#include <cstdint>

namespace morphstore::cuda::watch {

enum class Use : uint8_t {
  kInput,    // never written
  kFresh,    // written before it is read
  kChanged,  // an input that is also written
};

// A block's CPU thread has one while the block runs.
class Scope {
 public:
  Scope();
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

// Fails if an array that is written meets another, since a step past its end would go unseen.
// Words of four bytes are watched as one, unless threads write their `halves` apart.
void allow(const char* name, const void* start, int64_t bytes, Use use, bool halves = false);
void keep_first(size_t arrays);  // forbids those that were allowed after them

void switch_to(int32_t thread, const void* stack, size_t bytes);
void order_warp();  // of the thread that ran last
void order_block();

}  // namespace morphstore::cuda::watch
