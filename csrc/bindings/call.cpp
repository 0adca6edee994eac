#include "bindings/call.h"

namespace morphstore::bindings {
namespace {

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

}  // namespace

HeldCall::HeldCall(const Pool& pool, py::ssize_t rows, const py::list& probes)
    : pool_(pool), rows_(rows) {
  for (const py::handle source : probes) {
    probes_.push_back(probe(source));
    const bool details = source.attr("details").cast<bool>();
    outcomes_.push_back(allocate(pool, probes_.back(), details, outputs_.emplace_back()));
  }
}

Call HeldCall::call() {
  return {pool_, probes_.data(), outcomes_.data(), static_cast<int32_t>(probes_.size())};
}

py::dict HeldCall::fields(int32_t index) {
  const py::dict& out = outputs_[index];
  const py::slice epochs(0, outcomes_[index].epochs, 1);
  out["dev_loss"] = out["dev_loss"][epochs];
  out["dev_correct"] = out["dev_correct"][epochs];
  out["best_epoch"] = outcomes_[index].best_epoch;
  out["seconds"] = outcomes_[index].seconds;
  return out;
}

Probe HeldCall::probe(const py::handle& source) {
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
  require(probe.hidden >= 0 && probe.batch_size > 0 && probe.max_epochs > 0,
          "a positive size for the head, the batch and the epoch limit");
  require(probe.dropout >= 0 && probe.dropout < 1, "a dropout rate in [0, 1)");
  probe.train = split(source.attr("train"), probe.classes);
  probe.dev = split(source.attr("dev"), probe.classes);
  probe.test = split(source.attr("test"), probe.classes);
  const Array<int32_t> layers = indices(spec.attr("layers"), pool_.layers, "layers");
  probe.layers = layers.data();
  probe.layer_count = static_cast<int32_t>(layers.size());
  probe.layer_scales = optional_scales(source.attr("layer_scales"), layers.size(), inputs_);
  return probe;
}

Array<int32_t> HeldCall::indices(const py::object& source, py::ssize_t end, const char* name) {
  const Array<int32_t> array(source);
  require_indices(array, end, name);
  inputs_.push_back(array);
  return array;
}

Split HeldCall::split(const py::object& source, int32_t classes) {
  const Array<int32_t> rows = indices(source.attr("rows"), rows_, "rows");
  const Array<int32_t> labels = indices(source.attr("labels"), classes, "labels");
  require(rows.size() == labels.size(), "one label for each row");
  return {rows.data(), labels.data(), static_cast<int32_t>(rows.size())};
}

const float* optional_scales(const py::object& source, py::ssize_t size,
                             std::vector<py::array>& held) {
  if (source.is_none()) return nullptr;
  const Array<float> array(source);
  require(array.size() == size, std::to_string(size) + " scales");
  held.push_back(array);
  return array.data();
}

}  // namespace morphstore::bindings
