#include "cuda/parcel.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda/arrays.h"
#include "cuda/workspace.h"

namespace morphstore::cuda {

Parcel::Parcel(const Call& call)
    : call_(call),
      ticket_(reserve(sizeof(int32_t))),
      probes_(reserve(call.count * static_cast<int64_t>(sizeof(Probe)))),
      outcomes_(reserve(call.count * static_cast<int64_t>(sizeof(Outcome)))) {
  if (call.count == 0) throw std::invalid_argument("A launch needs at least one probe");
  const auto place = [this](const void* array, int64_t bytes) {
    if (arrays_.count({array, bytes}) == 0) arrays_[{array, bytes}] = reserve(bytes);
  };
  for (int32_t i = 0; i < call.count; ++i) {
    Probe probe = call.probes[i];
    if (probe.hidden > kMaxHidden) {
      throw std::invalid_argument("The kernel takes " + std::to_string(kMaxHidden) +
                                  " hidden units at most");
    }
    visit_inputs(probe, place);
    visit_outputs(call.pool, probe, call.outcomes[i], place);
    block_bytes_ = std::max(block_bytes_, workspace_of(call.pool, probe, nullptr).bytes);
  }
}

// Unused bytes follow each array, so that the emulator sees a step past either end.
int64_t Parcel::reserve(int64_t bytes) {
  constexpr int64_t kAlignment = 16;
  const int64_t aligned = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return std::exchange(bytes_, bytes_ + aligned + kAlignment);
}

void Parcel::pack(char* host, char* device) const {
  std::memset(host, 0, bytes_);
  const auto relocate = [&](auto*& array, int64_t bytes) {
    array = reinterpret_cast<std::remove_reference_t<decltype(array)>>(device +
                                                                       arrays_.at({array, bytes}));
  };
  const auto copy = [&](auto*& array, int64_t bytes) {
    std::memcpy(host + arrays_.at({array, bytes}), array, bytes);
    relocate(array, bytes);
  };
  for (int32_t i = 0; i < call_.count; ++i) {
    Probe& probe = reinterpret_cast<Probe*>(host + probes_)[i] = call_.probes[i];
    Outcome& out = reinterpret_cast<Outcome*>(host + outcomes_)[i] = call_.outcomes[i];
    visit_inputs(probe, copy);
    visit_outputs(call_.pool, probe, out, relocate);
  }
}

Launch Parcel::launch(char* device, char* memory, int32_t blocks) const {
  const Call call{call_.pool, reinterpret_cast<const Probe*>(device + probes_),
                  reinterpret_cast<Outcome*>(device + outcomes_), call_.count};
  return {call, reinterpret_cast<int32_t*>(device + ticket_), memory, block_bytes_, blocks};
}

void Parcel::unpack(const char* host) const {
  for (int32_t i = 0; i < call_.count; ++i) {
    Outcome& out = call_.outcomes[i];
    visit_outputs(call_.pool, call_.probes[i], out, [&](void* array, int64_t bytes) {
      std::memcpy(array, host + arrays_.at({array, bytes}), bytes);
    });
    const Outcome& left = reinterpret_cast<const Outcome*>(host + outcomes_)[i];
    out.epochs = left.epochs;
    out.best_epoch = left.best_epoch;
    out.seconds = left.seconds;
  }
}

}  // namespace morphstore::cuda
