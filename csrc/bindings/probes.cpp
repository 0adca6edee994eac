// Turns the dataclasses of morphstore/probes/spec.py into the structs of probe.h.
#include <optional>
#include <utility>
#include <vector>

#include "bindings/bindings.h"
#include "cpu/train.h"

namespace morphstore::bindings {
namespace {

// The structs hold bare pointers, so this keeps alive the arrays behind them.
class Inputs {
 public:
  Pool pool(const py::handle& source) {
    const auto values = source.attr("values").cast<py::array>();
    const bool half = values.dtype().equal(py::dtype("float16"));
    require(values.ndim() == 3 && values.size() > 0 &&
                (half || values.dtype().equal(py::dtype::of<float>())) &&
                (values.shape(2) == 1 || values.strides(2) == values.itemsize()) &&
                values.attr("flags").attr("aligned").cast<bool>(),
            "aligned float16 or float32 rows of shape (rows, layers, dim), contiguous in dim");
    arrays_.push_back(values);
    rows_ = values.shape(0);
    layers_ = values.shape(1);
    Pool pool{};
    pool.data = values.data();
    pool.scales = optional_floats(source.attr("scales"), rows_ * layers_);
    pool.row_stride = values.strides(0) / values.itemsize();
    pool.layer_stride = values.strides(1) / values.itemsize();
    pool.layers = static_cast<int32_t>(layers_);
    pool.dim = static_cast<int32_t>(values.shape(2));
    pool.element = half ? Element::kFloat16 : Element::kFloat32;
    return pool;
  }

  Probe probe(const py::handle& source) {
    const py::object spec = source.attr("spec");
    Probe probe{};
    probe.classes = source.attr("classes").cast<int32_t>();
    probe.hidden = spec.attr("hidden").cast<int32_t>();
    probe.relu = spec.attr("relu").cast<bool>();
    probe.concat = spec.attr("concat").cast<bool>();
    probe.batch_size = spec.attr("batch_size").cast<int32_t>();
    probe.max_epochs = spec.attr("max_epochs").cast<int32_t>();
    probe.seed = spec.attr("seed").cast<uint32_t>();
    probe.dropout = spec.attr("dropout").cast<float>();
    probe.lr = spec.attr("lr").cast<float>();
    require(probe.classes <= kMaxClasses, "at most " + std::to_string(kMaxClasses) + " classes");
    require(probe.hidden >= 0 && probe.batch_size > 0 && probe.max_epochs > 0,
            "a positive size for the head, the batch and the epoch limit");
    require(probe.dropout >= 0 && probe.dropout < 1, "a dropout rate in [0, 1)");
    probe.train = split(source.attr("train"), probe.classes);
    probe.dev = split(source.attr("dev"), probe.classes);
    probe.test = split(source.attr("test"), probe.classes);
    const Array<int32_t> layers = indices(spec.attr("layers"), layers_, "layers");
    probe.layers = layers.data();
    probe.layer_count = static_cast<int32_t>(layers.size());
    probe.layer_scales = optional_floats(source.attr("layer_scales"), layers.size());
    return probe;
  }

 private:
  Array<int32_t> indices(const py::object& source, py::ssize_t end, const char* name) {
    const Array<int32_t> array(source);
    require_indices(array, end, name);
    arrays_.push_back(array);
    return array;
  }

  Split split(const py::object& source, int32_t classes) {
    const Array<int32_t> rows = indices(source.attr("rows"), rows_, "rows");
    const Array<int32_t> labels = indices(source.attr("labels"), classes, "labels");
    require(rows.size() == labels.size(), "one label for each row");
    return {rows.data(), labels.data(), static_cast<int32_t>(rows.size())};
  }

  const float* optional_floats(const py::object& source, py::ssize_t size) {
    if (source.is_none()) return nullptr;
    const Array<float> array(source);
    require(array.size() == size, std::to_string(size) + " scales");
    arrays_.push_back(array);
    return array.data();
  }

  std::vector<py::array> arrays_;
  py::ssize_t rows_ = 0;
  py::ssize_t layers_ = 0;
};

template <typename T>
T* add_output(const py::dict& fields, const char* name, const std::vector<py::ssize_t>& shape) {
  Array<T> array(shape);
  fields[name] = array;
  return array.mutable_data();
}

Outcome allocate(const Pool& pool, const Probe& probe, bool details, const py::dict& fields) {
  Outcome out{};
  out.predictions = add_output<int32_t>(fields, "predictions", {probe.test.size});
  out.test_loss = add_output<float>(fields, "test_loss", {probe.test.size});
  out.layer_weights = add_output<float>(fields, "layer_weights", {probe.layer_count});
  out.dev_loss = add_output<float>(fields, "dev_loss", {probe.max_epochs});
  out.dev_correct = add_output<int32_t>(fields, "dev_correct", {probe.max_epochs});
  if (details) {
    const py::ssize_t size = layout_of(pool, probe).size;
    out.weights = add_output<float>(fields, "weights", {size});
    out.moments = add_output<float>(fields, "moments", {size});
    out.test_logits = add_output<float>(fields, "test_logits", {probe.test.size, probe.classes});
  }
  return out;
}

void train(const py::object& pool_source, const py::list& probe_sources, const std::string& build,
           int32_t threads, const py::function& finished) {
  Inputs inputs;
  const Pool pool = inputs.pool(pool_source);
  std::vector<Probe> probes;
  std::vector<Outcome> outcomes;
  std::vector<py::dict> fields(probe_sources.size());
  for (const py::handle source : probe_sources) {
    probes.push_back(inputs.probe(source));
    const bool details = source.attr("details").cast<bool>();
    outcomes.push_back(allocate(pool, probes.back(), details, fields[outcomes.size()]));
  }
  const auto report = [&](int32_t index) {
    const py::gil_scoped_acquire gil;
    const py::dict& out = fields[index];
    const py::slice epochs(0, outcomes[index].epochs, 1);
    out["dev_loss"] = out["dev_loss"][epochs];
    out["dev_correct"] = out["dev_correct"][epochs];
    out["best_epoch"] = outcomes[index].best_epoch;
    out["seconds"] = outcomes[index].seconds;
    finished(index, out);
  };
  const cpu::Build& chosen = cpu::find_build(build);
  const py::gil_scoped_release unlocked;
  cpu::train({pool, probes.data(), outcomes.data(), static_cast<int32_t>(probes.size())}, chosen,
             threads, {report, check_signals});
}

py::dict builds() {
  py::dict usable;
  for (const cpu::Build& build : cpu::builds()) usable[build.name] = build.usable;
  return usable;
}

}  // namespace

void bind_probes(py::module_& module) {
  module.attr("MAX_CLASSES") = kMaxClasses;
  module.def("builds", &builds);
  module.def("train", &train, py::arg("pool"), py::arg("probes"), py::arg("build"),
             py::arg("threads"), py::arg("finished"));
}

}  // namespace morphstore::bindings
