// Exact Shapley values of accuracy, with bootstrap intervals.
#pragma once

#include <cstdint>

#include "parallel.h"

namespace morphstore::shapley {

struct Game {
  // (2^players, examples): each test example's score under each coalition. Bit p of a coalition's
  // number is set if it holds player p.
  const double* scores;
  const int32_t* sentences;  // (examples), numbered from 0: the units that the bootstrap draws
  int32_t players;
  int32_t examples;
  // Results, each (players + 1, 3) as estimate, low and high. The last row is the total: the full
  // coalition's mean score less the empty one's.
  double* values;
  double* shares;  // values over the total, and NaN where the total's interval holds zero
};

// Intervals are the central 95% of `draws` resamplings. They depend on the game alone.
void solve(const Game* games, int32_t count, int32_t draws, int32_t threads,
           const Monitor& monitor);

}  // namespace morphstore::shapley
