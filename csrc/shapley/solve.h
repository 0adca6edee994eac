// Shapley values of accuracy, exact or from sampled coalitions, with bootstrap intervals.
#pragma once

#include <cstdint>

namespace morphstore::shapley {

struct Game {
  // (count, examples): each test example's score under each coalition.
  const double* scores;
  // (count). Null stands for all 2^players, in the order of their numbers. A sample has the empty
  // coalition, then pairs of one and its complement, then the full one. Its pairs are drawn at
  // random within each size, and determine every value.
  const uint32_t* coalitions;
  const int32_t* sentences;  // (examples), numbered from 0: the units that the bootstrap draws
  int32_t players;
  int32_t examples;
  int32_t count;
  uint32_t present;  // the players that can matter. A sample gives each of the others exactly 0.
  // Results, each (players + 1, 3) as estimate, low and high. The last row is the total: the full
  // coalition's mean score less the empty one's.
  double* values;
  double* shares;  // values over the total, and NaN where the total's interval holds zero
  // For a sample only.
  double* weights;          // (players, count): each value is this sum of the mean scores
  double* sampling_errors;  // (players): standard errors over the choice of coalitions
};

// Bit p of a coalition's number is set if it holds player p.
inline bool holds(uint32_t coalition, int32_t player) {
  return ((coalition >> static_cast<uint32_t>(player)) & 1U) != 0;
}

// Intervals are the central 95% of `draws` resamplings. They depend on the game alone.
void solve(const Game& game, int32_t draws);

}  // namespace morphstore::shapley
