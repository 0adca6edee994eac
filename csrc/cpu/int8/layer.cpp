#include "cpu/int8/layer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "parallel.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace morphstore::cpu::int8 {
namespace {

size_t padded(std::ptrdiff_t count) {
  return static_cast<size_t>((count + kBlock - 1) / kBlock * kBlock);
}

// The root mean square of each input's weights, with a random sign. Without the signs, the
// transform would gather what the inputs have in common into one huge value.
std::vector<float> factors_of(const float* weights, std::ptrdiff_t outputs, std::ptrdiff_t inputs) {
  std::vector<double> squares(static_cast<size_t>(inputs));  // exact, so fusing changes no sum
  for (std::ptrdiff_t output = 0; output < outputs; ++output) {
    for (double& total : squares) {
      const double weight = *weights++;
      total += weight * weight;
    }
  }
  const double all = std::accumulate(squares.begin(), squares.end(), 0.0);
  const double least = all > 0 ? all / static_cast<double>(1024 * inputs) : 1;
  std::mt19937 signs;  // NOLINT: the standard fixes its sequence, which is the point
  std::vector<float> factors(padded(inputs));
  std::transform(squares.begin(), squares.end(), factors.begin(), [&](double total) {
    const auto size = static_cast<float>(std::sqrt((total + least) / static_cast<double>(outputs)));
    return signs() % 2 == 0 ? size : -size;
  });
  return factors;
}

}  // namespace

const std::vector<Build>& builds() {
  static const std::vector<Build> usable = [] {
    std::vector<Build> found;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      found.push_back({"vnni", &kVnni});
    }
    if (__builtin_cpu_supports("avx2")) found.push_back({"avx2", &kAvx2});
#elif defined(__aarch64__) && defined(__APPLE__)
    found.push_back({"dot_product", &kDotProduct});
#elif defined(__aarch64__) && defined(__linux__)
    if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found.push_back({"dot_product", &kDotProduct});
#endif
    found.push_back({"portable", &kPortable});
    return found;
  }();
  return usable;
}

Layer::Layer(const float* weights, const float* bias, std::ptrdiff_t outputs, std::ptrdiff_t inputs,
             const Kernels& kernels)
    : kernels_(kernels),
      factors_(factors_of(weights, outputs, inputs)),
      weights_(padded(outputs) * padded(inputs) / sizeof(Line)),
      scales_(padded(outputs)),
      bias_(padded(outputs)),
      matrix_{inputs,          outputs,
              factors_.data(), reinterpret_cast<uint8_t*>(weights_.data()),
              scales_.data(),  bias_.data()} {
  if (bias != nullptr) std::copy_n(bias, outputs, bias_.begin());
  kernels.round_weights(matrix_, weights);
}

void Layer::multiply(const Product& call, int32_t threads) const {
  // A thread takes longer to start than a smaller share takes to multiply.
  constexpr std::ptrdiff_t kLeastProducts = 1U << 23U;
  const std::ptrdiff_t worth = call.tokens * matrix_.inputs * matrix_.outputs / kLeastProducts;
  const auto shares = static_cast<int32_t>(std::min({std::ptrdiff_t{threads}, worth, call.tokens}));
  if (shares < 2) return kernels_.multiply(matrix_, call);
  const Job job = [&](int32_t share, const Report& report, const std::atomic<bool>& /*cancelled*/) {
    const std::ptrdiff_t first = call.tokens * share / shares;
    kernels_.multiply(matrix_,
                      {call.in + first * matrix_.inputs, call.out + first * matrix_.outputs,
                       call.tokens * (share + 1) / shares - first, call.then});
    report(share);
  };
  run_jobs(shares, shares, shares, job, {});
}

}  // namespace morphstore::cpu::int8
