// The seam between Python and every native backend: plain structs, with no library type.
//
// A call trains many probes on one shared pool of rows. The caller owns all memory. Every pointer
// addresses memory that the backend can reach: the host's for `cpu`, the device's for a GPU.
#pragma once

#include <cstdint>

// Marks functions that all backends share. They are static so that a copy compiled for a wide
// instruction set can never be linked into code that must run without it.
#ifdef __CUDACC__
#define MORPHSTORE_SHARED __host__ __device__ static inline
#else
#define MORPHSTORE_SHARED [[maybe_unused]] static inline
#endif

namespace morphstore {

// Up to this many classes, the output layer is a small part of a probe's work and memory.
constexpr int32_t kFewClasses = 256;

// Each value is its size in bytes.
enum class Element : uint8_t { kUnset = 0, kInt8 = 1, kFloat16 = 2, kFloat32 = 4 };

// Rows of shape (layers, dim), read in place. Strides count elements; `dim` is contiguous.
struct Pool {
  const void* data;
  const float* scales;  // (rows, layers) factors that the stored values lack, or null
  int64_t row_stride;
  int64_t layer_stride;
  int32_t layers;
  int32_t dim;
  Element element;
};

MORPHSTORE_SHARED int64_t offset_of(const Pool& pool, int64_t row, int64_t layer) {
  return row * pool.row_stride + layer * pool.layer_stride;
}

struct Split {
  const int32_t* rows;    // indices into the pool
  const int32_t* labels;  // each in [0, classes)
  int32_t size;
};

struct Probe {
  Split train;
  Split dev;
  Split test;
  const int32_t* layers;      // which of the pool's layers the probe reads
  const float* layer_scales;  // standardisation: a factor for each of them, or null
  int32_t layer_count;
  int32_t hidden;  // 0 for a head with no hidden layer
  int32_t classes;
  int32_t batch_size;
  int32_t max_epochs;
  uint32_t seed;
  float dropout;
  float lr;
  bool concat;  // join the layers end to end instead of mixing them
  bool relu;
};

// What a probe returns. Weights, predictions and losses are those of the best epoch.
struct Outcome {
  int32_t* predictions;  // (test)
  float* test_loss;      // (test)
  float* layer_weights;  // (layer_count), summing to 1
  float* dev_loss;       // (max_epochs), the mean over examples
  int32_t* dev_correct;  // (max_epochs)
  float* weights;        // in the order of `Layout`, or null
  float* moments;        // Adam's first moments after the last step, in the same order, or null
  float* test_logits;    // (test, classes), or null
  int32_t epochs;        // how many were run
  int32_t best_epoch;    // counted from 1
  float seconds;
};

struct Call {
  Pool pool;
  const Probe* probes;
  Outcome* outcomes;
  int32_t count;
};

// Where each parameter starts in a probe's flat weights. The mix's logits come first. Matrices are
// (outputs, inputs), row-major. A head with no hidden layer ends after `b1`.
struct Layout {
  int64_t inputs;  // of the first linear layer
  int64_t units;   // its outputs
  int64_t w1;
  int64_t b1;
  int64_t w2;
  int64_t b2;
  int64_t size;
};

MORPHSTORE_SHARED Layout layout_of(const Pool& pool, const Probe& probe) {
  Layout at{};
  at.inputs = static_cast<int64_t>(pool.dim) * (probe.concat ? probe.layer_count : 1);
  at.units = probe.hidden > 0 ? probe.hidden : probe.classes;
  at.w1 = probe.layer_count;
  at.b1 = at.w1 + at.units * at.inputs;
  at.w2 = at.b1 + at.units;
  at.b2 = at.w2 + static_cast<int64_t>(probe.hidden) * probe.classes;
  at.size = at.b2 + (probe.hidden > 0 ? probe.classes : 0);
  return at;
}

}  // namespace morphstore
