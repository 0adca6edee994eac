// The `cpu` backend's part of `_core`.
#include <vector>

#include "bindings/call.h"
#include "cpu/train.h"

namespace morphstore::bindings {
namespace {

Pool pool_of(const py::array& values, const py::object& scales, std::vector<py::array>& held) {
  const auto is = [&](const char* name) { return values.dtype().equal(py::dtype(name)); };
  require(values.ndim() == 3 && values.size() > 0 &&
              (is("int8") || is("float16") || is("float32")) &&
              (values.shape(2) == 1 || values.strides(2) == values.itemsize()) &&
              values.attr("flags").attr("aligned").cast<bool>(),
          "aligned int8, float16 or float32 rows of shape (rows, layers, dim), contiguous in dim");
  Pool pool{};
  pool.data = values.data();
  pool.scales = optional_scales(scales, values.shape(0) * values.shape(1), held);
  pool.row_stride = values.strides(0) / values.itemsize();
  pool.layer_stride = values.strides(1) / values.itemsize();
  pool.layers = static_cast<int32_t>(values.shape(1));
  pool.dim = static_cast<int32_t>(values.shape(2));
  pool.element = static_cast<Element>(values.itemsize());
  return pool;
}

void train(const py::object& pool, const py::list& probes, const std::string& build,
           int32_t threads, const py::function& finished) {
  const auto values = pool.attr("values").cast<py::array>();
  std::vector<py::array> scales;
  const Pool rows = pool_of(values, pool.attr("scales"), scales);
  HeldCall held(rows, values.shape(0), probes);
  const auto report = [&](int32_t index) {
    const py::gil_scoped_acquire gil;
    finished(index, held.fields(index));
  };
  const cpu::Build& chosen = cpu::find_build(build);
  const py::gil_scoped_release unlocked;
  cpu::train(held.call(), chosen, threads, {report, check_signals});
}

py::dict builds() {
  py::dict usable;
  for (const cpu::Build& build : cpu::builds()) usable[build.name] = build.usable;
  return usable;
}

}  // namespace

void bind_cpu(py::module_& module) {
  module.def("builds", &builds);
  module.def("train", &train, py::arg("pool"), py::arg("probes"), py::arg("build"),
             py::arg("threads"), py::arg("finished"));
}

}  // namespace morphstore::bindings
