#include "watch.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <iterator>
#include <vector>

#include "cuda/workspace.h"
#include "fibers.h"

namespace morphstore::cuda::watch {
namespace {

constexpr int16_t kSeveral = -1;

// Who touched a cell, and the time of their last barrier. Time 0 is before the launch.
struct Touch {
  uint32_t time;
  int16_t warp;
  int16_t lane;
};

struct Cell {
  Touch write;
  Touch reads;  // one that any write must follow if, and only if, it must follow them all
};

struct Array {
  const char* name;
  uintptr_t start;
  size_t bytes;
  Use use;
  uint32_t shift;  // from bytes to cells
  std::vector<Cell> cells;

  [[nodiscard]] bool holds(uintptr_t address, size_t size) const {
    return address - start < bytes && address - start + size <= bytes;
  }
};

struct Watch {
  uintptr_t stack;
  size_t stack_bytes;
  Touch now;
  uint32_t clock;  // counts barriers
  uint32_t block_time;
  uint32_t warp_times[kWarps];
  std::deque<Array> arrays;
  Array* recent[1024];  // by the address of the instruction
};

thread_local Watch* current = nullptr;

bool precedes(Touch touch, const Watch& watch) {
  const Touch now = watch.now;
  return touch.time < watch.block_time ||
         (touch.warp == now.warp && (touch.time < now.time || touch.lane == now.lane));
}

[[noreturn]] void report(const char* what, const Array& array, uintptr_t address) {
  fibers::fail("%s: thread %d, byte %td of %zu of `%s`", what, fibers::thread_index(),
               static_cast<ptrdiff_t>(address - array.start), array.bytes, array.name);
}

Array& find(Watch& watch, uintptr_t address, size_t size) {
  for (Array& array : watch.arrays) {
    if (array.holds(address, size)) return array;
  }
  const auto distance = [&](const Array& array) {
    return std::min(array.start - address, address + size - array.start - array.bytes);
  };
  const auto nearer = [&](const Array& a, const Array& b) { return distance(a) < distance(b); };
  report("out of bounds", *std::min_element(watch.arrays.begin(), watch.arrays.end(), nearer),
         address);
}

template <bool kWrites>
[[gnu::always_inline]] inline void check(const void* place, size_t size, const void* instruction) {
  Watch& watch = *current;
  const auto address = reinterpret_cast<uintptr_t>(place);
  if (address - watch.stack < watch.stack_bytes) return;
  Array*& array = watch.recent[reinterpret_cast<uintptr_t>(instruction) % std::size(watch.recent)];
  if (array == nullptr || !array->holds(address, size)) array = &find(watch, address, size);
  if (array->use == Use::kInput) {
    if (kWrites) report("a write to an input", *array, address);
    return;
  }
  Cell* cells = array->cells.data() + ((address - array->start) >> array->shift);
  for (size_t i = 0; (i << array->shift) < size; ++i) {
    Cell& cell = cells[i];
    if (!precedes(cell.write, watch)) report("a race with a write", *array, address);
    if (kWrites) {
      if (!precedes(cell.reads, watch)) report("a race with a read", *array, address);
      cell.write = watch.now;
    } else if (cell.write.time == 0 && array->use == Use::kFresh) {
      report("a read before any write", *array, address);
    } else if (precedes(cell.reads, watch)) {
      cell.reads = watch.now;
    } else {
      const bool one_warp = cell.reads.warp == watch.now.warp;
      cell.reads = {watch.now.time, one_warp ? watch.now.warp : kSeveral, kSeveral};
    }
  }
}

}  // namespace

Scope::Scope() { current = new Watch{}; }
Scope::~Scope() { delete current; }

void allow(const char* name, const void* start, int64_t bytes, Use use, bool halves) {
  const auto size = static_cast<size_t>(bytes);
  const auto address = reinterpret_cast<uintptr_t>(start);
  for (const Array& other : current->arrays) {
    const bool meets = address <= other.start + other.bytes && other.start <= address + size;
    if (meets && (use != Use::kInput || other.use != Use::kInput)) {
      fibers::fail("no guard zone lies between `%s` and `%s`", other.name, name);
    }
  }
  const uint32_t shift = halves ? 1 : 2;
  current->arrays.push_back({name, address, size, use, shift, {}});
  if (use != Use::kInput) current->arrays.back().cells.resize(size >> shift);
}

void keep_first(size_t arrays) {
  current->arrays.resize(arrays);
  std::fill(std::begin(current->recent), std::end(current->recent), nullptr);
}

void switch_to(int32_t thread, const void* stack, size_t bytes) {
  Watch& watch = *current;
  watch.stack = reinterpret_cast<uintptr_t>(stack);
  watch.stack_bytes = bytes;
  watch.now = {watch.warp_times[thread / kLanes], static_cast<int16_t>(thread / kLanes),
               static_cast<int16_t>(thread % kLanes)};
}

void order_warp() { current->warp_times[current->now.warp] = ++current->clock; }

void order_block() {
  current->block_time = ++current->clock;
  std::fill_n(current->warp_times, kWarps, current->block_time);
}

// What g++ and clang++ call under -fsanitize=thread.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define MORPHSTORE_HOOK(name, writes, size) \
  void name(void* place) { check<writes>(place, size, __builtin_return_address(0)); }
#define MORPHSTORE_HOOKS(size)                              \
  MORPHSTORE_HOOK(__tsan_read##size, false, size)           \
  MORPHSTORE_HOOK(__tsan_write##size, true, size)           \
  MORPHSTORE_HOOK(__tsan_unaligned_read##size, false, size) \
  MORPHSTORE_HOOK(__tsan_unaligned_write##size, true, size)

extern "C" {

MORPHSTORE_HOOKS(1)
MORPHSTORE_HOOKS(2)
MORPHSTORE_HOOKS(4)
MORPHSTORE_HOOKS(8)
MORPHSTORE_HOOKS(16)

void __tsan_read_range(const void* place, size_t size) { check<false>(place, size, nullptr); }
void __tsan_write_range(void* place, size_t size) { check<true>(place, size, nullptr); }

void* __tsan_memset(void* to, int value, size_t size) {
  __tsan_write_range(to, size);
  return std::memset(to, value, size);
}

void* __tsan_memcpy(void* to, const void* from, size_t size) {
  __tsan_read_range(from, size);
  __tsan_write_range(to, size);
  return std::memcpy(to, from, size);
}

void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace morphstore::cuda::watch
