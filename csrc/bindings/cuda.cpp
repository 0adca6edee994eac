// The `_cuda` module. torch owns the memory and the stream, and this takes their addresses.
#include <array>

#include "bindings/call.h"
#include "cuda/parcel.h"
#include "cuda/workspace.h"

namespace morphstore::bindings {
namespace {

using Sizes = std::array<int64_t, 3>;

char* address_of(const py::object& tensor) {
  return static_cast<char*>(PyLong_AsVoidPtr(tensor.attr("data_ptr")().ptr()));
}

int64_t bytes_of(const py::object& tensor) { return tensor.attr("nbytes").cast<int64_t>(); }

Pool pool_of(const py::object& source) {
  const py::object values = source.attr("values");
  const py::object scales = source.attr("scales");
  const auto shape = values.attr("shape").cast<Sizes>();
  const auto strides = values.attr("stride")().cast<Sizes>();
  Pool pool{};
  pool.data = address_of(values);
  pool.scales = reinterpret_cast<const float*>(address_of(scales));
  pool.layers = static_cast<int32_t>(shape[1]);
  pool.dim = static_cast<int32_t>(shape[2]);
  pool.layer_stride = int64_t{cuda::pieces(pool.dim, cuda::kChunk)} * cuda::kChunk;
  pool.row_stride = pool.layer_stride * pool.layers;
  const std::string type = py::str(values.attr("dtype"));
  pool.element = type == "torch.int8" ? Element::kInt8 : Element::kFloat16;
  require((type == "torch.int8" || type == "torch.float16") &&
              strides == Sizes{pool.row_stride, pool.layer_stride, 1} &&
              reinterpret_cast<uintptr_t>(pool.data) % 16 == 0,
          "aligned int8 or float16 rows, with each layer padded to a multiple of CHUNK");
  require(bytes_of(scales) == shape[0] * shape[1] * 4, "a float32 scale for each row and layer");
  return pool;
}

class Batch {
 public:
  Batch(const py::object& pool, const py::list& probes)
      : pool_(pool),
        held_(pool_of(pool), static_cast<py::ssize_t>(py::len(pool.attr("values"))), probes),
        parcel_(held_.call()) {}

  [[nodiscard]] int64_t bytes() const { return parcel_.bytes(); }
  [[nodiscard]] int64_t block_bytes() const { return parcel_.block_bytes(); }

  void pack(const py::object& host, const py::object& device) const {
    parcel_.pack(whole(host), whole(device));
  }

  void start(const py::object& parcel, const py::object& workspace, int32_t device,
             uintptr_t stream) const {
    const auto blocks = static_cast<int32_t>(bytes_of(workspace) / block_bytes());
    require(blocks > 0, "a workspace for at least one block");
    cuda::start(parcel_.launch(whole(parcel), address_of(workspace), blocks), device, stream);
  }

  py::list unpack(const py::object& host) {
    parcel_.unpack(whole(host));
    py::list outcomes;
    for (int32_t i = 0; i < held_.call().count; ++i) outcomes.append(held_.fields(i));
    return outcomes;
  }

 private:
  [[nodiscard]] char* whole(const py::object& tensor) const {
    require(bytes_of(tensor) == bytes(), "a tensor of " + std::to_string(bytes()) + " bytes");
    return address_of(tensor);
  }

  py::object pool_;
  HeldCall held_;
  cuda::Parcel parcel_;
};

}  // namespace
}  // namespace morphstore::bindings

PYBIND11_MODULE(_cuda, module) {
  namespace py = pybind11;
  namespace cuda = morphstore::cuda;
  using morphstore::bindings::Batch;
  module.doc() = "The CUDA probe kernel. _cuda.pyi documents the functions.";
  module.attr("CHUNK") = cuda::kChunk;
  module.attr("BUILT_WITH") = cuda::built_with();
  module.def("driver_version", &cuda::driver_version);
  module.def("device_count", &cuda::device_count);
  module.def("resident_blocks", &cuda::resident_blocks, py::arg("device"));
  py::class_<Batch>(module, "Batch", py::module_local())
      .def(py::init<const py::object&, const py::list&>(), py::arg("pool"), py::arg("probes"))
      .def_property_readonly("bytes", &Batch::bytes)
      .def_property_readonly("block_bytes", &Batch::block_bytes)
      .def("pack", &Batch::pack, py::arg("host"), py::arg("device"))
      .def("start", &Batch::start, py::arg("parcel"), py::arg("workspace"), py::arg("device"),
           py::arg("stream"))
      .def("unpack", &Batch::unpack, py::arg("host"));
}
