#include "shapley/solve.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <limits>
#include <vector>

#include "random.h"
#include "shapley/regression.h"

namespace morphstore::shapley {
namespace {

constexpr double kTail = 0.025;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// Scores are means of a few zeros and ones, so a total below this is rounding error.
constexpr double kZero = 1e-12;

// A line for each sentence, of sums over its examples: each player's value, the total, the count.
using Table = std::vector<std::vector<double>>;

// The share of all orders in which a player arrives just after a given set of `size` others.
double order_share(int32_t players, size_t size) {
  double share = 1.0 / players;
  for (int32_t k = 1; k <= static_cast<int32_t>(size); ++k) {
    share *= static_cast<double>(k) / (players - k);
  }
  return share;
}

// Values are linear in the scores, so each example has values of its own. Summing differences
// makes a null player's exactly zero. A line for each player, and one for the total.
Table example_values(const Game& game) {
  Table gains(game.players + 1, std::vector<double>(game.examples));
  const auto add_gain = [&](int32_t column, double weight, int64_t from, int64_t to) {
    const double* before = game.scores + from * game.examples;
    const double* after = game.scores + to * game.examples;
    double* gain = gains[column].data();
    for (int32_t e = 0; e < game.examples; ++e) gain[e] += weight * (after[e] - before[e]);
  };
  const int32_t full = game.count - 1;
  add_gain(game.players, 1.0, 0, full);
  if (game.coalitions != nullptr) {
    regress(game);
    for (int32_t player = 0; player < game.players; ++player) {
      const double* weights = game.weights + int64_t{player} * game.count;
      for (int32_t at = 1; at <= full; ++at) add_gain(player, weights[at], 0, at);
    }
    return gains;
  }
  for (int32_t coalition = 0; coalition < full; ++coalition) {
    const double weight = order_share(game.players, std::bitset<32>(coalition).count());
    for (int32_t player = 0; player < game.players; ++player) {
      const int64_t joined = coalition + (1U << static_cast<uint32_t>(player));
      if (!holds(coalition, player)) add_gain(player, weight, coalition, joined);
    }
  }
  return gains;
}

Table sentence_values(const Game& game) {
  const int32_t sentences = *std::max_element(game.sentences, game.sentences + game.examples) + 1;
  Table table(sentences, std::vector<double>(game.players + 2));
  const Table gains = example_values(game);
  for (int32_t e = 0; e < game.examples; ++e) {
    std::vector<double>& line = table[game.sentences[e]];
    for (size_t column = 0; column < gains.size(); ++column) line[column] += gains[column][e];
    line.back() += 1;
  }
  return table;
}

// Each player's value and the total, over the sentences that `pick` chooses.
template <typename Pick>
std::vector<double> mean_values(const Table& table, const Pick& pick) {
  std::vector<double> sums(table[0].size());
  for (uint32_t i = 0; i < table.size(); ++i) {
    const std::vector<double>& line = table[pick(i)];
    for (size_t column = 0; column < sums.size(); ++column) sums[column] += line[column];
  }
  const double examples = sums.back();
  sums.pop_back();
  for (double& value : sums) value /= examples;
  return sums;
}

void summarise(double estimate, std::vector<double> draws, double* out) {
  const auto tail = static_cast<int64_t>(kTail * static_cast<double>(draws.size()));
  const auto ranked = [&](std::vector<double>::iterator place) {
    std::nth_element(draws.begin(), place, draws.end());
    return *place;
  };
  out[0] = estimate;
  out[1] = ranked(draws.begin() + tail);
  out[2] = ranked(draws.end() - 1 - tail);
}

}  // namespace

void solve(const Game& game, int32_t draws) {
  const Table table = sentence_values(game);
  const int64_t columns = game.players + 1;
  Table values(columns);
  Table shares(columns);
  for (int32_t d = 0; d < draws; ++d) {
    const uint32_t key = draw(stream_key(0, Stream::kBootstrap), static_cast<uint32_t>(d));
    const std::vector<double> sample = mean_values(
        table, [&](uint32_t i) { return (uint64_t{draw(key, i)} * table.size()) >> 32U; });
    for (int64_t c = 0; c < columns; ++c) {
      values[c].push_back(sample[c]);
      if (std::abs(sample.back()) > kZero) shares[c].push_back(sample[c] / sample.back());
    }
  }

  const std::vector<double> estimate = mean_values(table, [](uint32_t i) { return i; });
  for (int64_t c = 0; c < columns; ++c) summarise(estimate[c], values[c], game.values + 3 * c);
  const double* total = game.values + 3 * (columns - 1);
  std::fill_n(game.shares, 3 * columns, kNaN);
  if (total[1] <= kZero && total[2] >= -kZero) return;
  for (int64_t c = 0; c < columns; ++c) {
    summarise(estimate[c] / total[0], shares[c], game.shares + 3 * c);
  }
}

}  // namespace morphstore::shapley
