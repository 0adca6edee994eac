// How the kernel cuts a probe, and the device memory that one block needs to train it.
#pragma once

#include <cstdint>

#include "probe.h"

namespace morphstore::cuda {

// One block fills a multiprocessor at 128 registers a thread, and keeps one probe's weights in L1.
constexpr int32_t kLanes = 32;
constexpr int32_t kWarps = 16;
constexpr int32_t kThreads = kWarps * kLanes;

constexpr int32_t kSide = 16;      // an mma's long sides: layers, columns or rows
constexpr int32_t kTileUnits = 8;  // its short side
constexpr int32_t kTiles = 7;      // the most in a group: enough for 50 units, in 28 accumulators
constexpr int32_t kChunk = 32;     // columns that four lanes read with 16 bytes each
constexpr int32_t kMaxHidden = 128;

// Without a mix, this many warps share 16 rows, and the block takes a round of rows at once.
constexpr int32_t kSlices = 2;
constexpr int32_t kRoundRows = kWarps / kSlices * kSide;

MORPHSTORE_SHARED bool mixes(const Probe& probe) { return !probe.concat && probe.layer_count > 1; }

MORPHSTORE_SHARED int32_t pieces(int32_t size, int32_t piece) { return (size + piece - 1) / piece; }

struct Workspace {
  int32_t chunks;  // of one layer of the pool
  int32_t width;   // the first layer's inputs, with each concatenated layer padded to whole chunks
  int32_t units;
  int32_t groups;  // of units, which one product takes together
  int32_t tiles;   // in each group
  int32_t padded_units;
  int32_t terms;  // whose sum is a row's Z: the layers of a mix, or else the slices
  int32_t rows;   // of a batch, padded to kSide
  int64_t tiled;  // parameters in the first layer's padded matrix
  int64_t size;   // all parameters: those, the mix's logits, and the rest of `Layout`
  float* values;  // (size), like the next three
  float* first;   // Adam's moments
  float* second;
  float* best;
  uint16_t* w;       // (group, chunk, unit, column): the first layer in float16
  uint16_t* x;       // (row, width): the batch's inputs in bfloat16
  uint16_t* dh;      // (unit, row): the gradient of the first layer's outputs in bfloat16
  float* records;    // (row, record)
  float* shares;     // (layer)
  float* projected;  // (slot, term, unit): Z, the first layer's product, of the rows under way
  float* partial;    // (warp, column): the mix so far, when layers take several passes
  float* logits;     // (warp, class): if they are too many for shared memory
  int32_t* order;    // (train)
  int64_t bytes;
};

// What a row adds to the small parameters' gradients, as offsets into its record.
struct Record {
  int32_t mix;     // the gradient of the mix's logits
  int32_t dh;      // of the first layer's outputs
  int32_t logits;  // of the logits
  int32_t hidden;  // the hidden layer's activations
  int32_t size;
};

MORPHSTORE_SHARED Record record_of(const Probe& probe, int32_t units) {
  const int32_t logits = probe.layer_count + units;
  return {0, probe.layer_count, logits, logits + probe.classes, logits + probe.classes + units};
}

// Calls `visit(name, pointer, elements)` for each array of a workspace whose sizes are set.
template <typename Visit>
MORPHSTORE_SHARED void visit_workspace(Workspace& own, const Probe& probe, const Visit& visit) {
  const int64_t padded_units = own.padded_units;
  visit("values", own.values, own.size);
  visit("first", own.first, own.size);
  visit("second", own.second, own.size);
  visit("best", own.best, own.size);
  visit("w", own.w, own.tiled);
  visit("x", own.x, int64_t{own.rows} * own.width);
  visit("dh", own.dh, padded_units * own.rows);
  visit("records", own.records, int64_t{own.rows} * record_of(probe, own.units).size);
  visit("shares", own.shares, probe.layer_count);
  visit("projected", own.projected,
        padded_units * own.terms * (mixes(probe) ? kWarps : kRoundRows));
  visit("partial", own.partial, int64_t{own.chunks} * kChunk * kWarps);
  visit("logits", own.logits, int64_t{probe.classes} * kWarps);
  visit("order", own.order, probe.train.size);
}

// Points `array` at the next `count` elements of a block's memory. They start on a cache line, and
// a line that nothing uses follows them, so that the emulator sees a step past either end.
template <typename T>
MORPHSTORE_SHARED void reserve(T*& array, int64_t count, char* memory, int64_t& used) {
  constexpr int64_t kLine = 128;
  array = memory == nullptr ? nullptr : reinterpret_cast<T*>(memory + used);
  used += (count * static_cast<int64_t>(sizeof(T)) + kLine - 1) / kLine * kLine + kLine;
}

// With null `memory`, only the sizes are set.
MORPHSTORE_SHARED Workspace workspace_of(const Pool& pool, const Probe& probe, char* memory) {
  const Layout at = layout_of(pool, probe);
  const int32_t batch = probe.batch_size < probe.train.size ? probe.batch_size : probe.train.size;
  Workspace own{};
  own.chunks = pieces(pool.dim, kChunk);
  own.width = own.chunks * kChunk * (probe.concat ? probe.layer_count : 1);
  own.units = static_cast<int32_t>(at.units);
  own.groups = pieces(own.units, kTiles * kTileUnits);
  own.tiles = pieces(own.units, own.groups * kTileUnits);
  own.padded_units = own.groups * own.tiles * kTileUnits;
  own.terms = mixes(probe) ? probe.layer_count : kSlices;
  own.rows = pieces(batch, kSide) * kSide;
  own.tiled = int64_t{own.padded_units} * own.width;
  own.size = own.tiled + at.w1 + at.size - at.b1;
  visit_workspace(own, probe, [&](const char* /*name*/, auto*& array, int64_t count) {
    reserve(array, count, memory, own.bytes);
  });
  return own;
}

}  // namespace morphstore::cuda
