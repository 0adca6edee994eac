// Shapley values from some of the coalitions, by the weighted regression that is exact on all.
#pragma once

#include "shapley/solve.h"

namespace morphstore::shapley {

// Fills a sampled game's `weights` and `sampling_errors`.
void regress(const Game& game);

}  // namespace morphstore::shapley
