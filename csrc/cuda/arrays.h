// The arrays that a probe and its outcome point to. Each that is present gets a call of
// `visit(pointer, bytes)`, which may change the pointer.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "probe.h"

namespace morphstore::cuda {

template <typename T, typename Visit>
void visit_array(T& array, int64_t count, const Visit& visit) {
  if (array != nullptr) visit(array, count * static_cast<int64_t>(sizeof(*array)));
}

template <typename Visit>
void visit_inputs(Probe& probe, const Visit& visit) {
  for (Split* split : {&probe.train, &probe.dev, &probe.test}) {
    visit_array(split->rows, split->size, visit);
    visit_array(split->labels, split->size, visit);
  }
  visit_array(probe.layers, probe.layer_count, visit);
  visit_array(probe.layer_scales, probe.layer_count, visit);
}

template <typename Visit>
void visit_outputs(const Pool& pool, const Probe& probe, Outcome& out, const Visit& visit) {
  visit_array(out.predictions, probe.test.size, visit);
  visit_array(out.test_loss, probe.test.size, visit);
  visit_array(out.layer_weights, probe.layer_count, visit);
  visit_array(out.dev_loss, probe.max_epochs, visit);
  visit_array(out.dev_correct, probe.max_epochs, visit);
  visit_array(out.weights, layout_of(pool, probe).size, visit);
  visit_array(out.moments, layout_of(pool, probe).size, visit);
  visit_array(out.test_logits, int64_t{probe.test.size} * probe.classes, visit);
}

}  // namespace morphstore::cuda
