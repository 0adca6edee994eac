// AVX-512, in float32.
#define MORPHSTORE_ISA avx512

#include "cpu/isa/avx512.h"

#include "cpu/kernel/attend.h"
#include "cpu/kernel/fused.h"

namespace morphstore::cpu {

Kernel* new_avx512_kernel(const Pool& pool, const Probe& probe) {
  return avx512::new_kernel(pool, probe);
}

void avx512_attend(const Attention& call) { avx512::attend(call); }

}  // namespace morphstore::cpu
