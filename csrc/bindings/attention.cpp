// The packed forward pass's part of `_core`.
#include <numeric>

#include "bindings/bindings.h"
#include "cpu/builds.h"

namespace morphstore::bindings {
namespace {

bool sum_to(const Array<int32_t>& counts, int32_t least, py::ssize_t total) {
  const int32_t* end = counts.data() + counts.size();
  return std::all_of(counts.data(), end, [least](int32_t count) { return count >= least; }) &&
         std::accumulate(counts.data(), end, py::ssize_t{0}) == total;
}

template <typename Value>
using Lines = py::array_t<Value, py::array::c_style>;

template <typename Value, bool kWide = false>
Lines<Value> attend(const Lines<Value>& queries, const Lines<Value>& key_values,
                    const Array<int32_t>& asking, const Array<int32_t>& tokens, int32_t heads,
                    const std::string& build) {
  require(queries.ndim() == 2 && key_values.ndim() == 2 && heads > 0 && queries.shape(1) > 0 &&
              queries.shape(1) % heads == 0 && key_values.shape(1) == 2 * queries.shape(1),
          "queries of shape (queries, heads * width), and keys and values side by side");
  require(asking.size() == tokens.size() && sum_to(asking, 0, queries.shape(0)) &&
              sum_to(tokens, 1, key_values.shape(0)),
          "each sentence's number of queries and of tokens");
  Lines<Value> contexts({queries.shape(0), queries.shape(1)});
  const cpu::Attention call{queries.data(),
                            key_values.data(),
                            contexts.mutable_data(),
                            tokens.data(),
                            asking.data(),
                            static_cast<int32_t>(tokens.size()),
                            heads,
                            static_cast<int32_t>(queries.shape(1) / heads),
                            sizeof(Value) == 2,
                            kWide};
  const cpu::Build& chosen = cpu::find_build(build);
  {
    const py::gil_scoped_release unlocked;
    chosen.attend(call);
  }
  return contexts;
}

}  // namespace

void bind_attention(py::module_& module) {
  module.def("attend", &attend<int16_t>);
  module.def("attend", &attend<float>);
  module.def("attend_in_float64", &attend<float, true>);
}

}  // namespace morphstore::bindings
