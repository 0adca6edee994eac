// Self-attention for the packed forward pass. torch's is made for long sequences: on sentences it
// takes a seventh of the time of encoding, for a hundredth of the arithmetic.
#pragma once

#include <cstdint>

namespace morphstore::cpu {

// Tokens lie end to end, sentence by sentence. Values are float32 or bfloat16, and sums float32.
struct Attention {
  const void* queries;     // (queries, head, width)
  const void* key_values;  // (tokens, 2, head, width)
  void* contexts;          // (queries, head, width)
  const int32_t* tokens;   // how many each sentence has
  const int32_t* asking;   // how many queries each sentence has
  int32_t sentences;
  int32_t heads;
  int32_t width;
  bool bfloat16;
  bool wide;  // float32 values are computed in float64
};

void portable_attend(const Attention& call);
void avx2_attend(const Attention& call);
void avx512_attend(const Attention& call);

}  // namespace morphstore::cpu
