// The native core without Python, for sanitizers and qemu. tests/support/runner.py drives it.
//
//   runner train BUILD THREADS    runner cancel BUILD THREADS    runner attend BUILD HEADS
//   runner int8 BUILD THREADS     multiplies, once with each activation
//   runner count cuda THREADS     trains, and adds the number of mma instructions to the output
//
// Input and output are arrays, each after its size in bytes. Every array gets an allocation of
// exactly its size, so that a sanitizer sees any access beyond it.
#include <algorithm>
#include <cstdio>
#include <list>
#include <stdexcept>
#include <string>
#include <vector>

#include "cpu/int8/layer.h"
#include "cpu/train.h"
#include "cuda/launch.h"
#include "cuda/workspace.h"
#include "gpu/gpu.h"

namespace {

using namespace morphstore;  // NOLINT(google-build-using-namespace)

class Arrays {
 public:
  // Null for an empty array.
  template <typename T>
  const T* read(int32_t* size = nullptr) {
    int64_t bytes = 0;
    read_into(&bytes, sizeof bytes);
    if (size != nullptr) *size = static_cast<int32_t>(bytes / sizeof(T));
    if (bytes == 0) return nullptr;
    std::vector<char>& array = inputs_.emplace_back(bytes);
    read_into(array.data(), array.size());
    return reinterpret_cast<const T*>(array.data());
  }

  template <typename T>
  T* output(int64_t size) {
    return reinterpret_cast<T*>(outputs_.emplace_back(size * sizeof(T)).data());
  }

  void write() const {
    for (const std::vector<char>& array : outputs_) {
      const auto bytes = static_cast<int64_t>(array.size());
      std::fwrite(&bytes, sizeof bytes, 1, stdout);
      if (bytes > 0) std::fwrite(array.data(), 1, array.size(), stdout);
    }
  }

 private:
  static void read_into(void* to, size_t bytes) {
    if (std::fread(to, 1, bytes, stdin) != bytes) throw std::runtime_error("the input is short");
  }

