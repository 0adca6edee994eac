#include <utility>
#include <vector>

#include "bindings/bindings.h"
#include "shapley/exact.h"

namespace morphstore::bindings {
namespace {

constexpr int32_t kMaxPlayers = 30;

using Scores = std::pair<Array<double>, Array<int32_t>>;
using Solution = std::pair<Array<double>, Array<double>>;

std::vector<Solution> solve(const std::vector<Scores>& sources, int32_t draws, int32_t threads) {
  require(draws > 0, "at least one bootstrap draw");
  std::vector<shapley::Game> games;
  std::vector<Solution> solutions;
  for (const auto& [scores, sentences] : sources) {
    require(scores.ndim() == 2 && scores.shape(1) == sentences.size(),
            "scores of shape (coalitions, examples) and a sentence for each example");
    require_indices(sentences, sentences.size(), "sentence numbers");
    std::vector<bool> used(
        *std::max_element(sentences.data(), sentences.data() + sentences.size()) + 1);
    std::for_each_n(sentences.data(), sentences.size(), [&](int32_t s) { used[s] = true; });
    require(std::find(used.begin(), used.end(), false) == used.end(),
            "sentence numbers with no gap");
    int32_t players = 1;
    py::ssize_t coalitions = 2;
    for (; players < kMaxPlayers && coalitions < scores.shape(0); coalitions *= 2) ++players;
    require(coalitions == scores.shape(0), "2^players coalitions");
    const std::vector<py::ssize_t> shape{players + 1, 3};
    Solution& out = solutions.emplace_back(Array<double>(shape), Array<double>(shape));
    games.push_back({scores.data(), sentences.data(), players,
                     static_cast<int32_t>(sentences.size()), out.first.mutable_data(),
                     out.second.mutable_data()});
  }
  {
    const py::gil_scoped_release unlocked;
    shapley::solve(games.data(), static_cast<int32_t>(games.size()), draws, threads,
                   {nullptr, check_signals});
  }
  return solutions;
}

}  // namespace

void bind_shapley(py::module_& module) {
  module.def("shapley", &solve, py::arg("games"), py::arg("draws"), py::arg("threads"));
}

}  // namespace morphstore::bindings
