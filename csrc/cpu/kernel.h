// What each instruction set's build provides: the arithmetic of one probe.
#pragma once

#include "probe.h"

namespace morphstore::cpu {

class Kernel {
 public:
  // Defined out of line, so that no build emits a copy in its own instructions.
  Kernel();
  virtual ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  // Weights and moments are in the order of `Layout`.
  virtual void set_weights(const float* weights) = 0;
  virtual void get_weights(float* weights) const = 0;
  virtual void get_moments(float* moments) const = 0;

  // Takes one Adam step, on the batch of `examples` that begins at `start`.
  virtual void step(const Split& examples, int32_t start) = 0;

  // Writes (examples, classes) logits, with no dropout.
  virtual void predict(const Split& examples, float* logits) = 0;
};

// Each returns a new kernel that the caller owns, and that refers to `pool` and `probe`.
Kernel* new_portable_kernel(const Pool& pool, const Probe& probe);
Kernel* new_avx2_kernel(const Pool& pool, const Probe& probe);
Kernel* new_avx512_kernel(const Pool& pool, const Probe& probe);
Kernel* new_avx512_bf16_kernel(const Pool& pool, const Probe& probe);
Kernel* new_amx_bf16_kernel(const Pool& pool, const Probe& probe);
Kernel* new_neon_kernel(const Pool& pool, const Probe& probe);

}  // namespace morphstore::cpu
