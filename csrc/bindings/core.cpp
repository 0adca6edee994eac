#include "bindings/bindings.h"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The CPU kernels. _core.pyi documents the functions.";
  module.attr("WHY_NO_CUDA") = MORPHSTORE_WHY_NO_CUDA;
  morphstore::bindings::bind_attention(module);
  morphstore::bindings::bind_cpu(module);
  morphstore::bindings::bind_examples(module);
  morphstore::bindings::bind_int8(module);
}
