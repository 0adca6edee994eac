// What the Python modules share.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <string>

namespace morphstore::bindings {

namespace py = pybind11;

template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Native code trusts its arguments, so they are checked here.
inline void require(bool holds, const std::string& requirement) {
  if (!holds) throw py::value_error("The native code needs " + requirement);
}

inline void require_indices(const Array<int32_t>& indices, py::ssize_t end, const char* name) {
  const auto valid = [end](int32_t index) { return index >= 0 && index < end; };
  require(indices.ndim() == 1 && indices.size() > 0 &&
              std::all_of(indices.data(), indices.data() + indices.size(), valid),
          std::string(name) + " that are a non-empty vector in [0, " + std::to_string(end) + ")");
}

// Raises KeyboardInterrupt after Ctrl-C. Called without the GIL.
inline void check_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_attention(py::module_& module);
void bind_cpu(py::module_& module);
void bind_examples(py::module_& module);
void bind_int8(py::module_& module);

}  // namespace morphstore::bindings
