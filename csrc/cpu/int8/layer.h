// The owner of a matrix, and the builds that can multiply by it.
#pragma once

#include <string>
#include <vector>

#include "cpu/int8/matrix.h"

namespace morphstore::cpu::int8 {

struct Build {
  const char* name;
  const Kernels* kernels;
};

// Those that this processor can run, fastest first.
const std::vector<Build>& builds();

class Layer {
 public:
  // `weights` are (outputs, inputs). `bias` may be null.
  Layer(const float* weights, const float* bias, std::ptrdiff_t outputs, std::ptrdiff_t inputs,
        const Kernels& kernels);
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  void multiply(const Product& call, int32_t threads) const;

 private:
  struct alignas(kBlock) Line {
    uint8_t bytes[kBlock];
  };

  const Kernels& kernels_;
  std::vector<float> factors_;
  std::vector<Line> weights_;
  std::vector<float> scales_;
  std::vector<float> bias_;
  Matrix matrix_;
};

}  // namespace morphstore::cpu::int8
