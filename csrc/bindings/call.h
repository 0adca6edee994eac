// Turns the dataclasses of morphstore/probes/spec.py into the structs of probe.h, and back.
#pragma once

#include <vector>

#include "bindings/bindings.h"
#include "probe.h"

namespace morphstore::bindings {

// The structs hold bare pointers, so this keeps alive the host's arrays behind them.
class HeldCall {
 public:
  // `rows` is the pool's length. The caller keeps the pool alive.
  HeldCall(const Pool& pool, py::ssize_t rows, const py::list& probes);

  Call call();

  // The fields of a finished probe's Python `Outcome`.
  py::dict fields(int32_t index);

 private:
  Probe probe(const py::handle& source);
  Split split(const py::object& source, int32_t classes);
  Array<int32_t> indices(const py::object& source, py::ssize_t end, const char* name);

  Pool pool_;
  py::ssize_t rows_;
  std::vector<Probe> probes_;
  std::vector<Outcome> outcomes_;
  std::vector<py::array> inputs_;
  std::vector<py::dict> outputs_;
};

// Null for None. The array is added to `held`.
const float* optional_scales(const py::object& source, py::ssize_t size,
                             std::vector<py::array>& held);

}  // namespace morphstore::bindings
