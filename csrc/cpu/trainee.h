// One probe on its way from initial weights to its test score.
#pragma once

#include <memory>
#include <vector>

#include "cpu/builds.h"

namespace morphstore::cpu {

class Trainee {
 public:
  Trainee(const Pool& pool, const Probe& probe, const Build& build, Outcome& out);

  // An epoch visits the train examples in `order`, with a step for the start of each batch.
  void begin_epoch(const std::vector<uint32_t>& order);
  void step(int32_t start);

  // Scores the dev set, and says whether another epoch is due.
  [[nodiscard]] bool end_epoch();

  // Fills in the rest of the outcome.
  void finish();

 private:
  const Probe& probe_;
  Outcome& out_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<float> best_;
  std::vector<int32_t> rows_;
  std::vector<int32_t> labels_;
};

}  // namespace morphstore::cpu
