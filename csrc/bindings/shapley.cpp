#include <pybind11/stl.h>

#include <optional>
#include <vector>

#include "bindings/bindings.h"
#include "shapley/solve.h"

namespace morphstore::bindings {
namespace {

constexpr int32_t kMaxPlayers = 30;

void check_sentences(const Array<int32_t>& sentences) {
  require_indices(sentences, sentences.size(), "sentence numbers");
  std::vector<bool> used(*std::max_element(sentences.data(), sentences.data() + sentences.size()) +
                         1);
  std::for_each_n(sentences.data(), sentences.size(), [&](int32_t s) { used[s] = true; });
  require(std::find(used.begin(), used.end(), false) == used.end(), "sentence numbers with no gap");
}

void check_sample(const shapley::Game& game, uint32_t full) {
  const uint32_t* coalitions = game.coalitions;
  require(game.present != 0 && game.present <= full, "some of the players to be present");
  require(game.count > 0 && game.count % 2 == 0 && coalitions[0] == 0 &&
              coalitions[game.count - 1] == full,
          "pairs between the empty coalition and the full one");
  for (int32_t at = 1; at < game.count - 1; at += 2) {
    require(
        coalitions[at] > 0 && coalitions[at] < full && coalitions[at + 1] == full - coalitions[at],
        "pairs of a coalition and its complement");
  }
}

py::tuple solve(const Array<double>& scores, const Array<int32_t>& sentences, int32_t players,
                int32_t draws, const std::optional<Array<uint32_t>>& coalitions, uint32_t present) {
  require(draws > 0, "at least one bootstrap draw");
  require(players > 0 && players <= kMaxPlayers, "1 to 30 players");
  const uint32_t full = (1U << static_cast<uint32_t>(players)) - 1;
  const py::ssize_t count = coalitions ? coalitions->size() : full + 1;
  require(scores.ndim() == 2 && scores.shape(0) == count && scores.shape(1) == sentences.size(),
          "scores of shape (coalitions, examples) and a sentence for each example");
  check_sentences(sentences);

  const py::ssize_t sampled = coalitions ? players : 0;
  Array<double> values({players + 1, 3});
  Array<double> shares({players + 1, 3});
  Array<double> weights({sampled, count});
  Array<double> errors(sampled);
  const shapley::Game game{scores.data(),
                           coalitions ? coalitions->data() : nullptr,
                           sentences.data(),
                           players,
                           static_cast<int32_t>(sentences.size()),
                           static_cast<int32_t>(count),
                           present,
                           values.mutable_data(),
                           shares.mutable_data(),
                           weights.mutable_data(),
                           errors.mutable_data()};
  if (coalitions) check_sample(game, full);
  {
    const py::gil_scoped_release unlocked;
    shapley::solve(game, draws);
  }
  return py::make_tuple(values, shares, weights, errors);
}

}  // namespace

void bind_shapley(py::module_& module) {
  module.def("shapley", &solve, py::arg("scores"), py::arg("sentences"), py::arg("players"),
             py::arg("draws"), py::arg("coalitions") = py::none(), py::arg("present") = 0);
}

}  // namespace morphstore::bindings
