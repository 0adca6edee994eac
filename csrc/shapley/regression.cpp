#include "shapley/regression.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

namespace morphstore::shapley {
namespace {

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

// A pair that alone decides a direction has leverage 1 and no residual. It must not divide by 0.
constexpr double kLeastSlack = 1e-9;

// One equation, from a coalition S and its complement. With T the total, p players present and k
// of them in S, the values are T / p + b, where b sums to zero and
//   (v(S) - v(not S)) / 2 - (k / p - 1 / 2) T  is fitted by  z . b,  z = membership - k / p.
struct Pair {
  Vector z;
  double tilt;       // k / p - 1 / 2
  double weight;     // its size's share of the Shapley kernel, over the pairs drawn of that size
  double unsampled;  // the share of its size's pairs that were not drawn
};

int32_t size_of(uint32_t coalition) {
  return static_cast<int32_t>(std::bitset<32>(coalition).count());
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

std::vector<Pair> pairs_of(const Game& game) {
  const int32_t n = game.players;
  const auto smaller = [&](int32_t at) {
    return std::min(size_of(game.coalitions[at]), n - size_of(game.coalitions[at]));
  };
  Vector drawn(n);
  for (int32_t at = 1; at < game.count - 1; at += 2) drawn[smaller(at)] += 1;

  std::vector<Pair> pairs;
  for (int32_t at = 1; at < game.count - 1; at += 2) {
    const uint32_t members = game.coalitions[at] & game.present;
    const double share = static_cast<double>(size_of(members)) / size_of(game.present);
    Vector z(n);
    for (int32_t player = 0; player < n; ++player) {
      if (holds(game.present, player)) z[player] = (holds(members, player) ? 1 : 0) - share;
    }
    const int32_t size = smaller(at);
    double all = 1;
    for (int32_t k = 0; k < size; ++k) all = all * (n - k) / (k + 1);
    const double sizes = 2 * size == n ? 0.5 : 1;  // two halves are of one size, not of two
    const double weight = sizes / (size * (n - size) * drawn[size]);
    pairs.push_back({z, share - 0.5, weight, 1 - drawn[size] / (sizes * all)});
  }
  return pairs;
}

// Of the normal equations. Each z sums to zero over the players present and is zero elsewhere, so
// adding weight along those directions changes no solution, and makes the matrix definite.
Matrix normal_inverse(const Game& game, const std::vector<Pair>& pairs) {
  const int32_t n = game.players;
  Matrix a(n, Vector(n));
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j < n; ++j) {
      a[i][j] = (holds(game.present, i) ? holds(game.present, j) : i == j) ? 1 : 0;
      for (const Pair& pair : pairs) a[i][j] += pair.weight * pair.z[i] * pair.z[j];
    }
  }
  for (int32_t k = 0; k < n; ++k) {  // Gauss-Jordan in place, which here needs no pivoting
    const double pivot = std::exchange(a[k][k], 1);
    for (double& value : a[k]) value /= pivot;
    for (int32_t i = 0; i < n; ++i) {
      if (i == k) continue;
      const double factor = std::exchange(a[i][k], 0);
      for (int32_t j = 0; j < n; ++j) a[i][j] -= factor * a[k][j];
    }
  }
  return a;
}

Vector mean_scores(const Game& game) {
  Vector means(game.count);
  for (int64_t at = 0; at < game.count; ++at) {
    const double* scores = game.scores + at * game.examples;
    means[at] = std::accumulate(scores, scores + game.examples, 0.0) / game.examples;
  }
  return means;
}

}  // namespace

void regress(const Game& game) {
  const int64_t n = game.players;
  const int64_t full = game.count - 1;
  const std::vector<Pair> pairs = pairs_of(game);
  const Matrix inverse = normal_inverse(game, pairs);
  const Vector v = mean_scores(game);

  Matrix pulls(pairs.size(), Vector(n));  // how each equation's left side moves each of b
  Vector sides(pairs.size());
  Vector b(n);
  for (size_t i = 0; i < pairs.size(); ++i) {
    sides[i] = (v[2 * i + 1] - v[2 * i + 2]) / 2 - pairs[i].tilt * (v[full] - v[0]);
    for (int64_t player = 0; player < n; ++player) {
      pulls[i][player] = pairs[i].weight * dot(inverse[player], pairs[i].z);
      b[player] += pulls[i][player] * sides[i];
    }
  }

  for (int32_t player = 0; player < n; ++player) {
    double* weights = game.weights + player * (full + 1);
    weights[full] = holds(game.present, player) ? 1.0 / size_of(game.present) : 0;
    double variance = 0;
    for (size_t i = 0; i < pairs.size(); ++i) {
      const double pull = pulls[i][player];
      weights[2 * i + 1] = pull / 2;
      weights[2 * i + 2] = -pull / 2;
      weights[full] -= pull * pairs[i].tilt;
      // The jackknife: how far the value moves if this pair is left out.
      const double slack = std::max(1 - dot(pulls[i], pairs[i].z), kLeastSlack);
      const double move = pull * (sides[i] - dot(pairs[i].z, b)) / slack;
      variance += pairs[i].unsampled * move * move;
    }
    weights[0] = -weights[full];
    game.sampling_errors[player] = std::sqrt(std::max(variance, 0.0));
  }
}

}  // namespace morphstore::shapley
