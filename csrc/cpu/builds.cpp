#include "cpu/builds.h"

#include <stdexcept>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef MORPHSTORE_BUILDS_AMX
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace morphstore::cpu {

Kernel::Kernel() = default;
Kernel::~Kernel() = default;

namespace {

#ifdef MORPHSTORE_BUILDS_AMX

// Linux lets a process use AMX only if it asks. It may refuse, as kernels before 5.16 do.
bool amx_granted() {
  constexpr unsigned kTilesAndBfloat16 = (1U << 24U) | (1U << 22U);
  constexpr long kRequestPermission = 0x1023;
  constexpr long kTileData = 18;
  unsigned unused = 0;
  unsigned edx = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &edx) != 0 &&
         (edx & kTilesAndBfloat16) == kTilesAndBfloat16 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

#endif

#ifdef __x86_64__

// __builtin_cpu_supports also checks that the system saves the wide registers, but older compilers
// do not know F16C or BF16 by name. CPUID supplies those two.
std::vector<Build> vector_builds() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  const bool bf16 = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & 0x20U) != 0;
  const bool avx2 = f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return {
#ifdef MORPHSTORE_BUILDS_AMX
      {"amx_bf16", avx512 && bf16 && amx_granted(), new_amx_bf16_kernel, avx512_attend},
#endif
      {"avx512_bf16", avx512 && bf16, new_avx512_bf16_kernel, avx512_attend},
      {"avx512", avx512, new_avx512_kernel, avx512_attend},
      {"avx2", avx2, new_avx2_kernel, avx2_attend}};
}

#elif defined(__aarch64__)

std::vector<Build> vector_builds() { return {{"neon", true, new_neon_kernel, portable_attend}}; }

#else

std::vector<Build> vector_builds() { return {}; }

#endif

}  // namespace

const std::vector<Build>& builds() {
  static const std::vector<Build> all = [] {
    std::vector<Build> found = vector_builds();
    found.push_back({"portable", true, new_portable_kernel, portable_attend});
    return found;
  }();
  return all;
}

const Build& find_build(const std::string& name) {
  for (const Build& build : builds()) {
    if (build.usable && name == build.name) return build;
  }
  throw std::invalid_argument("the kernel build '" + name + "' cannot run on this processor");
}

}  // namespace morphstore::cpu