  std::list<std::vector<char>> inputs_;
  std::list<std::vector<char>> outputs_;
};

Pool read_pool(Arrays& arrays) {
  const auto* shape = arrays.read<int32_t>();
  Pool pool{};
  pool.layers = shape[0];
  pool.dim = shape[1];
  pool.element = static_cast<Element>(shape[2]);
  pool.layer_stride = shape[3];
  pool.row_stride = pool.layer_stride * pool.layers;
  pool.data = arrays.read<char>();
  pool.scales = arrays.read<float>();
  return pool;
}

Probe read_probe(Arrays& arrays) {
  const auto* counts = arrays.read<int32_t>();
  const auto* rates = arrays.read<float>();
  Probe probe{};
  probe.hidden = counts[0];
  probe.classes = counts[1];
  probe.batch_size = counts[2];
  probe.max_epochs = counts[3];
  probe.seed = counts[4];
  probe.concat = counts[5] != 0;
  probe.relu = counts[6] != 0;
  probe.dropout = rates[0];
  probe.lr = rates[1];
  probe.layers = arrays.read<int32_t>(&probe.layer_count);
  probe.layer_scales = arrays.read<float>();
  for (Split* split : {&probe.train, &probe.dev, &probe.test}) {
    split->rows = arrays.read<int32_t>(&split->size);
    split->labels = arrays.read<int32_t>();
  }
  return probe;
}

Outcome allocate(Arrays& arrays, const Pool& pool, const Probe& probe) {
  Outcome out{};
  out.predictions = arrays.output<int32_t>(probe.test.size);
  out.test_loss = arrays.output<float>(probe.test.size);
  out.layer_weights = arrays.output<float>(probe.layer_count);
  out.dev_loss = arrays.output<float>(probe.max_epochs);
  out.dev_correct = arrays.output<int32_t>(probe.max_epochs);
  out.weights = arrays.output<float>(layout_of(pool, probe).size);
  out.moments = arrays.output<float>(layout_of(pool, probe).size);
  out.test_logits = arrays.output<float>(int64_t{probe.test.size} * probe.classes);
  return out;
}

// Unlike cpu::find_build, this lets an emulated build run on a processor that lacks its set.
const cpu::Build& any_build(const std::string& name) {
  for (const cpu::Build& build : cpu::builds()) {
    if (name == build.name) return build;
  }
  throw std::runtime_error("there is no build " + name);
}

void train_on(const std::string& build, const Call& call, int32_t threads, const Monitor& monitor) {
#ifdef MORPHSTORE_EMULATE_CUDA
  if (build == "cuda") {
    int64_t bytes = 0;
    for (int32_t i = 0; i < call.count; ++i) {
      bytes = std::max(bytes, cuda::workspace_of(call.pool, call.probes[i], nullptr).bytes);
    }
    std::vector<char> memory(bytes * threads);
    int32_t ticket = 0;
    cuda::start({call, &ticket, memory.data(), bytes, threads}, 0, 0);
    for (int32_t i = 0; i < call.count; ++i) monitor.finished(i);
    return;
  }
#endif
  cpu::train(call, any_build(build), threads, monitor);
}

void train(Arrays& arrays, const std::string& build, int32_t threads, bool cancel) {
  const Pool pool = read_pool(arrays);
  const int32_t count = *arrays.read<int32_t>();
  std::vector<Probe> probes;
  std::vector<Outcome> outcomes;
  std::vector<int32_t*> epochs;
  for (int32_t i = 0; i < count; ++i) {
    probes.push_back(read_probe(arrays));
    outcomes.push_back(allocate(arrays, pool, probes.back()));
    epochs.push_back(arrays.output<int32_t>(2));
  }
  const auto finished = [&](int32_t index) {
    if (cancel) throw std::runtime_error("cancelled");
    epochs[index][0] = outcomes[index].epochs;
    epochs[index][1] = outcomes[index].best_epoch;
  };
  train_on(build, {pool, probes.data(), outcomes.data(), count}, threads, {finished, nullptr});
}

void attend(Arrays& arrays, const std::string& build, int32_t heads) {
  const auto* shape = arrays.read<int32_t>();
  cpu::Attention call{};
  call.heads = heads;
  call.width = shape[0];
  call.bfloat16 = shape[1] == 2;
  call.wide = shape[2] != 0;
  int32_t bytes = 0;
  call.queries = arrays.read<char>(&bytes);
  call.key_values = arrays.read<char>();
  call.tokens = arrays.read<int32_t>(&call.sentences);
  call.asking = arrays.read<int32_t>();
  call.contexts = arrays.output<char>(bytes);
  any_build(build).attend(call);
}

const cpu::int8::Kernels& any_int8_build(const std::string& name) {
#ifdef __x86_64__
  if (name == "vnni") return cpu::int8::kVnni;
#endif
  for (const cpu::int8::Build& build : cpu::int8::builds()) {
    if (name == build.name) return *build.kernels;
  }
  throw std::runtime_error("there is no int8 build " + name);
}

void multiply_in_int8(Arrays& arrays, const std::string& build, int32_t threads) {
  using Then = cpu::int8::Activation;
  const auto* shape = arrays.read<int32_t>();  // outputs, inputs, tokens
  const auto* weights = arrays.read<float>();
  const auto* bias = arrays.read<float>();
  const auto* in = arrays.read<float>();
  const cpu::int8::Layer layer(weights, bias, shape[0], shape[1], any_int8_build(build));
  for (const Then then : {Then::kNone, Then::kGelu, Then::kGeluTanh, Then::kSwish}) {
    layer.multiply({in, arrays.output<float>(int64_t{shape[2]} * shape[0]), shape[2], then},
                   threads);
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 4) throw std::runtime_error("expected three arguments");
  const std::string verb = arguments[1];
  Arrays arrays;
  if (verb == "attend") {
    attend(arrays, arguments[2], std::stoi(arguments[3]));
  } else if (verb == "int8") {
    multiply_in_int8(arrays, arguments[2], std::stoi(arguments[3]));
  } else {
    train(arrays, arguments[2], std::stoi(arguments[3]), verb == "cancel");
  }
#ifdef MORPHSTORE_EMULATE_CUDA
  if (verb == "count") *arrays.output<int64_t>(1) = cuda::mma_count();
#endif
  arrays.write();
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 3;
}
