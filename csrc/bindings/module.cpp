#include "bindings/bindings.h"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The CPU probe kernel and Shapley values. _core.pyi documents the functions.";
  morphstore::bindings::bind_probes(module);
  morphstore::bindings::bind_shapley(module);
}
