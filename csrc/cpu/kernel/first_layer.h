// The first linear layer, which holds nearly all the arithmetic in three products:
//
//   forward   h[row, unit]   = sum over columns of x[row, column] W[unit, column]
//   backward  dx[row, column] = sum over units of dh[row, unit] W[unit, column]
//   update    dW[unit, column] = sum over rows of dh[row, unit] x[row, column]
//
// Without AMX, all three run their vectors along the columns, so 50 units are never padded to 64.
// All forms of the layer have the same members, which the dense one describes.
#pragma once

#include "cpu/kernel/vector.h"

#if MORPHSTORE_AMX
#include "cpu/kernel/amx_layer.h"
#elif MORPHSTORE_LANES == 16
#include "cpu/kernel/dense_layer.h"
#else
#include "cpu/kernel/sparse_layer.h"
#endif
