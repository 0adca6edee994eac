// The part of `_core` for encoding in int8.
#include <memory>
#include <optional>

#include "bindings/bindings.h"
#include "cpu/int8/layer.h"

namespace morphstore::bindings {
namespace {

namespace int8 = cpu::int8;

const int8::Kernels& int8_kernels(const std::string& name) {
  const auto& all = int8::builds();
  const auto found = std::find_if(all.begin(), all.end(), [&](auto b) { return name == b.name; });
  require(found != all.end(), "an int8 build that this processor can run, not " + name);
  return *found->kernels;
}

int8::Activation activation_named(const std::string& name) {
  if (name == "gelu") return int8::Activation::kGelu;
  if (name == "gelu_tanh") return int8::Activation::kGeluTanh;
  if (name == "swish") return int8::Activation::kSwish;
  require(name.empty(), "gelu, gelu_tanh, swish or no activation, not " + name);
  return int8::Activation::kNone;
}

std::unique_ptr<int8::Layer> new_int8_layer(const Array<float>& weights,
                                            const std::optional<Array<float>>& bias,
                                            const std::string& build) {
  constexpr py::ssize_t kMostInputs = 1U << 17U;  // so that no sum exceeds 32 bits
  require(weights.ndim() == 2 && weights.size() > 0 && weights.shape(1) <= kMostInputs &&
              (!bias || bias->size() == weights.shape(0)),
          "weights of shape (outputs, up to 131,072 inputs), and a bias for each output or none");
  const int8::Kernels& kernels = int8_kernels(build);
  const py::gil_scoped_release unlocked;
  return std::make_unique<int8::Layer>(weights.data(), bias ? bias->data() : nullptr,
                                       weights.shape(0), weights.shape(1), kernels);
}

Array<float> multiply_in_int8(const int8::Layer& layer, const Array<float>& in,
                              const std::string& then, int32_t threads) {
  require(in.ndim() == 2 && in.shape(1) == layer.matrix().inputs, "a shape of (tokens, inputs)");
  Array<float> out({in.shape(0), layer.matrix().outputs});
  const int8::Product call{in.data(), out.mutable_data(), in.shape(0), activation_named(then)};
  {
    const py::gil_scoped_release unlocked;
    layer.multiply(call, threads);
  }
  return out;
}

Array<float> int8_activation(const Array<float>& in, const std::string& name,
                             const std::string& build) {
  Array<float> out(std::vector<py::ssize_t>(in.shape(), in.shape() + in.ndim()));
  const int8::Kernels& kernels = int8_kernels(build);
  const int8::Activation kind = activation_named(name);
  float* values = out.mutable_data();
  {
    const py::gil_scoped_release unlocked;
    kernels.activate(kind, in.data(), values, in.size());
  }
  return out;
}

}  // namespace

void bind_int8(py::module_& module) {
  module.def("int8_builds", [] {
    std::vector<std::string> names;
    for (const int8::Build& build : int8::builds()) names.emplace_back(build.name);
    return names;
  });
  module.def("int8_activation", &int8_activation);
  py::class_<int8::Layer>(module, "Int8Layer")
      .def(py::init(&new_int8_layer))
      .def("multiply", &multiply_in_int8);
}

}  // namespace morphstore::bindings
