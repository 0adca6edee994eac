// AVX-512, with the first layer's products on AMX in bfloat16. Sums stay in float32.
#define MORPHSTORE_ISA amx_bf16
#define MORPHSTORE_AMX 1

#include "cpu/isa/bf16.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {
namespace amx_bf16 {

// The setting belongs to the worker thread and ends with it.
inline void configure_amx() {
  struct alignas(kCacheLine) Shapes {
    uint8_t palette = 1;
    uint8_t reserved[15] = {};
    uint16_t line_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t lines[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Shapes kSquares;  // static, as GCC 12 thinks that only 8 bytes of it are read
  _tile_loadconfig(&kSquares);
}

// Registers 0 to 3 hold the sums and 4 the square. The panel's four parts take turns in the rest.
inline void multiply(const float* a, const float* b, Index steps, float* out, Index stride) {
  constexpr Index kFloat = sizeof(float);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);  // GCC does not know that the loads read memory
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (; steps > 0; --steps, a += kSquare, b += kPanel) {
    _tile_loadd(4, a, kFloat * kLanes);
    _tile_loadd(5, b, kFloat * kChunk);
    _tile_dpbf16ps(0, 4, 5);
    _tile_loadd(6, b + kLanes, kFloat * kChunk);
    _tile_dpbf16ps(1, 4, 6);
    _tile_loadd(7, b + 2 * kLanes, kFloat * kChunk);
    _tile_dpbf16ps(2, 4, 7);
    _tile_loadd(5, b + 3 * kLanes, kFloat * kChunk);
    _tile_dpbf16ps(3, 4, 5);
  }
  _tile_stored(0, out, kFloat * stride);
  _tile_stored(1, out + kLanes, kFloat * stride);
  _tile_stored(2, out + 2 * kLanes, kFloat * stride);
  _tile_stored(3, out + 3 * kLanes, kFloat * stride);
}

// Zipping the first eight vectors with the last eight rotates the eight bits of a value's place by
// one. Four rounds swap its line with its lane.
inline void transpose(Vec (&lines)[kLanes], float* out, Index stride) {
  const Bits zip = (kLane >> 1U) + ((kLane & 1U) << 4U);
  const auto low = reinterpret_cast<__m512i>(zip);
  const auto high = reinterpret_cast<__m512i>(zip + 8U);
  MORPHSTORE_UNROLL for (Index round = 0; round < 4; ++round) {
    Vec zipped[kLanes];
    MORPHSTORE_UNROLL for (Index i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = _mm512_permutex2var_ps(lines[i], low, lines[i + kLanes / 2]);
      zipped[2 * i + 1] = _mm512_permutex2var_ps(lines[i], high, lines[i + kLanes / 2]);
    }
    for (Index i = 0; i < kLanes; ++i) lines[i] = zipped[i];
  }
  for (Index i = 0; i < kLanes; ++i) store(out + i * stride, lines[i]);
}

}  // namespace amx_bf16

Kernel* new_amx_bf16_kernel(const Pool& pool, const Probe& probe) {
  return amx_bf16::new_kernel(pool, probe);
}

}  // namespace morphstore::cpu
