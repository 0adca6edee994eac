// A linear layer in 8-bit integers. Every build gives the same bits, for each token by itself.
//
// 1. Each input is multiplied by the size of its weights, and the weights are divided by it. A few
//    of a transformer's dimensions are huge, and their weights are mostly small.
// 2. Both sides take random signs and Hadamard's transform. That leaves their product as it was,
//    and spreads each value that is still huge over as many as 1,024 others.
// 3. Each token, and each output's weights, are scaled and rounded to integers.
// 4. The integers' product is exact. The scales, the bias and the activation follow in float32.
//
// A change to any result needs a new INT8_VERSION in morphstore/encoders/identity.py.
#pragma once

#include <cstddef>
#include <cstdint>

namespace morphstore::cpu::int8 {

constexpr std::ptrdiff_t kBlock = 64;   // inputs and outputs are padded to a multiple
constexpr std::ptrdiff_t kPanel = 16;   // outputs whose weights lie together
constexpr std::ptrdiff_t kQuad = 4;     // inputs that share 32 bits
constexpr std::ptrdiff_t kTokens = 96;  // that are rounded at a time, and stay in L2
constexpr int32_t kOffset = 64;         // added to each weight, as x86 needs one unsigned side

enum class Activation : uint8_t { kNone, kGelu, kGeluTanh, kSwish };

// Its arrays are padded with zeros.
struct Matrix {
  std::ptrdiff_t inputs;
  std::ptrdiff_t outputs;
  float* factors;    // of each input, with its sign
  uint8_t* weights;  // (panel, quad, output of the panel, input of the quad)
  float* scales;     // of each output
  float* bias;
};

struct Product {
  const float* in;  // (tokens, inputs)
  float* out;       // (tokens, outputs)
  std::ptrdiff_t tokens;
  Activation then;
};

// What each instruction set's build provides.
struct Kernels {
  // Fills in the weights and scales, from the factors and (outputs, inputs) values.
  void (*round_weights)(const Matrix& matrix, const float* values);
  void (*multiply)(const Matrix& matrix, const Product& call);
  void (*activate)(Activation kind, const float* in, float* out, std::ptrdiff_t count);
};

extern const Kernels kPortable;
extern const Kernels kAvx2;
extern const Kernels kVnni;
extern const Kernels kDotProduct;

}  // namespace morphstore::cpu::int8
