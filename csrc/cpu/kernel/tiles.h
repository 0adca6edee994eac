// How the work is cut to fit caches and registers.
#pragma once

#include "cpu/kernel/vector.h"

namespace morphstore::cpu::MORPHSTORE_ISA {

// Rows that go through mix, forward and backward together. A batch of mBERT's rows (2.5 MB) exceeds
// L2. A block (20 KB a row) stays there until the mix's gradient reads it again, beside the next
// one and the weights, of which AVX-512 keeps two packed copies. AMX multiplies 16 rows at once,
// and its processors have an L2 of 2 MB.
constexpr Index kBlock = kAmx ? 16 : (kWide ? 4 : 8);

// Inputs are padded to whole chunks. Four vectors give a row enough independent sums to hide the
// four-cycle latency of a multiply-add, and divide the widths of all common models.
constexpr Index kChunkVecs = 4;
constexpr Index kChunk = kChunkVecs * kLanes;

// Rows that are mixed together. Narrow vectors take two multiply-adds a cycle beside their
// conversions, and so need eight independent sums. Wide ones take the rows that are packed
// together.
constexpr Index kMixRows = kWide ? kDepth : 2;

// Five units divide 50 and 100, so the usual heads need no padding. With four rows or vectors that
// makes 20 accumulators and 5 operands out of 32 registers; with two, 10 and 3 out of 16.
constexpr Index kTileUnits = 5;
constexpr Index kTileSide = kRegisters >= 32 ? 4 : 2;

}  // namespace morphstore::cpu::MORPHSTORE_ISA
