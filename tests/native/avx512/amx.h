// The AMX intrinsics that the kernel uses, in plain C++. What would fault on a processor aborts.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace {

using Line = float __attribute__((vector_size(64)));
using Pairs = uint32_t __attribute__((vector_size(64)));

thread_local bool configured = false;
thread_local Pairs registers[8][16];

Pairs* tile(unsigned number) {
  if (!configured || number >= 8) std::abort();
  return registers[number];
}

// Only eight full tiles are emulated. Byte 0 is the palette, 16-bit widths in bytes begin at 16,
// heights at 48, and all else must be zero.
[[maybe_unused]] void _tile_loadconfig(const void* shapes) {
  uint8_t full[64] = {1};
  for (int i = 0; i < 8; ++i) {
    full[16 + 2 * i] = 64;
    full[48 + i] = 16;
  }
  if (std::memcmp(shapes, full, sizeof full) != 0) std::abort();
  configured = true;
  std::memset(registers, 0, sizeof registers);
}

[[maybe_unused]] void _tile_zero(unsigned to) { std::memset(tile(to), 0, sizeof registers[0]); }

[[gnu::noipa, maybe_unused]] void _tile_loadd(unsigned to, const void* base, long stride) {
  for (int i = 0; i < 16; ++i) {
    std::memcpy(tile(to) + i, static_cast<const char*>(base) + i * stride, 64);
  }
}

[[gnu::noipa, maybe_unused]] void _tile_stored(unsigned from, void* base, long stride) {
  for (int i = 0; i < 16; ++i) {
    std::memcpy(static_cast<char*>(base) + i * stride, tile(from) + i, 64);
  }
}

// The products of the pairs' low halves, and of their high halves, are summed apart.
[[gnu::noipa, gnu::no_sanitize("address", "undefined"), maybe_unused]] void _tile_dpbf16ps(
    unsigned to, unsigned left, unsigned right) {
  if (to == left || to == right || left == right) std::abort();
  Pairs* sums = tile(to);
  const Pairs* a = tile(left);
  const Pairs* b = tile(right);
  for (int m = 0; m < 16; ++m) {
    Line low{};
    Line high{};
    for (int k = 0; k < 16; ++k) {
      const Pairs factor = Pairs{} + a[m][k];
      low += (Line)(factor << 16U) * (Line)(b[k] << 16U);
      high += (Line)(factor & 0xFFFF0000U) * (Line)(b[k] & 0xFFFF0000U);
    }
    sums[m] = (Pairs)((Line)sums[m] + (low + high));
  }
}

}  // namespace
