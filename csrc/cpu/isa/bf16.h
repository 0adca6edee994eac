// Packing for the builds whose products take pairs of bfloat16.
#pragma once

#define MORPHSTORE_DEPTH 2

#include "cpu/isa/avx512.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

constexpr Bits kLane = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

inline Vec pack(const float* values, Index gap) {
  // The conversion puts one vector in each half. Lane i then takes words i and i + 16.
  const auto interleave = reinterpret_cast<__m512i>(kLane | ((kLane + 16U) << 16U));
  const auto halves =
      reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(load(values + gap), load(values)));
  return reinterpret_cast<Vec>(_mm512_permutexvar_epi16(interleave, halves));
}

}  // namespace morphstore::cpu::MORPHSTORE_ISA
