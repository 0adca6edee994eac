// The thin vector layer. Each file in isa/ sets MORPHSTORE_ISA (its namespace), MORPHSTORE_LANES
// and MORPHSTORE_REGISTERS, includes the kernel, and defines the six functions declared here.
//
// Nothing under kernel/ may call an inline function or template of the standard library. The linker
// keeps one copy of each, and might keep the one with instructions that the processor lacks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>

#ifndef MORPHSTORE_DEPTH
#define MORPHSTORE_DEPTH 1
#endif
#ifndef MORPHSTORE_AMX
#define MORPHSTORE_AMX 0
#endif

// Loops over a register tile must unroll fully, or the tile lives in memory.
#define MORPHSTORE_UNROLL _Pragma("GCC unroll 8")

namespace morphstore::cpu::MORPHSTORE_ISA {

using Index = std::ptrdiff_t;

constexpr Index kLanes = MORPHSTORE_LANES;
constexpr Index kRegisters = MORPHSTORE_REGISTERS;
constexpr Index kDepth = MORPHSTORE_DEPTH;  // products that `dot` adds to each lane
constexpr bool kWide = kLanes == 16;
constexpr bool kAmx = MORPHSTORE_AMX != 0;
constexpr Index kCacheLine = 64;

using Vec = float __attribute__((vector_size(4 * kLanes)));
using Bits = uint32_t __attribute__((vector_size(4 * kLanes)));

inline Vec load(const uint16_t* halves);  // float16 values
inline Vec load(const int8_t* bytes);
inline Bits widen(const uint16_t* words);
inline Vec broadcast(const float* value);
inline Vec root(Vec x);
inline float sum(Vec x);

// A store by memcpy could change anything, so every pointer and size would be loaded again after
// it. NOLINTNEXTLINE(modernize-use-using): Clang ignores the alignment of an alias
typedef float Unaligned __attribute__((vector_size(4 * kLanes), aligned(4)));

inline Vec load(const float* values) { return *reinterpret_cast<const Unaligned*>(values); }
inline void store(float* values, Vec x) { *reinterpret_cast<Unaligned*>(values) = x; }

// The operands of the large products are "packed": each 32-bit lane holds kDepth values, taken
// `gap` apart. That is a float32, or two bfloat16 in the builds that define these themselves.
#if MORPHSTORE_DEPTH == 1
inline Vec pack(const float* values, Index /*gap*/) { return load(values); }
inline Vec dot(Vec total, Vec a, Vec b) { return total + a * b; }
#else
inline Vec pack(const float* values, Index gap);
inline Vec dot(Vec total, Vec a, Vec b);
#endif

constexpr Index round_up(Index value, Index step) { return (value + step - 1) / step * step; }
constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }

// A zeroed array, aligned to a cache line.
template <typename T>
class Buffer {
 public:
  explicit Buffer(Index size)
      : bytes_(sizeof(T) * static_cast<size_t>(size)),
        data_(static_cast<T*>(::operator new(bytes_, std::align_val_t{kCacheLine}))) {
    clear();
  }
  ~Buffer() { ::operator delete(static_cast<void*>(data_), std::align_val_t{kCacheLine}); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void clear() { std::memset(static_cast<void*>(data_), 0, bytes_); }
  [[nodiscard]] T* at(Index index = 0) const { return data_ + index; }
  T& operator[](Index index) const { return data_[index]; }

 private:
  size_t bytes_;
  T* data_;
};

}  // namespace morphstore::cpu::MORPHSTORE_ISA
